//! The feed as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use tokio::sync::Semaphore;

use super::message::{FeedMessage, Item, Reason};
use super::reading::Reading;
use crate::http::connection::UNSENT_BYTES;
use crate::http::holding::with_guard;
use crate::http::reply;

/// Messages that are waiting share a write, up to about this size.
const CHUNK_BYTES: usize = 6 << 10;

struct Events {
    /// `None` once the feed has closed.
    reading: Option<Reading>,
    /// One permit, which a chunk holds until it is written. The server would otherwise gather many
    /// chunks for a reader that has stopped reading.
    writing: Arc<Semaphore>,
}

impl Events {
    /// Waits for one message, and adds those that are ready behind it.
    async fn chunk(&mut self) -> Option<Bytes> {
        let (reading, mut text) = (self.reading.as_mut()?, String::new());
        let mut next = reading.next().await.map(Some);
        let permit = self.writing.clone().acquire_owned().await.ok()?;
        while let Ok(Some(item)) = &next {
            write(item, &mut text);
            next = if text.len() < CHUNK_BYTES { reading.ready() } else { Ok(None) };
        }
        let mut share = None;
        if text.len() > UNSENT_BYTES - CHUNK_BYTES {
            share = reading.hold(text.capacity()).ok();
            if share.is_none() {
                (text, next) = (String::new(), Err(Reason::Overloaded));
            }
        }
        if let Err(reason) = next {
            write(&FeedMessage::Close { reason }.render().into(), &mut text);
            self.reading = None;
        }
        Some(with_guard(text.into(), (permit, share)))
    }
}

pub fn respond(reading: Reading) -> Response {
    let events = Box::new(Events { reading: Some(reading), writing: Semaphore::new(1).into() });
    let chunks = futures_util::stream::unfold(events, |mut events| async {
        events.chunk().await.map(|chunk| (Ok::<_, Infallible>(chunk), events))
    });
    let mut response = reply::bytes(StatusCode::OK, "text/event-stream", Body::from_stream(chunks));
    let headers = response.headers_mut();
    // Compressing proxies and nginx would otherwise hold messages back until they had a buffer full.
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

fn write(item: &Item, out: &mut String) {
    out.reserve(item.message.bytes() + 64);
    out.extend(["event: ", item.message.kind, "\ndata: "]);
    item.write(out);
    out.push_str("\n\n");
}
