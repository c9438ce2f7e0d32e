//! Pools that nobody is asking about.

use futures_util::future::join_all;
use grabd_ledger::FORMAT;
use grabd_sim::gate::Replica;
use grabd_sim::say::*;
use grabd_sim::wire::{Call, Fate};

use super::*;

/// Pools that come before `p` in a sweep.
async fn add_pools(node: &Node, count: usize) {
    let pools: Vec<PoolId> = (0..count).map(|n| id(&format!("idle{n}"))).collect();
    let put = |pool| node.engine.execute(pool, put_pool("{}").into());
    // A few at a time, since the simulated wire to Redis carries one call at once.
    for pools in pools.chunks(50) {
        assert!(join_all(pools.iter().map(put)).await.iter().all(Result::is_ok));
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_idle_pools_cost_what_a_hundred_do() {
    let mut calls = Vec::new();
    for count in [100, 1000] {
        let (_world, [node]) = start(Setup::Gated, &[]).await;
        add_pools(&node, count).await;
        pass(70_000).await;
        let before = node.calls();
        pass(15_000).await;
        calls.push(node.calls() - before);
        assert_eq!(metric(&[&node], "followed_pools"), 0);
    }
    assert!(calls[1] < calls[0] * 3 / 2, "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn an_idle_pool_gives_pending_in_an_outage_on_a_node_that_never_heard_of_it() {
    let (mut world, [first]) = start(Setup::Gated, &[put_pool("{}"), publish("o", 2, "{}")]).await;
    add_pools(&first, 200).await;
    first.crash();
    let nodes = [world.start_node().await, world.start_node().await];
    // Even if Redis has lost it meanwhile.
    world.gate.fail_over(Replica::default());
    pass(100_000).await;
    nodes[0].sql.cut(3000);
    nodes[1].sql.hold(3000);
    for (node, worker) in nodes.iter().zip(["a", "b"]) {
        assert_eq!(node.engine.known(&pool()), None);
        pending(reserve(node, "o", worker).await);
    }
    assert_eq!(told(&reserve(&nodes[0], "o", "c").await), "taken");
    recovers(&world, 5000).await;
    assert_eq!(claims(&world), ["a confirmed", "b confirmed"]);
}

#[tokio::test(start_paused = true)]
async fn a_dormant_pools_stale_gate_refuses_nobody() {
    for respond_async in [true, false] {
        let mut world = World::new(Setup::Gated, 0);
        (world.forwarding, world.options.bounds.swept_pools) = (false, 1);
        let commands = [put_pool("{}"), publish("o", 1, "{}"), grab(1, "o", "a")];
        let (world, [node, other]) = start_in(world, &commands).await;
        add_pools(&other, 200).await;
        pass(70_000).await;
        other.redis.cut(FOR_GOOD);
        run(&other, release(1)).await;
        let answer = node
            .engine
            .grab(&pool(), Grab::new(id("o"), id("b")), Cause::default, respond_async)
            .await;
        assert!(answer.is_ok(), "{answer:?}");
        recovers(&world, 1000).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_nodes_reservation_does_not_wait_for_the_sweep() {
    let (mut world, [doomed]) = start(Setup::Gated, &[put_pool("{}"), publish("o", 1, "{}")]).await;
    add_pools(&doomed, 1000).await;
    doomed.sql.cut(FOR_GOOD);
    pending(reserve(&doomed, "o", "a").await);
    pass(30).await;
    doomed.crash();
    let _heir = world.start_node().await;
    recovers(&world, 3000).await;
    assert_eq!(claims(&world), ["a confirmed"]);
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_pool_is_loaded_once_in_a_storm_however_many_slots_were_sold() {
    const SLOTS: u64 = 3000;
    for setup in [Setup::Direct, Setup::Gated] {
        let mut world = World::new(setup, 0);
        world.options.bounds.seats_page = 1000;
        let (mut world, [seller]) =
            start_in(world, &[put_pool("{}"), publish("o", SLOTS as u32, "{}")]).await;
        join_all((0..SLOTS).map(|n| run(&seller, grab(n, "o", &format!("holder{n}"))))).await;
        seller.engine.shutdown().await;
        let nodes = [world.start_node().await, world.start_node().await];
        pass(1500).await;

        let losers: Vec<_> = (0..100).map(|n| format!("loser{n}")).collect();
        let storm = async |node: &Node| {
            let answers = join_all(losers.iter().map(|worker| race(node, "o", worker))).await;
            assert!(answers.iter().all(|answer| told(answer) == "taken"));
        };
        for node in &nodes {
            let calls = node.sql.calls();
            for _ in 0..5 {
                storm(node).await;
                pass(20).await;
            }
            assert!(node.sql.calls() - calls < 40, "{} calls", node.sql.calls() - calls);
            let calls = node.calls();
            storm(node).await;
            assert_eq!(node.calls(), calls, "losing is not free");
            for n in [0, 1500, SLOTS - 1] {
                assert_eq!(race(node, "o", &format!("holder{n}")).await.unwrap().id, claim_id(n));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn losing_is_soon_free_in_a_pool_that_dropped_its_rows_as_it_woke() {
    let mut world = World::new(Setup::Direct, 0);
    let bounds = &mut world.options.bounds;
    (bounds.rules.look, bounds.follow_for) = (0, ms(500));
    (bounds.missed_events, bounds.followed_events) = (1, 1);
    world.forwarding = false;
    let commands = [put_pool("{}"), publish("o", 2, "{}"), grab(1, "o", "a"), grab(2, "o", "b")];
    let (mut world, [other]) = start_in(world, &commands).await;
    let node = world.start_node().await;
    node.engine.watch(&pool()).await;
    // It has the order without its holders, and then sleeps through too many events.
    assert_eq!(told(&race(&node, "o", "z").await), "taken");
    pass(2000).await;
    for order in ["x", "y", "z"] {
        run(&other, publish(order, 1, "{}")).await;
    }

    for _ in 0..3 {
        assert_eq!(told(&race(&node, "o", "z").await), "taken");
        pass(100).await;
    }
    let calls = node.calls();
    assert_eq!((told(&race(&node, "o", "z").await), node.calls()), ("taken", calls));
}

#[tokio::test(start_paused = true)]
async fn a_worker_who_takes_a_slot_while_the_holders_are_being_loaded_is_among_them() {
    let mut world = World::new(Setup::Direct, 0);
    (world.options.bounds.rules.look, world.options.bounds.seats_page) = (0, 1);
    let mut commands = vec![put_pool("{}"), publish("o", 20, "{}")];
    commands.extend((10..30).map(|n| grab(n, "o", &format!("m{n}"))));
    let (mut world, [other]) = start_in(world, &commands).await;
    let node = world.start_node().await;
    for _ in 0..2 {
        assert_eq!(told(&race(&node, "o", "z").await), "taken");
    }
    // The pages have passed where `a` would be, and have read `m10`.
    pass(15).await;
    run(&other, release(10)).await;
    run(&other, grab(1, "o", "a")).await;
    pass(300).await;

    let calls = node.calls();
    assert_eq!((told(&race(&node, "o", "m10").await), node.calls()), ("taken", calls));
    assert_eq!(race(&node, "o", "a").await.unwrap().id, claim_id(1));
}

#[tokio::test(start_paused = true)]
async fn a_mended_pool_does_not_wait_for_the_sweep_after_a_late_commit() {
    let mut world = World::new(Setup::Direct, 0);
    world.options.bounds.swept_pools = 1;
    let (world, [node]) = start_in(world, &[put_pool("{}"), publish("o", 9, "{}")]).await;
    add_pools(&node, 200).await;
    pass(3000).await;
    node.sql.plan(Call::Commit, Fate::SlowReply(500));
    let damage = async {
        pass(50).await;
        let format = world.database.edit_pool(&pool(), "format", (FORMAT + 1).into());
        pass(440).await;
        assert_eq!(metric(&[&node], r#"pool_faults{fault="unreadable"}"#), 1);
        world.database.edit_pool(&pool(), "format", format);
    };
    assert_eq!(told(&tokio::join!(race(&node, "o", "a"), damage).0), "confirmed");
    pass(1100).await;
    assert_eq!(told(&race(&node, "o", "b").await), "confirmed");
}
