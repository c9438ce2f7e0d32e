//! After the storm: everything must recover unaided, come to rest, and serve every request.

use grabd_core::rules::{self, WANTING_MS};
use grabd_core::{Cause, Command, Grab, Order, OrderStatus, Pool, Profile, Settings};
use grabd_ledger::schema::{ORDERS, POOLS};
use tokio::time::{Instant, sleep, sleep_until};

use super::Run;
use crate::replay::Breach;
use crate::say::id;
use crate::wire::ms;
use crate::workload::HERE;
use crate::world::Node;
use crate::{judge, require};

/// Long enough for late calls, a dead node's lock, a stalled rebuild and a round of the gate's upkeep.
const RECOVERY_MS: u64 = 10_000;
/// Long enough for the grace that holds get, and for each waiter to be promoted and lapse in turn.
const MOST_SECONDS_TO_REST: usize = 20;
/// A few rounds of loading, and a commit.
const TRIPS_OF_A_TIMER: u64 = 8;

impl Run {
    fn orders(&self, pool: usize) -> Vec<Order> {
        self.world.database.rows(&ORDERS, &self.pools[pool].0)
    }

    pub(super) async fn calm(&mut self) -> Result<(), Breach> {
        let alive = self.alive.iter().map(|node| &self.nodes[*node]);
        let held = alive.flat_map(Node::wires).map(|wire| wire.heal()).max();
        let database = &self.world.database;
        database.refuse_writes(0);
        database.refuse_writes_of(&self.pools[0].0, 0);
        database.jump_clock(0, 0);
        sleep_until(held.unwrap_or_else(Instant::now)).await;
        sleep(ms(RECOVERY_MS)).await;
        self.history.lock().calm_from = Some(self.world.clock.now());
        self.come_to_rest().await?;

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
        self.beside_a_sick_pool().await
    }

    /// With no requests, a whole second must pass in which no node begins a transaction. Orders that
    /// still want workers may leave no such second, and then their timers must explain all there are.
    async fn come_to_rest(&self) -> Result<(), Breach> {
        let transactions_in = async |time_ms| {
            let count = || self.nodes.iter().map(|node| node.sql.transactions()).sum::<u64>();
            let before = count();
            sleep(ms(time_ms)).await;
            count() - before
        };
        for _ in 0..MOST_SECONDS_TO_REST {
            if transactions_in(1000).await == 0 {
                return Ok(());
            }
        }
        let wanting: usize = (0..self.pools.len()).map(|pool| self.wanting(pool)).sum();
        let found = transactions_in(WANTING_MS).await;
        require!(
            found <= TRIPS_OF_A_TIMER * wanting as u64,
            "the nodes never come to rest: {found} round trips, while {wanting} orders want workers"
        );
        Ok(())
    }

    fn wanting(&self, pool: usize) -> usize {
        let rows: Vec<Pool> = self.world.database.rows(&POOLS, &self.pools[pool].0);
        let now = self.world.clock.now();
        let wants =
            |order: &&Order| rules::searches(&rows[0].settings, order, now).next().is_some();
        self.orders(pool).iter().filter(wants).count()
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

    /// One loser may have to wake the pool, one to load the order, and one its seats. The next must cost nothing.
    async fn lose(&mut self, pool: usize, order: &Order) -> Result<(), Breach> {
        let node = self.any_node();
        let (node, pool) = (self.nodes[node].clone(), self.pools[pool].0.clone());
        let head = |run: &Self| run.world.database.log(&pool).len();
        // A commit can make a node with small bounds start the pool over, so none may come between.
        let before = head(self);
        for may_load in [true, true, true, false] {
            sleep(ms(100)).await;
            let (calls, asked) = (node.calls(), Instant::now());
            let answer = node.engine.grab(&pool, self.newcomer(order), Cause::default, false).await;
            let free = calls == node.calls() && asked == Instant::now();
            require!(
                may_load || free || answer.is_ok() || head(self) > before,
                "losing is not free: {answer:?} on {order:?}"
            );
        }
        Ok(())
    }
}
