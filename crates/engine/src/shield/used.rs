//! Tells the cached rows that are in use from those that only take up memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether a row has been read or written since the cache was last cleared out. A new one has.
#[derive(Default)]
pub(super) struct Used {
    idle: AtomicBool,
}

impl Used {
    pub fn note(&self) {
        // A crowd then only reads the flag, and each core keeps its copy.
        if self.idle.load(Relaxed) {
            self.idle.store(false, Relaxed);
        }
    }

    /// Whether it has been used since this was last asked.
    pub fn take(&self) -> bool {
        !self.idle.swap(true, Relaxed)
    }
}
