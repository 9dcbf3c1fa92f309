//! `lrkit compare`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use lr_model::{Method, Solver, Status};
use lr_optim::argmin_bridge::ArgminLbfgs;
use lr_pipeline::write_atomically;

use crate::args::train::TrainArgs;
use crate::output::{check_no_overwrite, check_plot_path, print_diagnostic, write_contents};
use crate::progress::start_spinner;

const DEFAULT_SECONDS: f64 = 2.0;

#[derive(Args)]
#[command(
    after_help = "Example:\n  lrkit compare loans.csv --target default --solvers lbfgs,saga --plot convergence.svg"
)]
pub struct Compare {
    /// The solvers to run [default: all of them, and argmin-lbfgs]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_solver)]
    solvers: Vec<SolverChoice>,
    /// Run each random solver with this many seeds; the plot shows their range as a band
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    repeats: u64,
    /// Write every iteration of every solver here, as CSV
    #[arg(long, value_name = "FILE.csv")]
    traces: Option<PathBuf>,
    /// Draw suboptimality against time and against passes
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    problem: TrainArgs,
}

#[derive(Clone, Copy)]
enum SolverChoice {
    BuiltIn(Method),
    Baseline,
}

fn parse_solver(name: &str) -> Result<SolverChoice, String> {
    if name == ArgminLbfgs.name() {
        return Ok(SolverChoice::Baseline);
    }
    name.parse()
        .map(SolverChoice::BuiltIn)
        .map_err(|error| format!("{error}, {}", ArgminLbfgs.name()))
}

impl Compare {
    pub fn run(mut self, out: &mut dyn Write) -> anyhow::Result<()> {
        check_no_overwrite([&self.traces, &self.plot], &self.problem.data.input.paths)?;
        check_plot_path(&self.plot)?;
        if self.solvers.is_empty() {
            self.solvers = Method::ALL
                .map(SolverChoice::BuiltIn)
                .into_iter()
                .chain([SolverChoice::Baseline])
                .collect();
        }
        self.problem.solver_args.max_seconds.get_or_insert(DEFAULT_SECONDS);
        let build = |choice: &SolverChoice| match choice {
            SolverChoice::BuiltIn(method) => method.build(&self.problem.solver_args.tuning()),
            SolverChoice::Baseline => Box::new(ArgminLbfgs),
        };
        let solvers: Vec<Box<dyn Solver>> = self.solvers.iter().map(build).collect();

        let bar = start_spinner("comparing solvers");
        let strength = self.problem.objective.strength(1.0)?;
        let recipe = self.problem.recipe(strength.0, Default::default());
        let (training, estimator) =
            self.problem.training(&recipe, self.problem.estimator(strength))?;
        let solvers: Vec<&dyn Solver> = solvers.iter().map(Box::as_ref).collect();
        let comparison = training
            .configure(&estimator)?
            .compare_over_seeds(&training.dataset()?, &solvers, self.repeats)
            .map_err(lr_pipeline::Error::from)?;
        bar.finish_and_clear();
        if comparison.reference.status == Status::NoMinimum {
            print_diagnostic(
                "warning: the classes are separated, so there is no optimum; errors are against the lowest objective reached",
            );
        } else if comparison.reference.gap > 1e-9 {
            print_diagnostic(format_args!(
                "warning: the optimum itself is proven only to {:.1e}",
                comparison.reference.gap
            ));
        }

        if let Some(path) = &self.traces {
            write_atomically(path, |file| lr_report::write_traces(&comparison, file))?;
        }
        if let Some(path) = &self.plot {
            write_contents(Some(path), out, lr_report::plots::comparison(&comparison))?;
        }
        Ok(match self.json {
            true => writeln!(out, "{}", lr_report::comparison_to_json(&comparison)),
            false => write!(out, "{}", lr_report::render_comparison(&comparison).text()),
        }?)
    }
}
