//! Closing a draw: rank the entrants, seat the best, and tell the rest.

use sha2::{Digest, Sha256};

use super::draft::{Draft, Step};
use super::screen::has_room_to_wait;
use crate::{Claim, DrawBy, DrawRecord, Line, Order, Place, Refusal, WorkerId};

/// An entrant's lottery ticket: SHA-256 of `seed:worker`. The lowest wins, and it breaks ties in
/// the other kinds of draw. Neither speed nor repetition changes it.
pub fn ticket(seed: &str, worker: &WorkerId) -> [u8; 32] {
    Sha256::new()
        .chain_update(seed)
        .chain_update(":")
        .chain_update(worker.as_str())
        .finalize()
        .into()
}

/// Lower is better. An entrant who lacks what the draw goes by comes last.
fn rank(by: DrawBy, order: &Order, claim: &Claim) -> f64 {
    let profile = claim.place.as_ref().map(|place| &place.profile);
    let rank = match by {
        DrawBy::Lottery => None,
        DrawBy::Nearest => {
            profile.and_then(|it| Some(it.location?.distance_m(&order.terms.location?)))
        }
        DrawBy::Score => profile.and_then(|it| it.score).map(|score| 0.0 - score),
    };
    rank.unwrap_or(f64::INFINITY)
}

impl Draft<'_> {
    pub fn close_draw_if_due(&mut self, order: &mut Order) -> Step {
        let Some(window) = order.state.window.filter(|window| window.closes_at <= self.now) else {
            return Ok(());
        };
        let mut entrants = self.waiting(order)?;
        entrants.retain(|claim| claim.line() == Some(Line::Draw));
        self.load_workers(&entrants)?;

        let seed = Sha256::new().chain_update(self.context.entropy);
        let seed = hex::encode(seed.chain_update(self.next_seq().to_be_bytes()).finalize());
        let mut ranked: Vec<_> = entrants
            .into_iter()
            .map(|claim| (rank(window.by, order, &claim), ticket(&seed, &claim.worker), claim))
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));

        order.state.window = None;
        self.put_order(order);
        self.draw = Some(DrawRecord { by: window.by, entrants: ranked.len() as u32, seed }.into());
        let decided = self.as_timer(|draft| {
            ranked.into_iter().try_for_each(|(.., claim)| draft.decide_entry(order, claim))
        });
        self.draw = None;
        // A slot may be left, with entrants who could not have it now on the waitlist.
        decided.and_then(|()| self.as_timer(|draft| draft.promote(order)))
    }

    fn decide_entry(&mut self, order: &mut Order, claim: Claim) -> Step {
        let refusal = match self.obstacle(order, &claim)? {
            None if order.state.free() > 0 => return self.confirm(order, claim).map(drop),
            Some(refusal) if order.state.free() > 0 => refusal,
            _ => Refusal::Taken,
        };
        match claim.place.as_deref() {
            Some(place) if place.wait && has_room_to_wait(&self.settings, order) => {
                // Behind those already there, and in the draw's order, so speed gains nothing here either.
                let place = Place { line: Line::Waitlist, since: self.next_seq(), ..place.clone() };
                self.enqueue(order, claim, place)
            }
            _ => self.reject(order, claim, refusal.code()),
        }
        .map(drop)
    }
}
