//! Interleavings that break a naive build, each forced on real engines over the stand-ins. The
//! runtime is paused, so a wait takes no time and always lets exactly the same things happen.

mod gate;
mod gate_faults;
mod isolation;
mod ledger;
mod reservations;
mod shield;

use grabd_core::{Cause, Claim, ClaimId, Command, Grab, Outcome, PoolId};
use grabd_engine::Result;
use grabd_ledger::schema::CLAIMS;
use grabd_sim::judge;
use grabd_sim::say::id;
use grabd_sim::wire::ms;
use grabd_sim::world::{Node, Setup, World};

const FOR_GOOD: u64 = 1_000_000;

fn pool() -> PoolId {
    id("p")
}

async fn pass(time_ms: u64) {
    tokio::time::sleep(ms(time_ms)).await;
}

/// Nodes that have all heard of what the commands did.
async fn start<const N: usize>(setup: Setup, commands: &[Command]) -> (World, [Node; N]) {
    let (mut world, mut nodes) = (World::new(setup, 0), Vec::new());
    for _ in 0..N {
        nodes.push(world.start_node().await);
    }
    for command in commands {
        run(&nodes[0], command.clone()).await;
    }
    pass(200).await;
    (world, std::array::from_fn(|index| nodes[index].clone()))
}

async fn run(node: &Node, command: Command) -> Outcome {
    node.engine.execute(&pool(), command.into()).await.unwrap()
}

async fn race(node: &Node, order: &str, worker: &str) -> Result<Claim> {
    node.engine.grab(&pool(), Grab::new(id(order), id(worker)), Cause::default(), false).await
}

/// With `Prefer: respond-async`.
async fn reserve(node: &Node, order: &str, worker: &str) -> Result<Claim> {
    node.engine.grab(&pool(), Grab::new(id(order), id(worker)), Cause::default(), true).await
}

fn told(answer: &Result<Claim>) -> &'static str {
    answer.as_ref().map_or_else(|error| error.code(), |claim| claim.status.as_str())
}

#[track_caller]
fn pending(answer: Result<Claim>) -> ClaimId {
    assert_eq!(told(&answer), "pending");
    answer.unwrap().id
}

/// Every claim in the ledger, oldest first, as its worker, status and reason.
fn claims(world: &World) -> Vec<String> {
    let show = |claim: Claim| {
        let reason = claim.reason.map(|reason| format!(" {reason}")).unwrap_or_default();
        format!("{} {}{reason}", claim.worker, claim.status.as_str())
    };
    world.database.rows(&CLAIMS, &pool()).into_iter().map(show).collect()
}

/// Waits, and then the ledger must be sound, the queue empty and the gate right.
async fn recovers(world: &World, within_ms: u64) {
    pass(within_ms).await;
    judge::ledger(world, &pool()).and(judge::recovery(world, &pool())).unwrap();
}
