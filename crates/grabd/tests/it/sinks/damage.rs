//! Stored rows that are wrong. They stop their own pool at most, and never in silence.

use grabd_lab::{Deployment, Node, Setup, eventually, json};

use super::receiver::Receiver;
use super::{
    caught_up, failing, first_deliveries, pool_caught_up, pool_status, publish, rewind, seqs,
    status,
};
use crate::GRABD;

async fn pool_failing(node: &Node, pool: &str, words: &str) {
    eventually(&format!("{pool} fails with {words:?}"), async || {
        let status = pool_status(node, "backend", pool).await;
        status["error"].as_str().is_some_and(|error| error.contains(words))
    })
    .await;
}

fn delivered(receiver: &Receiver, pool: &str) -> Vec<u64> {
    seqs(&first_deliveries(receiver.events().into_iter().filter(|event| event["pool"] == pool)))
}

/// Gives each pool four commits of one event, none of them delivered, and stops the node.
async fn stopped_with_backlog(setup: Setup, receiver: &Receiver, pools: &[&str]) -> Deployment {
    receiver.answer(|_| Some(503));
    let mut grabd = setup.config(&receiver.sink("backend", "")).start(GRABD);
    for name in pools {
        let pool = grabd.pool(0, name);
        pool.create(json!({})).await;
        for order in ["a", "b", "c"] {
            pool.publish(order, json!({})).await;
        }
        pool_failing(grabd.node(0), name, "503").await;
    }
    grabd.nodes[0].terminate();
    receiver.answer(|_| Some(204));
    grabd
}

#[tokio::test(flavor = "multi_thread")]
async fn events_that_cannot_be_read_stop_their_pool_there_and_are_logged_once() {
    let damages = [
        ("garbled", "UPDATE grabd_events SET body = '{'", "first_seq", "unreadable"),
        ("emptied", "UPDATE grabd_events SET body = '[]'", "first_seq", "misnumbered"),
        (
            "endless",
            "UPDATE grabd_events SET last_seq = 9223372036854775807",
            "first_seq",
            "misnumbered",
        ),
        ("deleted", "DELETE FROM grabd_events", "first_seq", "the next event is missing"),
        ("hollow", "DELETE FROM grabd_revisions", "rev", "content is missing"),
    ];
    let receiver = Receiver::start().await;
    let pools = Vec::from_iter(damages.iter().map(|damage| damage.0).chain(["well"]));
    let mut grabd = stopped_with_backlog(Setup::postgres(), &receiver, &pools).await;
    for (pool, sql, column, _) in damages {
        grabd.sql(&format!("{sql} WHERE pool = '{pool}' AND {column} = 3"));
    }
    grabd.nodes[0].restart();
    let node = grabd.node(0);
    for (pool, .., words) in damages {
        pool_failing(node, pool, words).await;
        assert_eq!(delivered(&receiver, pool), [1, 2], "{pool}");
    }
    failing(node, "backend", "after event 2").await;
    // The 429's wait of two seconds gives the damaged pools time for several retries.
    pool_caught_up(node, "backend", "well").await;
    let mut first = Some(429);
    receiver.answer(move |_| first.take().or(Some(204)));
    publish(&grabd.pool(0, "well"), "o", 1).await;
    pool_caught_up(node, "backend", "well").await;
    assert_eq!(pool_status(node, "backend", "well").await.get("error"), None);
    let log = node.log();
    let lines = |word: &str| log.lines().filter(|line| line.contains(word)).count();
    assert_eq!(damages.map(|damage| lines(damage.0)), [1; 5], "{log}");
    assert_eq!(lines("unreadable"), 1, "{log}");

    rewind(node, "backend", "garbled", 3).await.expect(200);
    rewind(node, "backend", "deleted", 3).await.expect(200);
    for pool in ["garbled", "deleted"] {
        pool_caught_up(node, "backend", pool).await;
        assert_eq!(delivered(&receiver, pool), [1, 2, 4]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cursor_that_cannot_be_read_stops_its_pool_until_a_rewind() {
    let receiver = Receiver::start().await;
    let mut grabd =
        stopped_with_backlog(Setup::postgres(), &receiver, &["negative", "beyond", "well"]).await;
    grabd.sql("UPDATE grabd_cursors SET seq = -1 WHERE pool = 'negative'");
    grabd.sql("UPDATE grabd_cursors SET seq = 9223372036854775807 WHERE pool = 'beyond'");
    grabd.nodes[0].restart();
    let node = grabd.node(0);
    pool_failing(node, "negative", "unreadable").await;
    failing(node, "backend", "negative").await;
    for pool in ["beyond", "well"] {
        eventually("it is delivered", async || delivered(&receiver, pool) == [1, 2, 3, 4]).await;
    }
    assert!(delivered(&receiver, "negative").is_empty());

    rewind(node, "backend", "negative", 1).await.expect(200);
    caught_up(node, "backend").await;
    assert_eq!(delivered(&receiver, "negative"), [2, 3, 4]);
    assert_eq!(status(node, "backend").await.get("error"), None);
    assert_eq!(node.log().lines().filter(|line| line.contains("unreadable")).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_from_a_clock_that_was_an_hour_ahead_is_free() {
    let receiver = Receiver::start().await;
    let mut grabd =
        stopped_with_backlog(Setup::postgres(), &receiver, &["city", "town", "farm"]).await;
    let in_an_hour = "(extract(epoch FROM now()) + 3600) * 1000";
    let lease = |pool: &str, until: &str| {
        format!("UPDATE grabd_cursors SET owner = 77, lease_until = {until} WHERE pool = '{pool}'")
    };
    grabd.sql(&lease("city", in_an_hour));
    grabd.sql(&lease("town", &i64::MAX.to_string()));
    grabd.sql(&lease("farm", &format!("{}", i64::MIN + 1)));
    grabd.nodes[0].restart();
    caught_up(grabd.node(0), "backend").await;

    // And under a node that is running, and holds the lease.
    grabd.sql(&lease("city", in_an_hour));
    publish(&grabd.pool(0, "city"), "o", 1).await;
    caught_up(grabd.node(0), "backend").await;
    assert_eq!(delivered(&receiver, "city"), [1, 2, 3, 4, 5]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cursor_that_another_session_has_locked_stops_its_pool_alone() {
    let receiver = Receiver::start().await;
    let mut grabd = stopped_with_backlog(Setup::postgres(), &receiver, &["locked", "well"]).await;
    let url = grabd.database_url.as_ref().unwrap();
    let (session, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let lock = "BEGIN; SELECT FROM grabd_cursors WHERE pool = 'locked' FOR UPDATE";
    session.batch_execute(lock).await.unwrap();
    grabd.nodes[0].restart();
    pool_caught_up(grabd.node(0), "backend", "well").await;
    pool_failing(grabd.node(0), "locked", "has locked").await;

    session.batch_execute("ROLLBACK").await.unwrap();
    caught_up(grabd.node(0), "backend").await;
    assert_eq!(delivered(&receiver, "locked"), [1, 2, 3, 4]);
}
