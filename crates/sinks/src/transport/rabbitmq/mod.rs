//! RabbitMQ: persistent, mandatory messages with publisher confirms. A delivery has a connection to
//! itself, so that it never waits for another pool's confirms.

mod link;
mod listener;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use amqprs::connection::OpenConnectionArguments;
use amqprs::tls::TlsAdaptor;
use async_trait::async_trait;
use grabd_core::PoolId;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use self::link::{Link, Target};
use super::{Transport, broker, tls};
use crate::failure::Failure;
use crate::message::Message;

/// How many links may await confirms between deliveries. Past it, no more are made.
const MOST_STALLED: usize = 64;
/// How long an unused link is kept.
const IDLE: Duration = Duration::from_secs(60);
const HEARTBEAT_S: u16 = 15;
const NAME_BYTES: usize = 255;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    url: String,
    ca_file: Option<PathBuf>,
    username: Option<String>,
    password: Option<String>,
    exchange: Option<String>,
    routing_key: Option<String>,
    queue: Option<String>,
}

pub(super) struct RabbitMq {
    target: Target,
    /// The links that no delivery is using, with the last used at the end.
    resting: Mutex<Vec<Resting>>,
}

struct Resting {
    link: Link,
    /// The pool that used it last. While it awaits confirms, no other pool takes it.
    pool: PoolId,
    since: Instant,
}

/// A link that a delivery is using. It goes back even if the delivery times out, because a broker
/// under a disk or memory alarm reads nothing, not even a close. Heartbeats find a dead one.
struct InUse<'a> {
    link: Option<Link>,
    pool: &'a PoolId,
    resting: &'a Mutex<Vec<Resting>>,
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.link.take() {
            self.resting.lock().push(Resting {
                link,
                pool: self.pool.clone(),
                since: Instant::now(),
            });
        }
    }
}

impl RabbitMq {
    pub fn new(settings: Settings) -> Result<Self, String> {
        let Settings { url, ca_file, username, password, exchange, routing_key, queue } = settings;
        const FORM: &str = "`url` must be like amqp://user:password@host:5672/vhost, or amqps://";
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "amqp" | "amqps"));
        let url = url.filter(|url| url.query().or(url.fragment()).is_none()).ok_or(FORM)?;
        let (host, secure) = (url.host_str().ok_or(FORM)?, url.scheme() == "amqps");
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (username, password) = match (broker::credentials(username, password)?, url.username())
        {
            (Some(given), "") => given,
            (Some(_), _) => return Err("a user is given both in `url` and as `username`".into()),
            (None, "") => ("guest".into(), "guest".into()),
            (None, username) => (decoded(username), decoded(url.password().unwrap_or_default())),
        };
        let port = url.port().unwrap_or(if secure { 5671 } else { 5672 });
        let vhost =
            decoded(url.path().strip_prefix('/').filter(|it| !it.is_empty()).unwrap_or("/"));
        let mut server = OpenConnectionArguments::new(host, port, &username, &password);
        server.virtual_host(&vhost).connection_name("grabd").heartbeat(HEARTBEAT_S);
        let trust = Arc::new(tls::config(ca_file.as_deref(), secure)?);
        if secure {
            server.tls_adaptor(TlsAdaptor::new(trust.into(), host.trim_matches(['[', ']']).into()));
        }
        let exchange = exchange.unwrap_or("grabd".into());
        for (what, name) in [
            ("the vhost in `url`", Some(&vhost)),
            ("`exchange`", Some(&exchange)),
            ("`routing_key`", routing_key.as_ref()),
            ("`queue`", queue.as_ref()),
        ] {
            if name.is_some_and(|name| name.len() > NAME_BYTES) {
                return Err(format!("{what} may have at most {NAME_BYTES} bytes"));
            }
        }
        if queue.as_ref().is_some_and(|queue| queue.is_empty() || exchange.is_empty()) {
            return Err("`queue` and its `exchange` both need a name".into());
        }
        let target = Target { server, exchange, routing_key, queue };
        Ok(Self { target, resting: Mutex::default() })
    }

    /// The link on which this pool's last delivery stalled, or else any that is free.
    fn take_link(&self, pool: &PoolId) -> Result<Option<Link>, Failure> {
        let mut resting = self.resting.lock();
        resting.retain_mut(|it| {
            it.link.still_works() && (it.link.awaits_confirms() || it.since.elapsed() < IDLE)
        });
        let own = resting.iter().position(|it| it.link.awaits_confirms() && it.pool == *pool);
        match own.or_else(|| resting.iter().rposition(|it| !it.link.awaits_confirms())) {
            Some(index) => Ok(Some(resting.remove(index).link)),
            None if resting.len() < MOST_STALLED => Ok(None),
            None => Err(Failure::down("RabbitMQ has not confirmed other pools' messages")),
        }
    }
}

#[async_trait]
impl Transport for RabbitMq {
    async fn send(&self, messages: &[Message]) -> Result<(), Failure> {
        let Some(Message { pool, .. }) = messages.first() else { return Ok(()) };
        let link = match self.take_link(pool)? {
            Some(link) => link,
            None => self.target.connect().await?,
        };
        let mut in_use = InUse { link: None, pool, resting: &self.resting };
        let outcome = in_use.link.insert(link).publish(&self.target, messages).await;
        in_use.link.take_if(|_| outcome.is_err());
        outcome
    }
}
