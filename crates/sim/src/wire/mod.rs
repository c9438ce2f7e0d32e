//! One node's way to one server or to another node, and what can happen to a call on it.

mod gate;
mod peers;
mod shards;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
pub use gate::WiredGate;
use parking_lot::Mutex;
pub use peers::{Mesh, WiredNetwork};
pub use shards::{ShardedDatabase, Shards};
pub use sql::WiredDatabase;
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// A round trip that reads a batch's rows, or only checks its pools, with no lock.
    Load,
    /// The round trip that takes pools' locks.
    Lock,
    Commit,
    /// The end of a transaction that had nothing to write.
    Rollback,
    Heartbeat,
    Claim,
    Apply,
    Rebuild,
    /// A message with commands for their owner.
    Errands,
    /// A message from an owner that has answers in it.
    Answers,
    Other,
}

/// The numbers are milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Normal,
    /// It fails, and never runs.
    Lost,
    /// It runs, and then fails.
    ReplyLost,
    /// It fails at once, and runs later.
    Late(u64),
    Slow(u64),
    SlowReply(u64),
    /// It runs, and runs again later. Only scripts can.
    Twice(u64),
}

pub struct Wire(Mutex<State>);

struct State {
    rng: Rng,
    held_until: Instant,
    cut_until: Instant,
    flaky_until: Instant,
    planned: Vec<(Call, Fate)>,
    calls: u64,
    transactions: u64,
}

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

impl Wire {
    pub fn new(seed: u64) -> Arc<Self> {
        let now = Instant::now();
        Arc::new(Self(Mutex::new(State {
            rng: Rng::with_seed(seed),
            held_until: now,
            cut_until: now,
            flaky_until: now,
            planned: Vec::new(),
            calls: 0,
            transactions: 0,
        })))
    }

    /// Nothing moves either way, and then all of it arrives. It never shortens an earlier hold.
    pub fn hold(&self, for_ms: u64) {
        let mut state = self.0.lock();
        state.held_until = state.held_until.max(Instant::now() + ms(for_ms));
    }

    /// Every call fails at once.
    pub fn cut(&self, for_ms: u64) {
        self.0.lock().cut_until = Instant::now() + ms(for_ms);
    }

    /// Many calls meet a random fate.
    pub fn shake(&self, for_ms: u64) {
        self.0.lock().flaky_until = Instant::now() + ms(for_ms);
    }

    /// Decides the fate of the next such call.
    pub fn plan(&self, call: Call, fate: Fate) {
        self.0.lock().planned.push((call, fate));
    }

    /// Whether every planned fate has been met.
    pub fn is_spent(&self) -> bool {
        self.0.lock().planned.is_empty()
    }

    /// Ends every fault but a hold, and gives the time at which that ends.
    pub fn heal(&self) -> Instant {
        let mut state = self.0.lock();
        (state.cut_until, state.flaky_until) = (Instant::now(), Instant::now());
        state.planned.clear();
        state.held_until
    }

    pub fn calls(&self) -> u64 {
        self.0.lock().calls
    }

    /// How many of the calls were round trips of batches.
    pub fn transactions(&self) -> u64 {
        self.0.lock().transactions
    }

    fn is_cut(&self) -> bool {
        Instant::now() < self.0.lock().cut_until
    }

    fn fate(&self, call: Call) -> Fate {
        let (mut state, now) = (self.0.lock(), Instant::now());
        state.calls += 1;
        state.transactions += u64::from(matches!(call, Call::Load | Call::Lock | Call::Commit));
        if now < state.cut_until {
            return Fate::Lost;
        }
        if let Some(at) = state.planned.iter().position(|planned| planned.0 == call) {
            return state.planned.remove(at).1;
        }
        let odds = if matches!(call, Call::Other | Call::Heartbeat) { 12 } else { 2 };
        if now >= state.flaky_until || state.rng.u8(..odds) > 0 {
            return Fate::Normal;
        }
        random_fate(&mut state.rng)
    }

    /// One way: a millisecond or two, the extra, and whatever is left of a hold.
    async fn travel(&self, extra_ms: u64) {
        self.travel_since(Instant::now(), extra_ms).await;
    }

    async fn travel_since(&self, sent: Instant, extra_ms: u64) {
        let latency = self.0.lock().rng.u64(1..3);
        sleep_until(sent + ms(latency + extra_ms)).await;
        loop {
            let until = self.0.lock().held_until;
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }
}

pub fn random_fate(rng: &mut Rng) -> Fate {
    let most = [20, 300, 3000][rng.usize(..3)];
    let delay = rng.u64(..most);
    let fates = [
        Fate::Lost,
        Fate::ReplyLost,
        Fate::Late(delay),
        Fate::Slow(delay),
        Fate::SlowReply(delay),
        Fate::Twice(delay),
    ];
    fates[rng.usize(..fates.len())]
}

impl Fate {
    /// The extra time on the way there, and on the way back.
    fn delays_ms(self) -> (u64, u64) {
        match self {
            Self::Late(delay) | Self::Slow(delay) => (delay, 0),
            Self::SlowReply(delay) => (0, delay),
            _ => (0, 0),
        }
    }
}
