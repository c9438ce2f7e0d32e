//! One connection to RabbitMQ, with one channel in confirm mode.

use std::collections::BTreeMap;

use amqprs::channel::{
    BasicPublishArguments, Channel, ConfirmSelectArguments, ExchangeDeclareArguments,
    QueueBindArguments, QueueDeclareArguments,
};
use amqprs::connection::{Connection, OpenConnectionArguments};
use amqprs::error::Error;
use amqprs::{BasicProperties, FieldTable};
use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::listener::{Answer, ChannelListener, ConnectionListener};
use crate::failure::Failure;
use crate::memory::Charge;
use crate::message::Message;

/// Where messages go.
pub(super) struct Target {
    pub server: OpenConnectionArguments,
    pub exchange: String,
    pub routing_key: Option<String>,
    pub queue: Option<String>,
}

pub(super) struct Link {
    channel: Channel,
    connection: Connection,
    /// The broker's answers: at most two for each message of one batch.
    answers: UnboundedReceiver<Answer>,
    /// How many messages were sent. The broker numbers a channel's messages from 1.
    published: u64,
    /// The messages that await a confirm, by number. Each keeps its charge, because the client may
    /// still have a copy of it to write.
    unconfirmed: BTreeMap<u64, Charge>,
}

impl Target {
    /// Connects, and declares the exchange and the queue if they are missing.
    pub async fn connect(&self) -> Result<Link, Failure> {
        // The broker turns a stranger away by closing the connection, without saying why.
        let connection = Connection::open(&self.server).await.map_err(|error| {
            Failure::down(format!("check the address, user, password and vhost: {error}"))
        })?;
        let (sender, mut answers) = unbounded_channel();
        connection.register_callback(ConnectionListener(sender.downgrade())).await?;
        let open = || open_channel(&connection, ChannelListener(sender.clone()));
        let declared = async {
            let mut channel = open().await?;
            // What exists is used as it is. Asking for what does not closes the channel.
            let mut exchange = ExchangeDeclareArguments::new(&self.exchange, "topic");
            if !self.exchange.is_empty()
                && channel.exchange_declare(exchange.clone().passive(true).finish()).await.is_err()
            {
                answers.recv().await;
                channel = open().await?;
                channel.exchange_declare(exchange.durable(true).finish()).await?;
            }
            if let Some(name) = &self.queue {
                let queue = QueueDeclareArguments::durable_client_named(name);
                if channel.queue_declare(queue.clone().passive(true).finish()).await.is_err() {
                    answers.recv().await;
                    channel = open().await?;
                    channel.queue_declare(queue).await?;
                }
                let key = self.routing_key.as_deref().unwrap_or("#");
                channel.queue_bind(QueueBindArguments::new(name, &self.exchange, key)).await?;
            }
            Ok::<_, Error>(channel)
        };
        match declared.await {
            Ok(channel) => Ok(Link {
                channel,
                connection,
                answers,
                published: 0,
                unconfirmed: BTreeMap::new(),
            }),
            Err(error) => Err(match answers.try_recv() {
                Ok(Err(told)) => Failure::down(told.why),
                _ => error.into(),
            }),
        }
    }
}

impl Link {
    /// Sends the messages, and waits for their confirms.
    pub async fn publish(&mut self, target: &Target, messages: &[Message]) -> Result<(), Failure> {
        // What is wrong with an earlier delivery's messages is no refusal of these.
        self.confirmed().await.map_err(|failure| Failure::down(failure.why))?;
        for message in messages {
            let key = target.routing_key.as_deref().unwrap_or(message.kind.as_str());
            let to = BasicPublishArguments::new(&target.exchange, key).mandatory(true).finish();
            self.channel.basic_publish(properties(message), message.body.to_vec(), to).await?;
            self.published += 1;
            self.unconfirmed.insert(self.published, message.charge.clone());
        }
        self.confirmed().await
    }

    /// Takes in the answers that have come, and says whether the link still works.
    pub fn still_works(&mut self) -> bool {
        self.connection.is_open() && !matches!(self.confirmed().now_or_never(), Some(Err(_)))
    }

    pub fn awaits_confirms(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    async fn confirmed(&mut self) -> Result<(), Failure> {
        while !self.unconfirmed.is_empty() {
            let answer = tokio::select! {
                biased;
                answer = self.answers.recv() => answer,
                _ = self.connection.listen_network_io_failure() => None,
            };
            let ack =
                answer.ok_or_else(|| Failure::down("the connection to RabbitMQ was lost"))??;
            self.unconfirmed.remove(&ack.delivery_tag());
            if ack.mutiple() {
                self.unconfirmed = self.unconfirmed.split_off(&ack.delivery_tag());
            }
        }
        Ok(())
    }
}

async fn open_channel(
    connection: &Connection,
    listener: ChannelListener,
) -> Result<Channel, Error> {
    let channel = connection.open_channel(None).await?;
    channel.register_callback(listener).await?;
    channel.confirm_select(ConfirmSelectArguments::default()).await?;
    Ok(channel)
}

fn properties(message: &Message) -> BasicProperties {
    let mut headers = FieldTable::new();
    for (name, value) in message.headers() {
        headers.insert(name.try_into().expect("the names are constants, and short"), value.into());
    }
    BasicProperties::default()
        .with_content_type("application/json")
        .with_persistence(true)
        .with_message_id(&message.id)
        .with_message_type(message.kind.as_str())
        .with_timestamp(u64::try_from(message.at.0 / 1000).unwrap_or(0))
        .with_headers(headers)
        .finish()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::down(format!("RabbitMQ failed: {error}"))
    }
}
