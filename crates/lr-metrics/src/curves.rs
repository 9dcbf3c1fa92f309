//! ROC, precision-recall, lift and calibration curves.

use serde::Serialize;

use crate::ranking::{Ranking, ScoreGroup};
use crate::ratio;

/// Points of a curve that are closer than this are merged, so that its size does not grow with the rows.
const MIN_POINT_DISTANCE: f64 = 0.002;

/// One class against the rest.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Curves {
    /// The false and true positive rates. It is empty if either is undefined.
    #[serde(skip)]
    pub roc: Vec<(f64, f64)>,
    /// Recall and precision.
    #[serde(skip)]
    pub precision_recall: Vec<(f64, f64)>,
    /// Deciles of the weight, the most probable first. Tied rows are divided evenly.
    #[serde(rename = "deciles")]
    pub deciles: Vec<ProbabilityBin>,
    /// The rows with probabilities up to 0.1, up to 0.2, and so on, where there are any.
    #[serde(rename = "calibration")]
    pub calibration: Vec<ProbabilityBin>,
}

/// Rows with similar probabilities.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ProbabilityBin {
    /// Their weight.
    #[serde(rename = "weight")]
    pub weight: f64,
    /// Their mean probability.
    #[serde(rename = "predicted")]
    pub predicted: f64,
    /// The fraction of them that are in the class.
    #[serde(rename = "observed")]
    pub observed: f64,
    /// That fraction, divided by the fraction among all rows.
    #[serde(rename = "lift")]
    pub lift: Option<f64>,
}

impl Curves {
    pub(crate) fn new(ranking: &Ranking, total: ScoreGroup) -> Self {
        let (mut deciles, mut bins) = ([ScoreGroup::default(); 10], [ScoreGroup::default(); 10]);
        let add = |band: &mut ScoreGroup, group: ScoreGroup, fraction: f64| {
            band.probability += fraction * group.weight() * group.probability;
            (band.positive, band.negative) = (
                band.positive + fraction * group.positive,
                band.negative + fraction * group.negative,
            );
        };
        let (tenth, mut bin) = (total.weight() / 10.0, 9);
        for (group, sum) in ranking.accumulate() {
            while bin > 0 && group.probability <= bin as f64 * 0.1 {
                bin -= 1;
            }
            add(&mut bins[bin], group, 1.0);
            let (start, end) = ((sum.weight() - group.weight()) / tenth, sum.weight() / tenth);
            for (at, decile) in
                deciles.iter_mut().enumerate().take(end as usize + 1).skip(start as usize)
            {
                let overlap = end.min(at as f64 + 1.0) - start.max(at as f64);
                add(decile, group, ratio(overlap, end - start).unwrap_or(0.0));
            }
        }
        let band = |sum: &ScoreGroup| {
            let (weight, observed) = (sum.weight(), sum.precision());
            Some(ProbabilityBin {
                weight,
                predicted: ratio(sum.probability, weight)?,
                observed,
                lift: ratio(observed, total.precision()),
            })
        };
        let sums = || ranking.accumulate().map(|(_, sum)| sum);
        let rates = |sum: ScoreGroup| {
            Some((ratio(sum.negative, total.negative)?, ratio(sum.positive, total.positive)?))
        };
        Self {
            roc: thin_curve([ScoreGroup::default()].into_iter().chain(sums()).map_while(rates)),
            precision_recall: thin_curve(
                sums()
                    .map_while(|sum| Some((ratio(sum.positive, total.positive)?, sum.precision()))),
            ),
            deciles: deciles.iter().filter_map(band).collect(),
            calibration: bins.iter().filter_map(band).collect(),
        }
    }
}

fn thin_curve(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let is_near = |a: (f64, f64), b: (f64, f64)| {
        (a.0 - b.0).abs().max((a.1 - b.1).abs()) < MIN_POINT_DISTANCE
    };
    let mut kept = Vec::new();
    for point in points {
        match &mut kept[..] {
            [.., before, last] if is_near(*before, point) => *last = point,
            _ => kept.push(point),
        }
    }
    kept
}
