//! Thread-local settings that last for one call.

use std::cell::Cell;
use std::thread::LocalKey;

/// Runs `work` with `key` set to `value`, and restores the previous value even after a panic.
pub fn with_local<T, R>(
    key: &'static LocalKey<Cell<Option<T>>>,
    value: Option<T>,
    work: impl FnOnce() -> R,
) -> R {
    struct RestoreGuard<T: 'static>(&'static LocalKey<Cell<Option<T>>>, Option<T>);
    impl<T> Drop for RestoreGuard<T> {
        fn drop(&mut self) {
            self.0.set(self.1.take());
        }
    }
    let _guard = RestoreGuard(key, key.replace(value));
    work()
}
