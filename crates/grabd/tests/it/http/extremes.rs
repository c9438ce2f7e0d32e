//! The greatest and least numbers, wherever a caller or an operator may write one. Overflow is
//! checked, so each must be taken or refused, and none may cause a panic.

use std::collections::BTreeSet;

use grabd_lab::client::{Method, escape};
use grabd_lab::{API_KEY, Dialect, Node, Reply, Setup, Value, json, token};

use super::{city, launch, rest, send_raw, socket, worker};

const NUMBERS: [&str; 15] = [
    "0",
    "-1",
    "20040000",
    "1000000000",
    "4294967295",
    "31622400000",
    "253402207200000",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "18446744073709551615",
    "18446744073709551616",
    "1.7976931348623157e308",
    "-1.7976931348623157e308",
    "5e-324",
];
const TIMES: [&str; 3] =
    [r#""9999-12-30T22:00:00Z""#, r#""0000-01-01T00:00:00Z""#, r#""-009999-01-02T02:00:00Z""#];
const SINK: &str = "[[sinks]]\nname = 'idle'\ntype = 'webhook'\npools = ['other']\nsecret = 'whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY='";

#[track_caller]
fn answered(reply: &Reply, what: &str) {
    assert!(reply.status < 500, "{what}: {}", reply.text);
}

fn assert_no_panic(node: &Node) {
    assert!(!node.log().contains("panic"), "{}", node.log());
}

#[tokio::test]
async fn in_queries_and_cursors_on_every_database() {
    for setup in [Setup::sqlite(), Setup::on(Dialect::Postgres), Setup::on(Dialect::Mysql)] {
        let grabd = setup.start(crate::GRABD);
        let pool = city(grabd.node(0)).await;
        pool.publish("o2", json!({"location": {"lat": 0, "lng": 0}})).await;
        for path in [
            "/v1/pools?limit=#",
            "/v1/pools?cursor=#",
            "/v1/sinks?cursor=#",
            "/v1/dead-letters?cursor=#",
            "/v1/blocked-ips?cursor=#",
            "/v1/pools/city/claims?cursor=#",
            "/v1/pools/city/orders?limit=#",
            "/v1/pools/city/orders?cursor=#",
            "/v1/pools/city/orders?near=#,#",
            "/v1/pools/city/orders?near=90,180&radius_m=#",
            "/v1/pools/city/orders?near=0,0&cursor=0-#",
            "/v1/pools/city/events?after=#",
            "/v1/pools/city/events?after=0&wait_ms=#",
            "/v1/pools/city/events?cursor=#&wait_ms=1",
            "/v1/pools/city/events?order=o1&cursor=#",
        ] {
            for number in NUMBERS {
                let path = path.replace('#', &escape(number));
                answered(&pool.client.get(&path).await, &path);
            }
        }
        // A distance in a cursor is a float's bits: here infinite, not a number, and negative.
        for bits in ["7ff0000000000000", "7ff8000000000000", "ffefffffffffffff"] {
            pool.get(&format!("/orders?near=0,0&cursor={bits}-1")).await.refused(422, "invalid");
        }
        pool.get(&format!("/events?cursor={}", u64::MAX)).await.refused(410, "cursor_expired");
        assert_no_panic(grabd.node(0));
    }
}

#[tokio::test]
async fn in_bodies_with_a_grab_a_list_and_a_feed_after_each() {
    let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("url = 'http://{}'", receiver.local_addr().unwrap());
    let limits = "[limits]\nworker_per_s = 0\nworker_other_per_s = 0";
    let node = launch().config(&format!("{limits}\n{SINK}\n{url}")).start();
    let pool = city(&node).await;
    node.platform().pool("other").create(json!({})).await;
    let _feed = socket(
        &node,
        &format!(
            "GET /v1/pools/city/feed?worker=w1 HTTP/1.1\r\nauthorization: Bearer {API_KEY}\r\n\r\n"
        ),
    );
    let (mut orders, mut taken) = (0.., BTreeSet::new());
    let cases = [
        ("PUT", "/orders/@", r#"{"slots": #}"#),
        ("PUT", "/orders/@", r#"{"opens_at": #, "waves": [{"after_ms": 31622400000}]}"#),
        ("PUT", "/orders/@", r#"{"expires_at": #}"#),
        ("PUT", "/orders/@", r#"{"hold_ms": #}"#),
        ("PUT", "/orders/@", r#"{"draw": {"window_ms": #, "by": "score"}}"#),
        ("PUT", "/orders/@", r#"{"waves": [{"after_ms": #}]}"#),
        ("PUT", "/orders/@", r#"{"waves": [{"min_tier": #}]}"#),
        ("PUT", "/orders/@", r#"{"location": {"lat": #, "lng": #}}"#),
        ("PUT", "/orders/@", r#"{"location": {"lat": 0, "lng": 0}, "waves": [{"radius_m": #}]}"#),
        ("PATCH", "/orders/o1", r#"{"slots": #}"#),
        ("PATCH", "/orders/o1", r#"{"expires_at": #}"#),
        ("PATCH", "/orders/o1", r#"{"if_seq": #}"#),
        ("POST", "/orders/o1/grab", r#"{"worker": "@", "tier": #}"#),
        ("POST", "/orders/o1/grab", r#"{"worker": "@", "score": #}"#),
        ("POST", "/orders/o1/assign", r#"{"worker": "@", "if_seq": #}"#),
        ("POST", "/orders/o1/cancel", r#"{"if_seq": #}"#),
        ("PUT", "/workers/w1", r#"{"blocked": true, "blocked_until": #}"#),
        ("PUT", "/workers/w1", r#"{"max_active": #}"#),
        ("PUT", "", r#"{"max_active": #}"#),
        ("PUT", "", r#"{"hold_ms": #}"#),
        ("PUT", "", r#"{"waitlist": #}"#),
        ("PUT", "/v1/blocked-ips/192.0.2.1", r#"{"until": #}"#),
        ("POST", "/v1/sinks/idle/rewind", r#"{"pool": "other", "seq": #}"#),
    ];
    let w1 = worker(&node, "w1");
    for (method, route, template) in cases {
        for value in NUMBERS.into_iter().chain(TIMES) {
            let id = orders.next().unwrap().to_string();
            let path = if route.starts_with("/v1") { route.into() } else { pool.path(route) };
            let body = template.replace('#', value).replace('@', &id);
            let method: Method = method.parse().unwrap();
            let reply = send_raw(&pool.client, method, &path.replace('@', &id), &*body).await;
            answered(&reply, &body);
            // A refusal by the rules shows as well as a success that the number got that far.
            if reply.status < 300 || reply.status == 409 {
                taken.insert((route, template));
                let order = if route.contains('@') { &id } else { "o1" };
                answered(&w1.on_order(order, "grab", Value::Null).await, &body);
                answered(&w1.get("/orders?limit=1").await, &body);
            }
        }
    }
    assert_eq!(taken.len(), cases.len(), "every field takes some of them: {taken:?}");
    assert_eq!((pool.events().await.len() as u64 > 50, pool.audit().await), (true, vec![]));
    assert_no_panic(&node);
}

#[tokio::test]
async fn in_tokens_and_headers() {
    let node = launch().config("[limits]\nworker_per_s = 0\nworker_other_per_s = 0").start();
    let pool = city(&node).await;
    pool.patch("", json!({"draw": {"window_ms": 1, "by": "score"}})).await.expect(200);
    for number in NUMBERS.into_iter().chain(["99999999999"]) {
        for claim in ["exp", "nbf", "iat", "tier", "score", "sub"] {
            let mut claims = json!({"sub": "w1", "pools": ["city"]});
            claims[claim] = serde_json::from_str(number).unwrap();
            let client = node.anonymous().bearer(&token(claims));
            let what = format!("{claim} = {number}");
            answered(&client.pool("city").on_order("o1", "grab", Value::Null).await, &what);
            let feed = client.request(Method::GET, &pool.path("/feed")).send().await.unwrap();
            assert!(feed.status().as_u16() < 500, "{what}");
        }
        let head = format!(
            "PUT /v1/pools/city HTTP/1.1\r\nauthorization: Bearer {API_KEY}\r\nconnection: close\r\n"
        );
        let reply = rest(socket(&node, &format!("{head}content-length: {number}\r\n\r\n")));
        assert!(
            reply.starts_with(if number == "0" { "HTTP/1.1 200" } else { "HTTP/1.1 4" }),
            "{reply}"
        );
    }
    assert_no_panic(&node);
}

#[tokio::test]
async fn in_settings() {
    let rates = [
        "worker_per_s",
        "ip_per_s",
        "pool_per_s",
        "total_per_s",
        "fallback_per_s",
        "worker_other_per_s",
        "suspicious_per_min",
    ];
    let counts =
        ["grabs", "max_backlog", "requests", "connections", "header_timeout_ms", "body_timeout_ms"];
    let config = format!(
        "retention = '100y'\nchallenge_effort = 1000000\ndatabase_readers = 10000000\n\
         [limits]\npace_ms = 5000\nmemory_bytes = '1024GiB'\n{}{}",
        rates.map(|rate| format!("{rate} = {}\n", u32::MAX)).concat(),
        counts.map(|count| format!("{count} = 10000000\n")).concat(),
    );
    let node = launch().config(&config).start();
    city(&node).await;
    let w1 = worker(&node, "w1");
    w1.get("/challenge").await.expect(200);
    w1.get("/orders").await.expect(200);
    w1.on_order("o1", "grab", Value::Null).await.expect(200);
    assert_no_panic(&node);

    for setting in ["retention", "limits.memory_bytes", "limits.body_timeout_ms", "limits.ip_per_s"]
    {
        let said = launch().config(&format!("{setting} = {}", i64::MAX)).start_failing();
        assert!(said.contains(setting) && !said.contains("panic"), "{said}");
    }
}
