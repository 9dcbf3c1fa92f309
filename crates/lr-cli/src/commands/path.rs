//! `lrkit path`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use lr_model::Status;
use lr_pipeline::{Error, Pipeline};
use serde_json::json;

use crate::args::train::TrainArgs;
use crate::commands::fit::MethodArgs;
use crate::error::UsageError;
use crate::output::{check_no_overwrite, check_plot_path, write_contents};
use crate::progress::start_spinner;

#[derive(Args)]
#[command(
    after_help = "Example:\n  lrkit path loans.csv --target default --l1-ratio 1 --plot path.svg"
)]
pub struct Path {
    /// How many values of C to fit, if --c lists none
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    grid: usize,
    /// Draw the coefficients against C
    #[arg(long, short = 'o', alias = "output", value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    method: MethodArgs,
    #[command(flatten)]
    problem: TrainArgs,
}

impl Path {
    pub fn fit(&self) -> anyhow::Result<(Vec<f64>, Vec<Pipeline>)> {
        let Self { problem, method, .. } = self;
        check_no_overwrite([&self.plot], &problem.data.input.paths)?;
        check_plot_path(&self.plot)?;
        let (_bar, strength) = (start_spinner("fitting"), problem.objective.get_grid_strength()?);
        if problem.objective.l1_ratios()?.len() > 1 {
            return Err(UsageError("a path takes one --l1-ratio".into()).into());
        }
        let estimator = problem.estimator(strength).solver(method.solver).strategy(method.strategy);
        let (training, estimator) =
            problem.training(&problem.recipe(strength.0, Default::default()), estimator)?;
        let cs = match &problem.objective.c[..] {
            [] => training
                .configure(&estimator)?
                .search_grid(&training.dataset()?, &[strength.1], self.grid)
                .map_err(Error::from)?,
            cs => cs.to_vec(),
        };
        let models = training.path(&estimator, &cs)?;
        match models.iter().find(|model| model.report().status != Status::Converged) {
            Some(unconverged) => Err(Error::NotConverged(Box::new(unconverged.clone())).into()),
            None => Ok((cs, models)),
        }
    }

    pub fn draw(cs: &[f64], models: &[Pipeline]) -> Result<String, UsageError> {
        let predictors = Vec::from_iter(models.iter().map(|pipeline| pipeline.model().linear()));
        lr_report::plots::path(cs, &predictors, &models[0].terms(), &models[0].list_output_names())
            .map_err(UsageError)
    }

    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let (cs, models) = self.fit()?;
        if let Some(path) = &self.plot {
            write_contents(Some(path), out, Self::draw(&cs, &models)?)?;
        }
        if !self.json {
            return Ok(write!(out, "{}", lr_report::render_path(&cs, &models).text())?);
        }
        let (coefficients, intercepts): (Vec<_>, Vec<_>) =
            models.iter().map(Pipeline::group_coefficients_by_output).unzip();
        let (features, scores, gaps) = (
            models[0].terms(),
            models[0].list_output_names(),
            Vec::from_iter(models.iter().map(|model| model.report().gap)),
        );
        Ok(writeln!(
            out,
            "{}",
            json!({"cs": cs, "features": features, "scores": scores, "coefficients": coefficients, "intercepts": intercepts, "gaps": gaps})
        )?)
    }
}
