//! The load. A story publishes orders, sends two crowds at them while a dispatcher interferes, and
//! ends by proving that what is still open can be had.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::caller::{ANY_NODE, Caller, RETRY_PAUSE};
use super::pools::{BLOCKED, PoolKind, VETERAN};
use crate::checker::{Answer, Command, Order, now_ms};
use crate::wait::TIMEOUT;

/// What a grab says of a worker whom every order admits, and of one without the tag and far away.
const FIT: &str = r#""tags":["cold"],"location":{"lat":30.001,"lng":120}"#;
const UNFIT: &str = r#""location":{"lat":31,"lng":120}"#;
/// The orders of a pool that are left as their stories leave them.
const SHELF: usize = 200;

pub async fn tell(caller: &Caller, kind: PoolKind, number: u64, mut rng: Rng) {
    let (order_count, crowd_size) = kind.scale();
    // Stories that run together share workers, who thus meet their caps.
    let mut crowd: Vec<_> = (0..crowd_size).map(|i| format!("w{}-{i}", number / 16)).collect();
    if kind != PoolKind::Plain {
        crowd.extend([VETERAN.into(), BLOCKED.into()]);
    }
    let orders: Vec<_> = (0..order_count)
        .map(|i| {
            let id = format!("o{number}-{i}");
            let named = [&crowd[..3], &[prober(&id, false), prober(&id, true)]].concat();
            (id, kind.order(&mut rng, &named))
        })
        .collect();
    if let [(id, content)] = &orders[..] {
        caller.insist(rng.usize(..ANY_NODE), id, Command::Publish, &content.to_string()).await;
    } else {
        let with_id = |(id, content): &(String, Value)| {
            let mut content = content.clone();
            content["id"] = id.as_str().into();
            content
        };
        let body = json!({"orders": orders.iter().map(with_id).collect::<Vec<_>>()});
        caller.request::<IgnoredAny>("POST", "/orders", &body.to_string()).await;
    }
    let ids: Vec<_> = orders.iter().map(|order| order.0.clone()).collect();
    // The broken recipes cannot cancel, and a ride's own story sees it to its end.
    if !matches!(kind, PoolKind::Plain | PoolKind::Rides) {
        close_old_orders(caller, &ids).await;
    }
    match kind {
        PoolKind::Shop | PoolKind::Coupons => {
            return super::shop::sell(caller, &ids, &crowd[..crowd_size], rng).await;
        }
        PoolKind::Rides => return super::rides::offer(caller, &ids, &crowd, rng).await,
        _ => {}
    }
    let races =
        orders.iter().map(|(order, content)| Race { caller, kind, order, content, crowd: &crowd });
    join_all(races.map(|race| race.run(rng.fork()))).await;
}

/// Puts these orders on the pool's shelf, and takes off the oldest. One that is still open must be
/// had once more, and is then cancelled, so that a long drill has no more open orders than a short one.
async fn close_old_orders(caller: &Caller, new: &[String]) {
    let old: Vec<_> = {
        let mut shelf = caller.shelf.lock();
        shelf.extend(new.iter().cloned());
        let excess = shelf.len().saturating_sub(SHELF);
        shelf.drain(..excess).collect()
    };
    join_all(old.iter().map(async |order| {
        if caller.request::<Order>("GET", &format!("/orders/{order}"), "").await.status == "open" {
            probe(caller, order, true).await;
            caller.insist(0, order, Command::Cancel, "{}").await;
        }
    }))
    .await;
}

struct Race<'a> {
    caller: &'a Caller,
    kind: PoolKind,
    order: &'a str,
    content: &'a Value,
    crowd: &'a [String],
}

impl Race<'_> {
    async fn run(self, mut rng: Rng) {
        for _ in 0..2 {
            let mut workers: Vec<_> = self.crowd.iter().enumerate().collect();
            rng.shuffle(&mut workers);
            let grabs = join_all(
                workers.into_iter().map(|(index, worker)| self.work(index, worker, rng.fork())),
            );
            tokio::join!(grabs, self.dispatch(rng.fork()));
        }
        probe(self.caller, self.order, false).await;
        if self.kind.terms().max_active.is_some() {
            for claim in self.caller.holders(self.order).await {
                self.caller
                    .insist(
                        0,
                        self.order,
                        Command::OnClaim { claim: claim.id, action: "complete" },
                        "{}",
                    )
                    .await;
            }
        }
    }

    /// One worker: grabs, often repeats, and does something with what it won.
    async fn work(&self, index: usize, worker: &str, mut rng: Rng) {
        let fit = index % 4 != 3;
        let ineligible =
            !fit && (self.content.get("tags").is_some() || self.content.get("waves").is_some());
        let unnamed = index >= 3 && self.content.get("workers").is_some();
        let expires_ms = self.content.get("expires_at").and_then(Value::as_i64);
        let keyed = self.kind == PoolKind::Sale && index.is_multiple_of(2);
        let wait = self.kind == PoolKind::Holds && index % 8 == 1;
        let (traits, tier) = (if fit { FIT } else { UNFIT }, index % 3);
        let body = format!(
            r#"{{"worker":"{worker}","tier":{tier},"score":{index},"wait":{wait},{traits}}}"#
        );
        let key = if keyed {
            format!("idempotency-key: {}-{worker}\r\n", self.order)
        } else {
            String::new()
        };
        let headers =
            if rng.u8(..3) == 0 { format!("{key}prefer: respond-async\r\n") } else { key };
        let grab = async |node| {
            let barred = worker == BLOCKED
                || ineligible
                || unnamed
                || expires_ms.is_some_and(|ms| now_ms() > ms);
            let command = Command::Grab { worker: worker.into(), barred, keyed };
            self.caller.call(node, self.order, command, &headers, &body).await
        };

        let node = rng.usize(..ANY_NODE);
        let mut answer = grab(node).await;
        if let Answer::Unknown = answer {
            // Some leave without learning the outcome.
            sleep(RETRY_PAUSE).await;
            if rng.bool() {
                answer = grab(node + 1).await;
            }
        }
        let Answer::Claim(claim) = answer else { return };
        if rng.u8(..3) == 0 {
            // Now and then, after more than the 250 ms that another node may be behind.
            sleep(Duration::from_millis(if rng.u8(..6) == 0 { 260 } else { 2 })).await;
            grab(rng.usize(..ANY_NODE)).await;
        }
        if self.kind == PoolKind::Plain || claim.status == "pending" {
            return;
        }
        for _ in 0..rng.u8(..3) {
            let action = rng
                .choice(["release", "release", "complete", "revoke", "renew", "start"])
                .expect("a choice");
            let command = Command::OnClaim { claim: claim.id.clone(), action };
            self.caller.call(rng.usize(..ANY_NODE), self.order, command, "", "{}").await;
        }
    }

    /// The platform, acting while the crowd grabs.
    async fn dispatch(&self, mut rng: Rng) {
        if self.kind == PoolKind::Plain {
            return;
        }
        sleep(Duration::from_millis(rng.u64(..10))).await;
        let worker = self.crowd[rng.usize(..self.crowd.len() - 1)].clone();
        let current = async || {
            self.caller.request::<Order>("GET", &format!("/orders/{}", self.order), "").await
        };
        let (command, body) = match rng.u8(..24) {
            0 => (Command::Cancel, json!({})),
            1 => (Command::Cancel, json!({"if_seq": current().await.seq})),
            2 => (Command::Patch, json!({"data": {"tip": rng.u16(..)}})),
            3 => {
                let order = current().await;
                (Command::Patch, json!({"slots": order.slots + 1, "if_seq": order.seq}))
            }
            4 => (
                Command::Assign { worker: worker.clone(), replace: None },
                json!({"worker": worker}),
            ),
            5 => {
                let replace = self.caller.holders(self.order).await.pop().map(|claim| claim.id);
                (
                    Command::Assign { worker: worker.clone(), replace: replace.clone() },
                    json!({"worker": worker, "replace": replace}),
                )
            }
            6 => (Command::Publish, self.content.clone()),
            7 if rng.u8(..8) == 0 => {
                for paused in [true, false] {
                    self.caller
                        .request::<IgnoredAny>("PATCH", "", &json!({"paused": paused}).to_string())
                        .await;
                }
                return;
            }
            _ => return,
        };
        self.caller.call(rng.usize(..ANY_NODE), self.order, command, "", &body.to_string()).await;
    }
}

fn prober(order: &str, last: bool) -> String {
    format!("{}-{order}", if last { "sweep" } else { "probe" })
}

/// An eligible worker with no other claim grabs the order, until it has it or it is no longer open.
pub async fn probe(caller: &Caller, order: &str, last: bool) {
    let (start, worker) = (Instant::now(), prober(order, last));
    let body = format!(r#"{{"worker":"{worker}","tier":2,"score":0,{FIT}}}"#);
    while start.elapsed() < TIMEOUT {
        caller.nodes.longest_probe_ms.fetch_max(start.elapsed().as_millis() as u64, Relaxed);
        let status = caller.request::<Order>("GET", &format!("/orders/{order}"), "").await.status;
        if status != "open" && status != "scheduled" {
            return;
        }
        let command = Command::Grab { worker: worker.clone(), barred: false, keyed: false };
        match caller.call(fastrand::usize(..ANY_NODE), order, command, "", &body).await {
            Answer::Claim(_) => return,
            Answer::No(code) if code == "already_had" => return,
            // An unpausing that was given up on may have been overtaken by its own pausing.
            Answer::No(code) if code == "paused" => {
                _ = caller.request::<IgnoredAny>("PATCH", "", r#"{"paused":false}"#).await
            }
            _ => {}
        }
        sleep(RETRY_PAUSE).await;
    }
    caller.history.lock().abandoned.push(order.into());
}
