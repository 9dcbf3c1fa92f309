//! Reading a stream on another thread, and passing its chunks to a [`OnlinePipeline`].

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use lr_data::{Chunk, DataFile, FileChunks, ReadOptions, ReadingRules};
use lr_model::LogisticRegression;

use super::online_pipeline::{ChunkParser, OnlinePipeline, ParsedRows};
use super::stream_config::StreamConfig;
use crate::config::Recipe;
use crate::error::Error;
use crate::model::Pipeline;

const QUEUE_CAPACITY: usize = 4;
/// While the input is idle, control returns to the caller this often, so that it can save.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl StreamConfig {
    /// Learns from every row once, continuing from `earlier` if it is given. With `keeps_options`
    /// that model keeps its own penalty, and otherwise takes C and the L1 ratio from `options`.
    /// `watch` sees the learner after each chunk, and periodically while the input is idle.
    /// [`StreamConfig::update_model_file`] also locks and saves a model file.
    pub fn learn(
        &self,
        earlier: Option<Pipeline>,
        options: &LogisticRegression,
        keeps_options: bool,
        mut watch: impl FnMut(&OnlinePipeline) -> Result<(), Error>,
    ) -> Result<OnlinePipeline, Error> {
        let learner = earlier
            .map(|pipeline| OnlinePipeline::resume(pipeline, options, keeps_options, usize::MAX))
            .transpose()?;
        let mut run = StreamRun::start(self, learner, options, usize::MAX, Arc::default())?;
        while run.advance()? {
            run.learner().map(&mut watch).transpose()?;
        }
        Ok(run.learner.expect("a run that is not stopped reads a first chunk"))
    }
}

#[allow(clippy::large_enum_variant, reason = "only a few exist at once")]
enum Message {
    /// See [`Chunk::is_preview`].
    Preview(Chunk),
    /// The chunk that a new model starts from. The reader then waits for that model's parser.
    First(Chunk),
    Rows(ParsedRows),
}

/// A stream that is being learned.
pub(super) struct StreamRun<'a> {
    stream: &'a StreamConfig,
    options: &'a LogisticRegression,
    memory_limit: usize,
    learner: Option<OnlinePipeline>,
    /// A copy of `learner` that has also learned a preview. The first chunk, whose header, column
    /// types and classes are inferred from more rows, replaces it.
    preview_learner: Option<OnlinePipeline>,
    messages: Receiver<Message>,
    parsers: Sender<ChunkParser>,
    reader: Option<JoinHandle<Result<(), Error>>>,
}

impl<'a> StreamRun<'a> {
    /// Starts to read. Setting `stop` ends the stream after the complete rows that have been read.
    pub fn start(
        stream: &'a StreamConfig,
        learner: Option<OnlinePipeline>,
        options: &'a LogisticRegression,
        memory_limit: usize,
        stop: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let files = lr_data::list_files(&stream.paths)?;
        let (message_sender, messages) = mpsc::sync_channel(QUEUE_CAPACITY);
        let (parsers, parser_receiver) = mpsc::channel();
        let mut reader = Reader {
            parser: learner.as_ref().map(|learner| learner.to_parser(&stream.recipe.conventions)),
            recipe: stream.recipe.clone(),
            messages: message_sender,
            parsers: parser_receiver,
            stop,
        };
        let thread_count = lr_runtime::thread_pool::get_thread_count();
        // After an error it is not joined, since it may be waiting for a pipe.
        let reader = Some(std::thread::spawn(move || {
            lr_runtime::thread_pool::with_thread_count(thread_count, move || {
                files.iter().try_for_each(|file| reader.read_file(file))
            })
        }));
        let preview_learner = None;
        Ok(Self {
            stream,
            options,
            memory_limit,
            learner,
            preview_learner,
            messages,
            parsers,
            reader,
        })
    }

    /// The learner that has seen the most rows. A new model has none before its first rows.
    pub fn learner(&self) -> Option<&OnlinePipeline> {
        self.preview_learner.as_ref().or(self.learner.as_ref())
    }

    /// Learns the next chunk, if one comes within [`POLL_INTERVAL`]. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool, Error> {
        match self.messages.recv_timeout(POLL_INTERVAL) {
            Ok(Message::Preview(chunk)) => {
                // More rows may resolve an error. If they do not, the first chunk reports it.
                if let Ok(learner) = self.learn_preview(chunk) {
                    self.preview_learner = Some(learner);
                }
            }
            Ok(Message::First(chunk)) => {
                let learner = self.learner.insert(self.start_learner(&chunk)?);
                self.parsers.send(learner.to_parser(&self.stream.recipe.conventions)).ok();
            }
            Ok(Message::Rows(rows)) => {
                self.preview_learner = None;
                self.learner.as_mut().expect("rows are parsed for a learner").learn(rows)?;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                if let Some(reader) = self.reader.take() {
                    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether every chunk that was read has been learned, even if reading then failed.
    pub fn is_drained(&self) -> bool {
        self.reader.is_none()
    }

    fn start_learner(&self, chunk: &Chunk) -> Result<OnlinePipeline, Error> {
        OnlinePipeline::start(chunk, self.stream, self.options, self.memory_limit)
    }

    fn learn_preview(&self, chunk: Chunk) -> Result<OnlinePipeline, Error> {
        let mut learner = self.learner.clone().map_or_else(|| self.start_learner(&chunk), Ok)?;
        learner.learn(learner.to_parser(&self.stream.recipe.conventions).parse(chunk)?)?;
        Ok(learner)
    }
}

/// The reading thread's state.
struct Reader {
    /// `None` until a new model has started.
    parser: Option<ChunkParser>,
    recipe: Recipe,
    messages: SyncSender<Message>,
    parsers: Receiver<ChunkParser>,
    stop: Arc<AtomicBool>,
}

impl Reader {
    fn open_file(&self, file: &DataFile) -> Result<FileChunks, Error> {
        let open = |options: ReadOptions| {
            Ok(FileChunks::open_stream(file, options, Arc::clone(&self.stop))?)
        };
        match &self.parser {
            Some(parser) => parser.with_read_options(open),
            None => {
                let request_column = &self.recipe.to_column_requests();
                open(ReadOptions {
                    conventions: &self.recipe.conventions,
                    rules: &ReadingRules::default(),
                    request_column,
                })
            }
        }
    }

    fn read_file(&mut self, file: &DataFile) -> Result<(), Error> {
        let mut chunks = self.open_file(file)?;
        let Self { parser, messages, parsers, .. } = self;
        let describe_disconnection = || Error::InvalidConfig("the learner has stopped".into());
        let send = |message| messages.send(message).map_err(|_| describe_disconnection());
        let first_chunk = loop {
            match chunks.next().transpose()? {
                None => return Ok(()),
                Some(chunk) if chunk.is_preview() => send(Message::Preview(chunk))?,
                Some(chunk) => break chunk,
            }
        };
        let parser = match parser {
            Some(parser) => parser,
            None => {
                send(Message::First(first_chunk.clone()))?;
                parser.insert(parsers.recv().map_err(|_| describe_disconnection())?)
            }
        };
        let parse_chunk = |chunk: Chunk| parser.parse(chunk).map(Message::Rows);
        send(parse_chunk(first_chunk)?)?;
        chunks.map_in_order(parse_chunk, send)
    }
}
