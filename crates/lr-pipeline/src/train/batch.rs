//! Encoded rows with their targets.

use lr_matrix::Matrix;
use lr_model::Dataset;

use crate::input::targets::Targets;

/// Rows in memory.
#[derive(Debug, Clone)]
pub struct Batch<'a> {
    pub x: Matrix<'a>,
    pub targets: Targets,
}

impl Batch<'_> {
    pub fn dataset(&self, class_count: usize) -> Result<Dataset<'_, u32>, lr_model::Error> {
        Dataset::from_class_indices(&self.x, &self.targets.labels, class_count)
            .map(|dataset| self.targets.attach_to(dataset))
    }
}

/// What is known of the rows only once they have all been read.
#[derive(Debug)]
pub struct ColumnLayout {
    pub column_count: usize,
    pub first_index: u32,
    /// The class index of each label that was stored.
    pub class_indices: Vec<u32>,
}

impl ColumnLayout {
    pub fn create_batch<'a>(
        &self,
        x: Result<Matrix<'a>, lr_matrix::Error>,
        mut targets: Targets,
    ) -> Result<Batch<'a>, lr_model::Error> {
        targets.labels.iter_mut().for_each(|label| *label = self.class_indices[*label as usize]);
        Ok(Batch { x: x?, targets })
    }
}
