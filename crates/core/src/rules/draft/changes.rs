//! What a finished draft writes.

use std::hash::Hash;

use foldhash::HashMap;

use super::Draft;
use crate::rules::waves::wake;
use crate::{Changes, Commit, Label, Order, OrderId, Row};

impl Draft<'_> {
    pub fn finish(mut self) -> Changes {
        let (book, from, pool) = (self.book, self.start(), self.pool());
        let mut changes = Changes {
            orders: rows(self.orders, &book.orders),
            claims: rows(self.claims, &book.claims),
            workers: rows(self.workers, &book.workers),
            returns: sorted(self.returns),
            skips: self.skips.into_iter().collect(),
            reviews: self.reviews.into_iter().collect(),
            dead_letters: self.dead_letters,
            ..Changes::default()
        };
        for Row { value: order, .. } in &changes.orders {
            let id = &order.state.id;
            let wake = wake(&self.settings, order, self.now, self.ticked.contains(id));
            changes.wakes.extend(wake.map(|at| (id.clone(), at)));
            relabel(book.orders.get(id).and_then(Option::as_ref), order, &mut changes.labels);
        }
        for (rev, (order, content)) in sorted(self.contents) {
            changes.contents.push((order, rev, content));
        }
        for (order, list) in sorted(self.free_lists) {
            let found = book.free_slots.get(&order).into_iter().flat_map(|(_, found)| found);
            changes.reused_slots.extend(found.take(list.reused).map(|slot| (order.clone(), *slot)));
            changes.freed_slots.extend(list.freed.iter().map(|slot| (order.clone(), *slot)));
        }
        if !self.events.is_empty() {
            // Commits are cached by their number of events.
            self.events.shrink_to_fit();
            changes.commit =
                Some(Commit { from, to: pool.position, at: self.now, events: self.events });
            changes.pool = Some(Row { value: pool, new: book.pool.is_none() });
        }
        changes
    }
}

fn relabel(old: Option<&Order>, new: &Order, out: &mut Vec<(OrderId, Label, Option<u64>)>) {
    if old.is_some_and(|old| old.state.rev == new.state.rev) {
        return;
    }
    let (id, old, labels) = (&new.state.id, old.map(|it| &it.terms.labels), &new.terms.labels);
    let gone = old.iter().flat_map(|old| old.iter()).filter(|it| !labels.has(it));
    out.extend(gone.map(|label| (id.clone(), label, None)));
    let added = labels.iter().filter(|it| old.is_none_or(|old| !old.has(it)));
    out.extend(added.map(|label| (id.clone(), label, Some(new.state.born))));
}

fn sorted<K: Ord, V>(map: HashMap<K, V>) -> Vec<(K, V)> {
    let mut pairs: Vec<_> = map.into_iter().collect();
    pairs.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    pairs
}

fn rows<K: Ord + Hash, V>(changed: HashMap<K, V>, loaded: &HashMap<K, Option<V>>) -> Vec<Row<V>> {
    let row = |(key, value)| Row { value, new: !matches!(loaded.get(&key), Some(Some(_))) };
    sorted(changed).into_iter().map(row).collect()
}
