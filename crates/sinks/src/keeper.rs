//! Leases the cursors of pools that have something to deliver, runs a lane for each, and saves the
//! lanes' progress. All of a sink's pools share each transaction, and a quiet pool costs no write.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use grabd_core::{PoolId, Position, Time};
use grabd_engine::{Cursor, Result};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::lane::{self, Progress};
use crate::sink::Sink;

/// How long a dead node's pools wait for another.
const LEASE: Duration = Duration::from_secs(4);
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// What was delivered in this time before a crash is delivered again.
const SAVE_EVERY: Duration = Duration::from_millis(200);
/// Other nodes' progress, and rewinds, are seen this often.
const READ_EVERY: Duration = Duration::from_millis(500);
/// A pool keeps its lease through a lull, so that its next event waits for no transaction.
const LINGER: Duration = Duration::from_secs(10);
/// The least time between two looks at every pool's head.
const BREATH: Duration = Duration::from_millis(25);
const LAST_DELIVERIES: Duration = Duration::from_secs(2);
const POOLS_PER_TRANSACTION: usize = 500;

struct Keeper {
    sink: Arc<Sink>,
    owner: i64,
    /// As last read or written.
    stored: HashMap<PoolId, Cursor>,
    held: HashMap<PoolId, Held>,
    next_read: Instant,
    next_save: Instant,
    next_renewal: Instant,
}

struct Held {
    progress: Arc<Progress>,
    saved: Position,
    busy_at: Instant,
    lane: AbortOnDropHandle<()>,
}

pub(crate) async fn run(sink: Arc<Sink>) {
    let shared = sink.shared.clone();
    // An embedded ledger has one node, which need not outwait its own leases after a crash.
    let owner = if shared.engine.is_only_node() { 1 } else { fastrand::i64(2..) };
    let (stored, held, now) = (HashMap::default(), HashMap::default(), Instant::now());
    let mut keeper =
        Keeper { sink, owner, stored, held, next_read: now, next_save: now, next_renewal: now };
    let mut changes = shared.engine.watch_all();
    while !shared.stop.is_cancelled() {
        changes.mark_unchanged();
        if let Err(error) = keeper.tend().await {
            // The engine reports an outage.
            tracing::debug!(sink = keeper.sink.plan.name, %error, "cursors were not saved");
            sleep(SAVE_EVERY).await;
        }
        sleep(BREATH).await;
        let _ = timeout(SAVE_EVERY - BREATH, changes.changed()).await;
    }
    keeper.leave().await;
}

impl Keeper {
    async fn tend(&mut self) -> Result<()> {
        let (sink, now) = (self.sink.clone(), Instant::now());
        let engine = &sink.shared.engine;
        if now >= self.next_read {
            let _turn = sink.shared.writing.acquire().await;
            self.stored = engine.cursors(&sink.plan.name).await?.into_iter().collect();
            self.next_read = now + READ_EVERY;
        }
        let (saving, renewing) = (now >= self.next_save, now >= self.next_renewal);
        let (mut due, mut lag, time) = (Vec::new(), 0, engine.now());
        for (pool, head) in engine.positions() {
            let stored = self.stored.get(&pool).copied().unwrap_or_default();
            if sink.plan.takes_pool(&pool) {
                lag += head.seq.saturating_sub(stored.at.seq);
            }
            match self.held.get_mut(&pool) {
                Some(held) if stored.at != head => held.busy_at = now,
                None if stored.at != head && stored.is_free_for(self.owner, time) => due.push(pool),
                _ => {}
            }
        }
        sink.meters.lag.set(lag as i64);
        for (pool, held) in &self.held {
            let ours = self.stored.get(pool).is_some_and(|stored| stored.owner == self.owner);
            if renewing || !ours || (saving && held.progress.at() != held.saved) {
                due.push(pool.clone());
            }
        }
        self.write(&due, |held| held.busy_at.elapsed() > LINGER).await?;
        if saving {
            self.next_save = now + SAVE_EVERY;
        }
        if renewing {
            self.next_renewal = now + RENEW_EVERY;
        }
        Ok(())
    }

    /// Saves, renews or takes each pool's cursor, and makes the lanes agree with the outcome.
    async fn write(&mut self, pools: &[PoolId], is_done: fn(&Held) -> bool) -> Result<()> {
        let (sink, owner) = (self.sink.clone(), self.owner);
        let engine = &sink.shared.engine;
        for pools in pools.chunks(POOLS_PER_TRANSACTION) {
            let _turn = sink.shared.writing.acquire().await;
            let (asked, mut overtaken) = (Instant::now(), Vec::new());
            let change = |pool: &PoolId, stored: Cursor, now: Time| {
                let lease_until = now.plus_ms(LEASE.as_millis() as u64);
                match self.held.get(pool) {
                    Some(held) if stored.owner == owner && stored.at == held.saved => {
                        let at = held.progress.at();
                        if is_done(held) {
                            Cursor::unleased(at)
                        } else {
                            Cursor { at, owner, lease_until }
                        }
                    }
                    // Not ours yet; or rewound, restored or taken since, and then the row is right.
                    _ => {
                        overtaken.push(pool.clone());
                        if stored.is_free_for(owner, now) && !sink.shared.stop.is_cancelled() {
                            Cursor { at: stored.at, owner, lease_until }
                        } else {
                            stored
                        }
                    }
                }
            };
            let cursors = engine.change_cursors(&sink.plan.name, pools, change).await?;
            for pool in overtaken {
                self.held.remove(&pool);
            }
            for (pool, cursor) in cursors {
                self.adopt(pool, cursor, asked + LEASE);
            }
        }
        Ok(())
    }

    fn adopt(&mut self, pool: PoolId, cursor: Cursor, until: Instant) {
        self.stored.insert(pool.clone(), cursor);
        if cursor.owner != self.owner {
            self.held.remove(&pool);
        } else if let Some(held) = self.held.get_mut(&pool) {
            held.saved = cursor.at;
            held.progress.extend_lease(until);
        } else {
            let progress = Arc::new(Progress::new(cursor.at, until));
            let lane = tokio::spawn(lane::run(self.sink.clone(), pool.clone(), progress.clone()));
            let (lane, busy_at) = (AbortOnDropHandle::new(lane), Instant::now());
            self.held.insert(pool, Held { progress, saved: cursor.at, busy_at, lane });
        }
    }

    async fn leave(mut self) {
        let lanes = async {
            for held in self.held.values_mut() {
                let _ = (&mut held.lane).await;
            }
        };
        let _ = timeout(LAST_DELIVERIES, lanes).await;
        let pools: Vec<_> = self.held.keys().cloned().collect();
        if let Err(error) = self.write(&pools, |_| true).await {
            tracing::warn!(sink = self.sink.plan.name, %error, "the last cursors were not saved");
        }
    }
}
