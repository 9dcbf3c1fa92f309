//! Encoded rows in a temporary file.

use lr_data::{Extent, MatrixBuilder, MatrixStorage, SpillFile};
use lr_model::{Block, DataSource, PartialResult, Request};
use lr_runtime::thread_pool;

use super::batch::{Batch, ColumnLayout};
use crate::input::targets::Targets;

/// The `indptr`, indices and values; the labels; and any weights and offsets.
#[derive(Debug)]
pub struct Shard([Extent; 3], Extent, [Option<Extent>; 2]);

#[derive(Debug)]
pub struct SpilledShards {
    pub spill: SpillFile,
    pub shards: Vec<Shard>,
    pub layout: ColumnLayout,
    pub storage: MatrixStorage,
    pub memory_budget: usize,
}

/// A shard should stay in cache, unless the sums that each one gives are larger than it.
pub fn get_shard_bytes(memory_budget: usize, column_count: usize) -> usize {
    (300 * column_count)
        .max(16 * column_count.min(1024).pow(2))
        .max(1 << 20)
        .min(memory_budget / 24)
}

impl Shard {
    pub fn write(
        spill: &mut SpillFile,
        x: &MatrixBuilder,
        targets: &Targets,
    ) -> Result<Self, lr_data::Error> {
        let [weights, offsets] = [&targets.weights, &targets.offsets]
            .map(|list| list.as_ref().map(|list| spill.append(list)).transpose());
        let buffers =
            [spill.append(&x.indptr)?, spill.append(&x.indices)?, spill.append(&x.values)?];
        Ok(Self(buffers, spill.append(&targets.labels)?, [weights?, offsets?]))
    }
}

impl SpilledShards {
    fn load<'a>(
        &self,
        &Shard([indptr, indices, values], labels, lists): &Shard,
        buffers: &'a mut MatrixBuilder,
    ) -> Result<Batch<'a>, lr_model::Error> {
        buffers.storage = self.storage.clone();
        let mut read = || {
            self.spill.read_into(indptr, &mut buffers.indptr)?;
            self.spill.read_into(indices, &mut buffers.indices)?;
            self.spill.read_into(values, &mut buffers.values)?;
            let [weights, offsets] =
                lists.map(|list| list.map(|list| self.spill.read(list)).transpose());
            Ok(Targets { labels: self.spill.read(labels)?, weights: weights?, offsets: offsets? })
        };
        let targets = read()
            .map_err(|error: lr_data::Error| lr_core::Error::DataAccess(error.to_string()))?;
        self.layout.create_batch(
            buffers.as_matrix(
                (targets.labels.len(), self.layout.column_count),
                self.layout.first_index,
            ),
            targets,
        )
    }

    /// Adds up `map` over every shard, in an order that the number of threads does not change.
    pub fn sum<T: Default + Send>(
        &self,
        map: impl Fn(&Batch) -> Result<T, lr_model::Error> + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, lr_model::Error> {
        // Long runs reuse their buffers, and many of them keep the threads busy.
        let length = self.shards.len().div_ceil(16).clamp(1, 32);
        let run = |shards: &[Shard]| {
            let mut buffers = MatrixBuilder::default();
            shards.iter().try_fold(T::default(), |sum, shard| {
                Ok::<_, lr_model::Error>(merge(sum, map(&self.load(shard, &mut buffers)?)?))
            })
        };
        let mut sums = self
            .shards
            .chunks(
                length
                    * (self.memory_budget
                        / 12
                        / get_shard_bytes(self.memory_budget, self.layout.column_count))
                    .min(thread_pool::get_thread_count())
                    .max(1),
            )
            .flat_map(|shards| thread_pool::map(shards.chunks(length), run));
        sums.try_fold(T::default(), |sum, more| Ok(merge(sum, more?)))
    }
}

impl DataSource for SpilledShards {
    fn reduce(&self, request: &Request) -> lr_core::Result<PartialResult> {
        let class_count = self.layout.class_indices.len();
        let reduce = |batch: &Batch| Ok(Some(batch.dataset(class_count)?.reduce(request)));
        let merge = |a: Option<lr_core::Result<PartialResult>>, b| {
            a.into_iter().chain(b).reduce(|a, b| a?.merge(b?))
        };
        self.sum(reduce, merge)?.unwrap_or(Ok(PartialResult::Empty))
    }

    fn for_each_block(
        &self,
        visit: &mut dyn FnMut(&Block) -> lr_core::Result<()>,
    ) -> lr_core::Result<()> {
        let mut buffers = MatrixBuilder::default();
        self.shards.iter().try_for_each(|shard| {
            self.load(shard, &mut buffers)?
                .dataset(self.layout.class_indices.len())?
                .for_each_block(visit)
        })
    }

    fn memory_budget(&self) -> usize {
        self.memory_budget / 4 * 3
    }
}
