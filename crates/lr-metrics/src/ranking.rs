//! One class's rows against the others, in descending order of its probability.

use lr_runtime::thread_pool;

use crate::ratio;

/// Fewer keys than this are not worth splitting among threads.
const MIN_PARALLEL_KEYS: usize = 1 << 15;

/// Rows with one probability, and the weights of those in and out of the class.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScoreGroup {
    pub probability: f64,
    pub positive: f64,
    pub negative: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Ranking {
    pub groups: Vec<ScoreGroup>,
    /// Rows of weight 1 that are not yet among `groups`: the probability's bits, then whether the row
    /// is positive. They take a third of the memory, and sort faster.
    unit_keys: Vec<u64>,
    /// The low bits that probabilities have lost, so that they fit in memory.
    pub dropped_bits: u32,
}

/// Sorts `keys`, after splitting them at their medians into one part per thread.
fn sort_keys(keys: &mut [u64]) {
    let mut parts = vec![keys];
    while parts.len() < thread_pool::get_thread_count() && parts[0].len() >= MIN_PARALLEL_KEYS {
        let halves = thread_pool::map(parts, |part| {
            let middle = part.len() / 2;
            part.select_nth_unstable(middle);
            <[_; 2]>::from(part.split_at_mut(middle))
        });
        parts = halves.into_iter().flatten().collect();
    }
    thread_pool::map(parts, <[u64]>::sort_unstable);
}

impl Ranking {
    /// Adds rows, given as a probability and whether the row is positive. Those of weight zero are skipped.
    #[inline(always)]
    pub fn extend(&mut self, rows: impl Iterator<Item = (f64, bool)>, weights: Option<&[f64]>) {
        let to_key = |(probability, is_positive): (f64, bool)| {
            probability.to_bits() << 1 | u64::from(is_positive)
        };
        let Some(weights) = weights else { return self.unit_keys.extend(rows.map(to_key)) };
        for (row @ (probability, is_positive), &weight) in rows.zip(weights) {
            if weight == 1.0 {
                self.unit_keys.push(to_key(row));
            } else if weight > 0.0 {
                let (positive, negative) = if is_positive { (weight, 0.0) } else { (0.0, weight) };
                self.groups.push(ScoreGroup { probability, positive, negative });
            }
        }
    }

    pub fn append(&mut self, other: Self) {
        self.groups.extend(other.groups);
        self.unit_keys.extend(other.unit_keys);
        self.dropped_bits = self.dropped_bits.max(other.dropped_bits);
    }

    /// Halves the rows and ties that it holds, if there are `max_count` or more.
    pub fn limit_size(&mut self, max_count: usize) {
        if self.groups.len() + self.unit_keys.len() >= max_count {
            self.sort_and_merge(max_count / 2);
        }
    }

    fn merge_unit_keys(&mut self) {
        let mut keys = std::mem::take(&mut self.unit_keys);
        sort_keys(&mut keys);
        self.groups.extend(keys.chunk_by(|a, b| a >> 1 == b >> 1).rev().map(|equal| {
            let positive_count = equal.iter().filter(|&key| key & 1 == 1).count();
            let (positive, negative) =
                (positive_count as f64, (equal.len() - positive_count) as f64);
            ScoreGroup { probability: f64::from_bits(equal[0] >> 1), positive, negative }
        }));
    }

    /// Sorts and merges the rows, and rounds their probabilities until there are at most `max_count`
    /// groups.
    pub fn sort_and_merge(&mut self, max_count: usize) {
        self.merge_unit_keys();
        self.groups.sort_unstable_by_key(|group| !group.probability.abs().to_bits());
        loop {
            if self.dropped_bits > 0 {
                // From the nearer end, so that near-certain rows stay apart.
                let cut =
                    |p: f64| f64::from_bits(p.to_bits() >> self.dropped_bits << self.dropped_bits);
                for ScoreGroup { probability: p, .. } in &mut self.groups {
                    *p = if *p > 0.5 { 1.0 - cut(1.0 - *p) } else { cut(*p) };
                }
            }
            self.groups.dedup_by(|next, kept| {
                let is_tied = next.probability == kept.probability;
                if is_tied {
                    (kept.positive, kept.negative) =
                        (kept.positive + next.positive, kept.negative + next.negative);
                }
                is_tied
            });
            if self.groups.len() <= max_count || self.dropped_bits == 52 {
                return;
            }
            self.dropped_bits = (self.dropped_bits + 1).max(24);
        }
    }

    /// Yields each group, and the cumulative weights up to and including it.
    pub fn accumulate(&self) -> impl Iterator<Item = (ScoreGroup, ScoreGroup)> + Clone {
        self.groups.iter().scan(ScoreGroup::default(), |sum, &group| {
            *sum = ScoreGroup {
                positive: sum.positive + group.positive,
                negative: sum.negative + group.negative,
                ..group
            };
            Some((group, *sum))
        })
    }

    pub fn total(&self) -> ScoreGroup {
        self.accumulate().last().map(|(_, total)| total).unwrap_or_default()
    }

    /// The probability that a positive row outranks a negative one, with a tie counting as half.
    pub fn auc(&self, total: ScoreGroup) -> Option<f64> {
        let pairs = self
            .accumulate()
            .map(|(group, sum)| group.negative * (sum.positive - group.positive / 2.0));
        ratio(pairs.sum(), total.positive * total.negative)
    }

    /// The AUC's variance (DeLong, DeLong and Clarke-Pearson, 1988). A weight of two is two rows.
    pub fn auc_variance(&self, total: ScoreGroup) -> Option<f64> {
        let (auc, mut squares) = (self.auc(total)?, [0.0; 2]);
        for (group, sum) in self.accumulate() {
            squares[0] += group.positive
                * (1.0 - (sum.negative - group.negative / 2.0) / total.negative - auc).powi(2);
            squares[1] += group.negative
                * ((sum.positive - group.positive / 2.0) / total.positive - auc).powi(2);
        }
        Some(
            ratio(squares[0], total.positive * (total.positive - 1.0))?
                + ratio(squares[1], total.negative * (total.negative - 1.0))?,
        )
    }

    pub fn average_precision(&self, total: ScoreGroup) -> Option<f64> {
        ratio(
            self.accumulate().map(|(group, sum)| group.positive * sum.precision()).sum(),
            total.positive,
        )
    }

    /// Kolmogorov and Smirnov's statistic: the widest gap between the two sides' distributions.
    pub fn ks(&self, total: ScoreGroup) -> Option<f64> {
        let gaps = self
            .accumulate()
            .map(|(_, sum)| (sum.positive * total.negative - sum.negative * total.positive).abs());
        ratio(gaps.fold(0.0, f64::max), total.positive * total.negative)
    }
}

impl ScoreGroup {
    pub fn weight(self) -> f64 {
        self.positive + self.negative
    }

    pub fn precision(self) -> f64 {
        self.positive / self.weight()
    }
}
