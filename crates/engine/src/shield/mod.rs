//! The shield refuses losers from memory. It has no rules of its own: it calls the rules' first
//! step on cached rows. As many grabs go on as there are free slots, and their rivals wait for them.

mod mirror;
mod orders;
mod recall;
mod tail;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use grabd_core::{Commit, Event, Grab, OrderId, PoolId, Refusal, Time, WorkerId, limits, rules};
pub(crate) use mirror::{Mirror, Sighting, blank};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::Bounds;

pub(crate) struct Shield {
    state: Mutex<State>,
}

struct State {
    mirror: Mirror,
    races: Races,
    refusals: usize,
}

/// Only orders with a grab under way have one, so the map is as bounded as the grabs are.
type Races = HashMap<(PoolId, OrderId), Race>;

#[derive(Default)]
struct Race {
    /// Grabs that went on and have no first decision yet.
    running: usize,
    /// Workers whose reservation this node has made, until the ledger decides.
    reserved: HashSet<WorkerId>,
    rivals: Vec<oneshot::Sender<()>>,
    /// The decisions that they wait for: as many as were running when the first of them came.
    awaited: usize,
    /// The order is being loaded.
    looking: bool,
}

pub(crate) enum Admitted {
    Refused(Refusal),
    /// Enter again when this ends.
    Wait(oneshot::Receiver<()>),
    Go(Pass),
}

pub(crate) struct Pass {
    pub guard: RaceGuard,
    /// Present if the order should be loaded too, and held until it is.
    pub look: Option<RaceGuard>,
    /// The revision that the grab passed screening under, or 0; `None` if the gate can't judge it.
    pub screened: Option<u64>,
}

impl Shield {
    pub fn new(bounds: &Bounds) -> Self {
        let state = State { mirror: Mirror::new(bounds), races: Races::default(), refusals: 0 };
        Self { state: Mutex::new(state) }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Mirror) -> T) -> T {
        work(&mut self.state.lock().mirror)
    }

    /// How many grabs it has refused since it was last asked.
    pub fn take_refusals(&self) -> usize {
        std::mem::take(&mut self.state.lock().refusals)
    }

    /// False if the pool's row is needed.
    pub fn sight(&self, sighting: &Sighting) -> bool {
        let State { mirror, races, .. } = &mut *self.state.lock();
        mirror.sight(sighting, |event| decided(races, sighting.id, event))
    }

    pub fn apply(&self, pool: &PoolId, commit: &Arc<Commit>) {
        let State { mirror, races, .. } = &mut *self.state.lock();
        mirror.apply(pool, commit, |event| decided(races, pool, event));
    }

    /// A grab that has waited once goes on in any case: its rivals' refusals may not be its own.
    pub fn enter(
        self: &Arc<Self>,
        pool: &PoolId,
        grab: &Grab,
        now: Time,
        may_wait: bool,
    ) -> Admitted {
        let key = (pool.clone(), grab.order.clone());
        let State { mirror, races, refusals } = &mut *self.state.lock();
        let mut refuse = |refusal| {
            *refusals += 1;
            Admitted::Refused(refusal)
        };
        let known = mirror.known(pool);
        let cached = known.and_then(|known| Some((known, mirror.order(known.epoch, &grab.order)?)));
        let (mut screened, mut room, mut look) = (known.map(|_| 0), 1, true);

        if let Some((known, cached)) = cached {
            let (settings, order) = (&known.pool.settings, &cached.order);
            let seated = cached.seated.as_ref().map(|seated| seated.contains(&grab.worker));
            let reserved = races.get(&key).map(|race| &race.reserved);
            // A reservation is judged at its own time, so what refuses others may not refuse it.
            let repeat = reserved.is_some_and(|reserved| reserved.contains(&grab.worker));
            let may_refuse = seated == Some(false)
                && !repeat
                && known.fresh_until.is_some_and(|until| Instant::now() < until);
            let blocked = mirror.is_blocked(known.epoch, &grab.worker, now);
            match rules::screen(settings, order, grab, blocked, now) {
                Err(refusal) if may_refuse => return refuse(refusal),
                Err(_) => {}
                Ok(()) => screened = Some(known.pool.rev.max(order.state.rev)),
            }
            let free =
                (order.state.free() as usize).saturating_sub(reserved.map_or(0, HashSet::len));
            if may_refuse && free == 0 {
                let mut full = order.clone();
                full.state.held = full.state.slots;
                if let Err(refusal) = rules::screen(settings, &full, grab, blocked, now) {
                    return refuse(refusal);
                }
            }
            let contested = seated != Some(true) && rules::is_first_come(settings, order);
            screened = screened.filter(|_| contested);
            room = if contested && !repeat { free.max(1) } else { usize::MAX };
            look = seated.is_none() && order.state.seated() <= limits::LOOK;
        }

        let race = races.entry(key.clone()).or_default();
        if may_wait && race.running >= room {
            if race.rivals.is_empty() {
                race.awaited = race.running;
            }
            let (wake, woken) = oneshot::channel();
            race.rivals.push(wake);
            return Admitted::Wait(woken);
        }
        race.running += 1;
        let look = look && !std::mem::replace(&mut race.looking, true);
        let guard = |key, role| RaceGuard { shield: self.clone(), key, role };
        let look = look.then(|| guard(key.clone(), Role::Looking));
        Admitted::Go(Pass { guard: guard(key, Role::Running), look, screened })
    }
}

/// Under the same lock as the commit, or a claim would count as both holder and reservation.
fn decided(races: &mut Races, pool: &PoolId, event: &Event) {
    if let Some(claim) = &event.claim
        && let Some(race) = races.get_mut(&(pool.clone(), claim.order.clone()))
    {
        race.reserved.remove(&claim.worker);
    }
}

/// A grab's part in a race. Whoever decides the grab drops it, after updating the shield.
pub(crate) struct RaceGuard {
    shield: Arc<Shield>,
    key: (PoolId, OrderId),
    role: Role,
}

enum Role {
    Running,
    Reserved(WorkerId),
    Looking,
}

impl RaceGuard {
    /// The gate has reserved a slot for the grab, which is enough to refuse its rivals.
    pub fn reserve(&mut self, worker: &WorkerId) {
        let State { mirror, races, .. } = &mut *self.shield.state.lock();
        let (pool, order) = &self.key;
        let cached = mirror.known(pool).and_then(|known| mirror.order(known.epoch, order));
        let seated = cached
            .and_then(|cached| cached.seated.as_ref())
            .is_some_and(|seated| seated.contains(worker));
        if let Some(race) = races.get_mut(&self.key)
            && !seated
        {
            race.reserved.insert(worker.clone());
        }
        leave(races, &self.key, &std::mem::replace(&mut self.role, Role::Reserved(worker.clone())));
    }
}

impl Drop for RaceGuard {
    fn drop(&mut self) {
        leave(&mut self.shield.state.lock().races, &self.key, &self.role);
    }
}

fn leave(races: &mut Races, key: &(PoolId, OrderId), role: &Role) {
    let Entry::Occupied(mut entry) = races.entry(key.clone()) else { return };
    let race = entry.get_mut();
    match role {
        Role::Running => race.running -= 1,
        Role::Reserved(worker) => _ = race.reserved.remove(worker),
        Role::Looking => race.looking = false,
    }
    if matches!(role, Role::Running) && !race.rivals.is_empty() {
        race.awaited = race.awaited.saturating_sub(1);
        if race.awaited == 0 || race.running == 0 {
            // Dropping a sender wakes its rival.
            race.rivals.clear();
        }
    }
    if race.running == 0 && race.reserved.is_empty() && !race.looking {
        entry.remove();
    }
}
