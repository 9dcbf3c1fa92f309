//! What each of a table's columns adds to a row's linear predictor, beside the average training row's.

use foldhash::HashMap;
use lr_features::{FittedTransformer, with_column_offsets};
use lr_matrix::Design;
use lr_model::{Linear, Task};

use crate::error::Error;
use crate::input::reader::EncodedBatch;
use crate::model::Pipeline;

/// A probability underflows at about this distance in log-odds.
const MAX_MEAN_SHIFT: f64 = 700.0;

/// The columns that do most to bring about each row's predicted class.
///
/// With two classes a contribution is to the positive class's log-odds, so the reasons for a negative
/// prediction are the lowest. With many it is to the predicted class's linear predictor, against the classes' mean.
/// A product's is shared evenly among its factors.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contributions {
    /// The table's columns, and its crosses.
    pub columns: Vec<String>,
    /// How many each row has.
    pub count: usize,
    /// Row after row, the strongest first: an index among the columns, and what it adds.
    pub contributions: Vec<(u32, f64)>,
}

pub struct ContributionCalculator<'a> {
    pipeline: &'a Pipeline,
    pub columns: Vec<String>,
    /// For each column of X, the indices of its source columns.
    source_columns: Vec<Vec<u32>>,
    /// A bag's mean.
    linear: Linear<'static>,
    /// For each class, the weight of each linear predictor in its contributions.
    class_weights: Vec<Vec<f64>>,
    /// What each of `columns` adds to each linear predictor of the average row.
    average: Vec<f64>,
}

impl<'a> ContributionCalculator<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Result<Self, Error> {
        let describe_refusal =
            |cause: &str| Error::Unsupported(format!("this model cannot give reasons: {cause}"));
        pipeline.input.table().ok_or_else(|| {
            describe_refusal("it was fitted to a LIBSVM file, which has no named columns")
        })?;
        let means = &pipeline
            .metadata
            .as_ref()
            .ok_or_else(|| {
                describe_refusal("it does not hold its training rows' means, as one from fit does")
            })?
            .means;
        let (mut columns, mut indices, mut source_columns) =
            (Vec::new(), HashMap::default(), Vec::new());
        for feature in pipeline.input.features() {
            let mut get_index = |name: String| {
                *indices.entry(name).or_insert_with_key(|name| {
                    columns.push(name.clone());
                    columns.len() as u32 - 1
                })
            };
            source_columns.extend((0..feature.column_count()).map(|term| {
                Vec::from_iter(feature.source_columns(term).into_iter().map(&mut get_index))
            }));
        }
        let (first, mut w) = (pipeline.model().linear(), pipeline.ensemble.mean_coefficients());
        let (classes, output_count) = (first.classes(), first.intercepts().len());
        let intercepts = w.split_off(w.len() - output_count);
        let output_weights = |class: u32| {
            let get_weight = |(k, task): (usize, Task)| match task {
                _ if classes == 2 => 1.0,
                Task::Pair(..) => task
                    .target(class)
                    .map_or(0.0, |side| (2.0 * f64::from(side) - 1.0) / classes as f64),
                _ => f64::from(k == class as usize) - (classes as f64).recip(),
            };
            first
                .strategy()
                .tasks(classes)
                .into_iter()
                .cycle()
                .take(output_count)
                .enumerate()
                .map(get_weight)
                .collect()
        };
        let (linear, class_weights) = (
            Linear::new(first.strategy(), classes, w, intercepts)?,
            (0..classes as u32).map(output_weights).collect(),
        );
        let mut calculator =
            Self { pipeline, average: Vec::new(), columns, source_columns, linear, class_weights };
        let mut average = vec![0.0; calculator.columns.len() * output_count];
        let baseline = choose_baseline(pipeline.input.features(), means, &calculator.linear);
        baseline.iter().enumerate().for_each(|(j, &mean)| {
            add_contribution(
                &mut average,
                &calculator.source_columns[j],
                mean,
                &calculator.linear.coefficients()[j * output_count..][..output_count],
            )
        });
        calculator.average = average;
        Ok(calculator)
    }

    /// Calls `consume` with each row's index, and each column's contribution to that row's class.
    pub fn for_each_row(
        &self,
        batch: &EncodedBatch,
        classes: &[u32],
        mut consume: impl FnMut(usize, &[f64]),
    ) -> Result<(), Error> {
        let (input, output_count) = (&self.pipeline.input, self.linear.intercepts().len());
        let linear = input.append_unseen_coefficients(&self.linear, &batch.unseen)?;
        let unseen_offsets = Vec::from_iter(batch.unseen.iter().map(|&(index, _)| {
            with_column_offsets(input.features()).nth(index).map_or(0, |(_, first)| first)
        }));
        let (mut sums, mut contributions) =
            (vec![0.0; self.average.len()], vec![0.0; self.columns.len()]);
        Design::new(&batch.x, false).for_each_row(
            0..classes.len() as u32,
            |row, columns, values| {
                sums.iter_mut().zip(&self.average).for_each(|(sum, average)| *sum = -average);
                for (j, &x) in columns.iter().map(|&j| j as usize).zip(values) {
                    let source_columns = self.source_columns.get(j).or_else(|| {
                        self.source_columns.get(unseen_offsets[j - self.source_columns.len()])
                    });
                    add_contribution(
                        &mut sums,
                        source_columns.map_or(&[], |source_columns| source_columns),
                        x,
                        &linear.coefficients()[j * output_count..][..output_count],
                    );
                }
                let output_weights = &self.class_weights[classes[row] as usize];
                contributions.iter_mut().zip(sums.chunks(output_count)).for_each(
                    |(contributions, values)| {
                        *contributions = values.iter().zip(output_weights).map(|(a, b)| a * b).sum()
                    },
                );
                consume(row, &contributions);
            },
        );
        Ok(())
    }

    pub fn reasons(
        &self,
        batch: &EncodedBatch,
        classes: &[u32],
        max_count: usize,
    ) -> Result<Contributions, Error> {
        let (count, mut contributions, mut order) =
            (max_count.min(self.columns.len()), Vec::new(), Vec::new());
        self.for_each_row(batch, classes, |row, values| {
            let sign = if self.class_weights.len() == 2 && classes[row] == 0 { -1.0 } else { 1.0 };
            order.clear();
            order.extend((0..).zip(values.iter().copied()));
            order.sort_by(|a, b| (sign * b.1).total_cmp(&(sign * a.1)));
            contributions.extend(&order[..count]);
        })?;
        Ok(Contributions { columns: self.columns.clone(), count, contributions })
    }
}

/// The row of X that contributions are relative to: the training means, unless outliers make those
/// an impossible row, whose distance from every real row would swamp the contributions. A number
/// is then at its median, and a product at zero.
fn choose_baseline(features: &[FittedTransformer], means: &[f64], linear: &Linear) -> Vec<f64> {
    let (mut baseline, output_count) = (means.to_vec(), linear.intercepts().len());
    let mut replace_mean = |j: usize, typical_value: f64| {
        let coefficients = &linear.coefficients()[j * output_count..][..output_count];
        let shift = means
            .get(j)
            .map_or(0.0, |mean| (mean - typical_value) * lr_runtime::blas1::max_abs(coefficients));
        let is_extreme = shift.abs() > MAX_MEAN_SHIFT;
        if is_extreme {
            baseline[j] = typical_value;
        }
        is_extreme
    };
    let mut has_outliers = false;
    for (feature, column_offset) in with_column_offsets(features) {
        match feature {
            FittedTransformer::Numeric(number) => {
                has_outliers |= replace_mean(column_offset, number.value(number.median))
            }
            // Products follow the numbers that they are made from.
            FittedTransformer::Polynomial(_) | FittedTransformer::Interaction(_)
                if has_outliers =>
            {
                for j in column_offset..column_offset + feature.column_count() {
                    replace_mean(j, 0.0);
                }
            }
            _ => {}
        }
    }
    baseline
}

fn add_contribution(sums: &mut [f64], source_columns: &[u32], x: f64, w: &[f64]) {
    for &source in source_columns {
        sums[source as usize * w.len()..]
            .iter_mut()
            .zip(w)
            .for_each(|(sum, w)| *sum += x * w / source_columns.len() as f64);
    }
}
