//! Several deployments share one Redis.

use grabd_lab::{Launch, Node, Redis, Scratch, eventually, fresh_postgres, json};

use super::assert_clean_audit;
use crate::GRABD;
use crate::race::*;

const FOREIGN: &str = "grabd_gate_foreign_nodes";

/// Both sell an order of the same name, and each ledger must end with only its own worker's claim.
async fn assert_apart(nodes: [&Node; 2], order: &str) {
    let pools = nodes.map(|node| node.platform().pool("campus"));
    for pool in &pools {
        publish(pool, order, 1).await;
        wait_for_gate(pool).await;
    }
    for (pool, worker) in pools.iter().zip(["ours", "theirs"]) {
        let claim = grab(&pool.respond_async(), order, worker).await;
        assert_eq!(verdict(pool, &claim.body).await["status"], "confirmed");
    }
    for (pool, worker) in pools.iter().zip(["ours", "theirs"]) {
        assert_eq!(sorted(&pool.claims(&format!("order={order}")).await, "worker"), [worker]);
        assert_clean_audit(pool).await;
    }
}

#[tokio::test]
async fn deployments_with_their_own_databases_never_meet() {
    let redis = Redis::start_with("user app on >pw ~grabd:* +@all");
    let url = format!("redis://app:pw@{}", redis.address());
    let start =
        || Launch::new(GRABD).args(&["--database", &fresh_postgres(), "--redis", &url]).start();
    let nodes = [start(), start()];
    for node in &nodes {
        node.platform().pool("campus").create(json!({})).await;
    }
    assert_apart(nodes.each_ref(), "o").await;
    assert_eq!(redis.query::<Vec<String>>(&["KEYS", "*{campus}:state"]).len(), 2);
}

#[tokio::test]
async fn a_copy_of_a_ledger_is_warned_of_until_it_has_a_prefix() {
    let (redis, ours, theirs) = (Redis::start(), Scratch::new("ours"), Scratch::new("theirs"));
    let (url, data, copied) = (redis.url(), ours.file("data"), theirs.path().to_str().unwrap());
    let run = |arguments: &[&str]| {
        grabd_lab::process::output_of(std::process::Command::new(GRABD).args(arguments)).unwrap()
    };
    let original = Launch::new(GRABD).args(&["--data", &data, "--redis", &url]).start();
    original.platform().pool("campus").create(json!({})).await;
    run(&["backup", &theirs.file("grabd.db"), "--data", &data]);

    let launch = Launch::new(GRABD).args(&["--data", copied, "--redis", &url]);
    let mut copy = launch.start();
    for node in [&original, &copy] {
        eventually("the node warns", async || {
            node.metric(FOREIGN).await == 1.0 && node.log().contains("Set redis_prefix")
        })
        .await;
    }

    copy.kill();
    let copy = launch.env("GRABD_REDIS_PREFIX", "staging").start();
    assert_apart([&original, &copy], "o").await;
    assert!(!copy.log().contains("Set redis_prefix"));
    let audit = run(&["audit", "--data", copied, "--redis", &url, "--redis-prefix", "staging"]);
    assert_eq!(audit.trim(), "campus: no problems");
    let audit = run(&["audit", "--data", copied, "--redis", &url, "--redis-prefix", "unused"]);
    assert!(audit.contains("has yet to be rebuilt"), "{audit}");
}

#[test]
fn a_prefix_with_braces_is_refused() {
    let complaint = Launch::new(GRABD).args(&["--redis-prefix", "{a}"]).start_failing();
    assert!(complaint.contains("redis-prefix") && complaint.contains("letters"), "{complaint}");
}
