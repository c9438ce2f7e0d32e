//! What follows by itself from an order's state and the time: its endings, and the sweep.

use super::draft::{Draft, Step, Stop};
use crate::{
    Claim, ClaimStatus, Ending, EventKind, Need, Order, OrderId, OrderStatus, Outcome, Refusal,
};

impl Draft<'_> {
    pub fn tick_order(&mut self, id: &OrderId) -> Step<Outcome> {
        let mut order = self.order(id)?;
        if order.state.is_cancelled() {
            self.sweep(&mut order)?;
        } else {
            self.advance(&mut order)?;
            self.report_if_unclaimed(&mut order);
        }
        // Even with no event, so that its next due time is written.
        self.put_order(&order);
        self.ticked.insert(id.clone());
        let is_undecided = order.state.draw_is_closed(self.now);
        Ok(if is_undecided {
            Outcome::Undecided(order)
        } else {
            self.wanted(order, Vec::new(), Vec::new())
        })
    }

    /// Runs after any change that may free a slot or end the order.
    pub fn advance(&mut self, order: &mut Order) -> Step {
        self.close_draw_if_due(order)?;
        self.move_on(order)
    }

    /// Gives free slots to those who wait, and announces an ending that has come.
    pub fn move_on(&mut self, order: &mut Order) -> Step {
        self.promote(order)?;
        let ending = match (order.status(self.now), order.state.ending) {
            (OrderStatus::Completed, None) => Ending::Completed,
            (OrderStatus::Expired, None) => Ending::Expired,
            _ => return Ok(()),
        };
        // Its entrants get their verdicts first, unless they can all be told now.
        if order.state.draw_is_closed(self.now) || self.all_entrants(order)?.is_none() {
            return Ok(());
        }
        self.announce(order, ending)
    }

    /// Ends the order, and with it every wait. The sweep ends the rest of a large draw.
    pub fn announce(&mut self, order: &mut Order, ending: Ending) -> Step {
        let (kind, refusal) = match ending {
            Ending::Completed => (EventKind::OrderCompleted, Refusal::TAKEN),
            Ending::Cancelled => (EventKind::OrderCancelled, Refusal::Cancelled),
            Ending::Expired => (EventKind::OrderExpired, Refusal::Expired),
        };
        let (waitlist, entrants) = (self.waitlist(order), self.entrants(order));
        let mut waiting = [waitlist?, entrants?].concat();
        waiting.sort_by_key(|claim| claim.place.as_ref().map(|place| place.since));
        order.state.kept = false;
        (order.state.ending, order.state.has_ended, order.state.window) =
            (Some(ending), true, None);
        self.record_order(kind, order);
        waiting
            .into_iter()
            .try_for_each(|claim| self.reject(order, claim, refusal.code()).map(drop))
    }

    /// Ends the next batch of a cancelled order's live claims. A timer does the rest.
    pub fn sweep(&mut self, order: &mut Order) -> Step {
        for entrant in self.entrants(order)? {
            self.reject(order, entrant, Refusal::Cancelled.code())?;
        }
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
