//! Each strategy's tasks, and how it combines their scores.

use lr_multiclass::{Error, Learner, Result, Strategy, Task};

const STRATEGIES: [Strategy; 3] = [Strategy::Multinomial, Strategy::Ovr, Strategy::Ovo];

/// Returns the exact scores of each task for these class probabilities.
struct ExactScores<'a>(&'a [f64]);

impl Learner for ExactScores<'_> {
    type Model = Vec<f64>;

    fn fit(&self, task: Task) -> Result<Vec<f64>> {
        let sum_side = |target| -> f64 {
            (0..)
                .zip(self.0)
                .filter(|(class, _)| task.target(*class) == Some(target))
                .map(|(_, p)| p)
                .sum()
        };
        Ok(match task {
            Task::All => self.0.iter().map(|p| p.ln()).collect(),
            _ => vec![(sum_side(1) / sum_side(0)).ln()],
        })
    }
}

fn compute_probabilities(strategy: Strategy, scores: &[f64], class_count: usize) -> Vec<f64> {
    let mut logits = vec![0.0; class_count];
    strategy.logits(scores, &mut logits);
    let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
    logits.iter().map(|logit| logit.exp() / total).collect()
}

#[test]
fn consistent_scores_give_back_their_probabilities() {
    for expected in [&[0.3, 0.7][..], &[0.1, 0.2, 0.7], &[0.05, 0.4, 0.25, 0.2, 0.1]] {
        for strategy in STRATEGIES {
            let scores = strategy.fit(&ExactScores(expected), expected.len()).unwrap().concat();
            assert_eq!(scores.len(), strategy.output_count(expected.len()));
            let actual = compute_probabilities(strategy, &scores, expected.len());
            assert!(
                actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9),
                "{strategy}: {actual:?}"
            );
        }
    }
}

#[test]
fn a_block_of_rows_has_the_logits_of_each_row() {
    let (class_count, row_count) = (4, 3);
    for strategy in STRATEGIES {
        let scores = Vec::from_iter(
            (0..row_count * strategy.output_count(class_count)).map(|i| (i as f64).sin()),
        );
        let block = strategy.convert_to_logits(&mut scores.clone(), class_count).to_vec();
        for row in 0..row_count {
            let get_row =
                |values: &[f64]| Vec::from_iter(values[row..].iter().step_by(row_count).copied());
            let mut expected = vec![0.0; class_count];
            strategy.logits(&get_row(&scores), &mut expected);
            assert_eq!(get_row(&block), expected, "{strategy}");
        }
    }
}

#[test]
fn a_class_that_loses_its_pairs_with_certainty_has_probability_zero() {
    let scores = [f64::NEG_INFINITY, 3_f64.ln(), f64::INFINITY];
    let actual = compute_probabilities(Strategy::Ovo, &scores, 3);
    assert!(actual[1] == 0.0 && (actual[2] - 0.75).abs() < 1e-9, "{actual:?}");
}

#[test]
fn names_round_trip_and_an_unknown_name_lists_the_others() {
    STRATEGIES.iter().for_each(|strategy| assert_eq!(strategy.to_string().parse(), Ok(*strategy)));
    assert!(
        matches!("ova".parse::<Strategy>(), Err(Error::Invalid(message)) if message.contains("ovr"))
    );
}
