//! The cache's workers: those that events have named lately.

use grabd_core::{Time, Worker, WorkerId};
use quick_cache::unsync::Cache;

use super::cache::Epoch;
use super::used::Used;

pub(super) struct Workers {
    rows: Cache<(Epoch, WorkerId), (Worker, Used)>,
    /// When each block ends. They are kept apart, so that a crowd of winners does not push them out.
    blocked: Cache<(Epoch, WorkerId), Time>,
}

impl Workers {
    pub fn new(capacity: usize) -> Self {
        Self { rows: Cache::new(capacity), blocked: Cache::new(capacity) }
    }

    pub fn get(&self, epoch: Epoch, id: &WorkerId) -> Option<&Worker> {
        self.rows.get(&(epoch, id.clone())).inspect(|it| it.1.note()).map(|it| &it.0)
    }

    /// Drops the rows that were not used since the last call. Blocks stay.
    pub fn drop_unused(&mut self) {
        self.rows.retain(|_, it| it.1.take());
    }

    /// The end of the worker's block, if it is known to be blocked. The ledger refuses those that are not known.
    pub fn block(&self, epoch: Epoch, worker: &WorkerId, now: Time) -> Option<Time> {
        if self.blocked.is_empty() {
            return None;
        }
        self.blocked.get(&(epoch, worker.clone())).copied().filter(|until| now < *until)
    }

    /// Stores a worker as an event at that time left it.
    pub fn put(&mut self, epoch: Epoch, worker: &Worker, at: Time) {
        let key = (epoch, worker.id.clone());
        if worker.is_blocked(at) {
            self.blocked.insert(key.clone(), worker.unblocked_at());
        } else if !self.blocked.is_empty() {
            self.blocked.remove(&key);
        }
        self.rows.insert(key, (worker.clone(), Used::default()));
    }
}
