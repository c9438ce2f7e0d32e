//! The feed over WebSocket.

use std::pin::pin;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use futures_util::SinkExt;
use grabd_core::Location;
use tokio::time::{Instant, sleep_until, timeout};

use super::message::{FeedMessage, Item, Move, Reason};
use super::reading::{Reading, SNAPSHOT_BYTES};
use crate::http::body;
use crate::http::problem::{Language, Problem};
use crate::panics::contained;

const CLIENT_MESSAGE_BYTES: usize = 4 << 10;
/// Messages that are waiting share a write, up to about this size.
const CHUNK_BYTES: usize = 4 << 10;
/// The least time between two moves, each of which costs the hub a search.
const MOVE: Duration = Duration::from_millis(500);
/// How long a client gets to answer the closing handshake.
const GOODBYE: Duration = Duration::from_secs(1);

pub fn respond(upgrade: WebSocketUpgrade, reading: Reading, language: Language) -> Response {
    // The default buffers would take 128 KiB for each reader.
    upgrade
        .read_buffer_size(256)
        .write_buffer_size(CHUNK_BYTES)
        .max_frame_size(CLIENT_MESSAGE_BYTES)
        .max_message_size(CLIENT_MESSAGE_BYTES)
        .on_upgrade(async move |mut socket| {
            // A socket's errors are its client's.
            contained(pin!(async {
                if let Ok(reason) = converse(&mut socket, reading, language).await {
                    let _ = timeout(GOODBYE, close(&mut socket, reason)).await;
                }
            }))
            .await;
        })
}

/// Sends messages and takes moves, until the feed ends for a reason, or the client leaves.
async fn converse(
    socket: &mut WebSocket,
    mut reading: Reading,
    language: Language,
) -> Result<Option<Reason>, axum::Error> {
    let (mut destination, mut may_move_at) = (None, Instant::now());
    // The socket's buffer keeps the size of its largest message. The connection pays for a snapshot.
    let Ok(mut buffer) = reading.hold(0) else { return Ok(Some(Reason::Overloaded)) };
    // Before listening, so that the snapshot is first whatever the client says.
    let mut next = reading.ready();
    loop {
        for _ in 0..64 {
            match next {
                Ok(Some(item)) => {
                    let growth = item.message.bytes().saturating_sub(SNAPSHOT_BYTES);
                    if buffer.grow_to(growth).is_err() {
                        return Ok(Some(Reason::Overloaded));
                    }
                    socket.feed(text(&item)).await?;
                }
                Ok(None) => break,
                Err(reason) => return Ok(Some(reason)),
            }
            next = reading.ready();
        }
        socket.flush().await?;
        let waiting = !matches!(next, Ok(None));
        tokio::select! {
            () = async {}, if waiting => {}
            item = reading.next(), if !waiting => next = item.map(Some),
            () = sleep_until(may_move_at), if destination.is_some() => {
                reading.move_to(destination.take().expect("the branch's condition")).await;
                may_move_at = Instant::now() + MOVE;
            }
            message = socket.recv() => match message.transpose()? {
                None | Some(Message::Close(_)) => return Ok(None),
                Some(Message::Ping(_) | Message::Pong(_)) => {}
                Some(message) => match location(&message.into_data()) {
                    Ok(location) => destination = Some(location),
                    Err(problem) => socket.feed(text(&refusal(&problem, language))).await?,
                },
            },
        }
    }
}

async fn close(socket: &mut WebSocket, reason: Option<Reason>) -> Result<(), axum::Error> {
    if let Some(reason) = reason {
        let code = match reason {
            Reason::Shutdown => close_code::AWAY,
            Reason::Reset => close_code::RESTART,
            Reason::Slow | Reason::Overloaded => close_code::AGAIN,
            Reason::TokenExpired | Reason::Blocked | Reason::Replaced => close_code::POLICY,
        };
        socket.feed(text(&FeedMessage::Close { reason }.render().into())).await?;
        socket.send(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await?;
    }
    // Reading finishes the handshake. Hanging up with bytes unread could lose the last messages.
    while socket.recv().await.transpose()?.is_some() {}
    Ok(())
}

fn location(message: &[u8]) -> Result<Location, Problem> {
    let location = body::parse::<Move>(message)?.location.0;
    location.validate("location")?;
    Ok(location)
}

fn refusal(problem: &Problem, language: Language) -> Item {
    let problem = serde_json::from_slice(&problem.to_json(language)).expect("a problem is JSON");
    FeedMessage::Error { problem }.render().into()
}

fn text(item: &Item) -> Message {
    Message::text(item.to_json())
}
