//! One step of online learning: scoring a row, and updating its [FTRL](lr_optim::Ftrl) coordinates.

use lr_core::Task;
use lr_matrix::Design;
use lr_optim::FtrlCoordinate;
use lr_runtime::prefetch;

use super::dense::DenseCoordinates;
use super::state::INTERCEPT_COLUMN;
use super::{NO_SLOT, OnlineModel, get_initial_coefficient};
use crate::{Dataset, Error};

/// Dense rows move to [`DenseCoordinates`] after this many in a row have raised no column's magnitude.
const MIN_STABLE_ROW_COUNT: usize = 4;

/// Buffers for one row.
struct Row<'a> {
    pub tasks: &'a [Task],
    /// The slot index and the value of each non-zero entry.
    pub entries: Vec<(usize, f64)>,
    pub linear_predictor: Vec<f64>,
    /// A copy that the inverse link may overwrite.
    pub link_input: Vec<f64>,
    pub probabilities: Vec<f64>,
    /// While this exists, it has the current coordinates and replaces `entries`.
    pub dense: Option<DenseCoordinates>,
    /// The rows since a magnitude was last raised; `None` for sparse rows.
    pub stable_row_count: Option<usize>,
}

impl Row<'_> {
    pub fn get_task(&self, output: usize) -> Task {
        self.tasks[output.min(self.tasks.len() - 1)]
    }
}

impl<L: Clone> OnlineModel<L> {
    /// Scores each row in turn, and then learns from it. An error leaves the model as it was,
    /// except for [`Error::Overflow`], which stops part of the way through its row.
    pub fn update(&mut self, data: &Dataset<L>) -> Result<(), Error>
    where
        L: Ord,
    {
        data.check_plain_rows("online learning")?;
        Error::check_size("columns", data.x.shape().1, self.columns())?;
        Error::check_finite(&data.x)?;
        let find_index = |label: &L| {
            self.classes().iter().position(|class| class == label).map(|index| index as u32)
        };
        let class_indices: Option<Vec<u32>> = data.classes.iter().map(find_index).collect();
        let class_indices = class_indices.ok_or_else(|| {
            lr_core::Error::Invalid("the rows have a class that the model has not".into())
        })?;
        let labels = Vec::from_iter(data.codes.iter().map(|&code| class_indices[code as usize]));
        let factors = data.class_factors(|| vec![1.0; class_indices.len()])?;
        let mut indexed_data = Dataset::from_class_indices(&data.x, &labels, self.classes().len())?;
        (indexed_data.weights, indexed_data.offsets) = (data.weights, data.offsets);
        if labels.is_empty() {
            return Ok(());
        }
        let (block, linear) = (indexed_data.block(false)?, self.start.linear());
        let (output_count, offset_count) =
            (linear.intercepts().len(), linear.output_count(crate::Output::Scores));
        let tasks = linear.strategy().tasks(linear.classes());
        let mut row = Row {
            tasks: &tasks,
            entries: Vec::new(),
            link_input: Vec::new(),
            linear_predictor: vec![0.0; output_count],
            probabilities: vec![0.0; linear.classes()],
            dense: None,
            stable_row_count: (!data.x.is_sparse()).then_some(0),
        };
        let mut overflow_row = None;
        Design::new(&data.x, self.state.has_intercept).for_each_row(
            0..labels.len() as u32,
            |index, columns, values| {
                let weight = block.weight(index)
                    * factors.as_ref().map_or(1.0, |factors| factors[data.codes[index] as usize]);
                if weight > 0.0 && overflow_row.is_none() {
                    for output in 0..output_count {
                        row.linear_predictor[output] = data.offsets.map_or(0.0, |offsets| {
                            let offsets = &offsets[index * offset_count..][..offset_count];
                            row.get_task(output).offset(offsets, output)
                        });
                    }
                    if !self.learn_row(&mut row, (columns, values), labels[index], weight) {
                        overflow_row = Some(index);
                    }
                }
            },
        );
        if let Some(dense) = row.dense {
            dense.store(self);
        }
        if data.has_class_weights() {
            self.start = self.start.clone().with_class_weighted(true);
        }
        overflow_row.map_or(Ok(()), |row| Err(Error::Overflow { row }))
    }

    /// Scores a row, whose `linear_predictor` holds its offsets, and then learns from it. Returns
    /// false if a value overflows. The state then stays finite, with a part of the step applied.
    fn learn_row(
        &mut self,
        row: &mut Row,
        (columns, values): (&[u32], &[f64]),
        label: u32,
        weight: f64,
    ) -> bool {
        if !self.state.has_intercept {
            self.add_fixed_intercepts(row, label);
        }
        let squared_norm = self
            .add_dense_row(row, values)
            .unwrap_or_else(|| self.add_entries(row, columns, values));
        row.link_input.clone_from(&row.linear_predictor);
        self.start.linear().apply_inverse_link(
            &mut row.link_input,
            crate::Output::Probabilities,
            &mut row.probabilities,
        );
        let state = &mut self.state;
        let log_probability = row.probabilities[label as usize].max(f64::EPSILON).ln();
        let totals = [
            state.total_weight + weight,
            state.total_squared_norm + weight * squared_norm,
            state.total_loss - weight * log_probability,
        ];
        if !(totals.iter().sum::<f64>() + state.batch.0).is_finite() {
            return false;
        }
        [state.total_weight, state.total_squared_norm, state.total_loss] = totals;
        state.row_count += 1;
        self.update_coordinates(row, label, weight)
    }

    /// A model with no fitted intercept can still have a constant: the correction for resampling,
    /// or an infinity for a class that the batch lacked. That is reset to 0 when the class occurs.
    fn add_fixed_intercepts(&mut self, row: &mut Row, label: u32) {
        for output in 0..row.linear_predictor.len() {
            let intercept = self.start.intercepts()[output];
            let target = match row.get_task(output) {
                Task::All => Some(u32::from(output == label as usize)),
                task => task.target(label),
            };
            if intercept.is_infinite() && target == Some(u32::from(intercept < 0.0)) {
                self.start.linear_mut().intercepts_mut()[output] = 0.0;
            }
            row.linear_predictor[output] +=
                get_initial_coefficient(self.start.linear(), INTERCEPT_COLUMN, output);
        }
    }

    /// [`Self::add_entries`] on the dense copy, or `None` if that cannot take this row.
    fn add_dense_row(&mut self, row: &mut Row, values: &[f64]) -> Option<f64> {
        let stable_row_count = row.stable_row_count.as_mut()?;
        *stable_row_count += 1;
        if *stable_row_count <= MIN_STABLE_ROW_COUNT {
            return None;
        }
        let dense = row.dense.get_or_insert_with(|| DenseCoordinates::load(self, values.len()));
        let squared_norm = dense.add_row(values, &mut row.linear_predictor);
        if let Some(dense) = row.dense.take_if(|_| squared_norm.is_none()) {
            dense.store(self);
        }
        squared_norm
    }

    /// Adds a row's entries to its linear predictor, gives each new column a slot, and returns the
    /// row's squared norm with each column divided by its largest magnitude.
    fn add_entries(&mut self, row: &mut Row, columns: &[u32], values: &[f64]) -> f64 {
        let output_count = row.linear_predictor.len();
        row.entries.clear();
        for (&index, &x) in columns.iter().zip(values).filter(|(_, x)| **x != 0.0) {
            if self.slots[index as usize] == NO_SLOT {
                self.allocate_slot(index, x.abs());
            }
            let slot = self.slots[index as usize] as usize;
            prefetch(&self.state.columns, slot);
            prefetch(&self.state.coordinates, slot * output_count);
            row.entries.push((slot, x));
        }
        let mut squared_norm = 0.0;
        for &(slot, x) in &row.entries {
            if x.abs() > self.state.columns[slot].1 {
                self.rescale_column(slot, x.abs());
                row.stable_row_count = row.stable_row_count.and(Some(0));
            }
            squared_norm += (x / self.state.columns[slot].1).powi(2);
            let coordinates = &self.state.coordinates[slot * output_count..];
            for (sum, coordinate) in row.linear_predictor.iter_mut().zip(coordinates) {
                *sum += coordinate.w * x;
            }
        }
        squared_norm
    }

    fn allocate_slot(&mut self, index: u32, magnitude: f64) {
        let column = if index as usize == self.columns() { INTERCEPT_COLUMN } else { index };
        let Self { start, state, slots } = self;
        let term = state.get_term(column, start.regularization());
        slots[index as usize] = state.columns.len() as u32;
        state.columns.push((column, magnitude));
        state.coordinates.extend((0..start.intercepts().len()).map(|output| {
            let coefficient = get_initial_coefficient(start.linear(), column, output);
            FtrlCoordinate::default().with_coefficient(coefficient, term)
        }));
    }

    /// Raises a column's largest magnitude. Coefficients that were learned online shrink in
    /// proportion, since a tiny first value would otherwise leave a huge coefficient.
    #[cold]
    fn rescale_column(&mut self, slot: usize, magnitude: f64) {
        let (state, output_count) = (&mut self.state, self.start.intercepts().len());
        let (column, previous_magnitude) = state.columns[slot];
        state.columns[slot].1 = magnitude;
        if state.is_batch_column(column) {
            return;
        }
        let term = state.get_term(column, self.start.regularization());
        for coordinate in &mut state.coordinates[slot * output_count..][..output_count] {
            if coordinate.w != 0.0 {
                *coordinate = coordinate
                    .with_coefficient(coordinate.w * (previous_magnitude / magnitude), term);
            }
        }
    }

    /// Returns false if a coordinate would overflow, which is left unchanged.
    fn update_coordinates(&mut self, row: &mut Row, label: u32, weight: f64) -> bool {
        let (state, regularization) = (&mut self.state, self.start.regularization());
        let output_count = row.linear_predictor.len();
        let shared_rate = state.compute_shared_rate();
        for output in 0..output_count {
            let residual = match row.get_task(output) {
                Task::All => row.probabilities[output] - f64::from(output == label as usize),
                _ if output_count == 1 => row.probabilities[1] - f64::from(label),
                task => task.target(label).map_or(0.0, |target| {
                    lr_loss::Logistic::probabilities(row.linear_predictor[output])[1]
                        - f64::from(target)
                }),
            };
            if let Some(dense) = &mut row.dense {
                match dense.update(output, weight * residual, shared_rate) {
                    true => continue,
                    false => return false,
                }
            }
            for &(slot, x) in &row.entries {
                let (column_rate, term) = state.get_column_rate(slot, regularization);
                let coordinate = &mut state.coordinates[slot * output_count + output];
                let rate = shared_rate.combine(column_rate, coordinate.w, term.l2);
                match coordinate.update(weight * residual * x, rate, term) {
                    Some(updated) => *coordinate = updated,
                    None => return false,
                }
            }
        }
        true
    }
}
