//! The keys and tags of the model file, which no renaming in the code may change.

mod fixtures;

use std::collections::BTreeSet;

use fixtures::{get_fixture_path, list_paths, read_fixtures};
use lr_data::DecimalSeparator;
use lr_model::{Status, Strategy};
use lr_pipeline::{FORMAT_VERSION, ModelFile};
use serde_json::{Value, json};

fn load_and_save(name: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    match ModelFile::load(&get_fixture_path(name)).unwrap() {
        ModelFile::Pipeline(pipeline) => pipeline.save(file.path()).unwrap(),
        ModelFile::ClusterModel(cluster_model) => cluster_model.save(file.path()).unwrap(),
    }
    serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap()
}

fn list_key_paths(model: &Value) -> BTreeSet<String> {
    let key_paths = list_paths(model).into_iter().map(|(key_path, _)| key_path);
    key_paths.filter(|key_path| !key_path.is_empty() && !key_path.ends_with("[]")).collect()
}

#[test]
fn the_written_key_paths_are_the_pinned_ones() {
    let mut key_paths = BTreeSet::new();
    for (name, fixture) in read_fixtures() {
        let written_paths = list_key_paths(&load_and_save(&name));
        assert!(written_paths.is_superset(&list_key_paths(&fixture)), "{name}");
        key_paths.extend(written_paths);
    }
    let actual = Vec::from_iter(key_paths).join("\n");
    let expected = include_str!("saved/key-paths.txt").trim_end();
    assert!(actual == expected, "the key paths are now:\n{actual}");
}

#[test]
fn each_kind_of_current_file_is_written_as_it_was_read() {
    let mut fixtures = read_fixtures();
    fixtures.retain(|(_, fixture)| fixture["format_version"] == FORMAT_VERSION);
    assert!(fixtures.len() >= 10);
    for (name, fixture) in fixtures {
        assert_eq!(load_and_save(&name), fixture, "{name}");
    }
}

#[test]
fn enum_tags_are_the_pinned_ones() {
    use Status::*;
    assert_eq!(
        json!([
            Converged,
            OutOfIterations,
            OutOfTime,
            Stalled,
            Diverged,
            NoMinimum,
            Cancelled,
            Online
        ]),
        json!([
            "converged",
            "out-of-iterations",
            "out-of-time",
            "stalled",
            "diverged",
            "no-minimum",
            "cancelled",
            "online"
        ])
    );
    assert_eq!(
        json!([Strategy::Multinomial, Strategy::Ovr, Strategy::Ovo]),
        json!(["multinomial", "ovr", "ovo"])
    );
    assert_eq!(
        json!([DecimalSeparator::Point, DecimalSeparator::Comma]),
        json!(["point", "comma"])
    );
}
