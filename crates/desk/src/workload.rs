//! Random commands over so few orders and workers that they keep colliding.

use fastrand::Rng;
use grabd_core::{
    Assign, Caller, ClaimAction, ClaimId, Command, Content, Draw, DrawBy, Grab, Location, OrderId,
    OrderPatch, Profile, Publication, Settings, Terms, TermsPatch, Time, Wave, WorkerId,
    WorkerPatch,
};

use crate::say::{claim_id, id};

pub const WORKERS: u32 = 6;
/// Commands go to the newest so many orders.
const RECENT_ORDERS: u32 = 3;
pub const HERE: Location = Location { lat: 31.2, lng: 121.5 };

pub struct Workload {
    pub rng: Rng,
    /// Claims for later commands to act on.
    pub claims: Vec<ClaimId>,
    /// The share of settings and terms that go beyond first come, first served.
    dispatch: f32,
    orders: u32,
    ids: u64,
}

pub fn worker(number: u32) -> WorkerId {
    id(&format!("w{number}"))
}

impl Workload {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let dispatch = [0.0, 0.0, 0.4, 1.0][rng.usize(..4)];
        Self { rng, claims: Vec::new(), dispatch, orders: 0, ids: 0 }
    }

    /// One that always has holds, waitlists, draws and waves.
    pub fn dispatching(seed: u64) -> Self {
        Self { dispatch: 1.0, ..Self::new(seed) }
    }

    fn maybe<T>(&mut self, chance: f32, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
        (self.rng.f32() < chance).then(|| make(&mut self.rng))
    }

    fn feature<T>(&mut self, chance: f32, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
        self.maybe(chance * self.dispatch, make)
    }

    fn draw(&mut self) -> Option<Draw> {
        let kinds = [DrawBy::Lottery, DrawBy::Nearest, DrawBy::Score];
        self.feature(0.25, |rng| Draw { window_ms: rng.u64(1..300), by: kinds[rng.usize(..3)] })
    }

    pub fn settings(&mut self) -> Settings {
        Settings {
            max_active: self.maybe(0.6, |rng| rng.u32(1..3)),
            hold_ms: self.feature(0.5, |rng| rng.u64(20..600)),
            regrab: self.rng.bool(),
            waitlist: self.feature(0.7, |rng| rng.u32(1..4)).unwrap_or(0),
            draw: self.draw(),
            paused: self.rng.u8(..25) == 0,
            ..Settings::default()
        }
    }

    fn content(&mut self, now: Time) -> Content {
        let waves = |rng: &mut Rng| {
            let first = Wave { after_ms: 0, radius_m: Some(5000.0), min_tier: Some(1) };
            vec![first, Wave { after_ms: rng.u64(1..200), ..Wave::default() }]
        };
        let terms = Terms {
            opens_at: self.maybe(0.1, |rng| now.plus_ms(rng.u64(..100))),
            expires_at: self.maybe(0.3, |rng| now.plus_ms(rng.u64(100..800))),
            location: Some(HERE),
            tags: self.feature(0.1, |_| "van".into()).into_iter().collect(),
            workers: self.feature(0.1, |_| (0..WORKERS / 2).map(worker).collect()),
            hold_ms: self.feature(0.1, |rng| rng.u64(20..300)),
            draw: self.draw(),
            waves: self.feature(0.15, waves),
        };
        Content { slots: [1, 1, 2, 4][self.rng.usize(..4)], terms, ..Content::default() }
    }

    /// Now and then it is the next order, which is not published yet.
    fn order(&mut self) -> OrderId {
        let ahead = u32::from(self.rng.u8(..40) == 0);
        let back = self.rng.u32(..RECENT_ORDERS);
        id(&format!("o{}", (self.orders + ahead).saturating_sub(back).max(1)))
    }

    fn worker(&mut self) -> WorkerId {
        worker(self.rng.u32(..WORKERS))
    }

    fn claim(&mut self) -> ClaimId {
        let recent = &self.claims[self.claims.len().saturating_sub(4)..];
        self.rng.choice(recent).copied().unwrap_or(claim_id(0))
    }

    pub fn next_id(&mut self) -> ClaimId {
        self.ids += 1;
        claim_id(self.ids)
    }

    pub fn grab(&mut self) -> Grab {
        let profile = Profile {
            tags: self.feature(0.7, |_| "van".into()).into_iter().collect(),
            tier: self.feature(0.7, |rng| rng.i64(0..3)),
            score: self.feature(0.7, |rng| rng.u8(..3).into()),
            location: self
                .feature(0.7, |rng| Location { lat: HERE.lat + rng.f64() / 10.0, ..HERE }),
        };
        Grab {
            caller: if self.rng.bool() { Caller::Platform } else { Caller::Worker },
            profile,
            wait: self.feature(0.4, |_| ()).is_some(),
            key: self.maybe(0.2, |rng| ["k1", "k2"][rng.usize(..2)].into()),
            ..Grab::new(self.order(), self.worker())
        }
    }

    pub fn publish(&mut self, now: Time) -> Command {
        self.orders += 1;
        let order = id(&format!("o{}", self.orders));
        Command::Publish(vec![Publication::new(order, self.content(now))])
    }

    pub fn command(&mut self, now: Time) -> Command {
        use ClaimAction::{Complete, Release, Renew, Revoke, Start};
        match self.rng.u8(..100) {
            0..52 => Command::Grab { id: self.next_id(), grab: self.grab(), maybe_reserved: false },
            52..74 => {
                let actions = [Release, Release, Release, Complete, Complete, Revoke, Renew, Start];
                let action = actions[self.rng.usize(..actions.len())];
                Command::Act { claim: self.claim(), action, reason: None, by: None }
            }
            74..84 => self.publish(now),
            84..89 => Command::Assign(Assign {
                id: self.next_id(),
                order: self.order(),
                worker: self.worker(),
                replace: self.rng.bool().then(|| self.claim()),
                if_seq: None,
            }),
            89..94 => {
                let patch = OrderPatch {
                    slots: self.maybe(0.6, |rng| rng.u32(1..5)),
                    terms: TermsPatch {
                        expires_at: self.maybe(0.5, |rng| Some(now.plus_ms(rng.u64(..500)))),
                        ..TermsPatch::default()
                    },
                    ..OrderPatch::default()
                };
                Command::PatchOrder { order: self.order(), patch: patch.into(), if_seq: None }
            }
            94 => Command::Cancel { order: self.order(), reason: None, if_seq: None },
            95..98 => {
                let patch = WorkerPatch {
                    blocked: self.maybe(0.5, |rng| rng.u8(..3) == 0),
                    blocked_until: self.maybe(0.2, |rng| Some(now.plus_ms(rng.u64(..300)))),
                    max_active: self.maybe(0.5, |rng| rng.bool().then(|| rng.u32(0..4))),
                };
                Command::PatchWorker { worker: self.worker(), patch }
            }
            _ => Command::PutPool(self.settings().into()),
        }
    }
}
