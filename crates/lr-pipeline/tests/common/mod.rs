//! Fixtures for the tests of the table layer.
#![allow(dead_code, reason = "each test binary uses a subset")]

use lr_data::{Conventions, Table, Text};
use lr_model::{Inquiry, LogisticRegression, Summary};
use lr_pipeline::{Error, Pipeline, Reading, Recipe, Training};

pub fn parse_csv(csv: &str) -> Text {
    Text::decode("rows.csv", csv.into())
}

/// Builds a recipe for the target `y` from JSON fields.
pub fn build_recipe(fields: serde_json::Value) -> Recipe {
    let recipe: Recipe = serde_json::from_value(fields).unwrap();
    Recipe { target: Some("y".into()), ..recipe }
}

/// Expands `(cells, positive_count, negative_count)` into one row per observation.
pub fn expand_counts(header: &str, counts: &[(&str, usize, usize)]) -> Text {
    let rows = counts.iter().map(|(cells, positive_count, negative_count)| {
        format!("{cells},1\n").repeat(*positive_count)
            + &format!("{cells},0\n").repeat(*negative_count)
    });
    parse_csv(&format!("{header},y\n{}", String::from_iter(rows)))
}

/// The unpenalized summary, with the recipe settings that the command uses for it.
pub fn summarize(text: &Text, recipe: Recipe) -> Result<(Summary, Pipeline), Error> {
    let recipe = Recipe { reference_levels: true, complete_rows: true, ..recipe };
    Training::read(text, &recipe)?
        .summary(&LogisticRegression::new().no_penalty(), &Inquiry::default())
}

pub fn fit_default(text: &Text, recipe: &Recipe) -> Result<Pipeline, Error> {
    Training::read(text, recipe)?.fit(&LogisticRegression::new())
}

/// Each row's log-odds of the positive class.
pub fn predict_log_odds(pipeline: &Pipeline, csv: &str) -> Vec<f64> {
    let predictions = pipeline.predict(&parse_csv(csv), &Reading::default()).unwrap();
    predictions.probabilities.chunks(2).map(|p| (p[1] / p[0]).ln()).collect()
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "actual {actual:?}, expected {expected:?}"
    );
}

#[track_caller]
pub fn assert_scorer_matches_predict(pipeline: &Pipeline, text: &Text) {
    let scorer = pipeline.scorer().unwrap();
    let table = Table::parse(text, &Conventions::default(), |_| true).unwrap();
    let get_column = |name: &String| table.column(name).unwrap();
    let dictionaries =
        Vec::from_iter(scorer.categories().iter().map(|name| get_column(name).to_dictionary()));
    let probabilities = pipeline.predict(text, &Reading::default()).unwrap().probabilities;
    for (row, expected) in probabilities.chunks(pipeline.model().classes().len()).enumerate() {
        let numbers =
            scorer.numbers().iter().map(|name| table.numbers(get_column(name)).unwrap()[row]);
        let levels =
            dictionaries.iter().map(|dictionary| dictionary.get_text(dictionary.codes()[row]));
        let mut actual = vec![0.0; expected.len()];
        scorer.score(&Vec::from_iter(numbers), &Vec::from_iter(levels), &mut actual).unwrap();
        assert_close(&actual, expected, 1e-12);
    }
}

/// SplitMix64, so that generated tables depend only on the seed.
pub struct Random(pub u64);

impl Random {
    /// A uniform value in `[0, 1)`.
    pub fn draw_uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((bits ^ bits >> 31) >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn draw_index(&mut self, count: usize) -> usize {
        (self.draw_uniform() * count as f64) as usize
    }

    pub fn choose<'a>(&mut self, values: &[&'a str]) -> &'a str {
        values[self.draw_index(values.len())]
    }
}

/// Rows with the numbers `x` and `z`, the categories `g` and `h`, and `class_count` classes in `y`.
pub fn generate_rows(seed: u64, row_count: usize, class_count: usize) -> Vec<String> {
    let mut random = Random(seed);
    let generate_row = |_| {
        let (x, z) = (2000.0 + 10.0 * random.draw_uniform(), 1.0 + random.draw_uniform());
        let (g, h) = (random.choose(&["a", "a", "b", "c"]), random.choose(&["p", "p", "q"]));
        let signal = (x - 2000.0) / 10.0 * if g == "a" { z - 1.0 } else { 1.0 };
        let label = (0.3 * signal + 0.7 * random.draw_uniform()) * class_count as f64;
        format!("{x:.3},{z:.3},{g},{h},{}", label as usize)
    };
    (0..row_count).map(generate_row).collect()
}
