//! The pools that the cache has. One that is in use is **followed**: the poll keeps it current. The
//! others are **dormant**: they cost nothing but memory, and a guarded write can still use their rows.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use grabd_core::{Pool, PoolId, Position};
use tokio::sync::watch;
use tokio::time::Instant;

use super::cache::Epoch;
use super::shortcut::Shortcut;
use crate::Bounds;

/// How far a refusal may be behind. It binds a sole writer too, whose own
/// commit can be visible long before its answer comes.
pub(super) const FRESH: Duration = Duration::from_millis(250);
/// The poll passes over a pool that a transaction or its owner has confirmed this recently.
const JUST_SEEN: Duration = Duration::from_millis(20);

/// A pool that the cache has.
pub(super) struct Known {
    pub pool: Pool,
    pub epoch: Epoch,
    pub fresh_until: Option<Instant>,
    /// Until then, another node is taken to be writing to it too.
    pub shared_until: Option<Instant>,
    pub shortcut: Shortcut,
    /// It has been asked about since the last poll.
    asked: AtomicBool,
    /// Its place in the line of dormant pools, if it is one.
    dormant: Option<u64>,
    /// Tells feeds, sinks and long polls when it moves. It closes if the pool is forgotten.
    watchers: Option<watch::Sender<Position>>,
}

impl Known {
    /// Whether the ledger has confirmed the cached position recently enough to refuse grabs by it.
    pub fn is_current(&self) -> bool {
        self.fresh_until.is_some_and(|until| Instant::now() < until)
    }

    pub fn is_followed(&self) -> bool {
        self.dormant.is_none()
    }

    /// Keeps a followed pool followed.
    pub fn ask(&self) {
        // A crowd then only reads the flag, and each core keeps its copy.
        if !self.asked.load(Relaxed) {
            self.asked.store(true, Relaxed);
        }
    }

    pub fn watch(&mut self) -> watch::Receiver<Position> {
        self.ask();
        self.watchers.get_or_insert_with(|| watch::Sender::new(self.pool.position)).subscribe()
    }

    pub fn tell_watchers(&self) {
        self.watchers.as_ref().map(|watchers| watchers.send_replace(self.pool.position));
    }

    fn is_watched(&self) -> bool {
        self.watchers.as_ref().is_some_and(|watchers| watchers.receiver_count() > 0)
    }
}

pub(super) struct Pools {
    known: HashMap<PoolId, Known>,
    /// Each with when it was last asked about.
    followed: BTreeMap<PoolId, Instant>,
    /// Longest dormant first.
    dormant: BTreeMap<u64, PoolId>,
    /// Gives out epochs, and places in that line.
    counter: u64,
    /// The epochs that have ended, whose orders may still be cached.
    dropped: HashSet<Epoch>,
    bounds: Bounds,
}

impl Pools {
    pub fn new(bounds: &Bounds) -> Self {
        let (known, followed, dormant, dropped) = Default::default();
        Self { known, followed, dormant, dropped, counter: 0, bounds: *bounds }
    }

    pub fn get(&self, id: &PoolId) -> Option<&Known> {
        self.known.get(id)
    }

    pub fn get_mut(&mut self, id: &PoolId) -> Option<&mut Known> {
        self.known.get_mut(id)
    }

    pub fn followed(&self) -> impl ExactSizeIterator<Item = &PoolId> {
        self.followed.keys()
    }

    /// Gives the pool a new epoch at this row, which leaves behind all that was cached of it.
    pub fn start_over(&mut self, pool: Pool) -> Epoch {
        self.counter += 1;
        let (id, epoch) = (pool.id.clone(), self.counter);
        if let Some(known) = self.known.get_mut(&id) {
            self.dropped.insert(known.epoch);
            (known.pool, known.epoch, known.fresh_until) = (pool, epoch, None);
            known.tell_watchers();
        } else {
            let (fresh_until, shared_until, shortcut, asked, dormant, watchers) =
                Default::default();
            let known = Known {
                pool,
                epoch,
                fresh_until,
                shared_until,
                shortcut,
                asked,
                dormant,
                watchers,
            };
            self.followed.insert(id.clone(), Instant::now());
            self.known.insert(id, known);
        }
        epoch
    }

    /// Follows the pool again, if it was dormant.
    pub fn wake(&mut self, id: &PoolId) {
        if let Some(place) = self.known.get_mut(id).and_then(|known| known.dormant.take()) {
            self.dormant.remove(&place);
            self.followed.insert(id.clone(), Instant::now());
        }
    }

    pub fn remove(&mut self, id: &PoolId) {
        self.followed.remove(id);
        if let Some(known) = self.known.remove(id) {
            known.dormant.map(|place| self.dormant.remove(&place));
            self.dropped.insert(known.epoch);
        }
    }

    /// Lets the pools that are no longer in use go dormant.
    pub fn review(&mut self) {
        let (now, mut unwatched) = (Instant::now(), Vec::new());
        for (id, asked_at) in &mut self.followed {
            let Some(known) = self.known.get_mut(id) else { continue };
            if std::mem::take(known.asked.get_mut()) || known.is_watched() {
                *asked_at = now;
            }
            unwatched.extend((!known.is_watched()).then(|| (*asked_at, id.clone())));
        }
        let excess = unwatched.len().saturating_sub(self.bounds.followed_pools);
        if excess > 0 {
            unwatched.select_nth_unstable(excess);
        }
        for (index, (asked_at, id)) in unwatched.into_iter().enumerate() {
            if index < excess || now - asked_at > self.bounds.follow_for {
                self.put_to_sleep(id);
            }
        }
    }

    /// The epochs that have ended. A few are not worth a pass over the cache, unless one is due.
    pub fn take_dropped(&mut self, is_due: bool) -> Option<HashSet<Epoch>> {
        let most = if is_due { 0 } else { self.bounds.dormant_pools / 4 };
        (self.dropped.len() > most).then(|| std::mem::take(&mut self.dropped))
    }

    /// The followed pools of some kind that need a poll.
    pub fn to_poll(&self, is_wanted: impl Fn(&PoolId) -> bool) -> Vec<PoolId> {
        let just_seen = Some(Instant::now() + FRESH - JUST_SEEN);
        let needs_poll = |id: &&PoolId| is_wanted(id) && self.known[*id].fresh_until < just_seen;
        self.followed.keys().filter(needs_poll).cloned().collect()
    }

    fn put_to_sleep(&mut self, id: PoolId) {
        self.counter += 1;
        self.followed.remove(&id);
        if let Some(known) = self.known.get_mut(&id) {
            (known.dormant, known.watchers) = (Some(self.counter), None);
            self.dormant.insert(self.counter, id);
        }
        if self.dormant.len() > self.bounds.dormant_pools
            && let Some((_, oldest)) = self.dormant.pop_first()
        {
            self.dropped.extend(self.known.remove(&oldest).map(|known| known.epoch));
        }
    }
}
