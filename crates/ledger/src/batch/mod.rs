//! The transactions that change pools. There are two ways to run a batch, with the same result:
//!
//! | Way | Round trips | For |
//! |---|---|---|
//! | [`guarded`] | One, and one for each round of loading | A pool that one node writes to. No lock outlasts a round trip. |
//! | [`locked`] | Two, or more if the rules ask for rows that could not be foreseen | Pools that several nodes write to, and whatever the first way gives up on |

mod guarded;
mod locked;

use std::sync::Arc;
use std::time::Duration;

use grabd_core::limits::{self, Bounds};
use grabd_core::rules::{self, Context, Decision, Undecided};
use grabd_core::{Commit, Need, Pool, PoolId, Request, Time, Verdict};

use crate::load::{Books, Load};
use crate::store::Store;
use crate::{Error, Result};

/// Far more than any chain of needs, such as claim, order, waitlist, workers, free list.
const MAX_ROUNDS: usize = 64;

/// One pool's commands.
pub struct Batch<'a> {
    pub pool: &'a PoolId,
    pub requests: Vec<&'a Request>,
    /// The last event that the caller knows, if it knows the pool.
    pub known: Option<u64>,
    /// The most events since `known` to give back. A caller that has missed more starts over,
    /// rather than have them read under the lock.
    pub most_missed: u64,
    /// If the pool's time is past this, the batch is not run.
    pub until: Option<Time>,
    /// Copies of its commands may still be on their way to the database. So the pool's row is
    /// written even if nothing else is, with at least this time, and no such copy can follow.
    pub fence: Option<Time>,
}

impl<'a> Batch<'a> {
    /// For a caller that knows nothing of the pool.
    pub fn new(pool: &'a PoolId, requests: Vec<&'a Request>) -> Self {
        Self { pool, requests, known: None, most_missed: 0, until: None, fence: None }
    }

    fn needs(&self, bounds: &Bounds) -> Vec<Need> {
        let mut needs = Vec::new();
        self.requests.iter().for_each(|request| rules::needs(&request.command, bounds, &mut needs));
        needs
    }
}

#[derive(Debug)]
pub struct Committed {
    /// For each batch. [`Error::Busy`] is a pool that was skipped, since another node has its lock.
    pub pools: Vec<Result<Decided>>,
    /// From asking for the locks to having them and the first rows. A guard never waits.
    pub lock_wait: Duration,
}

#[derive(Debug)]
pub struct Decided {
    /// For the first requests. The rest were not run.
    pub verdicts: Vec<Verdict>,
    /// The pool as this transaction found it, if it did.
    pub before: Option<Pool>,
    /// Other nodes' commits since `known`, unless they were too many.
    pub missed: Vec<Arc<Commit>>,
    pub commit: Option<Arc<Commit>>,
}

/// What the rules have made of each batch so far.
struct Decisions<'a> {
    batches: &'a [Batch<'a>],
    made: Vec<Option<Result<Decision>>>,
}

impl<'a> Decisions<'a> {
    fn new(batches: &'a [Batch<'a>]) -> Self {
        Self { batches, made: batches.iter().map(|_| None).collect() }
    }

    /// Runs the rules for the batches that are undecided. If some still are, gives what they need.
    fn advance(&mut self, books: &mut Books, context: Context) -> Option<Load> {
        let mut load = Load::default();
        for (index, (batch, made)) in self.batches.iter().zip(&mut self.made).enumerate() {
            let held = &mut books.shelf[index];
            *made = made.take().or_else(|| held.fault.take().map(Err));
            if made.is_some() {
                continue;
            }
            let context = Context {
                now: batch.fence.map_or(context.now, |at| limits::steady_time(at, context.now)),
                // Event ids are made of the mark, and must differ between pools.
                mark: context.mark.wrapping_add(index as i64),
                ..context
            };
            match rules::run(batch.pool, &held.book, batch.requests.iter().copied(), &context) {
                Ok(late) if batch.until.is_some_and(|until| until < late.now) => {
                    *made = Some(Err(Error::Late(late.now)));
                }
                Ok(decided) => *made = Some(Ok(decided)),
                Err(Undecided::Corrupt(what)) => *made = Some(Err(Error::Broken(what.into()))),
                Err(Undecided::Needs(needs)) => load.add(books, index, needs),
            }
        }
        self.made.iter().any(Option::is_none).then_some(load)
    }

    /// The writes of all that were decided, and what to tell the caller once they are committed.
    fn finish(self, books: Books) -> (Store, Vec<Result<Decided>>) {
        let endless = || Err(Error::Broken("the rules keep asking for more rows".into()));
        let (mut store, mut pools) = (Store::default(), Vec::new());
        for ((batch, made), held) in self.batches.iter().zip(self.made).zip(books.shelf) {
            pools.push(made.unwrap_or_else(endless).map(|Decision { verdicts, changes, now }| {
                store.add(batch.pool, &held.book, &changes, now);
                // A timer can write rows with no event.
                if let (Some(pool), None) = (&held.book.pool, &changes.pool)
                    && (batch.fence.is_some() || !changes.is_empty())
                {
                    store.touch(pool, now);
                }
                let commit = changes.commit.map(Arc::new);
                Decided { verdicts, before: held.book.pool, missed: Vec::new(), commit }
            }));
        }
        (store, pools)
    }
}
