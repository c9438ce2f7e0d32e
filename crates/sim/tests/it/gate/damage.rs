//! A pool's keys are trimmed, deleted or overwritten.

use grabd_core::Time;
use grabd_gate::{Lost, RebuildStep, Scope};
use grabd_lab::Port;
use grabd_sim::gate::KEYS;
use grabd_sim::say::*;

use super::{Rig, snapshot};

/// Opens the rig's pool, with claims 1 to 3 pending.
async fn reserve_three(rig: &mut Rig) {
    rig.desk = Default::default();
    rig.run([put_pool("{}"), publish("o", 4, "{}")]).await;
    let grabs = [(1, "o", "a"), (2, "o", "b"), (3, "o", "c")];
    assert_eq!(rig.claim(&grabs).await, "reserved reserved reserved");
}

async fn rebuild(rig: &Rig) {
    let (values, finish) = (snapshot(&rig.desk), Some((rig.desk.log[0].to, 0)));
    let step = RebuildStep { token: 1, number: 0, now: Time(0), values, finish };
    assert!(rig.gate.rebuild(&rig.pool, &step).await.unwrap());
}

async fn scope_of_a_grab(rig: &Rig) -> Scope {
    rig.gate.claim(&rig.pool, &rig.call(&[(4, "o", "d")])).await.unwrap_err().scope
}

pub(super) async fn a_trimmed_queues_claims_are_listed_until_one_node_takes_them(mut rig: Rig) {
    reserve_three(&mut rig).await;
    assert_eq!(rig.lost().await, []);
    rig.trim(1);
    assert_eq!(rig.lost().await, [1, 2].map(claim_id));
    rig.evict("queue");
    rig.gate.reset(&rig.pool).await.unwrap();
    assert_eq!(rig.lost().await, [1, 2, 3].map(claim_id));
    for taken in [vec![claim_id(1)], vec![]] {
        let answer = rig.gate.lost(&rig.pool, &[claim_id(1)], 1).await.unwrap();
        assert_eq!(answer, Lost { taken, next: vec![claim_id(2)] });
    }
}

pub(super) async fn a_queues_birth_changes_only_when_the_queue_is_lost(mut rig: Rig) {
    let birth = async |rig: &Rig| rig.gate.queue(&rig.pool, None, 1, true).await.unwrap().birth;
    let first = birth(&rig).await.unwrap();
    reserve_three(&mut rig).await;
    rig.run([grab(1, "o", "a"), grab(2, "o", "b"), grab(3, "o", "c")]).await;
    rig.gate.reset(&rig.pool).await.unwrap();
    assert_eq!((birth(&rig).await, rig.lost().await), (Some(first.clone()), vec![]));
    rig.evict("queue");
    assert_ne!(birth(&rig).await.unwrap(), first);
}

pub(super) async fn an_overwritten_key_fails_only_its_pool_until_a_reset(mut rig: Rig) {
    for key in KEYS {
        rig.pool = id(key);
        reserve_three(&mut rig).await;
        rig.overwrite(key);
        assert_eq!(scope_of_a_grab(&rig).await, Scope::Damaged, "{key}");
        rig.gate.probe(&id("other")).await.unwrap();

        rig.gate.reset(&rig.pool).await.unwrap();

        let (kept, lost) = (rig.entries().await.len(), rig.lost().await.len());
        assert_eq!((kept, lost), if key == "queue" { (0, 3) } else { (3, 0) }, "{key}");
        assert_eq!(rig.claim(&[(4, "o", "d")]).await, "ask", "{key}");
        rebuild(&rig).await;
        let last = if key == "queue" { "reserved" } else { "taken" };
        assert_eq!(rig.claim(&[(4, "o", "d"), (5, "o", "e")]).await, format!("reserved {last}"));
    }
}

#[tokio::test]
async fn garbage_in_a_field_is_the_pools_fault_and_keeps_the_connection() {
    let mut rig = Rig::redis();
    let connections = |rig: &Rig| rig.real().query::<String>(&["CLIENT", "LIST"]);
    let ours =
        |list: String| list.lines().find(|it| it.contains("cmd=evalsha")).unwrap()[..8].to_owned();
    reserve_three(&mut rig).await;
    let before = ours(connections(&rig));
    for (key, field) in
        [("state", "position"), ("state", "o:o"), ("state", "w:d"), ("reserved", "o:o")]
    {
        rig.real().command(&["HSET", &rig.key(key), field, "garbage"]);
        assert_eq!(scope_of_a_grab(&rig).await, Scope::Damaged, "{key} {field}");
        rig.gate.reset(&rig.pool).await.unwrap();
        rig.gate.queue(&rig.pool, None, 1, true).await.unwrap();
        rebuild(&rig).await;
    }
    assert_eq!(rig.claim(&[(4, "o", "d"), (5, "o", "e")]).await, "reserved taken");
    assert_eq!(ours(connections(&rig)), before);
}

#[tokio::test]
async fn a_refusal_by_the_server_is_not_the_pools_fault() {
    let (mut rig, nobody) = (Rig::redis(), Port::free().number().to_string());
    reserve_three(&mut rig).await;
    let cases: [[&[&str]; 2]; 4] = [
        [&["CONFIG", "SET", "maxmemory", "1"], &["CONFIG", "SET", "maxmemory", "0"]],
        [&["REPLICAOF", "127.0.0.1", &nobody], &["REPLICAOF", "NO", "ONE"]],
        [&["ACL", "SETUSER", "default", "-xadd"], &["ACL", "SETUSER", "default", "+xadd"]],
        [
            &["CONFIG", "SET", "min-replicas-to-write", "1"],
            &["CONFIG", "SET", "min-replicas-to-write", "0"],
        ],
    ];
    for [harm, mend] in cases {
        rig.real().command(harm);
        assert_eq!(scope_of_a_grab(&rig).await, Scope::All, "{harm:?}");
        assert_eq!(rig.entries().await.len(), 3, "{harm:?}");
        rig.real().command(mend);
    }
}

#[tokio::test]
async fn malformed_entries_are_counted_and_hide_no_sound_one() {
    let mut rig = Rig::redis();
    let (queue, claim) = (rig.key("queue"), claim_id(7).to_string());
    let entries: [&[&str]; 5] = [
        &["hello", "world"],
        &["claim", "7", "order", "o", "worker", "w"],
        &["claim", &claim, "order", "o"],
        &["claim", &claim, "order", "o\n", "worker", "w"],
        // A control character that only Rust knows as one.
        &["claim", &claim, "order", "o\u{85}", "worker", "w"],
    ];
    for fields in entries {
        rig.real().command(&[&["XADD", &queue, "*"], fields].concat());
    }
    let sound = ["claim", &claim_id(8).to_string(), "order", "o", "worker", "w"];
    rig.real().command(&[&["XADD", &queue, "*"], &sound[..]].concat());

    let read = rig.gate.queue(&rig.pool, None, 1, false).await.unwrap();

    assert_eq!((read.malformed, read.len, read.entries[0].claim), (5, 1, claim_id(8)));
    reserve_three(&mut rig).await;
}
