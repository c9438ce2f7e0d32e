//! Reading the event log, with each order's content put back.

use std::sync::Arc;
use std::time::Duration;

use grabd_core::{Commit, Event, Order, OrderId, PoolId, Thing, Time};
use tokio::time::timeout;

use super::{OrderView, Page, Paging};
use crate::{Engine, Error, Result};

#[derive(Clone, Debug)]
pub struct EventView {
    pub id: String,
    pub pool: PoolId,
    pub at: Time,
    pub event: Event,
    /// As of the event.
    pub order: Option<OrderView>,
}

impl Engine {
    /// Up to `limit` events after `after`, or from the oldest that is kept. If there are none yet,
    /// it waits for one that long.
    pub async fn events(
        &self,
        pool: &PoolId,
        after: Option<u64>,
        limit: usize,
        wait: Duration,
    ) -> Result<Page<EventView>> {
        let ledger = self.listing(pool)?;
        let mut head = self.pool(pool).await?.position.seq;
        if after == Some(head) && !wait.is_zero() {
            let _ = timeout(wait, self.passed(pool, head)).await;
            head = self.pool(pool).await?.position.seq;
        }
        let after = match after {
            Some(after) => after,
            None => ledger.log_span(pool).await?.map_or(head, |(start, _)| start.seq.min(head)),
        };
        if after == head {
            return Ok(Page { items: Vec::new(), next: None });
        }
        let commits = ledger.commits(pool, after, limit as u64).await?;
        if commits.first().is_none_or(|first| first.from.seq > after) {
            return Err(Error::CursorExpired);
        }
        let last = after.saturating_add(limit as u64);
        let items = self
            .event_views(pool, &commits, |event| event.seq > after && event.seq <= last)
            .await?;
        Ok(Page { items, next: (last < head).then(|| last.to_string()) })
    }

    async fn passed(&self, pool: &PoolId, seq: u64) {
        // Over all pools, since this node may not have heard of a new one yet.
        let mut changes = self.watch_all();
        loop {
            if let Some(mut head) = self.watch(pool) {
                let _ = head.wait_for(|head| head.seq > seq).await;
                return;
            }
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    /// One order's events, newest first, as far back as they are kept.
    pub async fn timeline(
        &self,
        pool: &PoolId,
        order: &OrderId,
        paging: &Paging,
    ) -> Result<Page<EventView>> {
        let ledger = self.listing(pool)?;
        let Some(found) = ledger.orders_by_id(pool, std::slice::from_ref(order)).await?.pop()
        else {
            return Err(self.not_found(pool, Thing::Order).await);
        };
        let mut seq = paging.cursor()?.unwrap_or(found.state.seq);
        let mut items = Vec::new();
        while seq > 0 && items.len() < paging.limit {
            let commits = ledger.commits(pool, seq - 1, 1).await?;
            let ours = |event: &Event| {
                event.seq <= seq && event.order.as_ref().is_some_and(|it| it.id == *order)
            };
            let views = self.event_views(pool, &commits, ours).await?;
            seq = 0;
            for view in views.into_iter().rev().take(paging.limit - items.len()) {
                seq = view.event.previous;
                items.push(view);
            }
        }
        Ok(Page { items, next: (seq > 0).then(|| seq.to_string()) })
    }

    /// The chosen events of these commits, in order.
    pub async fn event_views(
        &self,
        pool: &PoolId,
        commits: &[Arc<Commit>],
        chosen: impl Fn(&Event) -> bool,
    ) -> Result<Vec<EventView>> {
        let events = commits
            .iter()
            .flat_map(|commit| commit.events.iter().map(move |event| (&**commit, event)));
        let events: Vec<(&Commit, &Event)> = events.filter(|it| chosen(it.1)).collect();
        let revisions = events
            .iter()
            .filter_map(|it| it.1.order.as_ref())
            .map(|order| (order.id.clone(), order.rev));
        let contents = self.contents(pool, revisions.collect()).await?;
        let view = |(commit, event): (&Commit, &Event)| {
            let order = event.order.clone().map(|state| {
                // Its order can have been pruned only if the event is about to be.
                let content = contents.get(&state.rev).ok_or(Error::CursorExpired)?;
                let order = Order { state, terms: content.terms.clone().into() };
                Ok::<_, Error>(OrderView::new(order, content.payload.clone(), commit.at))
            });
            let (id, pool) = (commit.event_id(event), pool.clone());
            Ok(EventView {
                id,
                pool,
                at: commit.at,
                event: event.clone(),
                order: order.transpose()?,
            })
        };
        events.into_iter().map(view).collect()
    }
}
