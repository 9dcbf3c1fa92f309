//! Fitting: a data set is decomposed into tasks, whose solutions are assembled into models.

pub(crate) mod decomposition;
pub(crate) mod diagnostics;
pub(crate) mod memory_estimate;
pub(crate) mod problem;
pub(crate) mod refinement;

use lr_core::{Solver, Status};
use lr_loss::{DataLocation, PartialResult, RequestKind};
use lr_matrix::Matrix;
use lr_multiclass::Strategy;
use lr_optim::{Comparison, Stop};
use lr_runtime::thread_pool;

use crate::fit::decomposition::Decomposition;
use crate::fit::problem::SubproblemSolution;
use crate::{
    Dataset, Error, FitError, Intercept, Linear, LogisticRegression, MemoryEstimate, Model, Report,
};

impl LogisticRegression {
    /// Fits X and one label per row.
    pub fn fit<'a, L: Ord + Clone>(
        &self,
        x: impl Into<Matrix<'a>>,
        y: &[L],
    ) -> Result<Model<L>, FitError<Model<L>>> {
        self.fit_dataset(&Dataset::new(x, y)?)
    }

    /// Fits a data set, which can have weights and offsets.
    pub fn fit_dataset<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
    ) -> Result<Model<L>, FitError<Model<L>>> {
        let model = self.fit_models(data, &[self.c])?.swap_remove(0);
        let unconverged_report = find_unconverged(std::slice::from_ref(&model));
        require_converged(model, unconverged_report)
    }

    /// Fits each C, warm-started from the next smaller, and returns the models in the order of `cs`.
    ///
    /// ```
    /// use lr_model::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[0.0], [1.0], [2.0], [3.0]], &[0, 1, 0, 1])?;
    /// let lasso = LogisticRegression::new().l1_ratio(1.0);
    /// let models = lasso.path(&data, &lasso.grid(&data, 20)?)?;
    /// assert_eq!(models[0].coefficients()[0], 0.0);
    /// assert!(models[1].coefficients()[0] > 0.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn path<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        cs: &[f64],
    ) -> Result<Vec<Model<L>>, FitError<Vec<Model<L>>>> {
        let models = self.fit_models(data, cs)?;
        let unconverged_report = find_unconverged(&models);
        require_converged(models, unconverged_report)
    }

    /// Returns `count` ascending, logarithmically spaced values of C, from the largest at which L1
    /// leaves the model empty. As in glmnet, they span a factor of 10,000 (100 with more columns than
    /// rows), and an L1 ratio below 0.001 counts as 0.001.
    pub fn grid<L: Ord + Clone>(&self, data: &Dataset<L>, count: usize) -> Result<Vec<f64>, Error> {
        let (lambdas, rows) = self.with_decomposition(data, &[], |tasks| {
            let problems = self
                .strategy
                .tasks(tasks.totals.len())
                .into_iter()
                .filter_map(|task| tasks.problem(task));
            let lambdas = problems
                .map(|problem| problem.compute_lambda_max())
                .collect::<lr_core::Result<Vec<f64>>>()?;
            Ok((lambdas, tasks.rows.count_weighted_rows()))
        })?;
        // Slightly stronger, so that rounding makes no coefficient non-zero.
        let first =
            self.l1_ratio.max(1e-3) / (lambdas.into_iter().fold(0.0, f64::max) * (1.0 + 1e-9));
        let first = if first.is_finite() { first } else { 1.0 };
        Ok(compute_geomspace(first, if rows < data.x.shape().1 { 1e2 } else { 1e4 }, count))
    }

    /// Runs several solvers on the binary or multinomial problem, from one start. Each stops at a
    /// gap of 1e-8 unless another rule is set. Coefficients in the result are in the solvers' units.
    pub fn compare<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        solvers: &[&dyn Solver],
    ) -> Result<Comparison, Error> {
        self.compare_over_seeds(data, solvers, 1)
    }

    /// [`Self::compare`], with `seed_count` runs of each random solver, from consecutive seeds.
    pub fn compare_over_seeds<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        solvers: &[&dyn Solver],
        seed_count: u64,
    ) -> Result<Comparison, Error> {
        let stop =
            if self.driver.stop == Stop::GapAndStep { Stop::Gap(1e-8) } else { self.driver.stop };
        self.clone().stop(stop).strategy(Strategy::Multinomial).with_decomposition(
            data,
            &[self.c],
            |tasks| {
                let problem = tasks.problem(Strategy::Multinomial.tasks(tasks.totals.len())[0]);
                problem.map_or(Err(lr_core::Error::NotFinite), |problem| {
                    problem.compare(solvers, seed_count)
                })
            },
        )
    }

    /// Validates the options and the data, runs `work`, and diagnoses its failure.
    pub(crate) fn with_decomposition<L: Ord + Clone, T>(
        &self,
        data: &Dataset<L>,
        cs: &[f64],
        work: impl FnOnce(&Decomposition) -> lr_core::Result<T>,
    ) -> Result<T, Error> {
        let features = data.x.shape().1;
        self.check(cs, features)?;
        let rows = data.locate(self.intercept != Intercept::None)?;
        let totals = rows.class_weights(data.classes.len());
        match totals.iter().filter(|&&total| total > 0.0).count() {
            0 => return Err(Error::NoWeight),
            1 => return Err(Error::OneClass(" with any weight")),
            _ => {}
        }
        let coefficient_count =
            (features + 1).saturating_mul(self.strategy.output_count(totals.len()));
        MemoryEstimate::for_fits(coefficient_count, 1, cs.len()).check(rows.memory_budget())?;
        if let Some(start) = &self.start {
            Error::check_size("columns in the warm start", start.features(), features)?;
            Error::check_size(
                "outputs in the warm start",
                start.intercepts().len(),
                self.strategy.output_count(totals.len()),
            )?;
        }
        let tasks = Decomposition { options: self, rows, totals, features, cs };
        let error = match thread_pool::with_thread_count(
            self.threads.unwrap_or_else(thread_pool::get_thread_count),
            || work(&tasks),
        ) {
            Ok(result) => return Ok(result),
            Err(error @ (lr_core::Error::Cancelled | lr_core::Error::DataAccess(_))) => {
                return Err(error.into());
            }
            Err(error) => error,
        };
        // Searching X for a non-finite entry costs a pass, so it is done only after a failure.
        Error::check_finite(&data.x)?;
        if let DataLocation::External(source) = &tasks.rows
            && let PartialResult::NonFinite { row, column, value } =
                source.reduce(RequestKind::FindNonFinite)?
        {
            return Err(Error::NotFinite { row, column, value });
        }
        let problem = self
            .strategy
            .tasks(tasks.totals.len())
            .into_iter()
            .find_map(|task| tasks.problem(task));
        match (error, problem.zip(cs.last())) {
            (lr_core::Error::Unsupported(reason), Some((problem, &c))) => {
                Err(Error::UnsupportedSolver {
                    solver: self.build_solver().name().into(),
                    reason,
                    alternatives: problem.list_supported_solvers(c)?,
                })
            }
            (error, _) => Err(error.into()),
        }
    }

    fn fit_models<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        cs: &[f64],
    ) -> Result<Vec<Model<L>>, Error> {
        let mut order = Vec::from_iter(0..cs.len());
        order.sort_by(|&a, &b| cs[a].total_cmp(&cs[b]));
        let ascending: Vec<f64> = order.iter().map(|&index| cs[index]).collect();
        let classes = data.classes.len();
        let (by_task, weight) = self.with_decomposition(data, &ascending, |tasks| {
            Ok((self.strategy.fit(tasks, classes)?, tasks.totals.iter().sum()))
        })?;
        let mut by_task: Vec<_> = by_task.into_iter().map(Vec::into_iter).collect();
        let mut models = Vec::new();
        for index in order {
            models.push((
                index,
                self.clone().c(cs[index]).assemble(
                    data,
                    weight,
                    by_task.iter_mut().filter_map(Iterator::next).collect(),
                )?,
            ));
        }
        models.sort_by_key(|(index, _)| *index);
        Ok(models.into_iter().map(|(_, model)| model).collect())
    }

    /// Builds the model from one solution per task.
    pub(crate) fn assemble<L: Ord + Clone>(
        &self,
        data: &Dataset<L>,
        weight: f64,
        mut solved: Vec<SubproblemSolution>,
    ) -> Result<Model<L>, Error> {
        let mut coefficients = match &mut solved[..] {
            [only] => std::mem::take(&mut only.outcome.w),
            all => (0..all[0].outcome.w.len())
                .flat_map(|j| all.iter().map(move |one| one.outcome.w[j]))
                .collect(),
        };
        let classes = data.classes.len();
        let intercepts =
            coefficients.split_off(coefficients.len() - self.strategy.output_count(classes));
        let linear = Linear::new(self.strategy, classes, coefficients, intercepts)?;
        let separation = solved.iter().find_map(|one| one.separation.as_ref());
        let separation = separation.map(|separation| {
            data.with_metadata(|names| diagnostics::describe_separation(separation, names))
        });
        let mut dependent = Vec::new();
        for one in solved.iter().filter(|one| !one.dependents.is_empty()) {
            dependent.extend(
                data.with_metadata(|names| {
                    diagnostics::describe_collinearity(&one.dependents, names)
                }),
            );
            dependent.dedup();
        }
        let outcomes = solved.into_iter().map(|one| one.outcome).collect();
        let report = Report {
            weight,
            separation,
            dependent,
            class_weighted: data.has_class_weights(),
            ..Report::from_outcomes(outcomes)
        };
        Model::new(data.classes.clone(), linear, self.threshold, report)
            .with_regularization(self.to_regularization())
    }
}

/// Returns `count` logarithmically spaced values from `first` to `span * first`.
pub(crate) fn compute_geomspace(first: f64, span: f64, count: usize) -> Vec<f64> {
    (0..count).map(|step| first * span.powf(step as f64 / (count.max(2) - 1) as f64)).collect()
}

pub(crate) fn find_unconverged<L>(models: &[Model<L>]) -> Option<Report> {
    models.iter().map(Model::report).find(|report| report.status != Status::Converged).cloned()
}

pub(crate) fn require_converged<M>(
    result: M,
    unconverged_report: Option<Report>,
) -> Result<M, FitError<M>> {
    match unconverged_report {
        None => Ok(result),
        Some(report) => {
            Err(FitError::NotConverged { best: Box::new(result), report: Box::new(report) })
        }
    }
}
