use grabd_core::{ClaimAction, Command, Position, Time, WorkerPatch};
use grabd_gate::{
    CLAIMS_PER_CALL, ClaimCall, Field, Projection, REBUILD_TIMEOUT_MS, RebuildStep, Values,
};
use grabd_sim::gate::KEYS;
use grabd_sim::say::*;

use super::{Rig, project, snapshot};

fn settling(claim: u64, seq: u64) -> Projection {
    let mut projection = Projection::default();
    projection.settle(claim_id(claim), seq);
    projection
}

fn patch_worker(worker: &str, patch: WorkerPatch) -> Command {
    Command::PatchWorker { worker: id(worker), patch }
}

pub(super) async fn reservations_count_against_slots_and_caps(mut rig: Rig) {
    let roomy = patch_worker("b", WorkerPatch { max_active: Some(Some(2)), ..Default::default() });
    rig.run([
        put_pool(r#"{"max_active": 1}"#),
        publish("x", 2, "{}"),
        publish("y", 9, "{}"),
        roomy,
    ])
    .await;
    let race = [(1, "x", "a"), (2, "y", "a"), (3, "x", "b"), (4, "x", "c"), (5, "y", "b")];
    assert_eq!(rig.claim(&race).await, "reserved atcapacity reserved taken reserved");
    assert_eq!(rig.claim(&[(6, "x", "c"), (7, "y", "a")]).await, "taken atcapacity");
    rig.run([grab(1, "x", "a")]).await;
    assert_eq!(rig.claim(&[(6, "x", "c"), (7, "y", "a")]).await, "taken atcapacity");
    rig.run([release(1)]).await;
    assert_eq!(rig.claim(&[(6, "x", "c"), (7, "y", "a")]).await, "reserved reserved");
}

pub(super) async fn a_repeat_gets_the_first_reservation_and_a_holder_is_sent_to_the_ledger(
    mut rig: Rig,
) {
    rig.run([put_pool("{}"), publish("o", 1, "{}")]).await;
    assert_eq!(rig.claim(&[(1, "o", "a"), (2, "o", "a")]).await, "reserved pending:1@0");
    rig.desk.now = Time(7);
    assert_eq!(rig.claim(&[(1, "o", "a"), (3, "o", "a")]).await, "pending:1@0 pending:1@0");
    let entry = rig.gate.find(&rig.pool, claim_id(1)).await.unwrap().unwrap();
    assert_eq!(entry.read().unwrap().grab.reserved_at, Some(Time(0)));
    rig.run([grab(1, "o", "a")]).await;
    assert_eq!(rig.gate.find(&rig.pool, claim_id(1)).await.unwrap(), None);
    assert_eq!(rig.claim(&[(4, "o", "a")]).await, "ask");
    rig.run([release(1)]).await;
    assert_eq!(rig.claim(&[(1, "o", "a"), (5, "o", "b")]).await, "ask reserved");
}

pub(super) async fn what_the_gate_cannot_judge_is_left_to_the_ledger(mut rig: Rig) {
    assert_eq!(rig.claim(&[(1, "o", "a")]).await, "ask");
    rig.desk.now = Time(10);
    rig.run([
        put_pool("{}"),
        publish("timed", 9, r#"{"opens_at": 11, "expires_at": 12}"#),
        publish("drawn", 9, r#"{"draw": {"window_ms": 5, "by": "lottery"}}"#),
        publish("tagged", 9, r#"{"tags": ["van"]}"#),
        publish("o", 9, "{}"),
        patch_worker("blocked", WorkerPatch { blocked: Some(true), ..Default::default() }),
    ])
    .await;
    let grabs = [(1, "timed", "a"), (2, "drawn", "a"), (3, "none", "a"), (4, "o", "blocked")];
    assert_eq!(rig.claim(&grabs).await, "ask ask ask ask");
    for (screened, answer) in [(3, "ask"), (4, "reserved")] {
        let mut call = rig.call(&[(5, "tagged", "a")]);
        call.attempts[0].screened = screened;
        assert_eq!(rig.send(&call).await, answer);
    }
    for (now, worker, answer) in [(11, "a", "reserved"), (12, "b", "ask")] {
        rig.desk.now = Time(now);
        assert_eq!(rig.claim(&[(now as u64, "timed", worker)]).await, answer);
    }
    rig.run([put_pool(r#"{"paused": true}"#)]).await;
    assert_eq!(rig.claim(&[(6, "o", "a")]).await, "ask");
}

pub(super) async fn a_gate_that_is_behind_the_node_answers_nobody(mut rig: Rig) {
    let start = [put_pool(r#"{"max_active": 1}"#), publish("x", 1, "{}"), publish("y", 1, "{}")];
    rig.run(start.into_iter().chain([grab(1, "x", "a")])).await;
    let grabs = [(2, "x", "b"), (3, "y", "a")];
    assert_eq!(rig.claim(&grabs).await, "taken atcapacity");
    rig.commit([release(1)]);
    assert_eq!(rig.claim(&grabs).await, "ask ask");
    rig.commit([grab(4, "y", "b")]);
    assert_eq!(rig.claim(&[(5, "y", "b")]).await, "ask", "a holder was taken for a newcomer");
}

pub(super) async fn the_backlog_is_bounded_and_read_oldest_first(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("o", 9, "{}")]).await;
    let mut call = rig.call(&[(9, "o", "a"), (8, "o", "b"), (7, "o", "c"), (6, "o", "d")]);
    call.max_backlog = 3;
    assert_eq!(rig.send(&call).await, "reserved reserved reserved backlog");
    let first = rig.gate.queue(&rig.pool, None, 2, false).await.unwrap();
    let rest = rig.gate.queue(&rig.pool, Some(&first.entries[1].cursor), 2, true).await.unwrap();
    let claims = first.entries.iter().chain(&rest.entries).map(|entry| entry.claim);
    assert!(claims.eq([9, 8, 7].map(claim_id)) && rest.len == 3);
    rig.apply(&settling(8, 0)).await;
    call.attempts.drain(..3);
    assert_eq!(rig.send(&call).await, "reserved");
}

pub(super) async fn a_projection_applies_only_from_its_own_history(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("o", 3, "{}")]).await;
    let (start, first) = (rig.desk.log[0].to, rig.commit([grab(1, "o", "a")]));
    let second = rig.commit([grab(2, "o", "b")]);
    assert_eq!(rig.apply(&second).await, Some(start), "it skipped a commit");
    let forked = Projection { from: vec![Position { mark: i64::MIN, ..start }], ..first.clone() };
    assert_eq!(rig.apply(&forked).await, Some(start), "it took another history's commit");
    assert_eq!(rig.apply(&first).await, Some(first.to));
    assert_eq!(rig.apply(&project(&rig.desk, 0)).await, Some(second.to));
    assert_eq!(rig.claim(&[(3, "o", "c"), (4, "o", "d")]).await, "reserved taken");
}

pub(super) async fn a_late_confirmation_writes_no_ghost_holder(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("o", 1, "{}")]).await;
    assert_eq!(rig.claim(&[(1, "o", "a")]).await, "reserved");
    let confirmation = rig.commit([grab(1, "o", "a")]);
    rig.commit([release(1)]);
    let end = rig.apply(&project(&rig.desk, 1)).await;
    assert_eq!(rig.apply(&confirmation).await, end);
    assert_eq!(rig.claim(&[(2, "o", "b")]).await, "reserved");
}

pub(super) async fn settling_waits_for_the_projection(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("o", 1, "{}")]).await;
    assert_eq!(rig.claim(&[(1, "o", "a")]).await, "reserved");
    let confirmation = rig.commit([grab(1, "o", "a")]);
    rig.apply(&settling(1, confirmation.to.seq)).await;
    assert_eq!(rig.entries().await.len(), 1);
    rig.apply(&confirmation).await;
    assert_eq!(rig.entries().await, []);
}

pub(super) async fn a_promotion_never_shows_its_slot_as_free(mut rig: Rig) {
    let start = [put_pool(r#"{"waitlist": 1}"#), publish("o", 1, "{}")];
    rig.run(start.into_iter().chain([grab(1, "o", "a"), wait(2, "o", "b")])).await;
    let promotion = rig.commit([release(1)]);
    assert_eq!(promotion.values.fields[&Field::Order(id("o"))].as_deref(), Some("0"));
    rig.apply(&promotion).await;
    assert_eq!(rig.claim(&[(3, "o", "c")]).await, "taken");
}

pub(super) async fn settling_a_lost_claim_spares_the_entry_that_took_its_place(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("o", 1, "{}")]).await;
    assert_eq!(rig.claim(&[(1, "o", "a")]).await, "reserved");
    rig.evict("queue");
    rig.evict("reserved");
    assert_eq!(rig.claim(&[(2, "o", "b")]).await, "reserved");
    rig.apply(&settling(1, 0)).await;
    assert_eq!(rig.entries().await[0].claim, claim_id(2));
}

pub(super) async fn a_lost_key_never_means_free(mut rig: Rig) {
    rig.run([
        put_pool("{}"),
        publish("held", 1, "{}"),
        publish("o", 1, "{}"),
        grab(1, "held", "a"),
    ])
    .await;
    for key in KEYS {
        let finish = Some((rig.desk.log[0].to, 0));
        let step =
            RebuildStep { token: 1, number: 0, now: Time(0), values: snapshot(&rig.desk), finish };
        assert!(rig.gate.rebuild(&rig.pool, &step).await.unwrap());
        rig.claim(&[(2, "o", "b")]).await;
        rig.evict(key);
        assert_eq!(rig.claim(&[(3, "held", "c"), (4, "o", "c")]).await, "ask ask", "{key}");
        let lost_position = rig.apply(&project(&rig.desk, 0)).await.is_none();
        assert_eq!(lost_position, ["state", "seats"].contains(&key), "{key}");
        assert_eq!(rig.entries().await.len(), usize::from(key != "queue"), "{key}");
    }
    assert_eq!(rig.claim(&[(3, "held", "c"), (4, "o", "c")]).await, "taken reserved");
}

pub(super) async fn without_its_seats_the_gate_tells_nobody_of_a_reservation(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("x", 1, "{}"), publish("y", 1, "{}")]).await;
    assert_eq!(rig.claim(&[(1, "x", "a"), (2, "y", "a")]).await, "reserved reserved");
    rig.run([grab(3, "x", "a"), act(claim_id(3), ClaimAction::Complete)]).await;
    assert_eq!(rig.claim(&[(4, "x", "a"), (5, "y", "a")]).await, "ask pending:2@0");
    rig.evict("seats");
    assert_eq!(rig.claim(&[(5, "y", "a")]).await, "ask");
}

pub(super) async fn interleaved_or_resent_rebuilds_never_make_a_partial_gate_ready(mut rig: Rig) {
    rig.run([put_pool("{}"), publish("o", 2, "{}")]).await;
    assert_eq!(rig.claim(&[(1, "o", "a")]).await, "reserved");
    let (start, values) = (rig.desk.log[0].to, snapshot(&rig.desk));
    let later = rig.commit([publish("later", 1, "{}")]);
    let late = REBUILD_TIMEOUT_MS as i64;
    for (token, number, now, accepted) in [
        (1, 0, 0, true),
        (2, 0, 1, false),
        (1, 1, 2, true),
        (1, 0, 3, false),
        (1, 1, 4, false),
        // The first has gone quiet, so the second takes over.
        (2, 0, 2 + late, true),
        (1, 2, 3 + late, false),
        (2, 2, 4 + late, false),
        (2, 1, 5 + late, true),
        (2, 2, 6 + late, true),
        (2, 2, 7 + late, false),
    ] {
        let values = if number == 1 { values.clone() } else { Values::default() };
        let finish = (number == 2).then_some((start, later.to.seq));
        let step = RebuildStep { token, number, now: Time(now), values, finish };
        assert_eq!(rig.gate.rebuild(&rig.pool, &step).await.unwrap(), accepted, "at {now}");
        let call = ClaimCall { known: 0, ..rig.call(&[(2, "o", "b")]) };
        assert_eq!(rig.send(&call).await, "ask", "at {now}");
    }
    assert_eq!(rig.apply(&later).await, Some(later.to));
    assert_eq!(rig.claim(&[(2, "o", "b"), (3, "o", "c")]).await, "reserved taken");
}

pub(super) async fn an_ended_order_leaves_nothing_behind(mut rig: Rig) {
    let orders = ["o", "o ", "oo"].map(|order| publish(order, 1, "{}"));
    rig.run([put_pool("{}")].into_iter().chain(orders)).await;
    rig.run([grab(1, "o", "a"), grab(2, "o ", "b"), grab(3, "oo", "b")]).await;
    let asked = snapshot(&rig.desk);
    rig.run([cancel("o")]).await;
    let seats = rig.gate.read(&rig.pool, &asked, None).await.unwrap().values.seats;
    assert_eq!(seats, [(id("o "), id("b")), (id("oo"), id("b"))].into());
    let fields: Vec<String> = rig.fields().await.keys().map(Field::to_string).collect();
    assert_eq!(fields, ["pool", "o:o ", "o:oo", "t:o ", "t:oo", "w:b"]);
}

pub(super) async fn the_largest_calls_fit(mut rig: Rig) {
    let names: Vec<String> = (0..20 * CLAIMS_PER_CALL).map(|n| n.to_string()).collect();
    rig.commit([put_pool("{}")]);
    for chunk in names.chunks(1280) {
        rig.commit(chunk.iter().map(|name| publish(name, 1, "{}")));
    }
    assert!(rig.apply(&project(&rig.desk, 0)).await.is_some());
    let grabs: Vec<_> =
        (0..).zip(&names[..5 * CLAIMS_PER_CALL]).map(|(n, it)| (n, &**it, &**it)).collect();
    for chunk in grabs.chunks(CLAIMS_PER_CALL) {
        assert!(rig.claim(chunk).await.split(' ').all(|answer| answer == "reserved"));
    }
    rig.run(grabs[1..].iter().map(|(claim, order, worker)| grab(*claim, order, worker))).await;
    assert_eq!(rig.entries().await.len(), 1);
    assert_eq!(rig.claim(&[(9999, "0", "z"), (9998, "1", "z")]).await, "taken taken");
    assert_eq!(rig.fields().await.len(), 1 + 2 * names.len() + grabs.len() - 1);
}

pub(super) async fn odd_ids_stay_apart(mut rig: Rig) {
    let names = ["n", "position", "a", "A", "a ", "o:a", "%s", "{x}", "9007199254740993", "抢😀"];
    for pool in ["}{", "{}", "%7B%7D", "城 市"] {
        (rig.pool, rig.desk) = (id(pool), Default::default());
        rig.run([put_pool(r#"{"max_active": 1}"#)]).await;
        rig.run(names.map(|name| publish(name, 1, "{}"))).await;
        for (claim, name) in (0..).zip(names) {
            assert_eq!(rig.claim(&[(claim, name, name), (99, name, "z")]).await, "reserved taken");
        }
        assert!(rig.entries().await.iter().map(|entry| entry.worker.as_str()).eq(names));
        rig.run((0..).zip(names).map(|(claim, name)| grab(claim, name, name))).await;
        assert_eq!(rig.entries().await, []);
    }
}
