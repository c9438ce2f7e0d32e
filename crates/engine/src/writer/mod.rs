//! The writer owns the transactions, so a client that hangs up never cancels one. A batch is
//! whatever arrived during the last commit, and a pool is in one transaction at a time.

mod lane;
mod queue;

use std::sync::Arc;

use grabd_core::{ClaimId, Command, Outcome, PoolId, Request};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use self::queue::Queue;
use crate::metrics::Stage;
use crate::node::Node;
use crate::shield::RaceGuard;
use crate::{Error, Result};

/// In command weights: well under a second's work. Other commands get half, so that grabs come first.
const QUEUE_WEIGHT: usize = 20_000;

pub(crate) type Reply = oneshot::Sender<(Result<Outcome>, Stage)>;

pub(crate) struct Job {
    pub request: Request,
    pub reply: Option<Reply>,
    pub guard: Option<RaceGuard>,
    /// When to give up on it. A reservation has none: it may have been called `pending`, and Redis
    /// may lose it, so it is kept until its verdict.
    pub deadline: Option<Instant>,
    /// It was in a transaction that failed, and that may have committed all the same.
    pub in_doubt: bool,
}

impl Job {
    /// One that nobody waits for, and that is kept until its verdict.
    pub fn new(request: Request) -> Self {
        Self { request, reply: None, guard: None, deadline: None, in_doubt: false }
    }

    /// The claim whose entry may be in the gate's queue.
    fn reservation(&self) -> Option<ClaimId> {
        match self.request.command {
            Command::Grab { id, maybe_reserved: true, .. }
            | Command::DeadLetter { claim: id, .. } => Some(id),
            _ => None,
        }
    }

    pub fn finish(mut self, result: Result<Outcome>, stage: Stage) {
        // First, so that a client who has its answer finds the race without its grab.
        self.guard = None;
        if let Some(reply) = self.reply {
            let _ = reply.send((result, stage));
        }
    }
}

#[derive(Default)]
pub(crate) struct Writer {
    queue: Mutex<Queue>,
    wake: Notify,
}

pub(crate) fn start(node: &Arc<Node>) {
    for _ in 0..node.ledger.writers.usage().size {
        node.spawn(lane::run(node.clone()));
    }
}

impl Writer {
    /// Queues the jobs in order, or refuses at once those that can't be.
    pub fn submit(&self, node: &Node, pool: &PoolId, jobs: impl IntoIterator<Item = Job>) {
        let up = node.health.ledger_is_up();
        let mut refused = Vec::new();
        let mut queue = self.queue.lock();
        for job in jobs {
            let is_grab = matches!(job.request.command, Command::Grab { .. } | Command::Look(_));
            match job.deadline {
                Some(_) if !up => refused.push((job, Error::Unavailable)),
                Some(_)
                    if queue.weight() >= if is_grab { QUEUE_WEIGHT } else { QUEUE_WEIGHT / 2 } =>
                {
                    refused.push((job, Error::Overloaded));
                }
                // A repeat that nobody waits for adds nothing to the copy that is already here.
                None if job.reply.is_none()
                    && job.reservation().is_some_and(|id| queue.keeps(id)) =>
                {
                    refused.push((job, Error::Unavailable));
                }
                _ => queue.push(pool, job),
            }
        }
        let ready = queue.has_ready();
        drop(queue);
        if ready {
            self.wake.notify_one();
        }
        refused.into_iter().for_each(|(job, error)| job.finish(Err(error), Stage::Ledger));
    }

    /// Reservations held until their verdict.
    pub fn kept(&self) -> usize {
        self.queue.lock().kept()
    }

    pub fn waiting(&self) -> usize {
        let queue = self.queue.lock();
        queue.weight() + queue.kept()
    }

    /// Whether work that can wait, such as lists and audits, should be turned away.
    pub fn is_backlogged(&self) -> bool {
        self.waiting() >= QUEUE_WEIGHT / 2
    }

    pub fn is_idle(&self) -> bool {
        self.queue.lock().is_empty()
    }
}
