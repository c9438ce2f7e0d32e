//! Tells feeds, sinks and long polls when a pool's position moves.

use foldhash::HashMap;
use grabd_core::{PoolId, Position};
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Watchers {
    heads: HashMap<PoolId, watch::Sender<Position>>,
    /// Counts moves of any pool.
    moves: watch::Sender<u64>,
}

impl Watchers {
    /// A pool's position. The channel closes if the pool is forgotten.
    pub fn watch(&self, pool: &PoolId) -> Option<watch::Receiver<Position>> {
        self.heads.get(pool).map(watch::Sender::subscribe)
    }

    pub fn watch_all(&self) -> watch::Receiver<u64> {
        self.moves.subscribe()
    }

    pub(super) fn moved(&mut self, pool: &PoolId, to: Position) {
        self.heads.entry(pool.clone()).or_default().send_replace(to);
        self.moves.send_modify(|count| *count += 1);
    }

    pub(super) fn forget(&mut self, pool: &PoolId) {
        self.heads.remove(pool);
    }
}
