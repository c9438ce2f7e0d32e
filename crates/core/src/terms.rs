//! What the platform says about an order, as against what happens to it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::pool::validate_dispatch;
use crate::{
    Draw, DrawBy, Invalid, Json, Location, OrderId, Settings, Text, Time, Wave, WorkerId,
    is_default, limits, patch,
};

/// The part that the rules read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    #[serde(skip_serializing_if = "is_default")]
    pub opens_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub location: Option<Location>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<Text>,
    /// An empty list offers the order to nobody: it can only be assigned.
    #[serde(skip_serializing_if = "is_default")]
    pub workers: Option<Vec<WorkerId>>,
    #[serde(skip_serializing_if = "is_default")]
    pub hold_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub draw: Option<Draw>,
    #[serde(skip_serializing_if = "is_default")]
    pub waves: Option<Vec<Wave>>,
}

impl Terms {
    pub fn hold_ms(&self, pool: &Settings) -> Option<u64> {
        self.hold_ms.or(pool.hold_ms)
    }

    pub fn draw(&self, pool: &Settings) -> Option<Draw> {
        self.draw.or(pool.draw)
    }

    pub fn waves<'a>(&'a self, pool: &'a Settings) -> &'a [Wave] {
        self.waves.as_deref().unwrap_or(&pool.waves)
    }
}

/// The part that is only carried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Payload {
    #[serde(skip_serializing_if = "is_default")]
    pub data: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub private: Option<Json>,
}

/// One revision of an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Content {
    pub slots: u32,
    pub terms: Terms,
    pub payload: Payload,
}

impl Default for Content {
    fn default() -> Self {
        Self { slots: 1, terms: Terms::default(), payload: Payload::default() }
    }
}

impl Content {
    pub(crate) fn validate(&self, pool: &Settings) -> Result<(), Invalid> {
        let terms = &self.terms;
        limits::within("slots", self.slots, 1..=limits::SLOTS)?;
        limits::tags(&terms.tags)?;
        let named = terms.workers.as_ref().map_or(0, Vec::len);
        limits::at_most("workers", named, limits::WORKERS_PER_ORDER, "items")?;
        validate_dispatch(terms.hold_ms, terms.draw, terms.waves(pool))?;
        if terms.opens_at.zip(terms.expires_at).is_some_and(|(opens, expires)| expires <= opens) {
            return Err(Invalid::new("expires_at", "must be later than opens_at"));
        }
        let unlocated = |why| Err(Invalid::new("location", format!("is needed, because {why}")));
        match terms.location {
            Some(location) => location.validate("location"),
            None if terms.waves(pool).iter().any(|wave| wave.radius_m.is_some()) => {
                unlocated("one of the waves has a radius_m")
            }
            None if terms.draw(pool).is_some_and(|draw| draw.by == DrawBy::Nearest) => {
                unlocated("the draw is by nearest")
            }
            None => Ok(()),
        }
    }
}

/// An order as first published.
#[derive(Clone, Debug)]
pub struct Publication {
    pub(crate) id: OrderId,
    pub(crate) content: Content,
    /// Recognises a repeat even after the order has been changed.
    pub(crate) digest: i64,
    pub(crate) bytes: usize,
}

impl Publication {
    pub fn new(id: OrderId, mut content: Content) -> Self {
        sort_sets(&mut content.terms);
        let text = serde_json::to_vec(&content).expect("content has only string keys");
        let hash = Sha256::digest(&text);
        let digest = i64::from_be_bytes(std::array::from_fn(|index| hash[index]));
        Self { id, content, digest, bytes: text.len() }
    }
}

/// Java's sets serialise in any order, and a repeat must still be a repeat.
fn sort_sets(terms: &mut Terms) {
    terms.tags.sort();
    terms.tags.dedup();
    if let Some(workers) = &mut terms.workers {
        workers.sort();
        workers.dedup();
    }
}

/// The outer `None` leaves a field alone. To clear one, name its default.
#[derive(Clone, Debug, Default)]
pub struct OrderPatch {
    pub slots: Option<u32>,
    pub data: Option<Option<Json>>,
    pub private: Option<Option<Json>>,
    pub opens_at: Option<Option<Time>>,
    pub expires_at: Option<Option<Time>>,
    pub location: Option<Option<Location>>,
    pub tags: Option<Vec<Text>>,
    pub workers: Option<Option<Vec<WorkerId>>>,
    pub hold_ms: Option<Option<u64>>,
    pub draw: Option<Option<Draw>>,
    pub waves: Option<Option<Vec<Wave>>>,
}

impl OrderPatch {
    pub(crate) fn apply(&self, mut to: Content) -> Content {
        patch(&mut to.slots, &self.slots);
        patch(&mut to.payload.data, &self.data);
        patch(&mut to.payload.private, &self.private);
        patch(&mut to.terms.opens_at, &self.opens_at);
        patch(&mut to.terms.expires_at, &self.expires_at);
        patch(&mut to.terms.location, &self.location);
        patch(&mut to.terms.tags, &self.tags);
        patch(&mut to.terms.workers, &self.workers);
        patch(&mut to.terms.hold_ms, &self.hold_ms);
        patch(&mut to.terms.draw, &self.draw);
        patch(&mut to.terms.waves, &self.waves);
        sort_sets(&mut to.terms);
        to
    }
}
