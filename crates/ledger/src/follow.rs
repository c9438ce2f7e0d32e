//! What a node polls for, to keep up with other nodes' commits. One pool's unreadable row never
//! fails a read of several.

use std::sync::Arc;

use grabd_core::{Commit, Pool, PoolId, Position, Time};

use crate::format::{self, NO_POOL};
use crate::op::{Op, Query, Test};
use crate::record::{self, Record};
use crate::schema::{self, Cells, POOLS, Table};
use crate::{Connections, Ledger, Result, log, row};

/// As good as no limit: pools are few, and only the platform makes them.
const ALL_POOLS: usize = 10_000_000;

/// Every pool's latest event, and the database's time.
#[derive(Debug)]
pub struct Heads {
    pub now: Time,
    pub pools: Vec<Head>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub pool: PoolId,
    pub position: Position,
    format: u32,
}

impl Head {
    /// Fails if a newer grabd has written the pool.
    pub fn check_format(&self) -> Result<()> {
        format::check(&self.pool, self.format)
    }
}

impl Record for Head {
    const TABLE: &'static Table = &POOLS;

    fn read(row: Cells) -> Result<Self> {
        let position = Position { seq: row.get("seq").count()?, mark: row.get("mark").int()? };
        Ok(Self { pool: row.get("pool").id()?, position, format: row.get("format").count()? })
    }
}

async fn heads(connections: &Connections) -> Result<Heads> {
    let all = Query::new(&POOLS).through("format").test("pool", Test::Gt, Some(NO_POOL));
    let answers = connections.run(vec![Op::Now, all.first(ALL_POOLS, &["pool"])]).await?;
    Ok(Heads { now: record::now(&answers[0])?, pools: record::readable(&answers[1]) })
}

impl Ledger {
    /// For the follower alone, whose connection it uses.
    pub async fn poll_heads(&self) -> Result<Heads> {
        heads(&self.follower).await
    }

    /// Likewise. For each (pool, after, through): the whole commits that begin in that range of
    /// events, or none if they cannot be read.
    pub async fn poll_commits(
        &self,
        ranges: &[(&PoolId, u64, u64)],
    ) -> Result<Vec<Vec<Arc<Commit>>>> {
        let ops = ranges.iter().map(|(pool, after, through)| log::between(pool, *after, *through));
        let answers = self.follower.run(ops.collect()).await?;
        Ok(answers.iter().map(|rows| log::decode(rows).unwrap_or_default()).collect())
    }

    /// Likewise. Those of the pools that exist, each as its row or as why that cannot be read.
    pub async fn poll_pools(&self, pools: &[&PoolId]) -> Result<Vec<Result<Pool>>> {
        let keys = pools.iter().map(|pool| row![*pool]).collect();
        let rows = self.follower.run_one(Op::Get { index: &schema::POOL, keys }).await?;
        Ok(rows.iter().map(|row| Pool::decode(row)).collect())
    }

    /// Every pool's latest event, for a user who asks.
    pub async fn heads(&self) -> Result<Vec<Head>> {
        Ok(heads(&self.readers).await?.pools)
    }
}
