use grabd_core::{Command, Content, Grab, Json, Outcome, Payload, Publication, Terms, limits};
use grabd_ledger::op::{Op, Value};
use grabd_ledger::row;
use grabd_ledger::schema::{BLOCKED_IP, BLOCKED_IPS};
use grabd_sim::say::*;

use super::{Store, run, words};

fn json(text: &str) -> Option<Json> {
    Some(Json::new("data", serde_json::from_str(text).unwrap()).unwrap())
}

pub async fn ids_are_compared_and_sorted_byte_for_byte(store: Store) {
    let ledger = store.migrated().await;
    let (longest, wide) = ("x".repeat(128), "😀".repeat(32));
    let mut ids = vec![
        "a", "A", "a ", " a", " ", "á", "a\u{301}", "'", "\"", "\\", "\\'", "';--", "%", "_", "?",
        "$1", "{a,b}", "NULL", "0", "00", "😀", "😁", "抢单", &longest, &wide,
    ];
    let count = ids.len();
    for (n, name) in (0..).zip(&ids) {
        let created = run(&ledger, name, &[put_pool("{}"), publish(name, 1, "{}")]).await.remove(0);
        assert!(matches!(created, Ok(Outcome::Pool { created: true, .. })), "{name}: {created:?}");
        let start = [put_pool(r#"{"regrab": true}"#), publish("o", 99, "{}")];
        run(&ledger, "p", &start).await;
        assert_eq!(words(&ledger, &[publish(name, n as u32 + 1, "{}")]).await, "ok", "{name}");
        let won = run(&ledger, "p", &[grab(n, "o", name)]).await.remove(0);
        assert_eq!((claim_of(&won).id, claim_of(&won).worker.as_str()), (claim_id(n), *name));

        let keyed = |claim| {
            let grab = Grab { key: Some((*name).into()), ..Grab::new(id("o"), id("keyed")) };
            Command::Grab { id: claim_id(claim), grab, maybe_reserved: false }
        };
        assert_eq!(words(&ledger, &[keyed(100 + n), release(100 + n)]).await, "confirmed released");
        assert_eq!(words(&ledger, &[keyed(200 + n)]).await, "claim_ended", "{name}");
    }
    ids.push("keyed");
    ids.sort_unstable();
    let mut after = None;
    for expected in &ids {
        let next = ledger.workers(&id("p"), after.as_ref(), 1).await.unwrap().remove(0).id;
        assert_eq!(after.insert(next).as_str(), *expected);
    }
    assert_eq!(ledger.whole.list_pools(&[], None, 99).await.unwrap().len(), count + 1);
}

pub async fn data_comes_back_with_the_same_values(store: Store) {
    let ledger = store.migrated().await;
    let text = r#"{"big":123456789012345678901234567890,"exact":1.10,"huge":1e999,"text":"\u0000'\\\"😀\u001a"}"#;
    let payload = Payload { data: json(text), private: json("-0") };
    let content = Content { payload, ..Content::default() };
    let reason = Some("\0'\\😀".into());
    let commands = [
        put_pool("{}"),
        Command::Publish(vec![Publication::new(id("o"), content)]),
        Command::Cancel { order: id("o"), reason: reason.clone(), if_seq: None },
    ];
    assert_eq!(words(&ledger, &commands).await, "ok ok ok");
    let stored = run(&ledger, "p", &[cancel("o")]).await.remove(0);
    let Ok(Outcome::Order(order, payload)) = stored else { panic!("{stored:?}") };
    assert_eq!(payload.data.unwrap().raw().get(), text);
    assert_eq!(payload.private.unwrap().raw().get(), "-0");
    assert_eq!(order.state.reason, reason);
}

/// A request may have 4 MiB: as a thousand orders, as the largest data, or as the longest lists.
pub async fn the_largest_publishes_fit(store: Store) {
    let ledger = store.migrated().await;
    run(&ledger, "p", &[put_pool("{}")]).await;
    let quotes = |bytes: usize| json(&format!("\"{}\"", "'".repeat(bytes - 2)));
    let data = |data, private| Content { payload: Payload { data, private }, ..Content::default() };
    let workers = (0..limits::WORKERS_PER_ORDER).map(|n| id(&format!("{n:'>128}"))).collect();
    let terms = Terms { workers: Some(workers), ..Terms::default() };
    // These make one row of the log, and MySQL 5.7 takes 4 MiB at once unless it is told more.
    let crowded = if store.is_mysql_57() { 15 } else { 31 };
    for (count, content) in [
        (limits::ORDERS_PER_PUBLISH, data(quotes(4000), None)),
        (127, data(quotes(limits::JSON_BYTES), quotes(limits::JSON_BYTES))),
        (crowded, Content { terms, ..Content::default() }),
    ] {
        let order = |n| Publication::new(id(&format!("{count}-{n:'>120}")), content.clone());
        let command = [Command::Publish((0..count).map(order).collect())];
        for first in [true, false] {
            let verdict = run(&ledger, "p", &command).await.remove(0);
            let Ok(Outcome::Published(orders)) = verdict else { panic!("refused") };
            assert_eq!(orders.len(), count);
            assert!(orders.iter().all(|(order, payload, created)| {
                (&*order.terms, payload, *created) == (&content.terms, &content.payload, first)
            }));
        }
    }
    let commits = ledger.commits(&id("p"), 1, 2000).await.unwrap();
    assert_eq!(commits.iter().map(|it| it.events.len()).collect::<Vec<_>>(), [1000, 127, crowded]);
}

pub async fn extreme_integers_and_nulls_survive(store: Store) {
    let ledger = store.migrated().await;
    let rows = vec![
        row!["a", i64::MIN, "", i64::MAX],
        vec!["b".into(), Value::Null, Value::Null, (-1_i64).into()],
    ];
    ledger.raw.write([Op::Put { table: &BLOCKED_IPS, rows: rows.clone() }]).await.unwrap();
    let get = |keys| ledger.raw.run_one(Op::Get { index: &BLOCKED_IP, keys });
    let mut found = get(vec![row!["b"], row!["c"], row!["a"]]).await.unwrap();
    found.sort();
    assert_eq!(found, rows);
    assert_eq!(get(vec![]).await, Ok(vec![]));
}

pub async fn an_amended_row_keeps_its_last_column(store: Store) {
    let (ledger, table) = (store.migrated().await, &BLOCKED_IPS);
    let rows = vec![row!["a", 1_i64, "old", 1_i64], row!["b", 2_i64, "old", 2_i64]];
    let amend = Op::Amend { table, rows: vec![row!["b", 3_i64, "new", 3_i64]] };
    ledger.raw.write([Op::Put { table, rows: rows.clone() }, amend]).await.unwrap();
    let keys = vec![row!["a"], row!["b"]];
    let mut found = ledger.raw.run_one(Op::Get { index: &BLOCKED_IP, keys }).await.unwrap();
    found.sort();
    assert_eq!(found, [rows[0].clone(), row!["b", 3_i64, "new", 2_i64]]);
}
