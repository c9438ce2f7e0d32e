//! One pool's calls to Redis. A batch is whatever arrived during the last round trip.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::{OptionFuture, join};
use grabd_core::{Outcome, PoolId, Position, Refusal, Time};
use grabd_gate::{Answer, Attempt, CLAIMS_PER_CALL, ClaimCall, Entry, Projection};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Contender, GateClient, reservation_job};
use crate::Error;
use crate::metrics::Stage;
use crate::node::Node;
use crate::writer::Job;

#[derive(Default)]
pub(super) struct Lane {
    /// Each with the revision that it was screened under.
    pub contenders: VecDeque<(Contender, u64)>,
    /// Holds the claims to settle, until the commits are added.
    pub next: Projection,
    pub flushes: Vec<oneshot::Sender<()>>,
    /// Where the gate was when it last answered.
    pub position: Option<Position>,
    /// Something has come since the last round began, if only a commit.
    pub asked: bool,
    pub running: bool,
}

pub(super) async fn run(node: Arc<Node>, pool: PoolId) {
    let Some(gate_client) = &node.gate_client else { return };
    loop {
        let (contenders, projection, _flushes, position) = {
            let mut lanes = gate_client.lanes.lock();
            let Some(lane) = lanes.get_mut(&pool) else { return };
            if !std::mem::take(&mut lane.asked) && lane.contenders.is_empty() {
                lane.running = false;
                return;
            }
            let batch = lane.contenders.len().min(CLAIMS_PER_CALL);
            let contenders: Vec<_> = lane.contenders.drain(..batch).collect();
            (
                contenders,
                std::mem::take(&mut lane.next),
                std::mem::take(&mut lane.flushes),
                lane.position,
            )
        };
        exchange(&node, gate_client, &pool, contenders, projection, position).await;
    }
}

async fn exchange(
    node: &Node,
    gate_client: &GateClient,
    pool: &PoolId,
    mut contenders: Vec<(Contender, u64)>,
    mut projection: Projection,
    position: Option<Position>,
) {
    if !gate_client.is_up() {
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
        contender.direct(false).finish(Err(Error::Overloaded), Stage::Gate);
    }
    let (known, commits) =
        node.shield.with(|mirror| (mirror.position(pool), mirror.since(pool, position)));
    commits.iter().flatten().for_each(|commit| projection.push(commit));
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
    node.writer.submit(node, pool, jobs);

    let position = seen.unwrap_or(position);
    gate_client.saw(pool, position);
    if position.is_none_or(|position| position.seq < known) {
        gate_client.keeper.wake_for(pool);
    }
}

/// Answers the grab now if the gate's word is enough, and adds the writer's part to `jobs`.
fn resolve(mut contender: Contender, answer: Answer, now: Time, jobs: &mut Vec<Job>) {
    let respond_async = contender.respond_async;
    let error = match answer {
        Answer::Reserved => {
            contender.grab.reserved_at = Some(now);
            contender.guard.reserve(&contender.grab.worker);
            let pending = respond_async.then(|| contender.grab.pending(contender.id, now));
            return jobs.push(keep(contender.direct(true), pending));
        }
        // Whoever says `pending` must see to the verdict, even for another node's reservation.
        Answer::Pending(entry) => {
            let pending = entry.pending();
            let Some(job) = reservation_job(entry) else {
                return jobs.push(contender.direct(false));
            };
            contender.guard.reserve(&contender.grab.worker);
            if respond_async {
                let (reply, guard) = (Some(contender.reply), Some(contender.guard));
                return jobs.push(keep(Job { reply, guard, ..job }, Some(pending)));
            }
            // The entry may be a stale copy of a claim that has ended, whose verdict is not this grab's.
            return jobs.extend([job, contender.direct(false)]);
        }
        Answer::Ask => return jobs.push(contender.direct(false)),
        Answer::Taken if contender.grab.wait => return jobs.push(contender.direct(false)),
        Answer::Taken => Refusal::Taken.into(),
        Answer::AtCapacity => Refusal::AtCapacity.into(),
        Answer::Backlog => Error::Overloaded,
    };
    contender.direct(false).finish(Err(error), Stage::Gate);
}

fn keep(mut job: Job, pending: Option<grabd_core::Claim>) -> Job {
    job.deadline = None;
    if let Some(claim) = pending
        && let Some(reply) = job.reply.take()
    {
        let _ = reply.send((Ok(Outcome::Claim(claim)), Stage::Gate));
    }
    job
}

impl GateClient {
    pub(super) fn saw(&self, pool: &PoolId, position: Option<Position>) {
        if let Some(lane) = self.lanes.lock().get_mut(pool) {
            lane.position = position;
        }
    }
}
