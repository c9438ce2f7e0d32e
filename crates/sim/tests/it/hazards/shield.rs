//! A node's memory is partial or behind.

use futures_util::future::join_all;
use grabd_core::{OrderPatch, TermsPatch};
use grabd_sim::say::*;
use grabd_sim::wire::{Call, Fate};
use tokio::time::Instant;

use super::*;

fn taken_order() -> [Command; 3] {
    [put_pool("{}"), publish("o", 1, "{}"), grab(1, "o", "a")]
}

#[tokio::test(start_paused = true)]
async fn a_shield_that_knows_full_but_not_by_whom_never_refuses_the_holder() {
    let (mut world, [_]) = start(Setup::Gated, &taken_order()).await;
    let newcomer = world.start_node().await;
    let terms = TermsPatch { hold_ms: Some(Some(5)), ..TermsPatch::default() };
    let patch = OrderPatch { terms, ..OrderPatch::default() }.into();
    run(&newcomer, Command::PatchOrder { order: id("o"), patch, if_seq: None }).await;
    let (rival, holder) = tokio::join!(race(&newcomer, "o", "b"), race(&newcomer, "o", "a"));
    assert_eq!((told(&rival), holder.unwrap().id), ("taken", claim_id(1)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_refusal_is_not_cached_over_the_release_that_overtook_it() {
    let (mut world, [other]) = start(Setup::Direct, &taken_order()).await;
    let node = world.start_node().await;
    // The second round of loading is its last.
    node.sql.plan(Call::Load, Fate::Normal);
    node.sql.plan(Call::Load, Fate::SlowReply(500));
    let releasing = async {
        pass(100).await;
        run(&other, release(1)).await
    };
    let (slow, _) = tokio::join!(race(&node, "o", "b"), releasing);
    assert_eq!((told(&slow), node.sql.is_spent()), ("taken", true));
    assert_eq!(told(&race(&node, "o", "c").await), "confirmed");
}

#[tokio::test(start_paused = true)]
async fn a_shield_whose_follower_is_behind_refuses_nobody() {
    let (_, [other, node]) = start(Setup::Direct, &taken_order()).await;
    node.sql.hold(600);
    run(&other, release(1)).await;
    assert_eq!(told(&race(&node, "o", "b").await), "taken");
    pass(250).await;
    assert_eq!(told(&race(&node, "o", "b").await), "confirmed");
}

#[tokio::test(start_paused = true)]
async fn rivals_do_not_inherit_the_first_grabs_at_capacity() {
    for setup in [Setup::Embedded, Setup::Direct, Setup::Gated] {
        let commands = [
            put_pool(r#"{"max_active": 1}"#),
            publish("x", 1, "{}"),
            publish("o", 1, "{}"),
            grab(1, "x", "a"),
        ];
        let (_, [node]) = start(setup, &commands).await;
        let answers = join_all(["a", "b", "c"].map(|worker| race(&node, "o", worker))).await;
        assert_eq!(
            answers.iter().map(told).collect::<Vec<_>>(),
            ["at_capacity", "confirmed", "taken"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn rivals_of_a_stuck_grab_have_a_deadline() {
    let (_, [node]) = start(Setup::Direct, &[put_pool("{}"), publish("o", 1, "{}")]).await;
    node.sql.plan(Call::Load, Fate::Slow(FOR_GOOD));
    let asked = Instant::now();
    let answers = join_all(["a", "b"].map(|worker| race(&node, "o", worker))).await;
    assert_eq!(answers.iter().map(told).collect::<Vec<_>>(), ["unavailable"; 2]);
    assert_eq!(asked.elapsed(), ms(2000));
}

#[tokio::test(start_paused = true)]
async fn a_crowd_costs_a_few_calls_and_later_losers_cost_none() {
    for setup in [Setup::Embedded, Setup::Direct, Setup::Gated] {
        let (_, [node]) = start(setup, &[put_pool("{}"), publish("o", 3, "{}")]).await;
        let workers: Vec<String> = (0..2000).map(|n| n.to_string()).collect();
        let crowd = async |workers: &[String]| {
            let calls = node.calls();
            let answers = join_all(workers.iter().map(|worker| race(&node, "o", worker))).await;
            (answers.iter().filter(|it| told(it) != "taken").count(), node.calls() - calls)
        };
        let (winners, calls) = crowd(&workers[..1000]).await;
        assert!(winners == 3 && calls <= 12, "{setup:?}: {winners} winners, {calls} calls");
        pass(50).await;
        assert_eq!(crowd(&workers[1000..]).await, (0, 0), "{setup:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_sole_writer_that_has_not_heard_of_its_own_commit_refuses_nobody() {
    let (_, [node]) = start(Setup::Embedded, &taken_order()).await;
    node.sql.plan(Call::Commit, Fate::SlowReply(700));
    (0..3).for_each(|_| node.sql.plan(Call::Other, Fate::Slow(700)));
    let grabbing = async {
        pass(400).await;
        race(&node, "o", "b").await
    };
    let (_, answer) = tokio::join!(run(&node, release(1)), grabbing);
    assert_eq!(told(&answer), "confirmed");
}

#[tokio::test(start_paused = true)]
async fn a_winner_is_judged_by_rows_that_another_node_has_just_changed() {
    let commands = [
        put_pool(r#"{"max_active": 2}"#),
        publish("x", 1, "{}"),
        publish("y", 1, "{}"),
        publish("z", 1, "{}"),
    ];
    let (_, [node, other]) = start(Setup::Direct, &commands).await;
    assert_eq!(told(&race(&node, "x", "a").await), "confirmed");
    assert_eq!(told(&race(&other, "y", "a").await), "confirmed");
    assert_eq!(told(&race(&node, "z", "a").await), "at_capacity");
}

#[tokio::test(start_paused = true)]
async fn winners_share_commits_only_while_a_crowd_is_losing() {
    let mut commits = Vec::new();
    for losers in [0, 9] {
        let orders: Vec<String> = (0..200).map(|n| n.to_string()).collect();
        let mut commands = vec![put_pool("{}")];
        commands.extend(orders.iter().map(|order| publish(order, 1, "{}")));
        let (world, [node]) = start(Setup::Gated, &commands).await;
        let before = world.database.log(&pool()).len();
        join_all((0..).zip(&orders).map(async |(start_ms, order)| {
            pass(start_ms).await;
            pending(reserve(&node, order, "winner").await);
            for _ in 0..losers {
                assert_eq!(told(&race(&node, order, "loser").await), "taken");
            }
        }))
        .await;
        recovers(&world, 500).await;
        commits.push(world.database.log(&pool()).len() - before);
    }
    assert!(commits[1] * 100 < commits[0] * 85, "{commits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_taken_order_is_forgotten_once_nobody_asks_for_it_and_an_open_one_is_not() {
    let commands = [
        put_pool("{}"),
        publish("asked", 1, "{}"),
        publish("left", 1, "{}"),
        publish("open", 1, r#"{"tags": ["van"]}"#),
        grab(1, "asked", "a"),
        grab(2, "left", "a"),
    ];
    let (_, [node]) = start(Setup::Embedded, &commands).await;
    let is_free = async |order, refusal| {
        let asked = Instant::now();
        assert_eq!(told(&race(&node, order, "b").await), refusal);
        asked.elapsed().is_zero()
    };
    assert!(is_free("left", "taken").await);
    for _ in 0..5 {
        pass(50_000).await;
        assert!(is_free("asked", "taken").await);
    }
    assert!(is_free("open", "ineligible").await);
    assert!(!is_free("left", "taken").await);
    assert_eq!(race(&node, "left", "a").await.unwrap().id, claim_id(2));
}
