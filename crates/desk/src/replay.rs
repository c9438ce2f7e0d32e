//! Judges a pool's event log by counting afresh, with none of the rules' code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use grabd_core::ClaimStatus::{Completed, Confirmed, Lapsed, Rejected, Released, Revoked, Waiting};
use grabd_core::limits::CLOCK_SLACK_MS;
use grabd_core::{
    Claim, ClaimId, Commit, Ending, Event, EventKind, Order, OrderId, OrderState, Position,
    Settings, Time, Worker, WorkerId,
};

/// A broken promise.
pub type Breach = String;

/// Ends the function with a [`Breach`] unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

/// The pool as its events tell it.
#[derive(Clone, Default)]
pub struct Replay {
    pub position: Position,
    pub settings: Arc<Settings>,
    pub orders: BTreeMap<OrderId, Order>,
    pub claims: BTreeMap<ClaimId, Claim>,
    pub workers: BTreeMap<WorkerId, Worker>,
    at: Time,
    tallies: BTreeMap<OrderId, Tally>,
    /// For each worker that has won under a quota: the period of its last such win, and its wins in that period.
    counted: BTreeMap<WorkerId, (Option<[Time; 2]>, Vec<ClaimId>)>,
}

#[derive(Clone, Default)]
struct Tally {
    slots: BTreeMap<u32, ClaimId>,
    seats: BTreeMap<(WorkerId, u32), ClaimId>,
    /// The slots that each worker holds.
    held: BTreeMap<WorkerId, u32>,
    completed: u32,
    declined: BTreeSet<WorkerId>,
    was_reported: bool,
}

impl Replay {
    pub fn apply(&mut self, commit: &Commit) -> Result<(), Breach> {
        require!(commit.from == self.position, "{:?} follows {:?}", commit.from, self.position);
        // Only a clock that was far ahead makes it step back.
        let back = self.at.ms_since(commit.at);
        require!(
            back == 0 || back > CLOCK_SLACK_MS,
            "time ran backwards at event {}",
            commit.to.seq
        );
        self.at = commit.at;
        for event in &commit.events {
            self.position.seq += 1;
            require!(event.seq == self.position.seq, "there is a gap before {event:?}");
            self.event(event).map_err(|breach| format!("{breach}: {event:?}"))?;
        }
        require!(commit.to.seq == self.position.seq, "{:?} is not its last event", commit.to);
        self.position = commit.to;
        Ok(())
    }

    fn event(&mut self, event: &Event) -> Result<(), Breach> {
        if let Some(settings) = &event.settings {
            self.settings = settings.clone();
        }
        let mut active = None;
        if let Some(claim) = &event.claim {
            require!(claim.seq == event.seq, "a claim does not carry its event's number");
            active = Some(self.claim(claim)?);
        }
        if let Some(worker) = &event.worker {
            let known = self.workers.get(&worker.id).map_or(0, |it| it.active);
            require!(worker.active == active.unwrap_or(known), "a worker is miscounted");
            self.workers.insert(worker.id.clone(), worker.clone());
        } else if let Some(claim) = &event.claim {
            let known = self.workers.get(&claim.worker).map_or(0, |it| it.active);
            require!(active == Some(known), "a worker changed with no word of it");
        }
        if let Some(state) = event.order.as_ref().filter(|_| event.claim.is_none()) {
            self.offering(event, state)?;
        }
        event.order.as_ref().map_or(Ok(()), |state| self.order(state, event))
    }

    /// Judges an offer, a decline or a report against the order as it was before.
    fn offering(&mut self, event: &Event, state: &OrderState) -> Result<(), Breach> {
        let tally = self.tallies.entry(state.id.clone()).or_default();
        match (event.kind, self.orders.get(&state.id)) {
            (EventKind::OrderDeclined, _) => {
                require!(tally.declined.insert(event.workers[0].clone()), "it was declined twice");
            }
            (EventKind::OrderUnclaimed, _) => {
                require!(
                    state.free() > 0 && !std::mem::replace(&mut tally.was_reported, true),
                    "a false report"
                );
            }
            (EventKind::OrderOffered, Some(order)) => {
                require!(state.free() > 0 && !event.workers.is_empty(), "an empty offer");
                for id in &event.workers {
                    let worker =
                        self.workers.get(id).cloned().unwrap_or_else(|| Worker::new(id.clone()));
                    let cap = worker.max_active.or(self.settings.max_active).unwrap_or(u32::MAX);
                    require!(
                        worker.active + order.terms.weight <= cap && !worker.is_blocked(self.at),
                        "{id} was busy"
                    );
                    let was_picked =
                        order.state.turns().iter().any(|turn| turn.workers.contains(id));
                    require!(!was_picked && !tally.declined.contains(id), "{id} was asked before");
                }
            }
            // An order that is put off may be reported again.
            _ => tally.was_reported &= state.was_checked,
        }
        Ok(())
    }

    /// Gives the weight of the confirmed claims that its worker now has.
    fn claim(&mut self, claim: &Claim) -> Result<u32, Breach> {
        let old = self.claims.insert(claim.id, claim.clone());
        let was = old.as_ref().map(|old| old.status);
        let legal = matches!(
            (was, claim.status),
            (None, Waiting | Confirmed | Rejected)
                | (Some(Waiting), Waiting | Confirmed | Rejected | Released | Revoked)
                | (Some(Confirmed), Confirmed | Completed | Released | Lapsed | Revoked)
                | (Some(Completed), Completed | Revoked)
        );
        require!(legal, "a claim cannot go there from {was:?}");
        let tally = self.tallies.entry(claim.order.clone()).or_default();
        if let Some(old) = &old {
            require!((&old.order, &old.worker) == (&claim.order, &claim.worker), "it was reused");
            let run_out = old.hold_until.is_some_and(|until| until <= self.at);
            require!(claim.status != Lapsed || run_out, "a hold lapsed early");
            old.slot.and_then(|slot| tally.slots.remove(&slot));
            require!(
                claim.quantity <= old.quantity || old.slot.is_none(),
                "a holder's quantity grew"
            );
            tally.seats.remove(&(old.worker.clone(), old.seat));
            *tally.held.entry(old.worker.clone()).or_default() -=
                old.slot.map_or(0, |_| old.quantity);
            tally.completed -= old.quantity * u32::from(old.status == Completed);
        }
        let holds = matches!(claim.status, Confirmed | Completed);
        require!(claim.slot.is_some() == holds, "only a holder has a slot");
        let rival = claim.slot.and_then(|slot| tally.slots.insert(slot, claim.id));
        require!(rival.is_none(), "double grant: {rival:?} has that slot");
        if holds || claim.status == Waiting {
            let other = tally.seats.insert((claim.worker.clone(), claim.seat), claim.id);
            require!(other.is_none(), "double grant: the worker already has {other:?}");
        }
        require!(claim.quantity > 0, "a claim is for nothing");
        tally.completed += claim.quantity * u32::from(claim.status == Completed);
        let has = tally.held.entry(claim.worker.clone()).or_default();
        *has += claim.quantity * u32::from(holds);
        let (has, has_declined) = (*has, tally.declined.contains(&claim.worker));

        let worker = self.workers.get(&claim.worker);
        let active = worker.map_or(0, |it| it.active)
            + claim.weight * u32::from(claim.status == Confirmed)
            - claim.weight * u32::from(was == Some(Confirmed));
        if claim.status == Confirmed && was != Some(Confirmed) {
            let cap = worker.and_then(|it| it.max_active).or(self.settings.max_active);
            require!(
                claim.forced || cap.is_none_or(|cap| active <= cap),
                "double grant: past a cap of {cap:?}"
            );
            require!(
                claim.forced || !has_declined,
                "it was granted to a worker who had declined it"
            );
            let blocked = worker.is_some_and(|it| it.is_blocked(self.at));
            require!(claim.assigned || !blocked, "a blocked worker won");
            let ending = self.orders.get(&claim.order).map(|order| order.state.ending);
            require!(ending.is_some_and(|it| it != Some(Ending::Cancelled)), "nothing to grant");
            let most = self.orders[&claim.order].terms.max_per_worker;
            require!(
                claim.weight == self.orders[&claim.order].terms.weight,
                "a claim has not its order's weight"
            );
            require!(has <= most, "double grant: {has} slots for one worker, of at most {most}");
            self.count_toward_quota(claim)?;
        }
        Ok(active)
    }

    fn count_toward_quota(&mut self, claim: &Claim) -> Result<(), Breach> {
        let Some(quota) = &self.settings.quota else { return Ok(()) };
        let (period, wins) = self.counted.entry(claim.worker.clone()).or_default();
        if std::mem::replace(period, quota.period(self.at)) != *period {
            wins.clear();
        }
        wins.push(claim.id);
        let held = wins.iter().map(|id| &self.claims[id]).filter(|it| it.slot.is_some());
        let granted: u32 = held.map(|it| it.quantity).sum();
        require!(
            claim.forced || granted <= quota.max,
            "double grant: {granted} slots under a quota of {}",
            quota.max
        );
        Ok(())
    }

    fn order(&mut self, state: &OrderState, event: &Event) -> Result<(), Breach> {
        let old = self.orders.get(&state.id);
        require!(state.seq == event.seq, "an order does not carry its event's number");
        require!(event.previous == old.map_or(0, |it| it.state.seq), "its chain is broken");
        let revived = old.is_some_and(|it| it.state.is_cancelled()) && !state.is_cancelled();
        require!(!revived, "a cancel was undone");
        let tally = self.tallies.entry(state.id.clone()).or_default();
        let (holders, seated) = (tally.slots.len() as u32, tally.seats.len() as u32);
        let held: u32 = tally.held.values().sum();
        require!(held + state.retired <= state.slots, "double grant: {held} slots are held");
        require!(
            old.is_none_or(|it| it.state.retired <= state.retired),
            "a retired slot came back"
        );
        let taken = |state: &OrderState| state.held + state.retired;
        require!(
            old.is_none_or(
                |it| it.state.retired == state.retired || taken(&it.state) == taken(state)
            ),
            "a slot was retired that no claim gave back"
        );
        let further = tally.seats.keys().filter(|seat| seat.1 > 0).count() as u32;
        let counts = (state.held, state.holders(), state.completed, state.seated(), state.further);
        require!(
            counts == (held, holders, tally.completed, seated, further),
            "an order is miscounted"
        );
        let terms = event.terms.clone().or(old.map(|it| it.terms.clone()));
        let terms = terms.ok_or("an order was never published")?;
        self.orders.insert(state.id.clone(), Order { state: state.clone(), terms });
        Ok(())
    }

    /// Every change is an event: the rows, in key order, must be just what the log made them.
    pub fn compare<'a>(
        &self,
        orders: impl Iterator<Item = &'a Order>,
        claims: impl Iterator<Item = &'a Claim>,
        workers: impl Iterator<Item = &'a Worker>,
    ) -> Result<(), Breach> {
        // How far a sweep has come is a timer's own note.
        let public = |order: &Order| Order {
            state: OrderState { swept: 0, ..order.state.clone() },
            terms: order.terms.clone(),
        };
        let rows: Vec<Order> = orders.map(public).collect();
        let told: Vec<Order> = self.orders.values().map(public).collect();
        require!(rows == told, "the orders are {rows:?}, and their events say {told:?}");
        require!(claims.eq(self.claims.values()), "the claims differ from their events");
        require!(workers.eq(self.workers.values()), "the workers differ from their events");
        Ok(())
    }
}
