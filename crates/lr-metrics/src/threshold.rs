//! Choosing the probability above which the positive class is predicted.

use std::fmt;
use std::str::FromStr;

use crate::ranking::ScoreGroup;
use crate::{Error, Tally};

/// What a threshold should achieve. As text: `f1`, `recall=0.99`, `precision=0.9` or `cost=1:5`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// The best F1.
    F1,
    /// At least this recall, with the fewest false alarms.
    Recall(f64),
    /// At least this precision, with the best recall.
    Precision(f64),
    /// The least cost, given that of a false positive and that of a false negative.
    Cost(f64, f64),
}

impl Tally {
    /// The threshold that best meets a goal on these rows of two classes. It is half way between
    /// two of their probabilities.
    pub fn threshold(mut self, goal: Goal) -> Result<f64, Error> {
        let undefined = |problem: &str| Error::Undefined(problem.into());
        let [ranking] = &mut self.rankings[..] else {
            return Err(undefined("a threshold needs a target with 2 classes"));
        };
        ranking.sort_and_merge(usize::MAX);
        let total = ranking.total();
        if total.positive == 0.0 || total.negative == 0.0 {
            return Err(undefined("a threshold needs rows of both classes"));
        }
        let compute_utility = |predicted: ScoreGroup| match goal {
            Goal::F1 => Some(predicted.positive / (predicted.weight() + total.positive)),
            Goal::Recall(minimum) => {
                (predicted.positive / total.positive >= minimum).then_some(0.0)
            }
            Goal::Precision(minimum) => {
                (predicted.precision() >= minimum).then_some(predicted.positive)
            }
            Goal::Cost(false_positive, false_negative) => {
                Some(false_negative * predicted.positive - false_positive * predicted.negative)
            }
        };
        let nothing = ScoreGroup { probability: 1.0, ..ScoreGroup::default() };
        let calls = [nothing].into_iter().chain(ranking.accumulate().map(|(_, sum)| sum));
        let below = ranking.groups.iter().map(|group| group.probability).chain([0.0]);
        let candidates = calls.zip(below).filter_map(|(predicted, below)| {
            let middle = predicted.probability.midpoint(below);
            Some((
                compute_utility(predicted)?,
                if middle < predicted.probability { middle } else { below },
            ))
        });
        let best = candidates.reduce(|best, next| if next.0 > best.0 { next } else { best });
        best.map(|(_, threshold)| threshold)
            .ok_or_else(|| undefined(&format!("no threshold gives {goal}")))
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Goal::F1 => write!(formatter, "the best F1"),
            Goal::Recall(minimum) => write!(formatter, "a recall of {minimum}"),
            Goal::Precision(minimum) => write!(formatter, "a precision of {minimum}"),
            Goal::Cost(positive, negative) => write!(
                formatter,
                "costs of {positive} a false positive and {negative} a false negative"
            ),
        }
    }
}

impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse_bounded =
            |max: f64, text: &str| text.parse().ok().filter(|&value| value > 0.0 && value <= max);
        match text.split_once('=') {
            None if text.eq_ignore_ascii_case("f1") => Some(Goal::F1),
            Some(("recall", minimum)) => parse_bounded(1.0, minimum).map(Goal::Recall),
            Some(("precision", minimum)) => parse_bounded(1.0, minimum).map(Goal::Precision),
            Some(("cost", both)) => both.split_once(':').and_then(|(a, b)| Some(Goal::Cost(parse_bounded(f64::MAX, a)?, parse_bounded(f64::MAX, b)?))),
            _ => None,
        }
        .ok_or_else(|| format!("a threshold is a probability, f1, recall=R, precision=P or cost=FALSE_POSITIVE:FALSE_NEGATIVE, not {text:?}"))
    }
}
