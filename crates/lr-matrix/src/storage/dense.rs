//! Dense storage.

use lr_runtime::prefetch;
use lr_runtime::simd::vectorized;

use crate::Order;
use crate::storage::index_set::IndexSet;
use crate::storage::layout::Element;
use crate::storage::strided::StridedSlices;

#[derive(Debug, Clone)]
pub struct Dense<'a, T> {
    pub(crate) slices: StridedSlices<'a, T>,
    pub(crate) order: Order,
}

/// Some columns, each to be read as `(x − centre)·scale`.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub columns: IndexSet<'a>,
    pub centres: &'a [f64],
    pub scales: &'a [f64],
}

impl<T: Element> Dense<'_, T> {
    pub(crate) fn shape(&self) -> (usize, usize) {
        self.order.orient(self.slices.count(), self.slices.length())
    }

    pub(crate) fn find_non_finite(&self) -> Option<(usize, usize, f64)> {
        (0..self.slices.count()).find_map(|index| {
            let slice = self.slices.get(index);
            // A search that cannot stop early vectorizes, and usually finds nothing.
            if slice.iter().fold(true, |all, x| all & x.widen().is_finite()) {
                return None;
            }
            let position = slice.iter().position(|x| !x.widen().is_finite())?;
            Some((index, position, slice[position].widen()))
        })
    }

    /// Copies `rows` of a selection into slices of the given order that start `stride` apart.
    pub(crate) fn pack<U: Element>(
        &self,
        rows: IndexSet,
        selection: Selection,
        order: Order,
        stride: usize,
        into: &mut [U],
    ) {
        let Selection { columns, centres, scales } = selection;
        let (row_count, column_count) = (rows.count(), columns.count());
        let (centres, scales) = (&centres[..column_count], &scales[..column_count]);
        let entry = |x: T, centre: f64, scale: f64| U::narrow((x.widen() - centre) * scale);
        // Only ranges are vectorized: gather and scatter instructions are slower than plain loads.
        match (self.order, order, rows, columns) {
            (Order::Rows, Order::Rows, _, IndexSet::Range { start, .. }) => vectorized(
                #[inline(always)]
                || {
                    for i in 0..row_count {
                        let row = &self.slices.get(rows.get(i))[start..][..column_count];
                        let into = &mut into[i * stride..][..column_count];
                        for j in 0..column_count {
                            into[j] = entry(row[j], centres[j], scales[j]);
                        }
                    }
                },
            ),
            (Order::Rows, Order::Rows, _, IndexSet::List(list)) => {
                let list = &list[..column_count];
                for i in 0..row_count {
                    let (row, into) =
                        (self.slices.get(rows.get(i)), &mut into[i * stride..][..column_count]);
                    let next = self.slices.get(rows.get((row_count - 1).min(i + 2)));
                    for j in 0..column_count {
                        prefetch(next, list[j] as usize);
                        into[j] = entry(row[list[j] as usize], centres[j], scales[j]);
                    }
                }
            }
            (Order::Columns, Order::Columns, IndexSet::Range { start, .. }, _) => vectorized(
                #[inline(always)]
                || {
                    for j in 0..column_count {
                        let column = &self.slices.get(columns.get(j))[start..];
                        for (into, &x) in into[j * stride..][..row_count].iter_mut().zip(column) {
                            *into = entry(x, centres[j], scales[j]);
                        }
                    }
                },
            ),
            (Order::Columns, Order::Columns, IndexSet::List(list), _) => {
                for j in 0..column_count {
                    let column = self.slices.get(columns.get(j));
                    for (into, &i) in into[j * stride..][..row_count].iter_mut().zip(list) {
                        *into = entry(column[i as usize], centres[j], scales[j]);
                    }
                }
            }
            (Order::Rows, Order::Columns, ..) => {
                // Eight rows at a time fill a cache line of each column.
                for first in (0..row_count).step_by(8) {
                    let row = |i: usize| self.slices.get(rows.get((row_count - 1).min(first + i)));
                    let row_group: [&[T]; 8] =
                        std::array::from_fn(|i| &row(i)[..self.slices.length()]);
                    if self.slices.length() < 64 {
                        // The hardware prefetcher does not detect a stream within a short row.
                        let length = self.slices.length();
                        match rows {
                            IndexSet::Range { .. } => (0..length).for_each(|slice| {
                                prefetch(row_group[0], row_count * length + 8 * slice)
                            }),
                            IndexSet::List(_) => (32..40).map(row).for_each(|row| {
                                [0, length.max(1) - 1].into_iter().for_each(|at| prefetch(row, at))
                            }),
                        }
                    }
                    for j in 0..column_count {
                        let column = columns.get(j);
                        let mut packed = [U::default(); 8];
                        for i in 0..8 {
                            packed[i] = entry(row_group[i][column], centres[j], scales[j]);
                        }
                        let into = &mut into[j * stride + first..j * stride + row_count];
                        match into.first_chunk_mut() {
                            Some(full_chunk) => *full_chunk = packed,
                            None => into.iter_mut().zip(packed).for_each(|(into, x)| *into = x),
                        }
                    }
                }
            }
            (Order::Columns, Order::Rows, ..) => {
                for j in 0..column_count {
                    let column = self.slices.get(columns.get(j));
                    for i in 0..row_count {
                        into[i * stride + j] = entry(column[rows.get(i)], centres[j], scales[j]);
                    }
                }
            }
        }
    }
}
