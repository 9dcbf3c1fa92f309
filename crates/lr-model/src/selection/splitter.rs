//! Train and test splits.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::Error;

/// The ascending indices of the training rows and of the test rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Fold {
    pub train: Vec<u32>,
    pub test: Vec<u32>,
}

/// How rows are split. Each slice has one entry per row.
///
/// ```
/// let folds = lr_model::Splitter::TimeSeries(&[3.0, 1.0, 2.0]).folds(2, 0)?;
/// assert_eq!((&folds[1].train[..], &folds[1].test[..]), (&[1, 2][..], &[0][..]));
/// # Ok::<(), lr_model::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub enum Splitter<'a> {
    /// Each class is distributed evenly over the folds.
    Stratified(&'a [u32]),
    /// The rows of one group stay together.
    Grouped(&'a [u32]),
    /// Test rows are later than training rows. Rows with equal times stay together.
    TimeSeries(&'a [f64]),
}

impl Splitter<'_> {
    /// Returns folds that test every row once or, for a time series, every row after the first block.
    pub fn folds(self, count: usize, seed: u64) -> Result<Vec<Fold>, Error> {
        let (rows, is_timed) = (self.rows(), matches!(self, Splitter::TimeSeries(_)));
        Error::check_option(
            "the number of folds",
            "from 2 to the number of rows",
            count as f64,
            (2..=rows).contains(&count),
        )?;
        let (mut runs, mut fold_indices) = (self.runs(seed), vec![0; rows]);
        let mut sizes = vec![0; count + usize::from(is_timed)];
        if let Splitter::Grouped(_) = self {
            runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        }
        let mut preceding_count = 0;
        for run in &runs {
            let fold_index = match self {
                Splitter::Stratified(_) => 0,
                Splitter::Grouped(_) => {
                    (0..count).min_by_key(|&fold_index| sizes[fold_index]).unwrap_or(0)
                }
                Splitter::TimeSeries(_) => (preceding_count + run.len() / 2) * sizes.len() / rows,
            };
            for &row in run {
                fold_indices[row as usize] = if let Splitter::Stratified(_) = self {
                    preceding_count % count
                } else {
                    fold_index
                };
                preceding_count += 1;
            }
            sizes[fold_index] += run.len();
        }
        let fold = |test: usize| {
            self.fold(
                |row| (fold_indices[row] <= test || !is_timed).then_some(fold_indices[row] == test),
                runs.len(),
            )
        };
        (usize::from(is_timed)..sizes.len()).map(fold).collect()
    }

    /// Returns one fold that tests about `fraction` of the rows: for a time series, the latest.
    pub fn holdout(self, fraction: f64, seed: u64) -> Result<Fold, Error> {
        Error::check_option(
            "the holdout fraction",
            "between 0 and 1",
            fraction,
            fraction > 0.0 && fraction < 1.0,
        )?;
        let (runs, mut is_test_row) = (self.runs(seed), vec![false; self.rows()]);
        let mut preceding_count = 0;
        for run in &runs {
            let (start, end) = (preceding_count as f64, (preceding_count + run.len()) as f64);
            let count = match self {
                // Every class keeps a row to train on.
                Splitter::Stratified(_) => (((fraction * end).round() - (fraction * start).round())
                    as usize)
                    .min(run.len() - 1),
                _ if start.midpoint(end) > (1.0 - fraction) * self.rows() as f64 => run.len(),
                _ => 0,
            };
            run[..count].iter().for_each(|&row| is_test_row[row as usize] = true);
            preceding_count += run.len();
        }
        self.fold(|row| Some(is_test_row[row]), runs.len())
    }

    /// [`Splitter::folds`] of the rows whose weight is not zero. The other rows are in no fold, and do
    /// not affect the division.
    ///
    /// ```
    /// let split = lr_model::Splitter::TimeSeries(&[3.0, 0.0, 1.0, 2.0]);
    /// let folds = split.weighted_folds(&[1.0, 0.0, 1.0, 1.0], 2, 0)?;
    /// assert_eq!((&folds[1].train[..], &folds[1].test[..]), (&[2, 3][..], &[0][..]));
    /// # Ok::<(), lr_model::Error>(())
    /// ```
    pub fn weighted_folds(
        self,
        weights: &[f64],
        count: usize,
        seed: u64,
    ) -> Result<Vec<Fold>, Error> {
        self.divide_weighted_rows(weights, |split| split.folds(count, seed))
    }

    /// [`Splitter::holdout`] of the rows whose weight is not zero.
    pub fn weighted_holdout(
        self,
        weights: &[f64],
        fraction: f64,
        seed: u64,
    ) -> Result<Fold, Error> {
        let divide = |split: Splitter| split.holdout(fraction, seed).map(|fold| vec![fold]);
        Ok(self.divide_weighted_rows(weights, divide)?.swap_remove(0))
    }

    fn divide_weighted_rows(
        self,
        weights: &[f64],
        divide: impl FnOnce(Splitter) -> Result<Vec<Fold>, Error>,
    ) -> Result<Vec<Fold>, Error> {
        fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| values[row as usize]).collect()
        }
        Error::check_size("weights", weights.len(), self.rows())?;
        let rows =
            Vec::from_iter((0..weights.len() as u32).filter(|&row| weights[row as usize] != 0.0));
        let folds = match self {
            Splitter::Stratified(classes) => divide(Splitter::Stratified(&gather(classes, &rows))),
            Splitter::Grouped(groups) => divide(Splitter::Grouped(&gather(groups, &rows))),
            Splitter::TimeSeries(times) => divide(Splitter::TimeSeries(&gather(times, &rows))),
        }?;
        let renumber = |fold: &Fold| Fold {
            train: gather(&rows, &fold.train),
            test: gather(&rows, &fold.test),
        };
        Ok(folds.iter().map(renumber).collect())
    }

    fn rows(self) -> usize {
        match self {
            Splitter::Stratified(keys) | Splitter::Grouped(keys) => keys.len(),
            Splitter::TimeSeries(times) => times.len(),
        }
    }

    /// The rows of each class, group or time. Only times keep their order.
    fn runs(self, seed: u64) -> Vec<Vec<u32>> {
        let (mut rows, mut random) =
            (Vec::from_iter(0..self.rows() as u32), Xoshiro256PlusPlus::seed_from_u64(seed));
        let order = |&a: &u32, &b: &u32| match self {
            Splitter::Stratified(keys) | Splitter::Grouped(keys) => {
                keys[a as usize].cmp(&keys[b as usize])
            }
            Splitter::TimeSeries(times) => times[a as usize].total_cmp(&times[b as usize]),
        };
        rows.sort_by(order);
        let mut runs =
            Vec::from_iter(rows.chunk_by(|a, b| order(a, b).is_eq()).map(<[u32]>::to_vec));
        match self {
            Splitter::Stratified(_) => runs.iter_mut().for_each(|run| run.shuffle(&mut random)),
            Splitter::Grouped(_) => runs.shuffle(&mut random),
            Splitter::TimeSeries(_) => {}
        }
        runs
    }

    /// `is_test` is `None` for a row that is on neither side.
    fn fold(self, is_test: impl Fn(usize) -> Option<bool>, runs: usize) -> Result<Fold, Error> {
        let side = |test| {
            Vec::from_iter(
                (0..self.rows() as u32).filter(|&row| is_test(row as usize) == Some(test)),
            )
        };
        let fold = Fold { train: side(false), test: side(true) };
        let (count, what) = match self {
            _ if !fold.train.is_empty() && !fold.test.is_empty() => return Ok(fold),
            Splitter::Stratified(_) => (self.rows(), "rows"),
            Splitter::Grouped(_) => (runs, "groups"),
            Splitter::TimeSeries(_) => (runs, "distinct times"),
        };
        Err(Error::Split(format!(
            "{count} {what} are too few, or too uneven, for that split: one side would be empty"
        )))
    }
}
