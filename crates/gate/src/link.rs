//! Gets a command to the server that has a pool's keys.
//!
//! The redis crate's cluster client resends a command whose answer was lost. A refusal from the
//! second copy could then be overtaken by the first, so we route by ourselves, and resend only when
//! a server has said that it did not run the command.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, RedisConnectionInfo, RedisError,
    RedisResult, Value,
};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};

use crate::target::{Address, Target, Topology};
use crate::{Error, Result};

/// Short enough that grabs reach the direct path within a second of Redis going quiet.
const TIMEOUT: Duration = Duration::from_millis(750);
const MAX_HOPS: usize = 8;
/// A deposed primary takes writes until a sentinel tells it otherwise, so we ask them too.
const SENTINEL_REFRESH: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    pub target: Target,
    connections: Mutex<HashMap<Address, Arc<OnceCell<MultiplexedConnection>>>>,
    /// Cluster: where each hash tag was last redirected to.
    routes: Mutex<HashMap<String, Address>>,
    /// Sentinel: the primary, and when a sentinel named it.
    primary: Mutex<Option<(Address, Instant)>>,
    /// The seed to try, which moves on when one fails.
    seed: AtomicUsize,
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        Self(error.to_string())
    }
}

impl Link {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            connections: Mutex::default(),
            routes: Mutex::default(),
            primary: Mutex::default(),
            seed: 0.into(),
        }
    }

    /// `script` is the source to load if the command is an EVALSHA that the server does not know.
    pub async fn send(&self, tag: &str, command: &Cmd, script: Option<&str>) -> Result<Value> {
        let (seed, mut address) = (self.seed.load(Ordering::Relaxed), None);
        let error =
            match timeout(TIMEOUT, self.route(tag, command, script, seed, &mut address)).await {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) => error,
                Err(_) => Error(format!("no answer within {TIMEOUT:?}")),
            };
        // Whatever went wrong, the next command finds its server afresh.
        self.seed.store(seed.wrapping_add(1), Ordering::Relaxed);
        self.primary.lock().take();
        if let Some(address) = address {
            self.connections.lock().remove(&address);
            self.routes.lock().retain(|_, route| *route != address);
        }
        Err(error)
    }

    async fn route(
        &self,
        tag: &str,
        command: &Cmd,
        script: Option<&str>,
        seed: usize,
        tried: &mut Option<Address>,
    ) -> Result<Value> {
        let seed = &self.target.seeds[seed % self.target.seeds.len()];
        let mut address = match &self.target.topology {
            Topology::Single => seed.clone(),
            Topology::Cluster => self.routes.lock().get(tag).unwrap_or(seed).clone(),
            Topology::Sentinel { name, password } => {
                *tried = Some(seed.clone());
                self.primary(seed, name, password.as_deref()).await?
            }
        };
        let mut asking = false;
        for _ in 0..MAX_HOPS {
            *tried = Some(address.clone());
            let mut connection = self.connect(&address, || self.target.server(&address)).await?;
            let answer = if asking {
                let answers = redis::pipe()
                    .cmd("ASKING")
                    .add_command(command.clone())
                    .ignore_errors()
                    .query_async(&mut connection)
                    .await;
                answers.and_then(|(_, answer): (Value, Value)| answer.extract_error())
            } else {
                command.query_async(&mut connection).await
            };
            let error = match answer {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match (error.code(), error.redirect_node(), script) {
                (Some("NOSCRIPT"), _, Some(source)) => {
                    redis::cmd("SCRIPT")
                        .arg("LOAD")
                        .arg(source)
                        .exec_async(&mut connection)
                        .await?;
                }
                (Some("TRYAGAIN"), ..) => {
                    sleep(Duration::from_millis(20)).await;
                }
                (Some(code), Some((node, _)), _) if self.target.topology == Topology::Cluster => {
                    let (host, port) =
                        node.rsplit_once(':').ok_or_else(|| Error(error.to_string()))?;
                    // An empty host means the one that we asked.
                    let host = if host.is_empty() { address.0 } else { host.into() };
                    address = (host, port.parse().map_err(|_| Error(error.to_string()))?);
                    asking = code == "ASK";
                    if !asking {
                        self.routes.lock().insert(tag.into(), address.clone());
                    }
                }
                (_, Some(_), _) => {
                    return Err(Error("this is a cluster: use redis+cluster://".into()));
                }
                _ => return Err(error.into()),
            }
        }
        Err(Error("the pool's keys are being moved".into()))
    }

    async fn primary(
        &self,
        sentinel: &Address,
        name: &str,
        password: Option<&str>,
    ) -> Result<Address> {
        if let Some((address, named)) = &mut *self.primary.lock() {
            if named.elapsed() < SENTINEL_REFRESH {
                return Ok(address.clone());
            }
            // One caller asks, and the others go on meanwhile.
            *named = Instant::now();
        }
        let login = password
            .into_iter()
            .fold(RedisConnectionInfo::default(), RedisConnectionInfo::set_password);
        let ask = async {
            let mut connection =
                self.connect(sentinel, || self.target.connection(sentinel, login)).await?;
            let mut command = redis::cmd("SENTINEL");
            let named: Option<Address> = command
                .arg("GET-MASTER-ADDR-BY-NAME")
                .arg(name)
                .query_async(&mut connection)
                .await?;
            named.ok_or_else(|| Error(format!("the sentinel knows no master named {name:?}")))
        };
        let answer = timeout(TIMEOUT / 3, ask)
            .await
            .unwrap_or(Err(Error("the sentinel did not answer".into())));
        let mut primary = self.primary.lock();
        match answer {
            Ok(address) => Ok(primary.insert((address, Instant::now())).0.clone()),
            // A lost sentinel is no reason to leave a primary that works.
            Err(error) => {
                self.connections.lock().remove(sentinel);
                self.seed.fetch_add(1, Ordering::Relaxed);
                primary.as_ref().map(|known| known.0.clone()).ok_or(error)
            }
        }
    }

    async fn connect(
        &self,
        address: &Address,
        settings: impl FnOnce() -> RedisResult<ConnectionInfo>,
    ) -> Result<MultiplexedConnection> {
        let cell = self.connections.lock().entry(address.clone()).or_default().clone();
        let open = || async {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(None)
                .set_response_timeout(None);
            Client::open(settings()?)?.get_multiplexed_async_connection_with_config(&config).await
        };
        Ok(cell.get_or_try_init(open).await?.clone())
    }
}
