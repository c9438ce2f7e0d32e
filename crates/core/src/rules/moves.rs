//! The only ways in which a claim changes status. Each keeps the order's counts, the worker's
//! count and the event log in step with it.

use super::draft::{Draft, Step, Stop};
use crate::{
    Claim, ClaimStatus, Ending, Event, EventKind, Line, Order, OrderStatus, Place, Return, Text,
    Worker,
};

impl Draft<'_> {
    /// Writes the order, and an event about it.
    pub fn record_order(&mut self, kind: EventKind, order: &mut Order) -> &mut Event {
        let holds = match order.state.ending {
            Some(Ending::Completed) => order.status(self.now) == OrderStatus::Completed,
            Some(Ending::Expired) => order.status(self.now) == OrderStatus::Expired,
            Some(Ending::Cancelled) | None => true,
        };
        if !holds {
            order.state.ending = None;
        }
        let previous = std::mem::replace(&mut order.state.seq, self.next_seq());
        self.put_order(order);
        let event = self.emit(kind);
        (event.order, event.previous) = (Some(order.state.clone()), previous);
        event
    }

    /// Writes the order, the claim and perhaps its worker, and an event about them.
    pub fn record_claim(
        &mut self,
        kind: EventKind,
        order: &mut Order,
        mut claim: Claim,
        worker: Option<Worker>,
    ) -> Claim {
        claim.seq = self.next_seq();
        self.put_claim(&claim);
        if let Some(worker) = &worker {
            self.put_worker(worker);
        }
        let event = self.record_order(kind, order);
        (event.claim, event.worker) = (Some(claim.clone()), worker);
        claim
    }

    /// Gives a pending or waiting claim a slot. The caller has checked that one is free.
    pub fn confirm(&mut self, order: &mut Order, mut claim: Claim) -> Step<Claim> {
        let mut worker = self.worker(&claim.worker)?;
        let state = &mut order.state;
        claim.slot = Some(if state.numbered > state.held {
            self.pop_free_slot(&state.id)?
        } else {
            state.numbered += 1;
            state.numbered - 1
        });
        state.held += 1;
        worker.active += 1;
        self.leave_line(order, &mut claim)?;
        claim.status = ClaimStatus::Confirmed;
        claim.confirmed_at = Some(self.now);
        claim.hold_until = order.terms.hold_ms(&self.settings).map(|ms| self.now.plus_ms(ms));
        self.put_seat(&claim);
        Ok(self.record_claim(EventKind::ClaimConfirmed, order, claim, Some(worker)))
    }

    /// Puts a pending claim in a line, or moves a waiting one to another.
    pub fn enqueue(&mut self, order: &mut Order, mut claim: Claim, place: Place) -> Step<Claim> {
        self.leave_line(order, &mut claim)?;
        *line_count(order, place.line) += 1;
        claim.status = ClaimStatus::Waiting;
        claim.place = Some(place.into());
        self.put_seat(&claim);
        Ok(self.record_claim(EventKind::ClaimWaiting, order, claim, None))
    }

    /// Takes a claim to any status that is not live.
    pub fn end(
        &mut self,
        order: &mut Order,
        mut claim: Claim,
        status: ClaimStatus,
        reason: Option<Text>,
    ) -> Step<Claim> {
        let was = std::mem::replace(&mut claim.status, status);
        let mut worker = None;
        if was == ClaimStatus::Confirmed {
            let worker = worker.insert(self.worker(&claim.worker)?);
            let was_at_capacity = worker.is_at_capacity(&self.settings);
            lower(&mut worker.active)?;
            if was_at_capacity && !worker.is_at_capacity(&self.settings) {
                self.freed_workers.push(worker.id.clone());
            }
        }
        if was == ClaimStatus::Completed {
            lower(&mut order.state.completed)?;
        }
        if status == ClaimStatus::Completed {
            order.state.completed += 1;
        } else if let Some(slot) = claim.slot.take() {
            self.free_slot(order, slot)?;
        }
        self.leave_line(order, &mut claim)?;
        (claim.hold_until, claim.ended_at, claim.reason) = (None, Some(self.now), reason);
        // A pending claim never had the seat: another claim of its worker's may be in it.
        if was != ClaimStatus::Pending {
            self.put_seat(&claim);
        }
        if status.is_return() && !order.state.is_cancelled() {
            order.state.returns += 1;
            for key in std::iter::once(Text::default()).chain(claim.key.clone()) {
                let (order, worker) = (claim.order.clone(), claim.worker.clone());
                self.put_return(Return { order, worker, key }, claim.id);
            }
        }
        Ok(self.record_claim(EventKind::entering(status), order, claim, worker))
    }

    pub fn reject(&mut self, order: &mut Order, claim: Claim, reason: &'static str) -> Step<Claim> {
        self.end(order, claim, ClaimStatus::Rejected, Some(Text::new_static(reason)))
    }

    /// Rejects a pending claim whose order is missing, or must not be read.
    pub fn reject_alone(&mut self, mut claim: Claim, reason: &'static str) -> Claim {
        (claim.status, claim.reason) = (ClaimStatus::Rejected, Some(Text::new_static(reason)));
        (claim.seq, claim.ended_at) = (self.next_seq(), Some(self.now));
        self.put_claim(&claim);
        self.emit(EventKind::ClaimRejected).claim = Some(claim.clone());
        claim
    }

    fn leave_line(&mut self, order: &mut Order, claim: &mut Claim) -> Step {
        let Some(place) = claim.place.take() else { return Ok(()) };
        lower(line_count(order, place.line))?;
        if place.line == Line::Waitlist {
            self.put_skip(place.since, None);
        }
        // A draw without entrants would close with no event to tell caches so.
        if order.state.entrants == 0 {
            order.state.window = None;
        }
        Ok(())
    }

    fn free_slot(&mut self, order: &mut Order, slot: u32) -> Step {
        let state = &mut order.state;
        if slot + 1 == state.numbered {
            state.numbered = slot;
        } else if !state.is_cancelled() {
            self.push_free_slot(&state.id, slot);
        }
        lower(&mut state.held)
    }
}

fn line_count(order: &mut Order, line: Line) -> &mut u32 {
    match line {
        Line::Draw => &mut order.state.entrants,
        Line::Waitlist => &mut order.state.waiting,
    }
}

fn lower(count: &mut u32) -> Step {
    *count = count.checked_sub(1).ok_or(Stop::Corrupt("a count is lower than its claims"))?;
    Ok(())
}
