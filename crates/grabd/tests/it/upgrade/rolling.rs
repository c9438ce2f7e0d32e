//! A release's nodes are replaced one at a time, under load, as `docs/upgrading.md` says.

use std::process::Command;

use grabd_lab::checker::{self, Answer, History, Ledger};
use grabd_lab::process::output_of;
use grabd_lab::{Node, Pool, Setup, eventually, json};

use super::load::{Load, MAX_ACTIVE};
use super::{Release, assert_audit_is_clean, caught_up, delivered, for_each_release};
use crate::GRABD;
use crate::race::{grab, verdict, wait_for_gate};
use crate::sinks::receiver::Receiver;

const BUSY: &str = "busy";
/// No new node writes this pool while a released one runs.
const QUIET: &str = "quiet";

for_each_release!(replacing_nodes_one_at_a_time_loses_nothing:
    postgres = Setup::postgres(), postgres_redis = Setup::postgres().redis(),
    mysql = Setup::mysql(), mysql_redis = Setup::mysql().redis());
async fn replacing_nodes_one_at_a_time_loses_nothing(release: &Release, setup: Setup) {
    let receiver = Receiver::start().await;
    let setup = setup.nodes(2).args(&["--limits-worker-per-s", "0"]);
    let mut grabd = setup.config(&receiver.sink("backend", "")).start(&release.binary);
    grabd.pool(0, BUSY).create(json!({"max_active": MAX_ACTIVE})).await;
    grabd.pool(0, QUIET).create(json!({})).await;
    grabd.pool(0, QUIET).publish("o", json!({})).await;
    if grabd.redis.is_some() {
        wait_for_gate(&grabd.pool(0, QUIET)).await;
    }
    let load = Load::start(BUSY, &grabd.nodes);
    load.goes_on("on the release").await;

    let database = grabd.database_url.as_ref().unwrap();
    output_of(Command::new(GRABD).args(["migrate", "--database", database])).unwrap();
    load.goes_on("on the release, after `grabd migrate`").await;

    grabd.switch_to(GRABD);
    grabd.add_node();
    load.add(grabd.node(2));
    load.goes_on("beside the first new node").await;
    for old in &grabd.nodes[..2] {
        assert_it_stops_safely(old).await;
    }
    load.goes_on("once the release has stopped serving").await;
    // The released nodes still run, and must not keep the sink to themselves.
    let seq = grabd.pool(2, BUSY).seq().await;
    eventually("the new node delivers", async || delivered(&receiver, BUSY).contains(&seq)).await;

    assert!(grabd.nodes[0].terminate().success());
    grabd.add_node();
    load.add(grabd.node(3));
    load.goes_on("beside the second new node").await;
    grabd.nodes[1].kill();
    load.goes_on("on the new nodes alone").await;

    let (history, longest_gap) = load.stop().await;
    // A figure to read with `--nocapture`. On a busy machine it says nothing, so it is not judged.
    eprintln!("The longest wait for an outcome, in {} calls: {longest_gap:?}", history.calls.len());
    assert_the_ledger_agrees(&grabd.pool(3, BUSY), &history).await;
    grab(&grabd.pool(3, QUIET), "o", "w").await.expect(200);
    caught_up(grabd.node(3), "backend").await;
    for id in [BUSY, QUIET] {
        let pool = grabd.pool(3, id);
        let all: Vec<_> = (1..=pool.seq().await).collect();
        assert_eq!(super::without_repeats(delivered(&receiver, id)), all, "the sink's events");
        assert_audit_is_clean(&pool).await;
    }
    assert_eq!(grabd.node(3).platform().list("/v1/dead-letters").await.len(), 0);
}

/// The release's data format is older than today's, so its nodes must stop.
async fn assert_it_stops_safely(old: &Node) {
    eventually("the released node is not ready", async || {
        old.anonymous().get("/readyz").await.status == 503
    })
    .await;
    for _ in 0..3 {
        let reply = old.platform().pool(BUSY).put("", json!({"paused": true})).await;
        assert_eq!(reply.status, 503, "{}", reply.text);
    }
}

async fn assert_the_ledger_agrees(pool: &Pool, history: &History) {
    for call in &history.calls {
        if let Answer::Claim(claim) = &call.answer
            && claim.status == "pending"
        {
            verdict(pool, &json!({"id": claim.id})).await;
        }
    }
    let ledger = eventually("the pool is at rest", async || Ledger::read(pool).await.ok()).await;
    let violations = checker::check(history, &ledger).violations;
    assert!(violations.is_empty(), "{violations:#?}");
}
