//! Removes what is past its time, in short transactions with rests between them.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{PoolId, Time};
use grabd_ledger::{Pruning, Result};
use tokio::time::sleep;

use super::audit::next_round;
use crate::node::Node;

const LEAST_WAIT: Duration = Duration::from_secs(1);
const MOST_WAIT: Duration = Duration::from_secs(60);
const REST: Duration = Duration::from_millis(10);
/// How long a stopped node's row stays.
const STOPPED_NODES: Duration = Duration::from_secs(3600);
const TOKENS_PER_STEP: usize = 1000;

pub(super) async fn run(node: Arc<Node>) {
    let retention = node.options.retention;
    let wait =
        retention.map_or(MOST_WAIT, |retention| (retention / 2).clamp(LEAST_WAIT, MOST_WAIT));
    loop {
        let pools = next_round(&node, wait).await;
        let before = |age: Duration| {
            node.clock.now().minus_ms(age.as_millis().try_into().unwrap_or(u64::MAX))
        };
        // Well after their expiry, so that a node whose clock is behind can't accept one again.
        while node.ledger.forget_tokens(before(MOST_WAIT), TOKENS_PER_STEP).await
            == Ok(TOKENS_PER_STEP)
        {
            sleep(REST).await;
        }
        let _ = node.ledger.forget_nodes(before(STOPPED_NODES)).await;
        let Some(horizon) = retention.map(before) else { continue };
        for pool in pools {
            if let Err(error) = prune(&node, &pool, horizon).await {
                tracing::warn!(%pool, %error, "pruning was cut short, and will go on later");
            }
        }
    }
}

/// Prunes one pool. Events go first: an order stays while an event needs its content.
async fn prune(node: &Node, pool: &PoolId, horizon: Time) -> Result<()> {
    let ledger = &node.ledger;
    while ledger.prune_events(pool, horizon, &node.options.sinks).await? {
        sleep(REST).await;
    }
    let mut progress = Pruning::default();
    while let Some(next) = ledger.prune_orders(pool, progress, horizon).await? {
        progress = next;
        sleep(REST).await;
    }
    Ok(())
}
