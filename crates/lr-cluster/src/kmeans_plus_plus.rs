//! Greedy k-means++ (Arthur and Vassilvitskii, 2007).

use lr_runtime::blas1;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::Points;

/// Adds rows to `centres` until there are `count`. Each is the best of a few, drawn in proportion
/// to their squared distances from the centres so far.
pub fn complete(
    points: &Points,
    centres: &mut Vec<f64>,
    count: usize,
    random: &mut Xoshiro256PlusPlus,
) {
    let all = Vec::from_iter(0..points.rows() as u32);
    if centres.is_empty() {
        centres.extend(points.row(random.random_range(0..points.rows())));
    }
    let mut nearest = points
        .distances(&all, centres, |nearest: &mut Vec<f64>, rows, squared_distances| {
            let first = nearest.len();
            nearest.resize(first + rows.len(), f64::INFINITY);
            squared_distances
                .chunks(rows.len())
                .for_each(|line| blas1::update(&mut nearest[first..], line, smaller));
        })
        .concat();

    let trials = 2 + (count as f64).ln() as usize;
    while centres.len() < count * points.columns {
        let running = Vec::from_iter(nearest.iter().scan(0.0, |sum, squared_distance| {
            *sum += squared_distance;
            Some(*sum)
        }));
        let mut candidates = Vec::new();
        for _ in 0..trials {
            let threshold = random.random::<f64>() * running[running.len() - 1];
            candidates.extend(
                points.row(running.partition_point(|&sum| sum <= threshold).min(running.len() - 1)),
            );
        }
        let parts = points.distances(
            &all,
            &candidates,
            |lines: &mut Vec<Vec<f64>>, rows, squared_distances| {
                lines.resize(trials, Vec::new());
                for (line, squared_distances) in
                    lines.iter_mut().zip(squared_distances.chunks(rows.len()))
                {
                    let known = &nearest[rows[0] as usize..];
                    line.extend(
                        squared_distances.iter().zip(known).map(|(&new, &old)| smaller(new, old)),
                    );
                }
            },
        );
        let total = |trial: usize| parts.iter().map(|lines| blas1::sum(&lines[trial])).sum::<f64>();
        let totals = Vec::from_iter((0..trials).map(total));
        let best = (0..trials).min_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0);
        centres.extend(&candidates[best * points.columns..][..points.columns]);
        nearest.clear();
        parts.iter().for_each(|lines| nearest.extend(&lines[best]));
    }
}

#[inline(always)]
fn smaller(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}
