//! The shield refuses losers from memory. As many grabs go on as there are free slots, and their
//! rivals wait for them.
//!
//! It joins the [`cache`] of the ledger's rows and the [`races`] that are under way. [`screening`]
//! reads both to judge a grab. Each has a sharded lock, the cache's is taken first, and a loser
//! takes both only to read.

mod cache;
mod claims;
mod guard;
mod orders;
mod pools;
mod races;
mod recall;
mod screening;
mod seats;
mod shortcut;
mod tail;
mod used;
mod workers;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};

use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::ShardedLock;
use grabd_core::{Commit, Grab, Order, OrderId, Pool, PoolId, Refusal, Time};
use tokio::sync::oneshot;

pub(crate) use self::cache::{Cache, Sighting, blank};
pub(crate) use self::guard::RaceGuard;
use self::races::{Races, Role, Shards};
pub(crate) use self::seats::Seated;
pub(crate) use self::shortcut::Traffic;
use crate::Bounds;

pub(crate) struct Shield {
    cache: ShardedLock<Cache>,
    races: Shards,
    refusals: CachePadded<AtomicUsize>,
}

/// What the shield does with a grab.
pub(crate) enum Admitted {
    Refused(Refusal),
    /// It waits for its rivals, and enters again when this ends.
    Wait(oneshot::Receiver<()>),
    /// Its pool is not followed, and must be woken first.
    Asleep,
    Go(Pass),
}

/// What the shield has of an order, for someone who only reads it.
pub(crate) enum Glance {
    Current(Order),
    /// Another is having it read. Ask again when this ends.
    Wait(oneshot::Receiver<()>),
    /// Have it read. Others wait until the guard is dropped.
    Read(RaceGuard),
}

/// What a grab is willing to wait for.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// One that has waited for its rivals may not wait again: their refusals may not be its own.
    pub rivals: bool,
    pub waking: bool,
}

/// What the shield lacks to judge an order's grabs.
#[derive(Clone, Copy)]
pub(crate) enum Look {
    /// The order, with its seats if they are few.
    Order,
    /// Its seats, which are too many for one transaction to read.
    Seats,
}

/// A grab's leave to go on.
pub(crate) struct Pass {
    pub guard: RaceGuard,
    /// Present if something should be loaded too. The guard is held until it is.
    pub look: Option<(Look, RaceGuard)>,
    /// The node follows the pool, and so can tell whether the gate is behind.
    pub followed: bool,
    /// The revision that the grab passed screening under, or 0; `None` if the gate can't judge it.
    pub screened: Option<u64>,
    /// If it waits for its commit, it need not be reserved first.
    pub shortcut: bool,
    /// The cache would have refused it, but is not known to be current.
    pub stale: bool,
}

impl Shield {
    pub fn new(bounds: &Bounds) -> Self {
        let (races, refusals) = Default::default();
        Self { cache: Cache::new(bounds).into(), races, refusals }
    }

    pub fn read<T>(&self, work: impl FnOnce(&Cache) -> T) -> T {
        work(&self.cache.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Every grab waits meanwhile.
    pub fn change<T>(&self, work: impl FnOnce(&mut Cache) -> T) -> T {
        work(&mut self.cache.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// How many grabs it has refused since it was last asked.
    pub fn take_refusals(&self) -> usize {
        self.refusals.swap(0, Relaxed)
    }

    /// Brings a pool up to what was seen of it. False if that can't be done without the pool's row.
    pub fn sight(&self, sighting: &Sighting) -> bool {
        self.change(|cache| cache.sight(sighting, |event| self.races.decided(sighting.id, event)))
    }

    /// Takes in a commit of this node's own.
    pub fn apply(&self, pool: &PoolId, commit: &Arc<Commit>) {
        self.change(|cache| cache.apply(pool, commit, |event| self.races.decided(pool, event)));
    }

    /// `None` if the pool is not known to be current. It counts as a use of the pool.
    pub fn current<T>(&self, pool: &PoolId, read: impl FnOnce(&Pool) -> T) -> Option<T> {
        self.read(|cache| {
            let known = cache.pools.get(pool).inspect(|known| known.ask());
            known.filter(|known| known.is_current()).map(|known| read(&known.pool))
        })
    }

    pub fn glance(self: &Arc<Self>, pool: &PoolId, order: &OrderId, may_wait: bool) -> Glance {
        self.read(|cache| {
            let known = cache.pools.get(pool).filter(|known| known.is_current());
            if let Some(cached) = known.and_then(|known| cache.order(known.epoch, order)) {
                return Glance::Current(cached.order.clone());
            }
            let key = (pool.clone(), order.clone());
            let joined =
                self.races.of(&key).write().join(&key, if may_wait { 1 } else { usize::MAX });
            match joined {
                Ok(()) => Glance::Read(RaceGuard::new(self.clone(), key, Role::Running)),
                Err(woken) => Glance::Wait(woken),
            }
        })
    }

    /// Judges a grab.
    pub fn enter(
        self: &Arc<Self>,
        pool: &PoolId,
        grab: &Grab,
        now: Time,
        patience: Patience,
    ) -> Admitted {
        let admitted = self.read(|cache| self.judge(cache, pool, grab, now, patience));
        admitted.unwrap_or_else(|refusal| {
            self.refusals.fetch_add(1, Relaxed);
            Admitted::Refused(refusal)
        })
    }

    fn judge(
        self: &Arc<Self>,
        cache: &Cache,
        pool: &PoolId,
        grab: &Grab,
        now: Time,
        patience: Patience,
    ) -> Result<Admitted, Refusal> {
        let known = cache.pools.get(pool).inspect(|known| known.ask());
        let followed = known.is_some_and(pools::Known::is_followed);
        if patience.waking && !followed {
            return Ok(Admitted::Asleep);
        }
        let key = (pool.clone(), grab.order.clone());
        let shard = self.races.of(&key);
        let screen =
            |races: &Races| screening::screen(cache, known, races.reserved(&key), grab, now);
        let mut prospect = screen(&shard.read())?;
        let mut races = shard.write();
        // The cache cannot have changed between the two locks, but a reservation may have come.
        if races.reserved(&key).is_some() {
            prospect = screen(&races)?;
        }
        if let Err(woken) =
            races.join(&key, if patience.rivals { prospect.room } else { usize::MAX })
        {
            return Ok(Admitted::Wait(woken));
        }
        let guard = |key, role| RaceGuard::new(self.clone(), key, role);
        let look = prospect.look.filter(|_| races.start_looking(&key));
        let look = look.map(|look| (look, guard(key.clone(), Role::Looking)));
        let (screened, stale) = (prospect.screened, prospect.stale);
        let shortcut = known.is_some_and(|known| known.shortcut.is_open());
        Ok(Admitted::Go(Pass {
            guard: guard(key, Role::Running),
            look,
            followed,
            screened,
            shortcut,
            stale,
        }))
    }
}
