//! Which server of a Cluster has each slot.
//!
//! A slot's server is found with a read that any server can answer or redirect. A command is never
//! sent on a guess, so a dead or frozen server fails only the pools that it has.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::future::select_ok;
use parking_lot::Mutex;
use redis::RedisError;
use tokio::time::timeout;

use super::connections::Connections;
use crate::error::pool_scope;
use crate::keys::slot;
use crate::target::Address;
use crate::{Error, Result, Scope};

/// How long one server has to say where a slot is, before all are asked.
const HEAD_START: Duration = Duration::from_millis(100);

pub(super) struct Routes {
    seeds: Vec<Address>,
    state: Mutex<State>,
}

struct State {
    slots: HashMap<u16, Address>,
    /// Servers whose last command failed. Their slots may have gone to a replica since.
    doubted: HashSet<Address>,
    /// The server that last said where a slot is, and that is asked first.
    guide: Address,
}

impl Routes {
    pub fn new(seeds: Vec<Address>) -> Self {
        let guide = seeds[0].clone();
        let state = State { slots: HashMap::default(), doubted: HashSet::default(), guide };
        Self { seeds, state: Mutex::new(state) }
    }

    pub fn last_known(&self, key: &str) -> Option<Address> {
        self.state.lock().slots.get(&slot(key)).cloned()
    }

    pub fn learn(&self, key: &str, server: &Address) {
        self.state.lock().slots.insert(slot(key), server.clone());
    }

    pub fn doubt(&self, server: &Address) {
        self.state.lock().doubted.insert(server.clone());
    }

    pub fn trust(&self, server: &Address) {
        self.state.lock().doubted.remove(server);
    }

    pub async fn locate(&self, key: &str, connections: &Connections) -> Result<Address> {
        let guide = {
            let state = self.state.lock();
            match state.slots.get(&slot(key)) {
                Some(server) if !state.doubted.contains(server) => return Ok(server.clone()),
                _ => state.guide.clone(),
            }
        };
        let (guide, server) = match timeout(HEAD_START, ask(guide, key, connections)).await {
            Ok(Ok(found)) => found,
            _ => {
                let all = self.servers().into_iter().map(|it| Box::pin(ask(it, key, connections)));
                select_ok(all).await.map_err(|error| Error::new(Scope::All, error))?.0
            }
        };
        self.learn(key, &server);
        self.state.lock().guide = guide;
        Ok(server)
    }

    fn servers(&self) -> BTreeSet<Address> {
        let state = self.state.lock();
        let distinct: BTreeSet<_> = self.seeds.iter().chain(state.slots.values()).collect();
        distinct.into_iter().cloned().collect()
    }
}

/// Gives the server that was asked, and the one that it says has the key.
async fn ask(
    asked: Address,
    key: &str,
    connections: &Connections,
) -> Result<(Address, Address), RedisError> {
    let connection = connections.to(&asked);
    let read = async {
        redis::cmd("EXISTS").arg(key).exec_async(&mut connections.open(&connection).await?).await
    };
    let server = match read.await {
        Ok(()) => asked.clone(),
        // A slot that is half moved is still this server's, and one with no server is nobody else's.
        Err(error) if error.code() == Some("ASK") || pool_scope(&error).is_some() => asked.clone(),
        Err(error) => match redirection(&error, &asked) {
            Some(server) => server,
            None => {
                connections.discard(&connection);
                return Err(error);
            }
        },
    };
    Ok((asked, server))
}

/// The server that a MOVED or an ASK names. An empty host means the one that was asked.
pub(super) fn redirection(error: &RedisError, asked: &Address) -> Option<Address> {
    let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
    Some((if host.is_empty() { asked.0.clone() } else { host.into() }, port.parse().ok()?))
}
