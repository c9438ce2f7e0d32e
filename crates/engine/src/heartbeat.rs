//! Writes the node's heartbeat, which is its test of whether the database takes writes.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::Time;
use grabd_ledger::{Beat, Heartbeat};
use tokio::time::{sleep, timeout};

use crate::health::Duty;
use crate::node::Node;

const EVERY: Duration = Duration::from_secs(3);
const WHILE_DOWN: Duration = Duration::from_millis(500);
/// The least time between two, however many writes fail.
const PAUSE: Duration = Duration::from_millis(100);

struct Pulse {
    node: Arc<Node>,
    started_at: Time,
    beats: u64,
    replica_is_stale: bool,
}

/// Beats once, so that the node's health is true from its first request, and then goes on.
pub(crate) async fn start(node: &Arc<Node>) {
    let mut pulse = Pulse {
        node: node.clone(),
        started_at: node.clock.now(),
        beats: 0,
        replica_is_stale: false,
    };
    pulse.beat(true).await;
    node.spawn(async move {
        let node = pulse.node.clone();
        loop {
            sleep(PAUSE).await;
            let writes = node.health.works(Duty::Writes);
            let wait = if writes { EVERY } else { WHILE_DOWN } - PAUSE;
            let asked = timeout(wait, node.health.check_writes.notified()).await.is_ok();
            pulse.beat(asked || !writes).await;
        }
    });
}

impl Pulse {
    /// `thorough` also tries the tables that commands write to.
    async fn beat(&mut self, thorough: bool) {
        let node = &self.node;
        self.beats += 1;
        let heartbeat =
            Heartbeat { node: node.identity.node, beat: self.beats, at: node.clock.now() };
        let written = async {
            if node.ledger.beat(&heartbeat).await? == Beat::Moved {
                tracing::warn!("the database's address leads to another server now: reconnecting");
            }
            node.heartbeat.send_replace(heartbeat.beat);
            if thorough { node.ledger.rehearse(heartbeat.node).await } else { Ok(()) }
        };
        match written.await {
            Ok(()) => node.health.worked(Duty::Writes),
            Err(error) => return node.health.failed(Duty::Writes, &error),
        }
        let fault = node.ledger.check_replica(&heartbeat, self.started_at).await;
        match (std::mem::replace(&mut self.replica_is_stale, fault.is_some()), fault) {
            (false, Some(error)) => {
                tracing::warn!(%error, "lists leave the replica for the primary")
            }
            (true, None) => tracing::info!("lists return to the replica"),
            _ => {}
        }
    }
}
