//! What RabbitMQ says by itself: confirms, returned messages and closings.

use amqprs::callbacks::{ChannelCallback, ConnectionCallback};
use amqprs::channel::Channel;
use amqprs::connection::Connection;
use amqprs::error::Error;
use amqprs::{Ack, BasicProperties, Cancel, Close, CloseChannel, Nack, Return};
use async_trait::async_trait;
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};

use crate::failure::Failure;

const PRECONDITION_FAILED: u16 = 406;

pub(super) type Answer = Result<Ack, Failure>;

/// Passes on what is said of a connection. It does not keep the answers open, so they end when the
/// client's task for the channel does, for whatever reason.
pub(super) struct ConnectionListener(pub WeakUnboundedSender<Answer>);

/// Passes on what is said of a channel.
pub(super) struct ChannelListener(pub UnboundedSender<Answer>);

impl ChannelListener {
    fn fail(&self, failure: Failure) {
        let _ = self.0.send(Err(failure));
    }
}

#[async_trait]
impl ConnectionCallback for ConnectionListener {
    async fn close(&mut self, _: &Connection, close: Close) -> Result<(), Error> {
        if let Some(answers) = self.0.upgrade() {
            let why = format!("RabbitMQ closed the connection: {}", close.reply_text());
            let _ = answers.send(Err(Failure::down(why)));
        }
        Ok(())
    }

    async fn blocked(&mut self, _: &Connection, _: String) {}

    async fn unblocked(&mut self, _: &Connection) {}

    async fn secret_updated(&mut self, _: &Connection) {}
}

#[async_trait]
impl ChannelCallback for ChannelListener {
    async fn close(&mut self, _: &Channel, close: CloseChannel) -> Result<(), Error> {
        let failure = Failure::down(format!("RabbitMQ answered {}", close.reply_text()));
        // To a publish, this says that the message is too large.
        self.fail(Failure { is_refusal: close.reply_code() == PRECONDITION_FAILED, ..failure });
        Ok(())
    }

    async fn cancel(&mut self, _: &Channel, _: Cancel) -> Result<(), Error> {
        Ok(())
    }

    async fn flow(&mut self, _: &Channel, active: bool) -> Result<bool, Error> {
        Ok(active)
    }

    async fn publish_ack(&mut self, _: &Channel, ack: Ack) {
        let _ = self.0.send(Ok(ack));
    }

    async fn publish_nack(&mut self, _: &Channel, _: Nack) {
        self.fail(Failure::down("RabbitMQ did not take the message: a queue is full or down"));
    }

    /// A message that no queue took. Its acknowledgement follows, and means nothing.
    async fn publish_return(&mut self, _: &Channel, back: Return, _: BasicProperties, _: Vec<u8>) {
        let (exchange, key) = (back.exchange(), back.routing_key());
        self.fail(Failure::down(format!("no queue is bound to exchange {exchange:?} for {key:?}")));
    }
}
