//! One of the writer's tasks, of which each connection has one: take a batch, run it, give it back.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::queue::Turn;
use super::{Writer, failures, transaction};
use crate::Error;
use crate::node::Node;

pub(super) async fn run(node: Arc<Node>) {
    let writer = &node.writer;
    loop {
        let (mut turns, now) = (next_batch(writer).await, Instant::now());
        for turn in &mut turns {
            let late = turn.jobs.extract_if(.., |job| job.is_late(now)).collect();
            writer.fail(&turn.pool, late, &Error::Unavailable);
        }
        let mut running: Vec<_> = turns.iter_mut().filter(|turn| !turn.jobs.is_empty()).collect();
        if !running.is_empty()
            && let Err(error) = transaction::run(&node, &mut running).await
        {
            failures::of_transaction(&node, &mut running, error).await;
        }
        let mut queue = writer.queue.lock();
        turns.into_iter().for_each(|turn| queue.release(turn));
    }
}

async fn next_batch(writer: &Writer) -> Vec<Turn> {
    loop {
        let (turns, more, wake_at) = {
            let mut queue = writer.queue.lock();
            (queue.take(Instant::now()), queue.has_ready(), queue.next_wake())
        };
        match (turns.is_empty(), wake_at) {
            (true, Some(at)) => drop(timeout_at(at, writer.wake.notified()).await),
            (true, None) => writer.wake.notified().await,
            (false, _) => {
                // Another task sees to what is ready, and to what rests.
                if more || wake_at.is_some() {
                    writer.wake.notify_one();
                }
                return turns;
            }
        }
    }
}
