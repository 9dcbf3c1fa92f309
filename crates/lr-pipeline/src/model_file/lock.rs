//! The lock that keeps other writers from a model file while it is being updated.
//!
//! Each save replaces the model file's inode, so the lock is on a hidden file beside it.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lr_data::Error;

use crate::output::{OutputTarget, describe_write_error};

/// An exclusive lock, which is released on drop or when the process ends.
#[derive(Debug)]
pub(crate) struct ModelLock {
    /// The model file, with symbolic links resolved.
    pub model_path: PathBuf,
    _lock_file: File,
}

impl ModelLock {
    /// Locks the model file at `path`, which need not exist. Fails if it is already locked.
    pub fn acquire(path: &Path) -> Result<Self, Error> {
        let to_error = |error| describe_write_error(path, &error);
        let OutputTarget::File(model_path) = OutputTarget::resolve(path).map_err(to_error)? else {
            let message = "a model that is updated must be a regular file";
            return Err(Error::new(&path.display().to_string(), message));
        };
        let lock_path = get_lock_path(&model_path);
        loop {
            let lock_file = open_lock_file(&lock_path).map_err(to_error)?;
            check_lock_result(path, lock_file.try_lock())?;
            // The previous holder may have removed the file between the open and the lock.
            if is_same_file(&lock_file, &lock_path).map_err(to_error)? {
                return Ok(Self { model_path, _lock_file: lock_file });
            }
        }
    }

    /// Fails if an update holds the lock of `path`, whose next checkpoint would overwrite a save.
    pub fn check_unlocked(path: &Path) -> Result<(), Error> {
        let Ok(OutputTarget::File(model_path)) = OutputTarget::resolve(path) else { return Ok(()) };
        let Ok(lock_file) = File::open(get_lock_path(&model_path)) else { return Ok(()) };
        check_lock_result(path, lock_file.try_lock_shared())
    }
}

impl Drop for ModelLock {
    fn drop(&mut self) {
        // It is still locked here. One that cannot be removed is reused by the next update.
        if cfg!(unix) {
            fs::remove_file(get_lock_path(&self.model_path)).ok();
        }
    }
}

fn get_lock_path(model_path: &Path) -> PathBuf {
    let parts = [".".as_ref(), model_path.file_name().unwrap_or_default(), ".lock".as_ref()];
    model_path.with_file_name(OsString::from_iter(parts))
}

fn open_lock_file(lock_path: &Path) -> io::Result<File> {
    // NFS locks need write access, which another user's lock file may not give.
    OpenOptions::new().append(true).create(true).open(lock_path).or_else(|error| {
        match error.kind() {
            ErrorKind::PermissionDenied => File::open(lock_path).map_err(|_| error),
            _ => Err(error),
        }
    })
}

fn check_lock_result(path: &Path, result: Result<(), TryLockError>) -> Result<(), Error> {
    let name = path.display().to_string();
    match result {
        Err(TryLockError::WouldBlock) => {
            Err(Error::new(&name, "the model is locked by another update that is still running")
                .with_hint("Wait for that update to finish, or stop it."))
        }
        Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Unsupported => {
            Err(Error::new(&name, format!("cannot lock the model: {error}")))
        }
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let get_identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        metadata => Ok(get_identity(metadata?) == get_identity(file.metadata()?)),
    }
}

/// Lock files are removed only on Unix.
#[cfg(not(unix))]
fn is_same_file(_file: &File, _path: &Path) -> io::Result<bool> {
    Ok(true)
}
