//! Encoded rows: one batch in memory if they fit, and else shards in a temporary file.

use lr_data::{MatrixBuilder, MatrixStorage, SpillFile};
use lr_features::MAX_ENTRIES;
use lr_matrix::Design;
use lr_model::{DataSource, Dataset};
use lr_runtime::{blas1, thread_pool};

use super::batch::{Batch, ColumnLayout};
use super::spilled_shards::{Shard, SpilledShards, get_shard_bytes};
use crate::error::Error;
use crate::input::targets::Targets;
use crate::model::training_metadata::{Fingerprint, TrainingMetadata};

/// What a fit in memory keeps for each row and linear predictor, beside X.
const SOLVER_ROW_BYTES: usize = 80;
/// The entries of later sparse rows are estimated from the first, with this margin.
const SPARSE_MARGIN: f64 = 1.1;
/// The shards that are encoded at once. More would only raise the peak memory.
const SHARDS_PER_THREAD: usize = 2;

/// Rows as they are encoded.
#[derive(Default)]
pub struct MatrixStoreBuilder {
    memory_budget: usize,
    held: Vec<(MatrixBuilder, Targets)>,
    /// What those take, and would take in a fit.
    byte_count: usize,
    spill: Option<SpillFile>,
    shards: Vec<Shard>,
    storage: MatrixStorage,
    /// If all the rows will fit in memory, their number. They are then appended to one buffer.
    expected_row_count: Option<usize>,
}

#[derive(Debug)]
pub enum MatrixStore {
    /// The rows, and the bytes that they leave for coefficients.
    Memory(Batch<'static>, usize),
    Disk(SpilledShards),
}

impl MatrixStoreBuilder {
    pub fn new(memory_budget: usize) -> Self {
        Self { memory_budget, ..Self::default() }
    }

    /// What a row takes in a fit in memory, given what it takes in X.
    pub fn row_bytes(matrix_row_bytes: usize, class_count: usize) -> usize {
        matrix_row_bytes + SOLVER_ROW_BYTES * if class_count > 2 { class_count } else { 1 }
    }

    /// The bytes that are held for a fit in memory. Concatenating chunks copies them, and the table may be held too.
    pub fn get_max_held_bytes(memory_budget: usize) -> usize {
        (memory_budget / 3).min(8 * MAX_ENTRIES)
    }

    /// Prepares for `row_count` rows of about `matrix_row_bytes` each. Returns the most rows to append
    /// at once, and how many such shards may be encoded at once.
    pub fn plan_rows(
        &mut self,
        row_count: usize,
        matrix_row_bytes: usize,
        column_count: usize,
        class_count: usize,
    ) -> (usize, usize) {
        let fits = row_count.saturating_mul(Self::row_bytes(matrix_row_bytes, class_count))
            <= Self::get_max_held_bytes(self.memory_budget);
        self.expected_row_count = fits.then_some(row_count);
        let shard_bytes = get_shard_bytes(self.memory_budget, column_count);
        let window_length = (self.memory_budget / 24 / shard_bytes)
            .clamp(1, SHARDS_PER_THREAD * thread_pool::get_thread_count());
        (shard_bytes / matrix_row_bytes.max(size_of::<f64>()), window_length)
    }

    pub fn append(
        &mut self,
        entries: MatrixBuilder,
        targets: Targets,
        column_count: usize,
        class_count: usize,
    ) -> Result<(), Error> {
        self.byte_count +=
            entries.byte_count() + targets.labels.len() * Self::row_bytes(0, class_count);
        self.storage = entries.storage.clone();
        match (self.expected_row_count.filter(|_| self.spill.is_none()), self.held.last_mut()) {
            (Some(row_count), Some((held_entries, held_targets))) => {
                if held_targets.labels.capacity() < row_count {
                    let margin =
                        if self.storage == MatrixStorage::Sparse { SPARSE_MARGIN } else { 1.0 };
                    held_entries.reserve_multiple(
                        margin * row_count as f64 / held_targets.labels.len() as f64,
                    );
                    held_targets.labels.reserve_exact(row_count - held_targets.labels.len());
                }
                held_entries.append(entries);
                held_targets.append(targets);
            }
            _ => self.held.push((entries, targets)),
        }
        if self.spill.is_none() && self.byte_count > Self::get_max_held_bytes(self.memory_budget) {
            self.spill = Some(SpillFile::new()?);
        }
        self.write(get_shard_bytes(self.memory_budget, column_count), false)
    }

    /// If there is a file, moves what is held into it, in shards of about this size.
    fn write(&mut self, size: usize, is_last: bool) -> Result<(), Error> {
        let Some(spill) = &mut self.spill else { return Ok(()) };
        let (mut chunks, mut shard) = (
            std::mem::take(&mut self.held).into_iter().peekable(),
            (MatrixBuilder::default(), Targets::default()),
        );
        while let Some(chunk) = chunks.next() {
            shard.0.append(chunk.0);
            shard.1.append(chunk.1);
            if 4 * shard.0.byte_count() >= 3 * size || is_last && chunks.peek().is_none() {
                let (x, targets) = std::mem::take(&mut shard);
                self.shards.push(Shard::write(spill, &x, &targets)?);
            }
        }
        self.held.extend((!shard.1.labels.is_empty()).then_some(shard));
        Ok(())
    }

    pub fn finish(mut self, layout: ColumnLayout) -> Result<MatrixStore, Error> {
        self.write(usize::MAX / 4, true)?;
        if let Some(spill) = self.spill {
            return Ok(MatrixStore::Disk(SpilledShards {
                spill,
                shards: self.shards,
                layout,
                storage: self.storage,
                memory_budget: self.memory_budget,
            }));
        }
        let (mut entries, mut targets) = (MatrixBuilder::default(), Targets::default());
        let sizes = self.held.iter().skip(1).fold([0; 2], |[indices, values], (more, _)| {
            [indices + more.indices.len(), values + more.values.len()]
        });
        for (index, chunk) in self.held.into_iter().enumerate() {
            entries.append(chunk.0);
            targets.append(chunk.1);
            if index == 0 {
                entries.indices.reserve_exact(sizes[0]);
                entries.values.reserve_exact(sizes[1]);
            }
        }
        let x =
            entries.into_matrix((targets.labels.len(), layout.column_count), layout.first_index);
        Ok(MatrixStore::Memory(
            layout.create_batch(x, targets)?,
            self.memory_budget.saturating_sub(self.byte_count),
        ))
    }
}

impl MatrixStore {
    /// See [`SpilledShards::sum`].
    pub fn sum<T: Default + Send>(
        &self,
        map: impl Fn(&Batch) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, lr_model::Error> {
        match self {
            MatrixStore::Memory(batch, _) => Ok(map(batch)),
            MatrixStore::Disk(disk) => disk.sum(|batch| Ok(map(batch)), merge),
        }
    }

    /// Returns the columns' means, and the rows' fingerprint.
    pub fn compute_metadata(&self) -> Result<TrainingMetadata, lr_model::Error> {
        let summarize = |Batch { x, targets }: &Batch| {
            let weights = targets.weights.clone().unwrap_or_else(|| vec![1.0; x.shape().0]);
            (
                Design::new(x, true).multiply_transposed(&weights, 1),
                Fingerprint::new(x, x.shape().1),
            )
        };
        let (mut means, trained) =
            self.sum(summarize, |(mut sums, all), (more, fingerprint)| {
                sums.resize(more.len(), 0.0);
                blas1::axpy(&mut sums, 1.0, &more);
                (sums, all.merge(fingerprint))
            })?;
        let weight = means.pop().unwrap_or(1.0);
        means.iter_mut().for_each(|sum| *sum = (*sum / weight).clamp(f64::MIN, f64::MAX));
        Ok(TrainingMetadata { means, trained, held_out: None })
    }

    pub fn dataset(&self, class_count: usize) -> Result<Dataset<'_, u32>, lr_model::Error> {
        match self {
            MatrixStore::Memory(batch, _) => batch.dataset(class_count),
            MatrixStore::Disk(disk) => {
                Dataset::from_source(disk, disk.layout.column_count, class_count)
            }
        }
    }

    /// The bytes that are left for coefficients and solver state.
    pub fn memory_limit(&self) -> usize {
        match self {
            MatrixStore::Memory(_, memory_limit) => *memory_limit,
            MatrixStore::Disk(disk) => disk.memory_budget(),
        }
    }

    /// The rows, for an `operation` that needs random row access.
    pub fn in_memory(&self, operation: &'static str) -> Result<&Batch<'static>, Error> {
        match self {
            MatrixStore::Memory(batch, _) => Ok(batch),
            MatrixStore::Disk(_) => Err(Error::InsufficientMemory(operation)),
        }
    }
}
