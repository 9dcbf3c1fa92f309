//! Lloyd's algorithm, with Hamerly's bounds (2010) to skip the rows that cannot change cluster.

use lr_runtime::blas1;
use lr_runtime::cancellation;
use lr_runtime::simd::vectorized;

use crate::Points;

/// Far more than real data takes.
const MAX_ITERATIONS: usize = 1000;
/// Rows at most in a tile.
const TILE: usize = 128;

pub struct Lloyd<'a> {
    points: &'a Points<'a>,
    pub centres: Vec<f64>,
    pub labels: Vec<u32>,
    pub sizes: Vec<usize>,
    /// Each cluster's sum of rows, less the mean for each.
    sums: Vec<f64>,
    /// At least how much nearer each row is to its own centre than to any other.
    margins: Vec<f64>,
}

/// A row's nearest centre, and its squared distances to that one and to the next.
struct Nearest {
    row: usize,
    centre: usize,
    squared_distances: [f64; 2],
}

impl<'a> Lloyd<'a> {
    pub fn new(points: &'a Points, centres: Vec<f64>) -> Self {
        let (rows, count) = (points.rows(), centres.len() / points.columns);
        let (labels, margins, sums) =
            (vec![u32::MAX; rows], vec![0.0; rows], vec![0.0; centres.len()]);
        let mut lloyd = Self { points, centres, labels, sizes: vec![0; count], sums, margins };
        lloyd.assign(&Vec::from_iter(0..rows as u32));
        lloyd
    }

    /// Iterates until the centers' squared displacements sum to less than `tolerance`, or no row moves.
    pub fn run_until_converged(&mut self, tolerance: f64) {
        let mut rows_to_reassign = vec![0; self.labels.len() + 1];
        for _ in (0..MAX_ITERATIONS).take_while(|_| !cancellation::is_cancelled()) {
            let moves = self.move_centres();
            // A row's own centre may have left it, and any other may have come closer.
            let mut farthest = [0.0; 2];
            for &moved in &moves {
                farthest = [moved.max(farthest[0]), moved.min(farthest[0]).max(farthest[1])];
            }
            let loss = |&moved: &f64| moved + farthest[usize::from(moved == farthest[0])];
            let (losses, mut count) = (Vec::from_iter(moves.iter().map(loss)), 0);
            for ((row, margin), &label) in (0..).zip(&mut self.margins).zip(&self.labels) {
                *margin -= losses[label as usize];
                rows_to_reassign[count] = row;
                count += usize::from(*margin <= 0.0);
            }
            if !self.assign(&rows_to_reassign[..count]) || blas1::dot(&moves, &moves) < tolerance {
                return;
            }
        }
    }

    /// Puts each centre at its cluster's mean, and returns how far each moved.
    pub fn move_centres(&mut self) -> Vec<f64> {
        while let Some(empty) = self.sizes.iter().position(|&size| size == 0) {
            let movable =
                (0..self.labels.len()).filter(|&row| self.sizes[self.labels[row] as usize] > 1);
            let worst = movable
                .map(|row| (self.compute_squared_distance(row), row))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            let row = worst.expect("there are at least as many rows as clusters").1;
            self.relabel(row, empty);
            self.margins[row] = 0.0;
        }
        let (columns, mut target) = (self.points.columns, self.points.mean.clone());
        let clusters =
            self.centres.chunks_mut(columns).zip(self.sums.chunks(columns)).zip(&self.sizes);
        let moves = clusters.map(|((centre, sum), &size)| {
            target.copy_from_slice(&self.points.mean);
            blas1::update(&mut target, sum, |mean, sum| mean + sum / size as f64);
            let moved = blas1::squared_distance(centre, &target).sqrt();
            centre.copy_from_slice(&target);
            moved
        });
        moves.collect()
    }

    /// Returns whether any of these rows changed cluster.
    fn assign(&mut self, rows: &[u32]) -> bool {
        let mut changed = false;
        for Nearest { row, centre, squared_distances } in self.nearest(rows).into_iter().flatten() {
            self.margins[row] = squared_distances[1].sqrt() - squared_distances[0].sqrt();
            if self.labels[row] as usize != centre {
                self.relabel(row, centre);
                changed = true;
            }
        }
        changed
    }

    fn relabel(&mut self, row: usize, label: usize) {
        let (values, mean) = (self.points.row(row), &self.points.mean);
        let old = std::mem::replace(&mut self.labels[row], label as u32) as usize;
        for (cluster, sign) in [(old, -1), (label, 1)] {
            let Some(size) = self.sizes.get_mut(cluster) else { continue };
            *size = size.wrapping_add_signed(sign);
            let sum = &mut self.sums[cluster * values.len()..];
            for ((sum, x), mean) in sum.iter_mut().zip(values).zip(mean) {
                *sum += sign as f64 * (x - mean);
            }
        }
    }

    fn nearest(&self, rows: &[u32]) -> Vec<Vec<Nearest>> {
        self.points.distances(
            rows,
            &self.centres,
            |results: &mut Vec<Nearest>, rows, squared_distances| {
                let (mut best, mut next, mut best_centres) =
                    ([f64::INFINITY; TILE], [f64::INFINITY; TILE], [0; TILE]);
                vectorized(
                    #[inline(always)]
                    || {
                        for (centre, line) in squared_distances.chunks(rows.len()).enumerate() {
                            for (i, &squared_distance) in line.iter().enumerate().take(TILE) {
                                let is_best = squared_distance < best[i];
                                let beaten = if is_best { best[i] } else { squared_distance };
                                next[i] = if beaten < next[i] { beaten } else { next[i] };
                                best_centres[i] = if is_best { centre } else { best_centres[i] };
                                best[i] = if is_best { squared_distance } else { best[i] };
                            }
                        }
                    },
                );
                let of_row = |(i, &row)| Nearest {
                    row: row as usize,
                    centre: best_centres[i],
                    squared_distances: [best[i], next[i]],
                };
                results.extend(rows.iter().enumerate().map(of_row));
            },
        )
    }

    fn compute_squared_distance(&self, row: usize) -> f64 {
        let columns = self.points.columns;
        let centre = &self.centres[self.labels[row] as usize * columns..][..columns];
        blas1::squared_distance(self.points.row(row), centre)
    }

    /// The sum of squared distances from each row to its centre.
    pub fn inertia(&self) -> f64 {
        (0..self.labels.len()).map(|row| self.compute_squared_distance(row)).sum()
    }

    /// Moves each row whose removal would shift its center enough to lower the inertia, although that
    /// center is still its nearest (Hartigan and Wong, 1979). Returns whether any moved.
    pub fn run_hartigan_pass(&mut self) -> bool {
        self.move_centres();
        self.margins.fill(0.0);
        let (all, mut moved) = (Vec::from_iter(0..self.labels.len() as u32), false);
        let smallest = self.sizes.iter().copied().min().unwrap_or(1) as f64;
        let is_close = |nearest: &Nearest| {
            nearest.squared_distances[1] * (smallest - 1.0)
                < nearest.squared_distances[0] * (smallest + 1.0)
        };
        for Nearest { row, .. } in self.nearest(&all).into_iter().flatten().filter(is_close) {
            let label = self.labels[row] as usize;
            // What the row adds to a cluster's inertia by being in it.
            let cost = |(cluster, centre): (usize, &[f64])| {
                let size = self.sizes[cluster] as f64;
                let factor = if cluster == label {
                    size / (size - 1.0).max(1.0)
                } else {
                    size / (size + 1.0) * (1.0 + 1e-9)
                };
                (factor * blas1::squared_distance(self.points.row(row), centre), cluster)
            };
            let best = self
                .centres
                .chunks(self.points.columns)
                .enumerate()
                .map(cost)
                .min_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, cluster)) =
                best.filter(|&(_, cluster)| cluster != label && self.sizes[label] > 1)
            {
                self.relabel(row, cluster);
                self.move_centres();
                moved = true;
            }
        }
        moved
    }

    /// Returns the clusters in ascending order of the inertia that their removal would add.
    pub fn rank_by_removal_cost(&self) -> Vec<usize> {
        let mut rises = vec![0.0; self.sizes.len()];
        let all = Vec::from_iter(0..self.labels.len() as u32);
        for Nearest { centre, squared_distances, .. } in self.nearest(&all).into_iter().flatten() {
            rises[centre] += squared_distances[1] - squared_distances[0];
        }
        let mut order = Vec::from_iter(0..rises.len());
        order.sort_by(|&a, &b| rises[a].total_cmp(&rises[b]));
        order
    }
}
