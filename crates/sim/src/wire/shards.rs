//! The database in memory as a sharded one. Each shard has a wire of its own, and only its own rows.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;
use grabd_ledger::dialect::{Connector, Migrations, Session};
use grabd_ledger::op::{Op, Rows, Value};
use grabd_ledger::schema::Table;
use grabd_ledger::{Error, Result, ShardKey};
use parking_lot::Mutex;

use super::{Wire, WiredDatabase};

/// The shards that serve, by name. All nodes share them.
pub type Shards = Arc<Mutex<BTreeMap<&'static str, Arc<Wire>>>>;

pub struct ShardedDatabase {
    pub way: WiredDatabase,
    pub shards: Shards,
    /// `None` for the whole.
    pub name: Option<&'static str>,
}

#[async_trait]
impl Connector for ShardedDatabase {
    async fn connect(&self) -> Result<Box<dyn Session>> {
        let session = self.way.connect().await?;
        let Some(name) = self.name else { return Ok(session) };
        Ok(Box::new(InShard {
            session,
            name,
            keys: ShardKey::range(name)?,
            shards: self.shards.clone(),
        }))
    }

    fn migrations(&self) -> Migrations {
        self.way.migrations()
    }

    fn describe(&self) -> String {
        self.way.describe()
    }

    async fn shards(&self) -> Result<Vec<(String, Arc<dyn Connector>)>> {
        let shard = |(name, wire): (&&'static str, &Arc<Wire>)| -> (_, Arc<dyn Connector>) {
            let way = WiredDatabase {
                database: self.way.database.clone(),
                wire: wire.clone(),
                embedded: false,
            };
            (
                name.to_string(),
                Arc::new(Self { way, shards: self.shards.clone(), name: Some(name) }),
            )
        };
        Ok(self.shards.lock().iter().map(shard).collect())
    }

    fn may_reshard(&self) -> bool {
        true
    }
}

struct InShard {
    session: Box<dyn Session>,
    name: &'static str,
    keys: RangeInclusive<ShardKey>,
    shards: Shards,
}

impl InShard {
    /// Whether a row or a key, whose values are of these columns, belongs here.
    fn has(&self, table: &Table, columns: &[&str], values: &[Value]) -> bool {
        match columns.iter().zip(values).find(|(column, _)| **column == "pool") {
            // A rehearsal and an empty poll name a pool that is never stored.
            Some((_, Value::Text(pool))) => {
                pool.starts_with('\u{1}') || self.keys.contains(&ShardKey::of(pool))
            }
            _ => table.names().contains(&"pool") || self.name.starts_with('-'),
        }
    }
}

#[async_trait]
impl Session for InShard {
    async fn run(&mut self, ops: Arc<[Op]>) -> Result<Vec<Rows>> {
        if !self.shards.lock().contains_key(self.name) {
            return Err(Error::Unavailable("the shard no longer serves".into()));
        }
        for op in ops.iter() {
            let (table, columns, rows) = match op {
                Op::Get { index, keys } => (index.table, index.columns.to_vec(), keys),
                Op::Lock { table, keys: rows, .. }
                | Op::Delete { table, keys: rows }
                | Op::Guard { table, rows, .. }
                | Op::Insert { table, rows }
                | Op::Put { table, rows }
                | Op::Amend { table, rows } => (*table, table.names(), rows),
                _ => continue,
            };
            assert!(
                rows.iter().all(|row| self.has(table, &columns, row)),
                "{op:?} was sent to {}",
                self.name
            );
        }
        let mut answers = self.session.run(ops.clone()).await?;
        for (op, rows) in ops.iter().zip(&mut answers) {
            if let Op::Scan(query) = op {
                rows.retain(|row| self.has(query.table, &query.table.names(), row));
            }
        }
        Ok(answers)
    }
}
