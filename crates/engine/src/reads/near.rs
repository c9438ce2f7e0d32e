//! The nearest orders: widen a circle over the ledger's cell index until it holds a page.

use grabd_core::{Invalid, Location, Order, PoolId, limits};
use grabd_ledger::Ledger;

use super::orders::Sieve;
use super::paging::bad_cursor;
use super::{Page, Paging};
use crate::Result;

const FIRST_RING_M: f64 = 100.0;
/// Rows that one circle may hold. More than this in one place can't be sorted within a request.
const MOST_ROWS: usize = 50_000;

#[derive(Clone, Copy, Debug)]
pub struct Near {
    pub location: Location,
    /// `None` for any distance.
    pub radius_m: Option<f64>,
}

impl Near {
    pub fn validate(&self) -> Result<(), Invalid> {
        self.location.validate("near")?;
        limits::within("radius_m", self.radius_m, 1.0..=limits::RADIUS_M)
    }

    /// `None` if the order has no location, or is outside the radius.
    pub fn distance_m(&self, order: &Order) -> Option<f64> {
        let distance = order.terms.location?.distance_m(&self.location);
        self.radius_m.is_none_or(|radius| distance <= radius).then_some(distance)
    }

    pub(super) async fn search(
        &self,
        ledger: &Ledger,
        pool: &PoolId,
        sieve: &Sieve<'_>,
        paging: &Paging,
    ) -> Result<Page<Order>> {
        self.validate()?;
        // Distances are never negative, so their bits sort as they do.
        let key = |order: &Order| Some((self.distance_m(order)?.to_bits(), order.state.born));
        let read = |text: &str| {
            let (distance, born) = text.split_once('-')?;
            Some((u64::from_str_radix(distance, 16).ok()?, born.parse::<u64>().ok()?))
        };
        let after =
            paging.cursor.as_deref().map(|text| read(text).ok_or_else(bad_cursor)).transpose()?;

        let (stages, widest) = (sieve.stages(), self.radius_m.unwrap_or(limits::RADIUS_M));
        let inner = after.map_or(0.0, |after| f64::from_bits(after.0).min(widest));
        let mut ring = FIRST_RING_M;
        loop {
            let radius = widest.min(inner + ring);
            let orders = ledger
                .list_orders_in_cells(pool, &stages, &self.location.cover(radius), MOST_ROWS)
                .await?;
            if orders.len() >= MOST_ROWS {
                return Err(Invalid::new(
                    "radius_m",
                    format!("takes in over {MOST_ROWS} orders: narrow it, or name a status"),
                )
                .into());
            }
            let mut found: Vec<_> =
                orders.into_iter().filter_map(|order| Some((key(&order)?, order))).collect();
            found.retain(|(key, order)| {
                key.0 <= radius.to_bits() && Some(*key) > after && sieve.passes(order)
            });
            if found.len() > paging.limit || radius >= widest {
                found.sort_unstable_by_key(|it| it.0);
                let Page { items, next } =
                    Page::of(found, paging.limit, |((distance, born), _)| {
                        format!("{distance:x}-{born}")
                    });
                return Ok(Page { items: items.into_iter().map(|it| it.1).collect(), next });
            }
            // What is found grows with the area, so this aims just past a full page.
            ring *= (1.2 * paging.limit as f64 / found.len() as f64).sqrt().clamp(1.5, 3.0);
        }
    }
}
