//! Firth's (1993) bias reduction: the loss, less half the logarithm of the information's determinant.
//! Its minimum is finite even under separation (Kosmidis and Firth, 2021).

use lr_core::{HessianAccuracy, HessianStructure, Objective, Point, Result};
use lr_linalg::Cholesky;
use lr_loss::{Block, LinearObjective};
use lr_runtime::blas1;

use crate::class_layout::{count_classes, drop_reference_class, expand_row, probabilities};
use crate::covariance::MIN_GRAM_PIVOT;
use crate::refinement::Descent;

pub struct Firth<'a> {
    pub likelihood: &'a LinearObjective<'a>,
    /// The model's coefficients. The penalty covers all of them, even while a test fixes some.
    pub on: &'a [usize],
}

impl Objective for Firth<'_> {
    fn dimension(&self) -> usize {
        self.likelihood.dimension()
    }

    fn evaluate(&self, at: &mut Point) -> Result<()> {
        self.likelihood.evaluate(at)?;
        let (factor, is_accurate) =
            Descent::new(self.likelihood, self.on, 0.0).factor_hessian(at)?;
        if !is_accurate {
            at.value = f64::INFINITY;
            return Ok(());
        }
        at.value -= factor.ln_determinant() / 2.0;
        let inverse = (factor.min_pivot() > MIN_GRAM_PIVOT).then(|| factor.inverse());
        self.likelihood.for_each_block(|block| {
            let slopes = self.slopes(block, &at.w, &factor, inverse.as_deref());
            let output_count = self.likelihood.output_count();
            let gradient = block
                .design()
                .multiply_transposed(drop_reference_class(&slopes, output_count), output_count);
            blas1::axpy(&mut at.gradient, -0.5, &gradient);
            Ok(())
        })
    }

    /// The likelihood's Hessian, which is accurate enough for a search direction.
    fn hessian(&self, at: &Point, on: &[usize], accuracy: HessianAccuracy) -> Result<Vec<f64>> {
        self.likelihood.hessian(at, on, accuracy)
    }

    fn hessian_structure(&self) -> Option<&dyn HessianStructure> {
        Some(self)
    }
}

impl HessianStructure for Firth<'_> {
    fn hessian_root(&self, at: &Point, on: &[usize]) -> Result<Option<Vec<f64>>> {
        self.likelihood.hessian_root(at, on)
    }
}

impl Firth<'_> {
    /// The slope of the determinant's logarithm in each score. With `M` the covariance of a row's
    /// scores, it is `weight·pₖ·(tₖ − Σₗ pₗtₗ)`, where `t = diag(M) − 2Mp`.
    fn slopes(
        &self,
        block: &Block,
        w: &[f64],
        factor: &Cholesky,
        inverse: Option<&[f64]>,
    ) -> Vec<f64> {
        let rows = block.targets().len();
        let p = probabilities(block, w, self.likelihood.output_count());
        let mut t = match inverse {
            Some(inverse) => self.compute_variances_by_inverse(block, &p, inverse),
            None => self.compute_variances_by_factor(block, &p, factor),
        };
        for i in 0..rows {
            let indices = (i..p.len()).step_by(rows);
            let mean: f64 = indices.clone().map(|at| p[at] * t[at]).sum();
            indices.for_each(|at| t[at] = block.weight(i) * p[at] * (t[at] - mean));
        }
        t
    }

    /// Returns `t`, plus `pᵀMp`, which cancels. It is slower than an explicit inverse, but keeps the
    /// digits of a score that is better determined than the coefficients.
    fn compute_variances_by_factor(&self, block: &Block, p: &[f64], factor: &Cholesky) -> Vec<f64> {
        let (output_count, rows) = (self.likelihood.output_count(), block.targets().len());
        let (mut t, mut entries) = (vec![0.0; p.len()], vec![0.0; block.design().column_count()]);
        block.design().for_each_row(0..rows as u32, |row, columns, values| {
            expand_row(columns, values, &mut entries);
            for class in 0..count_classes(output_count) {
                // The gradient of the class's log-probability.
                let mut gradient = Vec::from_iter(self.on.iter().map(|j| {
                    let owner = j % output_count + count_classes(output_count) - output_count;
                    entries[j / output_count] * (f64::from(owner == class) - p[owner * rows + row])
                }));
                factor.forward(&mut gradient);
                t[class * rows + row] = blas1::dot(&gradient, &gradient);
            }
        });
        t
    }

    /// Returns `t`.
    fn compute_variances_by_inverse(&self, block: &Block, p: &[f64], inverse: &[f64]) -> Vec<f64> {
        let (output_count, rows) = (self.likelihood.output_count(), block.targets().len());
        let get_offset = |score: usize| (score + count_classes(output_count) - output_count) * rows;
        let mut t = vec![0.0; p.len()];
        for (k, l) in (0..output_count).flat_map(|k| (k..output_count).map(move |l| (k, l))) {
            let Some(block_inverse) = self.gather_inverse_block(inverse, k, l) else { continue };
            let (a, b) = (get_offset(k), get_offset(l));
            for (i, m) in block.design().quadratic_forms(&block_inverse).into_iter().enumerate() {
                t[a + i] -= 2.0 * m * p[b + i];
                t[b + i] += if k == l { m } else { -2.0 * m * p[a + i] };
            }
        }
        t
    }

    /// The part of the inverse that joins two scores, column by column, unless one has no coefficients.
    fn gather_inverse_block(&self, inverse: &[f64], k: usize, l: usize) -> Option<Vec<f64>> {
        let (output_count, size) =
            (self.likelihood.output_count(), self.likelihood.shape().column_count());
        let of =
            |score| self.on.iter().enumerate().filter(move |(_, j)| *j % output_count == score);
        of(k).next().and(of(l).next())?;
        let mut block_inverse = vec![0.0; size * size];
        for ((a, i), (b, j)) in of(k).flat_map(|first| of(l).map(move |second| (first, second))) {
            block_inverse[i / output_count * size + j / output_count] =
                inverse[a * self.on.len() + b];
        }
        Some(block_inverse)
    }
}
