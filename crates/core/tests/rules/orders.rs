use super::table::table;

#[test]
fn publishing_again_is_a_repeat_only_with_the_first_content() {
    table(
        r#"
        pool
        publish o 1 {"tags": ["a", "b"]}      => open  order.published
        publish o 1 {"tags": ["b", "a", "a"]} => open
        patch o {"slots": 2}                  => open  order.updated
        publish o 1 {"tags": ["a", "b"]}      => open
        publish o 2 {"tags": ["a", "b"]}      => !order_exists
        "#,
    );
}

#[test]
fn bad_settings_are_refused_by_name() {
    table(
        r#"
        pool {"hold_ms": 0}                                => !invalid:hold_ms
        pool {"waitlist": 1001}                            => !invalid:waitlist
        pool {"draw": {"window_ms": 0, "by": "lottery"}}   => !invalid:draw.window_ms
        pool {"waves": [{}, {"radius_m": -1}]}             => !invalid:waves[1].radius_m
        pool
        publish o 1 {"location": {"lat": 120, "lng": 30}}  => !invalid:location.lat
        publish o 1 {"location": {"lat": 30, "lng": 181}}  => !invalid:location.lng
        publish o 1 {"waves": [{"radius_m": 500}]}         => !invalid:location
        publish o 1 {"draw": {"window_ms": 1, "by": "nearest"}} => !invalid:location
        publish o 1 {"opens_at": 5, "expires_at": 5}       => !invalid:expires_at
        publish o 1 {"tags": [""]}                         => !invalid:tags[0]
        "#,
    );
}

#[test]
fn an_order_opens_and_expires_on_time_even_if_its_timer_is_late() {
    table(
        r#"
        pool
        publish o 2 {"opens_at": 10, "expires_at": 20} => scheduled  order.published
        skip 9
        grab a o => !not_open_yet:10
        skip 1
        grab a o => confirmed  confirmed:a
        skip 10
        grab b o => !expired
        tick 0   => order.expired
        tick 999 =>
        patch o {"expires_at": 2000} => open  order.updated
        grab b o => confirmed  confirmed:b
        "#,
    );
}

#[test]
fn a_full_order_outlives_its_expiry_until_a_slot_is_free() {
    table(
        r#"
        pool
        publish o 1 {"expires_at": 10}
        grab a o
        tick 10     =>
        grab b o    => !taken
        release a o => released  released:a order.expired
        grab b o    => !expired
        publish p 1 {"expires_at": 10} => expired  order.published order.expired
        "#,
    );
}

#[test]
fn time_never_runs_backwards() {
    table(
        r#"
        pool
        publish o 1 {"expires_at": 10}
        tick 10  => order.expired
        skip -5
        grab a o => !expired
        "#,
    );
}

#[test]
fn slots_can_change_but_not_below_those_held() {
    table(
        r#"
        pool
        publish o 3
        grab a o
        grab b o
        patch o {"slots": 1} => !invalid:slots
        patch o {"slots": 2} => taken  order.updated
        patch o {"slots": 2} => taken
        complete a o         => completed  completed:a
        release b o
        patch o {"slots": 1} => completed  order.updated order.completed
        patch o {"expires_at": 50} => !order_ended
        patch o {"slots": 2} => open  order.updated
        grab c o             => confirmed  confirmed:c
        "#,
    );
}

#[test]
fn if_seq_guards_patch_assign_and_cancel() {
    table(
        r#"
        pool
        publish o 2
        grab a o
        patch o {"slots": 3, "if_seq": 2} => !changed
        assign b o {"if_seq": 2}          => !changed
        cancel o {"if_seq": 2}            => !changed
        patch o {"slots": 3, "if_seq": 3} => open  order.updated
        assign b o {"if_seq": 4}          => confirmed  confirmed:b
        assign b o {"if_seq": 4}          => confirmed
        cancel o {"if_seq": 5}            => cancelled  order.cancelled revoked:a:cancelled revoked:b:cancelled
        cancel o {"if_seq": 5}            => cancelled
        "#,
    );
}

#[test]
fn a_cancel_ends_live_claims_frees_their_workers_and_spares_completed_ones() {
    table(
        r#"
        pool {"max_active": 1, "waitlist": 1}
        publish o 2
        publish p 1
        grab a o
        grab b o
        grab c o {"wait": true}
        complete a o
        cancel o   => cancelled  order.cancelled rejected:c:cancelled revoked:b:cancelled
        grab a o   => completed
        grab b o   => !cancelled
        assign d o => !cancelled
        patch o {"slots": 3} => !order_ended
        grab b p   => confirmed  confirmed:b
        revoke a o => revoked  revoked:a
        status o   => cancelled
        "#,
    );
}

#[test]
fn nothing_replayed_on_a_completed_order_adds_an_event() {
    table(
        r#"
        pool {"waitlist": 1}
        publish o 1
        grab a o
        complete a o => completed  completed:a order.completed
        publish o 1  => completed
        grab a o     => completed
        grab b o {"wait": true} => !taken
        assign b o   => !taken
        complete a o => completed
        release a o  => !claim_ended:completed
        renew a o    => !claim_ended:completed
        cancel o     => !order_ended
        "#,
    );
}

#[test]
fn a_refund_reopens_a_completed_order() {
    table(
        "
        pool
        publish o 1
        grab a o
        complete a o
        revoke a o   => revoked  revoked:a
        grab b o     => confirmed  confirmed:b
        complete b o => completed  completed:b order.completed
        ",
    );
}

#[test]
fn a_cancel_can_come_before_its_publish() {
    table(
        r#"
        pool
        cancel o       => !not_found:order
        cancel_ahead o => cancelled  order.cancelled
        cancel_ahead o => cancelled
        publish o 3    => cancelled
        import a o     => cancelled
        grab a o       => !cancelled
        publish p 1
        grab a p       => confirmed  confirmed:a
        cancel_ahead p => cancelled  order.cancelled revoked:a:cancelled
        publish p 2    => !order_exists
        "#,
    );
}

#[test]
fn only_an_order_that_is_over_is_erased_and_it_never_reopens() {
    let desk = table(
        r#"
        pool
        publish o 2 {"expires_at": 100, "labels": {"a": "b"}}
        erase o                       => !order_live
        grab a o                      => confirmed  confirmed:a
        skip 100
        erase o                       => !order_live  order.expired
        complete a o                  => completed  completed:a
        erase o                       => expired  order.erased
        erase o                       => expired
        patch o {"expires_at": null}  => !order_ended
        assign b o                    => !order_ended
        publish p 1
        grab a p                      => confirmed  confirmed:a
        complete a p                  => completed  completed:a order.completed
        erase p                       => completed  order.erased
        revoke a p                    => revoked  revoked:a
        status p                      => completed
        "#,
    );
    assert!(desk.orders.values().all(|order| order.terms.labels.iter().count() == 0));
}

#[test]
fn a_reservation_that_is_confirmed_after_the_erasure_can_be_completed() {
    table(
        r#"
        pool
        publish o 2 {"expires_at": 100}
        tick 500                      => order.expired
        erase o                       => expired  order.erased
        drain a o {"reserved_at": 99} => confirmed  confirmed:a
        drain b o {"reserved_at": 99} => confirmed  confirmed:b
        complete a o                  => completed  completed:a
        complete b o                  => completed  completed:b order.completed
        "#,
    );
}
