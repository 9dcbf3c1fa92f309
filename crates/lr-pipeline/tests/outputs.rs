//! What a write does to each kind of output path.
#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;

use lr_pipeline::{OutputTarget, write_atomically};
use tempfile::TempDir;

fn write_text(path: impl AsRef<Path>, text: &str) -> Result<(), lr_data::Error> {
    write_atomically(path.as_ref(), |file| file.write_all(text.as_bytes()))
}

fn get_mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn the_standard_streams_resolve_to_their_descriptors() {
    for (path, descriptor) in [("-", 1), ("/dev/stdout", 1), ("/dev/fd/1", 1), ("/dev/stderr", 2)] {
        assert_eq!(
            OutputTarget::resolve(path.as_ref()).unwrap(),
            OutputTarget::Descriptor(descriptor)
        );
    }
    assert!(matches!(OutputTarget::resolve("./-".as_ref()), Ok(OutputTarget::File(_))));
}

#[test]
fn a_descriptor_is_written_at_its_offset_and_its_file_is_kept() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("log");
    let mut log = File::create(&path).unwrap();
    log.write_all(b"first ").unwrap();
    write_text(format!("/dev/fd/{}", log.as_raw_fd()), "second ").unwrap();
    log.write_all(b"third").unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "first second third");

    let read_only = File::open(&path).unwrap();
    assert!(write_text(format!("/dev/fd/{}", read_only.as_raw_fd()), "fourth").is_err());
    assert!(write_text("/dev/fd/60000", "").unwrap_err().to_string().contains("not open"));
}

#[test]
fn dangling_symlinks_are_followed_and_the_new_file_has_the_default_mode() {
    let directory = TempDir::new().unwrap();
    let [link, target, plain, cycle] =
        ["link", "sub/target", "plain", "cycle"].map(|name| directory.path().join(name));
    fs::create_dir(directory.path().join("sub")).unwrap();
    symlink("sub/link", &link).unwrap();
    symlink("target", directory.path().join("sub/link")).unwrap();
    write_text(&link, "contents").unwrap();
    fs::write(&plain, "").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&target).unwrap(), "contents");
    assert_eq!(get_mode(&target), get_mode(&plain));

    symlink("cycle", &cycle).unwrap();
    assert!(write_text(&cycle, "").unwrap_err().to_string().contains("symbolic links"));
}

#[test]
fn an_existing_file_keeps_its_mode_and_survives_a_failed_write() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("file");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    write_text(&path, "new").unwrap();
    let fail = |file: &mut dyn Write| file.write_all(b"part").and(Err(io::Error::other("failed")));
    assert!(write_atomically(&path, fail).is_err());
    assert_eq!((fs::read_to_string(&path).unwrap(), get_mode(&path)), ("new".into(), 0o640));
}

#[test]
fn a_fifo_and_a_device_are_written_in_place() {
    let directory = TempDir::new().unwrap();
    let fifo = directory.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    std::thread::scope(|scope| {
        scope.spawn(|| write_text(&fifo, "contents").unwrap());
        assert_eq!(fs::read_to_string(&fifo).unwrap(), "contents");
    });
    assert!(fifo.metadata().unwrap().file_type().is_fifo());
    let null = Path::new("/dev/null");
    assert_eq!(OutputTarget::resolve(null).unwrap(), OutputTarget::Special(null.into()));
}
