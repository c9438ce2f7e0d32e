//! The desk checks every commit against the promises, so each of these also tests that.

use std::collections::BTreeSet;

use fastrand::Rng;
use grabd_core::{
    Cause, ClaimAction, ClaimStatus, Command, Content, Event, EventKind, Location, OrderStatus,
    Outcome, Publication, Refusal, Request, Verdict, limits,
};
use grabd_desk::desk::Desk;
use grabd_desk::say::*;
use grabd_desk::workload::Workload;
use sha2::{Digest, Sha256};

use super::table::table;

/// Gives each of a seed's batches to `run`, with time passing and timers often late.
fn random_batches(seed: u64, mut run: impl FnMut(&mut Desk, Vec<Request>)) -> Desk {
    let (mut desk, mut load) = (Desk::default(), Workload::new(seed));
    // Large draws. One transaction leaves part of their work to the next, so the tests that compare
    // runs with different transactions use lower seeds.
    if seed % 1000 >= 200 {
        desk.bounds.entrants = 1;
    }
    desk.transact(&[
        Command::PutPool(load.settings().into()).into(),
        load.publish(desk.now).into(),
    ]);
    for _ in 0..40 {
        let online = load.candidate();
        desk.online.insert(online.worker, online.profile);
        let batch = (0..load.rng.u8(1..8)).map(|_| {
            let mut command = load.command(desk.now);
            if let Command::Grab { grab, maybe_reserved, .. } = &mut command {
                *maybe_reserved = load.rng.u8(..3) == 0;
                grab.reserved_at =
                    maybe_reserved.then(|| grabd_core::Time(desk.now.0 - load.rng.i64(0..200)));
            }
            command.into()
        });
        let batch = batch.collect();
        run(&mut desk, batch);
        let kept = desk.claims.values().filter(|claim| claim.status != ClaimStatus::Rejected);
        load.claims = kept.map(|claim| claim.id).collect();
        desk.now = desk.now.plus_ms(load.rng.u64(..80));
        if load.rng.bool() {
            desk.fire_timers();
        }
    }
    desk
}

#[test]
fn random_commands_keep_the_promises_and_timers_leave_nothing_hanging() {
    let mut kinds = BTreeSet::new();
    for seed in 0..300 {
        let mut desk = random_batches(seed, |desk, batch| drop(desk.transact(&batch)));
        desk.online.clear();
        // Each round lets one more waiting claim be promoted, and then lapse.
        for _ in 0..12 {
            desk.now = desk.now.plus_ms(1000);
            desk.fire_timers();
        }
        for order in desk.orders.values() {
            let (state, status) = (&order.state, order.status(desk.now));
            let ended = !matches!(status, OrderStatus::Open | OrderStatus::Taken);
            assert_eq!(state.ending.is_some(), ended, "seed {seed}: {order:?}");
            assert!(state.entrants == 0 && !(ended && state.waiting > 0), "seed {seed}: {order:?}");
            assert!(!state.is_cancelled() || state.held == state.completed, "seed {seed}");
        }
        assert!(desk.claims.values().all(|claim| claim.hold_until.is_none()), "seed {seed}");
        kinds.extend(desk.events_after(0).map(|event| event.kind.as_str()));
    }
    assert_eq!(kinds.len(), EventKind::ALL.len(), "the workload reached only {kinds:?}");
}

/// Which free slot a claim gets is the one thing that may depend on batching.
fn unnumbered(event: &Event) -> Event {
    let mut event = event.clone();
    event.claim.iter_mut().for_each(|claim| claim.slot = None);
    event.order.iter_mut().for_each(|order| (order.numbered, order.swept) = (0, 0));
    event
}

#[test]
fn batching_makes_no_difference() {
    for seed in 1000..1150 {
        let (mut together, mut apart) = (Vec::new(), Vec::new());
        let batched = random_batches(seed, |desk, batch| {
            together.extend(desk.transact(&batch).iter().map(word));
        });
        let single = random_batches(seed, |desk, batch| {
            apart.extend(batch.into_iter().map(|request| word(&desk.run(request.command))));
        });
        assert_eq!(together, apart, "seed {seed}");
        assert_eq!(batched.seq(), single.seq(), "seed {seed}");
        for (a, b) in batched.events_after(0).zip(single.events_after(0)) {
            assert_eq!(unnumbered(a), unnumbered(b), "seed {seed}");
        }
    }
}

#[test]
fn a_command_run_again_adds_nothing() {
    for seed in 2000..2150 {
        random_batches(seed, |desk, batch| {
            for Request { command, .. } in batch {
                let first = desk.run(command.clone());
                let seq = desk.seq();
                let second = desk.run(command.clone());
                assert_eq!(desk.seq(), seq, "seed {seed}: {command:?}");
                let is_refused = |it: &Verdict| matches!(it, Err(_) | Ok(Outcome::Cart(Err(_))));
                assert_eq!(is_refused(&first), is_refused(&second), "seed {seed}: {command:?}");
            }
        });
    }
}

#[test]
fn a_queued_grab_delivered_at_any_later_time_makes_no_claim() {
    for seed in 3000..3100 {
        let mut queued: Vec<Request> = Vec::new();
        random_batches(seed, |desk, batch| {
            let claims = desk.claims.len();
            desk.transact(&queued);
            assert_eq!(desk.claims.len(), claims, "seed {seed}");
            desk.transact(&batch);
            let is_queued =
                |it: &Request| matches!(it.command, Command::Grab { maybe_reserved: true, .. });
            queued.extend(batch.into_iter().filter(is_queued));
        });
    }
}

fn lottery(entropy: [u8; 32], slots: u32, grabs: impl Iterator<Item = String>) -> Desk {
    let mut desk = table(r#"pool {"draw": {"window_ms": 10, "by": "lottery"}}"#);
    desk.entropy = entropy;
    let grabs = (1..).zip(grabs).map(|(claim, worker)| grab(claim, "o", &worker));
    let commands = [publish("o", slots, "{}")].into_iter().chain(grabs);
    desk.transact(&commands.map(Request::from).collect::<Vec<_>>());
    desk.now = desk.now.plus_ms(10);
    desk.fire_timers();
    desk
}

#[test]
fn a_worker_who_is_always_first_and_grabs_100_times_wins_one_lottery_in_n() {
    let (mut rng, workers, draws) = (Rng::with_seed(1), 5, 2000);
    let mut wins = vec![0.0; workers];
    for _ in 0..draws {
        let grabs = std::iter::repeat_n(0, 100).chain(1..workers).map(|n| n.to_string());
        let desk = lottery(std::array::from_fn(|_| rng.u8(..)), 1, grabs);
        let winner = desk.claims.values().find(|claim| claim.slot.is_some()).unwrap();
        wins[winner.worker.as_str().parse::<usize>().unwrap()] += 1.0;
    }
    let fair = f64::from(draws) / workers as f64;
    let chi_squared: f64 = wins.iter().map(|won: &f64| (won - fair).powi(2) / fair).sum();
    // With four degrees of freedom, chance passes this once in a thousand times.
    assert!(chi_squared < 18.47, "{wins:?}");
}

#[test]
fn a_draw_can_be_replayed_from_its_events() {
    let desk = lottery([9; 32], 3, (0..40).map(|n| format!("骑手{n}")));
    let events = |kind| desk.events_after(0).filter(move |event| event.kind == kind);
    let workers = |kind| events(kind).map(|it| it.claim.as_ref().unwrap().worker.to_string());
    let record = events(EventKind::ClaimConfirmed).next().unwrap().draw.clone().unwrap();
    let mut entrants: Vec<String> = workers(EventKind::ClaimWaiting).collect();
    assert_eq!(record.entrants as usize, entrants.len());
    entrants.sort_by_key(|worker| Sha256::digest(format!("{}:{worker}", record.seed)).to_vec());
    assert!(
        workers(EventKind::ClaimConfirmed).chain(workers(EventKind::ClaimRejected)).eq(entrants)
    );
    assert!(events(EventKind::ClaimRejected).all(|event| event.draw.as_ref() == Some(&record)));
}

#[test]
fn a_bulk_publish_is_all_or_none() {
    let mut desk = table("pool\npublish old 1");
    let order = |name, slots| Publication::new(id(name), Content { slots, ..Content::default() });
    let seq = desk.seq();
    for (last, code) in [("old", "order_exists"), ("new", "order_exists")] {
        assert_eq!(word(&desk.run(Command::Publish(vec![order("new", 1), order(last, 2)]))), code);
    }
    let verdict = desk.run(Command::Publish(vec![order("new", 1), order("bad", u32::MAX)]));
    assert!(matches!(verdict, Err(Refusal::Invalid(it)) if it.field == "orders[1].slots"));
    assert_eq!(desk.seq(), seq);
    desk.run(Command::Publish(vec![order("new", 1), order("old", 1), order("new", 1)])).unwrap();
    assert_eq!(desk.seq(), seq + 1);
}

#[test]
fn a_transaction_and_a_cancel_are_bounded_and_the_cancel_takes_effect_at_once() {
    let mut desk = table("pool\npublish o 1000000");
    let grabs: Vec<Request> = (0..2500).map(|n| grab(n, "o", &format!("w{n}")).into()).collect();
    assert_eq!(desk.transact(&grabs).len(), desk.bounds.events);
    let seq = desk.seq();
    desk.run(cancel("o")).unwrap();
    assert_eq!(desk.seq() - seq, 1 + desk.bounds.sweep as u64);
    assert_eq!(word(&desk.run(act(claim_id(1999), ClaimAction::Complete))), "claim_ended");
    assert_eq!(word(&desk.run(grab(9999, "o", "w1998"))), "cancelled");
    desk.fire_timers();
    assert!(desk.claims.values().all(|claim| claim.status == ClaimStatus::Revoked));
}

#[test]
fn an_event_names_its_request_unless_the_clock_caused_it() {
    let mut desk = table("pool {\"hold_ms\": 5, \"regrab\": true}\npublish o 1\ngrab a o\nskip 5");
    let (seq, cause) = (desk.seq(), Cause { request_id: Some("r".into()), ..Cause::default() });
    desk.transact(&[Request { command: grab(9, "o", "a"), cause: cause.clone() }]);
    let causes: Vec<_> = desk.events_after(seq).map(|it| (it.kind, it.cause.clone())).collect();
    assert_eq!(
        causes,
        [(EventKind::ClaimLapsed, Cause::default()), (EventKind::ClaimConfirmed, cause)]
    );
}

#[test]
fn a_cover_holds_every_point_within_its_radius_and_little_else() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        // Half of them at a pole, the equator, the prime meridian or the date line.
        let mut pick = |end: f64| {
            [end, -end, 0.0].get(rng.usize(..6)).copied().unwrap_or((rng.f64() * 2.0 - 1.0) * end)
        };
        let centre = Location { lat: pick(90.0), lng: pick(180.0) };
        let radius_m = limits::RADIUS_M.powf(rng.f64());
        let cover = centre.cover(radius_m);
        assert!(cover.len() <= 25 && cover.windows(2).all(|it| it[0].end < it[1].start));
        for _ in 0..30 {
            let point =
                travel(centre, radius_m * rng.f64().max(rng.f64() * 2.0).min(0.999), rng.f64());
            let within = centre.distance_m(&point) <= radius_m;
            let covered = cover.iter().any(|cells| cells.contains(&point.cell()));
            assert!(covered || !within, "{point:?} is within {radius_m} m of {centre:?}");
        }
        if centre.lat.abs() < 50.0 && (10.0..100_000.0).contains(&radius_m) {
            let far = travel(centre, radius_m * 5.0, rng.f64()).cell();
            assert!(!cover.iter().any(|cells| cells.contains(&far)), "{centre:?}, {radius_m} m");
        }
    }
}

/// Along a great circle, on a bearing given in turns.
fn travel(from: Location, metres: f64, turns: f64) -> Location {
    let (angle, bearing) = (metres / 6_371_008.8, turns * std::f64::consts::TAU);
    let (sin, cos) = from.lat.to_radians().sin_cos();
    let lat = (sin * angle.cos() + cos * angle.sin() * bearing.cos()).clamp(-1.0, 1.0).asin();
    let east = (bearing.sin() * angle.sin() * cos).atan2(angle.cos() - sin * lat.sin());
    Location { lat: lat.to_degrees(), lng: (from.lng + east.to_degrees() + 540.0) % 360.0 - 180.0 }
}
