//! Model files of every kind and version, which every later release must load and predict from.
//!
//! Never remake a file in `saved/`: add one. `saved/README.md` says how each was made.

use std::path::{Path, PathBuf};

use lr_data::{Conventions, Table, Text};
use lr_pipeline::{ModelFile, Pipeline, Reading};

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved")
}

fn read_text(path: &Path) -> Text {
    Text::decode(&path.to_string_lossy(), std::fs::read(path).unwrap())
}

fn rows(model: &Path) -> Text {
    read_text(&directory().join(if model.to_string_lossy().ends_with("libsvm.json") {
        "rows.svm"
    } else {
        "rows.csv"
    }))
}

#[test]
fn each_saved_model_predicts_what_it_did_when_it_was_written() {
    let models = directory().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let models =
        Vec::from_iter(models.filter(|path| path.extension().is_some_and(|end| end == "json")));
    assert!(models.len() >= 10);
    for path in models {
        let (saved, expected) =
            (ModelFile::load(&path).unwrap(), read_text(&path.with_extension("csv")));
        let expected =
            Table::parse(&expected, &Conventions::default(), |name| name == "prediction").unwrap();
        let (actual, classes) =
            (saved.predict((&rows(&path)).into(), &Reading::default()).unwrap(), saved.classes());
        let predicted = expected.column("prediction").unwrap().to_dictionary();
        assert!(
            actual
                .classes
                .iter()
                .map(|&class| &classes[class as usize])
                .eq(predicted.codes().iter().map(|&code| predicted.get_text(code))),
            "{path:?}"
        );
        for (at, p) in actual.probabilities.iter().enumerate() {
            let column = expected.column(&format!("p_{}", classes[at % classes.len()])).unwrap();
            assert!(
                (p - expected.numbers(column).unwrap()[at / classes.len()]).abs() < 1e-12,
                "{path:?}"
            );
        }
    }
}

#[test]
fn a_scorer_gives_predicts_probabilities_on_any_thread() {
    for name in ["1-binary.json", "1-ovr.json", "1-ovo.json", "2-multinomial.json"] {
        let path = directory().join(name);
        let (pipeline, text) = (Pipeline::load(&path).unwrap(), rows(&path));
        let (scorer, expected) = (
            &pipeline.scorer().unwrap(),
            pipeline.predict(&text, &Reading::default()).unwrap().probabilities,
        );
        let table = &Table::parse(&text, &Conventions::default(), |_| true).unwrap();
        std::thread::scope(|scope| {
            for (row, expected) in expected.chunks(pipeline.model().classes().len()).enumerate() {
                scope.spawn(move || {
                    let numbers = Vec::from_iter(
                        scorer
                            .numbers()
                            .iter()
                            .map(|name| table.numbers(table.column(name).unwrap()).unwrap()[row]),
                    );
                    let levels = Vec::from_iter(scorer.categories().iter().map(|name| {
                        let dictionary = table.column(name).unwrap().to_dictionary();
                        dictionary.get_text(dictionary.codes()[row]).to_string()
                    }));
                    let levels = Vec::from_iter(levels.iter().map(String::as_str));
                    let mut actual = vec![0.0; expected.len()];
                    scorer.score(&numbers, &levels, &mut actual).unwrap();
                    assert!(
                        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12),
                        "{name}, row {row}"
                    );
                });
            }
        });
    }
}
