//! A comparison of solvers, as a table, as JSON and as traces.

use std::io::{self, Write};

use lr_optim::{Comparison, ComparisonEntry, IterationRecord};
use serde_json::json;

use crate::Document;

/// The relative errors whose costs are reported.
const TARGETS: [f64; 3] = [1e-3, 1e-6, 1e-8];

fn get_history(entry: &ComparisonEntry) -> &[IterationRecord] {
    entry.outcome.as_ref().map_or(&[], |outcome| &outcome.history)
}

fn format_status(entry: &ComparisonEntry) -> String {
    entry.outcome.as_ref().map_or("refused".into(), |outcome| outcome.status.to_string())
}

/// Writes every iteration of every run as CSV. If some solver has repeats, a last column numbers them.
pub fn write_traces(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let has_repeats = comparison.entries.iter().any(|entry| !entry.repeats.is_empty());
    let header =
        "solver,iteration,objective,suboptimality,gap,gradient_norm,step_size,passes,seconds";
    writeln!(out, "{header}{}", if has_repeats { ",repeat" } else { "" })?;
    let mut writer = csv::Writer::from_writer(out);
    for entry in &comparison.entries {
        for (repeat, run) in entry.runs().enumerate() {
            for record in &run.history {
                let IterationRecord {
                    iteration,
                    objective,
                    gap,
                    gradient_norm,
                    step_size,
                    passes,
                    seconds,
                } = *record;
                let values = [
                    objective,
                    comparison.error(objective),
                    gap,
                    gradient_norm,
                    step_size,
                    passes,
                    seconds,
                ];
                let repeat = Vec::from_iter(has_repeats.then_some(repeat));
                writer.serialize((&entry.name, iteration, values, repeat))?;
            }
        }
    }
    writer.flush()
}

/// Returns each solver's result, and its cost to reach each relative error.
pub fn comparison_to_json(comparison: &Comparison) -> serde_json::Value {
    let cost = |record: &IterationRecord| json!({"iterations": record.iteration, "passes": record.passes, "seconds": record.seconds});
    let solver = |entry: &ComparisonEntry| {
        let (outcome, last) = (entry.outcome.as_ref().ok(), get_history(entry).last());
        let reached = TARGETS.map(|target| {
            (format!("{target:e}"), json!(comparison.first_within(entry, target).map(cost)))
        });
        json!({
            "name": entry.name,
            "status": format_status(entry),
            "reason": entry.outcome.as_ref().err(),
            "objective": outcome.map(|outcome| outcome.objective),
            "gap": outcome.map(|outcome| outcome.gap),
            "iterations": last.map(|record| record.iteration),
            "passes": last.map(|record| record.passes),
            "seconds": last.map(|record| record.seconds),
            "reached": serde_json::Map::from_iter(reached),
        })
    };
    json!({"optimum": comparison.optimum, "solvers": comparison.entries.iter().map(solver).collect::<Vec<_>>()})
}

/// Renders each solver's cost to reach each relative error.
pub fn render_comparison(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    document.line(format!(
        "Optimum {:.10}. Each cell is iterations / passes / milliseconds to that relative error.",
        comparison.optimum
    ));
    let header = ["solver".to_string()]
        .into_iter()
        .chain(TARGETS.map(|target| format!("to {target:e}")))
        .chain(["final error".into(), "status".into()]);
    let row = |entry: &ComparisonEntry| {
        let cost = |record: &IterationRecord| {
            format!("{} / {:.0} / {:.2}", record.iteration, record.passes, 1e3 * record.seconds)
        };
        let costs =
            TARGETS.map(|target| comparison.first_within(entry, target).map_or("-".into(), cost));
        let error = entry
            .outcome
            .as_ref()
            .map_or("-".into(), |outcome| format!("{:.0e}", comparison.error(outcome.objective)));
        [entry.name.clone()].into_iter().chain(costs).chain([error, format_status(entry)]).collect()
    };
    document.table(header, comparison.entries.iter().map(row));
    for entry in &comparison.entries {
        if let Err(reason) = &entry.outcome {
            document.line(format!("{} refused: {reason}.", entry.name));
        }
        if !entry.repeats.is_empty() {
            let list_passes =
                entry.runs().filter_map(|run| run.history.last()).map(|record| record.passes);
            let (min, max) = (
                list_passes.clone().fold(f64::INFINITY, f64::min),
                list_passes.fold(0.0, f64::max),
            );
            document.line(format!(
                "{} took {min:.0} to {max:.0} passes over {} seeds; the table shows the first.",
                entry.name,
                entry.runs().count()
            ));
        }
    }
    document
}
