//! A copy of an online model's coordinates in column order, on which a dense row's step vectorizes.
//! The arithmetic, and so every bit of the result, is that of the state itself.

use lr_core::Term;
use lr_optim::FtrlCoordinate;
use lr_runtime::simd::vectorized;

use super::rate::{ColumnRate, SharedRate};
use super::{NO_SLOT, OnlineModel};

/// The columns that are updated together.
const LANES: usize = 4;

/// One array per field, for `LANES` columns.
type Fields<const N: usize> = [[f64; LANES]; N];

#[inline(always)]
fn read_lane<const N: usize>(fields: &Fields<N>, lane: usize) -> [f64; N] {
    let mut values = [0.0; N];
    for field in 0..N {
        values[field] = fields[field][lane];
    }
    values
}

#[inline(always)]
fn write_lane<const N: usize>(fields: &mut Fields<N>, lane: usize, values: [f64; N]) {
    for field in 0..N {
        fields[field][lane] = values[field];
    }
}

pub(super) struct DenseCoordinates {
    column_count: usize,
    /// The fields of each column's [`ColumnRate`] and [`Term`].
    settings: Vec<Fields<7>>,
    /// For each output, the fields of each column's [`FtrlCoordinate`].
    coordinates: Vec<Vec<Fields<4>>>,
    /// Receives an output's next coordinates. A conditional write in place would compile to masked
    /// stores, which are slow on some CPUs.
    spare: Vec<Fields<4>>,
    /// The current row, padded with zeros.
    values: Vec<[f64; LANES]>,
}

impl DenseCoordinates {
    /// Copies the coordinates of the first `column_count` columns of `model`.
    pub fn load<L: Clone>(model: &OnlineModel<L>, column_count: usize) -> Self {
        let (group_count, output_count) = (column_count.div_ceil(LANES), model.output_count());
        let mut dense = Self {
            column_count,
            settings: vec![Default::default(); group_count],
            coordinates: vec![vec![Default::default(); group_count]; output_count],
            spare: vec![Default::default(); group_count],
            values: vec![Default::default(); group_count],
        };
        for (j, slot) in list_slots(&model.slots[..column_count]) {
            let (rate, Term { l1, l2, lower, upper }) =
                model.state.get_column_rate(slot, model.start.regularization());
            let settings =
                [rate.magnitude, rate.is_batch_column, rate.has_min_rate, l1, l2, lower, upper];
            write_lane(&mut dense.settings[j / LANES], j % LANES, settings);
            for (groups, c) in
                dense.coordinates.iter_mut().zip(&model.state.coordinates[slot * output_count..])
            {
                write_lane(
                    &mut groups[j / LANES],
                    j % LANES,
                    [c.z, c.squared_gradients, c.inverse_rate, c.w],
                );
            }
        }
        dense
    }

    /// Copies the coordinates back.
    pub fn store<L>(self, model: &mut OnlineModel<L>) {
        let output_count = self.coordinates.len();

        for (j, slot) in list_slots(&model.slots[..self.column_count]) {
            for (groups, coordinate) in
                self.coordinates.iter().zip(&mut model.state.coordinates[slot * output_count..])
            {
                let [z, squared_gradients, inverse_rate, w] =
                    read_lane(&groups[j / LANES], j % LANES);
                *coordinate = FtrlCoordinate { z, squared_gradients, inverse_rate, w };
            }
        }
    }

    /// Makes `values` the current row, adds it to `linear_predictor`, and returns its squared norm. Returns
    /// `None` if a value exceeds its column's magnitude, which only the state can handle.
    pub fn add_row(&mut self, values: &[f64], linear_predictor: &mut [f64]) -> Option<f64> {
        self.values.as_flattened_mut()[..values.len()].copy_from_slice(values);
        vectorized(
            #[inline(always)]
            || {
                let (mut squared_norm, mut is_exceeded) = (0.0, false);
                for (values, [magnitudes, ..]) in self.values.iter().zip(&self.settings) {
                    let mut squares = [0.0; LANES];
                    for i in 0..LANES {
                        is_exceeded |= values[i].abs() > magnitudes[i];
                        squares[i] = if values[i] == 0.0 {
                            0.0
                        } else {
                            (values[i] / magnitudes[i]).powi(2)
                        };
                    }
                    for square in squares {
                        squared_norm += square;
                    }
                }
                if is_exceeded {
                    return None;
                }
                for (sum, groups) in linear_predictor.iter_mut().zip(&self.coordinates) {
                    let mut total = *sum;
                    for (values, [.., coefficients]) in self.values.iter().zip(groups) {
                        for i in 0..LANES {
                            total += coefficients[i] * values[i];
                        }
                    }
                    *sum = total;
                }
                Some(squared_norm)
            },
        )
    }

    /// Updates one `output` for the current row's weighted `residual`. Returns false if a coordinate
    /// would overflow, which is left unchanged.
    pub fn update(&mut self, output: usize, residual: f64, shared_rate: SharedRate) -> bool {
        std::mem::swap(&mut self.coordinates[output], &mut self.spare);
        let groups = self.coordinates[output]
            .iter_mut()
            .zip(&self.spare)
            .zip(&self.settings)
            .zip(&self.values);
        vectorized(
            #[inline(always)]
            || {
                let mut overflows = [0.0; LANES];
                for (((target, group), settings), values) in groups {
                    let (mut next, mut is_kept) = (Fields::<4>::default(), [0; LANES]);
                    for i in 0..LANES {
                        let [magnitude, is_batch_column, has_min_rate, l1, l2, lower, upper] =
                            read_lane(settings, i);
                        let [z, squared_gradients, inverse_rate, w] = read_lane(group, i);
                        let rate = shared_rate.combine(
                            ColumnRate { magnitude, is_batch_column, has_min_rate },
                            w,
                            l2,
                        );
                        let current = FtrlCoordinate { z, squared_gradients, inverse_rate, w };
                        let c = current.update_unchecked(
                            residual * values[i],
                            rate,
                            Term { l1, l2, lower, upper },
                        );
                        write_lane(&mut next, i, [c.z, c.squared_gradients, c.inverse_rate, c.w]);
                        overflows[i] += f64::from(!c.is_finite() & (values[i] != 0.0));
                        is_kept[i] = u64::from(!c.is_finite() | (values[i] == 0.0)).wrapping_neg();
                    }
                    // Selecting by bits keeps the compiler from branching on each lane.
                    for (current, next) in group.iter().zip(&mut next) {
                        for i in 0..LANES {
                            next[i] = f64::from_bits(
                                current[i].to_bits() & is_kept[i] | next[i].to_bits() & !is_kept[i],
                            );
                        }
                    }
                    *target = next;
                }
                overflows == [0.0; LANES]
            },
        )
    }
}

/// The columns that have a slot, with that slot.
fn list_slots(slots: &[u32]) -> impl Iterator<Item = (usize, usize)> {
    slots
        .iter()
        .enumerate()
        .filter(|(_, slot)| **slot != NO_SLOT)
        .map(|(j, &slot)| (j, slot as usize))
}
