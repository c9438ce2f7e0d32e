//! The one transaction that changes pools: lock, load, run the rules, write, commit. It takes two
//! round trips, and one more each time the rules ask for rows that could not be foreseen. A pool
//! whose rows cannot be read fails alone, and the others commit.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use grabd_core::limits::Bounds;
use grabd_core::rules::{self, Context, Decision, Undecided};
use grabd_core::{Book, Commit, Need, Pool, PoolId, Request, Time, Verdict};
use tokio::time::Instant;

use crate::load::{Books, Load};
use crate::op::{Op, Rows};
use crate::record;
use crate::store::Store;
use crate::{Error, Lease, Ledger, Result, log, row, schema};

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
    /// Rows that the caller remembers from the position of `recalled.pool`. If the lock finds the
    /// pool still there, nothing has changed them, and they are not loaded.
    pub recalled: Book,
}

impl Batch<'_> {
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
    pub now: Time,
    /// From asking for the locks to having them and the first rows.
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

impl Ledger {
    /// Runs batches for distinct pools in one transaction. A lone batch waits for its pool's lock;
    /// among several, a locked pool is skipped.
    ///
    /// The database's time replaces `context.now`. `believe` is given that time and when it was
    /// asked for, and if it says no, nothing is done and the result is [`Error::Busy`].
    pub async fn execute(
        &self,
        mut batches: Vec<Batch<'_>>,
        mut context: Context,
        believe: impl FnOnce(Time, Instant) -> bool,
    ) -> Result<Committed> {
        let mut lease = self.writers.lease().await?;
        let wait = batches.len() == 1 || self.is_embedded();
        let mut books = Books::new(batches.iter_mut().map(|it| (it.pool, take(&mut it.recalled))));
        let recalled_at: Vec<_> =
            books.shelf.iter_mut().map(|it| Some(it.book.pool.take()?.position)).collect();

        let mut load = Load::default();
        for (index, batch) in batches.iter().enumerate() {
            load.add(&mut books, index, batch.needs(&context.bounds));
        }
        // Where the lock may skip, a pool that the caller has not heard of is looked for too.
        let keys = |batch: &Batch| row![batch.pool];
        let unheard_of = batches.iter().filter(|it| !wait && it.known.is_none()).map(keys);
        let mut ops = vec![
            Op::Begin,
            Op::Lock { table: &schema::POOLS, keys: batches.iter().map(keys).collect(), wait },
            Op::Now,
            Op::Get { index: &schema::POOL, keys: unheard_of.collect() },
        ];
        ops.extend(load.take_ops());
        let asked = Instant::now();
        let answers = lease.run(ops).await?;
        let lock_wait = asked.elapsed();
        context.now = record::now(&answers[2])?;
        if !believe(context.now, asked) {
            lease.run(vec![Op::Rollback]).await?;
            return Err(Error::Busy("the database's clock has jumped".into()));
        }
        books.file_pools(&answers[1]);
        if !wait {
            skip_unlocked(&batches, &answers[3], &mut books);
        }
        load.file(&answers[4..], &mut books);

        let mut outdated = Load::default();
        for (index, batch) in batches.iter().enumerate() {
            let book = &mut books.shelf[index].book;
            let found_at = book.pool.as_ref().map(|pool| pool.position);
            if recalled_at[index].is_some_and(|at| Some(at) != found_at) {
                *book = Book { pool: book.pool.take(), ..Book::default() };
                outdated.add(&mut books, index, batch.needs(&context.bounds));
            }
        }
        outdated.run(&mut lease, &mut books).await?;
        let decisions = decide(&mut lease, &batches, &mut books, context).await?;
        // A claim that was recalled as new may be the second delivery of one that has ended.
        let recalled = recalled_at.iter().any(Option::is_some);
        let pools = write(&mut lease, &batches, books, decisions, recalled).await?;
        Ok(Committed { pools, now: context.now, lock_wait })
    }
}

/// Marks the pools whose lock was not had. One that does not exist has none to have.
fn skip_unlocked(batches: &[Batch], existing: &Rows, books: &mut Books) {
    let existing: Vec<_> =
        existing.iter().filter_map(|it| books.owner(&schema::POOLS, it)).collect();
    for (index, (batch, held)) in batches.iter().zip(&mut books.shelf).enumerate() {
        if held.book.pool.is_none() && (batch.known.is_some() || existing.contains(&index)) {
            held.fail(Error::Busy("another node has the pool's lock".into()));
        }
    }
}

/// Runs the rules, and loads what they ask for, until each pool has a decision or a fault.
async fn decide(
    lease: &mut Lease<'_>,
    batches: &[Batch<'_>],
    books: &mut Books<'_>,
    context: Context,
) -> Result<Vec<Result<Decision>>> {
    let endless = || Err(Error::Broken("the rules keep asking for more rows".into()));
    let mut decisions: Vec<_> = batches.iter().map(|_| None).collect();
    for _ in 0..MAX_ROUNDS {
        let mut load = Load::default();
        for (index, (batch, decision)) in batches.iter().zip(&mut decisions).enumerate() {
            let held = &mut books.shelf[index];
            *decision = decision.take().or_else(|| held.fault.take().map(Err));
            if decision.is_some() {
                continue;
            }
            // Event ids are made of the mark, and must differ between pools.
            let context = Context { mark: context.mark.wrapping_add(index as i64), ..context };
            match rules::run(batch.pool, &held.book, batch.requests.iter().copied(), &context) {
                Ok(decided) => *decision = Some(Ok(decided)),
                Err(Undecided::Corrupt(what)) => *decision = Some(Err(Error::Broken(what.into()))),
                Err(Undecided::Needs(needs)) => load.add(books, index, needs),
            }
        }
        if decisions.iter().all(Option::is_some) {
            break;
        }
        load.run(lease, books).await?;
    }
    Ok(decisions.into_iter().map(|decision| decision.unwrap_or_else(endless)).collect())
}

/// Writes and commits the decisions, and reads the commits that the caller has missed.
async fn write(
    lease: &mut Lease<'_>,
    batches: &[Batch<'_>],
    books: Books<'_>,
    decisions: Vec<Result<Decision>>,
    recalled: bool,
) -> Result<Vec<Result<Decided>>> {
    let mut store = Store::default();
    let (mut behind, mut catch_up) = (Vec::new(), Vec::new());
    for (index, (batch, decision)) in batches.iter().zip(&decisions).enumerate() {
        let (Ok(decision), held) = (decision, &books.shelf[index]) else { continue };
        store.add(batch.pool, &decision.changes, decision.now);
        let Some(pool) = &held.book.pool else { continue };
        // A timer can write rows with no event, and the pool's format must cover those too.
        if held.has_older_format && decision.changes.pool.is_none() && !decision.changes.is_empty()
        {
            store.raise_format(pool);
        }
        if let Some(known) = batch.known
            && (1..=batch.most_missed).contains(&pool.position.seq.saturating_sub(known))
        {
            behind.push(index);
            catch_up.push(log::between(batch.pool, known, pool.position.seq));
        }
    }
    // A pool that does not exist has no row to lock, so another node may create it first.
    let may_collide = recalled || store.creates_pool();
    let mut ops = store.into_ops();
    // With nothing written, a commit would still wait for the disk on account of the lock.
    ops.push(if ops.is_empty() { Op::Rollback } else { Op::Commit });
    let written = ops.len();
    ops.extend(catch_up);
    let answers = lease.run(ops).await.map_err(|error| match error {
        Error::Duplicate(why) if may_collide => Error::Busy(why),
        error => error,
    })?;

    let mut pools = Vec::new();
    for (decision, held) in decisions.into_iter().zip(books.shelf) {
        pools.push(decision.map(|Decision { verdicts, changes, .. }| Decided {
            verdicts,
            before: held.book.pool,
            missed: Vec::new(),
            commit: changes.commit.map(Arc::new),
        }));
    }
    for (index, rows) in behind.into_iter().zip(&answers[written..]) {
        if let Ok(decided) = &mut pools[index] {
            // The commit has happened: an unreadable older row must not make it look failed.
            decided.missed = log::decode(rows).unwrap_or_default();
        }
    }
    Ok(pools)
}
