//! Hands the writer those reservations that their own node has not settled, as when it has died.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{PoolId, Time};
use tokio::time::{Instant, sleep};

use super::{GateClient, reservation_job, upkeep};
use crate::Result;
use crate::node::Node;

/// A younger entry is most likely in its own node's writer.
const ORPHANED_MS: u64 = 1000;
const PAGE: usize = 500;
/// A pool's entries are handed over only while the writer keeps fewer: the ledger sets the pace.
const WRITER_ROOM: usize = 2000;
/// The time between two looks at a writer that has no room.
const PAUSE: Duration = Duration::from_millis(20);

/// Whether a reservation that was made at this time is any node's to deliver.
pub(super) fn is_orphan(node: &Node, at: Time) -> bool {
    node.clock.now().0.abs_diff(at.0) >= ORPHANED_MS
}

/// Delivers the pool's orphans, oldest first, until there are no more or the time is up.
pub(super) async fn deliver(
    node: &Arc<Node>,
    gate_client: &GateClient,
    pool: &PoolId,
    until: Instant,
) -> Result<()> {
    let (mut after, mut more) = (None, true);
    while more && Instant::now() < until {
        if !has_room(node, pool) {
            sleep(PAUSE).await;
            continue;
        }
        let mut entries =
            upkeep::read(node, gate_client, pool, after.as_deref(), PAGE).await?.entries;
        after = entries.last().map(|entry| entry.cursor.clone());
        entries.retain(|entry| is_orphan(node, entry.at));
        more = entries.len() == PAGE;
        node.writer.submit(node, pool, entries.into_iter().filter_map(reservation_job));
    }
    Ok(())
}

/// A node that stuck pools have filled still takes one page at a time from each other pool.
fn has_room(node: &Node, pool: &PoolId) -> bool {
    let kept = node.writer.kept_in(pool);
    kept == 0 || (kept < WRITER_ROOM && node.writer.kept() < node.options.max_backlog)
}
