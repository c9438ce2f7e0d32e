//! Reads that load many rows, or orders' contents, take turns.
//!
//! Such a read takes memory before its size is known. Waiting for a turn takes none, so a crowd of
//! small lists queues here, as it would for the database's connections, and is not refused.

use std::time::Duration;

use grabd_engine::PAGE_BYTES;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::Denial;
use super::memory::{Budget, Priority, Share};

/// A page's rows, and the reply that is made of them.
const TURN_BYTES: usize = 2 * PAGE_BYTES;
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Turns {
    free: Semaphore,
    budget: Budget,
}

/// The right to read one page, until it is dropped.
pub struct Turn<'a> {
    _share: Share,
    _permit: SemaphorePermit<'a>,
}

impl Turns {
    /// One turn for each database connection, within an eighth of the budget.
    pub fn new(budget: Budget, connections: usize) -> Self {
        let turns = (budget.limit() / 8 / TURN_BYTES).clamp(1, connections);
        Self { free: Semaphore::new(turns), budget }
    }

    pub async fn take(&self) -> Result<Turn<'_>, Denial> {
        let Ok(Ok(_permit)) = timeout(LONGEST_WAIT, self.free.acquire()).await else {
            return Err(Denial::Overloaded("this node has too many reads waiting"));
        };
        Ok(Turn { _share: self.budget.take(Priority::Turn, TURN_BYTES)?, _permit })
    }
}
