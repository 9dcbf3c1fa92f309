//! k-means with restarts.

use std::collections::HashSet;

use lr_runtime::cancellation;
use lr_runtime::{blas1, thread_pool};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::lloyd::Lloyd;
use crate::{Error, Points, kmeans_plus_plus};

/// A trial run stops once its centers' squared displacements are this fraction of a column's mean
/// variance.
const TRIAL_TOLERANCE: f64 = 1e-4;

/// The largest number of Hartigan passes that refine the best run.
const MAX_HARTIGAN_PASSES: usize = 10;

/// The settings of k-means. The result has the same bits at any thread count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KMeans {
    /// The number of clusters.
    pub clusters: usize,
    /// The number of runs from k-means++ starts. The best is then perturbed, half as many times, by
    /// redrawing one of the centers that are cheapest to remove.
    pub restarts: usize,
    /// Seeds the starts.
    pub seed: u64,
}

/// The result of k-means. Clusters are numbered from the largest.
#[derive(Debug, Clone, PartialEq)]
pub struct KMeansResult {
    /// Each cluster's mean, one after another.
    pub centres: Vec<f64>,
    /// Each row's cluster.
    pub labels: Vec<u32>,
    /// Each cluster's number of rows.
    pub sizes: Vec<usize>,
    /// The sum of squared distances from each row to its centre.
    pub inertia: f64,
}

impl KMeans {
    /// Ten restarts, and the seed 0.
    pub fn new(clusters: usize) -> Self {
        Self { clusters, restarts: 10, seed: 0 }
    }

    /// Clusters the rows. There must be at least as many distinct ones as clusters.
    pub fn fit(&self, points: &Points) -> Result<KMeansResult, Error> {
        self.check(points)?;
        let variance = blas1::sum(&points.norms) / (points.rows() * points.columns) as f64;
        let trial = |(number, mut centres): (usize, Vec<f64>)| {
            let seed = self.seed.rotate_left(32) ^ number as u64;
            kmeans_plus_plus::complete(
                points,
                &mut centres,
                self.clusters,
                &mut Xoshiro256PlusPlus::seed_from_u64(seed),
            );
            let mut run = Lloyd::new(points, centres);
            run.run_until_converged(TRIAL_TOLERANCE * variance);
            (run.inertia(), run.centres)
        };
        let lower = |a: (f64, Vec<f64>), b: (f64, Vec<f64>)| if b.0 < a.0 { b } else { a };
        let fresh = thread_pool::map(0..self.restarts.max(1), |number| trial((number, Vec::new())));
        let mut best = fresh.into_iter().fold((f64::INFINITY, Vec::new()), lower);

        // Two at a time, whatever the threads, so that the result does not depend on them.
        for round in 0..if self.clusters > 1 { self.restarts.div_ceil(2) / 2 } else { 0 } {
            let spare = Lloyd::new(points, best.1.clone()).rank_by_removal_cost();
            let without = |number: usize| {
                let (mut centres, dropped) = (best.1.clone(), spare[number % spare.len()]);
                centres.drain(dropped * points.columns..(dropped + 1) * points.columns);
                (self.restarts + number, centres)
            };
            best = thread_pool::map([2 * round, 2 * round + 1].map(without), trial)
                .into_iter()
                .fold(best, lower);
        }

        let mut run = Lloyd::new(points, best.1);
        run.run_until_converged(0.0);
        for _ in 0..MAX_HARTIGAN_PASSES {
            if !run.run_hartigan_pass() {
                break;
            }
            run.run_until_converged(0.0);
        }
        run.move_centres();
        if cancellation::is_cancelled() {
            Err(Error::Cancelled)
        } else {
            Ok(sort_by_size(&run, points.columns))
        }
    }

    fn check(&self, points: &Points) -> Result<(), Error> {
        // Adding zero turns −0 into 0.
        let bits = |row| Vec::from_iter(points.row(row).iter().map(|x| (x + 0.0).to_bits()));
        let mut distinct = HashSet::new();
        let enough = (0..points.rows())
            .any(|row| distinct.insert(bits(row)) && distinct.len() == self.clusters);
        if enough {
            Ok(())
        } else {
            Err(Error::Count { clusters: self.clusters, rows: distinct.len() })
        }
    }
}

fn sort_by_size(run: &Lloyd, columns: usize) -> KMeansResult {
    let mut order = Vec::from_iter(0..run.sizes.len());
    // Ties go by the first row, so that the numbering does not depend on the start.
    order.sort_by_cached_key(|&cluster| {
        (
            usize::MAX - run.sizes[cluster],
            run.labels.iter().position(|&label| label as usize == cluster),
        )
    });
    let mut ranks = vec![0; order.len()];
    (0..).zip(&order).for_each(|(rank, &cluster)| ranks[cluster] = rank);
    KMeansResult {
        centres: order
            .iter()
            .flat_map(|cluster| &run.centres[cluster * columns..][..columns])
            .copied()
            .collect(),
        labels: run.labels.iter().map(|&label| ranks[label as usize]).collect(),
        sizes: order.iter().map(|&cluster| run.sizes[cluster]).collect(),
        inertia: run.inertia(),
    }
}
