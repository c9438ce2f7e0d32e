//! Decide from memory, and from rows that are read with no lock. Then send one transaction, which
//! fails as a whole unless each pool is still as it was decided from.
//!
//! Every write to a pool changes its **version**: the first values of its row, up to its time. So
//! rows that are read between two sightings of one version belong to that version.

use std::time::Duration;

use grabd_core::limits::CLOCK_SLACK_MS;
use grabd_core::rules::Context;
use grabd_core::{Book, Need, Time};
use tokio::time::Instant;

use super::{Batch, Committed, Decisions, MAX_ROUNDS};
use crate::load::{Books, Load};
use crate::op::{Op, Row, Rows, Value};
use crate::schema::{POOL, POOLS};
use crate::{Error, Lease, Result, Shard, record, row};

struct Attempt<'a, B> {
    lease: Lease<'a>,
    batches: &'a [Batch<'a>],
    books: Books<'a>,
    context: Context,
    believe: B,
    /// Each pool's version, if it is remembered or has been read.
    versions: Vec<Option<Row>>,
    /// Whether the ledger has shown that it is at those versions.
    checked: bool,
}

impl Shard {
    /// Runs batches as [`Shard::execute`] does. `recalled` has a book for each, with the pool's row
    /// and any other rows that the caller remembers from the same position.
    ///
    /// It gives [`Error::Moved`] if that memory is out of date, if another node writes meanwhile,
    /// and for anything unusual. The caller then takes the locks.
    pub async fn attempt(
        &self,
        batches: &[Batch<'_>],
        recalled: Vec<Book>,
        context: Context,
        believe: impl Fn(Time, Instant) -> bool,
    ) -> Result<Committed> {
        let remembered =
            |book: &Book| Some(version(&record::pool_row_with(book.pool.as_ref()?, Value::Null)));
        let attempt = Attempt {
            lease: self.writers.lease().await?,
            versions: recalled.iter().map(remembered).collect(),
            books: Books::new(batches.iter().map(|it| it.pool).zip(recalled)),
            batches,
            context,
            believe,
            checked: false,
        };
        // The fault may be in what was remembered, such as a claim taken for new that has ended.
        attempt.run().await.map_err(|error| if error.is_permanent() { Error::Moved } else { error })
    }
}

fn version(pool: &Row) -> Row {
    pool[..=POOLS.position("at")].to_vec()
}

impl<B: Fn(Time, Instant) -> bool> Attempt<'_, B> {
    async fn run(mut self) -> Result<Committed> {
        let mut load = Load::default();
        // Skips are seldom read, so they are loaded only when something else must be.
        self.add_guesses(&mut load, |need| !matches!(need, Need::Skips { .. }));
        let mut next = (load.has_work() || self.versions.contains(&None)).then_some(load);
        let mut decisions = Decisions::new(self.batches);
        for _ in 0..MAX_ROUNDS {
            if let Some(load) = next {
                self.load(load).await?;
            }
            next = decisions.advance(&mut self.books, self.context);
            if next.is_none() {
                break;
            }
        }

        let Self { mut lease, books, context, believe, versions, checked, batches } = self;
        let keys = pool_rows(batches);
        let (store, pools) = decisions.finish(books);
        if pools.iter().any(|it| !matches!(it, Ok(_) | Err(Error::Late(_)))) {
            return Err(Error::Moved);
        }
        let (writes, rows) = (store.into_ops(), Rows::from_iter(versions.into_iter().flatten()));
        if !writes.is_empty() {
            let during =
                [context.now.minus_ms(CLOCK_SLACK_MS), context.now.plus_ms(CLOCK_SLACK_MS)];
            let guard = [Op::Begin, Op::Guard { table: &POOLS, rows, during }];
            lease.run(guard.into_iter().chain(writes).chain([Op::Commit]).collect()).await?;
        } else if !checked {
            // No answer comes from memory alone, not even a refusal.
            let asked = Instant::now();
            let answers = lease.run(vec![keys, Op::Now]).await?;
            if !is_at(&answers[0], rows) || !believe(record::now(&answers[1])?, asked) {
                return Err(Error::Moved);
            }
        }
        Ok(Committed { pools, lock_wait: Duration::ZERO })
    }

    fn add_guesses(&mut self, load: &mut Load, wanted: fn(&Need) -> bool) {
        for (index, batch) in self.batches.iter().enumerate() {
            let mut needs = batch.needs(&self.context.bounds);
            needs.retain(wanted);
            load.add(&mut self.books, index, needs);
        }
    }

    /// One round trip, which also shows that the pools have not moved.
    async fn load(&mut self, mut load: Load) -> Result<()> {
        if !self.checked {
            self.add_guesses(&mut load, |need| matches!(need, Need::Skips { .. }));
        }
        let is_unread = |it: &(&Batch, &Option<Row>)| !self.checked && it.1.is_none();
        let unread = self.batches.iter().zip(&self.versions).filter(is_unread);
        // A transaction, for the sake of the planner's settings that come with one.
        let mut ops = vec![Op::Begin, pool_rows(unread.map(|it| it.0))];
        ops.extend(load.take_ops());
        let loaded = ops.len();
        ops.extend([pool_rows(self.batches), Op::Now, Op::Rollback]);
        let asked = Instant::now();
        let answers = self.lease.run(ops).await?;

        for row in &answers[1] {
            if let Some(index) = self.books.owner(&POOLS, row) {
                self.versions[index] = Some(version(row));
            }
        }
        self.context.now = record::now(&answers[loaded + 1])?;
        let versions = self.versions.iter().flatten().cloned().collect();
        if !is_at(&answers[loaded], versions) || !(self.believe)(self.context.now, asked) {
            return Err(Error::Moved);
        }
        self.books.file_pools(&answers[loaded]);
        load.file(&answers[2..loaded], &mut self.books);
        self.checked = true;
        Ok(())
    }
}

fn pool_rows<'a>(batches: impl IntoIterator<Item = &'a Batch<'a>>) -> Op {
    Op::Get { index: &POOL, keys: batches.into_iter().map(|it| row![it.pool]).collect() }
}

/// Whether the pools' rows that were found have just these versions.
fn is_at(found: &Rows, mut versions: Rows) -> bool {
    let mut found: Rows = found.iter().map(version).collect();
    found.sort_unstable();
    versions.sort_unstable();
    found == versions
}
