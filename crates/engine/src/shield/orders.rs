//! The cache's orders, each with its seated workers, bounded by their size.

use grabd_core::{Event, Order, OrderId, OrderStatus};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::cache::Epoch;
use super::seats::{Change, Seats};
use super::used::Used;

/// An order's own size, in units of one worker's id.
const ORDER_WEIGHT: usize = 9;
/// How many seats take as much as one such unit.
const SEATS_PER_UNIT: usize = 4;

pub(super) type Orders = Cache<(Epoch, OrderId), Cached, BySize>;

pub(super) struct Cached {
    pub order: Order,
    pub seats: Seats,
    pub used: Used,
}

impl Cached {
    pub fn new(order: Order, seats: Seats) -> Self {
        Self { order, seats, used: Used::default() }
    }
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<(Epoch, OrderId), Cached> for BySize {
    fn weight(&self, _: &(Epoch, OrderId), cached: &Cached) -> u64 {
        let terms = &cached.order.terms;
        let named = terms.tags.len() + terms.workers.as_ref().map_or(0, Vec::len);
        (ORDER_WEIGHT + named + cached.seats.size().div_ceil(SEATS_PER_UNIT)) as u64
    }
}

/// Whether an order's seats are few enough to keep: they may take half of the cache.
pub(super) fn can_keep_seats(capacity: u64, order: &Order) -> bool {
    Seats::size_of(order.state.seated(), &order.terms) <= capacity as usize * SEATS_PER_UNIT / 2
}

pub(super) fn apply(orders: &mut Orders, epoch: Epoch, event: &Event) {
    let Some(state) = &event.order else { return };
    let (key, capacity) = ((epoch, state.id.clone()), orders.capacity());
    let seats = state.seated() as usize;
    if let Some(mut cached) = orders.peek_mut(&key) {
        cached.used.note();
        let before = std::mem::replace(&mut cached.order.state, state.clone()).seated() as usize;
        if let Some(terms) = &event.terms {
            cached.order.terms = terms.clone();
        }
        match &event.claim {
            _ if seats == 0 => cached.seats = Seats::empty(),
            _ if !can_keep_seats(capacity, &cached.order) => cached.seats = Seats::Unknown,
            // A claim that was rejected without ever being seated leaves the count as it was.
            Some(claim) if claim.status.is_seated() || seats != before => {
                let change =
                    Change::new(&claim.into(), claim.status.is_seated(), &cached.order.terms);
                cached.seats.set(change);
            }
            _ => {}
        }
        drop(cached);
        evict_for(orders, &key);
    } else if let Some(terms) = &event.terms {
        let order = Order { state: state.clone(), terms: terms.clone() };
        let seats = if seats == 0 { Seats::empty() } else { Seats::Unknown };
        orders.insert(key, Cached::new(order, seats));
    }
}

/// Drops those that were not used since the last call. An open one stays: its crowd is yet to come.
pub(super) fn drop_unused(orders: &mut Orders) {
    orders.retain(|_, it| it.used.take() || it.order.state.stage() == OrderStatus::Open);
}

/// Makes room for an order that has grown. The cache evicts only on an insert.
pub(super) fn evict_for(orders: &mut Orders, key: &(Epoch, OrderId)) {
    if orders.weight() > orders.capacity()
        && let Some((key, cached)) = orders.remove(key)
    {
        orders.insert(key, cached);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sales_that_grow_with_no_new_order_stay_within_the_bound() {
        let mut orders = Orders::with_weighter(1000, BySize);
        for held in 0..1600 {
            for order in ["a", "b", "c", "d"] {
                let event = json!({
                    "seq": 1, "type": "claim.confirmed", "terms": (held == 0).then(|| json!({})),
                    "order": {"id": order, "seq": 1, "born": 1, "rev": 1, "published_at": 0,
                              "digest": 0, "slots": 1600, "held": held},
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
