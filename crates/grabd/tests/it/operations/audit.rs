use std::collections::BTreeSet;

use futures_util::future::{join, join_all};
use grabd_lab::{Pool, Setup, Value, eventually, json};

use super::run;
use crate::GRABD;

fn kinds(problems: &[Value]) -> BTreeSet<&str> {
    problems.iter().map(|problem| problem["kind"].as_str().unwrap()).collect()
}

async fn win(pool: &Pool, order: &str, worker: &str) -> Value {
    pool.publish(order, json!({})).await;
    pool.grab(order, worker).await.expect(200)
}

#[tokio::test]
async fn an_audit_finds_each_kind_of_damage_to_the_ledger_and_rewrites_nothing() {
    for setup in [Setup::postgres(), Setup::mysql()] {
        let grabd = setup.start(GRABD);
        let damages = [
            ("count_mismatch", r#"UPDATE grabd_workers SET body = '{"id":"w1","active":9}'"#),
            ("log_gap", "DELETE FROM grabd_events WHERE first_seq = 2"),
            (
                "event_mismatch",
                r#"UPDATE grabd_claims SET body = REPLACE(body, '"created_at":1', '"created_at":2')"#,
            ),
            // The indexed columns keep quiet about it, as after a repair by hand.
            (
                "double_grant",
                r#"UPDATE grabd_claims SET status = 'confirmed', body = REPLACE(body, 'released', 'confirmed')"#,
            ),
        ];
        for (kind, sql) in damages {
            let pool = grabd.pool(0, kind);
            pool.create(json!({})).await;
            pool.on_claim(&win(&pool, "o1", "w1").await, "release").await.expect(200);
            pool.grab("o1", "w2").await.expect(200);
            assert_eq!(pool.audit().await, [] as [Value; 0]);

            let scope = if sql.contains("WHERE") { "AND" } else { "WHERE" };
            let only = if kind == "count_mismatch" { "AND id = 'w1'" } else { "" };
            grabd.sql(&format!("{sql} {scope} pool = '{kind}' {only}"));
            let found = pool.post("/audit", json!({"repair": true})).await.expect(200);
            assert!(kinds(found["problems"].as_array().unwrap()).contains(kind), "{kind}: {found}");
            assert!(kinds(&pool.audit().await).contains(kind), "{kind} was rewritten");
        }
        let metrics = grabd.node(0).platform().get("/metrics").await.text;
        assert!(metrics.contains("grabd_double_grants_total 2"), "{metrics}");
        let (passed, printed) = run(&["audit", "--database", grabd.database_url.as_ref().unwrap()]);
        assert!(!passed && printed.contains("double_grant: double_grant, order o1"), "{printed}");
    }
}

#[tokio::test]
async fn an_audit_finds_damage_to_the_gate_and_mends_it_when_asked() {
    let mut grabd = Setup::postgres().redis().start(GRABD);
    let pool = grabd.pool(0, "city");
    pool.create(json!({"max_active": 1})).await;
    win(&pool, "taken", "w1").await;
    pool.publish("open", json!({})).await;
    let (database, redis) = (grabd.database_url.clone().unwrap(), grabd.redis().url());
    let audit = |more: &[&str]| {
        run(&[&["audit", "--database", &database, "--redis", &redis], more].concat())
    };

    let [state, seats] = ["state", "seats"].map(|name| grabd.redis().key("city", name));
    let damages: [&[&str]; 4] = [
        &["HDEL", &state, "w:w1"],
        &["HSET", &state, "o:open", "0"],
        &["HSET", &state, "o:ghost", "1"],
        &["ZREM", &seats, "taken\nw1"],
    ];
    for damage in damages {
        // The node's own audit may get there first, so the damage is done until ours sees it.
        eventually("the command reports the damage", async || {
            grabd.redis().command(damage);
            let (passed, printed) = audit(&[]);
            !passed && printed.contains("gate_mismatch")
        })
        .await;
        assert!(audit(&["--repair"]).0);
        eventually("the gate is sound", async || {
            audit(&[]) == (true, "city: no problems\n".into())
        })
        .await;
    }
    eventually("the route mends it", async || {
        grabd.redis().command(damages[1]);
        pool.post("/audit", json!({"repair": true})).await.expect(200)["repaired"] == true
    })
    .await;
    pool.grab("open", "w1").await.refused(409, "at_capacity");
    pool.grab("open", "w2").await.expect(200);
}

#[tokio::test]
async fn audits_under_load_raise_no_alarm() {
    let grabd = Setup::postgres().redis().nodes(2).start(GRABD);
    let pools = [grabd.pool(0, "city"), grabd.pool(1, "city")];
    pools[0].create(json!({"regrab": true})).await;
    pools[0].publish("sale", json!({"slots": 500})).await;

    let running = std::cell::Cell::new(8);
    let tasks = (0..8).map(async |task: usize| {
        let pool = &pools[task % 2];
        for step in 0..25 {
            let (order, worker) = (format!("o{task}-{step}"), format!("w{task}-{step}"));
            pool.put(&format!("/orders/{order}"), json!({})).await;
            pool.respond_async().grab("sale", &worker).await;
            let claim = pool.grab(&order, &worker).await;
            if claim.status == 200 {
                pool.on_claim(&claim.body, ["complete", "release", "start"][step % 3]).await;
            }
        }
        running.set(running.get() - 1);
    });
    let audits = async {
        let mut checked = 0;
        while running.get() > 0 || checked == 0 {
            let report = pools[0].post("/audit", json!({})).await;
            assert!(
                report.status == 503 || report.body["problems"] == json!([]),
                "{}",
                report.text
            );
            checked += usize::from(report.body["gate_checked"] == true);
        }
    };
    join(join_all(tasks), audits).await;
    assert!(pools[0].seq().await > 400);
}
