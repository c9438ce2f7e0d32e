use super::table::table;

#[test]
fn the_best_scores_win_when_the_window_closes() {
    table(
        r#"
        pool {"draw": {"window_ms": 100, "by": "score"}}
        publish o 2
        tick 500
        grab a o                             => waiting  waiting:a
        grab b o {"profile": {"score": -1}}  => waiting  waiting:b
        grab b o {"profile": {"score": 99}}  => waiting
        tick 99                              =>
        grab c o {"profile": {"score": 4.5}} => waiting  waiting:c
        grab d o {"profile": {"score": 4.9}} => waiting  waiting:d
        tick 1      => confirmed:d confirmed:c rejected:b:taken rejected:a:taken
        grab a o    => !taken
        release c o => released  released:c
        grab a o    => waiting  waiting:a
        tick 100    => confirmed:a
        "#,
    );
}

#[test]
fn the_nearest_wins_and_losers_who_asked_wait_in_the_draws_order() {
    table(
        r#"
        pool {"draw": {"window_ms": 10, "by": "nearest"}, "waitlist": 2}
        publish o 1 {"location": {"lat": 0, "lng": 179.99}}
        grab a o {"wait": true, "profile": {"location": {"lat": 0, "lng": 179.5}}}
        grab b o {"wait": true, "profile": {"location": {"lat": 0, "lng": 179.6}}}
        grab c o {"wait": true, "profile": {"location": {"lat": 0, "lng": 179.7}}}
        grab d o {"profile": {"location": {"lat": 0, "lng": 179.8}}}
        grab e o {"profile": {"location": {"lat": 0, "lng": -179.99}}}
        tick 10     => confirmed:e rejected:d:taken waiting:c waiting:b rejected:a:taken
        release e o => released  released:e confirmed:c
        "#,
    );
}

#[test]
fn a_late_timer_lets_no_entrant_in() {
    table(
        r#"
        pool {"draw": {"window_ms": 10, "by": "score"}}
        publish o 1
        grab a o
        skip 10
        grab b o {"profile": {"score": 9}} => !taken  confirmed:a
        tick 0 =>
        "#,
    );
}

#[test]
fn a_worker_in_several_draws_never_passes_its_cap() {
    table(
        r#"
        pool {"draw": {"window_ms": 10, "by": "score"}, "max_active": 1}
        publish x 1
        publish y 1
        publish z 1
        grab a x {"profile": {"score": 9}}
        grab a y {"profile": {"score": 9}}
        grab a z
        grab b y
        tick 10  => confirmed:a rejected:a:at_capacity confirmed:b rejected:a:at_capacity
        grab c z => waiting  waiting:c
        "#,
    );
}

#[test]
fn a_draw_closes_at_expiry_and_ends_with_a_cancel() {
    table(
        r#"
        pool {"draw": {"window_ms": 100, "by": "lottery"}}
        publish x 2 {"expires_at": 10}
        publish y 1
        grab a x
        grab b y
        tick 10  => confirmed:a order.expired
        cancel y => cancelled  order.cancelled rejected:b:cancelled
        tick 100 =>
        "#,
    );
}

#[test]
fn a_draw_that_everyone_left_is_over() {
    table(
        r#"
        pool {"draw": {"window_ms": 100, "by": "lottery"}}
        publish o 1
        grab a o
        release a o => released  released:a
        tick 99
        grab b o    => waiting  waiting:b
        tick 99     =>
        tick 1      => confirmed:b
        "#,
    );
}

#[test]
fn a_reservation_drained_after_the_expiry_opens_no_draw() {
    table(
        r#"
        pool {"draw": {"window_ms": 100, "by": "lottery"}, "waitlist": 1}
        publish o 1 {"expires_at": 10}
        tick 10 => order.expired
        drain a o {"reserved_at": 5, "wait": true} => confirmed  confirmed:a
        "#,
    );
}
