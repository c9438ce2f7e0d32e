//! What a node is started with.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::limits;
use grabd_gate::Prefix;

use crate::Network;

/// Where a node stores, and how it runs. It is not `Debug`, since the URLs may hold passwords.
#[derive(Clone)]
pub struct Config {
    pub ledger: grabd_ledger::Config,
    pub redis: Option<String>,
    /// `None` if it neither forwards commands nor takes them.
    pub network: Option<Arc<dyn Network>>,
    pub options: Options,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Grabs that may reach the ledger each second while Redis is down.
    pub fallback_per_s: u32,
    /// Reservations that may wait for the ledger: in each pool's queue, and in each node.
    pub max_backlog: usize,
    /// How long ended orders and delivered events stay; `None` keeps everything.
    pub retention: Option<Duration>,
    /// The sinks whose cursors retention waits for.
    pub sinks: Vec<String>,
    /// What sets the keys in Redis apart from those of the ledger that this one is a copy of.
    pub redis_prefix: Option<Prefix>,
    pub bounds: Bounds,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fallback_per_s: 2000,
            max_backlog: 100_000,
            retention: None,
            sinks: Vec::new(),
            redis_prefix: None,
            bounds: Bounds::default(),
        }
    }
}

/// The sizes of caches and batches. They are not settings: simulations shrink them, so that what
/// happens past each happens often.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub rules: limits::Bounds,
    /// The shield's orders, in units of one worker's id, which is about 50 bytes.
    pub cached_orders: u64,
    /// The shield's workers, and as many again that are blocked.
    pub cached_workers: usize,
    /// The shield's live claims.
    pub cached_claims: usize,
    /// How long the shield keeps a row that is not used, at least. It is gone after twice as long.
    pub keep_for: Duration,
    /// How long a pool is followed after it was last asked about.
    pub follow_for: Duration,
    /// The pools that are followed, besides those that feeds and sinks watch.
    pub followed_pools: usize,
    /// The pools whose rows the shield keeps without following them.
    pub dormant_pools: usize,
    /// The pools that a sweep visits each second.
    pub swept_pools: usize,
    /// The seated workers in one read of a large sale.
    pub seats_page: usize,
    /// The latest events that are kept in memory, over all pools.
    pub cached_events: usize,
    /// The commands in one transaction, by weight. It keeps a pool's lock to tens of milliseconds.
    pub batch_weight: usize,
    /// The commands in a transaction from which its pools count as busy.
    pub busy_batch: usize,
    /// Other nodes' events that a transaction reads for the shield, in each pool.
    pub missed_events: u64,
    /// The same for one poll, over all pools.
    pub followed_events: u64,
    /// Timers of one kind that one look finds.
    pub timers: usize,
    /// The online workers, over all pools.
    pub presence_bytes: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            rules: limits::Bounds::default(),
            // Some 75 MiB, or 150,000 taken orders.
            cached_orders: 1_500_000,
            cached_workers: 100_000,
            // About 10 MiB.
            cached_claims: 30_000,
            keep_for: Duration::from_secs(120),
            follow_for: Duration::from_secs(60),
            followed_pools: 4000,
            dormant_pools: 20_000,
            swept_pools: 50,
            seats_page: 10_000,
            // About 8 MiB.
            cached_events: 12_000,
            batch_weight: 1000,
            busy_batch: 24,
            missed_events: 5000,
            followed_events: 50_000,
            timers: 500,
            // About 350,000 workers.
            presence_bytes: 128 << 20,
        }
    }
}
