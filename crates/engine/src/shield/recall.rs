//! Lends the cache's rows to a transaction, which saves most of a win's reads. The ledger takes them
//! only if the pool's lock shows that nothing has happened since.

use grabd_core::{Book, Command, PoolId, Request};

use super::Cache;

impl Cache {
    /// What it holds of the rows that these grabs will read. Where other nodes write in between,
    /// it gives nothing, since rows that prove outdated cost a round trip under the lock.
    pub fn recall(&self, pool: &PoolId, requests: &[&Request]) -> Book {
        let mut book = Book::default();
        let Some(known) = self.known(pool).filter(|known| known.sole_writer) else { return book };
        for request in requests {
            let Command::Grab { id, grab, .. } = &request.command else { continue };
            // Only an order that has ended can change with no event: by the sweep, or by retention.
            let cached = self.order(known.epoch, &grab.order);
            let Some(cached) = cached.filter(|it| !it.order.state.has_ended) else { continue };
            book.pool.get_or_insert_with(|| known.pool.clone());
            book.orders.entry(grab.order.clone()).or_insert_with(|| Some(cached.order.clone()));
            if let Some(worker) = self.workers.get(known.epoch, &grab.worker) {
                book.workers.insert(grab.worker.clone(), Some(worker.clone()));
            }
            if cached.seated.as_ref().is_some_and(|seated| !seated.contains(&grab.worker)) {
                book.seats.insert((grab.order.clone(), grab.worker.clone()), None);
                // If this claim was decided before, its key refuses the insert, and the retry loads it.
                book.claims.insert(*id, None);
            }
        }
        book
    }
}
