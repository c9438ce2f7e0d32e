//! Turns due times into commands. A pool's owner does, and the node next in line if a timer is
//! overdue. The rules make a second firing a no-op.
//!
//! One loop in each lane finds the pools that have timers due, and each of those gets a task until it has none.
//! The loop looks past such pools, so that one with many timers, or stuck ones, delays no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use grabd_core::{Outcome, PoolId, Refusal, Thing, Time};
use grabd_ledger::{Due, DueQuery, Timer};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::lanes::Lane;
use crate::node::Node;
use crate::presence::Note;
use crate::writer::Job;
use crate::{Error, draws};

const EVERY: Duration = Duration::from_millis(70);
/// Between a pool's batches, so that a long sweep leaves the pool to other nodes in between.
const BREATH: Duration = Duration::from_millis(2);
/// How long a timer is left to its pool's owner. It is then still fired within the 250 ms that the
/// manual gives.
const OVERDUE_MS: u64 = 130;
/// How many times as long the nodes further down wait. If all stepped in at once, they would queue for
/// the pool's lock, and make a slow owner slower.
const FURTHER_DOWN: usize = 8;
const MOST_POOLS: usize = 1000;
/// Looking past a pool's overdue rows costs the database a visit to each. So while any pool has a
/// task, most looks go back only this far, and a look at everything is this rare.
const RECENT_MS: u64 = 1000;
const LOOK_AT_ALL: Duration = Duration::from_secs(1);
/// A timer whose row can't be processed is left alone for this long.
const BROKEN_PAUSE: Duration = Duration::from_secs(30);
/// In batches. Past so many broken timers, the pool's others wait for that pause too.
const MOST_BROKEN: usize = 4;

/// One pool's, each with its due time.
type Timers = Vec<(Time, Timer)>;

pub(crate) async fn run(node: Arc<Node>, lane: Arc<Lane>) {
    let busy = Arc::new(Mutex::new(BTreeSet::new()));
    let mut next_full_look = Instant::now();
    loop {
        let (now, pools) = (Instant::now(), Vec::from_iter(busy.lock().iter().cloned()));
        let full = pools.is_empty() || next_full_look <= now;
        let from = (!full).then(|| node.clock.now().minus_ms(RECENT_MS));
        let due = match pools.len() < MOST_POOLS {
            true => look(&node, &lane, &pools, false, from, 0).await.unwrap_or_default(),
            false => Due::default(),
        };
        if full {
            next_full_look = if due.more { now } else { now + LOOK_AT_ALL };
        }
        let mut by_pool = BTreeMap::<_, Vec<_>>::new();
        for (pool, at, timer) in due.timers {
            by_pool.entry(pool).or_default().push((at, timer));
        }
        for (pool, timers) in by_pool {
            busy.lock().insert(pool.clone());
            let (task_node, busy) = (node.clone(), busy.clone());
            node.spawn(async move {
                let timers = leave_to_owner(&task_node, &pool, timers).await;
                fire_until_none(&task_node, &pool, timers).await;
                busy.lock().remove(&pool);
            });
        }
        sleep_until(now + if due.more { BREATH } else { EVERY }).await;
    }
}

/// The timers that are due inside these pools, or outside them. `None` if the ledger is down.
async fn look(
    node: &Node,
    lane: &Lane,
    pools: &[PoolId],
    inside: bool,
    from: Option<Time>,
    extra: usize,
) -> Option<Due> {
    if !lane.health.is_up() {
        return None;
    }
    let (now, holds) = (node.clock.now(), !lane.health.in_grace());
    let (pools, limit) = (pools.iter().collect(), node.options.bounds.timers + extra);
    lane.shard.due(&DueQuery { from, now, pools, inside, holds, limit }).await.ok()
}

/// The pool's own timers that are due. `extra` more than usual are looked for.
async fn look_in(node: &Node, pool: &PoolId, from: Option<Time>, extra: usize) -> Timers {
    let due = look(node, &node.lanes.of(pool), std::slice::from_ref(pool), true, from, extra).await;
    due.into_iter().flat_map(|due| due.timers).map(|it| (it.1, it.2)).collect()
}

/// Watches another node work through the pool's timers. Gives those that are left if it stops.
async fn leave_to_owner(node: &Node, pool: &PoolId, mut timers: Timers) -> Timers {
    while !node.owns(pool)
        && let Some(first) = timers.iter().min().cloned()
    {
        // One that is overdue when it is first seen may be as new to the owner.
        let left_ms = OVERDUE_MS.checked_sub(node.clock.now().ms_since(first.0));
        sleep(Duration::from_millis(left_ms.unwrap_or(OVERDUE_MS))).await;
        for _ in (1..FURTHER_DOWN).take_while(|_| !node.owns_or_is_next(pool)) {
            sleep(Duration::from_millis(OVERDUE_MS)).await;
        }
        timers = look_in(node, pool, Some(first.0), 0).await;
        if timers.contains(&first) {
            break;
        }
    }
    timers
}

async fn fire_until_none(node: &Arc<Node>, pool: &PoolId, mut timers: Timers) {
    let from = timers.iter().map(|(at, _)| *at).min();
    let (mut broken, mut broken_since) = (BTreeSet::new(), Instant::now());
    while !timers.is_empty() {
        if broken.is_empty() || broken_since.elapsed() >= BROKEN_PAUSE {
            (broken, broken_since) = (BTreeSet::new(), Instant::now());
        }
        let fresh = timers.into_iter().map(|it| it.1).filter(|it| !broken.contains(it));
        let fired = join_all(fresh.collect::<Vec<_>>().into_iter().map(|timer| async {
            let job = Job { stays: true, ..Job::new(timer.clone().command().into()) };
            (node.execute(pool, job).await, timer)
        }));
        let (mut progressed, mut notes) = (false, Vec::new());
        for (result, timer) in fired.await {
            progressed |= result.is_ok();
            match result {
                Ok(Outcome::Undecided(order)) => draws::start(node, pool, order),
                Ok(Outcome::Wanted(wanted)) => {
                    notes.push(node.ask(pool, Note::Wanted(wanted.order.into())))
                }
                // It was deleted, and its rows are about to be.
                Err(Error::Refused(Refusal::NotFound(Thing::Pool))) => {
                    return sleep(LOOK_AT_ALL).await;
                }
                Err(Error::Broken(_) | Error::Refused(_)) => _ = broken.insert(timer),
                _ => {}
            }
        }
        join_all(notes).await;
        sleep(if progressed { BREATH } else { 3 * EVERY }).await;
        if broken.len() >= MOST_BROKEN * node.options.bounds.timers {
            sleep_until(broken_since + BROKEN_PAUSE).await;
        }
        while node.faults.get(pool).is_some() {
            sleep(LOOK_AT_ALL).await;
        }
        timers = look_in(node, pool, from, broken.len()).await;
    }
}
