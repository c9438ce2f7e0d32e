//! What a finished draft writes.

use std::hash::Hash;

use foldhash::HashMap;

use super::Draft;
use crate::{Changes, Commit, Row};

impl Draft<'_> {
    pub fn finish(self) -> Changes {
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
        for (rev, (order, content)) in sorted(self.contents) {
            changes.contents.push((order, rev, content));
        }
        for (order, list) in sorted(self.free_lists) {
            let found = book.free_slots.get(&order).into_iter().flat_map(|(_, found)| found);
            changes.reused_slots.extend(found.take(list.reused).map(|slot| (order.clone(), *slot)));
            changes.freed_slots.extend(list.freed.iter().map(|slot| (order.clone(), *slot)));
        }
        if !self.events.is_empty() {
            changes.commit =
                Some(Commit { from, to: pool.position, at: self.now, events: self.events });
            changes.pool = Some(Row { value: pool, new: book.pool.is_none() });
        }
        changes
    }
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
