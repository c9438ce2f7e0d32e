//! SQLite. A round of ops runs on one blocking thread, with no hop between statements.

mod checkpoint;
mod guard;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use grabd_core::Time;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, ffi, params_from_iter};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::spawn_blocking;

use self::guard::Guard;
use super::{Connector, LOCK_WAIT_S, Migrations, Session, sql};
use crate::op::{Op, Row, Rows, Value};
use crate::{Error, Result};

/// SQLite's own checkpoints are only for when those of [`checkpoint`] fall far behind.
const PRAGMAS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -8192;
    PRAGMA wal_autocheckpoint = 32768; PRAGMA journal_size_limit = 67108864;";

pub struct Sqlite {
    file: Arc<Guarded>,
    /// SQLite makes a second writer poll, and a busy first one would starve it. This queue is fair.
    turn: Arc<Mutex<()>>,
}

/// The file, and its guard once it has been opened.
struct Guarded {
    path: PathBuf,
    guard: parking_lot::Mutex<Option<Guard>>,
    /// Held while one is under way.
    checkpoint: Arc<Mutex<()>>,
}

impl Sqlite {
    pub fn new(path: &Path) -> Self {
        let file = Guarded { path: path.into(), guard: None.into(), checkpoint: Arc::default() };
        Self { file: file.into(), turn: Arc::default() }
    }
}

impl Guarded {
    fn connect(&self) -> Result<Connection> {
        let open = || {
            let connection = Connection::open(&self.path)?;
            connection.busy_timeout(Duration::from_secs(LOCK_WAIT_S.into()))?;
            connection.set_prepared_statement_cache_capacity(64);
            connection.execute_batch(PRAGMAS)?;
            connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
            Ok(connection)
        };
        match &mut *self.guard.lock() {
            Some(guard) => guard.check()?,
            none => *none = Some(Guard::new(&self.path, || open().map_err(classify))?),
        }
        open().map_err(|error| self.failed(error))
    }

    fn check(&self) -> Result<()> {
        self.guard.lock().as_mut().map_or(Ok(()), Guard::check)
    }

    /// Sorts an error. One that shows damage stops all further writes.
    fn failed(&self, error: rusqlite::Error) -> Error {
        let code = error.sqlite_error_code();
        if matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            && let Some(guard) = &mut *self.guard.lock()
        {
            guard.damaged(&error.to_string());
        }
        self.check().err().unwrap_or_else(|| classify(error))
    }
}

#[async_trait]
impl Connector for Sqlite {
    async fn connect(&self) -> Result<Box<dyn Session>> {
        let file = self.file.clone();
        let open = Some(Open { connection: blocking(move || file.connect()).await?, turn: None });
        Ok(Box::new(SqliteSession { open, file: self.file.clone(), turn: self.turn.clone() }))
    }

    fn migrations(&self) -> Migrations {
        Migrations { lock: None, short_wait: None, files: super::migration_files!("sqlite") }
    }

    fn describe(&self) -> String {
        format!("SQLite at {}", self.file.path.display())
    }

    fn is_embedded(&self) -> bool {
        true
    }
}

struct SqliteSession {
    open: Option<Open>,
    file: Arc<Guarded>,
    turn: Arc<Mutex<()>>,
}

struct Open {
    connection: Connection,
    /// Held from `Begin` to the transaction's end. Declared last, so released after the rollback.
    turn: Option<OwnedMutexGuard<()>>,
}

#[async_trait]
impl Session for SqliteSession {
    async fn run(&mut self, ops: Arc<[Op]>) -> Result<Vec<Rows>> {
        let mut open =
            self.open.take().ok_or(Error::Unavailable("the connection was lost".into()))?;
        if ops.iter().any(|op| matches!(op, Op::Begin)) {
            open.turn = Some(self.turn.clone().lock_owned().await);
        }
        let (file, turn) = (self.file.clone(), self.turn.clone());
        let (open, answers) = blocking(move || {
            let answers = run_all(&open.connection, &ops).map_err(|error| file.failed(error))?;
            // After a commit, and before anybody is told of it.
            if let Some(_turn) = open.turn.take_if(|_| open.connection.is_autocommit()) {
                file.check()?;
                if matches!(ops.last(), Some(Op::Commit)) && checkpoint::is_due(&open.connection) {
                    checkpoint::start(&file, &turn);
                }
            }
            Ok((open, answers))
        })
        .await?;
        self.open = Some(open);
        answers.ok_or(Error::Moved)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    spawn_blocking(work).await.map_err(|why| Error::Unavailable(why.to_string()))?
}

/// Copies one moment of a SQLite ledger into an empty or missing file, while a server writes to it.
pub fn back_up(ledger: &Path, to: &Path) -> Result<()> {
    let opened = Connection::open_with_flags(ledger, OpenFlags::SQLITE_OPEN_READ_WRITE);
    copy(&opened.map_err(classify)?, to)
}

fn copy(connection: &Connection, to: &Path) -> Result<()> {
    let to = to.to_str().ok_or_else(|| Error::Setup("the copy's path is not UTF-8".into()))?;
    connection.execute("VACUUM INTO ?", [to]).map(drop).map_err(classify)
}

/// `None` if a guard failed, and the transaction was rolled back.
fn run_all(connection: &Connection, ops: &[Op]) -> rusqlite::Result<Option<Vec<Rows>>> {
    let mut answers = Vec::with_capacity(ops.len());
    for op in ops {
        let found = answers.push_mut(run(connection, op)?);
        if let Op::Guard { rows, during: [from, to], .. } = op
            && (found.len() < rows.len() || !(*from..=*to).contains(&now()))
        {
            return run(connection, &Op::Rollback).map(|_| None);
        }
    }
    Ok(Some(answers))
}

fn now() -> Time {
    Time(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64)
}

fn run(connection: &Connection, op: &Op) -> rusqlite::Result<Rows> {
    let matching = |columns: &[&str]| sql::join(columns, " AND ", |column| format!("{column} = ?"));
    let values = |row: &Row| format!("VALUES ({})", sql::join(row, ", ", |_| "?".into()));
    let once = [Row::new()];
    let scan_parameters;
    let (statement, inputs): (String, &[Row]) = match op {
        _ if !op.has_work() => return Ok(Rows::new()),
        Op::Begin => ("BEGIN IMMEDIATE".into(), &once),
        Op::BeginSnapshot => ("BEGIN".into(), &once),
        Op::Commit => ("COMMIT".into(), &once),
        Op::Rollback => ("ROLLBACK".into(), &once),
        Op::Now => return Ok(vec![vec![now().into()]]),
        Op::Script(script) => return connection.execute_batch(script).map(|()| Rows::new()),
        Op::Lock { table, keys, .. } => (
            format!("{} WHERE {}", sql::select(table), matching(&table.names()[..table.key])),
            keys,
        ),
        Op::Guard { table, rows, .. } => (
            format!(
                "SELECT 1 FROM {} WHERE {}",
                table.name,
                matching(&table.names()[..rows[0].len()])
            ),
            rows,
        ),
        Op::Get { index, keys } => (
            format!(
                "{} WHERE {}",
                sql::select(index.table),
                matching(&index.columns[..keys[0].len()])
            ),
            keys,
        ),
        Op::Scan(query) => {
            let mut parameters = Row::new();
            let statement = sql::scan(query, |value, _| {
                parameters.push(value.clone());
                "?".into()
            });
            parameters.push((query.limit as u64).into());
            scan_parameters = [parameters];
            (statement + "?", &scan_parameters)
        }
        Op::Insert { table, rows } => {
            (format!("{} {}", sql::insert(table), values(&rows[0])), rows)
        }
        Op::Put { table, rows } | Op::Amend { table, rows } => {
            let tail = sql::on_conflict(table, op.replaced());
            (format!("{} {} {tail}", sql::insert(table), values(&rows[0])), rows)
        }
        Op::Delete { table, keys } => (
            format!("DELETE FROM {} WHERE {}", table.name, matching(&table.names()[..table.key])),
            keys,
        ),
    };
    let mut statement = connection.prepare_cached(&statement)?;
    let width = statement.column_count();
    let mut output = Rows::new();
    for input in inputs {
        let mut rows = statement.query(params_from_iter(input))?;
        while let Some(row) = rows.next()? {
            output.push(
                (0..width).map(|index| decode(row.get_ref(index)?)).collect::<Result<_, _>>()?,
            );
        }
    }
    Ok(output)
}

impl ToSql for Value {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => to.assign_null(),
            Self::Int(number) => to.assign_int(*number),
            Self::Text(text) => to.assign_transient_text(text),
            Self::Uuid(id) => to.assign_transient_blob(id),
        }
    }
}

fn decode(value: ValueRef) -> rusqlite::Result<Value> {
    Ok(match value {
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Text(_) => value.as_str()?.into(),
        ValueRef::Blob(bytes) => uuid::Uuid::from_slice(bytes).ok().into(),
    })
}

fn classify(error: rusqlite::Error) -> Error {
    let message = error.to_string();
    match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
        Some((_, ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY)) => {
            Error::Duplicate(message)
        }
        Some((ErrorCode::ConstraintViolation | ErrorCode::TooBig, _)) => Error::Broken(message),
        Some((ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked, _)) => Error::Busy(message),
        _ => Error::Unavailable(message),
    }
}
