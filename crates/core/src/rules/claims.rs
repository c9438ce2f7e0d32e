//! What a claim's holder or the platform can do with it, and how its hold runs out.

use super::draft::{Draft, Step};
use crate::{
    Act, Claim, ClaimAction, ClaimId, ClaimStatus, EventKind, Invalid, Need, Order, Refusal, Thing,
};

impl Draft<'_> {
    pub fn act(&mut self, act: &Act) -> Step<Claim> {
        act.validate()?;
        let Act { claim: id, action, ref by, .. } = *act;
        if let Some(worker) = by {
            if !action.permission().is_some_and(|it| self.settings.worker_may().contains(&it)) {
                return Err(Refusal::Forbidden.into());
            }
            // Another worker's claim must look like no claim at all.
            if self.claim(id)?.worker != *worker {
                return Err(Refusal::NotFound(Thing::Claim).into());
            }
        }
        // A rejected claim's order may be missing or unreadable.
        let claim = self.claim(id)?;
        if claim.status == ClaimStatus::Rejected {
            return Err(Refusal::ClaimEnded(claim.into()).into());
        }
        // A slot that is given back goes to the waitlist, so that is loaded in the order's round.
        if act.frees_slots() && self.settings.waitlist > 0 && self.find_order(&claim.order).is_err()
        {
            self.needs.push(Need::Line(claim.order));
        }
        let (mut order, claim) = self.current_claim(id)?;
        let target = match action {
            ClaimAction::Complete => ClaimStatus::Completed,
            ClaimAction::Release => ClaimStatus::Released,
            ClaimAction::Revoke => ClaimStatus::Revoked,
            ClaimAction::Renew | ClaimAction::Start => ClaimStatus::Confirmed,
        };
        match (claim.status, action) {
            (ClaimStatus::Confirmed, ClaimAction::Renew) => Ok(self.renew(&mut order, claim)),
            (ClaimStatus::Confirmed, ClaimAction::Start) => Ok(self.start_work(&mut order, claim)),
            (ClaimStatus::Confirmed, ClaimAction::Release)
                if by.is_some()
                    && claim.started_at.is_some()
                    && !self.settings.release_after_start =>
            {
                Err(Refusal::Forbidden.into())
            }
            (status, _) if status == target => Ok(claim),
            (ClaimStatus::Confirmed, _)
            | (ClaimStatus::Completed, ClaimAction::Revoke)
            | (ClaimStatus::Waiting, ClaimAction::Release | ClaimAction::Revoke) => {
                let claim = self.leave(&mut order, claim, target, act)?;
                self.advance(&mut order)?;
                // What is left of a waiting claim may just have been promoted.
                self.claim(claim.id)
            }
            (ClaimStatus::Waiting, _) => Err(Refusal::NotConfirmed.into()),
            _ => Err(Refusal::ClaimEnded(claim.into()).into()),
        }
    }

    /// Ends a claim, or the part of it that the action does not keep.
    fn leave(
        &mut self,
        order: &mut Order,
        claim: Claim,
        status: ClaimStatus,
        act: &Act,
    ) -> Step<Claim> {
        let keep = act.keep.unwrap_or(0);
        let Some(freed) = claim.quantity.checked_sub(keep) else {
            let problem = format!("must not be above the claim's quantity of {}", claim.quantity);
            return Err(Invalid::new("keep", problem).into());
        };
        // A completed claim keeps its slots, so there is nothing to retire.
        let gives_back = claim.slot.is_some() && status != ClaimStatus::Completed;
        if gives_back && (act.restock == Some(false) || order.state.erased) {
            order.state.retired += freed;
        }
        match keep {
            0 => self.end(order, claim, status, act.reason.clone()),
            _ if freed == 0 => Ok(claim),
            _ => self.reduce(order, Claim { reason: act.reason.clone(), ..claim }, freed),
        }
    }

    fn renew(&mut self, order: &mut Order, mut claim: Claim) -> Claim {
        let confirmed_at = claim.confirmed_at.unwrap_or(self.now);
        let until = order.terms.hold_until(&self.settings, confirmed_at, self.now);
        match (claim.hold_until, until) {
            (None, _) => return claim,
            (Some(old), Some(new)) if new <= old => return claim,
            _ => claim.hold_until = until,
        }
        self.record_claim(EventKind::ClaimRenewed, order, claim, None)
    }

    pub fn start_work(&mut self, order: &mut Order, mut claim: Claim) -> Claim {
        if claim.started_at.is_some() {
            return claim;
        }
        (claim.started_at, claim.hold_until) = (Some(self.now), None);
        self.record_claim(EventKind::ClaimStarted, order, claim, None)
    }

    /// A claim and its order, as they would be had every timer fired on time.
    pub fn current_claim(&mut self, id: ClaimId) -> Step<(Order, Claim)> {
        let claim = self.claim(id)?;
        // Asked for together, to save a round.
        let (order, _) = (self.order(&claim.order), self.worker(&claim.worker)?);
        let mut order = order?;
        self.close_draw_if_due(&mut order)?;
        let claim = self.catch_up(&mut order, id)?;
        Ok((order, claim))
    }

    pub fn catch_up(&mut self, order: &mut Order, id: ClaimId) -> Step<Claim> {
        let claim = self.claim(id)?;
        if claim.status == ClaimStatus::Confirmed && order.state.is_cancelled() {
            return self.revoke_for_cancel(order, claim);
        }
        if claim.status == ClaimStatus::Waiting && order.state.is_cancelled() {
            return self.reject(order, claim, Refusal::Cancelled.code());
        }
        if self.context.grace || claim.hold_until.is_none_or(|until| self.now < until) {
            return Ok(claim);
        }
        self.as_timer(|draft| {
            let claim = draft.end(order, claim, ClaimStatus::Lapsed, None)?;
            draft.advance(order)?;
            Ok(claim)
        })
    }
}
