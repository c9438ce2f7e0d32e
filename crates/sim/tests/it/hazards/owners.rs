//! One node owns the pool, and the others forward to it, or try to.

use futures_util::future::join_all;
use grabd_core::{ClaimAction, OrderPatch, Pool, SettingsPatch};
use grabd_engine::Link;
use grabd_ledger::schema::POOLS;
use grabd_sim::say::*;
use grabd_sim::wire::{Call, Fate};
use tokio::time::Instant;

use super::*;

const MOVED: &str = r#"ledger_transactions_total{result="moved"}"#;
const TAKEN_BACK: &str = r#"forwarded_commands_total{result="taken_back"}"#;
const RECEIVED: &str = "received_commands_total";

fn sale(slots: u32) -> [Command; 2] {
    [put_pool(r#"{"regrab": true}"#), publish("o", slots, "{}")]
}

async fn code(node: &Node, command: Command) -> &'static str {
    node.engine.execute(&pool(), command.into()).await.map_or_else(|it| it.code(), |_| "ok")
}

fn pause(paused: bool) -> Command {
    Command::PatchPool(SettingsPatch { paused: Some(paused), ..SettingsPatch::default() }.into())
}

/// The round trips to the database that the work's batches take.
async fn round_trips<T>(nodes: &[Node], work: impl Future<Output = T>) -> u64 {
    let count = || nodes.iter().map(|node| node.sql.transactions()).sum::<u64>();
    let before = count();
    work.await;
    count() - before
}

#[tokio::test(start_paused = true)]
async fn only_the_owner_writes_and_every_kind_of_command_reaches_it_whole() {
    for setup in [Setup::Direct, Setup::Gated] {
        let (world, nodes) = owned::<5>(setup, &sale(3)).await;
        let workers: Vec<_> = (0..50).map(|n| n.to_string()).collect();
        let others = async {
            let grabs = workers.iter().zip(nodes.iter().cycle());
            let answers = join_all(grabs.map(|(worker, node)| race(node, "o", worker))).await;
            assert_eq!(answers.iter().filter(|it| told(it) == "confirmed").count(), 3);

            run(&nodes[1], put_pool(r#"{"max_active": 4, "hold_ms": 9000}"#)).await;
            let clear = SettingsPatch { max_active: Some(None), ..SettingsPatch::default() };
            run(&nodes[2], Command::PatchPool(clear.into())).await;
            assert_eq!(code(&nodes[3], cancel("o")).await, "ok");
        };
        assert_eq!(round_trips(&nodes[1..], others).await, 0);
        let settings = world.database.rows::<Pool>(&POOLS, &pool()).remove(0).settings;
        assert_eq!((settings.max_active, settings.hold_ms), (None, Some(9000)));
        recovers(&world, 300).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_win_takes_one_round_trip_or_two_for_a_new_worker_and_a_promotion_three() {
    let commands = [put_pool(r#"{"waitlist": 5}"#), publish("x", 1, "{}"), publish("o", 1, "{}")];
    let (world, nodes) = owned::<2>(Setup::Direct, &commands).await;
    assert_eq!(round_trips(&nodes, run(&nodes[1], grab(1, "x", "a"))).await, 2);
    assert_eq!(round_trips(&nodes, run(&nodes[1], grab(2, "o", "a"))).await, 1);
    run(&nodes[1], wait(3, "o", "b")).await;
    assert_eq!(round_trips(&nodes, run(&nodes[1], release(2))).await, 3);
    assert_eq!(claims(&world), ["a confirmed", "a released", "b confirmed"]);

    // A pool that has gone dormant is written as quickly.
    pass(70_000).await;
    assert_eq!(metric(&[&nodes[0]], "followed_pools"), 0);
    let complete = act(claim_id(1), ClaimAction::Complete);
    assert_eq!(round_trips(&nodes, run(&nodes[1], complete)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn two_nodes_that_each_believe_they_own_the_pool_grant_once() {
    let (world, [first, second]) = owned(Setup::Direct, &sale(1)).await;
    first.links().iter().for_each(|wire| wire.cut(FOR_GOOD));
    pass(1000).await;
    assert!([&first, &second].iter().all(|node| node.engine.owner(&pool()) == node.engine.id()));
    second.sql.plan(Call::Commit, Fate::Slow(20));

    let (won, lost) = tokio::join!(race(&first, "o", "a"), race(&second, "o", "b"));

    assert_eq!((told(&won), told(&lost), second.sql.is_spent()), ("confirmed", "taken", true));
    assert_eq!((claims(&world), metric(&[&second], MOVED)), (vec!["a confirmed".into()], 1));
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_grab_whose_reply_is_lost_makes_one_claim() {
    for setup in [Setup::Direct, Setup::Gated] {
        let (world, [owner, sender]) = owned(setup, &sale(2)).await;
        sender.link_to(&owner).plan(Call::Answers, Fate::Lost);
        assert_eq!(told(&race(&sender, "o", "a").await), "confirmed");
        assert_eq!(
            (metric(&[&owner], "claims_confirmed_total"), metric(&[&sender], TAKEN_BACK)),
            (1, 1)
        );
        recovers(&world, 2000).await;
        assert_eq!(claims(&world), ["a confirmed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_grab_that_its_sender_refused_is_never_granted() {
    let commands = [put_pool(r#"{"max_active": 1}"#), publish("x", 1, "{}"), publish("o", 1, "{}")];
    // The copy waits for its rows, or has been decided and waits for its commit.
    for call in [Call::Load, Call::Commit] {
        let (world, [owner, sender]) = owned(Setup::Direct, &commands).await;
        let held = race(&owner, "x", "a").await.unwrap().id;
        owner.sql.plan(call, Fate::Slow(1500));
        // The owner decides the two together, and would grant the grab.
        let releasing = tokio::spawn({
            let (owner, command) = (owner.clone(), act(held, ClaimAction::Release));
            async move { code(&owner, command).await }
        });
        assert_eq!(told(&race(&sender, "o", "a").await), "at_capacity", "{call:?}");
        assert_eq!(releasing.await.unwrap(), "ok");
        recovers(&world, 3000).await;
        assert_eq!((claims(&world), owner.sql.is_spent()), (vec!["a released".into()], true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_command_that_arrives_after_its_sender_gave_up_is_dropped() {
    for delay_ms in [800, 1100, 60_000] {
        let (world, [owner, sender]) = owned(Setup::Direct, &sale(1)).await;
        let received = metric(&[&owner], RECEIVED);
        sender.link_to(&owner).plan(Call::Errands, Fate::Slow(delay_ms));
        run(&sender, pause(true)).await;
        run(&owner, pause(false)).await;
        pass(delay_ms).await;
        assert!(delay_ms > 800 || metric(&[&owner], RECEIVED) > received, "it never arrived");
        assert_eq!(world.database.log(&pool()).len(), 4, "{delay_ms}");
        assert_eq!(told(&race(&sender, "o", "a").await), "confirmed");
    }
}

#[tokio::test(start_paused = true)]
async fn no_answer_comes_from_a_batch_that_failed() {
    let (world, [owner, other]) = owned(Setup::Direct, &sale(1)).await;
    owner.sql.plan(Call::Commit, Fate::Slow(300));
    other.link_to(&owner).cut(FOR_GOOD);
    let meanwhile = async {
        pass(50).await;
        // These come while the first batch would have given `a` the slot.
        let repeat = code(&owner, grab(2, "o", "a"));
        let rival = code(&owner, grab(3, "o", "b"));
        let elsewhere = async {
            pass(200).await;
            run(&other, publish("x", 1, "{}")).await;
            run(&other, pause(true)).await
        };
        let (repeat, rival, _) = tokio::join!(repeat, rival, elsewhere);
        [repeat, rival]
    };
    pass(250).await;
    let (first, later) = tokio::join!(code(&owner, grab(1, "o", "a")), meanwhile);
    assert_eq!((first, later), ("paused", ["paused"; 2]));
    assert!(claims(&world).is_empty() && owner.sql.is_spent());
}

#[tokio::test(start_paused = true)]
async fn a_refusal_from_stale_memory_is_checked_against_the_ledger() {
    let (_, [stale, other]) = start(Setup::Direct, &sale(2)).await;
    // Each time, the node's poll hears nothing of the other's commit.
    let behind_its_back = async |command| {
        pass(1000).await;
        stale.sql.hold(30);
        run(&other, command).await
    };
    behind_its_back(grab(1, "o", "a")).await;
    assert_eq!(code(&stale, act(claim_id(1), ClaimAction::Start)).await, "ok", "not `not_found`");

    let Outcome::Claim(claim) = behind_its_back(grab(2, "o", "b")).await else { panic!() };
    let patch = OrderPatch { slots: Some(3), ..OrderPatch::default() }.into();
    let if_seq = Some(claim.seq);
    assert_eq!(code(&stale, Command::PatchOrder { order: id("o"), patch, if_seq }).await, "ok");

    // From memory, this repeat would succeed with nothing to write.
    behind_its_back(release(1)).await;
    assert_eq!(code(&stale, act(claim_id(1), ClaimAction::Start)).await, "claim_ended");
    assert_eq!(metric(&[&stale], MOVED), 3);
}

#[tokio::test(start_paused = true)]
async fn a_release_through_a_node_is_in_its_memory_before_it_answers() {
    for setup in [Setup::Direct, Setup::Gated] {
        let (_, [_, sender]) = owned(setup, &sale(1)).await;
        for worker in ["a", "b", "c"] {
            let claim = race(&sender, "o", worker).await.unwrap();
            let calls = sender.calls();
            assert_eq!((told(&race(&sender, "o", "z").await), sender.calls()), ("taken", calls));
            // Its own poll brings no news meanwhile.
            sender.sql.hold(100);
            run(&sender, act(claim.id, ClaimAction::Release)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn others_stop_forwarding_within_a_second_of_the_owners_failure() {
    let faults = [
        ("killed", Node::crash as fn(&Node)),
        ("frozen", |node| node.pause(FOR_GOOD)),
        ("cut off from the database", |node| node.sql.cut(FOR_GOOD)),
        ("hearing nothing from the database", |node| node.sql.hold(FOR_GOOD)),
        ("frozen in a transaction", |node| {
            node.sql.plan(Call::Load, Fate::SlowReply(FOR_GOOD));
            let node = node.clone();
            tokio::spawn(async move {
                pass(10).await;
                node.pause(FOR_GOOD);
            });
        }),
    ];
    for (name, fault) in faults {
        let (world, [owner, second, third]) = owned(Setup::Direct, &sale(9)).await;
        fault(&owner);
        let failed = Instant::now();
        assert_eq!(told(&race(&second, "o", "a").await), "confirmed", "{name}");
        assert!(failed.elapsed() < ms(1200), "{name}: {:?}", failed.elapsed());
        tokio::time::sleep_until(failed + ms(1000)).await;
        let heirs = [&second, &third].map(|node| node.engine.owner(&pool()));
        assert!(heirs[0] == heirs[1] && heirs[0] != owner.engine.id(), "{name}");
        let asked = Instant::now();
        assert_eq!(told(&race(&third, "o", "b").await), "confirmed");
        assert!(asked.elapsed() < ms(50), "{name}");
        assert_eq!(claims(&world), ["a confirmed", "b confirmed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_owner_that_stops_leaves_first_and_answers_what_it_was_sent() {
    let (world, [owner, sender]) = owned(Setup::Direct, &sale(999)).await;
    let load = async {
        for n in 0..100 {
            assert_eq!(told(&race(&sender, "o", &format!("w{n}")).await), "confirmed");
        }
    };
    let stopping = async {
        pass(203).await;
        owner.engine.shutdown().await;
    };
    let began = Instant::now();
    tokio::join!(load, stopping);
    assert!(began.elapsed() < ms(2000) && metric(&[&owner], RECEIVED) > 10);
    assert_eq!((claims(&world).len(), metric(&[&sender], TAKEN_BACK)), (100, 0));
    pass(1000).await;
    assert_eq!(sender.engine.nodes().len(), 1, "its row is still in the table");
}

#[tokio::test(start_paused = true)]
async fn nodes_that_disagree_on_the_owner_forward_a_command_once() {
    let (_, [owner, second, third]) = owned(Setup::Direct, &sale(1)).await;
    // Whichever of the two ranks last now takes the other for the owner.
    [&second, &third].iter().for_each(|node| node.link_to(&owner).cut(1000));
    pass(500).await;
    let heir = second.engine.owner(&pool());
    let (heir, last) = if heir == second.engine.id() { (second, third) } else { (third, second) };
    last.link_to(&owner).cut(FOR_GOOD);
    pass(3000).await;
    assert_eq!(
        [&last, &heir].map(|it| it.engine.owner(&pool())),
        [&heir, &owner].map(|it| it.engine.id())
    );

    let received = || [&owner, &heir].map(|node| metric(&[node], RECEIVED));
    let before = received();
    assert_eq!(told(&race(&last, "o", "a").await), "confirmed");
    assert_eq!(received(), [before[0], before[1] + 1]);
}

#[tokio::test(start_paused = true)]
async fn a_node_on_a_copy_of_the_database_never_forwards_to_the_original() {
    let (mut world, originals) = owned::<4>(Setup::Direct, &sale(9)).await;
    let (original, received) = (world.database.clone(), metric(&originals.each_ref(), RECEIVED));
    world.database = grabd_sim::database::MemoryDatabase::new(world.clock);
    world.database.restore(original.backup());
    let copy = world.start_node().await;
    assert_eq!(copy.engine.nodes().len(), 5, "the table was not copied");
    for n in 0..9 {
        assert!(copy.engine.nodes().iter().all(|node| node.link != Link::Up));
        assert_eq!(told(&race(&copy, "o", &format!("w{n}")).await), "confirmed");
        pass(1500).await;
    }
    assert_eq!((claims(&world).len(), original.log(&pool()).len()), (9, 2));
    assert_eq!((metric(&originals.each_ref(), RECEIVED), copy.engine.nodes().len()), (received, 1));
}

#[tokio::test(start_paused = true)]
async fn a_timer_is_fired_by_its_owner_alone_and_on_time_without_it() {
    let commands = [put_pool(r#"{"hold_ms": 1000}"#), publish("o", 99, "{}")];
    let (world, nodes) = owned::<4>(Setup::Direct, &commands).await;
    let lateness = async |worker: &str, freeze: bool| {
        let claim = race(&nodes[1], "o", worker).await.unwrap();
        pass(900).await;
        if freeze {
            nodes[0].pause(FOR_GOOD);
        }
        let others = round_trips(&nodes[1..], pass(500)).await;
        let lapsed = world.database.log(&pool()).pop().unwrap();
        assert_eq!(lapsed.1.events[0].claim.as_ref().unwrap().status.as_str(), "lapsed");
        (lapsed.0.ms_since(claim.hold_until.unwrap()), others)
    };
    for n in 0..10 {
        let (late_ms, others) = lateness(&format!("w{n}"), false).await;
        assert!(late_ms < 100 && others == 0, "{late_ms} ms, {others} round trips");
    }
    let (late_ms, others) = lateness("last", true).await;
    assert!(late_ms < 250 && others > 0, "{late_ms} ms");
}

#[tokio::test(start_paused = true)]
async fn only_one_node_steps_in_for_an_owner_that_is_slow_with_a_timer() {
    let commands = [put_pool(r#"{"hold_ms": 1000}"#), publish("o", 1, "{}")];
    let (world, nodes) = owned::<5>(Setup::Direct, &commands).await;
    race(&nodes[0], "o", "a").await.unwrap();
    nodes[0].sql.plan(Call::Commit, Fate::Slow(600));
    let trips = || nodes[1..].iter().map(|node| node.sql.transactions()).collect::<Vec<_>>();
    let before = trips();
    pass(1250).await;
    assert_eq!(claims(&world), ["a lapsed"]);
    pass(2000).await;
    assert_eq!(trips().iter().zip(before).filter(|(now, before)| *now > before).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn one_node_tends_and_audits_a_pool_and_the_next_if_that_one_has_no_redis() {
    let (world, nodes) = owned::<3>(Setup::Gated, &sale(9)).await;
    let all = nodes.each_ref();
    world.gate.evict(&pool(), "state");
    recovers(&world, 1200).await;
    world.gate.tamper(&pool(), grabd_gate::Field::Order(id("o")), Some("0"));
    recovers(&world, 35_000).await;
    for series in ["gate_rebuilds_total", "audit_findings_total"] {
        assert!(metric(&all[..1], series) > 0 && metric(&all[1..], series) == 0, "{series}");
    }

    nodes[0].redis.cut(FOR_GOOD);
    pass(1500).await;
    pending(reserve(&nodes[1], "o", "a").await);
    recovers(&world, 300).await;
    plant_orphans(&world, &pool(), 0..1).await;
    recovers(&world, 2500).await;
    assert_eq!(claims(&world), ["w0 confirmed", "a confirmed"]);
}
