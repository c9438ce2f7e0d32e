//! A grab for one order.

use super::draft::{Draft, Step, Stop};
use super::screen::{being_drawn, check_limits, screen};
use super::seats::Seats;
use crate::{
    Bar, Claim, ClaimId, Condition, Grab, Line, Order, OrderStatus, Place, Refusal, Return, Text,
    Thing, Time, Worker, limits,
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
        let seats = self.current_seats(&mut order, &grab.worker)?;
        match (seats.repeated(&order, id, grab.key.as_ref()).cloned(), known) {
            (Some(seated), None) if maybe_reserved => {
                claim.duplicate_of = Some(seated.id);
                self.reject(&mut order, claim, "duplicate")?;
                Ok(seated)
            }
            (Some(seated), _) => Ok(seated),
            (None, Some(_)) => Err(Refusal::for_ended(self.claim(id)?).into()),
            (None, None) => {
                let worker = self.worker(&grab.worker)?;
                match self.judge(&order, grab, (&worker, &seats), claim.created_at) {
                    Ok(seat) => self.grant(&mut order, grab, Claim { seat, ..claim }),
                    Err(Stop::Refused(refusal)) if maybe_reserved => {
                        self.reject(&mut order, claim, refusal.code())?;
                        Err(refusal.into())
                    }
                    Err(stop) => Err(stop),
                }
            }
        }
    }

    /// Refuses a grab that was made at that time, or gives the seat for its claim.
    pub fn judge(
        &mut self,
        order: &Order,
        grab: &Grab,
        (worker, seats): (&Worker, &Seats),
        made_at: Time,
    ) -> Step<u32> {
        screen(&self.settings, order, grab, worker.block(self.now), made_at)?;
        if order.state.draw_is_closed(self.now) {
            return Err(being_drawn(self.now).into());
        }
        check_limits(
            &self.settings,
            order,
            Some(worker),
            (seats.slots(), grab.quantity),
            self.now,
        )?;
        self.check_past(order, grab)?;
        if order.state.free() >= grab.quantity {
            if !worker.has_room(&self.settings, order.terms.weight) {
                return Err(Refusal::AtCapacity.into());
            }
            if order.state.entrants >= limits::ENTRANTS {
                return Err(Refusal::TAKEN.into());
            }
        } else if order.status(self.now) == OrderStatus::Expired {
            // A reservation that was made in time may still win, but nothing would end its wait.
            return Err(Refusal::Expired.into());
        }
        Ok(seats.vacant()?)
    }

    /// Refuses a worker who has had or declined the order, and a key whose claim has ended.
    fn check_past(&mut self, order: &Order, grab: &Grab) -> Step {
        if order.state.returns == 0 {
            return Ok(());
        }
        let declined = self.is_barred(order, &grab.worker, Bar::Declined);
        let is_barred = Bar::Had.applies(&self.settings);
        let mut past = |key: Option<Text>| {
            let Some(key) = key else { return Ok(None) };
            let note = Return { order: grab.order.clone(), worker: grab.worker.clone(), key };
            self.find_return(&note)?.map(|claim| self.claim(claim)).transpose()
        };
        let (had, keyed) = (past(is_barred.then(|| Bar::Had.key())), past(grab.key.clone()));
        if declined? {
            return Err(Refusal::Ineligible(Condition::Declined).into());
        }
        // Data format 1 also noted claims that only waited.
        if had?.is_some_and(|claim| claim.confirmed_at.is_some()) {
            return Err(Refusal::AlreadyHad.into());
        }
        keyed?.map_or(Ok(()), |claim| Err(Refusal::ClaimEnded(claim.into()).into()))
    }

    fn grant(&mut self, order: &mut Order, grab: &Grab, mut claim: Claim) -> Step<Claim> {
        // A reservation that is drained after the expiry has no rivals left to wait for.
        let in_time = order.terms.expires_at.is_none_or(|at| self.now < at);
        let draw = order.terms.draw(&self.settings).filter(|_| in_time);
        let line = if order.state.free() < claim.quantity {
            Line::Waitlist
        } else if self.enter_draw(order, draw, &mut claim) {
            Line::Draw
        } else {
            return self.confirm(order, claim);
        };
        let (since, wait, profile) = (self.next_seq(), grab.wait, grab.profile.clone());
        let claim = self.enqueue(order, claim, Place { line, since, wait, profile })?;
        // The slots that were too few for it are now kept for it.
        self.promote(order).map(|()| claim)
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
