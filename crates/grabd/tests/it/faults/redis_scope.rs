//! A fault in Redis reaches only the pools that it touches.

use grabd_lab::setup::Topology;
use grabd_lab::{Deployment, Node, Pool, Redis, Setup, eventually, json};

use super::{assert_clean_audit, wait_until_it_reports};
use crate::GRABD;
use crate::race::*;

async fn gated_sale(node: &Node, name: &str) -> Pool {
    let pool = node.platform().pool(name);
    pool.create(json!({})).await;
    publish(&pool, "sale", 100_000).await;
    wait_for_gate(&pool).await;
    pool
}

/// The lines of the node's log that have all the words.
fn lines(node: &Node, words: &[&str]) -> usize {
    node.log().lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
}

#[tokio::test]
async fn an_overwritten_key_is_its_pools_fault_alone_and_heals_unaided() {
    let mut grabd = Setup::postgres().redis().start(GRABD);
    let sound = gated_sale(grabd.node(0), "sound").await;
    for key in ["state", "seats", "reserved", "queue", "lost"] {
        let name = format!("bad-{key}");
        let pool = gated_sale(grabd.node(0), &name).await;
        let key = grabd.redis().key(&name, key);
        grabd.redis().command(&["SET", &key, "garbage"]);

        assert!(grab(&pool.respond_async(), "sale", "w").await.status < 300);
        let node = grabd.node(0);
        eventually("the pool has healed", async || lines(node, &["usable again", &name]) == 1)
            .await;
        wait_for_gate(&pool).await;
        assert_eq!(lines(node, &["WARN", "unusable", "WRONGTYPE", &name]), 1, "{}", node.log());
        assert_clean_audit(&pool).await;
    }
    assert_eq!(lines(grabd.node(0), &["WRONGTYPE", "Redis is down"]), 0);
    assert_eq!(lines(grabd.node(0), &["unusable", "sound"]), 0);
    wait_for_gate(&sound).await;
}

#[tokio::test]
async fn a_pool_that_cannot_heal_leaves_the_others_on_the_gate() {
    let mut grabd = Setup::postgres().redis().start(GRABD);
    let (bad, sound) =
        (gated_sale(grabd.node(0), "bad").await, gated_sale(grabd.node(0), "sound").await);
    // The stream takes no more entries, and a reset keeps it for the one that no node can read yet.
    let queue = grabd.redis().key("bad", "queue");
    let (last_id, claim) = (format!("{0}-{0}", u64::MAX), "00000000-0001-7000-8000-000000000001");
    let entry = ["claim", claim, "order", "sale", "worker", "w", "at", "1", "body", "9:{}"];
    grabd.redis().command(&[&["XADD", &queue, &last_id], &entry[..]].concat());

    let (node, mut workers) = (grabd.node(0), (0..).map(|n| format!("w{n}")));
    eventually("one pool is bypassed while the other says pending", async || {
        let worker = workers.next().unwrap();
        assert_eq!(grab(&bad.respond_async(), "sale", &worker).await.code(), "confirmed");
        node.metric("grabd_breaker_open").await == 1.0
            && grab(&sound.respond_async(), "sale", &worker).await.code() == "pending"
            && node.anonymous().get("/readyz").await.body["gate"] == "up"
            && node.metric("grabd_breaker_open").await == 1.0
    })
    .await;
}

/// The shard that has the pool's keys.
fn shard_of(grabd: &mut Deployment, pool: &str) -> usize {
    let (cluster, pattern) = (grabd.cluster(), format!("*{{{pool}}}:state"));
    let has_it = |shard: &usize| {
        !cluster.primary(*shard).query::<Vec<String>>(&["KEYS", &pattern]).is_empty()
    };
    (0..3).find(has_it).unwrap()
}

/// Harms both servers of the shard that the URL names first, so that nothing takes its place.
async fn only_its_pools_go_direct(harm: impl Fn(&mut Redis), mend: impl Fn(&mut Redis)) {
    let mut grabd = Setup::postgres().redis_as(Topology::Cluster).start(GRABD);
    for server in &grabd.cluster().servers {
        server.command(&["CONFIG", "SET", "cluster-require-full-coverage", "no"]);
        server.command(&["CONFIG", "REWRITE"]);
    }
    let (mut hit, mut spared) = (Vec::new(), Vec::new());
    for name in ["p0", "p2", "p3", "p7"] {
        let pool = gated_sale(grabd.node(0), name).await;
        if shard_of(&mut grabd, name) == 0 { hit.push(pool) } else { spared.push(pool) }
    }
    assert_eq!((hit.len(), spared.len()), (2, 2));
    let server = grabd.cluster().servers[0].address().to_string();

    for index in [3, 0] {
        harm(&mut grabd.cluster().servers[index]);
    }
    // A node that starts now has to find its way past the first server of its URL.
    grabd.add_node();

    for (index, node) in grabd.nodes.iter().enumerate() {
        let through = |pool: &Pool| node.platform().pool(pool.path("").rsplit('/').next().unwrap());
        for pool in hit.iter().map(through) {
            let reply = grab(&pool.respond_async(), "sale", &format!("w{index}")).await;
            assert_eq!(reply.code(), "confirmed");
        }
        for pool in spared.iter().map(through) {
            wait_for_gate(&pool).await;
        }
        wait_until_it_reports(node, "gate", "up").await;
        assert_eq!(node.metric("grabd_breaker_open").await, 1.0);
        assert_eq!(lines(node, &["WARN", "server is down", &server]), 1, "{}", node.log());
    }

    for index in [0, 3] {
        mend(&mut grabd.cluster().servers[index]);
    }
    for pool in &hit {
        wait_for_gate(pool).await;
        assert_clean_audit(pool).await;
    }
    let node = grabd.node(0);
    eventually("nothing is bypassed", async || node.metric("grabd_breaker_open").await == 0.0)
        .await;

    grabd.cluster().servers.iter_mut().for_each(Redis::kill);
    wait_until_it_reports(grabd.node(0), "gate", "down").await;
}

#[tokio::test]
async fn a_dead_shard_sends_only_its_own_pools_direct() {
    only_its_pools_go_direct(Redis::kill, Redis::restart).await;
}

#[tokio::test]
async fn a_frozen_shard_sends_only_its_own_pools_direct() {
    only_its_pools_go_direct(|redis| redis.freeze(), |redis| redis.thaw()).await;
}
