//! Visits every pool each second, and sooner when a lane finds one behind: brings the gate's
//! position up to the ledger's, and delivers reservations that their own node has not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use grabd_core::{PoolId, Position, Time};
use grabd_gate::Projection;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep, timeout_at};

use super::rebuild::rebuild;
use super::{GateClient, reservation_job};
use crate::node::Node;
use crate::{Error, Result};

const ROUND: Duration = Duration::from_secs(1);
/// Keeps a pool that can't be mended yet from being visited in a tight loop.
const PAUSE: Duration = Duration::from_millis(20);
const AT_ONCE: usize = 3;
/// A younger entry is most likely in its own node's writer.
const ORPHANED_MS: u64 = 1000;
const PAGE: usize = 500;
/// Entries are handed over only while the writer keeps fewer: the ledger sets the pace.
const WRITER_ROOM: usize = 2000;
const EVENTS_PER_STEP: u64 = 2000;
/// Further behind than this, rebuilding is the shorter way.
const MOST_BEHIND: u64 = 500_000;

pub(super) struct Keeper {
    state: Mutex<State>,
    wake: Notify,
    permits: Semaphore,
}

#[derive(Default)]
struct State {
    all_wanted: bool,
    wanted: BTreeSet<PoolId>,
    visiting: BTreeSet<PoolId>,
    /// Pools with entries: how many, and the oldest one's time.
    backlogs: BTreeMap<PoolId, (usize, Time)>,
}

impl Default for Keeper {
    fn default() -> Self {
        Self { state: Mutex::default(), wake: Notify::new(), permits: Semaphore::new(AT_ONCE) }
    }
}

impl Keeper {
    pub fn wake_for(&self, pool: &PoolId) {
        self.state.lock().wanted.insert(pool.clone());
        self.wake.notify_one();
    }

    pub fn wake_for_all(&self) {
        self.state.lock().all_wanted = true;
        self.wake.notify_one();
    }

    pub fn backlog(&self) -> (usize, Option<Time>) {
        let backlogs = &self.state.lock().backlogs;
        (backlogs.values().map(|it| it.0).sum(), backlogs.values().map(|it| it.1).min())
    }
}

pub(super) async fn run(node: Arc<Node>) {
    let Some(gate_client) = &node.gate_client else { return };
    let keeper = &gate_client.keeper;
    let mut next_round = Instant::now();
    loop {
        let mut pools = std::mem::take(&mut keeper.state.lock().wanted);
        if std::mem::take(&mut keeper.state.lock().all_wanted) || next_round <= Instant::now() {
            next_round = Instant::now() + ROUND;
            pools.extend(node.shield.with(|mirror| mirror.positions()).into_iter().map(|it| it.0));
        }
        for pool in pools {
            if keeper.state.lock().visiting.insert(pool.clone()) {
                node.spawn(visit(node.clone(), pool));
            }
        }
        sleep(PAUSE).await;
        let _ = timeout_at(next_round, keeper.wake.notified()).await;
    }
}

async fn visit(node: Arc<Node>, pool: PoolId) {
    let Some(gate_client) = &node.gate_client else { return };
    let _permit = gate_client.keeper.permits.acquire().await;
    if let Err(error) = keep(&node, gate_client, &pool).await {
        tracing::debug!(%pool, %error, "the gate could not be kept, and will be visited again");
    }
    gate_client.keeper.state.lock().visiting.remove(&pool);
}

/// A full Redis keeps the breaker open, and draining is what empties it, so this runs either way.
async fn keep(node: &Arc<Node>, gate_client: &GateClient, pool: &PoolId) -> Result<()> {
    let read = async |after: Option<&str>, limit| {
        let queue =
            gate_client.noting(pool, gate_client.gate.queue(pool, after, limit, false).await)?;
        if after.is_none() {
            let backlogs = &mut gate_client.keeper.state.lock().backlogs;
            match queue.entries.first() {
                Some(oldest) => backlogs.insert(pool.clone(), (queue.len, oldest.at)),
                None => backlogs.remove(pool),
            };
        }
        Ok::<_, Error>(queue)
    };
    let queue = read(None, 1).await?;
    if !node.health.ledger_is_up() || node.faults.get(pool).is_some() {
        return Ok(());
    }
    let aligned = align(node, gate_client, pool, queue.position).await;

    let is_orphan = |at: Time| node.clock.now().0.abs_diff(at.0) >= ORPHANED_MS;
    let mut more = queue.entries.first().is_some_and(|oldest| is_orphan(oldest.at));
    let (mut after, until) = (None, Instant::now() + ROUND);
    while more && Instant::now() < until {
        if node.writer.kept_in(pool) >= WRITER_ROOM {
            sleep(PAUSE).await;
            continue;
        }
        let mut entries = read(after.as_deref(), PAGE).await?.entries;
        after = entries.last().map(|entry| entry.cursor.clone());
        entries.retain(|entry| is_orphan(entry.at));
        more = entries.len() == PAGE;
        node.writer.submit(node, pool, entries.into_iter().filter_map(reservation_job));
    }
    aligned
}

/// Brings the gate to the last event that this node knows, from the log or by rebuilding.
pub(crate) async fn align(
    node: &Node,
    gate_client: &GateClient,
    pool: &PoolId,
    mut position: Option<Position>,
) -> Result<()> {
    let Some(known) = node.shield.with(|mirror| mirror.position(pool)) else { return Ok(()) };
    let mut rebuilt = false;
    loop {
        gate_client.saw(pool, position);
        let commits = match position {
            Some(at) if at == known => return Ok(()),
            Some(at) if known.seq.saturating_sub(at.seq) < MOST_BEHIND => {
                node.follow(pool, at, EVENTS_PER_STEP).await
            }
            _ => Err(Error::CursorExpired),
        };
        position = match commits {
            // Ahead of this node, at a position that the ledger does have.
            Ok(_) if position.is_some_and(|at| at.seq > known.seq) => return Ok(()),
            Ok(commits) if commits.is_empty() => return Ok(()),
            Ok(commits) => {
                let mut projection = Projection::default();
                commits.iter().for_each(|commit| projection.push(commit));
                gate_client.noting(pool, gate_client.gate.apply(pool, &projection).await)?
            }
            Err(Error::CursorExpired) if !std::mem::replace(&mut rebuilt, true) => {
                match rebuild(node, gate_client, pool).await? {
                    // Another node is at it.
                    None => return Ok(()),
                    position => position,
                }
            }
            Err(error) => return Err(error),
        };
    }
}
