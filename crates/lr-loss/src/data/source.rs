//! The interface to rows that are stored anywhere.

use lr_core::{Error, Loss, Result};
use lr_matrix::ColumnMoments;

use crate::{Block, Counts, PartialResult, Reduction, Request, RequestKind};

/// The fewest rows that one of many blocks contributes to a sampled Hessian.
const MIN_SAMPLED_ROWS: f64 = 200.0;

/// Rows that can be summed over: in memory, in a file that is read in chunks, or on a cluster.
///
/// A [`Block`] is a data source, so a source that consists of blocks only has to
/// [merge](PartialResult::merge) their results in a fixed order. Requests and results are
/// serializable, and requests are self-contained, so a source needs no state between passes.
///
/// ```
/// use lr_core::{Point, Result};
/// use lr_loss::{Block, DataSource, LinearObjective, Logistic, PartialResult, Request};
/// use lr_matrix::{Design, Matrix};
///
/// struct Blocks<'a>(Vec<Block<'a>>);
///
/// impl DataSource for Blocks<'_> {
///     fn reduce(&self, request: &Request) -> Result<PartialResult> {
///         self.0.iter().try_fold(PartialResult::Empty, |sum, block| sum.merge(block.reduce(request)?))
///     }
/// }
///
/// let block = Block::new(Design::new(&Matrix::from(&[[-1.0], [1.0]]), false), &[0.0, 1.0])?;
/// let source = Blocks(vec![block.clone(), block]);
/// let objective = LinearObjective::from_source(&source, false, &Logistic)?;
/// assert_eq!(Point::evaluated(&objective, vec![0.0])?.gradient, [-2.0]);
/// # Ok::<(), lr_core::Error>(())
/// ```
pub trait DataSource: Sync {
    /// Makes one pass over the rows.
    fn reduce(&self, request: &Request) -> Result<PartialResult>;

    /// Visits the rows in order, if they can be brought into this process. Robust standard errors,
    /// Firth's method and marginal effects need it, and a warm start from a subsample saves passes.
    fn for_each_block(&self, _visit: &mut dyn FnMut(&Block) -> Result<()>) -> Result<()> {
        Err(Error::Unsupported(
            "it requires row access, and this data source provides only sums".into(),
        ))
    }

    /// The bytes that a solver may allocate.
    fn memory_budget(&self) -> usize {
        usize::MAX
    }
}

impl std::fmt::Debug for dyn DataSource + '_ {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("DataSource")
    }
}

impl DataSource for Block<'_> {
    fn reduce(&self, request: &Request) -> Result<PartialResult> {
        request.view.apply(self, |block| {
            Ok(match &request.kind {
                RequestKind::Counts { class_count } => {
                    PartialResult::Counts(count_rows(block, *class_count))
                }
                RequestKind::FindNonFinite => block
                    .design
                    .matrix()
                    .find_non_finite()
                    .map_or(PartialResult::Empty, |(row, column, value)| {
                        PartialResult::NonFinite { row, column, value }
                    }),
                // Rows of weight zero are masked by rows of positive weight, and this block has none.
                _ if block.shape().total_weight == 0.0 => PartialResult::Empty,
                RequestKind::Moments => {
                    PartialResult::Moments(ColumnMoments::from_design(&block.design))
                }
                RequestKind::Sum { loss, scaling, w, reduction } => loss.with_loss(|loss| {
                    compute_sum(&block.scaled(scaling.as_ref()), loss, w, reduction)
                })?,
            })
        })
    }

    fn for_each_block(&self, visit: &mut dyn FnMut(&Block) -> Result<()>) -> Result<()> {
        visit(self)
    }
}

fn count_rows(block: &Block, class_count: usize) -> Counts {
    let (shape, mut class_row_counts) = (block.shape(), vec![0; class_count]);
    let classes = block.targets.iter().filter(|_| class_count > 0);
    classes.for_each(|&class| class_row_counts[class as usize] += 1);
    Counts {
        shape,
        weighted_row_count: block.count_weighted_rows(),
        class_weights: if class_count > 0 { block.class_weights(class_count) } else { Vec::new() },
        class_row_counts,
    }
}

fn compute_sum(block: &Block, loss: &dyn Loss, w: &[f64], reduction: &Reduction) -> PartialResult {
    let compute_scores = || block.scores_by_tile(w, loss.output_count());
    PartialResult::Sums(match reduction {
        Reduction::Gradient => {
            let (value, gradient) = block.gradient(loss, w, &mut Vec::new());
            return PartialResult::Gradient { value, gradient };
        }
        Reduction::UnweightedGram(_) | Reduction::NullVectors { .. } => {
            block.sum_from(&[], loss, reduction)
        }
        // Every block samples the same indices, so a sample of few rows would have the same bias in all.
        Reduction::Hessian { on, fraction: Some(fraction) } => {
            let fraction = fraction.max(MIN_SAMPLED_ROWS / block.targets.len() as f64).min(1.0);
            block.hessian(loss, Some(&compute_scores()), on, Some(fraction))
        }
        _ => block.sum_from(&compute_scores(), loss, reduction),
    })
}
