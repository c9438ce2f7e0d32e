//! What is wrong with a sink on this node. Each fault is logged when it begins, and not at each retry.

use std::collections::BTreeMap;

use grabd_core::PoolId;
use parking_lot::Mutex;

pub(crate) struct Faults {
    sink: String,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// Why each failing pool's delivery last failed.
    deliveries: BTreeMap<PoolId, String>,
    /// Why a pool's cursor cannot be used.
    cursors: BTreeMap<PoolId, String>,
    /// Why none of the cursors can be read or saved.
    ledger: Option<String>,
}

impl Faults {
    pub fn new(sink: &str) -> Self {
        Self { sink: sink.into(), known: Mutex::default() }
    }

    /// One of the faults, to stand for the sink.
    pub fn any(&self) -> Option<String> {
        let Known { deliveries, cursors, ledger } = &*self.known.lock();
        ledger.iter().chain(cursors.values()).chain(deliveries.values()).next().cloned()
    }

    pub fn of_pool(&self, pool: &PoolId) -> Option<String> {
        let known = self.known.lock();
        known.cursors.get(pool).or(known.deliveries.get(pool)).cloned()
    }

    /// Notes a failed delivery. An outage is logged once, however many pools meet it.
    pub fn delivery_failed(&self, pool: &PoolId, why: &str) {
        let deliveries = &mut self.known.lock().deliveries;
        if !deliveries.values().any(|known| known == why) {
            self.warn(Some(pool), why);
        }
        deliveries.insert(pool.clone(), why.into());
    }

    /// Forgets a pool's failed delivery, and says whether it was the last.
    pub fn clear_delivery(&self, pool: &PoolId) -> bool {
        let deliveries = &mut self.known.lock().deliveries;
        deliveries.remove(pool).is_some() && deliveries.is_empty()
    }

    /// Replaces the faults of single cursors.
    pub fn set_cursors(&self, faults: BTreeMap<PoolId, String>) {
        let known = &mut self.known.lock().cursors;
        for (pool, why) in faults.iter().filter(|(pool, _)| !known.contains_key(pool)) {
            self.warn(Some(pool), why);
        }
        *known = faults;
    }

    /// Replaces the fault of all the cursors.
    pub fn set_ledger(&self, fault: Option<String>) {
        let known = &mut self.known.lock().ledger;
        if let (None, Some(why)) = (&known, &fault) {
            self.warn(None, why);
        }
        *known = fault;
    }

    fn warn(&self, pool: Option<&PoolId>, error: &str) {
        let (sink, pool) = (&self.sink, pool.map(PoolId::as_str));
        tracing::warn!(sink, pool, error, "a sink cannot deliver, and will try again");
    }
}
