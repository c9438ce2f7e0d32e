//! A bounded copy of ledger rows, each pool's as of one position. Commits apply strictly in order,
//! and a pool that can't be brought up to date that way starts over with nothing cached.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use grabd_core::{Commit, Event, Order, OrderId, Pool, PoolId, Position, Time, WorkerId};
use tokio::time::Instant;

use super::orders::{self, BySize, Cached, Orders};
use super::tail::Tail;
use super::watchers::Watchers;
use super::workers::Workers;
use crate::Bounds;

/// How far a refusal may be behind. It binds a sole writer too, whose own
/// commit can be visible long before its answer comes.
const FRESH: Duration = Duration::from_millis(250);

/// A number for each start of each pool in the cache. Rows are cached under it, so a pool that starts
/// over leaves its old ones behind.
pub(super) type Epoch = u64;

/// A pool that the cache has.
pub(super) struct Known {
    pub pool: Pool,
    pub epoch: Epoch,
    fresh_until: Option<Instant>,
    /// This node's last transaction found the pool where the cache had it, so the next may too.
    pub sole_writer: bool,
}

impl Known {
    /// Whether the ledger has confirmed the cached position recently enough to refuse grabs by it.
    pub fn is_current(&self) -> bool {
        self.fresh_until.is_some_and(|until| Instant::now() < until)
    }
}

/// What one look at the ledger showed of a pool.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub id: &'a PoolId,
    /// The cache's position from before the ledger was asked, and when that was.
    pub known: Option<Position>,
    pub asked: Instant,
    pub head: Position,
    /// Commits on the way from `known` to `head`.
    pub commits: &'a [Arc<Commit>],
    /// The pool's row at `head`, to start over from if the commits don't lead there.
    pub row: Option<&'a Pool>,
}

pub(crate) struct Cache {
    pools: HashMap<PoolId, Known>,
    orders: Orders,
    pub(super) workers: Workers,
    tail: Tail,
    epochs: Epoch,
    pub watchers: Watchers,
}

impl Cache {
    pub(super) fn new(bounds: &Bounds) -> Self {
        Self {
            pools: HashMap::default(),
            orders: Orders::with_weighter(bounds.cached_orders, BySize),
            workers: Workers::new(bounds.cached_workers),
            tail: Tail::new(bounds.cached_events),
            epochs: 0,
            watchers: Watchers::default(),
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

    /// Brings the pool up to what was seen, calling back with each event. False if that
    /// can't be done without the pool's row.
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
        self.watchers.moved(&pool.id, pool.position);
        let known = Known { pool, epoch: self.epochs, fresh_until: None, sole_writer: false };
        self.pools.insert(known.pool.id.clone(), known);
    }

    /// Drops a pool, unless it has moved on from where it was known to be.
    pub fn forget(&mut self, id: &PoolId, known: Option<Position>) {
        if self.position(id) == known {
            self.pools.remove(id);
            self.watchers.forget(id);
        }
    }

    /// Stops trusting a pool's rows until the next sighting, after a commit that may have happened.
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
                self.workers.put(known.epoch, worker, commit.at);
            }
            orders::apply(&mut self.orders, known.epoch, event);
            each(event);
        }
        self.tail.push(known.epoch, commit.clone());
        self.watchers.moved(id, commit.to);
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
