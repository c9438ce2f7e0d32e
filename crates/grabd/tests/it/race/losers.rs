use std::time::Instant;

use grabd_lab::{Node, Setup, json};

use super::*;
use crate::GRABD;

/// Far above what a node's polling sends, and far below one request for each loser.
const BACKGROUND_PER_S: f64 = 60.0;

on!(ten_thousand_losers_cause_no_sql_and_no_redis_call: postgres, postgres_redis, mysql_redis);
async fn ten_thousand_losers_cause_no_sql_and_no_redis_call(setup: Setup) {
    let grabd = setup.nodes(1).proxied().start(GRABD);
    let links: Vec<_> = grabd.database_links.iter().chain(&grabd.redis_links).collect();
    let traffic = || {
        links
            .iter()
            .map(|link| link.traffic())
            .fold((0, 0), |sum, t| (sum.0 + t.mentions, sum.1 + t.requests))
    };
    links.iter().for_each(|link| link.look_for("loser"));
    let pools = open(&grabd, json!({})).await;
    publish(&pools[0], "the-order", 1).await;
    grab(&pools[0], "the-order", "winner").await.expect(200);
    grab(&pools[0], "no-order", "loser").await.refused(404, "not_found");
    assert!(traffic().0 > 0, "the proxies cannot see a grab");

    lose_in_rounds(grabd.node(0), async |losers| {
        let (start, (mentions, requests)) = (Instant::now(), traffic());
        assert!(winners(race(&pools, losers).await, "taken").is_empty());
        let background = (start.elapsed().as_secs_f64() + 0.2) * BACKGROUND_PER_S * 2.0;
        traffic().0 == mentions && (traffic().1 - requests) as f64 <= background
    })
    .await;
}

/// SQLite has no wire to watch. A loser reaches it only through the writer, which counts its work.
#[tokio::test]
async fn ten_thousand_losers_cause_no_transaction_on_sqlite() {
    let grabd = Setup::sqlite().start(GRABD);
    let pools = open(&grabd, json!({})).await;
    let commands = async || grabd.node(0).metric("grabd_ledger_batch_size_sum").await as u64;
    publish(&pools[0], "the-order", 1).await;
    let before = commands().await;
    grab(&pools[0], "the-order", "winner").await.expect(200);
    assert!(commands().await > before, "the metric cannot see a grab");

    lose_in_rounds(grabd.node(0), async |losers| {
        let before = commands().await;
        assert!(winners(race(&pools, losers).await, "taken").is_empty());
        commands().await == before
    })
    .await;
}

/// Until 10,000 losers were in rounds that `is_free` found to cause no IO, half of them in a row.
/// The only excuse for IO is a node that was starved for 250 ms, and so stopped trusting its memory.
/// It counts the losers that it lets on for that reason, and they must be all that it lets on.
async fn lose_in_rounds(node: &Node, is_free: impl AsyncFn(Vec<(String, String)>) -> bool) {
    const ROUND: usize = 250;
    let let_on = async || {
        let text = node.platform().get("/metrics").await.text;
        let refused = |line: &&str| line.starts_with("grabd_grabs_total{outcome=\"taken\"");
        let lines = text.lines().filter(refused).filter(|line| !line.contains("stage=\"shield\""));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>()
    };
    let stale = async || node.metric("grabd_shield_stale_grabs_total ").await as u64;
    let (mut free, mut in_a_row, mut best) = (0, 0, 0);
    for round in 0..400 {
        let excused = stale().await;
        if is_free(crowd("the-order", &format!("loser{round}-"), ROUND)).await {
            (free, in_a_row) = (free + ROUND, in_a_row + ROUND);
            best = best.max(in_a_row);
        } else {
            assert!(stale().await > excused, "losers caused IO on a node that was not starved");
            in_a_row = 0;
        }
        assert!(let_on().await <= stale().await, "a loser went past a shield that was current");
        if free >= 10_000 && best >= 5000 {
            return;
        }
    }
    panic!("only {free} losers were free, and {best} in a row");
}
