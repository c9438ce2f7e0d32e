//! An event on its way out.

use bytes::Bytes;
use grabd_core::{EventKind, InputTime, OrderId, PoolId, Text, Time};
use grabd_engine::EventView;
use serde::{Deserialize, Deserializer, de};

use crate::memory::Charge;

/// About what a message takes in memory beside its body.
const OVERHEAD_BYTES: usize = 512;
/// The longest id or trace that every broker takes.
const HEADER_BYTES: usize = 255;

/// An event's body, and those of its fields that receivers route by.
#[derive(Deserialize)]
pub(crate) struct Message {
    pub id: String,
    pub seq: u64,
    #[serde(rename = "type")]
    pub kind: EventKind,
    #[serde(deserialize_with = "time")]
    pub at: Time,
    pub pool: PoolId,
    pub order: Option<Order>,
    pub traceparent: Option<Text>,
    #[serde(skip)]
    pub body: Bytes,
    /// Its share of the sink's memory.
    #[serde(skip)]
    pub charge: Charge,
}

#[derive(Deserialize)]
pub(crate) struct Order {
    pub id: OrderId,
}

fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Time, D::Error> {
    InputTime::deserialize(input).map(|time| time.0)
}

impl Message {
    pub fn new(view: EventView, body: Vec<u8>) -> Self {
        let EventView { id, pool, at, event, .. } = view;
        Self {
            id,
            seq: event.seq,
            kind: event.kind,
            at,
            pool,
            order: event.order.map(|order| Order { id: order.id }),
            traceparent: event.cause.traceparent,
            body: body.into_boxed_slice().into(),
            charge: Charge::default(),
        }
    }

    /// Reads a dead letter's body back.
    pub fn from_body(body: String) -> serde_json::Result<Self> {
        let fields: Self = serde_json::from_str(&body)?;
        let fits = |text: &str| text.len() <= HEADER_BYTES && !text.contains(char::is_control);
        if !fields.headers().all(|(_, value)| fits(value)) {
            return Err(de::Error::custom("its id or trace cannot be a header"));
        }
        Ok(Self { body: body.into(), ..fields })
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.body.len() + OVERHEAD_BYTES
    }

    /// Its headers, which are the same on every broker.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let always = [
            ("grabd-id", self.id.as_str()),
            ("grabd-type", self.kind.as_str()),
            ("grabd-pool", self.pool.as_str()),
        ];
        always.into_iter().chain(self.traceparent.as_deref().map(|trace| ("traceparent", trace)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stored_letter_is_refused_if_its_fields_cannot_be_headers() {
        let is_read = |id: &str, trace: &str| {
            let body = json!({"id": id, "seq": 1, "type": "pool.updated", "pool": "city",
                "at": "2026-01-01T00:00:00Z", "traceparent": trace});
            Message::from_body(body.to_string()).is_ok()
        };
        assert!(is_read("evt_1", "00-ab"));
        assert!(!is_read(&"e".repeat(256), "00-ab"));
        assert!(!is_read("evt_1", &"0".repeat(70_000)));
        assert!(!is_read("evt_1", "00\u{1}ab"));
    }
}
