//! Decomposes a data set into one [`Problem`] per task of a multiclass strategy.

use lr_core::{Learner, Status, Task};
use lr_loss::{ClassSubset, DataLocation};
use lr_optim::Outcome;

use crate::fit::problem::{Problem, SubproblemSolution};
use crate::{Intercept, LogisticRegression};

/// The validated data, as a [`Learner`] of regularization paths.
pub struct Decomposition<'a> {
    pub options: &'a LogisticRegression,
    pub rows: DataLocation<'a>,
    /// Each class's weight. One that has none is left out of the fit.
    pub totals: Vec<f64>,
    pub features: usize,
    pub cs: &'a [f64],
}

impl Decomposition<'_> {
    /// The classes that have weight.
    pub fn present(&self) -> Vec<usize> {
        (0..self.totals.len()).filter(|&class| self.totals[class] > 0.0).collect()
    }

    /// Returns the weights of a binary task's negative and positive rows.
    fn compute_binary_weights(&self, task: Task) -> Vec<f64> {
        let sum_weights = |target| {
            (0..)
                .zip(&self.totals)
                .filter(|(class, _)| task.target(*class) == Some(target))
                .map(|(_, total)| total)
                .sum()
        };
        vec![sum_weights(0), sum_weights(1)]
    }

    /// `None` if one side of a binary task has no weight.
    pub fn problem(&self, task: Task) -> Option<Problem<'_>> {
        let (classes, present) = (self.totals.len(), self.present());
        let (subset, totals) = match task {
            Task::All if present.len() < classes => (
                ClassSubset::List(present.clone()),
                present.iter().map(|&class| self.totals[class]).collect(),
            ),
            Task::All => (ClassSubset::Task(task), self.totals.clone()),
            // The classes are already the targets.
            _ if classes == 2 => (ClassSubset::Task(Task::All), self.totals.clone()),
            _ => (ClassSubset::Task(task), self.compute_binary_weights(task)),
        };
        let warm = self.options.start.as_ref().filter(|_| present.len() == classes).map(|start| {
            let output_count = start.intercepts().len();
            let intercepts =
                if self.options.intercept == Intercept::None { &[] } else { start.intercepts() };
            let all = start.coefficients().iter().chain(intercepts).copied();
            match self.options.strategy.tasks(classes).iter().position(|other| *other == task) {
                Some(output) if task != Task::All => {
                    all.skip(output).step_by(output_count).collect()
                }
                _ => all.collect(),
            }
        });
        totals.iter().all(|&total| total > 0.0).then_some(Problem {
            options: self.options,
            rows: self.rows.select_classes(subset),
            totals,
            features: self.features,
            warm,
            is_alone: classes == 2 || task == Task::All,
        })
    }

    /// Converts a task's solution to the data set's classes, and appends any missing intercepts.
    pub fn restore_classes(&self, task: Task, problem: &Problem, solved: &mut SubproblemSolution) {
        let SubproblemSolution { outcome, separation, .. } = solved;
        outcome.w.resize((self.features + 1) * problem.output_count(), 0.0);
        if task == Task::All && problem.totals.len() < self.totals.len() {
            outcome.w = self.insert_absent_classes(&outcome.w, problem.output_count());
        }
        // A task's classes are not the data set's.
        let Some(separation) = separation.as_mut().filter(|_| self.totals.len() > 2) else {
            return;
        };
        separation.separated_classes = match task {
            Task::All => {
                separation.separated_classes.iter().map(|&index| self.present()[index]).collect()
            }
            Task::OneVsRest(class) if separation.is_complete => vec![class as usize],
            _ => Vec::new(),
        };
        separation.is_complete &= task == Task::All;
    }

    /// Gives classes that were left out a probability of zero.
    fn insert_absent_classes(&self, w: &[f64], output_count: usize) -> Vec<f64> {
        let (classes, present) = (self.totals.len(), self.present());
        let mut full = vec![0.0; (self.features + 1) * classes];
        full[self.features * classes..].fill(f64::NEG_INFINITY);
        for (full, fitted) in full.chunks_mut(classes).zip(w.chunks(output_count)) {
            for (index, &class) in present.iter().enumerate() {
                full[class] = if output_count == 1 {
                    (index as f64 - 0.5) * fitted[0]
                } else {
                    fitted[index]
                };
            }
        }
        full
    }
}

impl Learner for Decomposition<'_> {
    /// An outcome for each C, whose coefficients end in the intercepts even if those are zero.
    type Model = Vec<SubproblemSolution>;

    fn fit(&self, task: Task) -> lr_core::Result<Vec<SubproblemSolution>> {
        let Some(problem) = self.problem(task) else {
            let mut w = vec![0.0; self.features];
            w.push(if self.compute_binary_weights(task)[1] > 0.0 {
                f64::INFINITY
            } else {
                f64::NEG_INFINITY
            });
            let (status, test) = (Status::Converged, self.options.driver.stop);
            let certain = Outcome {
                w,
                objective: 0.0,
                gap: 0.0,
                status,
                test,
                solver: String::new(),
                history: Vec::new(),
            };
            return Ok(vec![certain.into(); self.cs.len()]);
        };
        let mut outcomes = problem.solve(&*self.options.build_solver(), task, self.cs)?;
        outcomes.iter_mut().for_each(|solved| self.restore_classes(task, &problem, solved));
        Ok(outcomes)
    }
}
