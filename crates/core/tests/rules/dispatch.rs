use super::table::table;

#[test]
fn the_waitlist_is_bounded_and_promotes_in_order_as_the_slot_is_freed() {
    table(
        r#"
        pool {"waitlist": 3, "hold_ms": 100}
        publish o 1
        grab a o {"wait": true} => confirmed  confirmed:a
        grab d o {"wait": true} => waiting  waiting:d
        grab c o {"wait": true} => waiting  waiting:c
        grab b o {"wait": true} => waiting  waiting:b
        grab d o                => waiting
        grab e o {"wait": true} => !taken
        complete d o            => !not_confirmed
        release a o             => released  released:a confirmed:d
        release c o             => released  released:c
        tick 100                => lapsed:d confirmed:b
        grab e o {"wait": true} => waiting  waiting:e
        grab f o {"wait": true} => waiting  waiting:f
        patch o {"slots": 2}    => taken  order.updated confirmed:e
        complete b o            => completed  completed:b
        complete e o            => completed  completed:e order.completed rejected:f:taken
        "#,
    );
}

#[test]
fn promotion_passes_over_the_capped_the_blocked_and_the_ineligible_who_keep_their_places() {
    table(
        r#"
        pool {"waitlist": 9, "max_active": 1}
        publish o 1
        publish other 1
        grab a o
        grab capped o {"wait": true, "profile": {"tags": ["van"]}}
        grab blocked o {"wait": true, "profile": {"tags": ["van"]}}
        grab untagged o {"wait": true}
        grab last o {"wait": true, "profile": {"tags": ["van"]}}
        grab capped other     => confirmed  confirmed:capped
        worker blocked {"blocked": true}
        patch o {"tags": ["van"]}
        release a o           => released  released:a confirmed:last
        release last o        => released  released:last
        tick 200              =>
        complete capped other => completed  completed:capped order.completed confirmed:capped
        "#,
    );
}

#[test]
fn nobody_is_promoted_into_an_expired_order() {
    table(
        r#"
        pool {"waitlist": 1}
        publish o 1 {"expires_at": 10}
        grab a o
        grab b o {"wait": true}
        tick 10     =>
        release a o => released  released:a order.expired rejected:b:expired
        "#,
    );
}

#[test]
fn a_worker_needs_every_tag_and_to_be_named() {
    table(
        r#"
        pool
        publish o 9 {"tags": ["cold", "van"], "workers": ["b", "a"]}
        grab c o {"profile": {"tags": ["cold", "van"]}}        => !ineligible:workers
        grab a o {"profile": {"tags": ["van"]}}                => !ineligible:tags
        grab b o {"profile": {"tags": ["van", "big", "cold"]}} => confirmed  confirmed:b
        publish nobody 1 {"workers": []}
        grab a nobody => !ineligible:workers
        "#,
    );
}

#[test]
fn waves_widen_from_the_opening() {
    table(
        r#"
        pool {"waves": [{"radius_m": 1000, "min_tier": 2}, {"after_ms": 50, "radius_m": 5000, "min_tier": 1}]}
        publish o 9 {"opens_at": 100, "location": {"lat": 0, "lng": 0}}
        grab a o {"profile": {"tier": 2, "location": {"lat": 0.008, "lng": 0}}} => !not_open_yet:100
        skip 100
        grab a o {"profile": {"tier": 2, "location": {"lat": 0.008, "lng": 0}}} => confirmed  confirmed:a
        grab b o {"profile": {"tier": 2, "location": {"lat": 0.010, "lng": 0}}} => !not_open_yet:150
        grab c o {"profile": {"tier": 1, "location": {"lat": 0, "lng": 0}}}     => !not_open_yet:150
        grab d o {"profile": {"tier": 9, "location": {"lat": 0.050, "lng": 0}}} => !ineligible:radius
        grab e o {"profile": {"location": {"lat": 0, "lng": 0}}}                => !ineligible:tier
        grab f o {"profile": {"tier": 9}}                                       => !ineligible:location
        skip 50
        grab b o {"profile": {"tier": 2, "location": {"lat": 0.010, "lng": 0}}} => confirmed  confirmed:b
        publish own 1 {"waves": []}
        grab f own => confirmed  confirmed:f
        "#,
    );
}

#[test]
fn only_slots_caps_and_a_cancel_refuse_an_assignment() {
    table(
        r#"
        pool {"max_active": 1}
        publish o 1 {"opens_at": 50, "workers": []}
        publish p 1 {"expires_at": 1}
        worker a {"blocked": true}
        pause on
        tick 1
        assign a o => confirmed  confirmed:a
        assign b o => !taken
        assign a p => !at_capacity
        release a o
        assign a o => confirmed  confirmed:a
        assign b p => confirmed  confirmed:b
        status p   => taken
        "#,
    );
}

#[test]
fn a_replacement_is_one_step_that_the_waitlist_cannot_enter() {
    table(
        r#"
        pool {"waitlist": 2, "max_active": 1}
        publish o 1
        publish other 1
        grab a o
        grab busy other
        grab w o {"wait": true}
        grab x o {"wait": true}
        assign busy o {"replace": "a"} => !at_capacity
        assign b o {"replace": "w"}    => !not_confirmed
        assign b o {"replace": "a"}    => confirmed  revoked:a:replaced confirmed:b
        assign b o {"replace": "a"}    => confirmed
        assign c o {"replace": "a"}    => !claim_ended:revoked
        assign x o {"replace": "b"}    => confirmed  revoked:b:replaced confirmed:x
        release x o                    => released  released:x confirmed:w
        "#,
    );
}

#[test]
fn only_a_claim_that_the_dispatcher_gave_is_marked_assigned() {
    let desk = table(
        r#"
        pool {"waitlist": 1}
        publish o 2
        grab a o
        assign a o
        assign b o
        grab c o {"wait": true}
        assign c o {"replace": "b"}
        "#,
    );
    assert!(desk.claims.values().map(|claim| claim.assigned).eq([false, true, true]));
}
