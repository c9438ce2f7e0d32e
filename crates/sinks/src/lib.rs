//! Sinks: the event log, delivered to webhooks and brokers. Internal: users are offered settings,
//! routes and messages, not this interface.
//!
//! ```text
//! keeper (one for each sink)   leases cursors, and saves how far their lanes have got
//!   └ lane (one for each leased pool)   reads the log, sends, retries, dead-letters
//!       └ transport   returns only on the receiver's acknowledgement
//! ```
//!
//! Leases save work, and order does not rest on them: every lane starts from an acknowledged
//! position and sends in order, so two at once can repeat events but never send one early.

mod config;
mod keeper;
mod lane;
mod message;
mod metrics;
mod sink;
mod transport;

use std::sync::Arc;
use std::time::Duration;

pub use config::{Config, Entry, Kind};
use foldhash::HashMap;
use grabd_core::{PoolId, Position, Refusal, Thing, limits};
use grabd_engine::{DeadLetter, Engine, EventView, Letter};
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::message::Message;
use self::metrics::Metrics;
use self::sink::{Shared, Sink};

/// How long stopping waits for cursors to be saved. What is not saved is delivered again.
const STOPPING: Duration = Duration::from_secs(5);

/// Gives an event's body.
pub type Render = fn(&EventView) -> Vec<u8>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no such sink is configured on this node")]
    NoSuchSink,
    #[error("{0}")]
    NotDelivered(String),
    #[error(transparent)]
    Engine(#[from] grabd_engine::Error),
}

pub struct Status {
    pub name: String,
    pub kind: Kind,
    /// Why a delivery by this node is failing.
    pub error: Option<String>,
    /// Furthest behind first.
    pub pools: Vec<Place>,
}

/// Where a sink is in one pool.
pub struct Place {
    pub pool: PoolId,
    pub seq: u64,
    pub lag: u64,
}

pub struct Sinks {
    shared: Arc<Shared>,
    sinks: Vec<Arc<Sink>>,
    keepers: TaskTracker,
}

impl Sinks {
    /// Receivers may be down.
    pub fn start(config: Config, engine: &Engine, render: Render, registry: &mut Registry) -> Self {
        let metrics = Metrics::register(registry);
        let shared = Arc::new(Shared {
            engine: engine.clone(),
            render,
            reading: Semaphore::new(2),
            writing: Semaphore::new(1),
            stop: CancellationToken::new(),
        });
        let sink = |plan| Arc::new(Sink::new(plan, shared.clone(), &metrics));
        let sinks: Vec<_> = config.plans.into_iter().map(sink).collect();
        let keepers = TaskTracker::new();
        for sink in &sinks {
            keepers.spawn(keeper::run(sink.clone()));
        }
        keepers.close();
        Self { shared, sinks, keepers }
    }

    /// Finishes the deliveries under way, saves the cursors and gives up their leases.
    pub async fn stop(&self) {
        self.shared.stop.cancel();
        let _ = tokio::time::timeout(STOPPING, self.keepers.wait()).await;
    }

    /// As the ledger has it, in the order of the config file.
    pub async fn statuses(&self) -> Result<Vec<Status>, grabd_engine::Error> {
        let engine = &self.shared.engine;
        let heads = engine.heads().await?;
        let mut statuses = Vec::new();
        for sink in &self.sinks {
            let plan = &sink.plan;
            let cursors: HashMap<_, _> = engine.cursors(&plan.name).await?.into_iter().collect();
            let place = |(pool, head): &(PoolId, Position)| {
                let seq = cursors.get(pool).map_or(0, |cursor| cursor.at.seq);
                Place { pool: pool.clone(), seq, lag: head.seq.saturating_sub(seq) }
            };
            let mut pools: Vec<_> =
                heads.iter().filter(|(pool, _)| plan.takes_pool(pool)).map(place).collect();
            pools.sort_by_key(|place| std::cmp::Reverse(place.lag));
            let (name, kind) = (plan.name.clone(), plan.kind);
            statuses.push(Status { name, kind, error: sink.trouble(), pools });
        }
        Ok(statuses)
    }

    /// Makes `seq + 1` the next event that the sink delivers in this pool.
    pub async fn rewind(&self, sink: &str, pool: &PoolId, seq: u64) -> Result<Place, Error> {
        let sink = self.find(sink)?;
        let moved = async {
            if !sink.plan.takes_pool(pool) {
                return Err(grabd_core::Invalid::new("pool", "is not one of this sink's").into());
            }
            let engine = &self.shared.engine;
            let (start, head) =
                engine.log_span(pool).await?.ok_or(Refusal::NotFound(Thing::Pool))?;
            limits::within("seq", seq, 0..=head.seq)?;
            let at = if seq == start.seq {
                start
            } else {
                let commits = engine.commits(pool, seq.saturating_sub(1), 1).await?;
                let holder = commits.first().filter(|commit| commit.from.seq < seq);
                Position { seq, mark: holder.ok_or(grabd_engine::Error::CursorExpired)?.to.mark }
            };
            engine.put_cursor(&sink.plan.name, pool, at).await?;
            Ok(Place { pool: pool.clone(), seq, lag: head.seq - seq })
        };
        moved.await.map_err(Error::Engine)
    }

    /// Sends a dead-lettered event once more. The caller discards the letter if that succeeds.
    pub async fn redeliver(&self, letter: &DeadLetter) -> Result<(), Error> {
        let Letter::Event { sink, body, .. } = &letter.letter else {
            return Err(Error::NoSuchSink);
        };
        let message = Message::from_body(body.clone())
            .map_err(|why| Error::NotDelivered(format!("the letter is unreadable: {why}")))?;
        self.find(sink)?.send(&[message]).await.map_err(|failure| Error::NotDelivered(failure.why))
    }

    fn find(&self, name: &str) -> Result<&Sink, Error> {
        Ok(self.sinks.iter().find(|sink| sink.plan.name == name).ok_or(Error::NoSuchSink)?)
    }
}
