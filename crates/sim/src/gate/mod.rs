//! A gate in memory. Like Redis, it keeps several keys for each pool and can lose any of them.

mod keys;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use grabd_core::{ClaimId, PoolId, Position};
use grabd_gate::{
    Answer, ClaimCall, Entry, Error, Eviction, Field, Gate, Lost, Moved, Owner, Projection,
    QUIET_S, Queue, Reading, RebuildStep, Result, Scope, Values,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::keys::{Keys, State};

pub const KEYS: [&str; 4] = ["state", "seats", "reserved", "queue"];

/// Clones are the same gate.
#[derive(Clone, Default)]
pub struct MemoryGate {
    data: Arc<Mutex<Replica>>,
    /// Counts the queues ever made. It stands for Redis's clock, which no failover sets back.
    births: Arc<AtomicU64>,
    /// The pools on a server of their own, which never answers a node.
    frozen: Arc<Mutex<BTreeSet<PoolId>>>,
    commits_sent: Arc<AtomicU64>,
}

/// Everything that a gate held at one moment.
#[derive(Clone, Default)]
pub struct Replica {
    pools: BTreeMap<PoolId, Keys>,
    heartbeats: BTreeMap<u64, u64>,
    /// Each with when it was last named.
    busy: BTreeMap<PoolId, Instant>,
}

impl MemoryGate {
    pub fn replica(&self) -> Replica {
        self.data.lock().clone()
    }

    /// How many commits it has been sent, repeats included.
    pub fn commits_sent(&self) -> u64 {
        self.commits_sent.load(Relaxed)
    }

    /// The default replica is a flush.
    pub fn fail_over(&self, replica: Replica) {
        *self.data.lock() = replica;
    }

    /// Puts the pool on the frozen shard of a Cluster.
    pub fn freeze(&self, pool: &PoolId) {
        self.frozen.lock().insert(pool.clone());
    }

    /// Deletes one of the [`KEYS`].
    pub fn evict(&self, pool: &PoolId, key: &str) {
        self.with(pool, |keys| match key {
            "state" => keys.state = State::default(),
            "seats" => keys.seats = None,
            "reserved" => keys.reserved.clear(),
            _ => (keys.queue, keys.last_cursor, keys.birth) = (BTreeMap::new(), 0, None),
        });
    }

    /// Overwrites one of the [`KEYS`] with a string.
    pub fn overwrite(&self, pool: &PoolId, key: &str) {
        self.evict(pool, key);
        self.with(pool, |keys| keys.damaged = true);
    }

    /// Removes all but the newest entries from the queue, and not from its index.
    pub fn trim(&self, pool: &PoolId, kept: usize) {
        self.with(pool, |keys| {
            while keys.queue.len() > kept {
                keys.queue.pop_first();
            }
        });
    }

    /// Overwrites one field, as a stray command would.
    pub fn tamper(&self, pool: &PoolId, field: Field, value: Option<&str>) {
        let fields = [(field, value.map(String::from))].into();
        self.with(pool, |keys| keys.store(&Values { fields, ..Values::default() }));
    }

    pub fn entries(&self, pool: &PoolId) -> Vec<Entry> {
        self.with(pool, |keys| keys.queue.values().cloned().collect())
    }

    pub fn fields(&self, pool: &PoolId) -> BTreeMap<Field, String> {
        self.with(pool, |keys| keys.state.fields.clone())
    }

    pub fn position(&self, pool: &PoolId) -> Option<Position> {
        self.with(pool, |keys| keys.position())
    }

    /// Runs what stands for a script.
    fn run<T>(&self, pool: &PoolId, script: impl FnOnce(&mut Keys) -> T) -> Result<T> {
        let wrong_type = || Error::new(Scope::Damaged, "a key has the wrong type");
        self.with(pool, |keys| if keys.damaged { Err(wrong_type()) } else { Ok(script(keys)) })
    }

    fn with<T>(&self, pool: &PoolId, work: impl FnOnce(&mut Keys) -> T) -> T {
        work(self.data.lock().pools.entry(pool.clone()).or_default())
    }
}

#[async_trait]
impl Gate for MemoryGate {
    async fn claim(
        &self,
        pool: &PoolId,
        call: &ClaimCall,
    ) -> Result<(Option<Position>, Vec<Answer>)> {
        self.run(pool, |keys| {
            let answers =
                call.attempts.iter().map(|it| keys.answer(call, it).unwrap_or(Answer::Ask));
            let answers = answers.collect();
            (keys.position(), answers)
        })
    }

    async fn apply(&self, pool: &PoolId, projection: &Projection) -> Result<Option<Position>> {
        self.commits_sent.fetch_add(projection.from.len() as u64, Relaxed);
        self.run(pool, |keys| keys.apply(projection))?;
        Ok(self.position(pool))
    }

    async fn queue(
        &self,
        pool: &PoolId,
        after: Option<&str>,
        limit: usize,
        mend: bool,
    ) -> Result<Queue> {
        let from = after.and_then(|cursor| cursor.parse::<u64>().ok()).map_or(0, |it| it + 1);
        self.run(pool, |keys| {
            if mend || !keys.is_whole() {
                keys.mend();
            }
            let birth = keys.birth.get_or_insert_with(|| self.births.fetch_add(1, Relaxed));
            Queue {
                birth: Some(birth.to_string()),
                position: keys.position(),
                len: keys.queue.len(),
                lost: keys.lost.len(),
                malformed: 0,
                entries: keys.queue.range(from..).take(limit).map(|it| it.1.clone()).collect(),
            }
        })
    }

    async fn lost(&self, pool: &PoolId, done: &[ClaimId], limit: usize) -> Result<Lost> {
        self.run(pool, |keys| Lost {
            taken: done.iter().copied().filter(|claim| keys.lost.remove(claim)).collect(),
            next: keys.lost.iter().copied().take(limit).collect(),
        })
    }

    async fn find(&self, pool: &PoolId, claim: ClaimId) -> Result<Option<Entry>> {
        self.run(pool, |keys| {
            let entry = keys.queue.get(&keys.reserved.get(&claim)?.0);
            entry.filter(|entry| entry.claim == claim).cloned()
        })
    }

    async fn rebuild(&self, pool: &PoolId, step: &RebuildStep) -> Result<bool> {
        self.run(pool, |keys| keys.rebuild(step))
    }

    async fn read(&self, pool: &PoolId, asked: &Values, walk: Option<&str>) -> Result<Reading> {
        self.run(pool, |keys| {
            let stored = &keys.state.fields;
            let names = asked.fields.keys().chain(walk.into_iter().flat_map(|_| stored.keys()));
            let seats = keys.seats.iter().flat_map(|seats| asked.seats.intersection(seats));
            let values = Values {
                fields: names.map(|field| (field.clone(), stored.get(field).cloned())).collect(),
                seats: seats.cloned().collect(),
                ..Values::default()
            };
            Reading { position: keys.position(), floor: keys.state.floor, values, next: None }
        })
    }

    async fn reset(&self, pool: &PoolId) -> Result<()> {
        self.with(pool, |keys| (keys.state, keys.seats, keys.damaged) = Default::default());
        Ok(())
    }

    async fn remove(&self, pool: &PoolId) -> Result<()> {
        self.with(pool, |keys| *keys = Default::default());
        Ok(())
    }

    async fn heartbeat(&self, node: u64, beat: u64) -> Result<Vec<(u64, u64)>> {
        let heartbeats = &mut self.data.lock().heartbeats;
        heartbeats.insert(node, beat);
        Ok(heartbeats.clone().into_iter().filter(|(other, _)| *other != node).collect())
    }

    async fn busy(&self, named: &[PoolId], empty: &[PoolId], limit: usize) -> Result<Vec<PoolId>> {
        let busy = &mut self.data.lock().busy;
        busy.extend(named.iter().map(|pool| (pool.clone(), Instant::now())));
        busy.retain(|pool, named| named.elapsed().as_secs() < QUIET_S || !empty.contains(pool));
        let mut pools: Vec<_> = busy.keys().cloned().collect();
        pools.sort_by_key(|pool| busy[pool]);
        pools.truncate(limit);
        Ok(pools)
    }

    /// No older node has ever used a gate in memory.
    async fn format_1_owner(&self, _: &PoolId) -> Result<Owner> {
        Ok(Owner::Unknown)
    }

    async fn take_over(&self, _: &PoolId, _: usize) -> Result<Moved> {
        Ok(Moved::default())
    }

    fn shard(&self, pool: &PoolId) -> Option<String> {
        self.frozen.lock().contains(pool).then(|| "frozen".into())
    }

    async fn probe(&self, _: &PoolId) -> Result<()> {
        Ok(())
    }

    async fn eviction(&self, _: &PoolId) -> Result<Eviction> {
        Ok(Eviction::Never)
    }

    fn describe(&self) -> String {
        "a gate in memory".into()
    }
}
