//! The task that leases a sink's cursors. It takes those of pools that have something to deliver,
//! starts a delivery task for each, and saves their progress. All of a sink's pools share each
//! transaction, and a quiet pool costs no write.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use grabd_core::{PoolId, Position, Time};
use grabd_engine::{Cursor, CursorFault, Result};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::delivery;
use crate::progress::Progress;
use crate::sink::Sink;

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// How often progress is saved. What was delivered in this time before a crash is delivered again.
const SAVE_EVERY: Duration = Duration::from_millis(200);
/// How often all cursors are read, to see other nodes' progress, and rewinds.
const READ_EVERY: Duration = Duration::from_millis(500);
/// How long a quiet pool keeps its lease, so that its next event waits for no transaction.
const LINGER: Duration = Duration::from_secs(10);
/// The least time between two looks at every pool's head.
const LEAST_REST: Duration = Duration::from_millis(25);
/// How long stopping waits for the deliveries under way.
const LAST_DELIVERIES: Duration = Duration::from_secs(2);
const POOLS_PER_TRANSACTION: usize = 500;

struct Leases {
    sink: Arc<Sink>,
    /// This node's number in the cursors that it holds.
    owner: i64,
    /// The cursors as they were last read or written.
    stored: HashMap<PoolId, Cursor>,
    held: HashMap<PoolId, Held>,
    /// The pools whose cursor cannot be read, and why.
    damaged: BTreeMap<PoolId, String>,
    /// Since when each cursor has been found locked. A moment's lock is only another node at work.
    locked: HashMap<PoolId, Instant>,
    next_read: Instant,
    next_save: Instant,
    next_renewal: Instant,
}

/// A lease that this node holds.
struct Held {
    progress: Arc<Progress>,
    saved: Position,
    /// When the pool last had something to deliver.
    busy_at: Instant,
    delivery: AbortOnDropHandle<()>,
}

pub(crate) async fn run(sink: Arc<Sink>) {
    let (shared, now) = (sink.shared.clone(), Instant::now());
    let mut leases = Leases {
        sink: sink.clone(),
        // An embedded ledger has one node, which need not outwait its own leases after a crash.
        owner: if shared.engine.is_only_node() { 1 } else { fastrand::i64(2..) },
        stored: HashMap::default(),
        held: HashMap::default(),
        damaged: BTreeMap::new(),
        locked: HashMap::default(),
        next_read: now,
        next_save: now,
        next_renewal: now,
    };
    let (mut changes, mut failing_since) = (shared.engine.watch_all(), None);
    while !shared.stop.is_cancelled() {
        changes.mark_unchanged();
        match leases.update().await {
            Ok(()) => {
                failing_since = None;
                sink.faults.set_ledger(None);
            }
            Err(error) => {
                // Deliveries go on until the leases end, so a shorter failure is none of the sink's.
                if failing_since.get_or_insert_with(Instant::now).elapsed() > Cursor::LEASE {
                    sink.faults.set_ledger(Some(format!("cannot save its positions: {error}")));
                }
                sleep(SAVE_EVERY).await;
            }
        }
        sink.faults.set_cursors(leases.cursor_faults());
        sleep(LEAST_REST).await;
        let _ = timeout(SAVE_EVERY - LEAST_REST, changes.changed()).await;
    }
    leases.leave().await;
}

impl Leases {
    /// Reads, takes, saves and renews whatever is due.
    async fn update(&mut self) -> Result<()> {
        let (sink, now) = (self.sink.clone(), Instant::now());
        let engine = &sink.shared.engine;
        if now >= self.next_read {
            self.read().await?;
            self.next_read = now + READ_EVERY;
        }
        let (saving, renewing) = (now >= self.next_save, now >= self.next_renewal);
        let (mut due, mut lag, time) = (Vec::new(), 0_i64, engine.now());
        for (pool, head) in engine.positions() {
            let stored = self.stored.get(&pool).copied().unwrap_or_default();
            if sink.config.takes_pool(&pool) {
                lag = lag.saturating_add_unsigned(head.seq.saturating_sub(stored.at.seq));
            }
            if stored.at == head || self.damaged.contains_key(&pool) {
                continue;
            }
            match self.held.get_mut(&pool) {
                Some(held) => held.busy_at = now,
                None if stored.is_free_for(self.owner, time) => due.push(pool),
                None => {}
            }
        }
        sink.meters.lag.set(lag);
        for (pool, held) in &self.held {
            let ours = self.stored.get(pool).is_some_and(|stored| stored.owner == self.owner);
            if renewing || !ours || (saving && held.progress.at() != held.saved) {
                due.push(pool.clone());
            }
        }
        self.locked.retain(|pool, _| self.held.contains_key(pool) || due.contains(pool));
        self.write(&due, |held| held.busy_at.elapsed() > LINGER).await?;
        if saving {
            self.next_save = now + SAVE_EVERY;
        }
        if renewing {
            self.next_renewal = now + RENEW_EVERY;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<()> {
        let sink = self.sink.clone();
        let _turn = sink.shared.leasing.acquire().await;
        let cursors = sink.shared.engine.cursors(&sink.config.name).await?;
        self.stored.clear();
        self.damaged.clear();
        for (pool, cursor) in cursors {
            match cursor {
                Ok(cursor) => drop(self.stored.insert(pool, cursor)),
                Err(fault) => self.note(pool, fault),
            }
        }
        Ok(())
    }

    /// Saves, renews or takes each pool's cursor, and makes the delivery tasks agree with the outcome.
    async fn write(&mut self, pools: &[PoolId], is_done: fn(&Held) -> bool) -> Result<()> {
        let (sink, owner) = (self.sink.clone(), self.owner);
        for pools in pools.chunks(POOLS_PER_TRANSACTION) {
            let _turn = sink.shared.leasing.acquire().await;
            let (asked, mut overtaken) = (Instant::now(), Vec::new());
            let change = |pool: &PoolId, stored: Cursor, now: Time| match self.held.get(pool) {
                Some(held) if stored.owner == owner && stored.at == held.saved => {
                    let at = held.progress.at();
                    if is_done(held) {
                        Cursor::unleased(at)
                    } else {
                        Cursor::leased(at, owner, now)
                    }
                }
                // Not ours yet; or rewound, restored or taken since, and then the row is right.
                _ => {
                    overtaken.push(pool.clone());
                    if stored.is_free_for(owner, now) && !sink.shared.stop.is_cancelled() {
                        Cursor::leased(stored.at, owner, now)
                    } else {
                        stored
                    }
                }
            };
            let cursors =
                sink.shared.engine.change_cursors(&sink.config.name, pools, change).await?;
            for pool in overtaken {
                self.held.remove(&pool);
            }
            for (pool, cursor) in cursors {
                match cursor {
                    Ok(cursor) => self.adopt(pool, cursor, asked + Cursor::LEASE),
                    Err(fault) => self.note(pool, fault),
                }
            }
        }
        Ok(())
    }

    /// Starts, extends or ends a pool's delivery, as the cursor that was just written says.
    fn adopt(&mut self, pool: PoolId, cursor: Cursor, until: Instant) {
        self.stored.insert(pool.clone(), cursor);
        self.locked.remove(&pool);
        if cursor.owner != self.owner {
            self.held.remove(&pool);
        } else if let Some(held) = self.held.get_mut(&pool) {
            held.saved = cursor.at;
            held.progress.extend_lease(until);
        } else {
            let progress = Arc::new(Progress::new(cursor.at, until));
            let task =
                tokio::spawn(delivery::run(self.sink.clone(), pool.clone(), progress.clone()));
            let (delivery, busy_at) = (AbortOnDropHandle::new(task), Instant::now());
            self.held.insert(pool, Held { progress, saved: cursor.at, busy_at, delivery });
        }
    }

    fn note(&mut self, pool: PoolId, fault: CursorFault) {
        match fault {
            CursorFault::Locked => drop(self.locked.entry(pool).or_insert_with(Instant::now)),
            CursorFault::Damaged(_) => {
                self.held.remove(&pool);
                self.damaged.insert(pool.clone(), describe(&pool, &fault));
            }
        }
    }

    fn cursor_faults(&self) -> BTreeMap<PoolId, String> {
        let stuck = self.locked.iter().filter(|(_, since)| since.elapsed() > Cursor::LEASE);
        let stuck = stuck.map(|(pool, _)| (pool.clone(), describe(pool, &CursorFault::Locked)));
        stuck.chain(self.damaged.clone()).collect()
    }

    /// Lets the deliveries under way finish, saves the cursors and gives up their leases.
    async fn leave(mut self) {
        let deliveries = async {
            for held in self.held.values_mut() {
                let _ = (&mut held.delivery).await;
            }
        };
        let _ = timeout(LAST_DELIVERIES, deliveries).await;
        // A cursor that another node had locked for a moment is still held, and is tried again.
        while !self.held.is_empty() {
            let pools: Vec<_> = self.held.keys().cloned().collect();
            if let Err(error) = self.write(&pools, |_| true).await {
                let sink = &self.sink.config.name;
                return tracing::warn!(sink, %error, "the last cursors were not saved");
            }
            self.held.retain(|pool, _| {
                self.locked.get(pool).is_some_and(|at| at.elapsed() < RENEW_EVERY)
            });
            if !self.held.is_empty() {
                sleep(LEAST_REST).await;
            }
        }
    }
}

/// A cursor's fault, as the log and `GET /v1/sinks` give it.
pub(crate) fn describe(pool: &PoolId, fault: &CursorFault) -> String {
    format!("cannot use the position in pool {:?}: {fault}", pool.as_str())
}
