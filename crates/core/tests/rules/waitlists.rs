//! A waiter who was passed over is promoted by whatever frees it, and nothing polls for that.

use grabd_core::limits::Bounds;
use grabd_core::{ClaimStatus, Command, Request, Time};
use grabd_desk::desk::Desk;
use grabd_desk::say::*;
use grabd_desk::workload::Workload;

use super::table::table;

/// `w` is at its cap with `mine`, and waits for `o`, which has a free slot.
const PASSED_OVER: &str = r#"
    pool {"waitlist": 9, "max_active": 1}
    publish o 1
    publish mine 1 {"hold_ms": 1000}
    grab a o
    grab w o {"wait": true}
    grab w mine
    release a o => released  released:a
"#;

#[test]
fn whatever_takes_a_waiter_below_its_cap_promotes_it_in_the_same_transaction() {
    for ending in [
        "release w mine => released  released:w confirmed:w",
        "complete w mine => completed  completed:w order.completed confirmed:w",
        "revoke w mine => revoked  revoked:w confirmed:w",
        "cancel mine => cancelled  order.cancelled revoked:w:cancelled confirmed:w",
        r#"assign b mine {"replace": "w"} => confirmed  revoked:w:replaced confirmed:b confirmed:w"#,
        r#"worker w {"max_active": 2} => ok  worker.updated confirmed:w"#,
        r#"pool {"waitlist": 0} => ok  pool.updated confirmed:w"#,
        "skip 1000 \n renew w mine => !claim_ended:lapsed  lapsed:w confirmed:w",
        "tick 1000 => lapsed:w confirmed:w",
    ] {
        let desk = table(&format!("{PASSED_OVER} {ending} \n grab newcomer o => !taken"));
        assert!(desk.skips.is_empty() && desk.reviews.is_empty(), "{ending}");
    }
}

#[test]
fn a_waiter_at_its_cap_sets_no_timer() {
    let desk = table(&format!("{PASSED_OVER} start w mine"));
    assert!(desk.due_by(Time(i64::MAX)).is_empty());
}

#[test]
fn an_obstacle_that_time_removes_sets_one_timer_for_that_time() {
    for obstacle in [r#"worker w {"blocked_until": 500}"#, r#"patch o {"opens_at": 500}"#] {
        let freed = "release w mine => released  released:w";
        let desk = table(&format!("{PASSED_OVER} {obstacle} \n {freed}"));
        assert_eq!([499, i64::MAX].map(|time| desk.due_by(Time(time)).len()), [0, 1], "{obstacle}");
        table(&format!("{PASSED_OVER} {obstacle} \n {freed} \n tick 500 => confirmed:w"));
        // The timer is late, and the newcomer's own grab does its work.
        let late = "skip 500 \n grab newcomer o => !taken  confirmed:w";
        table(&format!("{PASSED_OVER} {obstacle} \n {freed} \n {late}"));
    }
}

#[test]
fn lifting_a_block_promotes() {
    let blocked = r#"worker w {"blocked": true}
        release w mine              => released  released:w
        worker w {"blocked": false} => ok  worker.updated confirmed:w"#;
    table(&format!("{PASSED_OVER} {blocked}"));
}

#[test]
fn an_entrant_who_is_passed_over_by_a_draw_waits_like_any_other() {
    table(
        r#"
        pool {"waitlist": 9, "max_active": 1}
        publish o 1 {"draw": {"window_ms": 10, "by": "lottery"}}
        publish mine 1
        grab w o {"wait": true}
        grab w mine
        skip 10
        grab w o       => waiting   waiting:w
        release w mine => released  released:w confirmed:w
        "#,
    );
}

#[test]
fn a_waiter_for_many_orders_gets_the_oldest_at_once_and_the_rest_in_bounded_steps() {
    let mut desk = table(r#"pool {"waitlist": 1, "max_active": 1}"#);
    let mut commands = vec![publish("mine", 1, "{}"), grab(0, "mine", "w")];
    for n in 1..=300 {
        let order = &format!("o{n}");
        commands.extend([
            publish(order, 1, "{}"),
            grab(n, order, "a"),
            wait(1000 + n, order, "w"),
            release(n),
        ]);
    }
    desk.transact(&commands.into_iter().map(Request::from).collect::<Vec<_>>());
    let held = |desk: &Desk| desk.workers[&id("w")].active as usize;
    assert_eq!((held(&desk), desk.due_by(Time(i64::MAX)).len()), (1, 0));

    desk.run(release(0)).unwrap();
    assert_eq!(desk.claims[&claim_id(1001)].status, ClaimStatus::Confirmed);
    assert_eq!((held(&desk), desk.due_by(Time(i64::MAX)).len()), (1, 0));

    desk.run(put_pool("{}")).unwrap();
    assert_eq!(held(&desk), 1 + desk.bounds.promotions);
    assert_eq!(word(&desk.run(grab(9999, "o300", "newcomer"))), "taken");
    // Every node may fire the same timer.
    let ticks = desk.due_by(desk.now);
    desk.transact(&[ticks.clone(), ticks].concat());
    assert_eq!((held(&desk), desk.reviews.len()), (2 + 2 * desk.bounds.promotions, 1));
    desk.fire_timers();
    assert_eq!((held(&desk), desk.skips.len(), desk.reviews.len()), (300, 0, 0));
}

#[test]
fn under_random_commands_no_waiter_is_ever_stranded() {
    let mut passed_over = 0;
    for seed in 0..300 {
        let (mut desk, mut load) = (Desk::default(), Workload::dispatching(seed));
        let tiny = seed % 2 == 0;
        if tiny {
            desk.bounds = Bounds { events: 3, sweep: 1, skips: 1, promotions: 1, ..desk.bounds };
        }
        desk.run(Command::PutPool(load.settings().into())).unwrap();
        for _ in 0..150 {
            let command = load.command(desk.now);
            let _ = desk.run(command.clone());
            // Within the usual bounds it takes no timer.
            assert!(tiny || desk.stranded_waiter().is_none(), "seed {seed}: {command:?}");
            desk.now = desk.now.plus_ms(load.rng.u64(..10));
            desk.fire_timers();
            assert_eq!(desk.stranded_waiter(), None, "seed {seed}: {command:?}");
            passed_over += desk.skips.len();
            let live = desk.claims.values().filter(|claim| claim.status.is_live());
            load.claims = live.map(|claim| claim.id).collect();
        }
        let waits = |since| {
            desk.claims.values().any(|it| it.place.as_ref().is_some_and(|it| it.since == since))
        };
        assert!(desk.skips.keys().copied().all(waits), "seed {seed}: a skip outlived its wait");
    }
    assert!(passed_over > 1000, "the workload passed over only {passed_over} waiters");
}

#[test]
fn a_reservation_drained_after_the_expiry_joins_no_waitlist() {
    table(
        r#"
        pool {"waitlist": 1}
        publish o 2 {"expires_at": 10, "max_per_worker": 2}
        grab a o
        tick 10 => order.expired
        drain b o {"reserved_at": 5, "wait": true, "quantity": 2} => !expired  rejected:b*2:expired
        drain c o {"reserved_at": 5, "wait": true}                => confirmed  confirmed:c
        "#,
    );
}
