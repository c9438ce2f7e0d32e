//! Brings the shield up to some pools' heads: by other nodes' commits where it can, and otherwise by
//! starting a pool over from its row.

use std::collections::BTreeMap;

use grabd_core::{PoolId, Position};
use grabd_ledger::{Polled, Shard};
use tokio::time::Instant;

use crate::node::Node;
use crate::poll::timely;
use crate::shield::Sighting;

/// One round of following.
pub(crate) struct Follower<'a> {
    node: &'a Node,
    /// Where the shield was in each pool before the heads were asked for, and when that was.
    known: BTreeMap<PoolId, Option<Position>>,
    pub asked: Instant,
}

impl<'a> Follower<'a> {
    pub fn before_asking(node: &'a Node, pools: Vec<PoolId>) -> Self {
        let known = node.shield.read(|cache| {
            pools.into_iter().map(|pool| (pool.clone(), cache.position(&pool))).collect()
        });
        Self { node, known, asked: Instant::now() }
    }

    pub fn pools(&self) -> Vec<&PoolId> {
        self.known.keys().collect()
    }

    pub async fn catch_up(mut self, shard: &Shard, rows: &[Polled]) {
        let (node, asked) = (self.node, self.asked);
        let heads: Vec<_> = rows.iter().filter_map(|row| Some((row.head().ok()?, row))).collect();
        // Events that this round may still read. A pool that doesn't fit starts over.
        let (mut budget, mut behind) = (node.options.bounds.followed_events, Vec::new());
        for (head, row) in &heads {
            let (id, known) = (&head.pool, self.known.remove(&head.pool).flatten());
            if node.noting(head.check_format()).is_err() {
                continue;
            }
            let head = head.position;
            let sighting = Sighting { id, known, asked, head, commits: &[], row: None };
            // A transaction that was under way when it was refused may have put it back in the shield.
            if node.faults.get(id).is_some() {
                start_over(node, sighting, row);
                continue;
            }
            if node.shield.sight(&sighting) {
                continue;
            }
            let at = node.shield.read(|cache| cache.position(id));
            match at.map_or(0, |at| head.seq.saturating_sub(at.seq)) {
                missed if (1..=budget).contains(&missed) => {
                    budget -= missed;
                    behind.push((sighting, *row, (id, head.seq - missed, head.seq)));
                }
                _ => start_over(node, sighting, row),
            }
        }
        for (gone, known) in self.known {
            node.shield.change(|cache| cache.forget(&gone, known));
            node.faults.forget(&gone);
        }
        if behind.is_empty() {
            return;
        }

        let ranges: Vec<_> = behind.iter().map(|it| it.2).collect();
        // Starting over gets past commits that can't be read in time.
        let found = timely(shard.poll_commits(&ranges)).await;
        let found = found.unwrap_or_else(|_| vec![Vec::new(); ranges.len()]);
        for ((sighting, row, _), commits) in behind.into_iter().zip(found) {
            if !node.shield.sight(&Sighting { commits: &commits, ..sighting }) {
                start_over(node, sighting, row);
            }
        }
    }
}

fn start_over(node: &Node, sighting: Sighting, row: &Polled) {
    if let Ok(row) = node.noting(row.pool()) {
        node.faults.readable(&row.id);
        node.shield.sight(&Sighting { row: Some(&row), ..sighting });
    }
}
