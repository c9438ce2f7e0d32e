//! Delivers one pool's events to one sink, in order, for as long as the keeper holds the lease.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{ClaimId, Commit, Event, PoolId, Position};
use grabd_engine::{DeadLetter, Error, Letter};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::time::{Instant, sleep, timeout};

use crate::message::Message;
use crate::sink::Sink;
use crate::transport::Failure;

/// Events that are rendered, and sent to a broker, at a time.
const BATCH: u64 = 1000;
/// Events that are rendered at a time to be sent singly.
const FEW: u64 = 100;
/// Events read at a time. They hold no order's content yet, so they are small.
const READ: u64 = 2 * BATCH;
/// Then a lane lets other pools have their turn at a slow receiver.
const TURN: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Between looks at a pool that this node can't watch, or a lease that has run out.
const PAUSE: Duration = Duration::from_millis(250);

/// What a lane and its keeper tell each other.
pub(crate) struct Progress {
    at: Mutex<Position>,
    lease_until: Mutex<Instant>,
}

impl Progress {
    pub fn new(at: Position, lease_until: Instant) -> Self {
        Self { at: at.into(), lease_until: lease_until.into() }
    }

    pub fn at(&self) -> Position {
        *self.at.lock()
    }

    pub fn extend_lease(&self, until: Instant) {
        *self.lease_until.lock() = until;
    }
}

struct Lane {
    sink: Arc<Sink>,
    pool: PoolId,
    progress: Arc<Progress>,
    /// Both count since the cursor last moved.
    failures: u32,
    refusals: u32,
    /// The end of a batch that failed. Its events go singly, which finds the one at fault and
    /// repeats each of the others only once.
    singly_through: u64,
}

pub(crate) async fn run(sink: Arc<Sink>, pool: PoolId, progress: Arc<Progress>) {
    let shared = sink.shared.clone();
    let mut lane = Lane { sink, pool, progress, failures: 0, refusals: 0, singly_through: 0 };
    while !shared.stop.is_cancelled() {
        let mut head = shared.engine.watch(&lane.pool);
        let seen = head.as_mut().map(|head| *head.borrow_and_update());
        let before = lane.progress.at();
        let outcome = match seen {
            Some(head) if head == before => Ok(()),
            _ if lane.sink.plan.takes_pool(&lane.pool) => lane.deliver().await,
            // Retention waits for this cursor too.
            _ => {
                lane.move_to(seen.unwrap_or(before));
                Ok(())
            }
        };
        let rest = async {
            match (outcome, head) {
                (Err(failure), _) => sleep(lane.back_off(&failure)).await,
                (Ok(()), _) if lane.progress.at() != before => tokio::task::yield_now().await,
                (Ok(()), Some(mut head)) => drop(timeout(PAUSE, head.changed()).await),
                (Ok(()), None) => sleep(PAUSE).await,
            }
        };
        shared.stop.run_until_cancelled(rest).await;
    }
}

impl Lane {
    /// Delivers what one read gives. A lane that waits to retry keeps nothing in memory.
    async fn deliver(&mut self) -> Result<(), Failure> {
        let sink = self.sink.clone();
        let _turn = sink.turns.acquire().await;
        let began = Instant::now();
        let commits = self.read().await?;
        let end = commits.last().map_or(0, |commit| commit.to.seq);
        let position = |seq| {
            let holder = &commits[commits.partition_point(|commit| commit.to.seq < seq)];
            Position { seq, mark: holder.to.mark }
        };
        while let after = self.progress.at().seq
            && after < end
        {
            let singly = self.failures > 0
                || after < self.singly_through
                || !sink.plan.transport.takes_batches();
            let through = end.min(after + if singly { FEW } else { BATCH });
            let messages = self.render(&commits, after, through).await?;
            for batch in messages.chunks(if singly { 1 } else { messages.len().max(1) }) {
                if sink.shared.stop.is_cancelled()
                    || Instant::now() >= *self.progress.lease_until.lock()
                {
                    return Ok(());
                }
                self.move_to_before(&batch[0], position);
                self.send(batch).await?;
                self.move_to(position(batch[batch.len() - 1].seq));
                if began.elapsed() > TURN {
                    return Ok(());
                }
            }
            self.move_to(position(through));
        }
        Ok(())
    }

    /// The commits that hold the events after the cursor.
    async fn read(&mut self) -> Result<Vec<Arc<Commit>>, Error> {
        let (shared, at) = (self.sink.shared.clone(), self.progress.at());
        let _turn = shared.reading.acquire().await;
        match shared.engine.follow(&self.pool, at, READ).await {
            Err(Error::CursorExpired) => {}
            commits => return commits,
        }
        let commits = shared.engine.commits(&self.pool, at.seq.saturating_sub(1), 1).await?;
        if commits.first().is_some_and(|it| it.from.seq < at.seq && it.to.mark == at.mark) {
            return Ok(commits);
        }
        let (start, _) = shared.engine.log_span(&self.pool).await?.ok_or(Error::CursorExpired)?;
        // A sink that is newer than what retention removed has lost nothing.
        if at != Position::default() {
            let (sink, pool) = (&self.sink.plan.name, self.pool.as_str());
            let (seq, restart) = (at.seq, start.seq);
            tracing::warn!(sink, pool, seq, restart, "a sink's position is not in the log");
        }
        self.move_to(start);
        Ok(Vec::new())
    }

    async fn render(
        &self,
        commits: &[Arc<Commit>],
        after: u64,
        through: u64,
    ) -> Result<Vec<Message>, Error> {
        let (shared, plan) = (&self.sink.shared, &self.sink.plan);
        let chosen =
            |event: &Event| event.seq > after && event.seq <= through && plan.takes(event.kind);
        let turn = shared.reading.acquire().await;
        let views = shared.engine.event_views(&self.pool, commits, chosen).await?;
        drop(turn);
        let message = |view| {
            let body = (shared.render)(&view);
            Message::new(view, body)
        };
        Ok(views.into_iter().map(message).collect())
    }

    /// Succeeds when the batch is acknowledged, or is one event and now a dead letter.
    async fn send(&mut self, batch: &[Message]) -> Result<(), Failure> {
        let Err(failure) = self.sink.send(batch).await else { return Ok(()) };
        match batch {
            [message] if failure.is_refusal => {
                self.refusals += 1;
                if self.refusals >= self.sink.plan.max_attempts {
                    return Ok(self.dead_letter(message, failure.why).await?);
                }
            }
            [_, .., last] => self.singly_through = last.seq,
            _ => {}
        }
        Err(failure)
    }

    async fn dead_letter(&self, message: &Message, error: String) -> Result<(), Error> {
        let (engine, sink) = (&self.sink.shared.engine, &self.sink.plan.name);
        // An event has one letter for each sink, however often it is given up on.
        let hash = digest(&SHA256, format!("{sink} {}", message.id).as_bytes());
        let hash = u64::from_be_bytes(*hash.as_ref().first_chunk().expect("a hash of 32 bytes"));
        let id = ClaimId::new(message.at, message.seq as u16, hash).0;
        let (seq, body) = (message.seq, String::from_utf8_lossy(&message.body).into());
        let letter = Letter::Event { sink: sink.clone(), seq, body };
        let letter = DeadLetter { pool: self.pool.clone(), id, at: engine.now(), error, letter };
        let _turn = self.sink.shared.writing.acquire().await;
        engine.put_dead_letter(&letter).await?;
        self.sink.meters.dead_letters.inc();
        let (pool, error) = (self.pool.as_str(), letter.error);
        tracing::error!(sink, pool, seq, error, "an event is now a dead letter");
        Ok(())
    }

    /// Passes over events of types that the sink does not take, so that a retry starts here.
    fn move_to_before(&mut self, message: &Message, position: impl Fn(u64) -> Position) {
        if message.seq - 1 > self.progress.at().seq {
            *self.progress.at.lock() = position(message.seq - 1);
        }
    }

    fn move_to(&mut self, position: Position) {
        *self.progress.at.lock() = position;
        self.refusals = 0;
        if std::mem::take(&mut self.failures) > 0 && self.sink.clear_trouble(&self.pool) {
            tracing::info!(sink = self.sink.plan.name, "a sink is moving again");
        }
    }

    fn back_off(&mut self, failure: &Failure) -> Duration {
        self.sink.note_trouble(&self.pool, &failure.why);
        let wait = (FIRST_RETRY * (1 << self.failures.min(8))).min(SLOWEST_RETRY);
        self.failures = self.failures.saturating_add(1);
        // Spread out, so that a receiver which comes back does not meet every pool at once.
        let wait = wait.mul_f64(0.8 + 0.2 * fastrand::f64());
        wait.max(failure.retry_after.min(LONGEST_RETRY_AFTER))
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.sink.clear_trouble(&self.pool);
    }
}
