//! Follows the event log for the shield: one query for all pools' heads, then one round trip for
//! what other nodes have committed. It is also the node's clock, and its test of the ledger's health.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use grabd_core::{PoolId, Position};
use grabd_ledger::{Error, Result};
use tokio::time::{Instant, sleep_until, timeout};

use crate::node::Node;
use crate::shield::Sighting;

/// Three polls fit in the time that the shield may be behind, so one slow poll costs nothing.
const EVERY: Duration = Duration::from_millis(70);
const TIMEOUT: Duration = Duration::from_millis(1800);
/// Events read in one poll. A pool that doesn't fit starts over.
const MOST_EVENTS: u64 = 50_000;

pub(crate) async fn run(node: Arc<Node>) {
    loop {
        let next = Instant::now() + EVERY;
        match poll(&node, false).await {
            Ok(()) | Err(Error::Busy(_)) => {}
            Err(error) => node.health.failed(&error),
        }
        sleep_until(next).await;
    }
}

async fn timely<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| Error::Unavailable(format!("no answer within {TIMEOUT:?}"));
    timeout(TIMEOUT, read).await.map_err(silent)?
}

/// At start-up no pool's past is read.
pub(crate) async fn poll(node: &Node, starting: bool) -> Result<()> {
    let ledger = &node.ledger.follower;
    let mut known: HashMap<PoolId, Position> =
        node.shield.with(|mirror| mirror.positions()).into_iter().collect();
    let asked = Instant::now();
    let heads = timely(ledger.heads()).await?;
    node.clock.observe(heads.now, asked);
    node.health.answered();

    let (mut behind, mut lost, mut budget) = (Vec::new(), Vec::new(), MOST_EVENTS);
    for (id, head) in &heads.pools {
        let sighting =
            Sighting { id, known: known.remove(id), asked, head: *head, commits: &[], row: None };
        if node.shield.sight(&sighting) {
            continue;
        }
        let at = node.shield.with(|mirror| mirror.position(id));
        let missed = head.seq.saturating_sub(at.unwrap_or_default().seq);
        if starting || missed == 0 || missed > budget {
            lost.push(id);
            continue;
        }
        if at.is_none() {
            node.shield.with(|mirror| mirror.begin(id));
        }
        budget -= missed;
        behind.push((sighting, (id, head.seq - missed, head.seq)));
    }
    known
        .into_iter()
        .for_each(|(id, position)| node.shield.with(|mirror| mirror.forget(&id, Some(position))));

    if !behind.is_empty() {
        let ranges: Vec<_> = behind.iter().map(|it| it.1).collect();
        // Starting over gets past commits that can't be read, or not in time.
        let found = timely(ledger.commits_of(&ranges)).await;
        let found = found.unwrap_or_else(|_| vec![Vec::new(); ranges.len()]);
        for ((sighting, _), commits) in behind.into_iter().zip(found) {
            if !node.shield.sight(&Sighting { commits: &commits, ..sighting }) {
                lost.push(sighting.id);
            }
        }
    }
    if !lost.is_empty() {
        let known: HashMap<_, _> =
            node.shield.with(|mirror| lost.iter().map(|id| (*id, mirror.position(id))).collect());
        let asked = Instant::now();
        for row in timely(ledger.pools_by_id(lost)).await? {
            let (id, known) = (&row.id, known.get(&row.id).copied().flatten());
            node.shield.sight(&Sighting {
                id,
                known,
                asked,
                head: row.position,
                commits: &[],
                row: Some(&row),
            });
        }
    }
    Ok(())
}
