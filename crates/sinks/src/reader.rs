//! Reads one pool's log from a position, and renders as many messages as fit in one delivery.

use std::sync::Arc;

use grabd_core::{Commit, Event, PoolId, Position};
use grabd_engine::Error;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use crate::failure::Failure;
use crate::message::Message;
use crate::sink::Sink;

/// How many events the first read asks for, and the most that any does.
const FIRST_READ: u64 = 128;
const LONGEST_READ: u64 = 2000;
/// The most events that are rendered at a time. Their size is known only afterwards.
const RENDER: usize = 250;

/// The messages after a position, and what the sink is done with as it sends them.
pub(crate) struct Batch {
    pub messages: Vec<Message>,
    /// For each message, the positions just before and just after it.
    pub around: Vec<(Position, Position)>,
    /// The position after the messages, and after any further events that the sink does not take.
    pub end: Position,
}

pub(crate) struct Reader {
    sink: Arc<Sink>,
    pool: PoolId,
    /// How many events the next read asks for. It follows what the last batch used, so that little
    /// is read only to be thrown away.
    reach: u64,
    /// The mean size of the messages that were rendered last.
    message_bytes: usize,
    /// The start and end of the commit in which the last batch began or ended. The log is followed
    /// only from between commits.
    commits: [(Position, Position); 2],
}

impl Reader {
    pub fn new(sink: Arc<Sink>, pool: PoolId) -> Self {
        Self { sink, pool, reach: FIRST_READ, message_bytes: 1024, commits: Default::default() }
    }

    /// Gives at most `most` messages after `at`.
    pub async fn read(&mut self, at: Position, most: usize) -> Result<Batch, Failure> {
        // The engine logs a damaged row at every read. The sink logs it once.
        let mut batch = self.try_read(at, most).with_subscriber(Dispatch::none()).await;
        if matches!(batch, Err(Error::Broken(_))) && (self.reach, most) != (1, 1) {
            // The damage may lie further on, and the events before it can go.
            self.reach = 1;
            batch = self.try_read(at, 1).with_subscriber(Dispatch::none()).await;
        }
        let failure = |error| match error {
            Error::Broken(why) => {
                let (pool, seq) = (self.pool.as_str(), at.seq);
                Failure::down(format!("cannot read pool {pool:?} after event {seq}: {why}"))
            }
            error => Failure::down(error.to_string()),
        };
        match batch {
            Err(Error::CursorExpired) => self.start_over(at).await.map_err(failure),
            batch => batch.map_err(failure),
        }
    }

    async fn try_read(&mut self, at: Position, most: usize) -> Result<Batch, Error> {
        let commits = self.commits_after(at).await?;
        let commits = intact(&commits)?;
        let batch = self.render(commits, at, most).await?;
        let used = batch.end.seq.saturating_sub(at.seq);
        if commits.last().is_some_and(|last| last.to != batch.end) {
            self.reach = used.clamp(1, LONGEST_READ);
        } else if used >= self.reach {
            self.reach = LONGEST_READ.min(2 * self.reach);
        }
        let ends = [commits.first(), commits.iter().find(|commit| commit.to.seq >= batch.end.seq)];
        self.commits = ends.map(|commit| commit.map(|it| (it.from, it.to)).unwrap_or_default());
        Ok(batch)
    }

    /// The commits that hold the events after `at`, which may be inside one.
    async fn commits_after(&self, at: Position) -> Result<Vec<Arc<Commit>>, Error> {
        let engine = &self.sink.shared.engine;
        let follow = |from: Position| {
            let events = at.seq.saturating_sub(from.seq).saturating_add(self.reach);
            engine.follow(&self.pool, from, events)
        };
        let is_inside = |(from, to): &(Position, Position)| {
            from.seq < at.seq && at.seq < to.seq && at.mark == to.mark
        };
        match follow(self.commits.into_iter().find(is_inside).map_or(at, |(from, _)| from)).await {
            Err(Error::CursorExpired) => {}
            commits => return commits,
        }
        match engine.commit_span(&self.pool, at.seq).await? {
            Some(span) if is_inside(&span) => follow(span.0).await,
            Some((_, to)) if to == at => Err(Error::Broken("the next event is missing".into())),
            _ => Err(Error::CursorExpired),
        }
    }

    /// An empty batch that leads to the oldest event that is kept, for a position that is not in the log.
    async fn start_over(&self, at: Position) -> Result<Batch, Error> {
        let span = self.sink.shared.engine.log_span(&self.pool).await?;
        let (start, _) = span.filter(|(start, _)| *start != at).ok_or(Error::CursorExpired)?;
        // A sink that is newer than what retention removed has lost nothing.
        if at != Position::default() {
            let (sink, pool) = (&self.sink.config.name, self.pool.as_str());
            let (seq, restart) = (at.seq, start.seq);
            tracing::warn!(sink, pool, seq, restart, "a sink's position is not in the log");
        }
        Ok(Batch { messages: Vec::new(), around: Vec::new(), end: start })
    }

    async fn render(
        &mut self,
        commits: &[Arc<Commit>],
        at: Position,
        most: usize,
    ) -> Result<Batch, Error> {
        let Sink { shared, config, budget, .. } = &*self.sink;
        let mut batch = Batch { messages: Vec::new(), around: Vec::new(), end: at };
        let mut taken = Vec::new();
        for (commit, event) in
            commits.iter().flat_map(|it| it.events.iter().map(move |event| (it, event)))
        {
            if event.seq > at.seq {
                let after = Position { seq: event.seq, mark: commit.to.mark };
                if config.takes(event.kind) {
                    if taken.len() == most {
                        break;
                    }
                    taken.push((batch.end, after));
                }
                batch.end = after;
            }
        }

        let (mut room, mut rest) = (budget.room(), taken.as_slice());
        while let count = (room.left() / self.message_bytes).clamp(1, RENDER).min(rest.len())
            && let (part @ ([(_, first), .., (_, last)] | [(_, first @ last)]), later) =
                rest.split_at(count)
        {
            let chosen = |event: &Event| {
                (first.seq..=last.seq).contains(&event.seq) && config.takes(event.kind)
            };
            let views = match shared.engine.event_views(&self.pool, commits, chosen).await {
                Err(Error::CursorExpired) => {
                    Err(Error::Broken("an order's content is missing".into()))
                }
                views => views,
            };
            let mut bytes = 0;
            for (count, (view, &(before, after))) in (1..).zip(views?.into_iter().zip(part)) {
                let body = (shared.render)(&view);
                let mut message = Message::new(view, body);
                bytes += message.bytes();
                self.message_bytes = bytes / count;
                let Some(charge) = room.charge(message.bytes()) else {
                    return Ok(Batch { end: before, ..batch });
                };
                message.charge = charge;
                batch.messages.push(message);
                batch.around.push((before, after));
            }
            rest = later;
        }
        Ok(batch)
    }
}

/// The commits before the first that is damaged, or that does not follow the one before. To go past
/// it would leave events out in silence.
fn intact(commits: &[Arc<Commit>]) -> Result<&[Arc<Commit>], Error> {
    let mut end = commits.first().map(|commit| commit.from);
    let is_intact = |commit: &&Arc<Commit>| {
        let numbers = commit.events.iter().map(|event| event.seq.checked_sub(1));
        end.replace(commit.to) == Some(commit.from)
            && !commit.events.is_empty()
            && numbers.eq((commit.from.seq..commit.to.seq).map(Some))
    };
    match commits.iter().take_while(is_intact).count() {
        0 if !commits.is_empty() => Err(Error::Broken("the next events are misnumbered".into())),
        count => Ok(&commits[..count]),
    }
}
