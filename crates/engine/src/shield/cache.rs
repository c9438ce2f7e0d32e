//! A bounded copy of ledger rows, each pool's as of one position. Commits apply strictly in order,
//! and a pool that can't be brought up to date that way starts over with nothing cached.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{
    Commit, Event, Order, OrderId, Outcome, Pool, PoolId, Position, Seat, Time, Verdict, Worker,
    WorkerId,
};
use tokio::sync::watch;
use tokio::time::Instant;

use super::claims::Claims;
use super::orders::{self, BySize, Cached, Orders};
use super::pools::{FRESH, Known, Pools};
use super::seats::{Seated, Seats};
use super::shortcut::Traffic;
use super::tail::Tail;
use super::workers::Workers;
use crate::Bounds;

/// How long a pool's transactions take its lock, once another node has written between two of them.
const SHARED: Duration = Duration::from_millis(250);

/// A number for each start of each pool in the cache. Rows are cached under it, so a pool that starts
/// over leaves its old ones behind.
pub(super) type Epoch = u64;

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
    pub(super) pools: Pools,
    pub(super) orders: Orders,
    pub(super) workers: Workers,
    pub(super) claims: Claims,
    tail: Tail,
    /// The most seats that a look at an order loads.
    pub(super) look: u32,
    keep_for: Duration,
    /// When it last dropped its unused rows.
    cleared_at: Instant,
}

impl Cache {
    pub(super) fn new(bounds: &Bounds) -> Self {
        Self {
            pools: Pools::new(bounds),
            orders: Orders::with_weighter(bounds.cached_orders, BySize),
            workers: Workers::new(bounds.cached_workers),
            claims: Claims::new(bounds.cached_claims),
            tail: Tail::new(bounds.cached_events),
            look: bounds.rules.look,
            keep_for: bounds.keep_for,
            cleared_at: Instant::now(),
        }
    }

    pub fn pool(&self, id: &PoolId) -> Option<&Pool> {
        self.pools.get(id).map(|known| &known.pool)
    }

    /// Where the cache has the pool. A dormant one may have moved on long ago.
    pub fn position(&self, id: &PoolId) -> Option<Position> {
        self.pool(id).map(|pool| pool.position)
    }

    pub fn is_current(&self, id: &PoolId) -> bool {
        self.pools.get(id).is_some_and(Known::is_current)
    }

    /// Its position, only if the pool is followed.
    pub fn head(&self, id: &PoolId) -> Option<Position> {
        self.followed_pool(id).map(|known| known.pool.position)
    }

    fn followed_pool(&self, id: &PoolId) -> Option<&Known> {
        self.pools.get(id).filter(|known| known.is_followed())
    }

    /// In id order.
    pub fn followed(&self) -> impl ExactSizeIterator<Item = &PoolId> {
        self.pools.followed()
    }

    /// Lets the pools that are no longer in use go dormant, and now and then drops unused rows.
    pub fn review(&mut self) {
        self.pools.review();
        let is_due = self.cleared_at.elapsed() >= self.keep_for;
        if let Some(dropped) = self.pools.take_dropped(is_due) {
            self.orders.retain(|(epoch, _), _| !dropped.contains(epoch));
        }
        if is_due {
            self.cleared_at = Instant::now();
            orders::drop_unused(&mut self.orders);
            self.workers.drop_unused();
            self.claims.drop_unused();
        }
    }

    /// The followed pools of some kind that need a poll.
    pub fn to_poll(&self, is_wanted: impl Fn(&PoolId) -> bool) -> Vec<PoolId> {
        self.pools.to_poll(is_wanted)
    }

    /// Keeps a followed pool followed.
    pub fn ask(&self, id: &PoolId) {
        self.pools.get(id).into_iter().for_each(Known::ask);
    }

    /// A followed pool's position. It stays followed for as long as this is kept.
    pub fn watch(&mut self, id: &PoolId) -> Option<watch::Receiver<Position>> {
        self.pools.get_mut(id).filter(|known| known.is_followed()).map(Known::watch)
    }

    /// The commits from a position to a followed pool's head, if they are all still in memory. With
    /// no position, all that are.
    pub fn since(&self, id: &PoolId, position: Option<Position>) -> Option<Vec<Arc<Commit>>> {
        let known = self.followed_pool(id)?;
        if position == Some(known.pool.position) {
            return Some(Vec::new());
        }
        self.tail.since(known.epoch, position)
    }

    pub(super) fn order(&self, epoch: Epoch, id: &OrderId) -> Option<&Cached> {
        self.orders.get(&(epoch, id.clone())).inspect(|cached| cached.used.note())
    }

    /// Brings the pool up to what was seen, calling back with each event, and follows it from there.
    /// False if that can't be done without the pool's row.
    pub(super) fn sight(&mut self, sighting: &Sighting, mut each: impl FnMut(&Event)) -> bool {
        let Sighting { id, known, asked, head, commits, row } = *sighting;
        commits.iter().for_each(|commit| self.apply(id, commit, &mut each));
        // Being ahead is fine if we moved on meanwhile. If we didn't, the ledger went back.
        let arrived = self
            .position(id)
            .is_some_and(|now| now == head || (now.seq > head.seq && Some(now) != known));
        match row {
            _ if arrived => {}
            Some(row) => self.start_over(row, commits),
            None => return false,
        }
        self.pools.wake(id);
        if let Some(known) = self.pools.get_mut(id) {
            known.fresh_until = known.fresh_until.max(Some(asked + FRESH));
            // A write with no event changes only the row's time.
            if let Some(row) = row.filter(|row| row.position == known.pool.position) {
                known.pool.at = row.at;
            }
        }
        true
    }

    /// The commits are kept for whatever follows the log, if they lead to the row.
    fn start_over(&mut self, row: &Pool, commits: &[Arc<Commit>]) {
        let epoch = self.pools.start_over(row.clone());
        let starts = commits.iter().skip(1).map(|commit| commit.from).chain([row.position]);
        if commits.iter().map(|commit| commit.to).eq(starts) {
            commits.iter().for_each(|commit| self.tail.push(epoch, commit.clone()));
        }
    }

    /// Drops a pool, unless it has moved on from where it was known to be.
    pub fn forget(&mut self, id: &PoolId, known: Option<Position>) {
        if self.position(id) == known {
            self.pools.remove(id);
        }
    }

    /// Stops trusting a pool's rows until the next sighting, after a commit that may have happened.
    pub fn doubt(&mut self, id: &PoolId) {
        self.pools.get_mut(id).into_iter().for_each(|known| known.fresh_until = None);
    }

    /// Notes that another node writes to the pool too, so that a guard is likely to fail.
    pub fn share(&mut self, id: &PoolId) {
        if let Some(known) = self.pools.get_mut(id) {
            known.shared_until = Some(Instant::now() + SHARED);
        }
    }

    pub fn note_traffic(&mut self, id: &PoolId, traffic: Traffic) {
        self.pools.get_mut(id).into_iter().for_each(|known| known.shortcut.note(traffic));
    }

    pub fn is_shared(&self, id: &PoolId) -> bool {
        self.pools.get(id).is_some_and(|known| known.shared_until > Some(Instant::now()))
    }

    /// Caches the rows that looks have found.
    pub fn learn<'a>(&mut self, id: &PoolId, verdicts: impl IntoIterator<Item = &'a Verdict>) {
        for verdict in verdicts {
            match verdict {
                Ok(Outcome::Seen { at, order, seated }) => {
                    self.learn_order(id, *at, order, seated.as_deref())
                }
                Ok(Outcome::SeenWorker { at, worker }) => self.learn_worker(id, *at, worker),
                Ok(Outcome::Wanted(wanted)) => {
                    wanted.busy.iter().for_each(|it| self.learn_worker(id, wanted.at, it))
                }
                _ => {}
            }
        }
    }

    /// Caches an order as read at a position, with the events that have passed it by since.
    fn learn_order(&mut self, id: &PoolId, at: Position, order: &Order, seated: Option<&[Seat]>) {
        let (Some(known), Some(later)) = (self.pools.get(id), self.since(id, Some(at))) else {
            return;
        };
        let key = (known.epoch, order.state.id.clone());
        if self.orders.peek(&key).is_some_and(|it| it.seats.are_known() || seated.is_none()) {
            return;
        }
        let seats = seated.map_or(Seats::Unknown, |seats| Seats::of(seats, &order.terms));
        self.orders.insert(key.clone(), Cached::new(order.clone(), seats));
        for event in later.iter().flat_map(|commit| &commit.events) {
            if event.order.as_ref().is_some_and(|order| order.id == key.1) {
                orders::apply(&mut self.orders, key.0, event);
            }
        }
    }

    /// The same for a worker.
    fn learn_worker(&mut self, id: &PoolId, at: Position, worker: &Worker) {
        let (Some(known), Some(later)) = (self.pools.get(id), self.since(id, Some(at))) else {
            return;
        };
        let mut changed =
            later.iter().flat_map(|commit| &commit.events).filter_map(|it| it.worker.as_ref());
        let latest = changed.rfind(|it| it.id == worker.id).unwrap_or(worker);
        self.workers.put(known.epoch, latest, known.pool.at);
    }

    /// A worker's row, if the cache has it and is known to be current.
    pub fn current_worker(&self, pool: &PoolId, worker: &WorkerId) -> Option<&Worker> {
        self.workers.get(self.pools.get(pool).filter(|known| known.is_current())?.epoch, worker)
    }

    pub fn has_worker(&self, pool: &PoolId, worker: &WorkerId) -> bool {
        self.pools.get(pool).is_some_and(|known| self.workers.get(known.epoch, worker).is_some())
    }

    /// An order of a pool that the cache has, however long ago that was confirmed.
    pub fn any_order(&self, pool: &PoolId, order: &OrderId) -> Option<&Order> {
        self.order(self.pools.get(pool)?.epoch, order).map(|cached| &cached.order)
    }

    /// Begins to note who comes to a cached order and who goes, for [`Cache::seats_loaded`].
    pub fn load_seats(&mut self, id: &PoolId, order: &OrderId) {
        self.with_seats(id, order, |seats| *seats = Seats::Loading(Default::default()));
    }

    /// Takes in the workers that were read since. The cache must be past the last of those reads.
    pub fn seats_loaded(&mut self, id: &PoolId, order: &OrderId, seated: Seated) {
        self.with_seats(id, order, |seats| seats.loaded(seated));
    }

    fn with_seats(&mut self, id: &PoolId, order: &OrderId, change: impl FnOnce(&mut Seats)) {
        let Some(key) = self.pools.get(id).map(|known| (known.epoch, order.clone())) else {
            return;
        };
        if let Some(mut cached) = self.orders.peek_mut(&key) {
            change(&mut cached.seats);
        }
        orders::evict_for(&mut self.orders, &key);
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
            if let Some(claim) = &event.claim {
                self.claims.put(known.epoch, claim);
            }
            orders::apply(&mut self.orders, known.epoch, event);
            each(event);
        }
        self.tail.push(known.epoch, commit.clone());
        known.tell_watchers();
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pool_that_starts_over_or_is_forgotten_leaves_no_open_orders_behind() {
        let mut cache = Cache::new(&Bounds { keep_for: Duration::ZERO, ..Bounds::default() });
        let state = json!({"id": "o", "seq": 1, "born": 1, "rev": 1, "published_at": 0,
                           "digest": 0, "slots": 1, "held": 0});
        let state = serde_json::from_str(&state.to_string()).unwrap();
        let order = Order { state, terms: Arc::default() };
        let pool = blank(&"p".parse().unwrap());
        for _ in 0..3 {
            cache.start_over(&pool, &[]);
            cache.learn_order(&pool.id, pool.position, &order, None);
            (0..3).for_each(|_| cache.review());
            assert_eq!(cache.orders.len(), 1);
        }
        cache.forget(&pool.id, Some(pool.position));
        cache.review();
        assert_eq!(cache.orders.len(), 0);
    }
}
