//! One seed's run: a storm of requests and faults, a wait, then requests that must all succeed.

mod calm;
mod faults;
mod sick_pool;

use std::cell::Cell;
use std::sync::{Arc, Once};

use fastrand::Rng;
use grabd_core::{Candidate, Cause, Command, Outcome, PoolId, Request, limits};
use grabd_engine::Bounds;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::gate::Replica;
use crate::judge::{self, Exchange, History};
use crate::replay::Breach;
use crate::say::id;
use crate::wire::ms;
use crate::workload::Workload;
use crate::world::{Node, Setup, World};

const STEPS: usize = 160;

pub struct Report {
    pub verdict: Result<(), Breach>,
    pub history: History,
}

thread_local!(static PANICKED: Cell<bool> = const { Cell::new(false) });

/// The same seed always gives the same report.
pub fn simulate(seed: u64) -> Report {
    // Tokio swallows a task's panic, so a hook must note it.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICKED.set(true);
            usual(panic);
        }));
    });
    PANICKED.set(false);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().expect("a runtime");
    runtime.block_on(async {
        let mut run = Run::start(seed).await;
        run.storm().await;
        let calm = run.calm().await;
        let mut history = std::mem::take(&mut *run.history.lock());
        let logs = run
            .pools
            .iter()
            .map(|(pool, _)| (pool.clone(), run.world.database.log_as_committed(pool)));
        history.logs = logs.collect();
        history.gated = run.world.setup == Setup::Gated;
        let panicked = if PANICKED.get() { Err("a task panicked".into()) } else { Ok(()) };
        let verdict = panicked.and(judge::history(&history)).and(calm);
        Report { verdict, history }
    })
}

/// Bounds so small that a short run evicts from every cache, and continues every kind of work.
fn small_bounds(rng: &mut Rng) -> Bounds {
    let bounds = Bounds {
        rules: limits::Bounds {
            events: rng.usize(2..10),
            sweep: rng.usize(1..3),
            entrants: rng.usize(1..3),
            skips: rng.usize(1..3),
            promotions: 1,
            look: rng.u32(..3),
        },
        cached_orders: rng.u64(40..80),
        cached_workers: rng.usize(2..5),
        cached_claims: rng.usize(2..5),
        follow_for: ms(rng.u64(400..3000)),
        followed_pools: rng.usize(2..10),
        dormant_pools: rng.usize(..3),
        swept_pools: rng.usize(10..50),
        seats_page: rng.usize(1..3),
        cached_events: rng.usize(1..20),
        batch_weight: rng.usize(2..20),
        missed_events: rng.u64(1..10),
        followed_events: rng.u64(1..20),
        timers: rng.usize(1..3),
        presence_bytes: rng.usize(1000..5000),
        busy_batch: rng.usize(1..4),
        ..Bounds::default()
    };
    Bounds { keep_for: bounds.follow_for, ..bounds }
}

struct Run {
    rng: Rng,
    world: World,
    /// Every node that was ever started.
    nodes: Vec<Node>,
    alive: Vec<usize>,
    pools: Vec<(PoolId, Workload)>,
    replica: Replica,
    history: Arc<Mutex<History>>,
}

impl Run {
    async fn start(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (setup, count) = match rng.u8(..10) {
            0 => (Setup::Embedded, 1),
            1 | 2 => (Setup::Direct, rng.usize(2..=5)),
            _ => (Setup::Gated, rng.usize(1..=5)),
        };
        let mut world = World::new(setup, rng.u64(..));
        world.options.max_backlog = [4, 1000, 1000][rng.usize(..3)];
        if rng.bool() {
            world.options.bounds = small_bounds(&mut rng);
        }
        let mut nodes = Vec::new();
        for _ in 0..count {
            world.forwarding = setup != Setup::Embedded && rng.u8(..8) > 0;
            nodes.push(world.start_node().await);
        }
        let pools = 0..if rng.u8(..12) == 0 { rng.usize(20..40) } else { rng.usize(1..3) };
        let pools = pools.map(|n| (id(&format!("p{n}")), Workload::new(rng.u64(..)))).collect();
        let (alive, replica, history) = ((0..count).collect(), Replica::default(), Arc::default());
        let mut run = Self { rng, world, nodes, alive, pools, replica, history };
        for pool in 0..run.pools.len() {
            let (now, load) = (run.world.clock.now(), &mut run.pools[pool].1);
            for command in [Command::PutPool(load.settings().into()), load.publish(now)] {
                run.send(0, pool, command, false).await;
            }
        }
        run
    }

    fn note(&self, what: String) {
        self.history.lock().faults.push((self.world.clock.now(), what));
    }

    fn any_node(&mut self) -> usize {
        self.alive[self.rng.usize(..self.alive.len())]
    }

    /// Records the request now, and its answer when the future ends.
    fn send(
        &self,
        node: usize,
        pool: usize,
        command: Command,
        respond_async: bool,
    ) -> impl Future<Output = ()> + use<> {
        let (engine, pool) = (self.nodes[node].engine.clone(), self.pools[pool].0.clone());
        let (history, clock) = (self.history.clone(), self.world.clock);
        let known = engine.known(&pool).unwrap_or_default().seq;
        let number = history.lock().exchanges.len();
        let exchange = Exchange {
            node,
            pool: pool.clone(),
            command: command.clone(),
            sent: clock.now(),
            known,
            answer: None,
        };
        history.lock().exchanges.push(exchange);
        async move {
            let cause = Cause { request_id: Some(number.to_string().into()), ..Cause::default() };
            let result = match command {
                Command::Grab { grab, .. } => {
                    engine.grab(&pool, grab, || cause, respond_async).await.map(Outcome::Claim)
                }
                Command::Cart(cart) => {
                    let grabs = cart.0.into_iter().map(|item| item.1).collect();
                    engine.grab_cart(&pool, grabs, cause).await.map(Outcome::Cart)
                }
                command => engine.execute(&pool, Request { command, cause }).await,
            };
            let mut history = history.lock();
            if !history.crashed.contains(&node) {
                history.exchanges[number].answer = Some((clock.now(), result));
            }
        }
    }

    fn audit(&mut self, pool: usize) -> impl Future<Output = ()> + use<> {
        let (node, repair, history) = (self.any_node(), self.rng.bool(), self.history.clone());
        let (engine, pool) = (self.nodes[node].engine.clone(), self.pools[pool].0.clone());
        async move {
            let report = engine.audit(&pool, repair).await;
            history.lock().alarms.extend(report.into_iter().flat_map(|report| report.problems));
        }
    }

    async fn storm(&mut self) {
        let faults_in_100 = [2, 6, 15][self.rng.usize(..3)];
        let most_gap_ms = [4, 20, 60][self.rng.usize(..3)];
        let async_in_4 = self.rng.u8(..5);
        for _ in 0..STEPS {
            if self.rng.u8(..100) < faults_in_100 {
                self.fault().await;
            }
            // Among many pools, a few still get enough requests to collide.
            let among = if self.rng.bool() { self.pools.len() } else { self.pools.len().min(2) };
            let pool = self.rng.usize(..among);
            let (name, load) = &mut self.pools[pool];
            load.claims = self.history.lock().claims_told(name);
            let command = load.command(self.world.clock.now());
            if load.has_offers() && self.rng.bool() {
                let (Candidate { worker, profile }, name) = (load.candidate(), name.clone());
                let (node, ttl_ms) = (self.any_node(), self.rng.u64(1..2000));
                let engine = self.nodes[node].engine.clone();
                tokio::spawn(
                    async move { engine.set_online(&name, worker, profile, ttl_ms).await },
                );
            }
            // An impatient client repeats its request, through any node.
            for _ in 0..1 + usize::from(self.rng.u8(..8) == 0) {
                let (node, respond_async) = (self.any_node(), self.rng.u8(..4) < async_in_4);
                tokio::spawn(self.send(node, pool, command.clone(), respond_async));
            }
            if self.rng.bool() {
                sleep(ms(self.rng.u64(..most_gap_ms))).await;
            }
            if self.rng.u8(..80) == 0 {
                tokio::spawn(self.audit(pool));
            }
            if self.rng.u8(..25) == 0 {
                self.replica = self.world.gate.replica();
            }
        }
    }
}
