//! One seed's run: a storm of requests and faults, a wait, then requests that must all succeed.

use std::cell::Cell;
use std::sync::{Arc, Once};

use fastrand::Rng;
use grabd_core::{
    Cause, Command, Grab, Order, OrderStatus, Outcome, PoolId, Profile, Request, Settings,
};
use grabd_ledger::schema::ORDERS;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::gate::{KEYS, Replica};
use crate::judge::{self, Exchange, History};
use crate::replay::Breach;
use crate::require;
use crate::say::id;
use crate::wire::{Call, ms, random_fate};
use crate::workload::{HERE, Workload};
use crate::world::{Node, Setup, World};

const STEPS: usize = 160;
/// Long enough for late calls, a dead node's lock, a rebuild's timeout and the keeper's round.
const RECOVERY_MS: u64 = 10_000;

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
        let logs = run.pools.iter().map(|(pool, _)| (pool.clone(), run.world.database.log(pool)));
        history.logs = logs.collect();
        history.gated = run.world.setup == Setup::Gated;
        let panicked = if PANICKED.get() { Err("a task panicked".into()) } else { Ok(()) };
        let verdict = panicked.and(judge::history(&history)).and(calm);
        Report { verdict, history }
    })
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
            1 | 2 => (Setup::Direct, rng.usize(2..4)),
            _ => (Setup::Gated, rng.usize(1..4)),
        };
        let mut world = World::new(setup, rng.u64(..));
        world.options.max_backlog = [4, 1000, 1000][rng.usize(..3)];
        let mut nodes = Vec::new();
        for _ in 0..count {
            nodes.push(world.start_node().await);
        }
        let names = &["p", "q"][..rng.usize(1..3)];
        let pools = names.iter().map(|name| (id(name), Workload::new(rng.u64(..)))).collect();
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
        let known = engine.watch(&pool).map_or(0, |position| position.borrow().seq);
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
            let cause = Cause { request_id: Some(number.to_string().into()), traceparent: None };
            let result = match command {
                Command::Grab { grab, .. } => {
                    engine.grab(&pool, grab, cause, respond_async).await.map(Outcome::Claim)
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
            let pool = self.rng.usize(..self.pools.len());
            let (name, load) = &mut self.pools[pool];
            load.claims = self.history.lock().claims_told(name);
            let command = load.command(self.world.clock.now());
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

    async fn fault(&mut self) {
        let number = self.any_node();
        let (node, rng) = (self.nodes[number].clone(), &mut self.rng);
        let most = [100, 400, 1500, 6000][rng.usize(..4)];
        let time = rng.u64(1..most);
        let gated = self.world.setup == Setup::Gated;
        let redis = gated && rng.bool();
        let (wire, server) = if redis { (&node.redis, "Redis") } else { (&node.sql, "SQL") };
        let what = match rng.u8(..if gated { 14 } else { 10 }) {
            0 => {
                wire.cut(time);
                format!("node {number} is cut off from {server} for {time} ms")
            }
            1 => {
                wire.hold(time);
                format!("node {number} hears nothing from {server} for {time} ms")
            }
            2 => {
                node.pause(time);
                format!("node {number} pauses for {time} ms")
            }
            3 | 4 => {
                wire.shake(time);
                format!("node {number} has a bad line to {server} for {time} ms")
            }
            5..=7 => {
                let calls = [
                    Call::Lock,
                    Call::Commit,
                    Call::Commit,
                    Call::Claim,
                    Call::Apply,
                    Call::Rebuild,
                ];
                let (call, fate) =
                    (calls[rng.usize(..3) + 3 * usize::from(redis)], random_fate(rng));
                wire.plan(call, fate);
                format!("node {number}'s next {call:?} is {fate:?}")
            }
            8 => {
                self.world.database.restart();
                self.alive.iter().for_each(|node| self.nodes[*node].sql.cut(time));
                format!("the database rolls back, and is away for {time} ms")
            }
            9 => return self.crash(number).await,
            loss => {
                let (pool, key) =
                    (&self.pools[rng.usize(..self.pools.len())].0, KEYS[rng.usize(..4)]);
                self.history.lock().last_loss = Some(self.world.clock.now());
                match loss {
                    10 => self.world.gate.fail_over(Replica::default()),
                    11 => self.world.gate.evict(pool, key),
                    _ => self.world.gate.fail_over(self.replica.clone()),
                }
                match loss {
                    10 => "Redis is flushed".into(),
                    11 => format!("Redis loses the key {pool}:{key}"),
                    _ => "Redis fails over to a stale replica".into(),
                }
            }
        };
        self.note(what);
    }

    async fn crash(&mut self, number: usize) {
        self.note(format!("node {number} crashes, and node {} starts", self.nodes.len()));
        // Every answer of this instant is in before the crash, whatever order they were woken in.
        tokio::task::yield_now().await;
        self.history.lock().crashed.push(number);
        self.nodes[number].crash();
        self.alive.retain(|node| *node != number);
        if self.world.setup == Setup::Embedded {
            // Its database dies with it.
            self.world.database.restart();
        }
        self.alive.push(self.nodes.len());
        self.nodes.push(self.world.start_node().await);
    }

    fn orders(&self, pool: usize) -> Vec<Order> {
        self.world.database.rows(&ORDERS, &self.pools[pool].0)
    }

    async fn calm(&mut self) -> Result<(), Breach> {
        let alive = self.alive.iter().map(|node| &self.nodes[*node]);
        let held = alive.flat_map(|node| [node.sql.heal(), node.redis.heal()]).max();
        sleep_until(held.unwrap_or_else(Instant::now)).await;
        sleep(ms(RECOVERY_MS)).await;
        self.history.lock().calm_from = Some(self.world.clock.now());

        for pool in 0..self.pools.len() {
            judge::recovery(&self.world, &self.pools[pool].0)?;
            let node = self.any_node();
            let plain = Settings { max_active: Some(1), ..Settings::default() };
            self.send(node, pool, Command::PutPool(plain.into()), false).await;
        }
        sleep(ms(300)).await;
        for pool in 0..self.pools.len() {
            let now = self.world.clock.now();
            let orders = self.orders(pool);
            for order in orders.iter().filter(|order| order.status(now) == OrderStatus::Open) {
                let node = self.any_node();
                let command = Command::Grab {
                    id: self.pools[pool].1.next_id(),
                    grab: self.newcomer(order),
                    maybe_reserved: false,
                };
                self.send(node, pool, command, false).await;
            }
            if let Some(taken) = orders.iter().find(|order| order.state.free() == 0) {
                self.lose(pool, taken).await?;
            }
            self.audit(pool).await;
            self.follow(pool).await?;
            judge::ledger(&self.world, &self.pools[pool].0)?;
        }
        Ok(())
    }

    /// What a sink or a feed would be given from some earlier position.
    async fn follow(&mut self, pool: usize) -> Result<(), Breach> {
        let (node, pool) = (self.any_node(), &self.pools[pool].0);
        let log = self.world.database.log(pool);
        let due = &log[self.rng.usize(..log.len())..];
        sleep(ms(100)).await;
        let given = self.nodes[node].engine.follow(pool, due[0].1.from, u32::MAX.into()).await;
        let same = given.is_ok_and(|it| {
            it.iter().take(due.len()).map(|it| &**it).eq(due.iter().map(|it| &it.1))
        });
        require!(same, "node {node} does not give the log from {:?}", due[0].1.from);
        Ok(())
    }

    /// A worker who has never been seen, and is eligible wherever the order names nobody.
    fn newcomer(&mut self, order: &Order) -> Grab {
        let profile =
            Profile { tags: vec!["van".into()], tier: Some(2), score: None, location: Some(HERE) };
        let worker = id(&format!("new{}", self.rng.u32(..)));
        Grab { profile, ..Grab::new(order.state.id.clone(), worker) }
    }

    /// The first loser may have to load the order. The next must cost nothing.
    async fn lose(&mut self, pool: usize, order: &Order) -> Result<(), Breach> {
        let node = self.any_node();
        let (node, pool) = (self.nodes[node].clone(), self.pools[pool].0.clone());
        for first in [true, false] {
            let (calls, asked) = (node.calls(), Instant::now());
            let answer =
                node.engine.grab(&pool, self.newcomer(order), Cause::default(), false).await;
            let free = calls == node.calls() && asked == Instant::now();
            require!(
                first || free || answer.is_ok(),
                "losing is not free: {answer:?} on {order:?}"
            );
            sleep(ms(100)).await;
        }
        Ok(())
    }
}
