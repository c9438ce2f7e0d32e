use super::table::table;

#[test]
fn an_ending_can_be_repeated_but_not_changed() {
    table(
        "
        pool
        publish o 2
        release a o  => !not_found:claim
        grab a o
        release a o  => released  released:a
        release a o  => released
        complete a o => !claim_ended:released
        revoke a o   => !claim_ended:released
        start a o    => !claim_ended:released
        ",
    );
}

#[test]
fn a_token_acts_only_on_its_own_claims_and_as_the_pool_allows() {
    table(
        r#"
        pool
        publish o 2
        grab a o
        grab b o
        complete a o {"by": "a"} => !forbidden
        release a o {"by": "b"}  => !not_found:claim
        release a o {"by": "a"}  => released  released:a
        pool {"worker_may": ["grab", "release", "renew", "start", "complete"]}
        revoke b o {"by": "b"}   => !forbidden
        complete b o {"by": "b"} => completed  completed:b
        "#,
    );
}

#[test]
fn a_hold_lapses_unless_renewed_started_or_completed() {
    table(
        r#"
        pool {"hold_ms": 999}
        publish o 4 {"hold_ms": 100}
        grab a o
        grab b o
        grab c o
        grab d o
        tick 99      =>
        renew b o    => confirmed  renewed:b
        renew b o    => confirmed
        start c o    => confirmed  started:c
        start c o    => confirmed
        renew c o    => confirmed
        complete d o => completed  completed:d
        tick 1       => lapsed:a
        tick 98      =>
        tick 1       => lapsed:b
        tick 99999   =>
        "#,
    );
}

#[test]
fn a_late_timer_lets_no_renewal_through_and_a_lapsed_holder_cannot_touch_its_successor() {
    table(
        r#"
        pool {"hold_ms": 100}
        publish o 1
        grab a o
        skip 100
        renew a o    => !claim_ended:lapsed  lapsed:a
        grab b o     => confirmed  confirmed:b
        release a o  => !claim_ended:lapsed
        complete a o => !claim_ended:lapsed
        grab b o     => confirmed
        skip 100
        grab b o     => !already_had  lapsed:b
        "#,
    );
}

#[test]
fn no_hold_lapses_during_the_grace_after_an_outage() {
    table(
        r#"
        pool {"hold_ms": 100}
        publish o 2
        grab a o
        grab b o
        grace on
        tick 500  =>
        renew a o => confirmed  renewed:a
        grace off
        tick 1    => lapsed:b
        "#,
    );
}

#[test]
fn a_pools_time_stands_still_for_a_small_step_back_and_follows_a_large_one() {
    table(
        r#"
        pool {"hold_ms": 100}
        skip 3000
        publish early 1
        skip -3000
        publish o 1 {"expires_at": 2000}
        grab a o                         => !expired
        skip 3600000
        publish ahead 1
        skip -3600000
        publish p 1 {"expires_at": 2000} => open  order.published
        grab a p                         => confirmed  confirmed:a
        tick 100                         => lapsed:a
        "#,
    );
}
