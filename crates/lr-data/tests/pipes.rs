//! A pipe that goes idle, or is stopped, holds back no complete row.
#![cfg(unix)]

use std::io::{PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lr_data::{ColumnRequest, FileChunks, ReadOptions, list_files};

fn open_pipe(contents: &str) -> (FileChunks, PipeWriter, Arc<AtomicBool>) {
    let ((reader, mut writer), stop) = (std::io::pipe().unwrap(), Arc::<AtomicBool>::default());
    writer.write_all(contents.as_bytes()).unwrap();
    let path = format!("/dev/fd/{}", reader.as_raw_fd());
    let options = ReadOptions {
        conventions: &Default::default(),
        rules: &Default::default(),
        request_column: &|_, _| ColumnRequest::Values,
    };
    let file = &list_files(&[path.into()]).unwrap()[0];
    let chunks = FileChunks::open_stream(file, options, Arc::clone(&stop)).unwrap();
    (chunks, writer, stop)
}

/// Returns whether the next chunk is a preview, and its lines joined by spaces.
fn read_chunk(chunks: &mut FileChunks) -> (bool, String) {
    let chunk = chunks.next().unwrap().unwrap();
    (
        chunk.is_preview(),
        Vec::from_iter(chunk.as_text().unwrap().lines().map(|(_, line)| line)).join(" "),
    )
}

#[test]
fn a_short_opening_is_previewed_and_then_returned_again() {
    let (mut chunks, mut writer, _) = open_pipe("x,y\n1,0\n2,");
    assert_eq!(read_chunk(&mut chunks), (true, "x,y 1,0".into()));
    writer.write_all(b"1\n").unwrap();
    assert_eq!(read_chunk(&mut chunks), (true, "x,y 1,0 2,1".into()));
    writer.write_all(b"3,1").unwrap();
    drop(writer);
    assert_eq!(read_chunk(&mut chunks), (false, "x,y 1,0 2,1 3,1".into()));
    assert!(chunks.next().is_none());
}

#[test]
fn later_rows_are_returned_when_the_pipe_is_idle_but_an_open_quote_is_not() {
    let (mut chunks, mut writer, _) = open_pipe("x,y\n1,0\n0,1\n");
    // A stream's first chunk is complete at a mebibyte.
    let writing = std::thread::spawn(move || {
        writer.write_all("1,0\n".repeat(1 << 18).as_bytes()).map(|()| writer)
    });
    let mut line_count = 0;
    while line_count < 3 + (1 << 18) {
        let (is_preview, lines) = read_chunk(&mut chunks);
        line_count += if is_preview { 0 } else { lines.split(' ').count() };
    }
    let mut writer = writing.join().unwrap().unwrap();
    writer.write_all(b"2,1\n3,\"a\n").unwrap();
    assert_eq!(read_chunk(&mut chunks), (false, "2,1".into()));
    writer.write_all(b"b\"\n").unwrap();
    assert_eq!(read_chunk(&mut chunks), (false, "3,\"a b\"".into()));
}

#[test]
fn a_stop_returns_the_complete_rows_and_drops_a_partial_one() {
    let (mut chunks, _writer, stop) = open_pipe("x,y\n1,0\n2,1\n3,");
    stop.store(true, Ordering::Relaxed);
    assert_eq!(read_chunk(&mut chunks), (false, "x,y 1,0 2,1".into()));
    assert!(chunks.next().is_none());
}
