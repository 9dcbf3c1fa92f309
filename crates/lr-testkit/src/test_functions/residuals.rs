//! Accumulating a sum of squares and its gradient.

pub struct Residuals<'a> {
    pub value: f64,
    pub gradient: &'a mut [f64],
}

impl Residuals<'_> {
    /// Adds the square of a `residual` that has these `derivatives` in the first coordinates.
    pub fn add(&mut self, residual: f64, derivatives: impl IntoIterator<Item = f64>) {
        self.add_sparse(residual, derivatives.into_iter().enumerate());
    }

    /// The same for derivatives that are given with their coordinates, which may repeat.
    pub fn add_sparse(
        &mut self,
        residual: f64,
        derivatives: impl IntoIterator<Item = (usize, f64)>,
    ) {
        self.value += residual * residual;
        for (index, derivative) in derivatives {
            self.gradient[index] += 2.0 * residual * derivative;
        }
    }
}

/// Returns `1.0, 2.0, …, count`, as the paper numbers its residuals and coordinates.
pub fn count_from_one(count: usize) -> impl Iterator<Item = f64> + Clone {
    (1..=count).map(|i| i as f64)
}
