//! Giving up on an event that its receiver keeps refusing.

use grabd_core::ClaimId;
use grabd_engine::{DeadLetter, Letter};
use ring::digest::{SHA256, digest};

use crate::failure::Failure;
use crate::message::Message;
use crate::sink::Sink;

/// Stores the event as a dead letter. If that fails, the sink stays at the event.
pub(crate) async fn keep(sink: &Sink, message: &Message, error: String) -> Result<(), Failure> {
    let (engine, name, seq) = (&sink.shared.engine, &sink.config.name, message.seq);
    // The id follows from the sink and the event, so giving up twice makes one letter.
    let hash = digest(&SHA256, format!("{name} {}", message.id).as_bytes());
    let hash = u64::from_be_bytes(*hash.as_ref().first_chunk().expect("a hash of 32 bytes"));
    let id = ClaimId::new(message.at, seq as u16, hash).0;
    let body = String::from_utf8_lossy(&message.body).into();
    let letter = Letter::Event { sink: name.clone(), seq, body };
    let letter = DeadLetter { pool: message.pool.clone(), id, at: engine.now(), error, letter };
    let _turn = sink.shared.giving_up.acquire().await;
    let kept = engine.put_dead_letter(&letter).await;
    kept.map_err(|error| Failure::down(format!("cannot keep a dead letter: {error}")))?;
    sink.meters.dead_letters.inc();
    let (pool, error) = (message.pool.as_str(), letter.error);
    tracing::error!(sink = name, pool, seq, error, "an event is now a dead letter");
    Ok(())
}
