//! The jobs that wait for a transaction, and the choice of the next batch.

use std::collections::VecDeque;

use foldhash::HashMap;
use grabd_core::{ClaimId, PoolId};
use tokio::time::Instant;

use super::Job;

/// In command weights, which keeps a pool's lock to tens of milliseconds.
const BATCH_WEIGHT: usize = 1000;
/// A pool that was skipped this often goes alone, and waits for its lock.
const MOST_SKIPS: u8 = 3;

#[derive(Default)]
pub(super) struct Queue {
    /// A pool is here while it has jobs or is in a transaction.
    pools: HashMap<PoolId, Waiting>,
    /// Those with jobs and no transaction, longest waiting first.
    ready: VecDeque<PoolId>,
    /// Of the jobs with a deadline, in a transaction or not.
    weight: usize,
    /// How many jobs each kept reservation has.
    kept: HashMap<ClaimId, usize>,
    kept_jobs: usize,
}

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Job>,
    skips: u8,
    /// While looking for a command that fails its batch: the most jobs to take.
    limit: Option<usize>,
}

impl Waiting {
    fn goes_alone(&self) -> bool {
        self.skips >= MOST_SKIPS || self.limit.is_some()
    }
}

/// How a pool's turn went.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    Ran,
    Skipped,
    /// Try again as it was.
    Failed,
    /// One of so many jobs, here or in another pool of the batch, can never be written.
    Suspect(usize),
}

impl Queue {
    pub fn push(&mut self, pool: &PoolId, job: Job) {
        self.count(&job);
        let waiting = self.pools.entry(pool.clone()).or_insert_with(|| {
            self.ready.push_back(pool.clone());
            Waiting::default()
        });
        waiting.jobs.push_back(job);
    }

    pub fn count(&mut self, job: &Job) {
        match job.reservation().filter(|_| job.deadline.is_none()) {
            Some(id) => {
                *self.kept.entry(id).or_default() += 1;
                self.kept_jobs += 1;
            }
            None => self.weight += job.request.command.weight(),
        }
    }

    /// For each job that is not going back in the queue.
    pub fn discount(&mut self, job: &Job) {
        match job.reservation().filter(|_| job.deadline.is_none()) {
            Some(id) => {
                self.kept_jobs -= 1;
                if let Some(more @ 2..) = self.kept.remove(&id) {
                    self.kept.insert(id, more - 1);
                }
            }
            None => self.weight -= job.request.command.weight(),
        }
    }

    /// Each pool taken must be given back with [`Queue::release`].
    pub fn take(&mut self) -> Vec<(PoolId, Vec<Job>)> {
        let (mut batch, mut weight) = (Vec::new(), 0);
        while weight < BATCH_WEIGHT
            && let Some(pool) = self.ready.pop_front()
            && let Some(waiting) = self.pools.get_mut(&pool)
        {
            let alone = waiting.goes_alone();
            if alone && !batch.is_empty() {
                self.ready.push_front(pool);
                break;
            }
            let mut jobs = Vec::with_capacity(waiting.jobs.len().min(BATCH_WEIGHT));
            while weight < BATCH_WEIGHT
                && waiting.limit.is_none_or(|limit| jobs.len() < limit)
                && let Some(job) = waiting.jobs.pop_front()
            {
                weight += job.request.command.weight();
                jobs.push(job);
            }
            batch.push((pool, jobs));
            if alone {
                break;
            }
        }
        batch
    }

    /// Ends a pool's turn. `undone` keep their place at the front.
    pub fn release(&mut self, pool: PoolId, undone: Vec<Job>, turn: Turn) {
        let Some(waiting) = self.pools.get_mut(&pool) else { return };
        undone.into_iter().rev().for_each(|job| waiting.jobs.push_front(job));
        match turn {
            Turn::Ran => {
                waiting.skips = 0;
                waiting.limit =
                    waiting.limit.map(|limit| limit * 2).filter(|limit| *limit < BATCH_WEIGHT);
            }
            Turn::Skipped => waiting.skips = waiting.skips.saturating_add(1),
            Turn::Failed => {}
            Turn::Suspect(jobs) => waiting.limit = Some(jobs.div_ceil(2).max(1)),
        }
        if waiting.jobs.is_empty() {
            self.pools.remove(&pool);
        } else {
            self.ready.push_back(pool);
        }
    }

    /// Removes a taken pool's waiting jobs that are past their deadline.
    pub fn expire(&mut self, pool: &PoolId, now: Instant) -> Vec<Job> {
        let Some(waiting) = self.pools.get_mut(pool) else { return Vec::new() };
        let (late, timely): (VecDeque<_>, _) =
            waiting.jobs.drain(..).partition(|job| is_late(job, now));
        waiting.jobs = timely;
        late.into()
    }

    pub fn keeps(&self, claim: ClaimId) -> bool {
        self.kept.contains_key(&claim)
    }

    pub fn kept(&self) -> usize {
        self.kept_jobs
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.pools.is_empty()
    }
}

pub(super) fn is_late(job: &Job, now: Instant) -> bool {
    job.deadline.is_some_and(|deadline| deadline <= now)
}
