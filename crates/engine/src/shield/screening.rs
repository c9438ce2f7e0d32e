//! What cached rows say of a grab. There is no rule here: it calls the rules' first step.

use foldhash::HashSet;
use grabd_core::{Grab, PoolId, Refusal, Time, WorkerId, limits, rules};

use super::Cache;

/// How a grab that was not refused goes on.
pub(super) struct Prospect {
    /// How many grabs for its order may be under way at once.
    pub room: usize,
    /// The order should be loaded.
    pub look: bool,
    /// As in [`Pass`](super::Pass).
    pub screened: Option<u64>,
    pub stale: bool,
}

/// `reserved` are the workers for whom this node has reserved the order's slots.
pub(super) fn screen(
    cache: &Cache,
    pool: &PoolId,
    reserved: Option<&HashSet<WorkerId>>,
    grab: &Grab,
    now: Time,
) -> Result<Prospect, Refusal> {
    let known = cache.known(pool);
    let cached = known.and_then(|known| Some((known, cache.order(known.epoch, &grab.order)?)));
    let Some((known, cached)) = cached else {
        return Ok(Prospect { room: 1, look: true, screened: known.map(|_| 0), stale: false });
    };
    let (settings, order) = (&known.pool.settings, &cached.order);
    let seated = cached.seated.as_ref().map(|seated| seated.contains(&grab.worker));
    // A reservation is judged at its own time, so what refuses others may not refuse its repeat.
    let repeat = reserved.is_some_and(|reserved| reserved.contains(&grab.worker));
    let newcomer = seated == Some(false) && !repeat;
    let blocked = cache.workers.is_blocked(known.epoch, &grab.worker, now);
    let free = (order.state.free() as usize).saturating_sub(reserved.map_or(0, HashSet::len));

    let mut verdict = rules::screen(settings, order, grab, blocked, now);
    let screened = if verdict.is_ok() { known.pool.rev.max(order.state.rev) } else { 0 };
    if newcomer && free == 0 && verdict.is_ok() {
        let mut full = order.clone();
        full.state.held = full.state.slots;
        verdict = rules::screen(settings, &full, grab, blocked, now);
    }
    let stale = match verdict {
        Err(refusal) if newcomer && known.is_current() => return Err(refusal),
        verdict => newcomer && verdict.is_err(),
    };
    let contested = seated != Some(true) && rules::is_first_come(settings, order);
    Ok(Prospect {
        room: if contested && !repeat { free.max(1) } else { usize::MAX },
        look: seated.is_none() && order.state.seated() <= limits::LOOK,
        screened: contested.then_some(screened),
        stale,
    })
}
