//! Loads what the shield lacks of an order or a worker, once for all the grabs that find it lacking.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{Command, Order, OrderId, PoolId, Text, WorkerId};
use tokio::time::{Instant, sleep, timeout};

use crate::node::Node;
use crate::shield::{Cache, Look, RaceGuard, Seated};
use crate::writer::Job;
use crate::{Error, Result};

/// How long a load of seats waits for the shield to catch up, and rests if it has failed.
const PAUSE: Duration = Duration::from_secs(1);

/// A seat with its quantity and key takes this many times as long to read.
const DETAILED_COST: usize = 5;

/// Loads a worker whom the ledger has refused for its quota, so that its next grab costs nothing.
pub(crate) fn at_worker(node: &Node, pool: &PoolId, worker: WorkerId, deadline: Instant) {
    let has_quota = |cache: &Cache| cache.pool(pool).is_some_and(|it| it.settings.quota.is_some());
    if node.shield.read(|cache| has_quota(cache) && !cache.has_worker(pool, &worker)) {
        let job = Job::new(Command::LookAtWorker(worker).into());
        node.writer.submit(node, pool, [Job { deadline: Some(deadline), ..job }]);
    }
}

pub(crate) fn start(
    node: &Arc<Node>,
    (pool, order): (&PoolId, &OrderId),
    (look, guard): (Look, RaceGuard),
    deadline: Instant,
) {
    match look {
        // It goes in the same batch as its grab.
        Look::Order => {
            let job = Job::new(Command::Look(order.clone()).into());
            node.writer.submit(
                node,
                pool,
                [Job { guard: Some(guard), deadline: Some(deadline), ..job }],
            );
        }
        Look::Seats => {
            let (task_node, pool, order) = (node.clone(), pool.clone(), order.clone());
            node.spawn(async move {
                if let Err(error) = load_seats(&task_node, &pool, &order).await {
                    tracing::debug!(%pool, %order, %error, "a sale's holders were not loaded");
                    sleep(PAUSE).await;
                }
                drop(guard);
            });
        }
    }
}

/// Reads the order's seated workers page by page, with no lock and no snapshot.
async fn load_seats(node: &Node, pool: &PoolId, order: &OrderId) -> Result<()> {
    let mut known = node.watch(pool).await.ok_or(Error::Unavailable)?;
    let cached = node.shield.change(|cache| {
        cache.load_seats(pool, order);
        cache.any_order(pool, order).cloned()
    });
    // Waking the pool may have dropped its rows. That is no failure: the next grab loads the order.
    let Some(Order { state, terms }) = cached else { return Ok(()) };
    let ledger = node.ledger.of(pool);
    let (mut seated, size) = (Seated::default(), node.options.bounds.seats_page);
    let mut next = Some(Text::default());
    while let Some(after) = next {
        next = if terms.sells_again() || state.further > 0 {
            let size = size.div_ceil(DETAILED_COST);
            let page = ledger.seats_of(pool, order, after, size).await?;
            page.iter().for_each(|(_, seat)| seated.add(seat, &terms));
            page.get(size - 1).map(|last| last.0.clone())
        } else {
            let page =
                ledger.workers_of(pool, &[(order.clone(), after)], false, size).await?.concat();
            page.iter().for_each(|(_, worker)| seated.add_worker(worker));
            page.get(size - 1).map(|last| last.0.clone())
        };
    }
    // A page may lack a worker who left after the cache's position.
    let head = ledger.pool_for_gate(pool).await?.ok_or(Error::Unavailable)?.position;
    let caught_up = timeout(PAUSE, known.wait_for(|known| known.seq >= head.seq)).await;
    caught_up.ok().and_then(Result::ok).map(drop).ok_or(Error::Unavailable)?;
    node.shield.change(|cache| cache.seats_loaded(pool, order, seated));
    Ok(())
}
