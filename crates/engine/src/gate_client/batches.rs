//! Sends each pool's grabs to Redis, behind the commits that the gate has yet to see. A pool has one
//! round trip under way at a time, and its next batch is whatever arrives meanwhile.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::{OptionFuture, join};
use grabd_core::{PoolId, Position};
use grabd_gate::{Attempt, CLAIMS_PER_CALL, ClaimCall, Entry, Projection};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::busy::NAME_EVERY;
use super::contender::resolve;
use super::{Contender, GateClient};
use crate::Error;
use crate::metrics::Stage;
use crate::node::Node;
use crate::writer::Job;

/// The next batch of every pool that this node follows or tends.
#[derive(Default)]
pub(super) struct Batches(Mutex<HashMap<PoolId, Batch>>);

#[derive(Default)]
pub(super) struct Batch {
    /// The grabs, each with the revision that it was screened under.
    pub contenders: VecDeque<(Contender, u64)>,
    /// The claims to settle. The commits are added when it is sent.
    pub projection: Projection,
    /// Those who wait for it to be sent. Dropping one tells it.
    pub flushes: Vec<oneshot::Sender<()>>,
    /// Where the gate was when it last answered.
    position: Option<Position>,
    /// It has been sent all the cached commits since it last had a position.
    sent_all: bool,
    /// When this node last named the pool as busy.
    named_at: Option<Instant>,
    /// Something has come since the last round trip began, if only a commit.
    wanted: bool,
    /// A task is sending this pool's batches.
    sending: bool,
}

impl Batches {
    /// Adds to the pool's next batch, and sees that it is sent.
    pub fn add(&self, node: &Arc<Node>, pool: &PoolId, add: impl FnOnce(&mut Batch)) {
        let mut batches = self.0.lock();
        let batch = batches.entry(pool.clone()).or_default();
        add(batch);
        batch.wanted = true;
        if !std::mem::replace(&mut batch.sending, true) {
            drop(batches);
            node.spawn(send(node.clone(), pool.clone()));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.0.lock().values().all(|batch| !batch.sending)
    }

    /// Where the gate was when it last answered for the pool.
    pub fn position(&self, pool: &PoolId) -> Option<Position> {
        self.0.lock().get(pool)?.position
    }

    pub fn saw(&self, pool: &PoolId, position: Option<Position>) {
        if let Some(batch) = self.0.lock().get_mut(pool) {
            batch.position = position;
            batch.sent_all &= position.is_none();
        }
    }

    /// Whether it is time to name the pool as busy again. It then counts as named.
    fn should_name(&self, pool: &PoolId) -> bool {
        let mut batches = self.0.lock();
        let due = |batch: &&mut Batch| batch.named_at.is_none_or(|at| at.elapsed() >= NAME_EVERY);
        batches.get_mut(pool).filter(due).map(|it| it.named_at = Some(Instant::now())).is_some()
    }

    /// Makes these, in id order, the known pools.
    pub fn set_pools(&self, pools: &[PoolId]) {
        let mut batches = self.0.lock();
        batches.retain(|pool, batch| batch.sending || pools.binary_search(pool).is_ok());
        pools.iter().for_each(|pool| _ = batches.entry(pool.clone()).or_default());
    }

    /// Whether there are pools, and the test holds for them all.
    pub fn all_pools(&self, test: impl FnMut(&PoolId) -> bool) -> bool {
        let batches = self.0.lock();
        !batches.is_empty() && batches.keys().all(test)
    }
}

/// Sends the pool's batches until none is wanted.
async fn send(node: Arc<Node>, pool: PoolId) {
    let Some(gate_client) = &node.gate_client else { return };
    loop {
        let (contenders, projection, _flushes, position, most_commits) = {
            let mut batches = gate_client.batches.0.lock();
            let Some(batch) = batches.get_mut(&pool) else { return };
            if !std::mem::take(&mut batch.wanted) && batch.contenders.is_empty() {
                batch.sending = false;
                return;
            }
            let count = batch.contenders.len().min(CLAIMS_PER_CALL);
            let contenders: Vec<_> = batch.contenders.drain(..count).collect();
            // A gate that lacks the pool even so is being rebuilt, and can use none but the latest.
            let is_lost = batch.position.is_none() && std::mem::replace(&mut batch.sent_all, true);
            (
                contenders,
                std::mem::take(&mut batch.projection),
                std::mem::take(&mut batch.flushes),
                batch.position,
                if is_lost { 1 } else { usize::MAX },
            )
        };
        exchange(&node, gate_client, &pool, contenders, projection, position, most_commits).await;
    }
}

/// One round trip. `position` is where the gate was before it.
async fn exchange(
    node: &Node,
    gate_client: &GateClient,
    pool: &PoolId,
    mut contenders: Vec<(Contender, u64)>,
    mut projection: Projection,
    position: Option<Position>,
    most_commits: usize,
) {
    if !gate_client.is_up_for(pool) {
        node.writer.submit(
            node,
            pool,
            contenders.drain(..).map(|(contender, _)| contender.direct(false)),
        );
        if projection.is_empty() {
            return;
        }
    }
    let room = node.options.max_backlog.saturating_sub(node.writer.kept());
    for (contender, _) in contenders.drain(room.min(contenders.len())..) {
        // A pool that others have left no room can still be confirmed without a reservation.
        if node.lanes.is_up_for(pool) && node.writer.kept_in(pool) < node.options.max_backlog {
            node.writer.submit(node, pool, [contender.direct(false)]);
        } else {
            contender.direct(false).finish(Err(Error::Overloaded), Stage::Gate);
        }
    }
    let (known, commits) =
        node.shield.read(|cache| (cache.position(pool), cache.since(pool, position)));
    let commits = commits.unwrap_or_default();
    let latest = &commits[commits.len().saturating_sub(most_commits)..];
    latest.iter().for_each(|commit| projection.push(commit));
    let (known, now) = (known.unwrap_or_default().seq, node.clock.now());
    let attempt = |(it, screened): &(Contender, u64)| Attempt {
        entry: Entry::new(it.id, &it.grab, &it.cause, now),
        screened: *screened,
    };
    let call = ClaimCall {
        known,
        now,
        max_backlog: node.options.max_backlog,
        attempts: contenders.iter().map(attempt).collect(),
    };

    // Sent back to back on one connection, so the claims meet the projection without waiting for it.
    let started = Instant::now();
    let apply: OptionFuture<_> =
        (!projection.is_empty()).then(|| gate_client.gate.apply(pool, &projection)).into();
    let claim: OptionFuture<_> =
        (!contenders.is_empty()).then(|| gate_client.gate.claim(pool, &call)).into();
    let (applied, claimed) = join(apply, claim).await;
    if applied.is_some() || claimed.is_some() {
        node.metrics.redis_seconds.observe(started.elapsed().as_secs_f64());
    }

    let mut seen = applied.and_then(|result| gate_client.noting(pool, result).ok());
    let jobs: Vec<Job> = match claimed.map(|result| gate_client.noting(pool, result)) {
        Some(Ok((position, answers))) => {
            node.metrics.gate_batch.observe(answers.len() as f64);
            seen = seen.or(Some(position));
            let mut jobs = Vec::new();
            for ((contender, _), answer) in contenders.into_iter().zip(answers) {
                resolve(contender, answer, now, &mut jobs);
            }
            jobs
        }
        // The script may have run, or may run yet.
        _ => contenders.into_iter().map(|(contender, _)| contender.direct(true)).collect(),
    };
    if jobs.iter().any(|job| job.reservation().is_some()) && gate_client.batches.should_name(pool) {
        gate_client.busy.name(pool);
    }
    node.writer.submit(node, pool, jobs);

    gate_client.losses.compare(pool, position, seen.flatten(), known);
    let is_first = position.is_none();
    let position = seen.unwrap_or(position);
    gate_client.batches.saw(pool, position);
    // A pool's first answer is a reason too: a loss shows only against an earlier visit.
    let is_behind = position.unwrap_or_default().seq < known;
    if is_behind || is_first && position.is_some() && node.tends(pool) {
        gate_client.upkeep.wake_for(pool);
    }
}
