//! One of the writer's connections: take a batch, run it, and deal with how it went.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{Command, EventKind, Outcome, PoolId, Position, Refusal, Thing, Time};
use grabd_gate::Entry;
use grabd_ledger::{self as ledger, Batch, Decided};
use tokio::time::{Instant, sleep};

use super::Job;
use super::queue::{Turn, is_late};
use crate::Error;
use crate::metrics::Stage;
use crate::node::Node;
use crate::shield::{Sighting, blank};

const LEAST_BACKOFF: Duration = Duration::from_millis(5);
const MOST_BACKOFF: Duration = Duration::from_millis(320);
/// After a batch that asked only for things that don't exist, so that a flood of such requests
/// makes big batches rather than many.
const REST: Duration = Duration::from_millis(10);
/// After a batch of reservations, while there are [`CROWD`] losers for each. Their rivals wait for no
/// commit, and fewer commits leave the cores to them.
const GATHER: Duration = Duration::from_millis(5);
const CROWD: usize = 4;

pub(super) async fn run(node: Arc<Node>) {
    let mut backoff = LEAST_BACKOFF;
    loop {
        let (taken, more) = {
            let mut queue = node.writer.queue.lock();
            (queue.take(), queue.has_ready())
        };
        if taken.is_empty() {
            node.writer.wake.notified().await;
            continue;
        }
        if more {
            node.writer.wake.notify_one();
        }
        let mut turns: Vec<_> = taken
            .into_iter()
            .map(|(pool, jobs)| PoolTurn { pool, jobs, turn: Turn::Failed })
            .collect();
        let now = Instant::now();
        for turn in &mut turns {
            let late = turn.jobs.extract_if(.., |job| is_late(job, now)).collect();
            fail(&node, late, &Error::Unavailable);
        }

        match transact(&node, &mut turns).await {
            Ok(pause) => {
                backoff = LEAST_BACKOFF;
                if let Some(pause) = pause {
                    sleep(pause).await;
                }
            }
            Err(error) if error.is_permanent() => isolate(&node, &mut turns, error),
            Err(error) => {
                tracing::debug!(%error, "a transaction failed, and will be run again");
                for turn in &mut turns {
                    node.shield.with(|mirror| mirror.doubt(&turn.pool));
                    let may_have_committed = !matches!(error, ledger::Error::Busy(_));
                    turn.jobs.iter_mut().for_each(|job| job.in_doubt |= may_have_committed);
                    // Kept reservations may be in front, and must not hide jobs that are overdue.
                    let late = node.writer.queue.lock().expire(&turn.pool, Instant::now());
                    fail(&node, late, &Error::Unavailable);
                }
                sleep(backoff).await;
                backoff = MOST_BACKOFF.min(backoff * 2);
            }
        }
        let mut queue = node.writer.queue.lock();
        turns.into_iter().for_each(|PoolTurn { pool, jobs, turn }| queue.release(pool, jobs, turn));
    }
}

struct PoolTurn {
    pool: PoolId,
    /// Those still without an answer.
    jobs: Vec<Job>,
    turn: Turn,
}

fn fail(node: &Node, jobs: Vec<Job>, error: &Error) {
    for job in jobs {
        node.writer.queue.lock().discount(&job);
        job.finish(Err(error.clone()), Stage::Ledger);
    }
}

/// Gives how long the pools should wait for their next turn.
async fn transact(node: &Arc<Node>, turns: &mut [PoolTurn]) -> ledger::Result<Option<Duration>> {
    let mut turns: Vec<_> = turns.iter_mut().filter(|turn| !turn.jobs.is_empty()).collect();
    if turns.is_empty() {
        return Ok(None);
    }
    let (known, batches): (Vec<_>, Vec<_>) = turns.iter().map(|turn| batch(node, turn)).unzip();
    let commands: usize = turns.iter().map(|turn| turn.jobs.len()).sum();
    let all_reserved = turns.iter().flat_map(|turn| &turn.jobs).all(|job| job.deadline.is_none());
    let asked = Instant::now();
    let result = node.ledger.execute(batches, node.context()).await;

    let metrics = &node.metrics;
    metrics
        .transactions
        .get_or_create(&[("result", if result.is_ok() { "ok" } else { "failed" })])
        .inc();
    let committed = result?;
    metrics.transaction_seconds.observe(asked.elapsed().as_secs_f64());
    metrics.lock_wait_seconds.observe(committed.lock_wait.as_secs_f64());
    metrics.ledger_batch.observe(commands as f64);

    let mut useful = false;
    for ((turn, known), decided) in turns.iter_mut().zip(known).zip(committed.pools) {
        let Some(mut decided) = decided else {
            (turn.turn, useful) = (Turn::Skipped, true);
            continue;
        };
        turn.turn = Turn::Ran;
        useful |=
            decided.verdicts.iter().any(|verdict| !matches!(verdict, Err(Refusal::NotFound(_))));
        remember(node, &turn.pool, known, asked, &mut decided);
        answer(node, turn, decided);
    }
    let crowded = node.shield.take_refusals() >= CROWD * commands;
    Ok(if useful { (all_reserved && crowded).then_some(GATHER) } else { Some(REST) })
}

/// The turn's commands, and where the shield is in its pool.
fn batch<'a>(node: &Node, turn: &'a PoolTurn) -> (Option<Position>, Batch<'a>) {
    let (pool, requests): (_, Vec<_>) =
        (&turn.pool, turn.jobs.iter().map(|it| &it.request).collect());
    let (known, recalled) = node.shield.with(|it| (it.position(pool), it.recall(pool, &requests)));
    (known, Batch { pool, requests, known: known.map(|position| position.seq), recalled })
}

/// Before any reply, so that no refusal is ever behind a change made through this node.
fn remember(
    node: &Node,
    id: &PoolId,
    known: Option<Position>,
    asked: Instant,
    decided: &mut Decided,
) {
    let created = decided.commit.is_some().then(|| blank(id));
    let Some(row) = decided.before.as_ref().or(created.as_ref()) else {
        return node.shield.with(|mirror| mirror.forget(id, known));
    };
    node.shield.sight(&Sighting {
        id,
        known,
        asked,
        head: row.position,
        commits: &decided.missed,
        row: Some(row),
    });
    node.shield.with(|mirror| mirror.set_sole_writer(id, known == Some(row.position)));
    for verdict in &mut decided.verdicts {
        if let Ok(Outcome::Seen { order, seated }) = verdict {
            node.shield.with(|mirror| mirror.learn(id, row.position, order.clone(), seated.take()));
        }
    }
    if let Some(commit) = &decided.commit {
        node.shield.apply(id, commit);
    }
}

fn answer(node: &Arc<Node>, turn: &mut PoolTurn, decided: Decided) {
    let done: Vec<Job> = turn.jobs.drain(..decided.verdicts.len()).collect();
    let events = decided.commit.iter().flat_map(|commit| &commit.events);
    let wins = events.clone().filter(|event| event.kind == EventKind::ClaimConfirmed);
    node.metrics.claims_confirmed.inc_by(wins.count() as u64);
    if let Some(gate_client) = &node.gate_client {
        let reservations: Vec<_> = done.iter().filter_map(Job::reservation).collect();
        let rejected = events
            .filter(|event| event.kind == EventKind::ClaimRejected)
            .filter_map(|event| event.claim.as_ref());
        node.metrics
            .pending_rejected
            .inc_by(rejected.filter(|claim| reservations.contains(&claim.id)).count() as u64);
        if decided.commit.is_some() || !reservations.is_empty() {
            // A no-op is settled too: its entry may be a late copy that nothing else would remove.
            let seq = decided.before.as_ref().map_or(0, |pool| pool.position.seq);
            gate_client.settle(
                node,
                &turn.pool,
                reservations,
                decided.commit.as_ref().map_or(seq, |commit| commit.to.seq),
            );
        }
    }
    let mut queue = node.writer.queue.lock();
    done.iter().for_each(|job| queue.discount(job));
    drop(queue);
    for (job, verdict) in done.into_iter().zip(decided.verdicts) {
        let result = match verdict {
            // This refusal could not be recorded, so a queued copy might yet be granted.
            Err(Refusal::NotFound(Thing::Pool)) if job.reservation().is_some() => {
                Err(Error::Unavailable)
            }
            // What refuses it may be its own first run, or may have come after that.
            Err(_) if job.in_doubt && !job.request.command.knows_its_own_effect() => {
                Err(Error::Unavailable)
            }
            verdict => verdict.map_err(Error::Refused),
        };
        job.finish(result, Stage::Ledger);
    }
}

/// Halves a batch that can never be written, until the bad command fails alone.
fn isolate(node: &Node, turns: &mut [PoolTurn], error: ledger::Error) {
    match turns {
        [PoolTurn { jobs, .. }] if jobs.len() == 1 => {
            let job = &mut jobs[0];
            if let Command::Grab { id, grab, maybe_reserved: true } = &job.request.command {
                tracing::error!(claim = %id, %error, "a reservation can never be processed, and becomes a dead letter");
                let Entry { claim, order, worker, body, .. } =
                    Entry::new(*id, grab, &job.request.cause, Time::default());
                job.request.command = Command::DeadLetter {
                    claim,
                    order,
                    worker,
                    entry: body,
                    error: error.to_string(),
                };
            } else {
                fail(node, std::mem::take(jobs), &error.into());
            }
        }
        _ => turns.iter_mut().for_each(|turn| turn.turn = Turn::Suspect(turn.jobs.len())),
    }
}
