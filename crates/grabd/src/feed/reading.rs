//! One reader's side of the feed, whatever carries it: the snapshot, then the outbox, with heartbeats.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use grabd_core::{ClaimId, Location, PoolId, Refusal};
use grabd_engine::{Error, Near, Viewer};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::Feed;
use super::board::Reader;
use super::hub::Request;
use super::message::{FeedMessage, Item, Reason};
use super::outbox::Outbox;
use crate::admission::jwt::Token;
use crate::http::wire::claim as wire;

/// A quarter of the silence after which nginx and most load balancers cut a connection.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// A WebSocket's buffer keeps the size of its largest message, so the snapshot is kept small.
const SNAPSHOT_BYTES: usize = 16 << 10;
const SNAPSHOT_CLAIMS: usize = 1000;

/// Who reads, and from where.
pub struct Standpoint {
    /// As the token or the platform describes the worker.
    pub viewer: Viewer,
    pub near: Option<Near>,
    pub token: Option<Arc<Token>>,
}

impl Standpoint {
    fn reader(&self, outbox: &Arc<Outbox>) -> Reader {
        let here = self.near.map(|near| near.location);
        let mut viewer = self.viewer.clone();
        match &self.token {
            Some(token) => viewer.profile = token.profile_at(here),
            None => viewer.profile.location = here,
        }
        Reader { viewer, near: self.near, outbox: outbox.clone() }
    }
}

/// Makes a feed one of its hub's readers, until it is dropped.
struct Membership {
    outbox: Arc<Outbox>,
    gauge: Gauge,
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.outbox.close(Reason::Shutdown);
        self.gauge.dec();
    }
}

pub struct Reading {
    standpoint: Standpoint,
    membership: Membership,
    hub: mpsc::Sender<Request>,
    /// The snapshot, and the offers that did not fit in it.
    opening: VecDeque<Item>,
    /// The snapshot's claims were read after joining, so the outbox may have earlier states of them.
    shown: HashMap<ClaimId, u64>,
    expires_at: Option<Instant>,
    heartbeat_at: Instant,
}

impl Reading {
    pub async fn open(feed: &Feed, pool: &PoolId, standpoint: Standpoint) -> Result<Self, Error> {
        let (engine, worker) = (&feed.engine, &standpoint.viewer.worker);
        engine.shed(pool)?;
        feed.readers.inc();
        let membership = Membership { outbox: Arc::default(), gauge: feed.readers.clone() };
        let (hub, offers) = feed.join(pool, standpoint.reader(&membership.outbox)).await?;
        // After joining, so that a change which these reads miss is one that the hub passes on.
        if engine.worker(pool, worker).await?.is_blocked(engine.now()) {
            return Err(Refusal::Blocked.into());
        }
        let claims = engine.live_claims(pool, worker, SNAPSHOT_CLAIMS).await?;

        let (mut opening, mut orders, mut bytes) = (VecDeque::from(offers), Vec::new(), 0);
        while let Some(offer) = opening.pop_front_if(|offer| {
            bytes += offer.message.bytes();
            bytes <= SNAPSHOT_BYTES
        }) {
            orders.push(offer.order());
        }
        let shown = claims.iter().map(|claim| (claim.id, claim.seq)).collect();
        let claims = claims.iter().map(|claim| wire::Claim::new(pool, claim)).collect();
        let snapshot = FeedMessage::Snapshot { orders, claims, more: opening.len() };
        opening.push_front(snapshot.render().into());

        let expires_at = standpoint.token.as_ref().and_then(|token| {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            Instant::now().checked_add(Duration::from_secs(token.exp).saturating_sub(now))
        });
        let heartbeat_at = Instant::now() + HEARTBEAT;
        Ok(Self { standpoint, membership, hub, opening, shown, expires_at, heartbeat_at })
    }

    /// The next message if there is one already, or why there will be no more.
    pub fn ready(&mut self) -> Result<Option<Item>, Reason> {
        let now = Instant::now();
        if self.expires_at.is_some_and(|at| at <= now) {
            return Err(Reason::TokenExpired);
        }
        let item = match self.pop()? {
            None if self.heartbeat_at <= now => Some(FeedMessage::Heartbeat.render().into()),
            item => item,
        };
        if item.is_some() {
            self.heartbeat_at = now + HEARTBEAT;
        }
        Ok(item)
    }

    /// Loses nothing if it is dropped while it waits.
    pub async fn next(&mut self) -> Result<Item, Reason> {
        loop {
            if let Some(item) = self.ready()? {
                return Ok(item);
            }
            let until = self.expires_at.map_or(self.heartbeat_at, |at| at.min(self.heartbeat_at));
            let _ = timeout_at(until, self.membership.outbox.changed()).await;
        }
    }

    pub async fn move_to(&mut self, location: Location) {
        let radius_m = self.standpoint.near.and_then(|near| near.radius_m);
        self.standpoint.near = Some(Near { location, radius_m });
        // A hub that has ended has closed the outbox.
        let _ = self.hub.send(Request::Move(self.standpoint.reader(&self.membership.outbox))).await;
    }

    fn pop(&mut self) -> Result<Option<Item>, Reason> {
        if let Some(item) = self.opening.pop_front() {
            return Ok(Some(item));
        }
        self.opening.shrink_to_fit();
        while let Some(item) = self.membership.outbox.pop()? {
            let is_news = |(id, seq)| self.shown.get(&id).is_none_or(|shown| *shown < seq);
            if item.message.claim.is_none_or(is_news) {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }
}
