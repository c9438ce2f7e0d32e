//! A node's side of the gate. Each pool has a lane, which sends its grabs to Redis in batches behind
//! the commits that the gate has yet to see. The keeper mends what the lanes can't.

mod breaker;
mod keeper;
mod lane;
mod pages;
mod rebuild;

use std::sync::Arc;

use foldhash::HashMap;
use grabd_core::{Cause, ClaimId, Command, Grab, PoolId, Request, Time};
use grabd_gate::{Body, Entry, Gate, Unreadable};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use self::breaker::Breaker;
use self::keeper::Keeper;
pub(crate) use self::keeper::align;
use self::lane::Lane;
pub(crate) use self::pages::Pages;
use crate::node::Node;
use crate::shield::RaceGuard;
use crate::writer::{Job, Reply};

pub(crate) struct GateClient {
    pub gate: Arc<dyn Gate>,
    breaker: Breaker,
    /// Only for pools that exist.
    lanes: Mutex<HashMap<PoolId, Lane>>,
    keeper: Keeper,
}

/// A grab that has passed the shield. It keeps its id whichever path it takes.
pub(crate) struct Contender {
    pub id: ClaimId,
    pub grab: Grab,
    pub cause: Cause,
    pub respond_async: bool,
    pub reply: Reply,
    pub guard: RaceGuard,
    pub deadline: Instant,
}

impl Contender {
    /// `maybe_reserved` if the gate may have reserved for it all the same.
    pub fn direct(self, maybe_reserved: bool) -> Job {
        let request = Request {
            command: Command::Grab { id: self.id, grab: self.grab, maybe_reserved },
            cause: self.cause,
        };
        Job {
            reply: Some(self.reply),
            guard: Some(self.guard),
            deadline: Some(self.deadline),
            ..Job::new(request)
        }
    }
}

/// The job that gets an entry its verdict, or `None` if that must be left to a newer node.
pub(crate) fn reservation_job(entry: Entry) -> Option<Job> {
    let request = match entry.read() {
        Ok(Body { grab, cause }) => Request {
            command: Command::Grab { id: entry.claim, grab, maybe_reserved: true },
            cause,
        },
        Err(Unreadable::Newer) => return None,
        Err(Unreadable::Broken(error)) => {
            let Entry { claim, order, worker, body, .. } = entry;
            Command::DeadLetter { claim, order, worker, entry: body, error }.into()
        }
    };
    Some(Job::new(request))
}

/// Learns whether Redis is there before the first grab, and goes on either way.
pub(crate) async fn start(node: &Arc<Node>) {
    if let Some(gate_client) = &node.gate_client {
        gate_client.check_policy().await;
        node.spawn(breaker::run(node.clone()));
        node.spawn(keeper::run(node.clone()));
    }
}

impl GateClient {
    pub fn new(gate: Arc<dyn Gate>, fallback_per_s: u32) -> Self {
        Self {
            gate,
            breaker: Breaker::new(fallback_per_s),
            lanes: Mutex::default(),
            keeper: Keeper::default(),
        }
    }

    pub fn is_up(&self) -> bool {
        !self.breaker.is_open()
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.lock().values().all(|lane| !lane.running)
    }

    /// Waits for a turn on the direct path. False if the queue for it is full.
    pub async fn pace_fallback(&self) -> bool {
        self.breaker.pace().await
    }

    /// Entries in all queues when the keeper last looked, and the oldest one's time.
    pub fn backlog(&self) -> (usize, Option<Time>) {
        self.keeper.backlog()
    }

    pub fn claim(&self, node: &Arc<Node>, pool: &PoolId, contender: Contender, screened: u64) {
        self.enqueue(node, pool, |lane| lane.contenders.push_back((contender, screened)));
    }

    /// Projects the pool's new commits, then removes the reservations that were decided by `seq`.
    pub fn settle(&self, node: &Arc<Node>, pool: &PoolId, claims: Vec<ClaimId>, seq: u64) {
        // With the breaker open, only for claims: settling is what makes room in a full Redis.
        if self.is_up() || !claims.is_empty() {
            self.enqueue(node, pool, |lane| {
                claims.into_iter().for_each(|claim| lane.next.settle(claim, seq))
            });
        }
    }

    /// Ends when the commits that this node knows have been sent, or could not be.
    pub async fn flush(&self, node: &Arc<Node>, pool: &PoolId) {
        if self.is_up() {
            let (done, flushed) = oneshot::channel();
            self.enqueue(node, pool, |lane| lane.flushes.push(done));
            let _ = flushed.await;
        }
    }

    pub async fn find(&self, pool: &PoolId, claim: ClaimId) -> Option<Entry> {
        if !self.is_up() {
            return None;
        }
        self.noting(pool, self.gate.find(pool, claim).await).ok()?
    }

    /// Opens the breaker if a call failed.
    pub fn noting<T>(&self, pool: &PoolId, result: grabd_gate::Result<T>) -> grabd_gate::Result<T> {
        result.inspect_err(|error| self.breaker.open(Some(pool), error))
    }

    fn enqueue(&self, node: &Arc<Node>, pool: &PoolId, add: impl FnOnce(&mut Lane)) {
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(pool.clone()).or_default();
        add(lane);
        lane.asked = true;
        if !std::mem::replace(&mut lane.running, true) {
            drop(lanes);
            node.spawn(lane::run(node.clone(), pool.clone()));
        }
    }

    async fn check_policy(&self) {
        match self.gate.risky_eviction_policy().await {
            Ok(None) => {}
            Ok(Some(policy)) => tracing::warn!(
                policy,
                "Redis has an eviction policy that can drop grabd's keys, pending claims among them: set maxmemory-policy noeviction"
            ),
            Err(error) => self.breaker.open(None, &error),
        }
    }
}
