//! Metrics, their types, their labels and the labels' values, from nodes that are sent the same requests.

use std::path::Path;

use grabd_lab::{Deployment, Setup, Value, json};

use super::{Facts, assert_none_gone, assert_renaming_is_caught, gone};
use crate::GRABD;
use crate::race::{grab, publish, wait_for_gate};
use crate::sinks::receiver::Receiver;
use crate::upgrade::{caught_up, releases};

/// Values that only a fault brings, which a slow machine may cause in one run and not in the next.
const ACCIDENTS: [&str; 4] =
    ["status=\"503", "outcome=\"unavailable", "outcome=\"overloaded", "result=\"failed"];
/// Which stage answers a loser is a matter of timing, so today's nodes get several chances.
const ROUNDS: usize = 20;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn no_metric_or_label_has_gone() {
    let receiver = Receiver::start().await;
    receiver.answer(|event| Some(if event["type"] == "pool.updated" { 422 } else { 204 }));
    let nodes = start(GRABD.as_ref(), &receiver).await;
    for release in releases() {
        let document = serde_json::from_str(&release.manual("openapi.json")).unwrap();
        let scraped = exercise(&start(&release.binary, &receiver).await, &document).await;
        let mut released = facts(&scraped);
        let is_accident = |fact: &str| ACCIDENTS.iter().any(|value| fact.contains(value));
        released.retain(|fact| !is_accident(fact) && !fact.contains("version=\""));

        let mut today = Facts::new();
        for _ in 0..ROUNDS {
            today.extend(facts(&exercise(&nodes, &document).await));
            if gone(&released, &today).is_empty() {
                break;
            }
        }
        assert_none_gone(release, &released, &today);

        // A metric that these requests never brought out would go unchecked.
        let manual = release.manual("operations.md");
        let table = manual.lines().skip_while(|line| !line.starts_with("| Metric |"));
        let rows = table.map_while(|line| line.split('|').nth(1));
        for name in rows.flat_map(super::quoted) {
            let has = |ending: &str| released.contains(&format!("grabd_{name}{ending}"));
            assert!(has("") || has("_count"), "the release did not show {name}");
        }
        assert_renaming_is_caught(
            &scraped,
            facts,
            &[
                ("grabd_ledger_up", "grabd_ledger_up"),
                ("gauge", "grabd_ledger_up is a gauge"),
                ("lane=", "grabd_http_requests_under_way has lane"),
                ("\"upkeep\"", "grabd_ledger_connections_max has purpose=\"upkeep\""),
            ],
        );
    }
}

/// A node for each path of a grab: direct, through the gate, and the fallback.
async fn start(binary: &Path, receiver: &Receiver) -> [Deployment; 3] {
    let plain = Setup::sqlite().config(&receiver.sink("backend", "max_attempts = 1"));
    let mut nodes =
        [&plain, &plain.clone().redis(), &plain.clone().redis()].map(|it| it.start(binary));
    for grabd in &nodes {
        grabd.pool(0, "city").create(json!({})).await;
    }
    wait_for_gate(&nodes[1].pool(0, "city")).await;
    nodes[2].redis().kill();
    nodes
}

/// Calls every route of the document, wins and loses some grabs, and gives the nodes' metrics.
async fn exercise(nodes: &[Deployment], document: &Value) -> String {
    let mut scraped = String::new();
    for grabd in nodes {
        let (node, pool) = (grabd.node(0), grabd.pool(0, "city"));
        for (path, item) in document["paths"].as_object().unwrap() {
            for method in item.as_object().unwrap().keys() {
                let method = method.to_uppercase().parse().unwrap();
                node.anonymous().send(method, &path.replace(['{', '}'], ""), Value::Null).await;
            }
        }
        let order = fastrand::u64(..).to_string();
        publish(&pool, &order, 1).await;
        for (caller, worker) in [(&pool.respond_async(), "a"), (&pool, "a"), (&pool, "b")] {
            grab(caller, &order, &format!("{worker}{order}")).await;
        }
        pool.grab("missing", &order).await;
        caught_up(node, "backend").await;
        scraped += &node.platform().get("/metrics").await.text;
    }
    scraped
}

fn facts(scraped: &str) -> Facts {
    let mut facts = Facts::new();
    for line in scraped.lines() {
        if let Some(typed) = line.strip_prefix("# TYPE ") {
            facts.insert(typed.replace(' ', " is a "));
        } else if !line.starts_with('#') {
            let series = line.rsplit_once(' ').unwrap().0;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            facts.insert(name.into());
            for label in labels.trim_end_matches('}').split_terminator(',') {
                facts.insert(format!("{name} has {}", label.split('=').next().unwrap()));
                facts.insert(format!("{name} has {label}"));
            }
        }
    }
    facts
}
