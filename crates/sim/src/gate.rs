//! A gate in memory. Like Redis, it keeps four keys for each pool and can lose any of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use grabd_core::{ClaimId, OrderId, PoolId, Position, Time, WorkerId};
use grabd_gate::{
    Answer, Attempt, ClaimCall, Entry, Field, Gate, Projection, Queue, REBUILD_TIMEOUT_MS, Reading,
    RebuildStep, Result, Values,
};
use parking_lot::Mutex;

pub const KEYS: [&str; 4] = ["state", "seats", "reserved", "queue"];

/// Clones are the same gate.
#[derive(Clone, Default)]
pub struct MemoryGate(Arc<Mutex<Replica>>);

/// Everything that a gate held at one moment.
#[derive(Clone, Default)]
pub struct Replica(BTreeMap<PoolId, Keys>);

#[derive(Clone, Default)]
struct Keys {
    state: State,
    seats: Option<BTreeSet<(OrderId, WorkerId)>>,
    /// Each reservation's place in the queue, its order and its worker.
    reserved: BTreeMap<ClaimId, (u64, OrderId, WorkerId)>,
    queue: BTreeMap<u64, Entry>,
    /// Starts again when the queue is lost, so cursors repeat.
    last_cursor: u64,
}

#[derive(Clone, Default, PartialEq)]
struct State {
    position: Option<Position>,
    floor: u64,
    fields: BTreeMap<Field, String>,
    /// The token, number and time of a rebuild's latest step.
    rebuild: Option<(u64, u32, Time)>,
}

impl MemoryGate {
    pub fn replica(&self) -> Replica {
        self.0.lock().clone()
    }

    /// The default replica is a flush.
    pub fn fail_over(&self, replica: Replica) {
        *self.0.lock() = replica;
    }

    /// Deletes one of the [`KEYS`].
    pub fn evict(&self, pool: &PoolId, key: &str) {
        self.with(pool, |keys| match key {
            "state" => keys.state = State::default(),
            "seats" => keys.seats = None,
            "reserved" => keys.reserved.clear(),
            _ => (keys.queue, keys.last_cursor) = (BTreeMap::new(), 0),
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

    fn with<T>(&self, pool: &PoolId, work: impl FnOnce(&mut Keys) -> T) -> T {
        work(self.0.lock().0.entry(pool.clone()).or_default())
    }
}

impl Keys {
    fn position(&self) -> Option<Position> {
        self.state.position.filter(|_| self.seats.is_some())
    }

    fn is_whole(&self) -> bool {
        self.reserved.len() == self.queue.len()
    }

    fn numbers<const N: usize>(&self, field: Field) -> Option<[i64; N]> {
        let numbers = self.state.fields.get(&field)?.split(' ').map(|it| it.parse().ok());
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn store(&mut self, values: &Values) {
        for (field, value) in &values.fields {
            match value {
                Some(value) => self.state.fields.insert(field.clone(), value.clone()),
                None => self.state.fields.remove(field),
            };
        }
        if let Some(seats) = &mut self.seats {
            seats.extend(values.seats.iter().cloned());
            seats.retain(|(order, _)| !values.forgotten.contains(order));
        }
    }

    /// `None` leaves it to the ledger.
    fn answer(&mut self, call: &ClaimCall, attempt: &Attempt) -> Option<Answer> {
        let Entry { order, worker, .. } = &attempt.entry;
        let seat = (order.clone(), worker.clone());
        let behind = self.position().is_none_or(|at| at.seq < call.known);
        let [free] = self.numbers(Field::Order(order.clone()))?;
        if behind || !self.is_whole() || self.seats.as_ref().is_some_and(|it| it.contains(&seat)) {
            return None;
        }
        let reserved = || self.reserved.values();
        if let Some((cursor, ..)) = reserved().find(|it| (&it.1, &it.2) == (order, worker)) {
            return self.queue.get(cursor).cloned().map(Answer::Pending);
        }
        self.position().filter(|it| it.seq >= self.state.floor)?;
        let [pool_cap, pool_rev] = self.numbers(Field::Pool)?;
        let [opens, expires, rev] = self.numbers(Field::Terms(order.clone()))?;
        if !(opens..expires).contains(&call.now.0) || (attempt.screened as i64) < rev.max(pool_rev)
        {
            return None;
        }
        if reserved().filter(|it| it.1 == *order).count() as i64 >= free {
            return Some(Answer::Taken);
        }
        let [active, cap, unblocked] =
            self.numbers(Field::Worker(worker.clone())).unwrap_or([0, -1, 0]);
        if call.now.0 < unblocked {
            return None;
        }
        let cap = if cap < 0 { pool_cap } else { cap };
        if cap >= 0 && active + reserved().filter(|it| it.2 == *worker).count() as i64 >= cap {
            return Some(Answer::AtCapacity);
        }
        if self.queue.len() >= call.max_backlog {
            return Some(Answer::Backlog);
        }
        self.last_cursor += 1;
        let cursor = self.last_cursor;
        let entry = Entry { at: call.now, cursor: cursor.to_string(), ..attempt.entry.clone() };
        self.reserved.insert(entry.claim, (cursor, seat.0, seat.1));
        self.queue.insert(cursor, entry);
        Some(Answer::Reserved)
    }

    fn apply(&mut self, projection: &Projection) {
        let blank = self.seats.is_none() && self.state == State::default();
        let at = if blank { Some(Position::default()) } else { self.position() };
        if at.is_some_and(|at| projection.from.contains(&at)) {
            self.seats.get_or_insert_default();
            self.store(&projection.values);
            self.state.position = Some(projection.to);
        }
        if self.is_whole() && self.position().is_none_or(|at| at.seq >= projection.settled_at) {
            for claim in &projection.settled {
                self.reserved.remove(claim).and_then(|(cursor, ..)| self.queue.remove(&cursor));
            }
        }
    }

    fn rebuild(&mut self, step: &RebuildStep) -> bool {
        let latest = self.state.rebuild;
        if step.number == 0 {
            if latest.is_some_and(|(.., at)| at.0.abs_diff(step.now.0) < REBUILD_TIMEOUT_MS) {
                return false;
            }
            (self.state, self.seats) = (State::default(), Some(BTreeSet::new()));
        } else if self.seats.is_none()
            || latest.is_none_or(|it| (it.0, it.1) != (step.token, step.number - 1))
        {
            return false;
        }
        self.store(&step.values);
        self.state.rebuild = step.finish.is_none().then_some((step.token, step.number, step.now));
        if let Some((position, floor)) = step.finish {
            (self.state.position, self.state.floor) = (Some(position), floor);
        }
        true
    }
}

#[async_trait]
impl Gate for MemoryGate {
    async fn claim(
        &self,
        pool: &PoolId,
        call: &ClaimCall,
    ) -> Result<(Option<Position>, Vec<Answer>)> {
        Ok(self.with(pool, |keys| {
            let answers =
                call.attempts.iter().map(|it| keys.answer(call, it).unwrap_or(Answer::Ask));
            let answers = answers.collect();
            (keys.position(), answers)
        }))
    }

    async fn apply(&self, pool: &PoolId, projection: &Projection) -> Result<Option<Position>> {
        self.with(pool, |keys| keys.apply(projection));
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
        Ok(self.with(pool, |keys| {
            if mend || !keys.is_whole() {
                let index = |(at, it): (&u64, &Entry)| {
                    (it.claim, (*at, it.order.clone(), it.worker.clone()))
                };
                keys.reserved = keys.queue.iter().map(index).collect();
            }
            let entries = keys.queue.range(from..).take(limit).map(|it| it.1.clone()).collect();
            Queue { position: keys.position(), len: keys.queue.len(), entries }
        }))
    }

    async fn find(&self, pool: &PoolId, claim: ClaimId) -> Result<Option<Entry>> {
        Ok(self.with(pool, |keys| {
            let entry = keys.queue.get(&keys.reserved.get(&claim)?.0);
            entry.filter(|entry| entry.claim == claim).cloned()
        }))
    }

    async fn rebuild(&self, pool: &PoolId, step: &RebuildStep) -> Result<bool> {
        Ok(self.with(pool, |keys| keys.rebuild(step)))
    }

    async fn read(&self, pool: &PoolId, asked: &Values, walk: Option<&str>) -> Result<Reading> {
        Ok(self.with(pool, |keys| {
            let stored = &keys.state.fields;
            let names = asked.fields.keys().chain(walk.into_iter().flat_map(|_| stored.keys()));
            let seats = keys.seats.iter().flat_map(|seats| asked.seats.intersection(seats));
            let values = Values {
                fields: names.map(|field| (field.clone(), stored.get(field).cloned())).collect(),
                seats: seats.cloned().collect(),
                ..Values::default()
            };
            Reading { position: keys.position(), floor: keys.state.floor, values, next: None }
        }))
    }

    async fn probe(&self, _: &PoolId) -> Result<()> {
        Ok(())
    }

    async fn risky_eviction_policy(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn describe(&self) -> String {
        "a gate in memory".into()
    }
}
