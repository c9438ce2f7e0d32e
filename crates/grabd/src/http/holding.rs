//! The memory that one request holds: for itself, for its body, and last for its reply.

use std::sync::Arc;

use axum::body::{Body, HttpBody, to_bytes};
use axum::response::Response;
use bytes::Bytes;
use parking_lot::Mutex;

use super::connection::UNSENT_BYTES;
use crate::admission::memory::{Full, Share};

/// What a request takes besides its connection: a second read buffer, and its handler's state.
const REQUEST_BYTES: usize = 12 << 10;
/// What each header takes once it is parsed.
const HEADER_BYTES: usize = 128;

/// A routed request's share, which its extractors and its reply all reach. A grab keeps its own.
pub type Holding = Arc<Mutex<Share>>;

pub fn request_bytes(headers: usize) -> usize {
    REQUEST_BYTES + headers * HEADER_BYTES
}

/// Makes the share fit a reply, and says whether it must be kept until that is sent.
pub fn fit_reply(share: &mut Share, response: &Response) -> Result<bool, Full> {
    match response.body().size_hint().exact().map(|bytes| bytes as usize) {
        // The text was built by doubling.
        Some(bytes) if bytes > UNSENT_BYTES / 2 => {
            share.resize(bytes.next_power_of_two()).map(|()| true)
        }
        _ => Ok(false),
    }
}

/// Keeps `held` until the reply's last byte has gone to the socket, or the client has left.
pub async fn keep_until_sent(response: Response, held: Holding) -> Response {
    let (head, body) = response.into_parts();
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    Response::from_parts(head, Body::from(with_guard(text, held)))
}

/// The same bytes, which drop `guard` when they are dropped.
pub fn with_guard(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    struct Guarded<G>(Bytes, G);

    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Guarded(bytes, guard))
}
