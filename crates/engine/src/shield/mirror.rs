//! A bounded copy of ledger rows, each pool's as of one position. Commits apply strictly in order,
//! and a pool that can't be brought up to date that way starts over with nothing cached.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use grabd_core::{Commit, Event, Order, OrderId, Pool, PoolId, Position, Time, Worker, WorkerId};
use quick_cache::unsync::Cache;
use tokio::sync::watch;
use tokio::time::Instant;

use super::orders::{self, BySize, Cached, Orders};
use super::tail::Tail;
use crate::Bounds;

/// The contract's bound on how far a refusal may be behind. It binds a sole writer too, whose own
/// commit can be visible long before its answer comes.
const FRESH: Duration = Duration::from_millis(250);

/// Changes whenever a pool starts over, which orphans its cached rows.
pub(super) type Epoch = u64;

pub(super) struct Known {
    pub pool: Pool,
    pub epoch: Epoch,
    pub fresh_until: Option<Instant>,
    /// This node's last transaction found the pool where the mirror had it, so the next may too.
    pub sole_writer: bool,
    head: watch::Sender<Position>,
}

/// What one look at the ledger showed of a pool.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub id: &'a PoolId,
    /// The mirror's position from before the ledger was asked, and when that was.
    pub known: Option<Position>,
    pub asked: Instant,
    pub head: Position,
    /// Commits on the way from `known` to `head`.
    pub commits: &'a [Arc<Commit>],
    /// The pool's row at `head`, to start over from if the commits don't lead there.
    pub row: Option<&'a Pool>,
}

pub(crate) struct Mirror {
    pools: HashMap<PoolId, Known>,
    orders: Orders,
    workers: Cache<(Epoch, WorkerId), Worker>,
    /// Apart from the others, so that a crowd of winners does not push them out.
    blocked: Cache<(Epoch, WorkerId), Time>,
    tail: Tail,
    epochs: Epoch,
    /// Counts changes to any pool.
    changes: watch::Sender<u64>,
}

impl Mirror {
    pub(super) fn new(bounds: &Bounds) -> Self {
        Self {
            pools: HashMap::default(),
            orders: Cache::with_weighter(bounds.cached_orders, BySize),
            workers: Cache::new(bounds.cached_workers),
            blocked: Cache::new(bounds.cached_workers),
            tail: Tail::new(bounds.cached_events),
            epochs: 0,
            changes: watch::Sender::new(0),
        }
    }

    pub fn pool(&self, id: &PoolId) -> Option<&Pool> {
        self.pools.get(id).map(|known| &known.pool)
    }

    pub fn position(&self, id: &PoolId) -> Option<Position> {
        self.pool(id).map(|pool| pool.position)
    }

    pub fn positions(&self) -> Vec<(PoolId, Position)> {
        self.pools.iter().map(|(id, known)| (id.clone(), known.pool.position)).collect()
    }

    pub fn watch(&self, id: &PoolId) -> Option<watch::Receiver<Position>> {
        self.pools.get(id).map(|known| known.head.subscribe())
    }

    pub fn watch_all(&self) -> watch::Receiver<u64> {
        self.changes.subscribe()
    }

    /// The commits from a position to the head, if they are all still in memory. With no position,
    /// all that are.
    pub fn since(&self, id: &PoolId, position: Option<Position>) -> Option<Vec<Arc<Commit>>> {
        let known = self.pools.get(id)?;
        if position == Some(known.pool.position) {
            return Some(Vec::new());
        }
        self.tail.since(known.epoch, position)
    }

    pub(super) fn known(&self, id: &PoolId) -> Option<&Known> {
        self.pools.get(id)
    }

    pub(super) fn order(&self, epoch: Epoch, id: &OrderId) -> Option<&Cached> {
        self.orders.get(&(epoch, id.clone()))
    }

    pub(super) fn worker(&self, epoch: Epoch, id: &WorkerId) -> Option<&Worker> {
        self.workers.get(&(epoch, id.clone()))
    }

    /// False also for a blocked worker of whom this node has seen no event.
    pub(super) fn is_blocked(&self, epoch: Epoch, worker: &WorkerId, now: Time) -> bool {
        !self.blocked.is_empty()
            && self.blocked.get(&(epoch, worker.clone())).is_some_and(|until| now < *until)
    }

    /// Brings the pool up to what was seen, calling back with each event. False if that takes its row.
    pub(super) fn sight(&mut self, sighting: &Sighting, mut each: impl FnMut(&Event)) -> bool {
        let Sighting { id, known, asked, head, commits, row } = *sighting;
        commits.iter().for_each(|commit| self.apply(id, commit, &mut each));
        // Being ahead is fine if we moved on meanwhile. If we didn't, the ledger went back.
        let arrived = self
            .position(id)
            .is_some_and(|now| now == head || (now.seq > head.seq && Some(now) != known));
        match row {
            _ if arrived => {}
            Some(row) => self.start_over(row.clone()),
            None => return false,
        }
        if let Some(known) = self.pools.get_mut(id) {
            known.fresh_until = known.fresh_until.max(Some(asked + FRESH));
        }
        true
    }

    /// Starts a pool that we don't know from before its first event.
    pub fn begin(&mut self, id: &PoolId) {
        if !self.pools.contains_key(id) {
            self.start_over(blank(id));
        }
    }

    fn start_over(&mut self, pool: Pool) {
        self.epochs += 1;
        let head = self.pools.remove(&pool.id).map_or_else(watch::Sender::default, |old| old.head);
        head.send_replace(pool.position);
        self.changes.send_modify(|count| *count += 1);
        let known = Known { pool, epoch: self.epochs, fresh_until: None, sole_writer: false, head };
        self.pools.insert(known.pool.id.clone(), known);
    }

    /// For a pool of which the ledger has no row, unless we have moved on since we asked.
    pub fn forget(&mut self, id: &PoolId, known: Option<Position>) {
        if self.position(id) == known {
            self.pools.remove(id);
        }
    }

    /// After a commit that may or may not have happened.
    pub fn doubt(&mut self, id: &PoolId) {
        if let Some(known) = self.pools.get_mut(id) {
            (known.fresh_until, known.sole_writer) = (None, false);
        }
    }

    pub fn set_sole_writer(&mut self, id: &PoolId, sole_writer: bool) {
        if let Some(known) = self.pools.get_mut(id) {
            known.sole_writer = sole_writer;
        }
    }

    /// Caches an order as read at a position. Events that came meanwhile passed it by, so it is
    /// taken only if there were none.
    pub fn learn(
        &mut self,
        id: &PoolId,
        at: Position,
        order: Order,
        seated: Option<Vec<WorkerId>>,
    ) {
        let Some(known) = self.pools.get(id).filter(|known| known.pool.position == at) else {
            return;
        };
        let key = (known.epoch, order.state.id.clone());
        if self.orders.peek(&key).is_none_or(|cached| cached.seated.is_none()) {
            self.orders.insert(key, Cached { order, seated: seated.map(HashSet::from_iter) });
        }
    }

    pub(super) fn apply(
        &mut self,
        id: &PoolId,
        commit: &Arc<Commit>,
        mut each: impl FnMut(&Event),
    ) {
        let Some(known) = self.pools.get_mut(id).filter(|known| known.pool.position == commit.from)
        else {
            return;
        };
        (known.pool.position, known.pool.at) = (commit.to, commit.at);
        for event in &commit.events {
            if let Some(settings) = &event.settings {
                (known.pool.settings, known.pool.rev) = (settings.clone(), event.seq);
            }
            if let Some(worker) = &event.worker {
                let key = (known.epoch, worker.id.clone());
                if worker.is_blocked(commit.at) {
                    self.blocked.insert(key.clone(), worker.unblocked_at());
                } else if !self.blocked.is_empty() {
                    self.blocked.remove(&key);
                }
                self.workers.insert(key, worker.clone());
            }
            orders::apply(&mut self.orders, known.epoch, event);
            each(event);
        }
        self.tail.push(known.epoch, commit.clone());
        known.head.send_replace(commit.to);
        self.changes.send_modify(|count| *count += 1);
    }
}

/// A pool before its first event.
pub(crate) fn blank(id: &PoolId) -> Pool {
    Pool {
        id: id.clone(),
        position: Position::default(),
        at: Time::default(),
        rev: 0,
        settings: Arc::default(),
    }
}
