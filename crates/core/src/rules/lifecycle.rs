//! What follows by itself from an order's state and the time: its endings, and the sweep.

use super::draft::{Draft, Step, Stop};
use crate::{Claim, ClaimStatus, Ending, EventKind, Need, Order, OrderId, OrderStatus, Refusal};

impl Draft<'_> {
    pub fn tick_order(&mut self, id: &OrderId) -> Step {
        let mut order = self.order(id)?;
        if order.state.is_cancelled() {
            self.sweep(&mut order)?;
        } else {
            self.advance(&mut order)?;
        }
        // Even with no event, so that its next due time is written.
        self.put_order(&order);
        Ok(())
    }

    /// Runs after any change that may free a slot or end the order.
    pub fn advance(&mut self, order: &mut Order) -> Step {
        self.close_draw_if_due(order)?;
        self.promote(order)?;
        match (order.status(self.now), order.state.ending) {
            (OrderStatus::Completed, None) => self.announce(order, Ending::Completed),
            (OrderStatus::Expired, None) => self.announce(order, Ending::Expired),
            _ => Ok(()),
        }
    }

    /// Ends the order, and with it every wait.
    pub fn announce(&mut self, order: &mut Order, ending: Ending) -> Step {
        let (kind, refusal) = match ending {
            Ending::Completed => (EventKind::OrderCompleted, Refusal::Taken),
            Ending::Cancelled => (EventKind::OrderCancelled, Refusal::Cancelled),
            Ending::Expired => (EventKind::OrderExpired, Refusal::Expired),
        };
        let waiting = self.waiting(order)?;
        (order.state.ending, order.state.has_ended, order.state.window) =
            (Some(ending), true, None);
        self.record_order(kind, order);
        waiting
            .into_iter()
            .try_for_each(|claim| self.reject(order, claim, refusal.code()).map(drop))
    }

    /// Revokes the next batch of a cancelled order's confirmed claims. A timer does the rest.
    pub fn sweep(&mut self, order: &mut Order) -> Step {
        if order.state.held == order.state.completed {
            return Ok(());
        }
        let (from, count) = (order.state.swept, self.context.bounds.sweep);
        let page = Need::Holders { order: order.state.id.clone(), from, count };
        let last = self.scan_before(page.clone())?.iter().filter_map(|claim| claim.slot).max();
        let mut claims = self.scan(&order.state.id, page)?;
        claims.retain(|claim| claim.status == ClaimStatus::Confirmed);
        self.load_workers(&claims)?;
        for claim in claims {
            self.revoke_for_cancel(order, claim)?;
        }
        match last {
            Some(last) => order.state.swept = last + 1,
            None if order.state.held == order.state.completed => {}
            None => return Err(Stop::Corrupt("an order counts holders that have no claim")),
        }
        self.put_order(order);
        Ok(())
    }

    pub fn revoke_for_cancel(&mut self, order: &mut Order, claim: Claim) -> Step<Claim> {
        self.end(order, claim, ClaimStatus::Revoked, Some(Refusal::Cancelled.code().into()))
    }
}
