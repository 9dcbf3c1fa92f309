//! Resampled and bagged models.

use lr_core::Task;
use lr_matrix::Matrix;
use lr_runtime::{blas1, thread_pool};
use serde::{Deserialize, Serialize};

use crate::fit::{find_unconverged, require_converged};
use crate::model::inverse_link::select_class;
use crate::{
    Dataset, Error, FitError, Linear, LogisticRegression, MemoryEstimate, Model, Output, Sampling,
};

/// The largest number of bagged models.
const MAX_MEMBERS: usize = 10_000;

/// One model, or several whose probabilities are averaged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Model<L>>", bound(deserialize = "L: Deserialize<'de> + PartialEq"))]
pub struct Ensemble<L>(Vec<Model<L>>);

impl LogisticRegression {
    /// Fits each member of a resampled or bagged model.
    ///
    /// ```
    /// use lr_model::{Dataset, LogisticRegression, Resample, Sampling};
    ///
    /// let data = Dataset::new(&[[0.0]; 10], &[1, 1, 0, 0, 0, 0, 0, 0, 0, 0])?;
    /// let sampling = Sampling { resample: Some(Resample::Under), bags: Some(5), seed: 1 };
    /// let bag = LogisticRegression::new().fit_ensemble(&data, sampling)?;
    /// assert!((bag.predict_proba(&[[0.0]])?[1] - 0.2).abs() < 1e-9);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fit_ensemble<L: Ord + Clone + Send + Sync>(
        &self,
        data: &Dataset<L>,
        sampling: Sampling,
    ) -> Result<Ensemble<L>, FitError<Ensemble<L>>> {
        let bags = sampling.bags.unwrap_or(1);
        Error::check_option(
            "the number of bags",
            "from 1 to 10,000",
            bags as f64,
            (1..=MAX_MEMBERS).contains(&bags),
        )?;
        let members = if sampling.resample.is_none() && sampling.bags.is_none() {
            vec![self.fit_dataset(data).or_else(FitError::into_best)?]
        } else {
            // CSC is copied for a fit, and once is enough.
            let data = data.to_row_accessible();
            let weights = data.effective_weights()?;
            let coefficient_count =
                (data.x.shape().1 + 1).saturating_mul(self.count_outputs(data.classes.len()));
            let concurrent_fit_count =
                bags.min(self.with_threads(|_| thread_pool::get_thread_count()));
            MemoryEstimate::for_fits(coefficient_count, concurrent_fit_count, bags)
                .check(usize::MAX)?;

            self.with_threads(|options| {
                thread_pool::map(0..bags, |member_index| {
                    options.fit_member(&data, &weights, sampling, member_index as u64)
                })
            })
            .into_iter()
            .collect::<Result<_, Error>>()?
        };
        let unconverged_report = find_unconverged(&members);
        require_converged(Ensemble(members), unconverged_report)
    }

    fn fit_member<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        weights: &[f64],
        sampling: Sampling,
        member_index: u64,
    ) -> Result<Model<L>, Error> {
        let mut by_class = vec![Vec::new(); data.classes.len()];
        for (row, &class) in data.codes.iter().enumerate().filter(|(row, _)| weights[*row] > 0.0) {
            by_class[class as usize].push(row);
        }
        let drawn = sampling.draw(&mut by_class, weights, member_index);
        let model = self.fit_dataset(&data.reweighted(&drawn)).or_else(FitError::into_best)?;

        // Sampling a class at some rate multiplies its odds by that rate.
        let totals = |weights: &[f64]| {
            Vec::from_iter(
                by_class.iter().map(|rows| rows.iter().map(|&row| weights[row]).sum::<f64>()),
            )
        };
        let (before, after, linear) = (totals(weights), totals(&drawn), model.linear());
        let ln_rate = |is_counted: &dyn Fn(u32) -> bool| {
            let sum = |totals: &[f64]| {
                (0..)
                    .zip(totals)
                    .filter(|(class, _)| is_counted(*class))
                    .map(|(_, total)| total)
                    .sum::<f64>()
            };
            if sum(&before) > 0.0 { (sum(&after) / sum(&before)).ln() } else { 0.0 }
        };
        let shifts =
            linear.strategy().tasks(by_class.len()).into_iter().flat_map(|task| match task {
                Task::All => Vec::from_iter(
                    (0..by_class.len() as u32).map(|target| ln_rate(&|class| class == target)),
                ),
                _ => vec![
                    ln_rate(&|class| task.target(class) == Some(1))
                        - ln_rate(&|class| task.target(class) == Some(0)),
                ],
            });
        let intercepts =
            linear.intercepts().iter().zip(shifts).map(|(b, shift)| b - shift).collect();
        let corrected = Linear::new(
            linear.strategy(),
            linear.classes(),
            linear.coefficients().to_vec(),
            intercepts,
        )?;
        Ok(model.with_linear(corrected).with_class_weighted(data.has_class_weights()))
    }
}

impl<L: PartialEq> TryFrom<Vec<Model<L>>> for Ensemble<L> {
    type Error = Error;

    fn try_from(members: Vec<Model<L>>) -> Result<Self, Error> {
        let is_alike = |member: &&Model<L>| {
            let (linear, first) = (member.linear(), members[0].linear());
            member.classes() == members[0].classes()
                && (linear.strategy(), linear.features()) == (first.strategy(), first.features())
        };
        Error::check_size(
            "members of the same shape",
            members.iter().filter(is_alike).count(),
            members.len().max(1),
        )?;
        Ok(Self(members))
    }
}

impl<L> From<Model<L>> for Ensemble<L> {
    fn from(model: Model<L>) -> Self {
        Self(vec![model])
    }
}

impl<L> Ensemble<L> {
    /// The members' mean coefficients, column after column, and then their mean intercepts.
    pub fn mean_coefficients(&self) -> Vec<f64> {
        let concatenate =
            |model: &Model<L>| [model.linear().coefficients(), model.intercepts()].concat();
        let mut sums = concatenate(&self.0[0]);
        self.0[1..].iter().for_each(|member| blas1::axpy(&mut sums, 1.0, &concatenate(member)));
        sums.iter_mut().for_each(|sum| *sum /= self.0.len() as f64);
        sums
    }

    /// There is at least one, and they share their classes, strategy and threshold.
    pub fn members(&self) -> &[Model<L>] {
        &self.0
    }

    /// The same members, each changed in the same way.
    pub fn map<M>(self, change: impl FnMut(Model<L>) -> Model<M>) -> Ensemble<M> {
        Ensemble(self.0.into_iter().map(change).collect())
    }

    /// Each row's predicted class.
    pub fn predict<'a>(&self, x: impl Into<Matrix<'a>>) -> Result<Vec<L>, Error>
    where
        L: Clone,
    {
        let indices = self.select_classes(&self.probabilities(&x.into(), None)?);
        Ok(indices.into_iter().map(|index| self.0[0].classes()[index as usize].clone()).collect())
    }

    /// Returns the mean probabilities in row-major order. Offsets are as for a [`Dataset`].
    pub fn probabilities(&self, x: &Matrix, offsets: Option<&[f64]>) -> Result<Vec<f64>, Error> {
        let mut sums = self.0[0].linear().predict(x, offsets, Output::Probabilities)?;
        for member in &self.0[1..] {
            blas1::axpy(
                &mut sums,
                1.0,
                &member.linear().predict(x, offsets, Output::Probabilities)?,
            );
        }
        sums.iter_mut().for_each(|sum| *sum /= self.0.len() as f64);
        Ok(sums)
    }

    /// Returns the index of the predicted class for each row of `probabilities`.
    pub fn select_classes(&self, probabilities: &[f64]) -> Vec<u32> {
        let threshold = self.0[0].threshold();
        match self.0[0].classes().len() {
            // A row length that is known here lets the loop vectorize.
            2 => probabilities
                .as_chunks::<2>()
                .0
                .iter()
                .map(|row| select_class(row, threshold))
                .collect(),
            class_count => {
                probabilities.chunks(class_count).map(|row| select_class(row, threshold)).collect()
            }
        }
    }
}
