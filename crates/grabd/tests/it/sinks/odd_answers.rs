//! An answer that breaks a broker's protocol fails one delivery. The node goes on, and so does the sink.

use std::sync::atomic::Ordering::SeqCst;

use grabd_lab::brokers::Kind;
use grabd_lab::{Launch, Node, json};

use super::fake_broker::{FakeBroker, amqp_method};
use super::{caught_up, failing, publish};
use crate::GRABD;

async fn start(broker: &FakeBroker) -> Node {
    let node = Launch::new(GRABD).config(&broker.sink()).start();
    node.platform().pool("city").create(json!({})).await;
    node
}

/// Gives each answer in place of an acknowledgement, and sees that the event is sent again.
async fn outlives(broker: &FakeBroker, node: &Node, answers: &[Vec<u8>]) {
    caught_up(node, "mq").await;
    for (n, answer) in answers.iter().enumerate() {
        let before = broker.state.acknowledged.load(SeqCst);
        *broker.state.odd_answer.lock() = Some(answer.clone());
        publish(&node.platform().pool("city"), &format!("o{n}-"), 1).await;
        caught_up(node, "mq").await;
        assert!(broker.state.odd_answer.lock().is_none());
        assert!(broker.state.acknowledged.load(SeqCst) > before, "answer {n} was believed");
    }
    assert!(node.platform().list("/v1/dead-letters").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn of_rabbitmq() {
    let broker = FakeBroker::start(Kind::Rabbitmq).await;
    // The client library panics on each of these frames: here in the delivery, and later in its own tasks.
    let unknown_class = amqp_method(0, 99, 1, &[]);
    *broker.state.odd_greeting.lock() = Some(unknown_class.clone());
    let node = start(&broker).await;
    failing(&node, "mq", "could not be understood").await;
    *broker.state.odd_greeting.lock() = None;
    let (unknown_channel, unasked) =
        (amqp_method(77, 60, 80, &[0; 9]), amqp_method(1, 85, 11, &[]));
    outlives(&broker, &node, &[unknown_class, unknown_channel, unasked]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn of_kafka() {
    let broker = FakeBroker::start(Kind::Kafka).await;
    *broker.state.odd_greeting.lock() = Some(b"HTTP/1.1 400 Bad Request\r\n\r\n".into());
    let node = start(&broker).await;
    failing(&node, "mq", "Kafka failed").await;
    broker.state.partitions.store(0, SeqCst);
    *broker.state.odd_greeting.lock() = None;
    failing(&node, "mq", "does not exist").await;
    broker.state.partitions.store(1, SeqCst);
    outlives(&broker, &node, &[(-1_i32).to_be_bytes().into()]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn of_rocketmq() {
    let broker = FakeBroker::start(Kind::Rocketmq).await;
    broker.state.partitions.store(0, SeqCst);
    let node = start(&broker).await;
    failing(&node, "mq", "no queue that can be written").await;
    broker.state.partitions.store(u32::MAX as usize, SeqCst);
    // The lengths of a frame and of its header.
    let lengths = [[0, 0], [3, 0], [4, 0], [8, 5], [8, u32::MAX], [u32::MAX, 0]];
    let frames = lengths.map(|lengths| lengths.map(u32::to_be_bytes).concat());
    outlives(&broker, &node, &frames).await;
}
