//! The node's one regular read of the ledger: every pool's head, and the time. It hands the answer
//! to the health check, the clock and the follower.

use std::sync::Arc;
use std::time::Duration;

use grabd_ledger::{Error, Result};
use tokio::time::{Instant, sleep_until, timeout};

use crate::follower::Follower;
use crate::health::Duty;
use crate::node::Node;

/// Three polls fit in the time that the shield may be behind, so one slow poll costs nothing.
const EVERY: Duration = Duration::from_millis(70);
const TIMEOUT: Duration = Duration::from_millis(1800);

pub(crate) async fn run(node: Arc<Node>) {
    loop {
        let next = Instant::now() + EVERY;
        match once(&node, false).await {
            Ok(()) | Err(Error::Busy(_)) => {}
            Err(error) => node.health.failed(Duty::Reads, &error),
        }
        sleep_until(next).await;
    }
}

/// One poll. When `starting`, no pool's past is read.
pub(crate) async fn once(node: &Node, starting: bool) -> Result<()> {
    let follower = Follower::before_asking(node, starting);
    let heads = timely(node.ledger.poll_heads()).await?;
    node.believes(heads.now, follower.asked);
    node.health.worked(Duty::Reads);
    follower.catch_up(&heads.pools).await
}

/// Fails a read that takes too long for a poll.
pub(crate) async fn timely<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| Error::Unavailable(format!("no answer within {TIMEOUT:?}"));
    timeout(TIMEOUT, read).await.map_err(silent)?
}
