//! Redis loses pending claims, and a node says so.

use grabd_lab::{Node, Setup, eventually, json};

use super::wait_until_it_reports;
use crate::GRABD;
use crate::race::*;

/// Waits until the counter has the value and a warning has the words, and gives the warning.
async fn warning(node: &Node, counter: &str, value: f64, words: &str) -> String {
    eventually(&format!("{counter} is {value} and a warning says {words:?}"), async || {
        let is_it = |line: &&str| line.contains("WARN") && line.contains(words);
        let line = node.log().lines().find(is_it).map(String::from)?;
        (node.metric(counter).await == value).then_some(line)
    })
    .await
}

#[tokio::test]
async fn claims_that_are_trimmed_from_the_queue_of_a_node_that_dies_are_named() {
    let mut grabd = Setup::postgres().redis().proxied().start(GRABD);
    let [pool, _] = open(&grabd, json!({})).await;
    publish(&pool, "sale", 9).await;
    wait_for_gate(&pool).await;
    grabd.database_links[0].cut();
    wait_until_it_reports(grabd.node(0), "ledger", "down").await;
    let mut told = Vec::new();
    for worker in ["a", "b", "c"] {
        told.push(grab(&pool.respond_async(), "sale", worker).await.expect(202));
    }

    let [queue, lost] = ["queue", "lost"].map(|name| grabd.redis().key(POOL, name));
    grabd.redis().command(&["XTRIM", &queue, "MAXLEN", "1"]);
    // The node that finds the loss dies before it can ask the ledger.
    eventually("the index is mended", async || grabd.redis().query::<bool>(&["EXISTS", &lost]))
        .await;
    grabd.nodes[0].kill();
    grabd.add_node();

    let line = warning(grabd.node(1), "grabd_pending_lost_total", 2.0, "were lost").await;
    let named = told.iter().map(|claim| line.contains(claim["id"].as_str().unwrap()));
    assert!(named.eq([true, true, false]) && line.contains(POOL), "{line}");
    assert_eq!(verdict(&grabd.pool(1, POOL), &told[2]).await["status"], "confirmed");
    assert_eq!(grabd.node(1).metric("grabd_gate_losses_total").await, 0.0);
}

#[tokio::test]
async fn a_flush_and_a_malformed_entry_are_reported() {
    let mut grabd = Setup::postgres().redis().start(GRABD);
    let [pool, _] = open(&grabd, json!({})).await;
    wait_for_gate(&pool).await;
    let queue = grabd.redis().key(POOL, "queue");
    eventually("the node has seen the queue", async || {
        grabd
            .redis()
            .try_query::<Vec<()>>(&["XINFO", "GROUPS", &queue])
            .is_ok_and(|it| it.len() == 1)
    })
    .await;
    assert_eq!(grabd.node(0).metric("grabd_gate_losses_total").await, 0.0);

    grabd.redis().command(&["FLUSHALL"]);
    let line = warning(grabd.node(0), "grabd_gate_losses_total", 1.0, "may have been lost").await;
    assert!(line.contains(POOL), "{line}");

    grabd.redis().command(&["XADD", &queue, "*", "hello", "world"]);
    warning(grabd.node(0), "grabd_gate_losses_total", 2.0, "malformed").await;
    wait_for_gate(&pool).await;
}
