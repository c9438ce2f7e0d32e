//! What a node's services share.

use std::sync::Arc;

use grabd_core::rules::Context;
use grabd_core::{ClaimId, Time};
use grabd_gate::Gate;
use grabd_ledger::Ledger;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::clock::Clock;
use crate::gate_client::GateClient;
use crate::health::LedgerHealth;
use crate::metrics::Metrics;
use crate::shield::Shield;
use crate::writer::Writer;

pub(crate) struct Node {
    pub options: Options,
    pub ledger: Ledger,
    pub shield: Arc<Shield>,
    pub writer: Writer,
    pub gate_client: Option<GateClient>,
    pub clock: Clock,
    pub health: LedgerHealth,
    pub metrics: Metrics,
    pub stop: CancellationToken,
    runtime: Handle,
    dice: Mutex<Dice>,
}

struct Dice {
    /// A cryptographic generator, since draws' seeds come from it.
    random: StdRng,
    /// The time and count in the last claim id.
    last_id: (Time, u16),
}

impl Node {
    pub fn new(
        ledger: Ledger,
        gate: Option<Arc<dyn Gate>>,
        options: Options,
        seed: [u8; 32],
        runtime: Handle,
    ) -> Self {
        Self {
            shield: Arc::new(Shield::new()),
            writer: Writer::default(),
            gate_client: gate.map(|gate| GateClient::new(gate, options.fallback_per_s)),
            clock: Clock::new(),
            health: LedgerHealth::new(),
            metrics: Metrics::default(),
            stop: CancellationToken::new(),
            dice: Mutex::new(Dice { random: StdRng::from_seed(seed), last_id: Default::default() }),
            options,
            ledger,
            runtime,
        }
    }

    /// Runs a task on the engine's threads until the node stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    pub fn random(&self) -> u64 {
        self.dice.lock().random.random()
    }

    pub fn new_claim_id(&self) -> ClaimId {
        let now = self.clock.now();
        let mut dice = self.dice.lock();
        let (at, count) = dice.last_id;
        dice.last_id = if now == at { (at, count.wrapping_add(1)) } else { (now, 0) };
        ClaimId::new(now, dice.last_id.1, dice.random.random())
    }

    /// For one transaction.
    pub fn context(&self) -> Context {
        let (now, grace) = (self.clock.now(), self.health.in_grace());
        let random = &mut self.dice.lock().random;
        Context { now, mark: random.random(), entropy: random.random(), grace }
    }
}
