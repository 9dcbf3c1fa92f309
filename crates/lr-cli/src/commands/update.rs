//! `lrkit update`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use lr_pipeline::{Recipe, StreamConfig, UpdateOptions, UpdateStatus};
use lr_report::format_count;

use crate::args::data::Data;
use crate::args::train::parse_positive;
use crate::output::{check_no_overwrite, print_diagnostic};
use crate::signals::with_deferred_signals;

/// Progress is printed each time the row count doubles, and at least this often while it grows.
const PROGRESS_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Args)]
#[command(after_help = "Examples:
  lrkit update model.json monday.csv --target clicked
  tail -f clicks.csv | lrkit update model.json - --checkpoint 10")]
pub struct Update {
    /// The model to update; it is created if it does not exist
    model: PathBuf,
    /// The column to predict, for a new model of a table
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// A new model's classes [default: those of the first rows]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    classes: Vec<String>,
    /// Which of a new model's two classes is positive
    #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
    positive: Option<String>,
    /// A new model's column of row weights
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// The inverse of the penalty's strength [default: the model's, or 1]
    #[arg(long, short = 'C', value_parser = parse_positive)]
    c: Option<f64>,
    /// From 0 (L2) to 1 (L1) [default: the model's, or 0]
    #[arg(long, value_name = "RATIO")]
    l1_ratio: Option<f64>,
    /// A factor on every step [default: the last update's, or 3]
    #[arg(long, value_name = "RATE", value_parser = parse_positive)]
    learning_rate: Option<f64>,
    /// Save new rows this often, even while the input is idle; SIGINT and SIGTERM also save them
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    checkpoint: Duration,
    /// Print one JSON object instead of the sentence
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds >= 0.0);
    let seconds = seconds.ok_or("it must be a number of seconds, zero or more")?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

impl Update {
    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        check_no_overwrite([&Some(self.model.clone())], &self.data.input.paths)?;
        let recipe = Recipe {
            target: self.target,
            positive: self.positive,
            weights: self.weights,
            ..self.data.recipe()
        };
        let memory = self.data.input.memory;
        let stream = StreamConfig { paths: self.data.input.paths, recipe, classes: self.classes };
        with_deferred_signals(|stop| {
            let options = UpdateOptions {
                c: self.c,
                l1_ratio: self.l1_ratio,
                learning_rate: self.learning_rate,
                checkpoint_interval: self.checkpoint,
                memory,
                stop,
            };
            let (mut saved_row_count, mut printed_row_count) = (0, 0);
            let mut last_print = Instant::now();
            let result = stream.update_model_file(&self.model, &options, |status| {
                saved_row_count = status.saved_row_count;
                let is_due = last_print.elapsed() >= PROGRESS_INTERVAL;
                if status.row_count > printed_row_count * if is_due { 1 } else { 2 } {
                    print_diagnostic(format_totals(status));
                    (printed_row_count, last_print) = (status.row_count, Instant::now());
                }
            });
            if result.is_err() && saved_row_count > 0 {
                print_diagnostic(format_args!(
                    "note: the last checkpoint has learned the first {} of this run",
                    format_count(saved_row_count, "row")
                ));
            }
            writeln!(out, "{}", format_result(result?, self.json))?;
            Ok(out.flush()?)
        })
    }
}

fn format_result(status: UpdateStatus, as_json: bool) -> String {
    if as_json {
        let object = serde_json::json!({
            "rows": status.row_count,
            "total_rows": status.total_row_count,
            "rows_without_target": status.skipped_row_count,
            "log_loss": status.log_loss,
        });
        return object.to_string();
    }
    let skipped = match status.skipped_row_count {
        0 => String::new(),
        count => format!(", and left out {count} with no target"),
    };
    let (learned, totals) = (format_count(status.row_count, "row"), format_totals(status));
    format!("Learned from {learned}{skipped}. In all: {totals}.")
}

fn format_totals(status: UpdateStatus) -> String {
    format!(
        "{}, progressive log loss {}",
        format_count(status.total_row_count, "row"),
        status.log_loss.map_or("undefined".into(), |loss| format!("{loss:.5}"))
    )
}
