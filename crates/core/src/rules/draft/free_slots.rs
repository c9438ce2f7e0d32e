//! The numbers of an order's slots that were given back, to be used again.

use super::{Draft, Step, Stop};
use crate::{Need, OrderId};

#[derive(Default)]
pub(super) struct FreeList {
    /// How many of the loaded numbers were reused.
    pub reused: usize,
    pub freed: Vec<u32>,
}

impl Draft<'_> {
    pub fn pop_free_slot(&mut self, order: &OrderId) -> Step<u32> {
        let list = self.free_lists.entry(order.clone()).or_default();
        if let Some(slot) = list.freed.pop() {
            return Ok(slot);
        }
        let (asked, found) = match self.book.free_slots.get(order) {
            Some((asked, found)) => (*asked, found.as_slice()),
            None => (0, [].as_slice()),
        };
        if let Some(slot) = found.get(list.reused) {
            list.reused += 1;
            return Ok(*slot);
        }
        if found.len() < asked {
            return Err(Stop::Corrupt("an order's free list is short"));
        }
        self.needs.push(Need::FreeSlots(order.clone(), (asked * 16).max(64)));
        Err(Stop::Unloaded)
    }

    pub fn push_free_slot(&mut self, order: &OrderId, slot: u32) {
        self.free_lists.entry(order.clone()).or_default().freed.push(slot);
    }
}
