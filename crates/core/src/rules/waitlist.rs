//! Giving free slots to a waitlist. A waiter who cannot have one yet is passed over, and is looked
//! at again by whatever removes its obstacle.

use super::draft::{Draft, Step, Stop};
use super::screen::eligible;
use crate::{Claim, Line, Need, Order, OrderStatus, Refusal, Review, Skip, Time, WorkerId};

impl Draft<'_> {
    /// The order's waiting claims, first come first.
    pub fn waiting(&mut self, order: &Order) -> Step<Vec<Claim>> {
        if order.state.waiting + order.state.entrants == 0 {
            return Ok(Vec::new());
        }
        let mut claims = self.scan(&order.state.id, Need::Line(order.state.id.clone()))?;
        claims.retain(|claim| claim.place.is_some());
        claims.sort_by_key(|claim| claim.place.as_ref().map(|place| place.since));
        Ok(claims)
    }

    /// Whether the order has both a free slot and a waitlist.
    fn can_promote(&self, order: &Order) -> bool {
        order.state.waiting > 0
            && matches!(order.status(self.now), OrderStatus::Open | OrderStatus::Scheduled)
    }

    /// Gives the order's free slots to the first waiters who can have them, and notes the others.
    pub fn promote(&mut self, order: &mut Order) -> Step {
        if !self.can_promote(order) {
            return Ok(());
        }
        let mut waitlist = self.waiting(order)?;
        waitlist.retain(|claim| claim.line() == Some(Line::Waitlist));
        self.load_workers(&waitlist)?;
        let mut passed_over = Vec::new();
        for claim in waitlist {
            match self.obstacle(order, &claim)? {
                None => drop(self.confirm(order, claim)?),
                Some(obstacle) => passed_over.push((claim, obstacle)),
            }
            if order.state.free() == 0 {
                return Ok(());
            }
        }
        for (claim, obstacle) in passed_over {
            let ends_at = match obstacle {
                Refusal::NotOpenYet { retry_at } => Some(retry_at),
                Refusal::Blocked => self.worker(&claim.worker)?.blocked_until,
                _ => None,
            };
            self.review_at(ends_at, &claim.worker);
            if let Some(place) = &claim.place {
                let (since, worker, order) = (place.since, claim.worker, claim.order);
                self.put_skip(since, Some(Skip { since, worker, order }));
            }
        }
        Ok(())
    }

    /// Why a waiting claim must be passed over, if it must.
    pub fn obstacle(&mut self, order: &Order, claim: &Claim) -> Step<Option<Refusal>> {
        let worker = self.worker(&claim.worker)?;
        let place = claim.place.as_ref().ok_or(Stop::Corrupt("a waiting claim has no place"))?;
        Ok(if worker.is_blocked(self.now) {
            Some(Refusal::Blocked)
        } else if worker.is_at_capacity(&self.settings) {
            Some(Refusal::AtCapacity)
        } else {
            eligible(&self.settings, order, &claim.worker, &place.profile, self.now).err()
        })
    }

    fn review_at(&mut self, due: Option<Time>, worker: &WorkerId) {
        if let Some(due) = due {
            self.put_review(Review { due, worker: Some(worker.clone()), after: 0 }, true);
        }
    }

    /// Ends a command: each worker that it took below its cap gets the slots that it waits for.
    pub fn promote_freed_workers(&mut self) -> Step {
        let freed = std::mem::take(&mut self.freed_workers);
        all(freed, |worker| self.review(Some(&worker), 0))
    }

    pub fn tick_review(&mut self, review: &Review) -> Step {
        if review.due > self.now || !self.has_review(review)? {
            return Ok(());
        }
        self.put_review(review.clone(), false);
        self.review(review.worker.as_ref(), review.after)
    }

    /// Tries again the orders for which a worker, or anybody, was passed over, oldest wait first.
    /// It leaves to a timer those that one transaction cannot take.
    pub fn review(&mut self, worker: Option<&WorkerId>, after: u64) -> Step {
        let (skips, more) = self.skips(worker, after)?;
        if skips.is_empty() && more.is_none() || self.is_held_back(worker)? {
            return Ok(());
        }
        all(&skips, |skip| self.find_order(&skip.order).map(drop))?;

        let (mut stalled, mut rest) = (Vec::new(), more);
        for skip in skips {
            if stalled.len() == self.context.bounds.promotions {
                rest = Some(skip.since - 1);
                break;
            }
            match self.find_order(&skip.order)? {
                Some(order) if self.can_promote(&order) => stalled.push(skip),
                _ => self.put_skip(skip.since, None),
            }
        }
        let mut cut_short = None;
        all(stalled, |skip| {
            if cut_short.is_some() || self.is_held_back(worker)? {
                return Ok(());
            }
            let mut order = self.order(&skip.order)?;
            self.advance(&mut order)?;
            cut_short = self.is_full().then_some(skip.since);
            Ok(())
        })?;
        if let Some(after) = cut_short.or(rest)
            && !self.is_held_back(worker)?
        {
            self.put_review(Review { due: self.now, worker: worker.cloned(), after }, true);
        }
        Ok(())
    }

    /// Whether the worker can have no slot at all. If only until its block ends, that sets a timer.
    fn is_held_back(&mut self, worker: Option<&WorkerId>) -> Step<bool> {
        let Some(id) = worker else { return Ok(false) };
        let worker = self.worker(id)?;
        if worker.is_blocked(self.now) {
            self.review_at(worker.blocked_until, id);
            return Ok(true);
        }
        Ok(worker.is_at_capacity(&self.settings))
    }
}

/// Does each item's step, going on past those that lack rows, so that one round loads for all.
fn all<T>(items: impl IntoIterator<Item = T>, mut step: impl FnMut(T) -> Step) -> Step {
    let mut result = Ok(());
    for item in items {
        match step(item) {
            Err(Stop::Unloaded) => result = Err(Stop::Unloaded),
            other => other?,
        }
    }
    result
}
