//! `lrkit fit` and `lrkit tune`.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;
use lr_metrics::{Goal, Metric};
use lr_model::{Method, Resample, Sampling, Strategy};
use lr_pipeline::{
    FitResult, GridSpec, LabeledData, ModelSelectionOptions, Recipe, copy_rows, write_atomically,
};
use lr_report::{format_number, plots};

use crate::args::train::TrainArgs;
use crate::error::UsageError;
use crate::output::{check_no_overwrite, check_plot_path, print_diagnostic, write_contents};
use crate::progress::start_spinner;

#[derive(Args)]
#[command(after_help = "Examples:
  lrkit fit loans.csv --target default -o model.json
  lrkit fit loans.csv --target default --holdout 0.3 --threshold recall=0.9
  lrkit fit loans.csv --target default --l1-ratio 1 --c 0.1 --lower income=0
  lrkit fit reviews.xlsx --target liked --text review --bins age --cross age:country
  lrkit fit clicks/ --target clicked --hash user --memory 2GB")]
pub struct Fit {
    /// Save the model here, if the fit converges
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub method: MethodArgs,
    /// The probability above which the positive class is predicted, or a goal to choose it for:
    /// f1, recall=R, precision=P or cost=FALSE_POSITIVE:FALSE_NEGATIVE
    #[arg(long, default_value = "0.5", value_parser = parse_threshold)]
    threshold: Threshold,
    #[command(flatten)]
    sampling: ResamplingArgs,
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    /// Print each iteration on standard error
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    splitting: SplitArgs,
    #[command(flatten)]
    problem: TrainArgs,
}

#[derive(Args)]
pub struct MethodArgs {
    /// auto, newton-cholesky, newton-cg, lbfgs, cd, dual-cd, sag, saga, gd or sgd
    #[arg(long, default_value_t)]
    pub solver: Method,
    /// For more than two classes: multinomial, ovr or ovo
    #[arg(long, default_value_t)]
    pub strategy: Strategy,
}

#[derive(Args)]
pub struct ResamplingArgs {
    /// Balance the classes by "under" or "over" sampling; the intercepts are corrected
    #[arg(long, value_name = "METHOD")]
    resample: Option<Resample>,
    /// Bagging: average the probabilities of this many fits to bootstrap samples
    #[arg(long, value_name = "COUNT")]
    bags: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "Splits")]
struct SplitArgs {
    /// Hold out this fraction of the rows, and evaluate the model on them
    #[arg(long, value_name = "FRACTION")]
    holdout: Option<f64>,
    /// Write the held-out rows here
    #[arg(long, value_name = "FILE", requires = "holdout")]
    write_holdout: Option<PathBuf>,
    /// Folds, for tuning and for choosing a threshold
    #[arg(long, value_name = "COUNT", default_value_t = ModelSelectionOptions::default().folds)]
    folds: usize,
    /// Keep the rows of each of this column's values together [default: stratify by class]
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// Test later rows on earlier ones, by this column of numbers or year-first dates
    #[arg(long, value_name = "COLUMN", conflicts_with = "group")]
    time: Option<String>,
}

#[derive(Args)]
#[command(after_help = "Examples:
  lrkit tune loans.csv --target default -o model.json --plot curve.svg
  lrkit tune visits.csv --target readmitted --l1-ratio 0.5,1 --group patient --one-se")]
pub struct Tune {
    /// How many values of C to try, if --c lists none
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    grid: usize,
    /// log-loss, brier, accuracy, auc, average-precision or f1
    #[arg(long, default_value_t, alias = "scoring")]
    metric: Metric,
    /// Choose the strongest penalty within one standard error of the best
    #[arg(long)]
    one_se: bool,
    /// Draw the held-out metric against C
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    pub fit: Fit,
}

#[derive(Clone, Copy)]
enum Threshold {
    Set(f64),
    Chosen(Goal),
}

fn parse_threshold(text: &str) -> Result<Threshold, String> {
    text.parse().map(Threshold::Set).or_else(|_| text.parse().map(Threshold::Chosen))
}

impl ResamplingArgs {
    pub fn sampling(&self) -> Sampling {
        Sampling { resample: self.resample, bags: self.bags, ..Sampling::default() }
    }
}

impl Fit {
    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        self.finish(&self.fit_model(None, &None)?, out)
    }

    fn fit_model(
        &self,
        tuning: Option<GridSpec>,
        plot: &Option<PathBuf>,
    ) -> anyhow::Result<FitResult> {
        let Self { problem, splitting, verbose, method, .. } = self;
        check_no_overwrite(
            [&self.output, &splitting.write_holdout, plot],
            &problem.data.input.paths,
        )?;
        check_plot_path(plot)?;
        let strength = if tuning.is_some() {
            problem.objective.get_grid_strength()?
        } else {
            problem.objective.strength(1.0)?
        };
        let (threshold, goal) = match self.threshold {
            Threshold::Set(threshold) => (threshold, None),
            Threshold::Chosen(goal) => (0.5, Some(goal)),
        };
        let (bar, verbose, is_named) =
            (start_spinner("reading"), *verbose, method.strategy != Strategy::Multinomial);
        let estimator = problem
            .estimator(strength)
            .solver(method.solver)
            .strategy(method.strategy)
            .threshold(threshold);
        let estimator = estimator.trace_gap(verbose).observer(move |task, record| {
            if verbose {
                bar.suspend(|| {
                    print_diagnostic(format_args!(
                        "{}{record}",
                        if is_named { format!("{task:?}") } else { String::new() }
                    ))
                });
            }
            bar.set_message(format!(
                "fitting: iteration {}, objective {}",
                record.iteration,
                format_number(record.objective)
            ));
            ControlFlow::Continue(())
        });
        let recipe = Recipe {
            groups: splitting.group.clone(),
            time: splitting.time.clone(),
            ..problem.recipe(strength.0, self.sampling.sampling())
        };
        let selection = ModelSelectionOptions {
            holdout: splitting.holdout,
            tuning,
            goal,
            folds: splitting.folds,
            warm_start: problem.warm_start()?,
        };
        let source = problem.data.input.open()?;
        let fitted = estimator
            .with_threads(|_| LabeledData::read(source.clone(), &recipe))?
            .fit(&estimator, &selection)?;
        if let (Some(path), Some(held_out), Ok(_)) =
            (&splitting.write_holdout, &fitted.held_out, fitted.pipeline())
        {
            write_atomically(path, |file| copy_rows(&source, &recipe, &held_out.positions, file))?;
        }
        Ok(fitted)
    }

    fn finish(&self, fitted: &FitResult, out: &mut dyn Write) -> anyhow::Result<()> {
        if self.json && fitted.pipeline().is_err() {
            // The failure matters more than a failure to print it.
            writeln!(out, "{}", fitted.to_json()).ok();
        }
        let pipeline = fitted.pipeline()?;
        self.output.iter().try_for_each(|path| pipeline.save(path))?;
        Ok(if self.json {
            writeln!(out, "{}", fitted.to_json())
        } else {
            write!(out, "{}", lr_report::render_fit(fitted).text())
        }?)
    }
}

impl Tune {
    pub fn search(&self) -> anyhow::Result<FitResult> {
        let objective = &self.fit.problem.objective;
        let tuning = GridSpec {
            cs: objective.c.clone(),
            count: self.grid,
            l1_ratios: objective.l1_ratios()?,
            metric: self.metric,
            one_standard_error: self.one_se,
        };
        self.fit.fit_model(Some(tuning), &self.plot)
    }

    pub fn draw(fitted: &FitResult) -> Result<String, UsageError> {
        let curve = fitted.curve.as_ref().expect("a search gives a curve");
        plots::cross_validation(curve, &curve.metric.to_string()).map_err(UsageError)
    }

    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let fitted = self.search()?;
        if let Some(path) = &self.plot {
            write_contents(Some(path), out, Self::draw(&fitted)?)?;
        }
        self.fit.finish(&fitted, out)
    }
}
