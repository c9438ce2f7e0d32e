//! The cache's orders, each with its seated workers, bounded by their size.

use foldhash::HashSet;
use grabd_core::{Event, Order, OrderId, WorkerId};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::cache::Epoch;

/// An order's own size, in units of one worker's id.
const ORDER_WEIGHT: usize = 9;
const MOST_SEATED: usize = 500_000;

pub(super) type Orders = Cache<(Epoch, OrderId), Cached, BySize>;

#[derive(Clone)]
pub(super) struct Cached {
    pub order: Order,
    /// Every worker with a live or completed claim on it, or `None` if we don't know them all.
    pub seated: Option<HashSet<WorkerId>>,
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<(Epoch, OrderId), Cached> for BySize {
    fn weight(&self, _: &(Epoch, OrderId), cached: &Cached) -> u64 {
        let terms = &cached.order.terms;
        let named = terms.tags.len() + terms.workers.as_ref().map_or(0, Vec::len);
        (ORDER_WEIGHT + named + cached.seated.as_ref().map_or(0, HashSet::len)) as u64
    }
}

pub(super) fn apply(orders: &mut Orders, epoch: Epoch, event: &Event) {
    let Some(state) = &event.order else { return };
    let key = (epoch, state.id.clone());
    let seats = state.seated() as usize;
    if let Some(mut cached) = orders.peek_mut(&key) {
        cached.order.state = state.clone();
        if let Some(terms) = &event.terms {
            cached.order.terms = terms.clone();
        }
        match (&mut cached.seated, &event.claim) {
            (seated, _) if seats == 0 => *seated = Some(HashSet::default()),
            (seated, _) if seats > MOST_SEATED => *seated = None,
            // The count says which way it went: a rejected duplicate leaves its worker seated.
            (Some(seated), Some(claim)) if seats > seated.len() => {
                _ = seated.insert(claim.worker.clone())
            }
            (Some(seated), Some(claim)) if seats < seated.len() => _ = seated.remove(&claim.worker),
            _ => {}
        }
        drop(cached);
        // The cache evicts only on an insert, and a sale can grow for long without one.
        if orders.weight() > orders.capacity()
            && let Some((key, cached)) = orders.remove(&key)
        {
            orders.insert(key, cached);
        }
        return;
    }
    if let Some(terms) = &event.terms {
        let order = Order { state: state.clone(), terms: terms.clone() };
        orders.insert(key, Cached { order, seated: (seats == 0).then(HashSet::default) });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sales_that_grow_with_no_new_order_stay_within_the_bound() {
        let mut orders = Orders::with_weighter(1000, BySize);
        for held in 0..400 {
            for order in ["a", "b", "c", "d"] {
                let event = json!({
                    "seq": 1, "type": "claim.confirmed", "terms": (held == 0).then(|| json!({})),
                    "order": {"id": order, "seq": 1, "born": 1, "rev": 1, "published_at": 0,
                              "digest": 0, "slots": 400, "held": held},
                    "claim": {"id": "00000000-0000-0000-0000-000000000001", "order": order,
                              "worker": format!("w{held}"), "status": "confirmed", "seq": 1,
                              "created_at": 0},
                });
                apply(&mut orders, 0, &serde_json::from_str(&event.to_string()).unwrap());
                assert!(orders.weight() <= 1000, "{} with {held} holders", orders.weight());
            }
        }
        assert!(orders.weight() > 400, "the sales that fit are still whole");
    }
}
