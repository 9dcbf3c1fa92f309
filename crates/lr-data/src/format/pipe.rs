//! Reading a pipe with a timeout. A thread does the blocking calls, since no portable read has one.

use std::io::{self, Cursor, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::detect::{ByteSource, Contents};

/// The error kind of a read that found no bytes within [`IDLE_TIMEOUT`].
pub const IDLE: ErrorKind = ErrorKind::TimedOut;
/// The error kind of a read after the stop flag was set and the buffered bytes were returned.
pub const STOPPED: ErrorKind = ErrorKind::ConnectionAborted;

const IDLE_TIMEOUT: Duration = Duration::from_millis(100);
/// The capacity of a pipe on Linux.
pub const BLOCK_BYTES: usize = 1 << 16;
const QUEUE_CAPACITY: usize = 16;
/// After a stop, a read waits for bytes for at most this long in all.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// After a stop, at most this many blocks are returned: those in the queue and in the pipe.
const MAX_DRAINED_BLOCK_COUNT: usize = 2 * QUEUE_CAPACITY;

/// The decompressed contents of a pipe, whose `read` returns [`IDLE`] and [`STOPPED`] errors.
pub struct PipeReader {
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: Cursor<Vec<u8>>,
    stop: Arc<AtomicBool>,
    drain_deadline: Option<Instant>,
    drained_block_count: usize,
}

impl PipeReader {
    /// Opens `path` and waits for its first bytes. If `stop` is set before they come, the text is empty.
    pub fn open(
        path: PathBuf,
        encoding: Option<&'static Encoding>,
        stop: Arc<AtomicBool>,
    ) -> io::Result<Contents> {
        let (block_sender, blocks) = mpsc::sync_channel(QUEUE_CAPACITY);
        let (block, drain_deadline) = Default::default();
        let reader =
            Self { blocks, block, stop: Arc::clone(&stop), drain_deadline, drained_block_count: 0 };
        let reader = Contents::Text(Box::new(reader));
        if stop.load(Ordering::Relaxed) {
            return Ok(reader);
        }
        // A typed file is copied whole, and sent. A text stream stays on the reading thread.
        let (typed_sender, typed_contents) = mpsc::channel();
        // It is never joined, since it may block for as long as the pipe is open.
        std::thread::Builder::new().spawn(move || {
            match ByteSource::open(&path).and_then(|source| source.detect(encoding)) {
                Ok(Contents::Text(source)) => {
                    drop(typed_sender);
                    send_blocks(source, &block_sender);
                }
                result => _ = typed_sender.send(result),
            }
        })?;
        loop {
            let was_stopped = stop.load(Ordering::Relaxed);
            match typed_contents.recv_timeout(IDLE_TIMEOUT) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) if !was_stopped => {}
                Err(_) => return Ok(reader),
            }
        }
    }

    /// Returns the next block, which is empty at the end of the input.
    fn receive_block(&mut self) -> io::Result<Vec<u8>> {
        let mut timeout = IDLE_TIMEOUT;
        if self.stop.load(Ordering::Relaxed) {
            let now = Instant::now();
            let deadline = self.drain_deadline.get_or_insert(now + DRAIN_TIMEOUT);
            timeout = timeout.min(deadline.saturating_duration_since(now));
            self.drained_block_count += 1;
        }
        if self.drained_block_count > MAX_DRAINED_BLOCK_COUNT {
            return Err(STOPPED.into());
        }
        match self.blocks.recv_timeout(timeout) {
            Ok(Ok(block)) if !block.is_empty() => Ok(block),
            Err(RecvTimeoutError::Timeout) if self.drain_deadline.is_none() => Err(IDLE.into()),
            // Ctrl-C also ends the writer, possibly in the middle of a row.
            _ if self.stop.load(Ordering::Relaxed) => Err(STOPPED.into()),
            // The source's own error kinds must not be taken for `IDLE` or `STOPPED`.
            Ok(result) => result.map_err(io::Error::other),
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.block = Cursor::new(self.receive_block()?);
        }
        self.block.read(buffer)
    }
}

/// Sends the result of each read, up to an error or the empty block that ends the input.
fn send_blocks(mut source: impl Read, sender: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; BLOCK_BYTES];
    loop {
        let block = match source.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result.map(|byte_count| buffer[..byte_count].to_vec()),
        };
        let has_more = block.as_ref().is_ok_and(|block| !block.is_empty());
        if sender.send(block).is_err() || !has_more {
            return;
        }
    }
}
