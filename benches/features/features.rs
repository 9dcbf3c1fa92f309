//! `features TASK DATA MODEL`: one task of `bench.py` through the Rust crates. It prints the seconds.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use lr_data::InputData;
use lr_model::{Inquiry, LogisticRegression, Metric};
use lr_pipeline::{
    ClusteringResult, EvaluateOptions, GridSpec, LabeledData, ModelSelectionOptions, Pipeline,
    Reading, Recipe, StreamConfig, Training,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, task, data, model] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: features TASK DATA MODEL".into());
    };
    let (options, paths) = (LogisticRegression::new(), vec![PathBuf::from(data)]);
    let recipe = Recipe { target: Some("y".into()), ..Recipe::default() };
    let (files, load) = (|| InputData::open(&paths, None), || Pipeline::load(model.as_ref()));
    let cs = Vec::from_iter((0..10).map(|step| 10_f64.powf(f64::from(step) * 4.0 / 9.0 - 3.0)));
    let started = Instant::now();
    match task.as_str() {
        "fit" => drop(Training::read(files()?, &recipe)?.fit(&options)?),
        "predict" => drop(load()?.predict(files()?, &Reading::default())?),
        "explain" => {
            drop(load()?.predict(files()?, &Reading { explain: 4, ..Reading::default() })?)
        }
        "evaluate" => drop(load()?.evaluate(files()?, &EvaluateOptions::default())?),
        "plot" => {
            drop(lr_report::plots::roc(&load()?.evaluate(files()?, &EvaluateOptions::default())?)?)
        }
        "report" => drop(lr_report::render_report(
            &load()?,
            &load()?.evaluate(
                files()?,
                &EvaluateOptions { feature_importances: true, ..EvaluateOptions::default() },
            )?,
            data,
        )),
        "summary" => {
            let recipe = Recipe { reference_levels: true, complete_rows: true, ..recipe };
            Training::read(files()?, &recipe)?
                .summary(&options.no_penalty(), &Inquiry::default())?;
        }
        "tune" => {
            let tuning = Some(GridSpec {
                cs,
                count: 0,
                l1_ratios: vec![0.0],
                metric: Metric::LogLoss,
                one_standard_error: false,
            });
            LabeledData::read(files()?, &recipe)?.fit(
                &options,
                &ModelSelectionOptions { tuning, ..ModelSelectionOptions::default() },
            )?;
        }
        "path" => drop(Training::read(files()?, &recipe)?.path(&options.l1_ratio(1.0), &cs)?),
        "update" => {
            drop(StreamConfig { paths: paths.clone(), recipe, classes: Vec::new() }.learn(
                None,
                &options,
                false,
                |_| Ok(()),
            )?)
        }
        "cluster" => drop(ClusteringResult::fit(
            files()?,
            &Recipe { ignore: vec!["y".into()], ..Recipe::default() },
            [lr_cluster::KMeans::new(4)],
        )?),
        "export" => drop(load()?.to_onnx()?),
        // Ten million rows, one at a time.
        "row" => {
            let scorer = load()?.scorer()?;
            let (mut row, mut probabilities) = (vec![0.5; scorer.numbers().len()], [0.0; 2]);
            for turn in 0..10_000_000 {
                row[0] = f64::from(turn % 7);
                scorer.score(black_box(&row), &[], &mut probabilities)?;
                black_box(&probabilities);
            }
        }
        _ => return Err(format!("there is no task {task}").into()),
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
