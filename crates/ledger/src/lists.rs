//! Users' lists. They come from the replica if there is one, and may then be a little behind.

use std::ops::Range;

use grabd_core::{Claim, ClaimId, Order, OrderId, OrderStatus, Pool, PoolId};

use crate::format::NO_POOL;
use crate::op::{Op, Query, Test};
use crate::read::{self, Contents};
use crate::record::Record;
use crate::schema::POOLS;
use crate::{ClaimFilter, Connections, Ledger, Result};

impl Ledger {
    fn listers(&self) -> &Connections {
        self.replica.as_ref().filter(|_| !self.watch.replica_is_stale()).unwrap_or(&self.readers)
    }

    /// Pools in id order, each as its row or as why that cannot be read.
    pub async fn list_pools(
        &self,
        after: Option<&PoolId>,
        limit: usize,
    ) -> Result<Vec<Result<Pool>>> {
        let later =
            Query::new(&POOLS).test("pool", Test::Gt, Some(after.map_or(NO_POOL, PoolId::as_str)));
        let rows = self.listers().run_one(later.first(limit, &["pool"])).await?;
        Ok(rows.iter().map(|row| Pool::decode(row)).collect())
    }

    /// Orders in these stages, newest first, of those published before an event.
    pub async fn list_orders(
        &self,
        pool: &PoolId,
        stages: &[OrderStatus],
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Order>> {
        read::orders(self.listers(), pool, stages, before, limit).await
    }

    /// Orders by where they are: at most `limit` for each stage and range of cells.
    pub async fn list_orders_in_cells(
        &self,
        pool: &PoolId,
        stages: &[OrderStatus],
        cells: &[Range<i64>],
        limit: usize,
    ) -> Result<Vec<Order>> {
        let mut ops = vec![Op::BeginSnapshot];
        for stage in stages {
            ops.extend(cells.iter().map(|cells| {
                let from = read::in_stage(pool, stage).test("cell", Test::Ge, Some(cells.start));
                from.test("cell", Test::Lt, Some(cells.end)).first(limit, &["cell"])
            }));
        }
        ops.push(Op::Commit);
        self.listers().fetch(ops).await
    }

    /// The contents of listed orders.
    pub async fn list_contents(
        &self,
        pool: &PoolId,
        revisions: Vec<(OrderId, u64)>,
    ) -> Result<Contents> {
        read::contents(self.listers(), pool, revisions).await
    }

    /// The claims that match, newest first.
    pub async fn list_claims(
        &self,
        pool: &PoolId,
        filter: &ClaimFilter,
        before: Option<ClaimId>,
        limit: usize,
    ) -> Result<Vec<Claim>> {
        self.listers().fetch([read::claims(pool, filter, before, limit)]).await
    }
}
