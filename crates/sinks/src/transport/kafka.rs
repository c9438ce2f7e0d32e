//! Kafka: one produce request at a time for each partition, acknowledged by all replicas in sync.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use rskafka::BackoffConfig;
use rskafka::chrono::DateTime;
use rskafka::client::error::{Error, ProtocolError};
use rskafka::client::partition::{Compression, PartitionClient, UnknownTopicHandling};
use rskafka::client::{Client, ClientBuilder, Credentials, SaslConfig};
use rskafka::record::Record;
use rustls::ClientConfig;
use serde::Deserialize;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use super::broker::{self, Key};
use super::{Transport, tls};
use crate::failure::Failure;
use crate::message::Message;

/// How long connections are used. Making them again finds any new partitions.
const LIFETIME: Duration = Duration::from_secs(300);
/// The longest answer that is read. The longest honest one is a big cluster's list of topics.
const ANSWER_BYTES: usize = 32 << 20;
/// The client's own retries, which find a new leader. They are brief, as the sink waits out outages.
const RETRIES: BackoffConfig = BackoffConfig {
    init_backoff: Duration::from_millis(50),
    max_backoff: Duration::from_millis(100),
    base: 2.0,
    deadline: Some(Duration::from_millis(200)),
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The bootstrap servers.
    url: String,
    topic: String,
    #[serde(default)]
    key: Key,
    #[serde(default)]
    tls: bool,
    ca_file: Option<PathBuf>,
    username: Option<String>,
    password: Option<String>,
    sasl: Option<Sasl>,
}

#[derive(Clone, Copy, Deserialize)]
enum Sasl {
    #[serde(rename = "plain", alias = "PLAIN")]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
}

pub(super) struct Kafka {
    servers: Vec<String>,
    tls: Option<Arc<ClientConfig>>,
    sasl: Option<SaslConfig>,
    topic: String,
    key: Key,
    /// The newest link. All pools share it, since it has a connection for each partition.
    link: Mutex<Option<Arc<Link>>>,
    /// Held while a link is made, so that one is made at a time.
    connecting: tokio::sync::Mutex<()>,
}

/// The connections to the cluster.
struct Link {
    client: Client,
    partitions: Vec<Arc<Partition>>,
    count: NonZeroUsize,
    /// When its oldest connections were made.
    made: Instant,
}

#[derive(Default)]
struct Partition {
    client: OnceCell<PartitionClient>,
    /// Set by a delivery that failed or was dropped. The next link connects to it afresh.
    spoiled: CancellationToken,
}

impl Kafka {
    pub fn new(settings: Settings) -> Result<Self, String> {
        let credentials = broker::credentials(settings.username, settings.password)?;
        let sasl = match (settings.sasl, credentials.map(|it| Credentials::new(it.0, it.1))) {
            (None, None) => None,
            (Some(_), None) => return Err("`sasl` needs `username` and `password`".into()),
            (None | Some(Sasl::Plain), Some(it)) => Some(SaslConfig::Plain(it)),
            (Some(Sasl::ScramSha256), Some(it)) => Some(SaslConfig::ScramSha256(it)),
            (Some(Sasl::ScramSha512), Some(it)) => Some(SaslConfig::ScramSha512(it)),
        };
        Ok(Self {
            servers: broker::servers(&settings.url, "kafka", 9092)?,
            tls: tls::if_wanted(settings.ca_file.as_deref(), settings.tls)?,
            sasl,
            topic: broker::topic(settings.topic, "._-", 249)?,
            key: settings.key,
            link: Mutex::default(),
            connecting: Default::default(),
        })
    }

    /// A link on which none of these messages' partitions has failed. So a partition that is down
    /// makes only its own pools connect again.
    async fn link_for(&self, messages: &[Message]) -> Result<Arc<Link>, Failure> {
        let newest = || self.link.lock().clone();
        let is_young = |link: &Arc<Link>| link.made.elapsed() < LIFETIME;
        let serves = |link: &Arc<Link>| {
            let spread = self.key.spread(messages, link.count);
            spread.keys().all(|&index| !link.partitions[index].spoiled.is_cancelled())
        };
        // An old link will do while another delivery is replacing it.
        let will_do = |link: &Arc<Link>| is_young(link) || self.connecting.try_lock().is_err();
        if let Some(link) = newest().filter(serves).filter(will_do) {
            return Ok(link);
        }
        let _connecting = self.connecting.lock().await;
        let previous = newest().filter(is_young);
        if let Some(link) = previous.clone().filter(serves) {
            return Ok(link);
        }
        let mut link = self.connect().await?;
        if let Some(previous) = previous {
            link.made = previous.made;
            for (new, old) in link.partitions.iter_mut().zip(&previous.partitions) {
                if old.client.initialized() && !old.spoiled.is_cancelled() {
                    *new = old.clone();
                }
            }
        }
        Ok(self.link.lock().insert(link.into()).clone())
    }

    async fn connect(&self) -> Result<Link, Failure> {
        let mut builder = ClientBuilder::new(self.servers.clone())
            .client_id("grabd")
            .backoff_config(RETRIES)
            .max_message_size(ANSWER_BYTES);
        if let Some(tls) = &self.tls {
            builder = builder.tls_config(tls.clone());
        }
        if let Some(sasl) = &self.sasl {
            builder = builder.sasl_config(sasl.clone());
        }
        let client = builder.build().await?;
        let topic = client.list_topics().await?.into_iter().find(|it| it.name == self.topic);
        let Some(count) = topic.and_then(|topic| NonZeroUsize::new(topic.partitions.len())) else {
            let why = format!("topic {} does not exist, or this user may not see it", self.topic);
            return Err(Failure::down(why));
        };
        let partitions = (0..count.get()).map(|_| Arc::default()).collect();
        Ok(Link { client, partitions, count, made: Instant::now() })
    }

    async fn produce_all(&self, messages: &[Message]) -> Result<(), Failure> {
        let link = self.link_for(messages).await?;
        let spread = self.key.spread(messages, link.count);
        let mut requests = Vec::new();
        for (&index, messages) in &spread {
            requests.push(self.produce(&link, index, messages));
        }
        // Each runs to its end, since dropping one would spoil a partition that works.
        Ok(join_all(requests).await.into_iter().collect::<Result<(), _>>()?)
    }

    async fn produce(&self, link: &Link, index: usize, messages: &[&Message]) -> Result<(), Error> {
        let partition = &link.partitions[index];
        let spoil = partition.spoiled.clone().drop_guard();
        let connect =
            || link.client.partition_client(&self.topic, index as i32, UnknownTopicHandling::Error);
        let client = partition.client.get_or_try_init(connect).await?;
        for request in broker::requests(messages) {
            let records = request.iter().map(|message| self.record(message)).collect();
            client.produce(records, Compression::NoCompression).await?;
        }
        spoil.disarm();
        Ok(())
    }

    fn record(&self, message: &Message) -> Record {
        let headers = message.headers().map(|(name, value)| (name.into(), value.into()));
        // The time of sending. By the event's own, the topic's retention would drop a replay at once.
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Record {
            key: Some(self.key.of(message).into()),
            value: Some(message.body.to_vec()),
            headers: BTreeMap::from_iter(headers),
            timestamp: DateTime::from_timestamp_millis(now.as_millis() as i64).unwrap_or_default(),
        }
    }
}

#[async_trait]
impl Transport for Kafka {
    async fn send(&self, messages: &[Message]) -> Result<(), Failure> {
        // The client logs every try at every partition. The sink logs an outage once.
        self.produce_all(messages).with_subscriber(Dispatch::none()).await
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use ProtocolError::{InvalidRecord, MessageTooLarge, RecordListTooLarge};
        match error {
            Error::ServerError {
                protocol_error: code @ (InvalidRecord | MessageTooLarge | RecordListTooLarge),
                ..
            } => Self::refused(format!("Kafka answered {code}")),
            error => Self::caused_by("Kafka failed", &error),
        }
    }
}
