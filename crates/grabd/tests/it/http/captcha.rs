//! Pools that ask for a proof of work.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use grabd_lab::{Setup, Value, eventually, json};

use super::{city, launch, worker};

/// A grab's body with the challenge solved, as ALTCHA's widget would.
fn solved(challenge: &Value) -> Value {
    let parsed = serde_json::from_value(challenge.clone()).unwrap();
    let solution =
        altcha::solve_challenge(altcha::SolveChallengeOptions::new(&parsed)).unwrap().unwrap();
    body(challenge, json!(solution))
}

fn body(challenge: &Value, solution: Value) -> Value {
    json!({"challenge": BASE64_STANDARD.encode(json!({"challenge": challenge, "solution": solution}).to_string())})
}

#[tokio::test]
async fn a_solution_is_bound_to_its_worker_and_works_once_across_nodes() {
    let grabd =
        Setup::postgres().redis().nodes(2).args(&["--challenge-effort", "1"]).start(crate::GRABD);
    let pool = grabd.pool(0, "city");
    pool.create(json!({"challenge": "always"})).await;
    for order in 0..8 {
        pool.publish(&format!("o{order}"), json!({})).await;
    }
    let w1 = |node| worker(grabd.node(node), "w1");
    let challenge = w1(0).get("/challenge").await.expect(200);
    let ahead = solved(&challenge);

    let mut easier = challenge.clone();
    easier["parameters"]["keyPrefix"] = json!("0");
    for (who, attempt, why) in [
        ("w1", json!({}), "solve this"),
        ("w1", json!({"challenge": "?"}), "not an ALTCHA payload"),
        ("w1", body(&challenge, json!({"counter": 1, "derivedKey": "000"})), "wrong"),
        ("w1", solved(&easier), "not one of ours"),
        ("w2", ahead.clone(), "another worker"),
    ] {
        let problem = worker(grabd.node(1), who)
            .on_order("o1", "grab", attempt)
            .await
            .refused(403, "challenge_required");
        assert!(problem["detail"].as_str().unwrap().contains(why), "{problem}");
        assert_eq!(problem["challenge"]["parameters"]["data"]["worker"], who);
    }

    // The platform needs none, and losing a race does not spend one.
    grabd.pool(1, "city").grab("o0", "w3").await.expect(200);
    w1(1).on_order("o0", "grab", ahead.clone()).await.refused(409, "taken");

    let replies = join_all(
        (1..7).map(async |n| w1(n).on_order(&format!("o{n}"), "grab", ahead.clone()).await),
    )
    .await;
    let (won, refused): (Vec<_>, Vec<_>) =
        replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(won.len(), 1);
    assert!(
        refused
            .iter()
            .all(|reply| reply.code() == "challenge_required"
                && reply.text.contains("has been used"))
    );
    for node in 0..2 {
        let order = won[0].body["order"].as_str().unwrap();
        eventually("a repeat gets the claim", async || {
            w1(node).on_order(order, "grab", ahead.clone()).await.body == won[0].body
        })
        .await;
    }
    w1(0).on_order("o7", "grab", solved(&refused[0].body["challenge"])).await.expect(200);
}

#[tokio::test]
async fn only_a_worker_who_grabs_too_often_is_suspicious() {
    let node = launch().config("challenge_effort = 1\nlimits.suspicious_per_min = 2").start();
    let pool = city(&node).await;
    pool.patch("", json!({"challenge": "suspicious"})).await.expect(200);
    pool.publish("sale", json!({"slots": 9})).await;
    let (person, bot) = (worker(&node, "person"), worker(&node, "bot"));
    for _ in 0..2 {
        bot.on_order("o1", "grab", Value::Null).await.expect(200);
    }
    let problem =
        bot.on_order("sale", "grab", Value::Null).await.refused(403, "challenge_required");
    person.on_order("sale", "grab", Value::Null).await.expect(200);
    bot.on_order("sale", "grab", solved(&problem["challenge"])).await.expect(200);
}

#[tokio::test]
async fn a_solution_outlasts_a_503_on_any_node_and_still_wins_only_once() {
    let grabd = Setup::postgres().nodes(2).args(&["--challenge-effort", "1"]).start(crate::GRABD);
    let pool = grabd.pool(0, "city");
    pool.create(json!({"challenge": "always", "regrab": true})).await;
    for order in ["o1", "o2"] {
        pool.publish(order, json!({})).await;
    }
    let w1 = |node| worker(grabd.node(node), "w1");
    let has_been_used = async |node, order, solution: &Value| {
        let reply = w1(node).on_order(order, "grab", solution.clone()).await;
        reply.code() == "challenge_required" && reply.text.contains("has been used")
    };
    let solution = solved(&w1(0).get("/challenge").await.expect(200));

    // Until this trigger is dropped, no claim can be written, though a captcha can be spent.
    grabd.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS \
           $$ BEGIN RAISE 'not now' USING ERRCODE = 'serialization_failure'; END $$; \
         CREATE TRIGGER refuse BEFORE INSERT ON grabd_claims EXECUTE FUNCTION refuse()",
    );
    eventually("a grab spends it and fails", async || {
        assert_eq!(w1(0).on_order("o1", "grab", solution.clone()).await.status, 503);
        grabd.sql("SELECT count(*) FROM grabd_spent_tokens").trim() != "0"
    })
    .await;
    grabd.sql("DROP FUNCTION refuse CASCADE");

    eventually("it is no good for another order", async || has_been_used(1, "o2", &solution).await)
        .await;
    let claim = eventually("its repeat is answered", async || {
        Some(w1(1).on_order("o1", "grab", solution.clone()).await).filter(|it| it.status != 503)
    })
    .await
    .expect(200);
    grabd.pool(1, "city").on_claim(&claim, "release").await.expect(200);
    assert!(has_been_used(1, "o1", &solution).await);
}
