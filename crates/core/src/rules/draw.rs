//! Entering a draw, and deciding it: seat the best until one does not fit, and tell the rest.
//!
//! A small draw is decided by whichever command first finds it closed. A large one is ranked
//! outside the pool's transactions, and comes back to them in rounds.

use std::sync::Arc;

use super::draft::{Draft, Step, all};
use super::ranking::{Ranking, ticket};
use super::screen::has_room_to_wait;
use crate::draw::hash;
use crate::{
    Claim, Deciding, Draw, DrawBy, DrawRecord, Drawn, Line, Lottery, Need, Order, Outcome, Place,
    Refusal, Round, Window,
};

impl Draft<'_> {
    /// Puts the claim on the roster of the order's draw, opening one if `draw` says so. False if there is none.
    pub fn enter_draw(&mut self, order: &mut Order, draw: Option<Draw>, claim: &mut Claim) -> bool {
        if let (None, Some(Draw { window_ms, by })) = (&order.state.window, draw) {
            let closes_at = self.now.plus_ms(window_ms);
            let closes_at = order.terms.expires_at.map_or(closes_at, |at| at.min(closes_at));
            let (secret, roster, deciding) = Default::default();
            order.state.window = Some(Window { closes_at, by, secret, roster, deciding }.into());
        }
        let Some(window) = self.window(order) else { return false };
        window.roster = hex::encode(hash(&[&window.roster, claim.worker.as_str()]));
        let entered = || Arc::new(Lottery::Entered { commitment: window.commitment() });
        claim.lottery = (window.by == DrawBy::Lottery).then(entered);
        true
    }

    /// The order's window, which from here on has a secret.
    fn window<'o>(&self, order: &'o mut Order) -> Option<&'o mut Window> {
        let window = Arc::make_mut(order.state.window.as_mut()?);
        if window.secret.is_empty() {
            let random = hash(&[
                &hex::encode(self.context.entropy),
                self.id.as_str(),
                &self.next_seq().to_string(),
            ]);
            window.secret = hex::encode(&random[..16]);
        }
        Some(window)
    }

    /// Whether one transaction cannot take all of the order's entrants. One that data format 1 left
    /// has no secret to rank by, and so is always taken whole.
    fn has_large_draw(&self, order: &Order) -> bool {
        order.state.entrants as usize > self.context.bounds.entrants
            && order.state.window.as_ref().is_some_and(|window| !window.secret.is_empty())
    }

    /// The order's entrants: all of a small draw's, and some of a large one's.
    pub fn entrants(&mut self, order: &Order) -> Step<Vec<Claim>> {
        if order.state.entrants == 0 {
            return Ok(Vec::new());
        }
        let id = &order.state.id;
        let scans =
            [Need::Entrants(id.clone(), self.context.bounds.entrants), Need::Line(id.clone())];
        let [entrants, older] = scans.map(|need| self.scan(id, need));
        let mut entrants = [entrants?, older?].concat();
        entrants.retain(|claim| claim.line() == Some(Line::Draw));
        entrants.sort_by_key(|claim| claim.place.as_ref().map(|place| place.since));
        entrants.dedup_by_key(|claim| claim.id);
        Ok(entrants)
    }

    /// The order's entrants, if this transaction has them all. It has not if the draw is large, or was
    /// large when the transaction began. The order's timer then takes over.
    pub fn all_entrants(&mut self, order: &Order) -> Step<Option<Vec<Claim>>> {
        if self.has_large_draw(order) {
            return Ok(None);
        }
        let entrants = self.entrants(order)?;
        Ok((entrants.len() >= order.state.entrants as usize).then_some(entrants))
    }

    pub fn close_draw_if_due(&mut self, order: &mut Order) -> Step {
        if !order.state.draw_is_closed(self.now) {
            return Ok(());
        }
        let Some(entrants) = self.all_entrants(order)? else { return Ok(()) };
        self.load_workers(&entrants)?;
        let Some(window) = self.window(order).cloned() else { return Ok(()) };
        let mut ranking = Ranking::new(order, &window);
        entrants.iter().for_each(|claim| ranking.add(claim));
        while let contenders @ [_, ..] = &ranking.contenders(usize::MAX)[..] {
            for id in contenders {
                let claim = self.claim(*id)?;
                let worker = self.worker(&claim.worker)?;
                ranking.foresee(&self.settings, &claim, &worker, self.now);
            }
        }
        if let Some(round) = ranking.round(order, entrants.len()) {
            self.as_timer(|draft| draft.decide_entries(order, &round))?;
        }
        // A slot may be left for the waitlist, or the order's ending may have waited for the draw.
        self.as_timer(|draft| draft.move_on(order))
    }

    pub fn decide_round(&mut self, round: &Round) -> Step<Outcome> {
        let mut order = self.order(&round.order)?;
        let window = order.state.window.as_ref();
        if !window.is_some_and(|it| it.is_closed(self.now) && it.seed() == round.seed) {
            return Ok(Outcome::Done);
        }
        self.decide_entries(&mut order, round)?;
        self.advance(&mut order)?;
        Ok(if order.state.window.is_some() { Outcome::Undecided(order) } else { Outcome::Done })
    }

    /// Decides those of the round's claims that are still in the draw.
    fn decide_entries(&mut self, order: &mut Order, round: &Round) -> Step {
        let mut claims = Vec::new();
        all(&round.entrants, |id| self.find_claim(*id).map(|claim| claims.extend(claim)))?;
        claims.retain(|claim| claim.order == round.order && claim.line() == Some(Line::Draw));
        let Some(window) = order.state.window.clone().filter(|_| !claims.is_empty()) else {
            return Ok(());
        };
        let first = Deciding { entrants: order.state.entrants, cutoff: None, is_full: false };
        let mut deciding = window.deciding.clone().unwrap_or(first);
        if !deciding.is_full {
            self.load_obstacles(order, &claims)?;
        }
        let (by, entrants) = (window.by, deciding.entrants);
        self.draw = Some(DrawRecord { by, entrants, seed: round.seed.clone() }.into());
        let decided =
            all(claims, |claim| self.decide_entry(order, claim, round, (&window, &mut deciding)));
        self.draw = None;
        decided
    }

    fn decide_entry(
        &mut self,
        order: &mut Order,
        mut claim: Claim,
        round: &Round,
        (window, deciding): (&Window, &mut Deciding),
    ) -> Step {
        deciding.is_full |= order.state.unheld() == 0;
        let refusal = match deciding.is_full {
            true => Some(Refusal::TAKEN),
            false => self.obstacle(order, &claim)?.or_else(|| {
                deciding.is_full = claim.quantity > order.state.unheld();
                deciding.is_full.then_some(Refusal::TAKEN)
            }),
        };
        if refusal.is_none() {
            deciding.cutoff = Some(hex::encode(ticket(&round.seed, &claim.worker)));
        }
        if let Some(window) =
            order.state.window.as_mut().filter(|it| it.deciding.as_ref() != Some(deciding))
        {
            Arc::make_mut(window).deciding = Some(deciding.clone());
        }
        if window.by == DrawBy::Lottery {
            let foreseen = round.cutoff.clone().filter(|_| !deciding.is_full);
            let (secret, roster) = (window.secret.clone(), window.roster.clone());
            let cutoff = foreseen.max(deciding.cutoff.clone());
            claim.lottery = Some(
                Lottery::Drawn(Drawn { secret, roster, entrants: deciding.entrants, cutoff })
                    .into(),
            );
        }
        match (refusal, claim.place.as_deref()) {
            (None, _) => self.confirm(order, claim),
            (_, Some(place)) if place.wait && has_room_to_wait(&self.settings, order) => {
                // Behind those already there, and in the draw's order, so speed gains nothing here either.
                let place = Place { line: Line::Waitlist, since: self.next_seq(), ..place.clone() };
                self.enqueue(order, claim, place)
            }
            (Some(refusal), _) => self.reject(order, claim, refusal.code()),
        }
        .map(drop)
    }
}
