//! Copies the write-ahead log into the ledger's file while commits go on. Left to itself, SQLite does
//! that inside a commit, and every grab waits for it.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::{Guarded, blocking};
use crate::Result;

/// A checkpoint rewrites each page once however often it changed, so rarer ones cost less.
const LOG_PAGES: i64 = 8192;
const RETRY: Duration = Duration::from_secs(10);

/// Whether the log is long enough for a checkpoint.
pub(super) fn is_due(connection: &Connection) -> bool {
    let pages = connection
        .prepare_cached("PRAGMA wal_checkpoint(NOOP)")
        .and_then(|mut statement| statement.query_one([], |row| row.get::<_, i64>(1)));
    pages.is_ok_and(|pages| pages >= LOG_PAGES)
}

/// Starts one, unless one is under way. `turn` is the writers' queue.
pub(super) fn start(file: &Arc<Guarded>, turn: &Arc<Mutex<()>>) {
    let Ok(running) = file.checkpoint.clone().try_lock_owned() else { return };
    let (file, turn) = (file.clone(), turn.clone());
    tokio::spawn(async move {
        if let Err(error) = run(file, &turn).await {
            tracing::warn!(%error, "a checkpoint of the ledger's file failed");
            // Or each commit would try again, and warn again.
            sleep(RETRY).await;
        }
        drop(running);
    });
}

async fn run(file: Arc<Guarded>, turn: &Mutex<()>) -> Result<()> {
    let (file, connection) = blocking(move || {
        let connection = file.connect()?;
        // The second copies what was committed during the first.
        (0..2).try_for_each(|_| copy(&file, &connection))?;
        Ok((file, connection))
    })
    .await?;
    // The log starts over only once all of it is copied, so commits wait for the last few pages.
    let _turn = turn.lock().await;
    blocking(move || copy(&file, &connection)).await
}

fn copy(file: &Guarded, connection: &Connection) -> Result<()> {
    let copied = connection.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
    copied.map_err(|error| file.failed(error))
}

#[cfg(test)]
mod tests {
    use super::super::Sqlite;
    use crate::dialect::Connector;
    use crate::op::Op;

    #[tokio::test]
    async fn a_long_log_is_copied_into_the_file_and_starts_over() {
        let folder = tempfile::tempdir().unwrap();
        let sqlite = Sqlite::new(&folder.path().join("ledger.db"));
        let mut session = sqlite.connect().await.unwrap();
        let mut commit = async |sql: &str| {
            session.run([Op::Begin, Op::Script(sql.into()), Op::Commit].into()).await.unwrap();
            drop(sqlite.file.checkpoint.lock().await);
            ["ledger.db", "ledger.db-wal"]
                .map(|name| folder.path().join(name).metadata().unwrap().len() / 1_000_000)
        };
        let add = "INSERT INTO t VALUES (zeroblob(20000000))";
        commit("CREATE TABLE t (bytes BLOB)").await;
        assert_eq!(commit(add).await, [0, 20]);
        assert_eq!(commit(add).await, [40, 40]);
        assert_eq!(commit(add).await, [40, 40]);
    }
}
