//! Turns the rules' changes into writes, merged across pools.

use std::sync::Arc;

use grabd_core::{Book, Changes, EventKind, Pool, PoolId, Text, Time};

use crate::op::{Op, Rows, Value};
use crate::record::{
    claim_row, commit_row, order_row_with, pool_row, pool_row_with, review_row, revision_row,
};
use crate::{DeadLetter, Letter, removal, row, schema};

/// Stands for the terms or the settings in a row that is only amended.
const UNCHANGED: Value = Value::Text(Text::new_static(""));

#[derive(Default)]
pub(crate) struct Store {
    new_pools: Rows,
    pools: Rows,
    amended_pools: Rows,
    commits: Rows,
    new_orders: Rows,
    orders: Rows,
    amended_orders: Rows,
    revisions: Rows,
    labels: Rows,
    dropped_labels: Rows,
    slotless_claims: Rows,
    holding_claims: Rows,
    new_claims: Rows,
    workers: Rows,
    returns: Rows,
    reused_slots: Rows,
    freed_slots: Rows,
    skips: Rows,
    ended_skips: Rows,
    reviews: Rows,
    ended_reviews: Rows,
    dead_letters: Rows,
    removals: Rows,
}

impl Store {
    /// `book` has the rows as they were before the changes.
    pub fn add(&mut self, pool: &PoolId, book: &Book, changes: &Changes, now: Time) {
        match (&book.pool, changes.pool.as_ref().map(|row| &row.value)) {
            (_, None) => {}
            (None, Some(new)) => self.new_pools.push(pool_row(new)),
            (Some(old), Some(new)) if Arc::ptr_eq(&old.settings, &new.settings) => {
                self.amended_pools.push(pool_row_with(new, UNCHANGED));
            }
            (Some(_), Some(new)) => self.pools.push(pool_row(new)),
        }
        self.commits.extend(changes.commit.iter().map(|commit| commit_row(pool, commit)));
        for event in changes.commit.iter().flat_map(|commit| &commit.events) {
            let erased = event.order.as_ref().filter(|_| event.kind == EventKind::OrderErased);
            self.removals.extend(erased.map(|order| removal::row(pool, Some(&order.id), now)));
        }
        for order in changes.orders.iter().map(|row| &row.value) {
            let (rows, terms) = match book.orders.get(&order.state.id).and_then(Option::as_ref) {
                None => (&mut self.new_orders, Value::json(&order.terms)),
                // Retention may have deleted the row of one that has ended.
                Some(old) if !old.state.has_ended && Arc::ptr_eq(&old.terms, &order.terms) => {
                    (&mut self.amended_orders, UNCHANGED)
                }
                Some(_) => (&mut self.orders, Value::json(&order.terms)),
            };
            let values = rows.push_mut(order_row_with(pool, order, now, terms));
            if !changes.wakes.is_empty() {
                values[schema::ORDERS.position("due")] = changes.due(order, now).into();
            }
        }
        for (order, label, born) in &changes.labels {
            match born {
                Some(born) => self.labels.push(row![pool, order, label.text(), *born]),
                None => self.dropped_labels.push(row![pool, order, label.text()]),
            }
        }
        for row in &changes.claims {
            let rows = match (row.new, row.value.slot) {
                (true, _) => &mut self.new_claims,
                (false, None) => &mut self.slotless_claims,
                (false, Some(_)) => &mut self.holding_claims,
            };
            rows.push(claim_row(pool, &row.value));
        }
        for (order, rev, content) in &changes.contents {
            self.revisions.push(revision_row(pool, order, *rev, content));
        }
        for worker in &changes.workers {
            self.workers.push(row![pool, &worker.value.id, Value::json(&worker.value)]);
        }
        for (it, claim) in &changes.returns {
            self.returns.push(row![pool, &it.order, &it.worker, it.key.clone(), *claim]);
        }
        let slot_row = |(order, slot): &(_, u32)| row![pool, order, *slot];
        self.reused_slots.extend(changes.reused_slots.iter().map(slot_row));
        self.freed_slots.extend(changes.freed_slots.iter().map(slot_row));
        for (since, skip) in &changes.skips {
            match skip {
                Some(skip) => self.skips.push(row![pool, *since, &skip.worker, &skip.order]),
                None => self.ended_skips.push(row![pool, *since]),
            }
        }
        for (review, set) in &changes.reviews {
            if *set { &mut self.reviews } else { &mut self.ended_reviews }
                .push(review_row(pool, review));
        }
        for (claim, entry, error) in &changes.dead_letters {
            let (order, worker, entry) = (claim.order.clone(), claim.worker.clone(), entry.clone());
            let letter = Letter::Grab { order, worker, entry };
            let dead = DeadLetter {
                pool: pool.clone(),
                id: claim.id.0,
                at: now,
                error: error.clone(),
                letter,
            };
            self.dead_letters.push(dead.row());
            self.removals.extend(dead.removal());
        }
    }

    /// Writes the pool's row with no new event, but with a later time and in this build's format.
    /// That fails the guard of any transaction that was decided before this one.
    pub fn touch(&mut self, pool: &Pool, now: Time) {
        self.pools.push(pool_row(&Pool { at: now.max(pool.at.plus_ms(1)), ..pool.clone() }));
    }

    pub fn creates_pool(&self) -> bool {
        !self.new_pools.is_empty()
    }

    pub fn into_ops(mut self) -> Vec<Op> {
        self.removals.sort_unstable();
        self.removals.dedup();
        let mut ops = vec![
            Op::Insert { table: &schema::POOLS, rows: self.new_pools },
            Op::Put { table: &schema::POOLS, rows: self.pools },
            Op::Amend { table: &schema::POOLS, rows: self.amended_pools },
            Op::Insert { table: &schema::EVENTS, rows: self.commits },
            Op::Insert { table: &schema::ORDERS, rows: self.new_orders },
            Op::Put { table: &schema::ORDERS, rows: self.orders },
            Op::Amend { table: &schema::ORDERS, rows: self.amended_orders },
            Op::Insert { table: &schema::REVISIONS, rows: self.revisions },
            Op::Delete { table: &schema::LABELS, keys: self.dropped_labels },
            Op::Put { table: &schema::LABELS, rows: self.labels },
            // Unique indexes are checked row by row, so slots and seats are left before they are taken.
            Op::Put { table: &schema::CLAIMS, rows: self.slotless_claims },
            Op::Put { table: &schema::CLAIMS, rows: self.holding_claims },
            Op::Insert { table: &schema::CLAIMS, rows: self.new_claims },
            Op::Put { table: &schema::WORKERS, rows: self.workers },
            Op::Put { table: &schema::RETURNS, rows: self.returns },
            Op::Delete { table: &schema::FREE_SLOTS, keys: self.reused_slots },
            Op::Insert { table: &schema::FREE_SLOTS, rows: self.freed_slots },
            Op::Put { table: &schema::SKIPS, rows: self.skips },
            Op::Delete { table: &schema::SKIPS, keys: self.ended_skips },
            Op::Put { table: &schema::REVIEWS, rows: self.reviews },
            Op::Delete { table: &schema::REVIEWS, keys: self.ended_reviews },
            Op::Put { table: &schema::DEAD_LETTERS, rows: self.dead_letters },
            Op::Put { table: &schema::REMOVALS, rows: self.removals },
        ];
        ops.retain(Op::has_work);
        ops
    }
}
