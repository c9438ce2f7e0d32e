//! What one sink's keeper and lanes share.

use std::collections::BTreeMap;
use std::sync::Arc;

use grabd_core::PoolId;
use grabd_engine::Engine;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Render;
use crate::config::Plan;
use crate::message::Message;
use crate::metrics::{Meters, Metrics};
use crate::transport::Failure;

/// Pools that one sink delivers at once. It bounds the messages in memory too.
const BUSY_LANES: usize = 16;

/// What all of a node's sinks share.
pub(crate) struct Shared {
    pub engine: Engine,
    pub render: Render,
    /// Turns at the database, so that sinks which are catching up leave it to grabs. Neither is
    /// held while a receiver is waited for.
    pub reading: Semaphore,
    pub writing: Semaphore,
    pub stop: CancellationToken,
}

pub(crate) struct Sink {
    pub plan: Plan,
    pub shared: Arc<Shared>,
    pub meters: Meters,
    pub turns: Semaphore,
    /// Why each failing lane last failed.
    troubles: Mutex<BTreeMap<PoolId, String>>,
}

impl Sink {
    pub fn new(plan: Plan, shared: Arc<Shared>, metrics: &Metrics) -> Self {
        let (meters, turns) = (metrics.of(&plan.name), Semaphore::new(BUSY_LANES));
        Self { plan, shared, meters, turns, troubles: Mutex::default() }
    }

    pub async fn send(&self, messages: &[Message]) -> Result<(), Failure> {
        let time_limit = self.plan.timeout;
        let sent = timeout(time_limit, self.plan.transport.send(messages))
            .await
            .unwrap_or_else(|_| Err(Failure::down(format!("no answer within {time_limit:?}"))));
        match sent {
            Ok(()) => self.meters.delivered.inc_by(messages.len() as u64),
            Err(_) => self.meters.failures.inc(),
        };
        sent
    }

    pub fn trouble(&self) -> Option<String> {
        self.troubles.lock().values().next().cloned()
    }

    /// An outage is logged once, however many pools and retries meet it.
    pub fn note_trouble(&self, pool: &PoolId, why: &str) {
        let mut troubles = self.troubles.lock();
        if !troubles.values().any(|known| known == why) {
            let (sink, pool) = (&self.plan.name, pool.as_str());
            tracing::warn!(sink, pool, error = why, "a sink cannot deliver, and will try again");
        }
        troubles.insert(pool.clone(), why.into());
    }

    /// Says whether that was the last.
    pub fn clear_trouble(&self, pool: &PoolId) -> bool {
        let mut troubles = self.troubles.lock();
        troubles.remove(pool).is_some() && troubles.is_empty()
    }
}
