//! The order in which an epoch visits rows, and prefetching them in batches.

use lr_core::{
    CsrBatch, Error, Objective, Point, Result, RowAccess, Sample, SampleDerivatives, Step,
};
use lr_runtime::{blas1, sparse_row, thread_pool};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Distribution;
use rand_distr::weighted::WeightedAliasIndex;

use super::finite_sum::TermRows;

/// The entries in a batch: enough to overlap their cache misses, and few enough to stay in cache.
const BATCH_ENTRIES: usize = 2048;
/// The entries that one thread gathers while another consumes the previous ones.
const WINDOW_ENTRIES: usize = 24_000;
/// More rows than this do not fit in cache.
const MAX_CACHED_ROWS: u32 = 50_000;

pub struct Sampler<'a> {
    objective: &'a dyn Objective,
    pub rows: Box<dyn RowAccess + 'a>,
    pub output_count: usize,
    pub order: Vec<u32>,
    windows: [Vec<CsrBatch>; 2],
    random: Xoshiro256PlusPlus,
    previous_scores: Vec<f64>,
}

impl<'a> Sampler<'a> {
    /// Samples the rows of a linear model, or else the terms of a finite sum.
    pub fn new(objective: &'a dyn Objective, seed: u64) -> Result<Self> {
        match get_terms(objective) {
            Some(terms) => Self::from_rows(objective, Box::new(terms), seed),
            None => Self::from_linear_model(objective, seed),
        }
    }

    pub fn from_linear_model(objective: &'a dyn Objective, seed: u64) -> Result<Self> {
        let reason = match objective.linear_structure().map(|linear| linear.row_access()) {
            Some(Some(rows)) => return Self::from_rows(objective, rows, seed),
            Some(None) => "it requires random row access, and these rows are not in memory",
            None if objective.finite_sum().is_some() => "it requires a linear model",
            None => {
                "it requires random row access, and this objective is neither a linear model nor a finite sum"
            }
        };
        Err(Error::Unsupported(reason.into()))
    }

    fn from_rows(
        objective: &'a dyn Objective,
        rows: Box<dyn RowAccess + 'a>,
        seed: u64,
    ) -> Result<Self> {
        let Some(row_count) = u32::try_from(rows.row_count()).ok().filter(|&count| count > 0)
        else {
            let message = format!(
                "the number of terms must be from 1 to {}, not {}",
                u32::MAX,
                rows.row_count()
            );
            return Err(Error::Invalid(message));
        };
        let (output_count, order) = (rows.output_count(), (0..row_count).collect());
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Ok(Self {
            objective,
            rows,
            output_count,
            order,
            windows: Default::default(),
            random,
            previous_scores: Vec::new(),
        })
    }

    /// Orders the next epoch as a fresh permutation of the last.
    pub fn shuffle(&mut self) {
        self.order.shuffle(&mut self.random);
    }

    /// Orders the next epoch as every row once, plus as many visits again in proportion to `priorities`.
    pub fn shuffle_by_priority(&mut self, priorities: &[f64]) {
        /// With more, other rows have not changed enough between visits for one to help.
        const MAX_EXTRA_VISITS: f64 = 50.0;
        // If the rows do not fit in cache, short consecutive ones stay together to share cache lines.
        let count = priorities.len() as u32;
        let run_length =
            if count > MAX_CACHED_ROWS { (64 / self.row_length()).clamp(1, 8) as u32 } else { 1 };
        let mut visits: Vec<(u32, u32)> = (0..count)
            .step_by(run_length as usize)
            .map(|first| (first, count.min(first + run_length)))
            .collect();
        let rate = f64::from(count) / blas1::sum(priorities).max(1e-300);
        let mut pending_visits: f64 = self.random.random();
        for (row, priority) in (0..).zip(priorities) {
            pending_visits += (rate * priority).min(MAX_EXTRA_VISITS);
            while pending_visits >= 1.0 {
                visits.push((row, row + 1));
                pending_visits -= 1.0;
            }
        }
        visits.shuffle(&mut self.random);
        self.order.clear();
        visits.into_iter().for_each(|(first, end)| self.order.extend(first..end));
    }

    fn row_length(&self) -> usize {
        self.objective
            .problem_size()
            .map_or(64, |problem_size| problem_size.entry_count / problem_size.row_count.max(1))
            .max(1)
    }

    /// Orders the next epoch as independent draws from `distribution`, or uniform ones.
    pub fn draw(&mut self, distribution: Option<&WeightedAliasIndex<f64>>) {
        let count = self.order.len() as u32;
        let random = &mut self.random;
        self.order.fill_with(|| match distribution {
            Some(distribution) => distribution.sample(random) as u32,
            None => random.random_range(0..count),
        });
    }

    /// Calls `consume` on the epoch's rows, in batches of `size` or of a size that suits the cache.
    pub fn for_each_batch(
        &mut self,
        size: Option<usize>,
        mut consume: impl FnMut(&[u32], &CsrBatch, &dyn RowAccess) + Send,
    ) -> Result<()> {
        let size = size.unwrap_or((BATCH_ENTRIES / self.row_length()).clamp(4, 128));
        let length = (WINDOW_ENTRIES / (size * self.row_length())).max(1);
        let (source, [current, next]) = (&*self.rows, &mut self.windows);
        let gather = |rows: &[u32], window: &mut Vec<CsrBatch>| {
            window.resize_with(length, CsrBatch::default);
            rows.chunks(size).zip(window).try_for_each(|(rows, batch)| source.gather(rows, batch))
        };
        let mut windows = self.order.chunks(size * length).peekable();
        gather(windows.peek().copied().unwrap_or_default(), current)?;
        while let Some(rows) = windows.next() {
            let mut consume_current = || {
                let batches = rows.chunks(size).zip(&*current);
                batches.for_each(|(rows, batch)| consume(rows, batch, source));
                Ok(())
            };
            let Some(upcoming) = windows.peek() else { return consume_current() };
            let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] =
                [&mut consume_current, &mut || gather(upcoming, next)];
            thread_pool::map(jobs, |job| job()).into_iter().collect::<Result<()>>()?;
            std::mem::swap(current, next);
        }
        Ok(())
    }

    /// Returns each row's Lipschitz constant: weight × |x|² × the loss's curvature bound or, if it has
    /// none, its curvature at `w`. Call it before the first epoch is ordered.
    pub fn compute_lipschitz_constants(&mut self, w: &[f64]) -> Result<Vec<f64>> {
        if let Some(terms) = get_terms(self.objective) {
            return Ok(terms.compute_lipschitz_constants(w));
        }
        let output_count = self.output_count;
        let (mut constants, mut scores, mut derivatives) =
            (Vec::new(), vec![0.0; output_count], SampleDerivatives::new(output_count));
        self.for_each_batch(None, |rows, batch, source| {
            for sample in (0..rows.len()).map(|position| batch.get_sample(position, output_count)) {
                let curvature = source.curvature_bound().unwrap_or_else(|| {
                    compute_scores(&sample, w, &mut scores);
                    source.compute_derivatives(sample.target, &scores, &mut derivatives);
                    derivatives.diagonal.iter().sum()
                });
                constants
                    .push(sample.weight * curvature * blas1::dot(sample.values, sample.values));
            }
        })?;
        Ok(constants)
    }

    /// Evaluates the point that an epoch has reached.
    pub fn finish_epoch(&mut self, point: &mut Point, size: f64) -> Result<Step> {
        // A linear model counts the rows that it gathers. For a finite sum, an epoch is one evaluation.
        lr_core::record_evaluation();
        std::mem::swap(&mut point.scores, &mut self.previous_scores);
        point.evaluate(self.objective)?;
        Ok(if point.scores.is_empty() {
            Step::from_size(size)
        } else {
            Step {
                size,
                max_score_change: blas1::max_score_change(&point.scores, &self.previous_scores),
            }
        })
    }
}

fn get_terms(objective: &dyn Objective) -> Option<TermRows<'_>> {
    let sum = objective.finite_sum().filter(|_| objective.linear_structure().is_none())?;
    Some(TermRows { sum, dimension: objective.dimension() })
}

/// Sets `scores` to a sample's offsets.
#[inline(always)]
pub fn initialize_scores(sample: &Sample, scores: &mut [f64]) {
    for (k, score) in scores.iter_mut().enumerate() {
        *score = sample.offsets.get(k).copied().unwrap_or(0.0);
    }
}

/// Writes a sample's scores.
#[inline(always)]
pub fn compute_scores(sample: &Sample, w: &[f64], scores: &mut [f64]) {
    initialize_scores(sample, scores);
    match scores {
        [score] if sample.values.len() == w.len() => *score += blas1::dot(sample.values, w),
        _ => sparse_row::add_products(sample.columns, sample.values, w, scores),
    }
}
