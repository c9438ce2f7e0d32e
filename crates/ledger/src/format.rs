//! Data formats. Each pool's row names the format of all that pool's rows. A node checks it under
//! the pool's lock before it writes, and raises it to its own in the same transaction.
//!
//! Nodes of format 1 check nothing, so they are kept out by rows that they cannot read.

use grabd_core::PoolId;

use crate::op::{Op, Row};
use crate::schema::{CURSORS, POOLS};
use crate::{Error, Result, row};

/// The newest format that this build can read, and the one that it writes. Raise it with the first
/// change in a release to what is stored for a pool, or to what that means.
pub const FORMAT: u32 = 2;

/// The pool's id in a marker row. No real pool has it, and every scan starts after it.
pub(crate) const NO_POOL: &str = "";

pub(crate) fn check(pool: &PoolId, format: u32) -> Result<()> {
    if format <= FORMAT {
        return Ok(());
    }
    let why = format!("its data has format {format}, and this grabd knows only {FORMAT}");
    Err(Error::PoolUnreadable { pool: pool.clone(), why })
}

/// The value of a pool's `rev` column. It is negative, which fails a format 1 node's transaction as
/// soon as that has the pool's lock.
pub(crate) fn guarded_rev(rev: u64) -> i64 {
    0_i64.saturating_sub_unsigned(rev)
}

/// Marker rows that fail a format 1 node's polls, so that it reports the ledger as down and gives
/// up these sinks' leases.
pub(crate) fn stop_format_1_nodes(sinks: &[String]) -> [Op; 2] {
    let note = r#"{"note": "This row is not a pool. It stops nodes of grabd's first release."}"#;
    let cursor =
        |sink: &String| -> Row { row![NO_POOL, sink.as_str(), 0_i64, 0_i64, 0_i64, 0_i64] };
    [
        Op::Put {
            table: &POOLS,
            rows: vec![row![NO_POOL, 0_i64, 0_i64, FORMAT, 0_i64, 0_i64, note]],
        },
        Op::Put { table: &CURSORS, rows: sinks.iter().map(cursor).collect() },
    ]
}
