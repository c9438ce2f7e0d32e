//! Real engines over the stand-ins, each behind wires of its own. Use it on a paused runtime.

use std::sync::Arc;

use fastrand::Rng;
use grabd_engine::{Engine, OpenGate, Options};
use grabd_gate::Gate;
use grabd_ledger::Ledger;

use crate::clock::Clock;
use crate::database::MemoryDatabase;
use crate::gate::MemoryGate;
use crate::wire::{Wire, WiredDatabase, WiredGate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    /// One node that knows itself to be the only writer.
    Embedded,
    Direct,
    Gated,
}

pub struct World {
    pub setup: Setup,
    pub options: Options,
    pub clock: Clock,
    pub database: MemoryDatabase,
    pub gate: MemoryGate,
    rng: Rng,
}

#[derive(Clone)]
pub struct Node {
    pub engine: Engine,
    pub sql: Arc<Wire>,
    pub redis: Arc<Wire>,
}

impl World {
    pub fn new(setup: Setup, seed: u64) -> Self {
        let clock = Clock::start();
        let (database, gate) = (MemoryDatabase::new(clock), MemoryGate::default());
        Self {
            setup,
            options: Options::default(),
            clock,
            database,
            gate,
            rng: Rng::with_seed(seed),
        }
    }

    pub async fn start_node(&mut self) -> Node {
        let (sql, redis) = (Wire::new(self.rng.u64(..)), Wire::new(self.rng.u64(..)));
        let (database, embedded) = (self.database.clone(), self.setup == Setup::Embedded);
        let ledger =
            Ledger::over(Arc::new(WiredDatabase { database, wire: sql.clone(), embedded }), 2, 2);
        let gate: Arc<dyn Gate> = Arc::new(WiredGate::new(self.gate.clone(), redis.clone()));
        let gate = (self.setup == Setup::Gated).then(|| -> OpenGate { Box::new(|_| gate) });
        let seed = std::array::from_fn(|_| self.rng.u8(..));
        let engine = Engine::over(ledger, gate, self.options.clone(), seed).await;
        Node { engine: engine.expect("a node starts over sound wires"), sql, redis }
    }
}

impl Node {
    /// What it has already sent may still arrive.
    pub fn crash(&self) {
        self.engine.halt();
        self.sql.cut(u32::MAX.into());
        self.redis.cut(u32::MAX.into());
    }

    /// To the servers, it is as if the process had been stopped.
    pub fn pause(&self, for_ms: u64) {
        self.sql.hold(for_ms);
        self.redis.hold(for_ms);
    }

    pub fn calls(&self) -> u64 {
        self.sql.calls() + self.redis.calls()
    }
}
