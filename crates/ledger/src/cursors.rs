//! Where each sink has got to in each pool, and which node is moving it on.
//!
//! A cursor's position is an event's number and its commit's mark, so it may lie inside a commit.

use std::collections::BTreeMap;

use grabd_core::{PoolId, Position, Time};

use crate::format::NO_POOL;
use crate::op::{Op, Query, Row, Test};
use crate::record::{self, Record};
use crate::schema::{CURSORS, Cells, Table};
use crate::{Ledger, Result, row};

/// The owner of a cursor that is not leased.
pub const NOBODY: i64 = 0;
/// As good as no limit: a sink has one cursor for each pool.
const ALL: usize = 10_000_000;

/// A sink's place in one pool, and the lease on it. The default is that of a pool which the sink has never read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The last event that the sink is done with.
    pub at: Position,
    pub owner: i64,
    pub lease_until: Time,
}

impl Cursor {
    pub fn unleased(at: Position) -> Self {
        Self { at, owner: NOBODY, lease_until: Time(0) }
    }

    pub fn is_free_for(&self, owner: i64, now: Time) -> bool {
        self.owner == owner || self.lease_until <= now
    }

    fn row(&self, pool: &PoolId, sink: &str) -> Row {
        row![pool, sink, self.at.seq, self.at.mark, self.owner, self.lease_until]
    }
}

impl Record for (PoolId, Cursor) {
    const TABLE: &'static Table = &CURSORS;

    fn read(row: Cells) -> Result<Self> {
        let at = Position { seq: row.get("seq").count()?, mark: row.get("mark").int()? };
        let (owner, lease_until) = (row.get("owner").int()?, Time(row.get("lease_until").int()?));
        Ok((row.get("pool").id()?, Cursor { at, owner, lease_until }))
    }
}

impl Ledger {
    /// The sink's cursor in each pool that has one that can be read.
    pub async fn cursors(&self, sink: &str) -> Result<Vec<(PoolId, Cursor)>> {
        let all = Query::new(&CURSORS).is("sink", sink).test("pool", Test::Gt, Some(NO_POOL));
        Ok(record::readable(&self.upkeep.run_one(all.first(ALL, &["pool"])).await?))
    }

    /// In one transaction, replaces each pool's cursor with what `change` makes of it at the
    /// database's time. Gives the cursors as it left them.
    pub async fn change_cursors(
        &self,
        sink: &str,
        pools: &[PoolId],
        mut change: impl FnMut(&PoolId, Cursor, Time) -> Cursor,
    ) -> Result<Vec<(PoolId, Cursor)>> {
        let mut keys: Vec<Row> = pools.iter().map(|pool| row![pool, sink]).collect();
        keys.sort();
        let mut lease = self.upkeep.lease().await?;
        let lock = Op::Lock { table: &CURSORS, keys, wait: true };
        let answers = lease.run(vec![Op::Begin, lock, Op::Now]).await?;
        let stored: BTreeMap<PoolId, Cursor> = record::all(&answers[1])?.into_iter().collect();
        let now = record::now(&answers[2])?;

        let (mut left, mut added, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for pool in pools {
            let before = stored.get(pool).copied();
            let after = change(pool, before.unwrap_or_default(), now);
            match before {
                // A missing row can't be locked, so the primary key decides between two nodes.
                None => added.push(after.row(pool, sink)),
                Some(before) if before != after => changed.push(after.row(pool, sink)),
                Some(_) => {}
            }
            left.push((pool.clone(), after));
        }
        let writes = [
            Op::Insert { table: &CURSORS, rows: added },
            Op::Put { table: &CURSORS, rows: changed },
            Op::Commit,
        ];
        lease.run(writes.into_iter().filter(Op::has_work).collect()).await?;
        Ok(left)
    }

    /// Moves a cursor and ends its lease, which makes its owner read it again.
    pub async fn put_cursor(&self, sink: &str, pool: &PoolId, at: Position) -> Result<()> {
        let rows = vec![Cursor::unleased(at).row(pool, sink)];
        self.readers.write([Op::Put { table: &CURSORS, rows }]).await
    }
}
