//! Claims that a release left pending in Redis get their verdicts from today's binary.

use grabd_lab::setup::Topology;
use grabd_lab::{Setup, eventually, json};

use super::story::{CAMPUS, PARCEL, RUNNER, grab};
use super::{Release, assert_audit_is_clean, for_each_release};
use crate::GRABD;
use crate::race::{verdict, wait_for_gate};

const POOLS: [&str; 2] = [CAMPUS, "city"];
const BUYERS: usize = 30;

for_each_release!(a_dead_releases_pending_claims_are_confirmed:
    postgres_redis = Setup::postgres().redis(),
    mysql_cluster = Setup::mysql().redis_as(Topology::Cluster));
async fn a_dead_releases_pending_claims_are_confirmed(release: &Release, setup: Setup) {
    let mut grabd = setup.proxied().start(&release.binary);
    for pool in POOLS.map(|id| grabd.pool(0, id)) {
        pool.create(json!({"max_active": 1})).await;
        pool.publish(PARCEL, json!({"tags": ["电动车"]})).await;
        pool.publish("sale", json!({"slots": BUYERS + 1})).await;
        wait_for_gate(&pool).await;
    }
    // Without the database, the release cannot settle them itself.
    grabd.database_links[0].cut();
    let mut pending = Vec::new();
    for id in POOLS {
        let pool = grabd.pool(0, id).respond_async();
        let runner = json!({"worker": RUNNER, "tags": ["电动车"]});
        pending.push((id, grab(&pool, PARCEL, runner).await.expect(202)));
        for buyer in 0..BUYERS {
            pending.push((id, grab(&pool, "sale", json!({"worker": buyer})).await.expect(202)));
        }
    }
    grabd.nodes.remove(0).kill();

    grabd.switch_to(GRABD);
    grabd.add_node();

    for (pool, told) in &pending {
        let claim = verdict(&grabd.pool(0, pool), told).await;
        assert_eq!((&told["status"], &claim["status"]), (&json!("pending"), &json!("confirmed")));
        for field in ["order", "worker", "created_at"] {
            assert_eq!(claim[field], told[field], "{field}");
        }
    }
    for pool in POOLS.map(|id| grabd.pool(0, id)) {
        // The claims count once against slots and caps, in the gate as in the ledger.
        wait_for_gate(&pool).await;
        grab(&pool, "sale", json!({"worker": RUNNER})).await.refused(409, "at_capacity");
        grab(&pool, "sale", json!({"worker": "last"})).await.expect(200);
        grab(&pool, "sale", json!({"worker": "late"})).await.refused(409, "taken");
        assert_audit_is_clean(&pool).await;
    }
    assert_eq!(grabd.node(0).platform().list("/v1/dead-letters").await.len(), 0);
    eventually("the queues are empty", async || {
        grabd.node(0).metric("grabd_backlog_entries").await == 0.0
    })
    .await;
}
