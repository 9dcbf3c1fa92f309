//! The silhouette coefficient.

use lr_matrix::row_products;
use lr_runtime::cancellation;
use lr_runtime::simd::vectorized;
use lr_runtime::thread_pool;

use crate::{Error, Points};

/// Rows on each side of a block of distances, which then stays in cache.
const BLOCK: usize = 256;

/// The mean silhouette (Rousseeuw, 1987), from −1 to 1: how much nearer a row is, on average, to
/// its own cluster than to the next. A row that is alone in its cluster counts as 0.
///
/// Each row is measured against all the others, so the time goes as the square of the rows. If there
/// are more than `max_rows`, the mean is over that many, spread evenly through each cluster.
pub fn silhouette(points: &Points, labels: &[u32], max_rows: usize) -> Result<f64, Error> {
    let coefficients = silhouettes(points, labels, max_rows)?;
    Ok(coefficients.iter().map(|(_, width)| width).sum::<f64>() / coefficients.len() as f64)
}

/// The rows that [`silhouette`] measures, cluster by cluster, each with its own.
pub fn silhouettes(
    points: &Points,
    labels: &[u32],
    max_rows: usize,
) -> Result<Vec<(usize, f64)>, Error> {
    let (rows, columns) = (points.rows(), points.columns);
    let mut order = Vec::from_iter(0..labels.len());
    order.sort_by_key(|&row| labels[row]);
    let clusters = Vec::from_iter(order.chunk_by(|&a, &b| labels[a] == labels[b]));
    if labels.len() != rows || clusters.len() < 2 {
        return Err(Error::Labels);
    }
    let centred = |rows: &[usize]| {
        let mut values = Vec::with_capacity(rows.len() * columns);
        for &row in rows {
            values.extend(points.row(row).iter().zip(&points.mean).map(|(x, mean)| x - mean));
        }
        values
    };
    let sorted = centred(&order);
    let count = max_rows.clamp(1, rows);
    let chosen = Vec::from_iter((0..count).map(|i| order[(2 * i + 1) * rows / (2 * count)]));

    let coefficients = thread_pool::map(chosen.chunks(BLOCK), |block| {
        let (values, norms) =
            (centred(block), Vec::from_iter(block.iter().map(|&row| points.norms[row])));
        let (mut intra, mut inter) = (vec![None; block.len()], vec![f64::INFINITY; block.len()]);
        let (mut products, mut totals, mut first) = (Vec::new(), vec![0.0; block.len()], 0);
        for cluster in clusters.iter().take_while(|_| !cancellation::is_cancelled()) {
            totals.fill(0.0);
            for others in cluster.chunks(BLOCK) {
                let other_values = &sorted[first * columns..][..others.len() * columns];
                first += others.len();
                row_products(other_values, &values, columns, &mut products);
                let other_norms = others.iter().map(|&other| points.norms[other]);
                add_distances(&products, other_norms, &norms, &mut totals);
            }
            for (i, &total) in totals.iter().enumerate() {
                if labels[block[i]] != labels[cluster[0]] {
                    inter[i] = inter[i].min(total / cluster.len() as f64);
                } else if cluster.len() > 1 {
                    intra[i] = Some(total / (cluster.len() - 1) as f64);
                }
            }
        }
        let width = |(intra, inter): (Option<f64>, f64)| {
            intra.map_or(0.0, |intra| (inter - intra) / intra.max(inter).max(1e-300))
        };
        intra.into_iter().zip(inter).map(width).collect::<Vec<f64>>()
    });
    if cancellation::is_cancelled() {
        Err(Error::Cancelled)
    } else {
        Ok(chosen.into_iter().zip(coefficients.concat()).collect())
    }
}

/// Adds to each row's total its distance from each other row, which has one line of `products`.
fn add_distances(
    products: &[f64],
    others: impl Iterator<Item = f64>,
    norms: &[f64],
    totals: &mut [f64],
) {
    vectorized(
        #[inline(always)]
        || {
            for (line, other) in products.chunks(norms.len()).zip(others) {
                for ((total, product), norm) in totals.iter_mut().zip(line).zip(norms) {
                    // What is left between a row and its twin is rounding, which a root would magnify.
                    let squared_distance = norm + other - 2.0 * product;
                    *total += if squared_distance > 1e-14 * other { squared_distance } else { 0.0 }
                        .sqrt();
                }
            }
        },
    );
}
