//! Updating a model file: what it keeps, its lock, its checkpoints and its memory limit.

use std::fs;
use std::path::{Path, PathBuf};

use lr_data::{InputData, Text};
use lr_model::{Intercept, LogisticRegression};
use lr_pipeline::{
    Error, LabeledData, ModelFile, ModelSelectionOptions, Pipeline, Reading, Recipe, StreamConfig,
    Training, UpdateOptions, UpdateStatus,
};
use tempfile::TempDir;

/// `y` is 1 in three of four rows where `x` is 30 and `g` is "b", and in one of four otherwise.
/// `noise` is balanced within each class.
fn generate_table(repeat_count: usize, is_reversed: bool) -> String {
    let mut table = String::from("x,g,noise,y\n");
    for index in 0..16 * repeat_count {
        let (is_high, noise, is_exception) = (index % 2 == 1, index / 2 % 2, index / 4 % 4 == 0);
        let y = u8::from(is_high ^ is_exception ^ is_reversed);
        table += &format!("{},{noise},{y}\n", if is_high { "30,b" } else { "-10,a" });
    }
    table
}

fn create_recipe(features: &[&str]) -> Recipe {
    let features = features.iter().map(|&name| name.into()).collect();
    Recipe { target: Some("y".into()), features, ..Recipe::default() }
}

fn create_stream(path: impl Into<PathBuf>) -> StreamConfig {
    StreamConfig { paths: vec![path.into()], recipe: Recipe::default(), classes: Vec::new() }
}

struct TemporaryModel {
    directory: TempDir,
    path: PathBuf,
}

impl TemporaryModel {
    fn fit(rows: &str, recipe: &Recipe, estimator: &LogisticRegression) -> Self {
        let training = Training::read(&Text::decode("rows", rows.into()), recipe).unwrap();
        Self::create(&training.fit(estimator).unwrap().to_json())
    }

    fn fit_default() -> Self {
        Self::fit(&generate_table(2, false), &create_recipe(&["x"]), &LogisticRegression::new())
    }

    fn create(contents: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("model.json");
        fs::write(&path, contents).unwrap();
        Self { directory, path }
    }

    fn write_rows(&self, rows: &str) -> PathBuf {
        let path = self.directory.path().join("rows");
        fs::write(&path, rows).map(|()| path).unwrap()
    }

    fn update_with(&self, rows: &str, options: &UpdateOptions) -> Result<UpdateStatus, Error> {
        create_stream(self.write_rows(rows)).update_model_file(&self.path, options, |_| {})
    }

    fn update(&self, rows: &str) -> Pipeline {
        self.update_with(rows, &UpdateOptions::default()).unwrap();
        self.load()
    }

    fn load(&self) -> Pipeline {
        Pipeline::load(&self.path).unwrap()
    }
}

#[test]
fn bounds_hold_in_the_units_of_the_table() {
    let recipe = Recipe { lower: vec![(Some("x".into()), 0.01)], ..create_recipe(&["x"]) };
    let model = TemporaryModel::fit(&generate_table(2, false), &recipe, &LogisticRegression::new());
    assert!(model.load().compute_unstandardized_coefficients().0[0] > 0.02);
    for _ in 0..2 {
        let slope =
            model.update(&generate_table(100, true)).compute_unstandardized_coefficients().0[0];
        assert!((slope - 0.01).abs() < 1e-17, "{slope}");
    }
}

#[test]
fn bounds_extend_to_new_levels_and_to_new_libsvm_indices() {
    let estimator = LogisticRegression::new();
    let recipe = Recipe { lower: vec![(Some("g".into()), 0.0)], ..create_recipe(&["g"]) };
    let table_model = TemporaryModel::fit(&generate_table(2, false), &recipe, &estimator);
    let recipe = Recipe { lower: vec![(None, 0.0)], ..Recipe::default() };
    let libsvm_model = TemporaryModel::fit("1 1:1\n0 2:1\n", &recipe, &estimator);
    for (model, rows) in [
        (table_model, format!("g,y\n{}", "c,0\nd,1\n".repeat(100))),
        (libsvm_model, "0 3:1\n1 4:1\n".repeat(100)),
    ] {
        model.update(&rows);
        let new_coefficients =
            model.update(&rows).compute_unstandardized_coefficients().0.split_off(2);
        assert_eq!(new_coefficients.iter().copied().reduce(f64::min), Some(0.0));
        assert!(new_coefficients.iter().any(|&w| w > 1.0));
    }
}

#[test]
fn bounded_bins_stay_monotone() {
    let generate_rows = |positive_counts: [usize; 4]| {
        let format_row = |index: usize| {
            let x = index % 4;
            format!("{x},{}\n", u8::from(index / 4 % 10 < positive_counts[x]))
        };
        String::from("x,y\n") + &String::from_iter((0..400).map(format_row))
    };
    let lower = vec![(Some("x".into()), 0.0)];
    let recipe = Recipe { bins: vec!["x:4".into()], lower, ..create_recipe(&["x"]) };
    let model =
        TemporaryModel::fit(&generate_rows([2, 4, 6, 8]), &recipe, &LogisticRegression::new());
    (0..4).for_each(|_| drop(model.update(&generate_rows([2, 9, 1, 8]))));
    let bins = Text::decode("bins", "x\n0\n1\n2\n3\n".into());
    let probabilities = model.load().predict(&bins, &Reading::default()).unwrap().probabilities;
    let [_, p0, _, p1, _, p2, _, p3] = probabilities[..] else { panic!("there are 4 rows") };
    // The new rows would make the third bin lower than the second.
    assert!(p0 < p1 && p1 == p2 && p2 < p3, "{probabilities:?}");
}

#[test]
fn a_bound_on_an_interaction_holds_for_new_combinations_in_the_units_of_the_table() {
    let rows = "x,g,y\n".to_owned() + &"0,a,0\n0,b,1\n40,a,1\n40,b,0\n0,a,1\n".repeat(4);
    let recipe = Recipe {
        cross: vec!["x:g".into()],
        upper: vec![(Some("x:g".into()), 0.001)],
        ..create_recipe(&["x", "g"])
    };
    let model = TemporaryModel::fit(&rows, &recipe, &LogisticRegression::new());
    let reference_rows = Text::decode("rows", "x,g\n0,c\n40,c\n".into());
    let pipeline = model.update(&("x,g,y\n".to_owned() + &"0,c,0\n40,c,1\n".repeat(200)));
    let probabilities =
        pipeline.predict(&reference_rows, &Reading::default()).unwrap().probabilities;
    let log_odds = Vec::from_iter(probabilities.chunks(2).map(|p| (p[1] / p[0]).ln()));
    let slope_difference =
        (log_odds[1] - log_odds[0]) / 40.0 - pipeline.compute_unstandardized_coefficients().0[0];
    assert!((slope_difference - 0.001).abs() < 1e-12, "{slope_difference}");
}

#[test]
fn a_model_with_no_intercept_gains_none() {
    let recipe = Recipe { centre: false, ..create_recipe(&["x", "g"]) };
    let estimator = LogisticRegression::new().intercept(Intercept::None);
    let model = TemporaryModel::fit(&generate_table(2, false), &recipe, &estimator);
    for _ in 0..2 {
        assert_eq!(
            model.update("x,g,y\n1,a,1\n2,c,1\n").compute_unstandardized_coefficients().1,
            [0.0]
        );
    }
}

#[test]
fn an_l1_model_stays_sparse_unless_the_update_sets_another_penalty() {
    let (rows, estimator) =
        (generate_table(20, false), LogisticRegression::new().c(0.1).l1_ratio(1.0));
    let count_nonzero = |pipeline: Pipeline| {
        pipeline.compute_unstandardized_coefficients().0.iter().filter(|w| **w != 0.0).count()
    };
    let model = TemporaryModel::fit(&rows, &create_recipe(&["x", "noise"]), &estimator);
    for _ in 0..2 {
        assert_eq!(count_nonzero(model.update(&rows)), 1);
    }
    model
        .update_with(&rows, &UpdateOptions { l1_ratio: Some(0.0), ..UpdateOptions::default() })
        .unwrap();
    assert_eq!(model.load().model().regularization().unwrap().c(), 0.1);
    assert_eq!(count_nonzero(model.load()), 2);

    // Level "a" has the only non-zero coefficient of the fit, and a new level scores as before.
    let recipe = Recipe { upper: vec![(None, 0.0)], ..create_recipe(&["g"]) };
    let model = TemporaryModel::fit(&rows, &recipe, &estimator);
    let new_level = Text::decode("new", "g\nc\n".into());
    let predict =
        || model.load().predict(&new_level, &Reading::default()).unwrap().probabilities[1];
    let expected_probability = predict();
    assert_eq!(count_nonzero(model.update("g,y\n")), 2);
    assert!((predict() - expected_probability).abs() < 1e-15);
}

#[test]
fn a_version_2_file_updates_as_its_release_did() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved");
    let read = |name: &str| fs::read_to_string(directory.join(name)).unwrap();
    let actual = TemporaryModel::create(&read("2-constrained.json")).update(&read("rows.csv"));
    let expected = Pipeline::load(&directory.join("2-constrained-updated.json")).unwrap();
    assert_eq!(actual.terms(), expected.terms());
    assert!((actual.model().coefficients() - expected.model().coefficients()).amax() < 1e-12);
    assert!((actual.model().intercepts()[0] - expected.model().intercepts()[0]).abs() < 1e-12);
}

#[test]
fn a_row_that_overflows_is_reported_by_line_and_the_model_is_kept() {
    let model = TemporaryModel::fit_default();
    let expected = model.load();
    let error = model.update_with("x,y\n1,0\n1e300,0\n", &UpdateOptions::default()).unwrap_err();
    assert!(error.to_string().contains("line 3: a value is too large"), "{error}");
    assert_eq!(model.load(), expected);
}

#[test]
fn coefficients_beyond_the_memory_limit_are_refused() {
    const MEMORY: Option<usize> = Some(200_000_000);
    let model =
        TemporaryModel::fit("1 1:1\n0 2:1\n", &Recipe::default(), &LogisticRegression::new());
    let wide_rows = "1 1:1\n0 16777216:1\n";
    let files = InputData::open(&[model.write_rows(wide_rows)], MEMORY).unwrap();
    let rows = LabeledData::read(files, &Recipe::default()).unwrap();
    let options = UpdateOptions { memory: MEMORY, ..UpdateOptions::default() };
    for error in [
        rows.fit(&LogisticRegression::new(), &ModelSelectionOptions::default()).unwrap_err(),
        model.update_with(wide_rows, &options).unwrap_err(),
    ] {
        assert!(error.to_string().contains("raise `memory`"), "{error}");
    }
    let error = ModelFile::load_within(&model.path, 100).unwrap_err();
    assert!(error.to_string().contains("Raise `memory`"), "{error}");
}

#[cfg(unix)]
mod pipes {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::Ordering;
    use std::time::Duration;

    use super::*;

    /// Updates `path` from a pipe that has `rows` and stays open, until `is_done` returns true.
    fn update_from_idle_pipe(
        path: &Path,
        rows: &str,
        checkpoint_interval: Duration,
        mut is_done: impl FnMut(UpdateStatus) -> bool,
    ) -> UpdateStatus {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(rows.as_bytes()).unwrap();
        let stream = create_stream(format!("/dev/fd/{}", reader.as_raw_fd()));
        let stream = StreamConfig { recipe: create_recipe(&["x"]), ..stream };
        let options = UpdateOptions { checkpoint_interval, ..UpdateOptions::default() };
        let on_progress = |status| {
            if !options.stop.load(Ordering::Relaxed) && is_done(status) {
                options.stop.store(true, Ordering::Relaxed);
            }
        };
        stream.update_model_file(path, &options, on_progress).unwrap()
    }

    fn count_saved_rows(path: &Path) -> usize {
        Pipeline::load(path).unwrap().online_state().map_or(0, |state| state.rows())
    }

    #[test]
    fn an_idle_pipe_is_checkpointed_with_the_result_of_reading_a_file() {
        let (model, rows) = (TemporaryModel::fit_default(), generate_table(1, false));
        for path in [model.path.clone(), model.directory.path().join("new.json")] {
            update_from_idle_pipe(&path, &rows, Duration::from_millis(300), |status| {
                status.saved_row_count > 0 && {
                    assert_eq!(count_saved_rows(&path), 16);
                    true
                }
            });
            assert_eq!(count_saved_rows(&path), 16);
        }
        assert_eq!(model.load(), TemporaryModel::fit_default().update(&rows));
    }

    #[test]
    fn a_stop_saves_the_complete_rows() {
        let (model, rows) = (TemporaryModel::fit_default(), generate_table(10, false) + "30,b");
        let status = update_from_idle_pipe(&model.path, &rows, Duration::MAX, |_| true);
        assert_eq!((status.row_count, count_saved_rows(&model.path)), (160, 160));
    }

    #[test]
    fn other_writers_are_refused_during_an_update_also_through_a_symlink() {
        let (model, rows) = (TemporaryModel::fit_default(), generate_table(1, false));
        let link = model.directory.path().join("link.json");
        std::os::unix::fs::symlink("model.json", &link).unwrap();
        update_from_idle_pipe(&link, &rows, Duration::ZERO, |status| {
            let update_error = model.update_with(&rows, &UpdateOptions::default()).unwrap_err();
            let save_error = model.load().save(&model.path).unwrap_err();
            assert!(
                update_error.to_string().contains("locked")
                    && save_error.to_string().contains("locked")
            );
            // The lock must outlast a checkpoint.
            status.saved_row_count > 0
        });
        assert_eq!(model.update(&rows).online_state().unwrap().rows(), 32);
        assert!(link.is_symlink());
        assert_eq!(model.directory.path().read_dir().unwrap().count(), 3);
    }
}
