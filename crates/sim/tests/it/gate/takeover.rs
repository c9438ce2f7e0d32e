//! The scripts that take over a pool's keys of data format 1.

use grabd_gate::{Gate, Moved, Owner};
use grabd_sim::gate::KEYS;
use grabd_sim::say::*;

use super::{Rig, gate_on, project};

fn old(name: &str) -> String {
    format!("grabd:{{p}}:{name}")
}

/// A pool as format 1 kept it, which differs only in the keys' names, with claims 1 to 3 pending.
async fn released() -> Rig {
    let mut rig = Rig::redis();
    rig.run([put_pool("{}"), publish("o", 4, "{}")]).await;
    rig.claim(&[(1, "o", "a"), (2, "o", "b"), (3, "o", "c")]).await;
    for name in KEYS {
        rig.real().command(&["RENAME", &rig.key(name), &old(name)]);
    }
    rig
}

async fn step(rig: &Rig, limit: usize) -> (usize, usize, usize) {
    let Moved { entries, malformed, left } = rig.gate.take_over(&rig.pool, limit).await.unwrap();
    (entries, malformed, left)
}

#[tokio::test]
async fn the_old_queue_moves_in_pages_and_counts_at_once() {
    let rig = released().await;
    rig.real().command(&["XADD", &old("queue"), "*", "hello", "world"]);
    rig.apply(&project(&rig.desk, 0)).await;
    assert_eq!(rig.claim(&[(2, "o", "b")]).await, "reserved");

    assert_eq!([step(&rig, 2).await, step(&rig, 2).await], [(1, 0, 2), (1, 1, 0)]);
    assert_eq!(step(&rig, 2).await, (0, 0, 0), "another node comes later");

    let grabs = [(4, "o", "a"), (5, "o", "d"), (6, "o", "e")];
    assert_eq!(rig.claim(&grabs).await, "pending:1@0 reserved taken");
    let entries = rig.entries().await;
    assert!(entries.iter().map(|entry| entry.claim).eq([2, 1, 3, 5].map(claim_id)));
    assert!(entries.iter().all(|entry| entry.read().unwrap().grab.worker == entry.worker));
}

#[tokio::test]
async fn the_first_step_leaves_expiring_notices_even_on_a_full_redis() {
    let rig = released().await;
    let redis = rig.real();
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(step(&rig, 1).await, (1, 0, 2));
    for name in ["state", "reserved"] {
        assert!(redis.query::<String>(&["GET", &old(name)]).contains("upgraded"));
        assert!((29 * 86_400..=30 * 86_400).contains(&redis.query::<i64>(&["TTL", &old(name)])));
    }
    assert_eq!(step(&rig, 9).await, (2, 0, 0));
    assert_eq!(redis.query::<usize>(&["EXISTS", &old("seats"), &old("queue")]), 0);
}

#[tokio::test]
async fn the_old_keys_say_whose_they_are() {
    let rig = released().await;
    let (pool, other) = (&rig.pool, gate_on(rig.real(), None, 2));
    assert_eq!(rig.gate.format_1_owner(pool).await.unwrap(), Owner::LedgerWith(rig.desk.log[0].to));
    assert_eq!(rig.gate.format_1_owner(&id("unused")).await.unwrap(), Owner::Unknown);
    step(&rig, 1).await;
    assert_eq!(rig.gate.format_1_owner(pool).await.unwrap(), Owner::Unknown);
    assert_eq!(other.format_1_owner(pool).await.unwrap(), Owner::Another);
}

#[tokio::test]
async fn old_keys_of_the_wrong_type_are_no_obstacle() {
    let rig = Rig::redis();
    KEYS.iter().for_each(|name| rig.real().command(&["SET", &old(name), "garbage"]));
    assert_eq!(rig.gate.format_1_owner(&rig.pool).await.unwrap(), Owner::Unknown);
    assert_eq!(step(&rig, 9).await, (0, 0, 0));
}
