//! What an entrant can check of a lottery, whether one transaction decides it or many.

use grabd_core::{
    Assign, Claim, ClaimAction, ClaimStatus, Command, Drawn, EventKind, Grab, Lottery, Outcome,
    Request,
};
use grabd_desk::desk::Desk;
use grabd_desk::say::*;
use sha2::{Digest, Sha256};

use super::table::table;

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A closed draw for 20 slots among 60, of whom some want two, some would wait, and one is blocked since.
fn closed(seed: u8, entrants_at_once: usize) -> Desk {
    let mut desk = table(
        r#"pool {"draw": {"window_ms": 10, "by": "lottery"}, "waitlist": 3}
        publish o 20 {"max_per_worker": 2}"#,
    );
    (desk.entropy, desk.bounds.entrants) = ([seed; 32], entrants_at_once);
    let enter = |n: u64| {
        let grab = Grab {
            quantity: 1 + u32::from(n.is_multiple_of(3)),
            wait: n.is_multiple_of(4),
            ..Grab::new(id("o"), id(&format!("骑手{n}")))
        };
        Request::from(Command::Grab { id: claim_id(n), grab, maybe_reserved: false })
    };
    desk.transact(&(1..=60).map(enter).collect::<Vec<_>>());
    let patch = serde_json::from_str(r#"{"blocked": true}"#).unwrap();
    desk.run(Command::PatchWorker { worker: id("骑手7"), patch }).unwrap();
    desk.now = desk.now.plus_ms(10);
    desk
}

fn drawn(claim: &Claim) -> &Drawn {
    let Some(Lottery::Drawn(drawn)) = claim.lottery.as_deref() else { panic!("{claim:?}") };
    drawn
}

fn results(desk: &Desk) -> Vec<(ClaimStatus, Option<&Lottery>)> {
    desk.claims.values().map(|claim| (claim.status, claim.lottery.as_deref())).collect()
}

#[test]
fn every_entrant_can_check_its_result_against_the_commitment_that_it_was_given() {
    for seed in 0..20 {
        let mut desk = closed(seed, 7);
        let before = desk.claims.clone();
        desk.fire_timers();
        let roster = (1..=60).fold(String::new(), |roster, n| sha256(&format!("{roster}:骑手{n}")));
        let first_verdict = |claim: &Claim| {
            let told = desk
                .events_after(0)
                .filter(|it| it.draw.is_some())
                .filter_map(|it| it.claim.clone());
            told.into_iter().find(|it| it.id == claim.id).unwrap()
        };
        let mut last_winner = None;
        for claim in desk.claims.values().map(first_verdict) {
            let Drawn { secret, entrants, cutoff, .. } = drawn(&claim);
            let entered = Lottery::Entered { commitment: sha256(secret) };
            assert_eq!((before[&claim.id].lottery.as_deref(), *entrants), (Some(&entered), 60));
            let ticket =
                sha256(&format!("{}:{}", sha256(&format!("{secret}:{roster}")), claim.worker));
            assert_eq!(ticket, drawn(&claim).ticket(&claim.worker));
            let won = claim.status == ClaimStatus::Confirmed;
            assert_eq!(
                won,
                Some(&ticket) <= cutoff.as_ref() && claim.worker != id("骑手7"),
                "seed {seed}: {claim:?}"
            );
            last_winner = last_winner.max(won.then_some(ticket));
        }
        assert!(
            desk.claims.values().all(|claim| drawn(claim).cutoff == last_winner),
            "seed {seed}"
        );
    }
}

#[test]
fn the_result_is_the_same_in_one_transaction_in_many_and_after_a_crash_half_way() {
    for seed in 0..20 {
        let [mut whole, mut rounds, mut crashed] = [500, 7, 7].map(|at_once| closed(seed, at_once));
        let Ok(Outcome::Undecided(order)) = crashed.run(Command::TickOrder(id("o"))) else {
            panic!()
        };
        let mut ranking = crashed.ranking(&order);
        for _ in 0..=seed % 4 {
            let round = Command::Decide(ranking.round(&order, 7).unwrap());
            crashed.transact(&[round.clone().into(), round.into()]);
        }
        assert_eq!(word(&crashed.run(assign(99, "o", "late", None))), "taken");
        assert!(crashed.run(grab(99, "o", "late")).is_err());
        crashed.now = crashed.now.plus_ms(1000);
        [&mut whole, &mut rounds, &mut crashed].into_iter().for_each(Desk::fire_timers);
        assert_eq!(results(&whole), results(&rounds), "seed {seed}");
        assert_eq!(results(&whole), results(&crashed), "seed {seed}");
        assert!(rounds.log.iter().skip(4).all(|commit| commit.events.len() <= 2 * 7 + 3));
    }
}

#[test]
fn an_order_completed_during_its_draw_is_announced_whatever_command_ends_the_draw() {
    for last in [grab(9, "o", "late"), release(1), Command::TickOrder(id("o"))] {
        let mut desk = table(
            r#"pool {"draw": {"window_ms": 10, "by": "lottery"}}
            publish o 1"#,
        );
        desk.bounds.entrants = 2;
        desk.transact(&[1, 2, 3, 4, 5].map(|n| grab(n, "o", &format!("w{n}")).into()));
        desk.now = desk.now.plus_ms(10);
        let order = desk.orders[&id("o")].clone();
        let round = desk.ranking(&order).round(&order, 2).unwrap();
        desk.run(Command::Decide(round)).unwrap();
        let winner = desk.claims.values().find(|claim| claim.slot.is_some()).unwrap().id;
        desk.run(act(winner, ClaimAction::Complete)).unwrap();
        // The draw turns small with its next round, and any command may then decide the rest.
        desk.bounds.entrants = 3;
        _ = desk.run(last.clone());
        let event = desk.events_after(0).last().unwrap();
        assert_eq!(event.kind, EventKind::OrderCompleted, "{last:?}");
    }
}

#[test]
fn every_entrant_is_told_when_a_completed_order_s_large_draw_turns_small() {
    let mut desk = table(
        r#"pool {"draw": {"window_ms": 10, "by": "lottery"}}
        publish o 1"#,
    );
    desk.bounds.entrants = 2;
    desk.transact(&[1, 2, 3].map(|n| grab(n, "o", &format!("w{n}")).into()));
    desk.run(Command::Assign(Assign::new(claim_id(9), id("o"), id("chosen")))).unwrap();
    desk.run(act(claim_id(9), ClaimAction::Complete)).unwrap();
    desk.run(release(1)).unwrap();
    desk.now = desk.now.plus_ms(10);
    desk.fire_timers();
    for entrant in [2, 3] {
        assert_eq!(desk.claims[&claim_id(entrant)].reason.as_deref(), Some("taken"));
    }
    assert_eq!(desk.events_after(0).last().unwrap().kind, EventKind::OrderCompleted);
}

#[test]
fn a_large_draw_is_cancelled_at_once_and_its_entrants_are_told_in_batches() {
    let mut desk = closed(1, 7);
    let seq = desk.seq();
    desk.run(cancel("o")).unwrap();
    assert_eq!(desk.events_after(seq).filter(|it| it.kind == EventKind::ClaimRejected).count(), 7);
    assert_eq!(word(&desk.run(act(claim_id(60), ClaimAction::Release))), "claim_ended");
    desk.fire_timers();
    assert!(desk.claims.values().all(|claim| claim.reason.as_deref() == Some("cancelled")));
}

#[test]
fn a_worker_enters_a_draw_once_whatever_its_keys() {
    table(
        r#"
        pool {"draw": {"window_ms": 10, "by": "lottery"}}
        publish o 9 {"max_per_worker": 5}
        grab a o {"key": "1", "quantity": 2} => waiting  waiting:a*2
        grab a o {"key": "2"}                => !over_limit
        tick 10                              => confirmed:a*2
        grab a o {"key": "2"}                => waiting  waiting:a
        "#,
    );
}
