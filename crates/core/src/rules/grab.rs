//! How a worker comes by a claim: a grab, or the dispatcher's assignment.

use super::draft::{Draft, Step, Stop};
use super::screen::screen;
use crate::{
    Assign, Claim, ClaimId, ClaimStatus, Grab, Invalid, Line, Order, Place, Refusal, Return, Text,
    Thing, Window, limits,
};

impl Draft<'_> {
    pub fn grab(&mut self, id: ClaimId, grab: &Grab, maybe_reserved: bool) -> Step<Claim> {
        let known = self.find_claim(id)?;
        let mut claim = grab.pending(id, self.now);
        let Some(mut order) = self.find_order(&grab.order)? else {
            let refusal = Refusal::NotFound(Thing::Order);
            if maybe_reserved && known.is_none() {
                self.reject_alone(claim, refusal.code());
            }
            return Err(refusal.into());
        };
        self.close_draw_if_due(&mut order)?;
        // A waiter whose turn has come goes first, even if its timer is late.
        self.as_timer(|draft| draft.promote(&mut order))?;
        let seated = self.current_seat(&mut order, &grab.worker)?;
        match (seated, known) {
            (Some(seated), None) if maybe_reserved => {
                claim.duplicate_of = Some(seated.id);
                self.reject(&mut order, claim, "duplicate")?;
                Ok(seated)
            }
            (Some(seated), _) => Ok(seated),
            (None, Some(_)) => Err(Refusal::for_ended(self.claim(id)?).into()),
            (None, None) => match self.judge(&order, grab, &claim) {
                Ok(()) => self.grant(&mut order, grab, claim),
                Err(Stop::Refused(refusal)) if maybe_reserved => {
                    self.reject(&mut order, claim, refusal.code())?;
                    Err(refusal.into())
                }
                Err(stop) => Err(stop),
            },
        }
    }

    fn judge(&mut self, order: &Order, grab: &Grab, claim: &Claim) -> Step {
        let worker = self.worker(&grab.worker)?;
        screen(&self.settings, order, grab, worker.is_blocked(self.now), claim.created_at)?;
        self.check_past(order, grab)?;
        if order.state.free() == 0 {
            return Ok(());
        }
        if worker.is_at_capacity(&self.settings) {
            return Err(Refusal::AtCapacity.into());
        }
        if order.state.entrants >= limits::ENTRANTS {
            return Err(Refusal::Taken.into());
        }
        Ok(())
    }

    fn check_past(&mut self, order: &Order, grab: &Grab) -> Step {
        let key = match (&grab.key, self.settings.regrab) {
            _ if order.state.returns == 0 => return Ok(()),
            (None, true) => return Ok(()),
            (Some(key), true) => key.clone(),
            (_, false) => Text::default(),
        };
        let past = Return { order: grab.order.clone(), worker: grab.worker.clone(), key };
        match self.find_return(&past)? {
            None => Ok(()),
            Some(_) if !self.settings.regrab => Err(Refusal::AlreadyHad.into()),
            Some(claim) => Err(Refusal::ClaimEnded(self.claim(claim)?.into()).into()),
        }
    }

    fn grant(&mut self, order: &mut Order, grab: &Grab, claim: Claim) -> Step<Claim> {
        // A reservation that is drained after the expiry has no rivals left to wait for.
        let in_time = order.terms.expires_at.is_none_or(|at| self.now < at);
        let line = match (order.state.window, order.terms.draw(&self.settings).filter(|_| in_time))
        {
            _ if order.state.free() == 0 => Line::Waitlist,
            (Some(_), _) => Line::Draw,
            (None, Some(draw)) => {
                let closes_at = self.now.plus_ms(draw.window_ms);
                let closes_at = order.terms.expires_at.map_or(closes_at, |at| at.min(closes_at));
                order.state.window = Some(Window { closes_at, by: draw.by });
                Line::Draw
            }
            (None, None) => return self.confirm(order, claim),
        };
        let (since, wait, profile) = (self.next_seq(), grab.wait, grab.profile.clone());
        self.enqueue(order, claim, Place { line, since, wait, profile })
    }

    pub fn assign(&mut self, assign: &Assign) -> Step<Claim> {
        let known = self.find_claim(assign.id)?;
        let mut order = self.order(&assign.order)?;
        let seated = self.current_seat(&mut order, &assign.worker)?;
        let claim = match (seated, known) {
            (Some(claim), _) if claim.slot.is_some() => return Ok(claim),
            (_, Some(ended)) => return Err(Refusal::ClaimEnded(ended.into()).into()),
            (Some(waiting), None) => waiting,
            (None, None) => {
                Claim::pending(assign.id, assign.order.clone(), assign.worker.clone(), self.now)
            }
        };
        super::orders::check_seq(&order, assign.if_seq)?;
        if order.state.is_cancelled() {
            return Err(Refusal::Cancelled.into());
        }
        let replaced = assign.replace.map(|id| self.replaceable(id, &order)).transpose()?;
        if replaced.is_none() && order.state.free() == 0 {
            return Err(Refusal::Taken.into());
        }
        if self.worker(&assign.worker)?.is_at_capacity(&self.settings) {
            return Err(Refusal::AtCapacity.into());
        }
        if let Some(replaced) = replaced {
            self.end(&mut order, replaced, ClaimStatus::Revoked, Some("replaced".into()))?;
        }
        self.confirm(&mut order, Claim { assigned: true, ..claim })
    }

    fn replaceable(&mut self, id: ClaimId, order: &Order) -> Step<Claim> {
        let claim = self.claim(id)?;
        match claim.status {
            _ if claim.order != order.state.id => {
                Err(Invalid::new("replace", "is a claim on another order").into())
            }
            ClaimStatus::Confirmed => Ok(claim),
            ClaimStatus::Waiting => Err(Refusal::NotConfirmed.into()),
            _ => Err(Refusal::ClaimEnded(claim.into()).into()),
        }
    }

    /// Rejects a reservation and keeps its entry. It leaves the order alone, since the order's row may be what cannot be processed.
    pub fn dead_letter(&mut self, claim: Claim, entry: &str, error: &str) -> Step<Claim> {
        if let Some(decided) = self.find_claim(claim.id)? {
            return Ok(decided);
        }
        let claim = self.reject_alone(claim, "dead_letter");
        self.dead_letters.push((claim.clone(), entry.into(), error.into()));
        Ok(claim)
    }
}
