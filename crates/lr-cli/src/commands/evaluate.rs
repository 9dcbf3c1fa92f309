//! `lrkit evaluate` and `lrkit report`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use lr_pipeline::{EvaluateOptions, Evaluation, Pipeline};

use crate::args::data::Input;
use crate::args::train::parse_pair;
use crate::output::{check_no_overwrite, write_contents};
use crate::progress::start_spinner;

// A model, and rows whose classes are known.
#[derive(Args)]
pub struct EvaluationArgs {
    /// A saved model
    pub model: PathBuf,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Names to show for classes, such as 2=benign,4=malignant
    #[arg(long, value_name = "CLASS=NAME", value_delimiter = ',', value_parser = parse_pair, allow_hyphen_values = true)]
    pub names: Vec<(String, String)>,
    /// Predict the positive class above this probability [default: the model's]
    #[arg(long)]
    threshold: Option<f64>,
    /// The column of classes [default: the one that the model was fitted to]
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// The column of row weights [default: the training file's, if these rows have it]
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  lrkit evaluate model.json held-out.csv --names 2=benign,4=malignant"
)]
pub struct Evaluate {
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    evaluation_args: EvaluationArgs,
}

#[derive(Args)]
#[command(after_help = "Example:\n  lrkit report model.json held-out.csv -o report.html")]
pub struct Report {
    #[command(flatten)]
    evaluation_args: EvaluationArgs,
}

impl EvaluationArgs {
    pub fn check_output(&self) -> Result<(), crate::error::UsageError> {
        check_no_overwrite(
            [&self.output],
            &[&self.input.paths[..], std::slice::from_ref(&self.model)].concat(),
        )
    }

    pub fn load(&self) -> anyhow::Result<Pipeline> {
        self.check_output()?;
        let pipeline =
            self.input.load_model(&self.model)?.into_pipeline(&self.model.display().to_string())?;
        Ok(self.threshold.into_iter().try_fold(pipeline, Pipeline::with_threshold)?)
    }

    pub fn evaluate(&self, feature_importances: bool) -> anyhow::Result<(Pipeline, Evaluation)> {
        let (_bar, pipeline) = (start_spinner("scoring"), self.load()?);
        let options = EvaluateOptions {
            conventions: self.input.conventions(),
            target: self.target.clone(),
            weights: self.weights.clone(),
            feature_importances,
        };
        let mut evaluation = pipeline.evaluate(self.input.open()?, &options)?;
        evaluation.rename(&self.names)?;
        Ok((pipeline, evaluation))
    }
}

impl Evaluate {
    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let (_, evaluation) = self.evaluation_args.evaluate(false)?;
        write_contents(
            self.evaluation_args.output.as_deref(),
            out,
            if self.json {
                format!("{}\n", evaluation.to_json())
            } else {
                lr_report::render_evaluation(&evaluation).text()
            },
        )
    }
}

impl Report {
    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let (pipeline, evaluation) = self.evaluation_args.evaluate(true)?;
        // The page is for others, so it omits directory names.
        let names = Vec::from_iter(
            self.evaluation_args
                .input
                .paths
                .iter()
                .take(3)
                .map(|path| path.file_name().unwrap_or_default().to_string_lossy()),
        );
        let more =
            if self.evaluation_args.input.paths.len() > names.len() { " and more" } else { "" };
        write_contents(
            self.evaluation_args.output.as_deref(),
            out,
            lr_report::render_report(&pipeline, &evaluation, &(names.join(", ") + more)),
        )
    }
}
