use grabd_lab::setup::Topology;
use grabd_lab::{Deployment, Setup, eventually, json};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::assert_clean_audit;
use crate::GRABD;
use crate::race::*;

/// `disturb` runs its argument in the middle of the disturbance.
async fn follows(topology: Topology, disturb: impl FnOnce(&mut Deployment, &mut dyn FnMut())) {
    let mut grabd = Setup::postgres().redis_as(topology).nodes(2).start(GRABD);
    let pools = open(&grabd, json!({})).await;
    publish(&pools[0], "released", 1).await;
    publish(&pools[0], "won", 1).await;
    wait_for_gate(&pools[0]).await;
    let first = grab(&pools[0], "released", "first").await.expect(200);

    let mut won = Vec::new();
    let mut meanwhile = || {
        Handle::current().block_on(async {
            act(&pools[0], &first, "release").await.expect(200);
            won = winners(race(&pools, crowd("won", "w", 20)).await, "taken");
        })
    };
    block_in_place(|| disturb(&mut grabd, &mut meanwhile));

    assert_eq!(won.len(), 1);
    // A lagging replica has the first order taken and the second free: the reverse of the truth.
    eventually("the released order is had", async || {
        grab(&pools[1], "released", "second").await.status == 200
    })
    .await;
    for pool in &pools {
        wait_for_gate(pool).await;
        grab(&pool.respond_async(), "won", "late").await.refused(409, "taken");
    }
    assert_eq!(
        sorted(&pools[1].claims("order=won&status=confirmed").await, "id"),
        sorted(&won, "id")
    );
    assert_clean_audit(&pools[0]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_follow_a_sentinel_failover_to_a_lagging_replica() {
    follows(Topology::Sentinel, |grabd, meanwhile| grabd.sentinel().fail_over(meanwhile)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_follow_a_cluster_failover_to_a_lagging_replica() {
    follows(Topology::Cluster, |grabd, meanwhile| {
        let shard = grabd.cluster().fullest_shard();
        grabd.cluster().fail_over(shard, meanwhile);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_follow_a_pool_to_another_shard() {
    follows(Topology::Cluster, |grabd, meanwhile| {
        let shard = grabd.cluster().fullest_shard();
        assert!(grabd.cluster().reshard(shard, meanwhile));
    })
    .await;
}

#[tokio::test]
async fn a_deposed_primary_that_still_takes_writes_is_left() {
    let mut grabd = Setup::postgres().redis_as(Topology::Sentinel).start(GRABD);
    let [pool, _] = open(&grabd, json!({})).await;
    wait_for_gate(&pool).await;
    let sentinel = grabd.sentinel();
    let (successor, port) =
        (&sentinel.servers[1], sentinel.servers[1].address().port().to_string());

    // The sentinels forget the old primary, so nothing ever tells it.
    for it in &sentinel.sentinels {
        it.command(&["SENTINEL", "REMOVE", "grabd"]);
    }
    successor.command(&["REPLICAOF", "NO", "ONE"]);
    successor.command(&["FLUSHALL"]);
    for it in &sentinel.sentinels {
        it.command(&["SENTINEL", "MONITOR", "grabd", "127.0.0.1", &port, "2"]);
    }

    eventually("the pool is on the new primary", async || {
        !successor.query::<Vec<String>>(&["KEYS", "*:state"]).is_empty()
    })
    .await;
    wait_for_gate(&pool).await;
}

#[tokio::test]
async fn lost_sentinels_are_no_reason_to_leave_the_primary() {
    let mut grabd = Setup::postgres().redis_as(Topology::Sentinel).start(GRABD);
    let [pool, _] = open(&grabd, json!({})).await;
    wait_for_gate(&pool).await;

    grabd.sentinel().sentinels[0].freeze();
    grabd.sentinel().sentinels[1].kill();
    grabd.add_node();
    wait_for_gate(&grabd.pool(1, POOL)).await;

    grabd.sentinel().sentinels[2].kill();
    // Even a broken connection, which makes the node ask again, is opened to the same primary.
    grabd.sentinel().servers[0].command(&["CLIENT", "KILL", "TYPE", "normal"]);
    wait_for_gate(&pool).await;
}
