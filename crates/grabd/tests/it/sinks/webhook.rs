//! What a webhook's receiver sees, and what its answers do.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use grabd_lab::{Certificates, Launch, Port, eventually, json};
use ring::hmac;

use super::receiver::{self, Receiver, SECRET};
use super::{caught_up, failing, first_deliveries, publish, seqs, status};
use crate::GRABD;

#[tokio::test(flavor = "multi_thread")]
async fn each_event_is_posted_as_the_log_has_it_and_signed_with_every_secret() {
    const NEXT: &str = "whsec_dGhlIHNlY3JldCB0aGF0IGNvbWVzIG5leHQ=";
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    let receiver = Receiver::start().await;
    let config = receiver.sink("backend", "");
    let config = config.replace(&format!("'{SECRET}'"), &format!("['{SECRET}', '{NEXT}']"));
    let node = Launch::new(GRABD).config(&config).start();
    let traceparent = format!("00-{TRACE}-00f067aa0ba902b7-01");
    let pool = node.platform().header("traceparent", &traceparent).pool("校园 1");
    pool.create(json!({})).await;
    pool.publish("单/1", json!({"data": {"fee": 1.5}, "private": {"phone": "138"}})).await;
    let claim = pool.grab("单/1", "骑手").await.expect(200);
    pool.on_claim(&claim, "complete").await.expect(200);
    caught_up(&node, "backend").await;

    let calls = receiver.calls();
    let bodies: Vec<_> = calls.iter().map(|call| call.text.as_str()).collect();
    let log = format!(r#"{{"items":[{}],"next":null}}"#, bodies.join(","));
    assert_eq!(pool.get("/events").await.text, log);
    for call in &calls {
        let header = |name: &str| call.headers[name].to_str().unwrap();
        let (id, timestamp) = (header("webhook-id"), header("webhook-timestamp"));
        assert_eq!(call.event["id"], id);
        assert_eq!(header("content-type"), "application/json");
        assert!(header("traceparent").contains(TRACE));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        assert!(now - timestamp.parse::<u64>().unwrap() < 300);
        let signatures = [SECRET, NEXT].map(|secret| {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &STANDARD.decode(&secret[6..]).unwrap());
            let signed = format!("{id}.{timestamp}.{}", call.text);
            format!("v1,{}", STANDARD.encode(hmac::sign(&key, signed.as_bytes())))
        });
        assert_eq!(header("webhook-signature"), signatures.join(" "));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receiver_that_is_down_is_waited_for_with_its_lag_visible() {
    let port = Port::free();
    let config = receiver::sink("backend", port.address(), "max_attempts = 1");
    let node = Launch::new(GRABD).config(&config.replace("/grabd", "/grabd?key=hush")).start();
    let pool = node.platform().pool("city");
    pool.create(json!({})).await;
    publish(&pool, "o", 9).await;
    failing(&node, "backend", "refused").await;
    let sink = status(&node, "backend").await;
    assert_eq!(
        sink["pools"],
        json!([{"pool": "city", "seq": 0, "lag": 10, "error": sink["error"]}])
    );
    eventually("the lag is in the metrics", async || {
        let metrics = node.platform().get("/metrics").await.text;
        metrics.contains("grabd_sink_lag_events{sink=\"backend\"} 10\n")
    })
    .await;

    let receiver = Receiver::start_on(port.address()).await;
    caught_up(&node, "backend").await;
    assert_eq!(receiver.events(), pool.events().await);
    assert_eq!(status(&node, "backend").await.get("error"), None);
    assert!(!node.log().contains("hush") && !node.log().contains(&SECRET[6..]));
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_about_the_endpoint_lose_no_event_and_no_redirect_is_followed() {
    let receiver = Receiver::start().await;
    let mut statuses = [301, 307, 401, 403, 404, 410, 429, 502, 503].into_iter();
    let mut failed = false;
    receiver.answer(move |_| {
        failed = !failed;
        Some(failed.then(|| statuses.next()).flatten().unwrap_or(204))
    });
    let node = Launch::new(GRABD).config(&receiver.sink("backend", "max_attempts = 1")).start();
    let pool = node.platform().pool("city");
    pool.create(json!({})).await;
    publish(&pool, "o", 9).await;
    caught_up(&node, "backend").await;

    assert_eq!(receiver.events(), pool.events().await);
    let calls = receiver.calls();
    assert_eq!(calls.len(), 19);
    assert!(calls.iter().all(|call| call.path == "/grabd"));
    let told = calls.iter().position(|call| call.status == Some(429)).unwrap();
    assert!(calls[told + 1].at - calls[told].at >= Duration::from_secs(2), "Retry-After");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_keeps_being_refused_is_a_dead_letter_that_can_be_retried() {
    let receiver = Receiver::start().await;
    receiver.answer(|event| Some(if event["seq"] == 3 { 422 } else { 204 }));
    let node = Launch::new(GRABD).config(&receiver.sink("backend", "max_attempts = 3")).start();
    let pool = node.platform().pool("city");
    pool.create(json!({})).await;
    publish(&pool, "o", 4).await;
    caught_up(&node, "backend").await;
    let called: Vec<_> = receiver.calls().into_iter().map(|call| call.event).collect();
    assert_eq!(seqs(&called), [1, 2, 3, 3, 3, 4, 5]);
    let metrics = node.platform().get("/metrics").await.text;
    assert!(metrics.contains("grabd_sink_dead_letters_total{sink=\"backend\"} 1\n"), "{metrics}");

    let platform = node.platform();
    let letters = platform.list("/v1/dead-letters").await;
    assert_eq!(
        (letters.len(), &letters[0]["sink"], &letters[0]["seq"]),
        (1, &json!("backend"), &json!(3))
    );
    let retry = format!("/v1/dead-letters/{}/retry", letters[0]["id"].as_str().unwrap());
    let again = platform.post(&retry, json!({})).await.expect(200);
    assert!(again["resolved"] == false && again["error"].to_string().contains("422"), "{again}");
    receiver.answer(|_| Some(204));
    assert_eq!(platform.post(&retry, json!({})).await.expect(200)["resolved"], true);
    assert!(platform.list("/v1/dead-letters").await.is_empty());
    let calls = receiver.calls();
    let [first, last] =
        [&calls[2], &calls[8]].map(|call| (&call.text, &call.headers["webhook-id"]));
    assert_eq!(first, last);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_after_that_is_no_number_of_seconds_is_passed_over() {
    let receiver = Receiver::start().await;
    let mut node = Launch::new(GRABD).config(&receiver.sink("backend", "")).start();
    let pool = node.platform().pool("city");
    pool.create(json!({})).await;
    for (n, wait) in
        ["-1", "1e999", "18446744073709551616", "Fri, 31 Dec 9999 23:59:59 GMT"].iter().enumerate()
    {
        caught_up(&node, "backend").await;
        let mut first = Some(429);
        receiver.ask_to_wait(wait);
        receiver.answer(move |_| first.take().or(Some(204)));
        publish(&pool, &format!("o{n}-"), 1).await;
    }
    caught_up(&node, "backend").await;
    assert_eq!(first_deliveries(receiver.events()), pool.events().await);

    // The largest number is a wait of a minute, which does not keep the node from stopping.
    receiver.ask_to_wait("18446744073709551615");
    receiver.answer(|_| Some(429));
    publish(&pool, "last", 1).await;
    failing(&node, "backend", "429").await;
    assert!(node.terminate().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_with_no_answer_is_made_again() {
    let receiver = Receiver::start().await;
    receiver.answer(|_| None);
    let config = receiver.sink("backend", "timeout_ms = 500\nmax_attempts = 1");
    let node = Launch::new(GRABD).config(&config).start();
    let pool = node.platform().pool("city");
    pool.create(json!({})).await;
    failing(&node, "backend", "no answer within").await;
    receiver.answer(|_| Some(204));
    caught_up(&node, "backend").await;
    assert_eq!(first_deliveries(receiver.events()), pool.events().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_https_receiver_is_called_only_if_its_certificate_is_trusted() {
    let (receiver, certificates) = (Receiver::start().await, Certificates::generate());
    let (address, _proxy) = crate::tls_front::start(receiver.address, &certificates).await;
    let sink = |name, authority: &Certificates| {
        let trust = format!("ca_file = '{}'", authority.authority());
        receiver::sink(name, address, &trust).replace("http://", "https://")
    };
    let stranger = Certificates::generate();
    let config = sink("trusting", &certificates) + &sink("wary", &stranger);
    let node = Launch::new(GRABD).config(&config).start();
    let pool = node.platform().pool("city");
    pool.create(json!({})).await;
    publish(&pool, "o", 2).await;

    caught_up(&node, "trusting").await;
    failing(&node, "wary", "certificate").await;
    assert_eq!(receiver.events(), pool.events().await);
}
