//! A database in memory: transactions, row locks with their timeouts, and the schema's constraints.

mod connection;
mod faults;
mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use grabd_core::{Commit, PoolId, Time};
use grabd_ledger::dialect::{Connector, Migrations, Session};
use grabd_ledger::op::{Op, Row, Rows, Value};
use grabd_ledger::record::Record;
use grabd_ledger::schema::{EVENTS, POOLS, Table};
use grabd_ledger::{Error, Result, SCHEMA_VERSION, row};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::connection::Connection;
use self::faults::Faults;
use self::tables::{Key, Tables, View, Writes};
use crate::clock::Clock;

const SCHEMA_LOCK: &str = "LOCK;";

/// Clones are the same database.
#[derive(Clone)]
pub struct MemoryDatabase {
    clock: Clock,
    state: Arc<Mutex<State>>,
    unlocked: Arc<Notify>,
}

/// Everything that was committed at one moment.
#[derive(Clone)]
pub struct Backup(Tables);

#[derive(Default)]
struct State {
    tables: Tables,
    faults: Faults,
    /// By session.
    transactions: BTreeMap<u64, Transaction>,
    locks: BTreeMap<Key, u64>,
    sessions: u64,
    /// Sessions up to this one were closed by a restart.
    closed: u64,
    /// When each row of the event log became visible, and what it then held, by its key.
    landed: BTreeMap<Row, (Instant, Row)>,
}

#[derive(Default)]
struct Transaction {
    writes: Writes,
    snapshot: Option<Tables>,
    /// Set between round trips.
    dies_at: Option<Instant>,
}

enum Halt {
    /// Another transaction has a lock. The op can be run again from its start.
    Blocked(u64),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl MemoryDatabase {
    pub fn new(clock: Clock) -> Self {
        Self { clock, state: Arc::default(), unlocked: Arc::default() }
    }

    pub fn backup(&self) -> Backup {
        Backup(self.state.lock().tables.clone())
    }

    pub fn restore(&self, backup: Backup) {
        self.restart();
        self.state.lock().tables = backup.0;
    }

    /// Rolls back every transaction and closes every connection.
    pub fn restart(&self) {
        let mut state = self.state.lock();
        state.closed = state.sessions;
        state.transactions.clear();
        state.locks.clear();
        self.unlocked.notify_waiters();
    }

    /// Writes a row behind every node's back.
    pub fn put(&self, table: &'static Table, row: Row) {
        let writes = [(table.name, [(row[..table.key].to_vec(), Some(row))].into())].into();
        tables::commit(&mut self.state.lock().tables, writes);
    }

    /// Changes one value in a pool's own row, likewise. Gives the value that was there.
    pub fn edit_pool(&self, pool: &PoolId, column: &str, value: Value) -> Value {
        let mut row =
            self.state.lock().view(0).get(POOLS.name, &[pool.into()]).expect("a pool").clone();
        let old = std::mem::replace(&mut row[POOLS.position(column)], value);
        self.put(&POOLS, row);
        old
    }

    /// A pool's committed rows, in key order.
    pub fn rows<T: Record>(&self, table: &Table, pool: &PoolId) -> Vec<T> {
        let (state, key) = (self.state.lock(), pool.into());
        let rows = state.view(0).rows(table).filter(|row| row[0] == key);
        rows.map(|row| T::decode(row).expect("a readable row")).collect()
    }

    /// A pool's commits, each with the time at which it became visible.
    pub fn log(&self, pool: &PoolId) -> Vec<(Time, Commit)> {
        let now: Vec<Commit> = self.rows(&EVENTS, pool);
        self.log_as_committed(pool).into_iter().map(|it| it.0).zip(now).collect()
    }

    /// The same, with what has since been erased.
    pub fn log_as_committed(&self, pool: &PoolId) -> Vec<(Time, Commit)> {
        let (state, key) = (self.state.lock(), pool.into());
        let rows = state.view(0).rows(&EVENTS).filter(|row| row[0] == key);
        let landed = rows.map(|row| &state.landed[&row[..EVENTS.key]]);
        let decode = |row| Commit::decode(row).expect("a readable row");
        landed.map(|(at, row)| (self.clock.at(*at), decode(row))).collect()
    }
}

impl State {
    fn end(&mut self, session: u64) -> Option<Transaction> {
        self.locks.retain(|_, holder| *holder != session);
        self.transactions.remove(&session)
    }

    fn reap(&mut self, session: u64) {
        let dies_at = self.transactions.get(&session).and_then(|it| it.dies_at);
        if dies_at.is_some_and(|at| at <= Instant::now()) {
            self.end(session);
        }
    }

    fn lock(&mut self, session: u64, key: Key) -> Result<(), Halt> {
        if let Some(&holder) = self.locks.get(&key) {
            self.reap(holder);
        }
        match *self.locks.entry(key).or_insert(session) {
            holder if holder == session => Ok(()),
            holder => Err(Halt::Blocked(holder)),
        }
    }

    fn view(&self, session: u64) -> View<'_> {
        static NONE: Writes = Writes::new();
        let transaction = self.transactions.get(&session);
        let snapshot = transaction.and_then(|it| it.snapshot.as_ref());
        let writes = transaction.map_or(&NONE, |it| &it.writes);
        View { tables: snapshot.unwrap_or(&self.tables), writes }
    }

    /// Writes row by row, as a statement that either completes or changes nothing.
    fn write(
        &mut self,
        session: u64,
        table: &'static Table,
        rows: &[Row],
        op: &Op,
    ) -> Result<Rows, Halt> {
        self.faults.check_write(rows)?;
        let alone = !self.transactions.contains_key(&session);
        let deleting = matches!(op, Op::Delete { .. });
        for row in rows {
            let old = self.view(session).get(table.name, &row[..table.key]).cloned();
            self.lock(session, (table.name, row[..table.key].to_vec()))?;
            for row in old.iter().chain((!deleting).then_some(row)) {
                tables::unique_keys(table, row).try_for_each(|it| self.lock(session, it))?;
            }
        }
        let transaction = self.transactions.entry(session).or_default();
        for row in rows {
            let (key, row) = (&row[..table.key], (!deleting).then_some(row));
            let inserting = matches!(op, Op::Insert { .. });
            tables::write(&self.tables, &mut transaction.writes, table, key, row, inserting)?;
        }
        if alone {
            self.commit(session);
        }
        Ok(Vec::new())
    }

    fn commit(&mut self, session: u64) {
        if let Some(transaction) = self.end(session) {
            for (key, row) in transaction.writes.get(EVENTS.name).into_iter().flatten() {
                if let (Some(row), None) = (row, self.view(0).get(EVENTS.name, key)) {
                    self.landed.insert(key.clone(), (Instant::now(), row.clone()));
                }
            }
            tables::commit(&mut self.tables, transaction.writes);
        }
    }

    fn run(&mut self, session: u64, op: &Op, clock: Clock) -> Result<Rows, Halt> {
        match op {
            Op::Begin | Op::BeginSnapshot => {
                let snapshot = matches!(op, Op::BeginSnapshot).then(|| self.tables.clone());
                self.transactions.insert(session, Transaction { snapshot, ..Default::default() });
            }
            Op::Commit => self.commit(session),
            Op::Rollback => drop(self.end(session)),
            Op::Now => return Ok(vec![row![self.faults.skew(clock.now())]]),
            Op::Lock { table, keys, wait } => {
                let mut rows = Vec::new();
                for key in keys {
                    let Some(row) = self.view(session).get(table.name, key).cloned() else {
                        continue;
                    };
                    match self.lock(session, (table.name, key.clone())) {
                        Ok(()) => rows.push(row),
                        Err(halt) if *wait => return Err(halt),
                        Err(_) => {}
                    }
                }
                return Ok(rows);
            }
            Op::Guard { table, rows, during: [from, to] } => {
                for values in rows {
                    let (key, view) = (&values[..table.key], self.view(session));
                    if !view.get(table.name, key).is_some_and(|row| row.starts_with(values))
                        || !(*from..=*to).contains(&self.faults.skew(clock.now()))
                        || self.lock(session, (table.name, key.to_vec())).is_err()
                    {
                        return Err(Error::Moved.into());
                    }
                }
            }
            Op::Get { index, keys } => return Ok(self.view(session).by_index(index, keys)),
            Op::Scan(query) => return Ok(self.view(session).scan(query)),
            Op::Insert { table, rows }
            | Op::Put { table, rows }
            | Op::Delete { table, keys: rows } => return self.write(session, table, rows, op),
            Op::Amend { table, rows } => {
                let (view, mut rows) = (self.view(session), rows.clone());
                for row in &mut rows {
                    let (old, last) = (view.get(table.name, &row[..table.key]), row.len() - 1);
                    row[last] = old.expect("only a row that exists is amended")[last].clone();
                }
                return self.write(session, table, &rows, op);
            }
            Op::Script(text) if text.starts_with(SCHEMA_LOCK) => {
                self.lock(session, (SCHEMA_LOCK, Vec::new()))?;
            }
            Op::Script(_) => {}
        }
        Ok(Vec::new())
    }
}

#[async_trait]
impl Connector for MemoryDatabase {
    async fn connect(&self) -> Result<Box<dyn Session>> {
        let mut state = self.state.lock();
        state.sessions += 1;
        Ok(Box::new(Connection { database: self.clone(), id: state.sessions, open: false }))
    }

    fn migrations(&self) -> Migrations {
        Migrations { lock: Some(SCHEMA_LOCK), short_wait: None, files: vec![""; SCHEMA_VERSION] }
    }

    fn describe(&self) -> String {
        "a database in memory".into()
    }
}
