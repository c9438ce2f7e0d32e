//! The parts of Redis that grabs bypass. One failed call is enough to open the breaker for its
//! part, since the direct path is as safe as the gate.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grabd_core::PoolId;
use grabd_gate::{Error, Gate, Scope};
use parking_lot::RwLock;
use tokio::sync::Notify;

/// What the breaker can be open for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    All,
    /// One server of a Cluster.
    Shard(String),
    Pool(PoolId),
}

impl Part {
    /// The part that has failed, if a call for the pool got this error.
    pub fn of(pool: &PoolId, error: &Error) -> Self {
        match &error.scope {
            Scope::All => Self::All,
            Scope::Shard(server) => Self::Shard(server.clone()),
            Scope::Moving | Scope::Damaged => Self::Pool(pool.clone()),
        }
    }
}

#[derive(Default)]
pub(super) struct Breaker {
    /// Whether there is any fault, so that grabs take no lock while all is well.
    open: AtomicBool,
    state: RwLock<State>,
    opened: Notify,
}

#[derive(Default)]
struct State {
    /// Each failed part, and whether its keys must be reset.
    faults: BTreeMap<Part, bool>,
    /// Faults that recovery has yet to hear of, each with the pool whose call failed.
    new: Vec<(Part, PoolId)>,
}

impl Breaker {
    pub fn is_open(&self) -> bool {
        self.open.load(Relaxed)
    }

    pub fn is_open_for(&self, part: &Part) -> bool {
        self.is_open() && self.state.read().faults.contains_key(part)
    }

    /// Whether the pool, or the server that has it, has failed.
    pub fn bypasses(&self, pool: &PoolId, gate: &dyn Gate) -> bool {
        self.is_open()
            && (self.bypasses_server(pool, gate) || self.is_open_for(&Part::Pool(pool.clone())))
    }

    pub fn bypasses_server(&self, pool: &PoolId, gate: &dyn Gate) -> bool {
        self.is_open_for(&Part::All)
            || gate.shard(pool).is_some_and(|server| self.is_open_for(&Part::Shard(server)))
    }

    /// Opens it for the part that a call for the pool has shown to be at fault, with one warning.
    pub fn open(&self, pool: &PoolId, error: &Error) {
        let (part, damaged) = (Part::of(pool, error), error.scope == Scope::Damaged);
        let mut state = self.state.write();
        match state.faults.entry(part.clone()) {
            Entry::Occupied(mut known) => return *known.get_mut() |= damaged,
            Entry::Vacant(place) => place.insert(damaged),
        };
        state.new.push((part.clone(), pool.clone()));
        self.open.store(true, Relaxed);
        drop(state);
        self.opened.notify_one();
        match part {
            Part::All => tracing::warn!(%error, "Redis is down: grabs take the direct path"),
            Part::Shard(server) => {
                tracing::warn!(%server, %error, "a Redis server is down: grabs in its pools take the direct path");
            }
            Part::Pool(pool) => {
                tracing::warn!(%pool, %error, "a pool's keys in Redis are unusable: its grabs take the direct path");
            }
        }
    }

    /// Waits for faults, and gives each once, with a pool that shows it.
    pub async fn new_faults(&self) -> Vec<(Part, PoolId)> {
        self.opened.notified().await;
        std::mem::take(&mut self.state.write().new)
    }

    /// Whether a call has found the part's keys damaged since they were last reset.
    pub fn is_damaged(&self, part: &Part) -> bool {
        self.state.read().faults.get(part) == Some(&true)
    }

    pub fn note_reset(&self, part: &Part) {
        self.state.write().faults.entry(part.clone()).and_modify(|damaged| *damaged = false);
    }

    pub fn close(&self, part: &Part) {
        let mut state = self.state.write();
        state.faults.remove(part);
        self.open.store(!state.faults.is_empty(), Relaxed);
    }
}
