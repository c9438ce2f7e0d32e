//! The gate is stale, wrong or gone.

use futures_util::future::join_all;
use grabd_core::ClaimAction;
use grabd_gate::Field;
use grabd_sim::gate::KEYS;
use grabd_sim::say::*;
use grabd_sim::wire::{Call, Fate};

use super::*;

fn one_order() -> [Command; 2] {
    [put_pool("{}"), publish("o", 1, "{}")]
}

#[tokio::test(start_paused = true)]
async fn a_confirmation_that_reaches_the_gate_after_the_release_writes_no_ghost() {
    let (world, [node]) = start(Setup::Gated, &one_order()).await;
    node.redis.plan(Call::Apply, Fate::Twice(300));
    let claim = race(&node, "o", "a").await.unwrap();
    run(&node, act(claim.id, ClaimAction::Release)).await;
    recovers(&world, 400).await;
    assert!(node.redis.is_spent());
    pending(reserve(&node, "o", "b").await);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_pool_on_a_stale_replica_does_not_stay_taken() {
    let (world, [node]) = start(Setup::Gated, &one_order()).await;
    let claim = pending(reserve(&node, "o", "a").await);
    let with_the_reservation = world.gate.replica();
    pass(100).await;
    let with_the_holder = world.gate.replica();
    run(&node, act(claim, ClaimAction::Release)).await;
    for replica in [with_the_reservation, with_the_holder] {
        world.gate.fail_over(replica);
        recovers(&world, 2100).await;
    }
    pending(reserve(&node, "o", "b").await);
}

#[tokio::test(start_paused = true)]
async fn rival_and_resent_rebuilds_end_in_a_whole_gate_while_grabs_go_direct() {
    let commands = [put_pool(r#"{"max_active": 1}"#), publish("x", 1, "{}"), publish("y", 2, "{}")];
    let (world, nodes) = start::<2>(Setup::Gated, &commands).await;
    race(&nodes[0], "x", "a").await.unwrap();
    pass(100).await;
    for node in &nodes {
        node.redis.plan(Call::Rebuild, Fate::Twice(300));
        node.redis.plan(Call::Rebuild, Fate::Slow(200));
    }
    world.gate.evict(&pool(), "state");
    for _ in 0..100 {
        assert_eq!(told(&reserve(&nodes[1], "y", "a").await), "at_capacity");
        pass(10).await;
    }
    assert!(nodes.iter().any(|node| node.redis.is_spent()));
    assert_eq!(reserve(&nodes[1], "y", "b").await.unwrap().worker, id("b"));
    recovers(&world, 5000).await;
    pending(reserve(&nodes[0], "y", "c").await);
}

#[tokio::test(start_paused = true)]
async fn a_lagging_gate_never_tells_a_replaced_holder_confirmed() {
    let (_, [lagging, other]) = start(Setup::Gated, &one_order()).await;
    let claim = race(&lagging, "o", "a").await.unwrap();
    pass(100).await;
    lagging.sql.hold(500);
    other.redis.cut(FOR_GOOD);
    run(&other, assign(1, "o", "b", Some(claim.id))).await;
    assert_eq!(told(&reserve(&lagging, "o", "a").await), "taken");
}

#[tokio::test(start_paused = true)]
async fn a_nodes_own_change_outranks_a_lagging_gate() {
    let (world, [node]) = start(Setup::Gated, &one_order()).await;
    let claim = race(&node, "o", "a").await.unwrap();
    pass(100).await;
    let taken = world.gate.replica();
    run(&node, act(claim.id, ClaimAction::Release)).await;
    world.gate.fail_over(taken);
    assert_eq!(told(&race(&node, "o", "b").await), "confirmed");
}

#[tokio::test(start_paused = true)]
async fn no_rival_slips_in_between_a_release_and_the_promotion() {
    let commands = [
        put_pool(r#"{"waitlist": 1}"#),
        publish("o", 1, "{}"),
        grab(1, "o", "a"),
        wait(2, "o", "b"),
    ];
    let (world, [node, other]) = start(Setup::Gated, &commands).await;
    // With its follower behind, this node takes every grab to the gate.
    other.sql.hold(1000);
    pass(300).await;
    let rivals = async {
        for _ in 0..20 {
            assert_eq!(told(&reserve(&other, "o", "c").await), "taken");
        }
    };
    let calls = other.redis.calls();
    tokio::join!(rivals, run(&node, release(1)));
    assert!(other.redis.calls() >= calls + 20);
    assert_eq!(claims(&world), ["a released", "b confirmed"]);
}

#[tokio::test(start_paused = true)]
async fn an_evicted_key_or_a_changed_field_is_found_and_rebuilt() {
    let commands = [
        put_pool(r#"{"max_active": 1}"#),
        publish("x", 1, "{}"),
        publish("y", 1, "{}"),
        grab(1, "x", "a"),
    ];
    let (world, [node]) = start(Setup::Gated, &commands).await;
    for key in KEYS {
        world.gate.evict(&pool(), key);
        recovers(&world, 1200).await;
    }
    world.gate.tamper(&pool(), Field::Worker(id("a")), None);
    world.gate.tamper(&pool(), Field::Order(id("y")), Some("0"));
    assert_eq!(told(&race(&node, "y", "b").await), "taken");
    recovers(&world, 35_000).await;
    assert_eq!(told(&reserve(&node, "y", "a").await), "at_capacity");
    pending(reserve(&node, "y", "b").await);
}

#[tokio::test(start_paused = true)]
async fn a_stale_replica_does_not_give_a_holder_a_second_claim() {
    let (mut world, [node]) = start(Setup::Gated, &one_order()).await;
    let unclaimed = world.gate.replica();
    let claim = race(&node, "o", "a").await.unwrap();
    let newcomer = world.start_node().await;
    pass(100).await;
    world.gate.fail_over(unclaimed);
    assert_eq!(reserve(&newcomer, "o", "a").await, Ok(claim));
}

#[tokio::test(start_paused = true)]
async fn a_new_grab_does_not_inherit_the_verdict_of_a_stale_entry() {
    let commands = [put_pool(r#"{"regrab": true}"#), publish("o", 1, "{}")];
    let (world, [node, unaware]) = start(Setup::Gated, &commands).await;
    let claim = pending(reserve(&node, "o", "a").await);
    let with_the_entry = world.gate.replica();
    run(&node, act(claim, ClaimAction::Release)).await;
    world.gate.fail_over(with_the_entry);
    assert_eq!(told(&race(&unaware, "o", "a").await), "confirmed");
}

#[tokio::test(start_paused = true)]
async fn a_gate_without_the_seats_never_tells_a_holder_of_its_duplicate_reservation() {
    for seats_are_lost in [true, false] {
        let (mut world, [stuck, node]) = start(Setup::Gated, &one_order()).await;
        stuck.sql.hold(FOR_GOOD);
        pending(reserve(&stuck, "o", "a").await);
        let Outcome::Claim(mut claim) = run(&node, grab(1, "o", "a")).await else { panic!() };
        if seats_are_lost {
            world.gate.evict(&pool(), "seats");
        } else if let Outcome::Claim(done) = run(&node, act(claim.id, ClaimAction::Complete)).await
        {
            claim = done;
        }
        let newcomer = world.start_node().await;
        assert_eq!(reserve(&newcomer, "o", "a").await, Ok(claim), "{seats_are_lost}");
    }
}

#[tokio::test(start_paused = true)]
async fn grabs_reach_the_direct_path_within_a_second_of_redis_going_quiet() {
    let (_, [node]) = start(Setup::Gated, &[put_pool("{}"), publish("o", 2, "{}")]).await;
    node.redis.hold(FOR_GOOD);
    for (worker, within_ms) in [("a", 1000), ("b", 20)] {
        let asked = tokio::time::Instant::now();
        assert_eq!(told(&reserve(&node, "o", worker).await), "confirmed");
        assert!(asked.elapsed() < ms(within_ms), "{worker} waited {:?}", asked.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn unrivalled_grabs_go_past_the_gate_unless_the_pool_gives_pending() {
    let (world, [node]) = start(Setup::Gated, &[put_pool("{}"), publish("o", 999, "{}")]).await;
    let direct = r#"grabs_total{outcome="confirmed",path="direct",stage="ledger"}"#;
    // How many of a crowd of winners went past the gate.
    let crowd = async |name: &str| {
        let (before, workers) = (metric(&[&node], direct), (0..50).map(|n| format!("{name}{n}")));
        let answers = join_all(workers.map(async |worker| race(&node, "o", &worker).await)).await;
        assert!(answers.iter().all(|answer| told(answer) == "confirmed"));
        metric(&[&node], direct) - before
    };
    assert_eq!([crowd("a").await, crowd("b").await], [0, 50]);
    pending(reserve(&node, "o", "early").await);
    pass(100).await;
    assert_eq!([crowd("c").await, crowd("d").await], [0, 0]);
    pass(10_000).await;
    assert_eq!([crowd("e").await, crowd("f").await], [0, 50]);
    recovers(&world, 2000).await;
}

#[tokio::test(start_paused = true)]
async fn a_gate_that_is_being_rebuilt_is_not_sent_the_same_commits_with_each_grab() {
    let (world, [node]) = start(Setup::Gated, &[put_pool("{}"), publish("o", 999, "{}")]).await;
    let sell = async |workers: std::ops::Range<u64>| {
        for worker in workers {
            race(&node, "o", &worker.to_string()).await.unwrap();
        }
    };
    sell(0..100).await;
    (0..2).for_each(|_| node.redis.plan(Call::Rebuild, Fate::Slow(500)));
    world.gate.evict(&pool(), "state");
    let before = world.gate.commits_sent();
    sell(100..150).await;
    assert_eq!(world.gate.position(&pool()), None);
    let sent = world.gate.commits_sent() - before;
    assert!(sent < 300, "{sent} commits");
    recovers(&world, 2000).await;
}
