//! `lrkit cluster`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::Args;
use lr_cluster::KMeans;
use lr_pipeline::{ClusteringResult, PreprocessingReport};
use lr_report::{Document, format_count, format_number};
use lr_runtime::thread_pool;
use serde_json::json;

use crate::args::data::Data;
use crate::output::check_no_overwrite;
use crate::progress::start_spinner;

/// The most terms and clusters in the printed table. `--json` has them all.
const MAX_TERMS: usize = 60;
const MAX_CLUSTERS: usize = 12;

#[derive(Args)]
#[command(after_help = "Examples:
  lrkit cluster customers.csv --k 2..10
  lrkit cluster customers.csv --k 3 -o segments.json
  lrkit predict segments.json customers.csv > labelled.csv")]
pub struct Cluster {
    /// The number of clusters, or a range such as 2..10, of which the best silhouette wins
    #[arg(long, short, value_parser = parse_count_range)]
    k: RangeInclusive<usize>,
    /// Save a model with which predict labels rows
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Runs from k-means++ starts
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    restarts: u16,
    /// Seeds the starts
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The maximum thread count; the result does not depend on it [default: all cores]
    #[arg(long, value_name = "COUNT")]
    threads: Option<NonZeroUsize>,
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

fn parse_count_range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (min, max) = text.split_once("..").unwrap_or((text, text));
    match (min.parse(), max.trim_start_matches('=').parse()) {
        (Ok(min @ 2..), Ok(max @ ..=lr_model::MAX_CLASSES)) if min <= max => Ok(min..=max),
        _ => Err("it must be a number from 2 to 10,000, or an ascending range such as 2..10"),
    }
}

impl Cluster {
    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        check_no_overwrite([&self.output], &self.data.input.paths)?;
        let (bar, source) = (start_spinner("clustering"), self.data.input.open()?);
        let settings = self.k.map(|clusters| KMeans {
            clusters,
            restarts: self.restarts.into(),
            seed: self.seed,
        });
        let fit = || ClusteringResult::fit(source, &self.data.recipe(), settings);
        let (all, notes) = thread_pool::with_thread_count(
            self.threads.map_or_else(thread_pool::get_thread_count, NonZeroUsize::get),
            fit,
        )?;
        bar.finish_and_clear();
        let best = all
            .iter()
            .rev()
            .max_by(|a, b| a.silhouette.total_cmp(&b.silhouette))
            .expect("the range is not empty");
        if let Some(path) = &self.output {
            best.cluster_model.save(path)?;
        }
        Ok(if self.json {
            write_json(out, &all, best, &notes)
        } else {
            write_tables(out, &all, best, &notes)
        }?)
    }
}

fn write_json(
    out: &mut dyn Write,
    all: &[ClusteringResult],
    best: &ClusteringResult,
    notes: &PreprocessingReport,
) -> io::Result<()> {
    let scores = |ClusteringResult { clusters, silhouette, .. }: &ClusteringResult| json!({"k": clusters.sizes.len(), "inertia": clusters.inertia, "silhouette": silhouette, "sizes": clusters.sizes});
    let mut object = notes.added_to(scores(best));
    object["silhouette_rows"] = best.silhouette_rows.into();
    object["features"] = best.cluster_model.terms().into();
    object["centres"] = best.cluster_model.centres().into();
    object["compared"] = all.iter().map(scores).collect();
    writeln!(out, "{object}")
}

fn write_tables(
    out: &mut dyn Write,
    all: &[ClusteringResult],
    best: &ClusteringResult,
    notes: &PreprocessingReport,
) -> io::Result<()> {
    let (sizes, terms, centres) =
        (&best.clusters.sizes, best.cluster_model.terms(), best.cluster_model.centres());
    let mut document = Document::default();
    document.line(format!(
        "{} clusters, from {} and {}.",
        sizes.len(),
        format_count(notes.rows, "row"),
        format_count(terms.len(), "term")
    ));
    document.append(lr_report::render_notes(notes));
    if all.len() > 1 {
        let row = |result: &ClusteringResult| {
            vec![
                result.clusters.sizes.len().to_string(),
                format_number(result.clusters.inertia),
                format!("{:.4}", result.silhouette),
            ]
        };
        document.table(["k", "inertia", "silhouette"], all.iter().map(row));
    }
    let row = |name: &str, cell: &dyn Fn(usize) -> String| {
        Vec::from_iter(
            [name.to_string()].into_iter().chain((0..sizes.len().min(MAX_CLUSTERS)).map(cell)),
        )
    };
    let means = terms
        .iter()
        .take(MAX_TERMS)
        .enumerate()
        .map(|(j, term)| row(term, &|cluster| format_number(centres[cluster][j])));
    let rows = [row("rows", &|cluster| sizes[cluster].to_string())].into_iter().chain(means);
    document.table(row("cluster", &|cluster| cluster.to_string()), rows);
    if terms.len() > MAX_TERMS || sizes.len() > MAX_CLUSTERS {
        document.line(format!("Shown: at most {MAX_TERMS} terms and the {MAX_CLUSTERS} largest clusters. --json has all."));
    }
    let some = if best.silhouette_rows < notes.rows {
        format!(", over {} of the rows", best.silhouette_rows)
    } else {
        String::new()
    };
    document.line(format!(
        "Inertia {}; silhouette {:.4}{some}.",
        format_number(best.clusters.inertia),
        best.silhouette
    ));
    write!(out, "{}", document.text())
}
