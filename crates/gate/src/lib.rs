//! The gate: a projection of the ledger in Redis, plus reservations and their queue. Internal:
//! users are offered HTTP, not this interface.
//!
//! The gate only counts, and never has the last word. Every call may be repeated, or arrive late.

mod entry;
mod link;
mod projection;
mod scripts;
mod target;

use async_trait::async_trait;
use grabd_core::{ClaimId, PoolId, Position, Time};

pub use entry::{Body, Entry, Unreadable};
pub use projection::{Field, Projection, Values};
pub use scripts::RedisGate;

/// The most grabs in one call, which keeps Redis from stalling.
pub const CLAIMS_PER_CALL: usize = 256;
/// How long a rebuild that has gone quiet keeps others from starting.
pub const REBUILD_TIMEOUT_MS: u64 = 3000;

/// The call may or may not have run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where a call gives an `Option<Position>`, `None` means that the pool must be rebuilt.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Answers each attempt, reserving and queueing in one step.
    async fn claim(
        &self,
        pool: &PoolId,
        call: &ClaimCall,
    ) -> Result<(Option<Position>, Vec<Answer>)>;

    /// Projects, if the gate is at a position that the projection starts from; then settles, if the
    /// gate is at `settled_at` or has no position.
    async fn apply(&self, pool: &PoolId, projection: &Projection) -> Result<Option<Position>>;

    /// Reads entries, oldest first, after the one with this `Entry::cursor`. With `mend`, it first
    /// recounts the reservations from the queue.
    async fn queue(
        &self,
        pool: &PoolId,
        after: Option<&str>,
        limit: usize,
        mend: bool,
    ) -> Result<Queue>;

    async fn find(&self, pool: &PoolId, claim: ClaimId) -> Result<Option<Entry>>;

    /// Whether it was this step's turn. If not, the rebuild must be given up.
    async fn rebuild(&self, pool: &PoolId, step: &RebuildStep) -> Result<bool>;

    /// Reads the fields and seats that `keys` names, and from a cursor (first "0"), any other fields.
    async fn read(&self, pool: &PoolId, keys: &Values, walk: Option<&str>) -> Result<Reading>;

    /// Fails unless the server that has this pool takes writes.
    async fn probe(&self, pool: &PoolId) -> Result<()>;

    /// The server's eviction policy, if it is one that can drop our keys.
    async fn risky_eviction_policy(&self) -> Result<Option<String>>;

    /// What and where it is, with no secret.
    fn describe(&self) -> String;
}

#[derive(Clone, Debug)]
pub struct ClaimCall {
    /// The last event that the node knows. A gate that has not reached it answers nobody.
    pub known: u64,
    pub now: Time,
    /// The most entries that the pool's queue may hold.
    pub max_backlog: usize,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub entry: Entry,
    /// The later of the pool's and the order's revisions that the grab passed screening under, or 0.
    pub screened: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Reserved,
    /// The worker already has this reservation on the order.
    Pending(Entry),
    Taken,
    AtCapacity,
    /// The queue is full.
    Backlog,
    /// Only the ledger can say.
    Ask,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub position: Option<Position>,
    pub len: usize,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct RebuildStep {
    pub token: u64,
    /// From 0, which empties the projection.
    pub number: u32,
    pub now: Time,
    pub values: Values,
    /// On the last step: the position from before the ledger was read, and the event number from
    /// after. The gate answers nothing until it has been brought from the one to the other.
    pub finish: Option<(Position, u64)>,
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub position: Option<Position>,
    /// Below this event number, the gate is still catching up on a rebuild.
    pub floor: u64,
    /// Each field asked for or walked over, and those of the seats that are there.
    pub values: Values,
    pub next: Option<String>,
}
