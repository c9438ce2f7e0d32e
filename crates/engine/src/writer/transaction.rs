//! Runs one batch in the ledger, and brings the shield up to what that found and did.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{Outcome, PoolId, Position, Refusal};
use grabd_ledger::{self as ledger, Batch, Decided};
use tokio::time::Instant;

use super::queue::{End, Turn};
use super::{answers, failures};
use crate::node::Node;
use crate::shield::{Sighting, blank};

/// A pool's rest after a turn that asked only for things that don't exist, so that a flood of such
/// requests makes big batches rather than many.
const REST: Duration = Duration::from_millis(10);
/// Its rest after a batch of reservations, while there are [`CROWD`] losers for each. Their rivals
/// wait for no commit, and fewer commits leave the cores to them.
const GATHER: Duration = Duration::from_millis(5);
const CROWD: usize = 4;

/// An error is the whole transaction's. A pool that fails alone is dealt with here.
pub(super) async fn run(node: &Arc<Node>, turns: &mut [&mut Turn]) -> ledger::Result<()> {
    let (known, batches): (Vec<_>, Vec<_>) = turns.iter().map(|turn| batch(node, turn)).unzip();
    let commands: usize = turns.iter().map(|turn| turn.jobs.len()).sum();
    let all_reserved = turns.iter().flat_map(|turn| &turn.jobs).all(|job| job.deadline.is_none());
    let asked = Instant::now();
    let believe = |time, asked| node.believes(time, asked);
    let result = node.ledger.execute(batches, node.context(), believe).await;
    node.metrics.count_transaction(result.as_ref().ok(), asked.elapsed(), commands);
    let committed = result?;

    let crowded = node.shield.take_refusals() >= CROWD * commands && all_reserved;
    for ((turn, known), decided) in turns.iter_mut().zip(known).zip(committed.pools) {
        let mut decided = match decided {
            Ok(decided) => decided,
            Err(error) => {
                failures::of_pool(node, turn, error);
                continue;
            }
        };
        let futile = decided.verdicts.iter().all(|it| matches!(it, Err(Refusal::NotFound(_))));
        let rest = if futile { Some(REST) } else { crowded.then_some(GATHER) };
        (turn.end, turn.rest_until) = (End::Ran, rest.map(|rest| Instant::now() + rest));
        remember(node, &turn.pool, known, asked, &mut decided);
        if let (Some(before), Some(commit)) = (&decided.before, &decided.commit)
            && commit.at < before.at
        {
            let (pool, ahead_ms) = (&turn.pool, before.at.ms_since(commit.at));
            tracing::warn!(%pool, ahead_ms, "this pool was written under a clock that was ahead, and its time steps back");
        }
        if decided.commit.is_some() {
            node.faults.write_worked(&turn.pool);
        }
        answers::give(node, turn, decided);
    }
    Ok(())
}

/// The turn's commands, and where the shield is in its pool.
fn batch<'a>(node: &Node, turn: &'a Turn) -> (Option<Position>, Batch<'a>) {
    let (pool, requests): (_, Vec<_>) =
        (&turn.pool, turn.jobs.iter().map(|it| &it.request).collect());
    let (known, recalled) = node.shield.with(|it| (it.position(pool), it.recall(pool, &requests)));
    let most_missed = node.options.bounds.missed_events;
    (known, Batch { pool, requests, known: known.map(|it| it.seq), most_missed, recalled })
}

/// Updates the shield. It comes before any reply, so that no refusal is ever behind a change made
/// through this node.
fn remember(
    node: &Node,
    id: &PoolId,
    known: Option<Position>,
    asked: Instant,
    decided: &mut Decided,
) {
    let created = decided.commit.is_some().then(|| blank(id));
    let Some(row) = decided.before.as_ref().or(created.as_ref()) else {
        return node.shield.with(|cache| cache.forget(id, known));
    };
    let (head, commits) = (row.position, &decided.missed);
    node.shield.sight(&Sighting { id, known, asked, head, commits, row: Some(row) });
    node.shield.with(|cache| cache.set_sole_writer(id, known == Some(head)));
    for verdict in &mut decided.verdicts {
        if let Ok(Outcome::Seen { order, seated }) = verdict {
            node.shield.with(|cache| cache.learn(id, head, order.clone(), seated.take()));
        }
    }
    if let Some(commit) = &decided.commit {
        node.shield.apply(id, commit);
    }
}
