//! The linear predictor, and predictions from it.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use lr_core::Task;
use lr_matrix::Matrix;
use lr_multiclass::Strategy;
use lr_runtime::blas1;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::model::inverse_link::{self, Output};

/// A linear predictor, without class labels: a [`Model`](crate::Model)'s, or your own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Linear<'a> {
    #[serde(rename = "strategy")]
    strategy: Strategy,
    #[serde(rename = "classes")]
    classes: usize,
    #[serde(rename = "coefficients")]
    coefficients: Cow<'a, [f64]>,
    #[serde(rename = "intercepts", serialize_with = "lr_core::serde_non_finite::list::serialize")]
    intercepts: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    #[serde(rename = "strategy")]
    strategy: Strategy,
    #[serde(rename = "classes")]
    classes: usize,
    #[serde(rename = "coefficients")]
    coefficients: Vec<f64>,
    #[serde(rename = "intercepts", with = "lr_core::serde_non_finite::list")]
    intercepts: Vec<f64>,
}

impl TryFrom<Unchecked> for Linear<'_> {
    type Error = Error;

    fn try_from(stored: Unchecked) -> Result<Self, Error> {
        check_coefficients(&stored.coefficients)?;
        let linear =
            Self::new(stored.strategy, stored.classes, stored.coefficients, stored.intercepts)?;
        if !linear.has_probabilities(|output| linear.intercepts[output]) {
            let problem = "the intercepts are infinite in a way that gives no class a probability";
            return Err(lr_core::Error::Invalid(problem.into()).into());
        }
        Ok(linear)
    }
}

/// Returns an error for the first of `coefficients` that is not finite.
pub(crate) fn check_coefficients(coefficients: &[f64]) -> Result<(), Error> {
    coefficients
        .iter()
        .try_for_each(|&w| Error::check_option("a coefficient", "finite", w, w.is_finite()))
}

impl<'a> Linear<'a> {
    /// Column `j` and output `k` have the coefficient `coefficients[j * output_count + k]`, where
    /// `output_count` is [`Strategy::output_count`]. An infinite intercept rules a class out.
    pub fn new(
        strategy: Strategy,
        classes: usize,
        coefficients: impl Into<Cow<'a, [f64]>>,
        intercepts: Vec<f64>,
    ) -> Result<Self, Error> {
        Error::check_option(
            "the number of classes",
            "from 2 to 10,000",
            classes as f64,
            (2..=crate::MAX_CLASSES).contains(&classes),
        )?;
        let (coefficients, scores) = (coefficients.into(), strategy.output_count(classes));
        Error::check_size("intercepts", intercepts.len(), scores)?;
        Error::check_size(
            "coefficients",
            coefficients.len(),
            coefficients.len().next_multiple_of(scores),
        )?;
        Ok(Self { strategy, classes, coefficients, intercepts })
    }

    /// The same, with nothing borrowed.
    pub fn into_owned(self) -> Linear<'static> {
        Linear { coefficients: Cow::Owned(self.coefficients.into_owned()), ..self }
    }

    /// Adds whole columns.
    pub(crate) fn extend(&mut self, coefficients: &[f64]) {
        self.coefficients.to_mut().extend(coefficients);
    }

    pub(crate) fn coefficients_mut(&mut self) -> &mut [f64] {
        self.coefficients.to_mut()
    }

    pub(crate) fn intercepts_mut(&mut self) -> &mut [f64] {
        &mut self.intercepts
    }

    /// Whether the linear predictor whose outputs `get_output` returns defines class probabilities.
    fn has_probabilities(&self, get_output: impl Fn(usize) -> f64) -> bool {
        let outputs = || (0..self.intercepts.len()).map(&get_output);
        match self.strategy {
            _ if outputs().any(f64::is_nan) => false,
            _ if self.classes == 2 => true,
            Strategy::Multinomial => outputs().fold(f64::NEG_INFINITY, f64::max).is_finite(),
            Strategy::Ovr => outputs().any(|output| output > f64::NEG_INFINITY),
            Strategy::Ovo => {
                // An infinite output rules out one class of its pair, and some class must remain.
                let mut is_possible = vec![true; self.classes];
                for (task, output) in self.strategy.tasks(self.classes).into_iter().zip(outputs()) {
                    if let (Task::Pair(negative, positive), true) = (task, output.is_infinite()) {
                        is_possible[if output > 0.0 { negative } else { positive } as usize] =
                            false;
                    }
                }
                is_possible.contains(&true)
            }
        }
    }

    /// How the outputs combine into probabilities.
    pub fn strategy(&self) -> Strategy {
        self.strategy
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The number of columns.
    pub fn features(&self) -> usize {
        self.coefficients.len() / self.intercepts.len()
    }

    /// See [`Linear::new`].
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// One per output.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// The number of values per row of `output`.
    pub fn output_count(&self, output: Output) -> usize {
        if output == Output::Scores && self.classes == 2 { 1 } else { self.classes }
    }

    /// Returns `output` for each row, in row-major order. Offsets are as for a
    /// [`Dataset`](crate::Dataset).
    pub fn predict(
        &self,
        x: &Matrix,
        offsets: Option<&[f64]>,
        output: Output,
    ) -> Result<Vec<f64>, Error> {
        self.map_scores(x, offsets, self.output_count(output), |scores, out| {
            self.apply_inverse_link(scores, output, out)
        })
    }

    /// Returns the probabilities under each of several models of one shape, reading X once for all.
    pub(crate) fn predict_each(
        models: &[Linear],
        x: &Matrix,
        offsets: Option<&[f64]>,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let (count, first) = (models.len(), &models[0]);
        // Stacking the coefficients must cost less than the passes that it saves.
        if offsets.is_some() || x.is_sparse() || x.shape().1 != first.features() {
            return models
                .iter()
                .map(|model| model.predict(x, offsets, Output::Probabilities))
                .collect();
        }
        let (scores, classes) = (first.intercepts.len(), first.classes);
        let by_column = (0..first.features()).flat_map(|j| {
            models.iter().flat_map(move |model| &model.coefficients[j * scores..][..scores])
        });
        let intercepts = Vec::from_iter(models.iter().flat_map(|model| &model.intercepts).copied());
        let all = x.map_affine_blocks(
            &Vec::from_iter(by_column.copied()),
            &intercepts,
            count * classes,
            |_, block_scores, out: &mut [f64]| {
                let mut probabilities = vec![0.0; out.len() / count];
                for (at, block_scores) in
                    block_scores.chunks_mut(block_scores.len() / count).enumerate()
                {
                    first.apply_inverse_link(
                        block_scores,
                        Output::Probabilities,
                        &mut probabilities,
                    );
                    out.chunks_mut(classes)
                        .skip(at)
                        .step_by(count)
                        .zip(probabilities.chunks(classes))
                        .for_each(|(out, probabilities)| out.copy_from_slice(probabilities));
                }
            },
        );
        Ok((0..count)
            .map(|at| all.chunks(classes).skip(at).step_by(count).flatten().copied().collect())
            .collect())
    }

    /// Converts the linear predictors of one row or more to `output`, in row-major order. Output `k`
    /// of row `i` is `scores[k * row_count + i]`, and may be overwritten. For one row, only one-vs-one allocates.
    #[inline]
    pub fn apply_inverse_link(&self, scores: &mut [f64], output: Output, out: &mut [f64]) {
        inverse_link::apply(self.strategy, self.classes, scores, output, out);
    }

    /// Returns the index of each row's most probable class. With two classes, the later is predicted
    /// if its probability exceeds `threshold`.
    pub fn classify(
        &self,
        x: &Matrix,
        offsets: Option<&[f64]>,
        threshold: f64,
    ) -> Result<Vec<u32>, Error> {
        // Scores are ordered as probabilities are, and do not saturate.
        let (logit_threshold, output_count) =
            ((threshold / (1.0 - threshold)).ln(), self.output_count(Output::Scores));
        self.map_scores(x, offsets, 1, |scores, classes: &mut [u32]| {
            let mut rows = vec![0.0; classes.len() * output_count];
            self.apply_inverse_link(scores, Output::Scores, &mut rows);
            for (class, row) in classes.iter_mut().zip(rows.chunks(output_count)) {
                *class = inverse_link::select_class(row, logit_threshold);
            }
        })
    }

    fn map_scores<O: Copy + Default + Send>(
        &self,
        x: &Matrix,
        offsets: Option<&[f64]>,
        outputs: usize,
        map_block: impl Fn(&mut [f64], &mut [O]) + Sync,
    ) -> Result<Vec<O>, Error> {
        Error::check_size("columns", x.shape().1, self.features())?;
        let output_count = self.output_count(Output::Scores);
        let tasks = offsets.map_or(Vec::new(), |_| self.strategy.tasks(self.classes));
        if let Some(offsets) = offsets {
            Error::check_size("offsets", offsets.len(), x.shape().0 * output_count)?;
            offsets.iter().try_for_each(|&offset| {
                Error::check_option("an offset", "finite", offset, offset.is_finite())
            })?;
        }
        let (is_suspect, overflow_row) = (AtomicBool::new(false), AtomicUsize::new(usize::MAX));
        let out = x.map_affine_blocks(
            &self.coefficients,
            &self.intercepts,
            outputs,
            |first, scores, out| {
                let rows = out.len() / outputs;
                for (k, output_scores) in scores.chunks_mut(rows).enumerate() {
                    let offsets = offsets
                        .map_or(&[][..], |offsets| &offsets[first * output_count..])
                        .chunks(output_count);
                    output_scores.iter_mut().zip(offsets).for_each(|(score, row)| {
                        *score += tasks.get(k).unwrap_or(&tasks[0]).offset(row, k)
                    });
                }
                if !blas1::is_finite(scores) {
                    is_suspect.store(true, Ordering::Relaxed);
                    let is_undefined =
                        |row: &usize| !self.has_probabilities(|output| scores[output * rows + row]);
                    if let Some(row) = (0..rows).find(is_undefined) {
                        overflow_row.fetch_min(first + row, Ordering::Relaxed);
                        return;
                    }
                }
                map_block(scores, out);
            },
        );
        if is_suspect.into_inner() {
            Error::check_finite(x)?;
        }
        match overflow_row.into_inner() {
            usize::MAX => Ok(out),
            row => {
                check_coefficients(&self.coefficients)?;
                Err(Error::Overflow { row })
            }
        }
    }
}
