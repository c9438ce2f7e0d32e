//! Brings the schema up to this build's version, while other nodes write, or migrate too.
//!
//! A migration is a file of steps. The first begins the file, and each other begins at a line:
//!
//! | Line | The step | For |
//! |---|---|---|
//! | `-- step` | Is a transaction that waits only a moment for its locks, and is tried again until it has them. Writers would queue behind a longer wait. | New tables, and columns with a constant default |
//! | `-- step online` | Is one statement outside any transaction, and may take long. | `CREATE INDEX CONCURRENTLY` |
//!
//! The version is recorded with the last step, so the others must be safe to run again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::connections::within;
use crate::dialect::Migrations;
use crate::op::{Op, Query, Rows};
use crate::schema::{TABLES, VERSIONS};
use crate::{Connections, Error, Ledger, Result, row};

pub const SCHEMA_VERSION: usize = 2;

/// For one step, and for all of the waiting.
const TIMEOUT: Duration = Duration::from_secs(3600);
const LAYING_OUT: Duration = Duration::from_secs(60);
const CREATE_VERSIONS: &str =
    "CREATE TABLE IF NOT EXISTS grabd_schema (version BIGINT PRIMARY KEY)";
/// Between tries at a lock, for writers to catch up.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Default, PartialEq)]
struct Step {
    online: bool,
    sql: String,
}

fn steps(file: &str) -> Vec<Step> {
    let mut steps = vec![Step::default()];
    for line in file.lines() {
        match (line.trim_end(), steps.last_mut()) {
            ("-- step", _) => steps.push(Step::default()),
            ("-- step online", _) => steps.push(Step { online: true, ..Step::default() }),
            (line, Some(step)) => step.sql.extend([line, "\n"]),
            (_, None) => {}
        }
    }
    steps.retain(|step| !step.sql.trim().is_empty());
    steps
}

fn latest() -> Op {
    Query::new(&VERSIONS).last(1, &["version"])
}

fn record(version: usize) -> Op {
    Op::Insert { table: &VERSIONS, rows: vec![row![version as u64]] }
}

fn version(rows: &Rows, known: usize) -> Result<usize> {
    match rows.first().map_or(Ok(0), |row| VERSIONS.cells(row).get("version").count())? {
        found if found > known => Err(Error::Setup(format!(
            "its schema is version {found}, and this grabd knows only {known}: upgrade grabd"
        ))),
        found => Ok(found),
    }
}

/// Tries again for as long as the work cannot have its locks.
async fn insist<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        match work().await {
            Err(Error::Busy(why)) if Instant::now() < deadline => {
                tracing::info!(why, "the migration waits for a lock");
                sleep(PAUSE).await;
            }
            result => return result,
        }
    }
}

impl Ledger {
    /// Refuses a schema of any other version, and changes nothing.
    pub async fn check_schema(&self) -> Result<()> {
        match version(&self.whole.upkeep.run_one(latest()).await?, SCHEMA_VERSION)? {
            SCHEMA_VERSION => Ok(()),
            old => Err(Error::Setup(format!("its schema is version {old}: run `grabd migrate`"))),
        }
    }

    /// The statements that make the schema in an empty database, for someone else to run.
    pub fn schema(&self) -> String {
        let files = self.whole.connector.migrations().files.into_iter().zip(1..);
        let recorded = |(file, version): (&str, _)| {
            // Nobody writes to an empty database, and this way the whole can be one transaction.
            let file = file.replace(" CONCURRENTLY", "");
            format!("{file}INSERT INTO grabd_schema (version) VALUES ({version});\n")
        };
        format!("{CREATE_VERSIONS};\n\n{}", files.map(recorded).collect::<Vec<_>>().join("\n"))
    }

    /// Migrates, and gives the version that it started from.
    pub async fn migrate(&self) -> Result<usize> {
        let plan = &self.whole.connector.migrations();
        let known = plan.files.len();
        insist(|| self.whole.upkeep.run_one(Op::Now)).await?;
        within(LAYING_OUT, self.whole.connector.lay_out()).await?;
        // An up-to-date schema takes no lock, and no right to create tables.
        if let Ok(rows) = self.whole.upkeep.run_one(latest()).await
            && version(&rows, known)? == known
        {
            return Ok(known);
        }

        // Connections of its own: closing them ends the lock, and the settings that it makes.
        let connections = &Connections::new(self.whole.connector.clone(), 2);
        let _lock = insist(|| async move {
            let mut lease = connections.lease().await?;
            lease.timeout = TIMEOUT;
            let lock = plan.lock.map(|sql| Op::Script(sql.into()));
            lease.run(lock.into_iter().collect()).await.map(|_| lease)
        })
        .await?;
        insist(|| connections.write([Op::Script(CREATE_VERSIONS.into())])).await?;
        let mut first = known;
        for from in version(&connections.run_one(latest()).await?, known)?..known {
            if insist(|| apply(connections, plan, from)).await? {
                first = first.min(from);
            }
        }
        self.await_columns().await;
        Ok(first)
    }

    /// Vitess's gateway learns of new columns a moment after its shards, and until then refuses
    /// the lists that name them.
    async fn await_columns(&self) {
        let reads = || {
            TABLES
                .iter()
                .map(|table| Query::new(table).first(1, std::slice::from_ref(&table.columns[0].0)))
                .collect()
        };
        let deadline = Instant::now() + LAYING_OUT;
        while self.whole.upkeep.run(reads()).await.is_err() && Instant::now() < deadline {
            sleep(PAUSE).await;
        }
    }
}

/// Takes the schema from one version to the next. False if another process has done so.
async fn apply(connections: &Connections, plan: &Migrations, from: usize) -> Result<bool> {
    let mut steps = steps(plan.files[from]);
    let last = steps.pop_if(|step| !step.online).unwrap_or_default();
    for step in &steps {
        insist(|| run(connections, plan, step, None)).await?;
    }
    match run(connections, plan, &last, Some(from)).await? {
        Ran::Now => Ok(true),
        Ran::ByAnother => Ok(false),
        // With no read before it: Vitess refuses a write in a transaction that has read other shards.
        Ran::Before => match connections.write([record(from + 1)]).await {
            Err(Error::Duplicate(_)) => Ok(false),
            result => result.map(|()| true),
        },
    }
}

enum Ran {
    Now,
    /// By a migration that was cut short before it recorded the version.
    Before,
    ByAnother,
}

/// Runs a step. With `from`, it is the last, and records the next version.
async fn run(
    connections: &Connections,
    plan: &Migrations,
    step: &Step,
    from: Option<usize>,
) -> Result<Ran> {
    let mut lease = connections.lease().await?;
    lease.timeout = TIMEOUT;
    let mut ops = Vec::new();
    if !step.online {
        let answers = lease.run(vec![Op::Begin, latest()]).await?;
        if from.is_some_and(|from| version(&answers[1], usize::MAX) != Ok(from)) {
            return Ok(Ran::ByAnother);
        }
        ops.extend(plan.short_wait.map(|sql| Op::Script(sql.into())));
    }
    ops.extend((!step.sql.is_empty()).then(|| Op::Script(step.sql.clone())));
    ops.extend(from.map(|from| record(from + 1)));
    ops.extend((!step.online).then_some(Op::Commit));
    match lease.run(ops).await {
        Err(Error::Exists(_)) => Ok(Ran::Before),
        result => result.map(|_| Ran::Now),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_split_at_its_step_lines_whatever_its_line_ends() {
        let step = |online, sql: &str| Step { online, sql: sql.into() };
        assert_eq!(
            steps("A;\r\nB;\r\n-- step online\r\nC;\r\n\r\n-- step\r\n-- steps\r\nD;"),
            [step(false, "A;\nB;\n"), step(true, "C;\n\n"), step(false, "-- steps\nD;\n")]
        );
        assert_eq!(steps("-- step online\nA;"), [step(true, "A;\n")]);
    }
}
