//! The primary that the sentinels name.
//!
//! The redis crate looks it up, and checks its role. That runs in a task of its own, so that no
//! command waits for a slow sentinel.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{ConnectionAddr, RedisConnectionInfo, RedisResult, TlsMode};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::target::{Address, Target};
use crate::{Error, Result, Scope};

/// A deposed primary takes writes until a sentinel tells it otherwise, so we ask this often.
const EVERY: Duration = Duration::from_secs(1);
/// The least time between two lookups, however many commands fail.
const PAUSE: Duration = Duration::from_millis(100);

/// The last primary that was named, or why none ever was. `None` until the first lookup ends.
type Named = Option<Result<Address>>;

pub(super) struct Primary {
    lookup: Arc<Lookup>,
    /// Set when the first command starts the task. Dropping it ends the task.
    named: OnceLock<watch::Receiver<Named>>,
}

struct Lookup {
    target: Arc<Target>,
    name: String,
    /// The sentinels' own password.
    password: Option<String>,
    doubted: Notify,
}

impl Primary {
    pub fn new(target: Arc<Target>, name: String, password: Option<String>) -> Self {
        let lookup = Arc::new(Lookup { target, name, password, doubted: Notify::new() });
        Self { lookup, named: OnceLock::new() }
    }

    pub async fn address(&self) -> Result<Address> {
        let start = || {
            let (sender, receiver) = watch::channel(None);
            tokio::spawn(self.lookup.clone().run(sender));
            receiver
        };
        let mut named = self.named.get_or_init(start).clone();
        let named = named.wait_for(Option::is_some).await.ok().and_then(|named| named.clone());
        named.unwrap_or_else(|| Err(Error::new(Scope::All, "the sentinels are no longer asked")))
    }

    /// Asks the sentinels again at once, because a command has failed.
    pub fn doubt(&self) {
        self.lookup.doubted.notify_one();
    }
}

impl Lookup {
    async fn run(self: Arc<Self>, named: watch::Sender<Named>) {
        // One that answers is kept. Asked together, each would cost the primary a connection.
        let (seeds, mut turn, mut sentinel) = (&self.target.seeds, 0, None);
        while !named.is_closed() {
            for left in (0..seeds.len()).rev() {
                let error = match self.ask(&seeds[turn], &mut sentinel).await {
                    Ok(address) => {
                        named.send_replace(Some(Ok(address)));
                        break;
                    }
                    Err(error) => error,
                };
                (turn, sentinel) = ((turn + 1) % seeds.len(), None);
                // A lost sentinel is no reason to leave a primary that works.
                if left == 0 && !matches!(*named.borrow(), Some(Ok(_))) {
                    let why = format!("no sentinel names a primary for {:?}: {error}", self.name);
                    named.send_replace(Some(Err(Error::new(Scope::All, why))));
                }
            }
            sleep(PAUSE).await;
            let _ = timeout(EVERY - PAUSE, self.doubted.notified()).await;
        }
    }

    /// `client` keeps the connection to the sentinel from one lookup to the next.
    async fn ask(&self, address: &Address, client: &mut Option<Sentinel>) -> RedisResult<Address> {
        let sentinel = match client {
            Some(sentinel) => sentinel,
            None => {
                let login = self.password.iter();
                let login =
                    login.fold(RedisConnectionInfo::default(), |it, pw| it.set_password(pw));
                client.insert(Sentinel::build(vec![self.target.connection(address, login)?])?)
            }
        };
        let mut server = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(self.target.login.clone());
        if self.target.tls {
            server = server.set_tls_mode(TlsMode::Secure);
        }
        let primary = sentinel.async_master_for(&self.name, Some(&server)).await?;
        match primary.get_connection_info().addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                Ok((host.clone(), *port))
            }
            _ => unreachable!("a sentinel names a host and a port"),
        }
    }
}
