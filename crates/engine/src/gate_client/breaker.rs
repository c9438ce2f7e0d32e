//! Any failed call to Redis opens the breaker, since the direct path is as safe as the gate. It
//! closes when the same pool's server takes a write again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use grabd_core::PoolId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::node::Node;

const PROBE_EVERY: Duration = Duration::from_millis(200);
/// How long a grab may queue for the direct path, and how much unused allowance is kept.
const FALLBACK_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Breaker {
    open: AtomicBool,
    opened: Notify,
    /// The pool whose call failed: in a cluster, its server is the one to probe.
    witness: Mutex<Option<PoolId>>,
    /// Between grabs on the direct path; `None` if none may take it.
    interval: Option<Duration>,
    next_turn: Mutex<Instant>,
}

impl Breaker {
    pub fn new(fallback_per_s: u32) -> Self {
        Self {
            open: false.into(),
            opened: Notify::new(),
            witness: Mutex::default(),
            interval: Duration::from_secs(1).checked_div(fallback_per_s),
            next_turn: Mutex::new(Instant::now()),
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.load(Relaxed)
    }

    pub fn open(&self, pool: Option<&PoolId>, error: &grabd_gate::Error) {
        *self.witness.lock() = pool.cloned();
        if !self.open.swap(true, Relaxed) {
            tracing::warn!(%error, "Redis is down: grabs take the direct path");
            self.opened.notify_one();
        }
    }

    pub async fn pace(&self) -> bool {
        let (Some(interval), now) = (self.interval, Instant::now()) else { return false };
        let turn = {
            let mut next = self.next_turn.lock();
            let turn = (*next).max(now.checked_sub(FALLBACK_WAIT).unwrap_or(now));
            if turn > now + FALLBACK_WAIT {
                return false;
            }
            *next = turn + interval;
            turn
        };
        if turn > now {
            sleep_until(turn).await;
        }
        true
    }
}

pub(super) async fn run(node: Arc<Node>) {
    let (Some(gate_client), Ok(any_pool)) = (&node.gate_client, "probe".parse::<PoolId>()) else {
        return;
    };
    let breaker = &gate_client.breaker;
    loop {
        breaker.opened.notified().await;
        loop {
            sleep(PROBE_EVERY).await;
            let witness = breaker.witness.lock().clone();
            if gate_client.gate.probe(witness.as_ref().unwrap_or(&any_pool)).await.is_ok() {
                break;
            }
        }
        breaker.open.store(false, Relaxed);
        tracing::info!("Redis answers again: grabs return to the gate");
        gate_client.keeper.wake_for_all();
        gate_client.check_policy().await;
    }
}
