//! What a release is asked to write: some of everything that a ledger can hold.

use grabd_lab::client::{Method, escape};
use grabd_lab::{Node, Pool, Value, eventually, json};

use crate::race::insist;

/// Ids that a path, a key in Redis or a collation could get wrong.
pub const CAMPUS: &str = "校园/东区 {1}:%41";
pub const PARCEL: &str = "快递 #1/?🙂";
pub const RUNNER: &str = "张三 'o\"\\";
pub const DRAWS: &str = "draws";
pub const PAUSED: &str = "Draws ";
pub const POOLS: [&str; 3] = [CAMPUS, DRAWS, PAUSED];

pub const BLOCKED_RANGE: &str = "203.0.113.0/24";
pub const DIGITS: &str = "123456789012345678901234567890.10";
const DAY_MS: u64 = 86_400_000;
const FAR: &str = "2999-01-01T00:00:00.123Z";

pub async fn write(node: &Node) {
    // The request's id and trace are stored in its events.
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let platform = node.platform().header("x-request-id", "r-1").header("traceparent", trace);
    let [campus, draws, paused] = POOLS.map(|id| platform.pool(id));
    let waves = json!([{"radius_m": 500.5, "min_tier": -1}, {"after_ms": DAY_MS}]);
    let may = ["grab", "release", "renew", "start", "complete"];
    campus.create(json!({"max_active": 1})).await;
    let settings = json!({
        "max_active": 9, "worker_may": may, "hold_ms": DAY_MS, "regrab": true, "waitlist": 3,
        "challenge": "suspicious",
    });
    campus.put("", settings).await.expect(200);
    draws.create(json!({"draw": {"window_ms": DAY_MS, "by": "score"}})).await;
    paused.create(json!({"paused": true, "waves": waves, "challenge": "always"})).await;

    orders(&campus, waves).await;
    claims(&campus).await;
    workers(&campus).await;
    draw(&draws).await;
    paused.publish("o", json!({"location": {"lat": -90, "lng": 180}})).await;
    for (range, block) in
        [(BLOCKED_RANGE, json!({"reason": "刷单", "until": FAR})), ("2001:db8::/32", json!({}))]
    {
        let reply = platform.put(&format!("/v1/blocked-ips/{}", escape(range)), block).await;
        assert!(reply.status < 300, "{}", reply.text);
    }
}

/// The order [`PARCEL`] as it was first published.
pub fn parcel() -> Value {
    json!({
        "data": {"标题": "代取\u{0}快递", "fee": 5.5, "nested": [null, {"a": true}]},
        "private": {"room": "3-402"}, "location": {"lat": 31.2304, "lng": 121.4737},
        "tags": ["电动车"], "workers": [RUNNER, "waiter-1", "waiter-2"], "expires_at": FAR,
    })
}

/// A grab of [`PARCEL`] that meets its conditions.
pub fn for_parcel(worker: &str) -> Value {
    json!({"worker": worker, "tags": ["电动车"], "wait": true})
}

/// A grab that is safe to repeat in a pool with `regrab`.
pub fn keyed(pool: &Pool) -> Pool {
    pool.client.header("idempotency-key", "k-1").pool(CAMPUS)
}

/// Repeats a grab, since one that takes over two seconds on a busy machine is answered 503.
pub async fn grab(pool: &Pool, order: &str, body: Value) -> grabd_lab::Reply {
    insist(pool, Method::POST, &format!("/orders/{}/grab", escape(order)), body).await
}

pub async fn win(pool: &Pool, order: &str, worker: &str) -> Value {
    grab(pool, order, json!({"worker": worker})).await.expect(200)
}

async fn orders(pool: &Pool, waves: Value) {
    pool.publish(PARCEL, parcel()).await;
    let revised = json!({"data": {"fee": 8}, "private": {"room": "五楼"}});
    pool.patch(&format!("/orders/{}", escape(PARCEL)), revised).await.expect(200);
    // A `Value` would round the number.
    let exact = pool.client.request(Method::PUT, &pool.path("/orders/digits"));
    let exact = exact.body(format!(r#"{{"data": {DIGITS}}}"#)).send().await.unwrap();
    assert_eq!(exact.status(), 201);
    let batch = json!([
        {"id": "scheduled", "opens_at": FAR, "waves": waves, "location": {"lat": 0, "lng": -0.5}},
        {"id": "sale", "slots": 4}, {"id": "SALE"}, {"id": "sale "}, {"id": 42},
        {"id": "done"}, {"id": "cancelled"}, {"id": "returned"},
        {"id": "lapsing", "hold_ms": 1}, {"id": "expiring"},
    ]);
    pool.post("/orders", json!({"orders": batch})).await.expect(200);
    eventually("the order expires", async || {
        let soon = grabd_lab::checker::now_ms() + 100;
        pool.patch("/orders/expiring", json!({"expires_at": soon})).await.status == 200
    })
    .await;
    recorded(pool, "order.expired").await;
}

async fn claims(pool: &Pool) {
    let act = async |claim: &Value, action: &str| pool.on_claim(claim, action).await.expect(200);
    let held = grab(pool, PARCEL, for_parcel(RUNNER)).await.expect(200);
    act(&held, "renew").await;
    for waiter in ["waiter-1", "waiter-2"] {
        grab(pool, PARCEL, for_parcel(waiter)).await.expect(202);
    }

    // The sale is left with one slot that was given back, and one that was never used.
    act(&win(pool, "sale", "started").await, "start").await;
    let revoked = win(pool, "sale", "revoked").await;
    pool.on_order("sale", "assign", json!({"worker": "assigned"})).await.expect(200);
    let revoke = format!("/claims/{}/revoke", revoked["id"].as_str().unwrap());
    pool.post(&revoke, json!({"reason": "退款"})).await.expect(200);

    act(&win(pool, "done", RUNNER).await, "complete").await;
    act(&win(&keyed(pool), "returned", RUNNER).await, "release").await;
    win(pool, "cancelled", RUNNER).await;
    grab(pool, "cancelled", json!({"worker": "waiter-1", "wait": true})).await.expect(202);
    pool.on_order("cancelled", "cancel", json!({"reason": "下雨"})).await.expect(200);
    grab(pool, "lapsing", json!({"worker": "slow"})).await;
    recorded(pool, "claim.lapsed").await;
}

async fn workers(pool: &Pool) {
    for (worker, settings) in [
        ("blocked", json!({"blocked": true})),
        ("suspended", json!({"blocked": true, "blocked_until": FAR})),
        ("assigned", json!({"max_active": 1})),
    ] {
        let reply = pool.put(&format!("/workers/{worker}"), settings).await;
        assert!(reply.status < 300, "{}", reply.text);
    }
}

/// Leaves one draw decided, and one open.
async fn draw(pool: &Pool) {
    pool.publish("open", json!({})).await;
    pool.publish("decided", json!({"draw": {"window_ms": 1, "by": "lottery"}})).await;
    for (order, worker, score) in [("open", "low", 1.5), ("open", "high", 9.5)] {
        grab(pool, order, json!({"worker": worker, "score": score})).await.expect(202);
    }
    grab(pool, "decided", json!({"worker": "lucky"})).await;
    recorded(pool, "claim.confirmed").await;
}

/// Waits for the event that a timer will make.
pub async fn recorded(pool: &Pool, kind: &str) {
    eventually(&format!("there is an event {kind}"), async || {
        pool.events().await.iter().any(|event| event["type"] == kind)
    })
    .await;
}
