//! The SQLite file is lost or damaged under a running node.

use std::fs;
use std::path::{Path, PathBuf};

use grabd_lab::{Deployment, Launch, Setup, json};

use super::{logged, wait_until_it_reports};
use crate::GRABD;
use crate::race::*;

/// A node that has confirmed one win, meets the harm, and confirms nothing more. Gives its data folder.
async fn harmed(harm: impl FnOnce(&Path), words: &str) -> (Deployment, PathBuf) {
    let mut grabd = Setup::sqlite().start(GRABD);
    let [pool, _] = open(&grabd, json!({})).await;
    publish(&pool, "o", 9).await;
    grab(&pool, "o", "before").await.expect(200);
    let (node, data) = (grabd.node(0), grabd.node(0).folder().join("grabd-data"));

    harm(&data);

    assert_eq!(pool.grab("o", "after").await.status, 503);
    wait_until_it_reports(node, "ledger", "down").await;
    assert_eq!(node.anonymous().get("/readyz").await.status, 503);
    assert_eq!(logged(node, &["ledger is down", words]), 1, "{}", node.log());
    grabd.nodes[0].kill();
    (grabd, data)
}

fn start_in(data: &Path) -> Launch {
    Launch::new(GRABD).args(&["--data", data.to_str().unwrap()])
}

#[tokio::test]
async fn a_deleted_ledger_is_noticed_saved_and_never_replaced_by_an_empty_one() {
    let delete = |data: &Path| fs::remove_file(data.join("grabd.db")).unwrap();
    let (_grabd, data) = harmed(delete, "was deleted or replaced").await;

    let refusal = start_in(&data).start_failing();
    assert!(refusal.contains("missing or empty"), "{refusal}");

    let files = fs::read_dir(&data).unwrap().map(|file| file.unwrap().path());
    let rescued =
        files.into_iter().find(|path| path.to_str().unwrap().contains("rescued-")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::copy(rescued, folder.path().join("grabd.db")).unwrap();
    let node = start_in(folder.path()).start();
    assert_eq!(node.platform().pool(POOL).claims("worker=before").await[0]["status"], "confirmed");
}

#[tokio::test]
async fn a_deleted_write_ahead_log_is_noticed() {
    harmed(|data| fs::remove_file(data.join("grabd.db-wal")).unwrap(), "grabd.db-wal was deleted")
        .await;
}

#[tokio::test]
async fn an_emptied_or_overwritten_ledger_is_noticed() {
    for bytes in [&[][..], &[b'x'; 8192]] {
        harmed(|data| fs::write(data.join("grabd.db"), bytes).unwrap(), "is damaged").await;
    }
}
