//! The memory that reading data may take.

/// The smallest memory limit that a run can keep within.
pub const MIN_MEMORY_BYTES: usize = 52_000_000;
/// What the program itself takes, with Python around it.
const OVERHEAD_BYTES: usize = 38_000_000;
/// The default limit if the system does not report its memory.
const FALLBACK_LIMIT_BYTES: usize = 1 << 31;

/// Returns the bytes that `memory_limit` leaves for data and coefficients. The default limit is half
/// of what the machine, or its container, allows.
pub fn get_memory_budget(memory_limit: Option<usize>) -> usize {
    let get_default =
        || lr_matrix::get_system_memory_limit().map_or(FALLBACK_LIMIT_BYTES, |bytes| bytes / 2);
    memory_limit.unwrap_or_else(get_default).max(MIN_MEMORY_BYTES) - OVERHEAD_BYTES
}

/// The sizes of the chunks that a source is read in. They decide the order of sums, so they depend
/// on the memory budget and the data alone, never on the thread count.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ChunkSizes {
    /// The usual bytes of text in a chunk.
    pub text_bytes: usize,
    /// The most bytes in a chunk of a wide table, whose every column has an overhead in each chunk.
    pub max_bytes: usize,
}

impl ChunkSizes {
    /// A chunk takes at most this fraction of the budget: parsed, it can be many times its size.
    const BUDGET_DIVISOR: usize = 128;
    const MIN_BYTES: usize = 1 << 16;
    /// Large enough to amortize each chunk's overhead, and small enough to stay in cache.
    const TEXT_BYTES: usize = 1 << 21;
    /// A chunk of a wide table has about this many bytes per column.
    const MIN_COLUMN_BYTES: usize = 2048;
    /// More chunks in flight would balance the threads little better, and raise the peak memory.
    const CHUNKS_PER_THREAD: usize = 4;
    const MAX_BATCH_ROWS: usize = 1 << 16;
    const BATCH_BYTES: usize = 1 << 23;

    pub fn new(memory_budget: usize) -> Self {
        let max_bytes = (memory_budget / Self::BUDGET_DIVISOR).max(Self::MIN_BYTES);
        Self { text_bytes: max_bytes.min(Self::TEXT_BYTES), max_bytes }
    }

    pub fn get_text_bytes(self, column_count: usize) -> usize {
        (column_count * Self::MIN_COLUMN_BYTES).min(self.max_bytes).max(self.text_bytes)
    }

    /// Returns the rows in a batch of typed data.
    pub fn get_batch_rows(self, column_count: usize) -> usize {
        let byte_count = (column_count * Self::MIN_COLUMN_BYTES).max(Self::BATCH_BYTES);
        let row_bytes = size_of::<f64>() * column_count.max(1);
        (byte_count.min(self.max_bytes) / row_bytes).clamp(1, Self::MAX_BATCH_ROWS)
    }

    /// Returns the bytes of chunks that may be in flight at once.
    pub fn get_window_bytes(self) -> usize {
        self.max_bytes.saturating_mul(4)
    }

    /// Returns the number of chunks that may be in flight at once.
    pub fn get_window_length(self) -> usize {
        (self.get_window_bytes() / self.text_bytes)
            .min(Self::CHUNKS_PER_THREAD * lr_runtime::thread_pool::get_thread_count())
    }
}
