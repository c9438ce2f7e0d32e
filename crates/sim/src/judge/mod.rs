//! Holds a run to the promises. [`Replay`] judges the log itself; this judges what clients were
//! told against it, and the state that the servers were left in.

mod history;
mod past;

use std::collections::BTreeMap;

use grabd_core::{
    Claim, ClaimId, ClaimStatus, Command, Commit, Condition, Grab, Line, Order, OrderStatus,
    Outcome, Pool, PoolId, Refusal, Review, Settings, Time, Wave, Worker, rules,
};
use grabd_engine::Error;
use grabd_gate::Values;
use grabd_ledger::schema::{CLAIMS, ORDERS, POOLS, REVIEWS, WORKERS};
pub use history::{Exchange, History};

use self::past::{Past, Span};
use crate::replay::{Breach, Replay};
use crate::require;
use crate::world::{Setup, World};

/// How far an answer may be behind a change made through another node.
const STALE_MS: i64 = 250;
/// How far a node's idea of the time may be from the database's, over the simulation's wires.
const SKEW_MS: i64 = 10;
const GRAB_TIMEOUT_MS: u64 = 2000;

pub fn history(history: &History) -> Result<(), Breach> {
    for (pool, log) in &history.logs {
        replay(log)?;
        let judge = Judge { history, past: Past::new(log) };
        for (number, exchange) in
            history.exchanges.iter().enumerate().filter(|it| it.1.pool == *pool)
        {
            judge.exchange(number, exchange).map_err(|breach| format!("#{number}: {breach}"))?;
        }
    }
    require!(history.alarms.is_empty(), "an audit found {:?}", history.alarms);
    Ok(())
}

fn replay(log: &[(Time, Commit)]) -> Result<Replay, Breach> {
    let mut replay = Replay::default();
    log.iter().try_for_each(|(_, commit)| replay.apply(commit)).map(|()| replay)
}

/// The log is sound, and the rows are what it made them.
pub fn ledger(world: &World, pool: &PoolId) -> Result<(), Breach> {
    let rows = &world.database;
    let (orders, claims, workers): (Vec<Order>, Vec<Claim>, Vec<Worker>) =
        (rows.rows(&ORDERS, pool), rows.rows(&CLAIMS, pool), rows.rows(&WORKERS, pool));
    replay(&rows.log(pool))?.compare(orders.iter(), claims.iter(), workers.iter())
}

/// With no operator's help, the queue is empty, the gate is right and no timer is overdue.
pub fn recovery(world: &World, pool: &PoolId) -> Result<(), Breach> {
    let (rows, long_ago) = (&world.database, Time(world.clock.now().0 - STALE_MS));
    let orders: Vec<Order> = rows.rows(&ORDERS, pool);
    let is_overdue = |order: &&Order| {
        order.state.draw_is_closed(long_ago)
            || order.due(long_ago).is_some_and(|due| due <= long_ago)
    };
    let overdue = orders.iter().find(is_overdue);
    require!(overdue.is_none(), "a timer never fired for {overdue:?}");
    let is_unannounced = |Order { state, .. }: &&Order| {
        state.stage() == OrderStatus::Completed && state.ending.is_none() && state.window.is_none()
    };
    let silent = orders.iter().find(is_unannounced);
    require!(silent.is_none(), "no event says that {silent:?} is completed");
    let overdue = rows.rows::<Review>(&REVIEWS, pool).into_iter().find(|it| it.due <= long_ago);
    require!(overdue.is_none(), "a timer never fired for {overdue:?}");
    let head = rows.rows::<Pool>(&POOLS, pool).pop().ok_or("the pool is gone")?;
    // A timer's commit may be on its way to the gate.
    if world.setup != Setup::Gated || head.at > long_ago {
        return Ok(());
    }
    let (queued, position) = (world.gate.entries(pool), world.gate.position(pool));
    require!(queued.is_empty(), "nobody drains {queued:?}");
    require!(position == Some(head.position), "the gate is left at {position:?} in {head:?}");
    let mut values = Values::default();
    values.pool(&head.settings, head.rev);
    orders.iter().for_each(|order| values.order(&order.state, Some(&order.terms)));
    rows.rows(&WORKERS, pool).iter().for_each(|worker| values.worker(worker));
    let due: BTreeMap<_, _> =
        values.fields.into_iter().filter_map(|it| Some((it.0, it.1?))).collect();
    let found = world.gate.fields(pool);
    require!(found == due, "the gate holds {found:?} in place of {due:?}");
    Ok(())
}

struct Judge<'a> {
    history: &'a History,
    past: Past,
}

impl Judge<'_> {
    fn exchange(&self, number: usize, exchange: &Exchange) -> Result<(), Breach> {
        let (history, past, sent) = (self.history, &self.past, exchange.sent);
        let made = past.made.get(&number).map_or(&[][..], Vec::as_slice);
        let grabs = match &exchange.command {
            Command::Grab { grab, .. } => vec![grab],
            Command::Cart(cart) => cart.0.iter().map(|item| &item.1).collect(),
            _ => Vec::new(),
        };
        require!(made.len() <= grabs.len().max(1), "one request made the claims {made:?}");
        if matches!(exchange.command, Command::Cart(_)) {
            self.is_whole(&grabs, made)?;
        }
        let crashed = history.crashed.contains(&exchange.node);
        let Some((answered, result)) = &exchange.answer else {
            require!(crashed, "it was never answered");
            return Ok(());
        };
        let (start, end) = (past.head(Time(sent.0 - 1)), past.head(*answered));
        match result {
            Ok(Outcome::Claim(claim)) if claim.status == ClaimStatus::Pending => {
                let decided = past.claims.during(&claim.id, &(u64::MAX..=u64::MAX))[0].is_some();
                let excused = crashed && history.last_loss >= Some(sent);
                require!(decided || excused, "{claim:?} never got a verdict");
            }
            Ok(Outcome::Claim(claim)) => {
                let states = past.claims.during(&claim.id, &(start..=end));
                require!(states.contains(&Some(claim)), "the ledger did not then have {claim:?}");
            }
            Ok(Outcome::Cart(Ok(claims))) => {
                let known = |claim: &Claim| {
                    past.claims.during(&claim.id, &(start..=end)).contains(&Some(claim))
                };
                require!(
                    claims.iter().all(|it| it.slot.is_some() && known(it)),
                    "the ledger did not then have {claims:?}"
                );
                require!(claims.len() == grabs.len(), "half a cart: {claims:?}");
            }
            Ok(Outcome::Cart(Err(_))) => {
                require!(made.is_empty(), "a refused cart left {made:?}");
            }
            Ok(Outcome::Order(order, _)) => {
                let states = past.orders.during(&order.state.id, &(start..=end));
                let known = states.iter().flatten().any(|it| it.state.seq == order.state.seq);
                require!(known, "the ledger did not then have {order:?}");
            }
            Ok(_) => {}
            // `overloaded` says that nothing was done, so it is a refusal too.
            Err(error @ (Error::Refused(_) | Error::Overloaded)) => {
                let shed = *error == Error::Overloaded;
                require!(!(shed && self.is_calm(sent)), "it was shed long after the last fault");
                let later =
                    made.iter().flat_map(|claim| past.claims.during(claim, &(end..=u64::MAX)));
                let granted = later.flatten().find(|claim| claim.status.is_seated());
                require!(granted.is_none(), "it was refused, and yet became {granted:?}");
            }
            Err(Error::Unavailable) => {
                require!(!self.is_calm(sent), "it failed long after the last fault");
            }
            Err(error) => return Err(format!("it failed with {error:?}")),
        }

        if grabs.is_empty() {
            return Ok(());
        }
        require!(answered.ms_since(sent) <= GRAB_TIMEOUT_MS, "a grab was kept waiting");
        let mut fresh = past.head(Time(sent.0 - STALE_MS - 1));
        // The gate answers for a node that has lost touch with the ledger, and may be stale too.
        let from_gate = match result {
            Ok(Outcome::Claim(claim)) => claim.status == ClaimStatus::Pending,
            result => {
                matches!(result, Err(Error::Refused(Refusal::Taken { .. } | Refusal::AtCapacity)))
            }
        };
        let mut told = self.told(exchange);
        if history.gated && from_gate && !self.is_calm(sent) {
            fresh = fresh.min(exchange.known);
            // A node that has dropped the pool from its memory has forgotten what it said of it.
            told = if exchange.known == 0 { 0 } else { told };
        }
        let span = fresh.max(told)..=end;
        let times = [Time(sent.0 - SKEW_MS), Time(answered.0 + SKEW_MS)];
        let (claims, refused) = match result {
            Ok(Outcome::Claim(claim)) => (std::slice::from_ref(claim), None),
            Ok(Outcome::Cart(Ok(claims))) => (&claims[..], None),
            Ok(Outcome::Cart(Err(item))) => (&[][..], Some((&item.order, &item.refusal))),
            Err(Error::Refused(refusal)) => (&[][..], Some((&grabs[0].order, refusal))),
            _ => return Ok(()),
        };
        for (claim, grab) in claims.iter().zip(&grabs) {
            require!(
                (&claim.order, &claim.worker) == (&grab.order, &grab.worker),
                "it got another's claim"
            );
            let seat = self.repeated(grab, &span);
            require!(
                seat.is_none_or(|seat| seat == claim.id),
                "the holder of {seat:?} got {claim:?}"
            );
        }
        let Some((order, refusal)) = refused else { return Ok(()) };
        let grab =
            grabs.iter().find(|it| it.order == *order).ok_or("the refusal names another order")?;
        let is_cart = matches!(exchange.command, Command::Cart(_));
        if let Some(seat) = self.repeated(grab, &span) {
            // A cart takes no waiting claim for its own, nor that of another purchase.
            let is_other = matches!(
                refusal,
                Refusal::OverLimit { .. } | Refusal::NotConfirmed | Refusal::Invalid(_)
            );
            require!(is_cart && is_other, "the holder of {seat:?} was refused as {refusal:?}");
        } else {
            let is_true = self.is_true(refusal, grab, &span, times)
                || is_cart && self.is_true_of_cart(refusal, grab, &span)
                || made.iter().any(|claim| self.lost_its_draw(claim, refusal, &span));
            require!(is_true, "{refusal:?} was not true in {span:?}");
        }
        Ok(())
    }

    /// A grab that entered a draw, and is run again after it, hears the draw's verdict.
    fn lost_its_draw(&self, claim: &ClaimId, refusal: &Refusal, span: &Span) -> bool {
        let states = self.past.claims.during(claim, span);
        let has = |test: &dyn Fn(&Claim) -> bool| states.iter().flatten().any(|it| test(it));
        has(&|it| it.line() == Some(Line::Draw))
            && has(&|it| it.reason.as_deref() == Some(refusal.code()))
    }

    /// A cart that made any claim held all its orders when it had made the last.
    fn is_whole(&self, grabs: &[&Grab], made: &[ClaimId]) -> Result<(), Breach> {
        let born = |id| self.past.claims.during(id, &(0..=u64::MAX))[1].map_or(0, |it| it.seq);
        let Some(last) = made.iter().map(born).max() else { return Ok(()) };
        for grab in grabs {
            let seats =
                self.past.seats.during(&(grab.order.clone(), grab.worker.clone()), &(last..=last));
            let holds = |claim: &Claim| claim.slot.is_some() && claim.quantity >= grab.quantity;
            require!(
                seats[0].is_some_and(|seats| seats.iter().any(holds)),
                "half a cart: it lacks {}",
                grab.order
            );
        }
        Ok(())
    }

    /// The claim that a grab repeats, if that was the same throughout the span.
    fn repeated(&self, grab: &Grab, span: &Span) -> Option<ClaimId> {
        let orders = self.past.orders.during(&grab.order, span);
        let buys_again =
            grab.key.is_some() && orders.iter().flatten().any(|it| it.terms.sells_again());
        let seats = self.past.seats.during(&(grab.order.clone(), grab.worker.clone()), span);
        let mut repeated = seats.into_iter().map(|seats| {
            let seats = seats?.iter();
            let same = seats.clone().filter(|it| it.key == grab.key).map(|it| it.id).min();
            same.or(seats.map(|it| it.id).min().filter(|_| !buys_again))
        });
        repeated.next()?.filter(|first| repeated.all(|later| later == Some(*first)))
    }

    /// Whether the reason may lie in the cart's earlier items, or in what only a cart is refused for.
    fn is_true_of_cart(&self, refusal: &Refusal, grab: &Grab, span: &Span) -> bool {
        let (settings, workers) =
            (self.past.settings.during(&(), span), self.past.workers.during(&grab.worker, span));
        let pool = |test: &dyn Fn(&Settings) -> bool| settings.iter().flatten().any(|it| test(it));
        let seats = self.past.seats.during(&(grab.order.clone(), grab.worker.clone()), span);
        let is_seated = seats.iter().flatten().any(|it| !it.is_empty());
        match refusal {
            Refusal::AtCapacity => {
                pool(&|it| it.max_active.is_some())
                    || workers.iter().flatten().any(|it| it.max_active.is_some())
            }
            Refusal::OverLimit { .. } => is_seated || pool(&|it| it.quota.is_some()),
            Refusal::NotConfirmed => is_seated,
            Refusal::Invalid(_) => {
                let orders = self.past.orders.during(&grab.order, span);
                orders.iter().flatten().any(|order| pool(&|it| !rules::is_first_come(it, order)))
            }
            _ => false,
        }
    }

    fn is_calm(&self, at: Time) -> bool {
        self.history.calm_from.is_some_and(|calm| calm <= at)
    }

    /// The latest event that the exchange's node had told any client of when it began.
    fn told(&self, exchange: &Exchange) -> u64 {
        let same = |it: &&Exchange| it.node == exchange.node && it.pool == exchange.pool;
        let seq = |it: &Exchange| match it
            .answer
            .as_ref()
            .filter(|it| it.0 < exchange.sent)?
            .1
            .as_ref()
            .ok()?
        {
            Outcome::Claim(claim) => Some(claim.seq),
            Outcome::Cart(Ok(claims)) => claims.iter().map(|claim| claim.seq).max(),
            Outcome::Order(order, _) => Some(order.state.seq),
            Outcome::Published(orders) => orders.iter().map(|it| it.0.state.seq).max(),
            Outcome::Pool { pool, .. } => Some(pool.position.seq),
            _ => None,
        };
        self.history.exchanges.iter().filter(same).filter_map(seq).max().unwrap_or(0)
    }

    /// Whether its reason held at some moment of the span.
    fn is_true(&self, refusal: &Refusal, grab: &Grab, span: &Span, times: [Time; 2]) -> bool {
        let past = &self.past;
        let orders = past.orders.during(&grab.order, span);
        let order = |test: &dyn Fn(&Order) -> bool| orders.iter().flatten().any(|it| test(it));
        let workers = past.workers.during(&grab.worker, span);
        let settings = past.settings.during(&(), span);
        // Reservations count toward these, and only a calm gate is known to have none.
        let may_be_reserved = self.history.gated && !self.is_calm(times[1]);
        match refusal {
            Refusal::NotFound(_) => orders[0].is_none(),
            Refusal::Taken { .. } => {
                may_be_reserved || order(&|it| it.state.free() < grab.quantity)
            }
            Refusal::Changed { rev, .. } => {
                grab.if_rev != Some(*rev) && order(&|it| it.state.rev == *rev)
            }
            Refusal::OverLimit { .. } => {
                let seats = past.seats.during(&(grab.order.clone(), grab.worker.clone()), span);
                let has = seats
                    .iter()
                    .map(|it| it.map_or(0, |it| it.iter().map(|it| it.quantity).sum()))
                    .max();
                let has_entered = seats
                    .iter()
                    .flatten()
                    .flat_map(|it| *it)
                    .any(|it| it.line() == Some(Line::Draw));
                let unseen = Worker::new(grab.worker.clone());
                let is_over = |pool| {
                    workers.iter().any(|it| {
                        it.unwrap_or(&unseen).check_quota(pool, grab.quantity, times[0]).is_err()
                    })
                };
                has_entered
                    || order(&|it| has.unwrap_or(0) + grab.quantity > it.terms.max_per_worker)
                    || settings.iter().flatten().any(|pool| is_over(pool))
            }
            Refusal::AtCapacity => {
                let unseen = Worker::new(grab.worker.clone());
                let capped = |pool| {
                    order(&|order| {
                        workers
                            .iter()
                            .any(|it| !it.unwrap_or(&unseen).has_room(pool, order.terms.weight))
                    })
                };
                may_be_reserved || settings.iter().flatten().any(|pool| capped(pool))
            }
            Refusal::Cancelled => order(&|it| it.state.is_cancelled()),
            Refusal::Expired => order(&|it| it.status(times[1]) == OrderStatus::Expired),
            Refusal::Paused => {
                settings.iter().flatten().any(|pool| order(&|it| pool.pauses(&it.terms.labels)))
            }
            Refusal::Blocked { .. } => workers.iter().flatten().any(|it| it.is_blocked(times[0])),
            Refusal::NotOpenYet { retry_at } => times[0] < *retry_at,
            Refusal::Ineligible(Condition::Declined) => {
                past.declines.during(&(grab.order.clone(), grab.worker.clone()), span).last()
                    == Some(&Some(&()))
            }
            Refusal::Ineligible(Condition::Pick) => settings.iter().flatten().any(|pool| {
                let has_turn = |order: &Order| {
                    order.state.turns().iter().any(|it| it.admits(&grab.worker, times[1]))
                };
                order(&|it| it.terms.waves(pool).iter().any(Wave::chooses) && !has_turn(it))
            }),
            Refusal::Ineligible(_) => {
                order(&|it| it.terms.workers.is_some() || !it.terms.tags.is_empty())
            }
            Refusal::AlreadyHad => {
                let ever = past
                    .seats
                    .during(&(grab.order.clone(), grab.worker.clone()), &(0..=*span.end()));
                ever.iter().flatten().flat_map(|it| *it).any(|claim| claim.slot.is_some())
            }
            // Only a used key brings up a claim that had ended before the request.
            Refusal::ClaimEnded(claim) => {
                claim.seq > *span.start() || grab.key.is_some() && claim.key == grab.key
            }
            _ => false,
        }
    }
}
