//! One pool's or sink's trouble at a receiver delays no other. Stuck deliveries have ten minutes to
//! answer, so whatever arrives here does so while they are still open.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use grabd_lab::brokers::Kind;
use grabd_lab::{Launch, Node, Value, eventually, json};

use super::fake_broker::FakeBroker;
use super::receiver::Receiver;
use super::{caught_up, failing, first_deliveries, pool_caught_up, pool_status, publish, status};
use crate::GRABD;

const PATIENT: &str = "timeout_ms = 600000";

fn is_stuck(event: &Value) -> bool {
    event["pool"].as_str().unwrap().starts_with("stuck")
}

async fn create_stuck_pools(node: &Node, count: usize) {
    let pools: Vec<_> = (0..count).map(|n| node.platform().pool(&format!("stuck{n}"))).collect();
    for pools in pools.chunks(20) {
        join_all(pools.iter().map(|pool| pool.create(json!({})))).await;
    }
}

/// Makes a pool with a few events, and waits until the sink has delivered them.
async fn deliver_to_a_new_pool(node: &Node, sink: &str) -> Vec<Value> {
    let pool = node.platform().pool("well");
    pool.create(json!({})).await;
    publish(&pool, "o", 20).await;
    pool_caught_up(node, sink, "well").await;
    pool.events().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receiver_that_hangs_for_forty_pools_gets_anothers_events() {
    let receiver = Receiver::start().await;
    receiver.answer(|event| (!is_stuck(event)).then_some(204));
    let node = Launch::new(GRABD).config(&receiver.sink("backend", PATIENT)).start();
    create_stuck_pools(&node, 40).await;
    receiver.called(40).await;
    let log = deliver_to_a_new_pool(&node, "backend").await;
    assert_eq!(first_deliveries(receiver.events()), log);
    assert_eq!(node.metric(r#"grabd_sink_failures_total{sink="backend"}"#).await, 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sink_whose_every_turn_hangs_holds_up_no_grab_and_no_other_sink() {
    let (stuck, well) = (Receiver::start().await, Receiver::start().await);
    stuck.answer(|_| None);
    let config = stuck.sink("stuck", PATIENT) + &well.sink("well", "");
    let node = Launch::new(GRABD).config(&config).start();
    create_stuck_pools(&node, 270).await;
    stuck.called(256).await;
    let pool = node.platform().pool("stuck0");
    pool.publish("o", json!({})).await;
    pool.grab("o", "w").await.expect(200);
    caught_up(&node, "well").await;
    assert_eq!(first_deliveries(well.events()).len(), 272);
    assert_eq!(status(&node, "stuck").await["lag"], 272);
    assert_eq!(stuck.calls().len(), 256, "calls at once are bounded");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_slow_pools_than_turns_leave_some_for_the_others() {
    let receiver = Receiver::start().await;
    // Each pool's first call is refused slowly, and its second hangs.
    let mut refused = BTreeSet::new();
    receiver.answer(move |event| match is_stuck(event) {
        true => refused.insert(event["pool"].to_string()).then_some(422),
        false => Some(204),
    });
    let node = Launch::new(GRABD).config(&receiver.sink("backend", PATIENT)).start();
    create_stuck_pools(&node, 270).await;
    receiver.called(270 + 192).await;
    let log = deliver_to_a_new_pool(&node, "backend").await;
    assert_eq!(first_deliveries(receiver.events()), log);
    assert_eq!(receiver.calls().iter().filter(|call| call.status.is_none()).count(), 192);
}

#[tokio::test(flavor = "multi_thread")]
async fn stuck_pools_that_are_far_behind_with_large_events_leave_room_for_another() {
    let receiver = Receiver::start().await;
    receiver.answer(|event| (!is_stuck(event)).then_some(204));
    let config = receiver.sink("backend", &format!("{PATIENT}\ntypes = ['order.*']"));
    let node = Launch::new(GRABD).config(&config).start();
    let large = |count| {
        let orders = (0..count)
            .map(|n| json!({"id": n, "data": "d".repeat(16_000), "private": "p".repeat(16_000)}));
        json!({"orders": Vec::from_iter(orders)})
    };
    // Together they want more than the 16 MiB that a sink lends.
    create_stuck_pools(&node, 6).await;
    for n in 0..6 {
        node.platform().pool(&format!("stuck{n}")).post("/orders", large(100)).await.expect(200);
    }
    publish(&node.platform().pool("stuck0"), "more", 1000).await;
    receiver.called(6).await;

    let pool = node.platform().pool("well");
    pool.create(json!({})).await;
    pool.post("/orders", large(9)).await.expect(200);
    pool_caught_up(&node, "backend", "well").await;
    assert!(first_deliveries(receiver.events()) == pool.events().await[1..]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broker_that_blocks_forty_pools_takes_anothers_events() {
    for kind in [Kind::Rabbitmq, Kind::Kafka, Kind::Rocketmq] {
        let broker = FakeBroker::start(kind).await;
        let node = Launch::new(GRABD).config(&broker.sink()).start();
        create_stuck_pools(&node, 40).await;
        broker.has_stuck(40).await;
        deliver_to_a_new_pool(&node, "mq").await;
        assert_eq!(status(&node, "mq").await["lag"], 40, "{kind:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rabbitmq_connection_that_awaits_confirms_is_kept_for_its_pool_alone() {
    let broker = FakeBroker::start(Kind::Rabbitmq).await;
    let node = Launch::new(GRABD).config(&broker.sink().replace("600000", "1000")).start();
    create_stuck_pools(&node, 1).await;
    broker.has_stuck(1).await;
    let failures = async || node.metric(r#"grabd_sink_failures_total{sink="mq"}"#).await;
    eventually("the delivery has timed out twice", async || failures().await >= 2.0).await;
    deliver_to_a_new_pool(&node, "mq").await;
    assert_eq!(broker.state.stuck.load(SeqCst), 1, "copies do not pile up at the broker");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kafka_partition_that_fails_costs_no_other_its_connection() {
    let broker = FakeBroker::start(Kind::Kafka).await;
    broker.state.fails_stuck.store(true, SeqCst);
    let node = Launch::new(GRABD).config(&broker.sink()).start();
    deliver_to_a_new_pool(&node, "mq").await;
    create_stuck_pools(&node, 1).await;
    failing(&node, "mq", "NotEnoughReplicas").await;
    broker.has_stuck(2).await;
    broker.state.is_deaf.store(true, SeqCst);
    eventually("connecting hangs", async || broker.state.ignored.load(SeqCst) > 0).await;

    publish(&node.platform().pool("well"), "later", 5).await;
    pool_caught_up(&node, "mq", "well").await;
    assert_eq!(pool_status(&node, "mq", "stuck0").await["lag"], 1);
}
