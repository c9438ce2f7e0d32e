//! Data keeps opening: a release writes a ledger and is killed, and today's binary takes it over.

use std::collections::BTreeMap;

use grabd_lab::client::escape;
use grabd_lab::{Node, Scratch, Setup, Value, eventually, json};

use super::story::{self, CAMPUS, DRAWS, PARCEL, PAUSED, POOLS, RUNNER, grab, win};
use super::{Release, assert_audit_is_clean, caught_up, delivered, for_each_release};
use crate::GRABD;
use crate::sinks::receiver::Receiver;

/// The pool whose timers are running at the kill. Its state can't be compared, so no list shows it.
const TIMERS: &str = "timers";

for_each_release!(a_released_ledger_reads_the_same_and_goes_on:
    sqlite = Setup::sqlite(), postgres = Setup::postgres(), mysql = Setup::mysql());
async fn a_released_ledger_reads_the_same_and_goes_on(release: &Release, setup: Setup) {
    let (folder, backend, picky) =
        (Scratch::new("upgrade"), Receiver::start().await, Receiver::start().await);
    picky.answer(|_| Some(422));
    let pools = format!("pools = {}", json!(POOLS));
    let cancellations = format!("{pools}\ntypes = ['order.cancelled']\nmax_attempts = 1");
    let mut grabd = setup
        .args(&["--data", &folder.file("data"), "--trusted-proxies", "127.0.0.1"])
        .args(&["--limits-worker-per-s", "0", "--limits-worker-other-per-s", "0"])
        .config(&(backend.sink("backend", &pools) + &picky.sink("picky", &cancellations)))
        .start(&release.binary);

    let old = grabd.node(0);
    story::write(old).await;
    assert_the_story_is_whole(old).await;
    caught_up(old, "backend").await;
    // The sink is left part of the way through each pool's log.
    backend.answer(|_| Some(503));
    for pool in POOLS {
        old.platform().pool(pool).publish("undelivered", story::parcel()).await;
    }
    caught_up(old, "picky").await;
    let addresses = addresses(old).await;
    let before = read(old, &addresses).await;
    start_timers(old).await;
    grabd.nodes.remove(0).kill();

    grabd.switch_to(GRABD);
    grabd.add_node();
    let new = grabd.node(0);
    let mut changes = Vec::new();
    for (address, now) in read(new, &addresses).await {
        compare(&address, &before[&address], &now, &mut changes);
    }
    assert!(changes.is_empty(), "{}", changes.join("\n"));
    let digits = new.platform().pool(CAMPUS).get("/orders/digits").await.text;
    assert!(digits.contains(story::DIGITS), "{digits}");
    for pool in POOLS {
        assert_audit_is_clean(&new.platform().pool(pool)).await;
    }

    let sent_before = POOLS.map(|pool| delivered(&backend, pool));
    backend.answer(|_| Some(204));
    picky.answer(|_| Some(204));
    claims_go_on(new).await;
    refusals_go_on(new).await;
    timers_go_on(new).await;
    dead_letters_go_on(new, &picky).await;
    caught_up(new, "backend").await;
    for (id, sent_before) in POOLS.into_iter().zip(sent_before) {
        let pool = new.platform().pool(id);
        let sent_since = delivered(&backend, id).split_off(sent_before.len());
        let rest: Vec<_> = (sent_before.last().unwrap() + 1..=pool.seq().await).collect();
        assert_eq!(super::without_repeats(sent_since), rest, "the sink's events in {id}");
        assert_audit_is_clean(&pool).await;
    }
}

/// Fails if the release has a status, an event type or a pool setting that the story leaves out.
async fn assert_the_story_is_whole(node: &Node) {
    let mut written = String::new();
    for pool in POOLS.map(|id| node.platform().pool(id)) {
        written += &json!(pool.events().await).to_string();
    }
    let document = node.anonymous().get("/openapi.json").await.expect(200);
    let facts = super::surface::api::facts(&document);
    let event = "GET /v1/pools/{pool}/events 200 application/json.items[]";
    let under = |part: &str| {
        let start = format!("{event}.{part}");
        let found: Vec<_> = facts.iter().filter_map(|fact| fact.strip_prefix(&start)).collect();
        assert!(!found.is_empty(), "the document has no {part}");
        found
    };
    let mut expected = Vec::new();
    expected.extend(under("type = ").iter().map(|kind| format!(r#""type":{kind}"#)));
    for status in [under("order.status = "), under("claim.status = ")].concat() {
        // Only Redis holds a pending claim: see `queue`.
        expected.extend((status != r#""pending""#).then(|| format!(r#""status":{status}"#)));
    }
    let settings = under("settings.").into_iter().filter(|rest| !rest.contains([' ', '.', '[']));
    expected.extend(settings.map(|name| format!(r#""{name}":"#)));
    expected.retain(|text| !written.contains(text));
    assert!(expected.is_empty(), "the story writes none of {expected:?}");
}

/// Every way to read what the story wrote. Some hold a cursor that the release gave out.
async fn addresses(node: &Node) -> Vec<String> {
    let mut addresses = ["/v1/pools", "/v1/blocked-ips", "/v1/dead-letters", "/v1/sinks"]
        .map(String::from)
        .to_vec();
    for pool in POOLS.map(|id| node.platform().pool(id)) {
        let mut routes = [
            "",
            "/orders",
            "/orders?status=open,taken",
            "/orders?near=31.23,121.47&radius_m=1000",
            "/claims?expand=order",
            "/claims?status=waiting",
            "/events?after=0&limit=1000",
            "/workers/blocked",
            "/workers/suspended",
        ]
        .map(String::from)
        .to_vec();
        for list in ["/orders?limit=2", "/claims?limit=2"] {
            let page = pool.get(list).await.expect(200);
            routes.extend(page["next"].as_str().map(|at| format!("{list}&cursor={}", escape(at))));
        }
        let text = |id: &Value| escape(id.as_str().unwrap());
        for order in pool.client.list(&pool.path("/orders")).await {
            let starts = ["/orders/", "/claims?order=", "/events?order="];
            routes.extend(starts.map(|start| start.to_owned() + &text(&order["id"])));
        }
        for claim in pool.claims("").await {
            let (id, worker) = (text(&claim["id"]), text(&claim["worker"]));
            routes.push(format!("/claims/{id}"));
            routes.extend([format!("/workers/{worker}"), format!("/claims?worker={worker}")]);
        }
        addresses.extend(routes.iter().map(|route| pool.path(route)));
    }
    addresses
}

/// What the platform and a worker are answered at each address.
async fn read(node: &Node, addresses: &[String]) -> BTreeMap<String, Value> {
    let worker = node.worker(json!({"sub": RUNNER, "pools": POOLS, "tags": ["电动车"]}));
    let mut answers = BTreeMap::new();
    for address in addresses {
        let mut body = node.platform().get(address).await.expect(200);
        let mut items = body.get_mut("items").and_then(Value::as_array_mut);
        items.iter_mut().for_each(|items| items.retain(|item| item["id"] != TIMERS));
        if address == "/v1/sinks" {
            // A sink's error is in the memory of the node that met it.
            for sink in items.unwrap() {
                sink.as_object_mut().unwrap().remove("error");
            }
        }
        let seen = worker.get(address).await;
        let seen = if seen.status == 200 { seen.body } else { seen.code().into() };
        answers.insert(address.clone(), json!({"platform": body, "worker": seen}));
    }
    answers
}

/// Notes where `now` differs from `before`, other than by having more fields.
fn compare(at: &str, before: &Value, now: &Value, changes: &mut Vec<String>) {
    match (before, now) {
        (Value::Object(before), Value::Object(now)) => {
            for (name, before) in before {
                match now.get(name) {
                    Some(now) => compare(&format!("{at}.{name}"), before, now, changes),
                    None => changes.push(format!("{at}.{name} has gone")),
                }
            }
        }
        (Value::Array(before), Value::Array(now)) if before.len() == now.len() => {
            for (index, (before, now)) in before.iter().zip(now).enumerate() {
                compare(&format!("{at}[{index}]"), before, now, changes);
            }
        }
        _ if before == now => {}
        _ => changes.push(format!("{at} was {before}, and is {now}")),
    }
}

#[test]
fn only_a_new_field_is_no_change() {
    let before = json!({"a": [{"b": 1}], "c": null});
    for (now, expected) in [
        (json!({"a": [{"b": 1, "new": 2}], "c": null}), &[][..]),
        (json!({"a": [{"b": 2}]}), &[".a[0].b was 1, and is 2", ".c has gone"]),
        (json!({"a": [], "c": null}), &[r#".a was [{"b":1}], and is []"#]),
    ] {
        let mut changes = Vec::new();
        compare("", &before, &now, &mut changes);
        assert_eq!(changes, expected);
    }
}

/// Starts a hold and a draw that will end soon after the kill.
async fn start_timers(node: &Node) {
    let pool = node.platform().pool(TIMERS);
    pool.create(json!({})).await;
    pool.publish("held", json!({"hold_ms": 1000})).await;
    pool.publish("drawn", json!({"draw": {"window_ms": 1000, "by": "score"}})).await;
    for order in ["held", "drawn"] {
        grab(&pool, order, json!({"worker": "w", "score": 1})).await;
    }
}

async fn timers_go_on(node: &Node) {
    let pool = node.platform().pool(TIMERS);
    for query in ["order=held&status=lapsed", "order=drawn&status=confirmed"] {
        eventually(query, async || pool.claims(query).await.len() == 1).await;
    }
    assert_audit_is_clean(&pool).await;
}

async fn claims_go_on(node: &Node) {
    let [campus, draws] = [CAMPUS, DRAWS].map(|id| node.platform().pool(id));
    let holders = format!("order={}&status=confirmed", escape(PARCEL));
    let held = campus.claims(&holders).await.remove(0);
    // Repeats of what the release was asked.
    assert_eq!(grab(&campus, PARCEL, story::for_parcel(RUNNER)).await.expect(200), held);
    campus.put(&format!("/orders/{}", escape(PARCEL)), story::parcel()).await.expect(200);
    let again = grab(&story::keyed(&campus), "returned", json!({"worker": RUNNER})).await;
    again.refused(409, "claim_ended");

    campus.on_claim(&held, "release").await.expect(200);
    assert_eq!(campus.claims(&holders).await[0]["worker"], "waiter-1");
    win(&campus, "returned", RUNNER).await;
    for buyer in ["buyer-1", "buyer-2"] {
        win(&campus, "sale", buyer).await;
    }
    grab(&campus, "sale", json!({"worker": "buyer-3"})).await.refused(409, "taken");
    assert_eq!(campus.claims("order=sale&status=confirmed").await.len(), 4);

    let closes_at = draws.order("open").await["draw_closes_at"].clone();
    let entered = grab(&draws, "open", json!({"worker": "late", "score": 5})).await.expect(202);
    assert_eq!(entered["waiting_in"], "draw");
    assert_eq!(draws.order("open").await["draw_closes_at"], closes_at);
    assert_eq!(draws.claims("order=open&status=waiting").await.len(), 3);
}

async fn refusals_go_on(node: &Node) {
    for (pool, order, worker, code) in [
        (CAMPUS, "SALE", "blocked", "blocked"),
        (CAMPUS, "SALE", "suspended", "blocked"),
        (CAMPUS, "SALE", "assigned", "at_capacity"),
        (CAMPUS, PARCEL, "stranger", "ineligible"),
        (CAMPUS, "expiring", "w", "expired"),
        (CAMPUS, "cancelled", "w", "cancelled"),
        (PAUSED, "o", "w", "paused"),
    ] {
        let reply = grab(&node.platform().pool(pool), order, json!({"worker": worker})).await;
        assert_eq!(reply.code(), code, "{worker} on {order}");
    }
    let blocked = story::BLOCKED_RANGE.replace("0/24", "7");
    let from_there = node.platform().header("x-forwarded-for", &blocked).pool(CAMPUS);
    from_there.grab("SALE", "w").await.refused(403, "blocked");
}

async fn dead_letters_go_on(node: &Node, picky: &Receiver) {
    let platform = node.platform();
    let letters = platform.list("/v1/dead-letters").await;
    let [letter] = &letters[..] else { panic!("{letters:?}") };
    let retry = format!("/v1/dead-letters/{}/retry", letter["id"].as_str().unwrap());
    assert_eq!(platform.post(&retry, json!({})).await.expect(200)["resolved"], true);
    assert_eq!(delivered(picky, CAMPUS), [letter["seq"].as_u64().unwrap()]);
}
