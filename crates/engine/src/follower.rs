//! Brings the shield up to the pools' heads: by other nodes' commits where it can, and otherwise by
//! starting a pool over from its row.

use foldhash::HashMap;
use grabd_core::{PoolId, Position};
use grabd_ledger::{Head, Result};
use tokio::time::Instant;

use crate::node::Node;
use crate::poll::timely;
use crate::shield::Sighting;

/// One round of following.
pub(crate) struct Follower<'a> {
    node: &'a Node,
    /// Where the shield was in each pool before the heads were asked for, and when that was.
    known: HashMap<PoolId, Position>,
    pub asked: Instant,
    /// Events that this round may still read. A pool that doesn't fit starts over.
    budget: u64,
}

impl<'a> Follower<'a> {
    pub fn before_asking(node: &'a Node, starting: bool) -> Self {
        let known = node.shield.with(|cache| cache.positions()).into_iter().collect();
        let budget = if starting { 0 } else { node.options.bounds.followed_events };
        Self { node, known, asked: Instant::now(), budget }
    }

    pub async fn catch_up(mut self, heads: &[Head]) -> Result<()> {
        let (node, asked) = (self.node, self.asked);
        let (mut behind, mut lost) = (Vec::new(), node.faults.to_read_again(heads));
        for head in heads {
            let (id, known) = (&head.pool, self.known.remove(&head.pool));
            if node.noting(head.check_format()).is_err() || node.faults.get(id).is_some() {
                continue;
            }
            let head = head.position;
            let sighting = Sighting { id, known, asked, head, commits: &[], row: None };
            if node.shield.sight(&sighting) {
                continue;
            }
            let at = node.shield.with(|cache| cache.position(id));
            let missed = head.seq.saturating_sub(at.unwrap_or_default().seq);
            if missed == 0 || missed > self.budget {
                lost.push(id);
                continue;
            }
            if at.is_none() {
                node.shield.with(|cache| cache.begin(id));
            }
            self.budget -= missed;
            behind.push((sighting, (id, head.seq - missed, head.seq)));
        }
        for (gone, position) in self.known {
            node.shield.with(|cache| cache.forget(&gone, Some(position)));
        }

        if !behind.is_empty() {
            let ranges: Vec<_> = behind.iter().map(|it| it.1).collect();
            // Starting over gets past commits that can't be read in time.
            let found = timely(node.ledger.poll_commits(&ranges)).await;
            let found = found.unwrap_or_else(|_| vec![Vec::new(); ranges.len()]);
            for ((sighting, _), commits) in behind.into_iter().zip(found) {
                if !node.shield.sight(&Sighting { commits: &commits, ..sighting }) {
                    lost.push(sighting.id);
                }
            }
        }
        if lost.is_empty() { Ok(()) } else { start_over(node, &lost).await }
    }
}

async fn start_over(node: &Node, pools: &[&PoolId]) -> Result<()> {
    let known: HashMap<_, _> =
        node.shield.with(|cache| pools.iter().map(|id| (*id, cache.position(id))).collect());
    let asked = Instant::now();
    for row in timely(node.ledger.poll_pools(pools)).await? {
        let Ok(row) = node.noting(row) else { continue };
        let (id, known) = (&row.id, known.get(&row.id).copied().flatten());
        node.faults.readable(id);
        let head = row.position;
        node.shield.sight(&Sighting { id, known, asked, head, commits: &[], row: Some(&row) });
    }
    Ok(())
}
