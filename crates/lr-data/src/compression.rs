//! Decompression, with a limit on how far the data may expand.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Compressed data may expand by this factor, or to [`MIN_EXPANDED_LIMIT`] if that is more.
const MAX_EXPANSION_RATIO: u64 = 200;
const MIN_EXPANDED_LIMIT: u64 = 1 << 30;
/// The most memory that an xz stream may ask for. `xz -9` needs 65 MiB.
#[cfg(feature = "compression")]
const MAX_XZ_MEMORY_KIB: u32 = 1 << 18;

pub type Stream = Box<dyn Read + Send>;

/// Returns the most bytes, or cells, that `compressed_bytes` may expand to.
pub fn get_expansion_limit(compressed_bytes: u64) -> u64 {
    MIN_EXPANDED_LIMIT.max(MAX_EXPANSION_RATIO.saturating_mul(compressed_bytes))
}

pub fn describe_excess_expansion() -> io::Error {
    io::Error::other(format!("it expands more than {MAX_EXPANSION_RATIO} times, and past 1 GiB"))
}

/// Returns the constructor of the decoder for a stream that starts with `magic`, if it is compressed.
pub fn find_decoder(magic: &[u8]) -> Option<fn(Stream) -> io::Result<Stream>> {
    Some(match magic {
        [0x1F, 0x8B, ..] => |source| Ok(Box::new(flate2::read::MultiGzDecoder::new(source))),
        #[cfg(feature = "compression")]
        [0x28, 0xB5, 0x2F, 0xFD, ..] => |source| Ok(Box::new(zstd::Decoder::new(source)?)),
        #[cfg(feature = "compression")]
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => {
            |source| Ok(Box::new(bzip2::read::MultiBzDecoder::new(source)))
        }
        #[cfg(feature = "compression")]
        [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => |source| {
            let source = io::BufReader::new(source);
            Ok(Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, MAX_XZ_MEMORY_KIB)))
        },
        _ => return None,
    })
}

/// Decodes `source`. Reading fails once it has expanded past the limit.
pub fn decompress(
    source: Stream,
    create_decoder: fn(Stream) -> io::Result<Stream>,
) -> io::Result<Stream> {
    let compressed_bytes = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&compressed_bytes);
    let source = InspectReader(source, move |result: io::Result<usize>| {
        result.inspect(|&count| _ = counter.fetch_add(count as u64, Ordering::Relaxed))
    });
    let mut expanded_bytes = 0;
    let check_size = move |result: io::Result<usize>| {
        let limit = get_expansion_limit(compressed_bytes.load(Ordering::Relaxed));
        let cause = match result.inspect(|&count| expanded_bytes += count as u64) {
            Ok(count) if expanded_bytes <= limit => return Ok(count),
            Ok(_) => format!("{}; decompress it first", describe_excess_expansion()),
            Err(error) => error.to_string(),
        };
        Err(io::Error::other(format!("it cannot be decompressed: {cause}")))
    };
    Ok(Box::new(InspectReader(create_decoder(Box::new(source))?, check_size)))
}

/// A reader, and a function that sees the result of each read.
struct InspectReader<F>(Stream, F);

impl<F: FnMut(io::Result<usize>) -> io::Result<usize>> Read for InspectReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.1)(self.0.read(buffer))
    }
}
