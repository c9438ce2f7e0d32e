//! The other nodes, and which node owns each pool.
//!
//! Ownership is a hint that saves work, and no promise rests on it. Each node ranks itself and the
//! nodes that it has a working link to, by a hash of the pool and the node. Two nodes that both
//! believe they own a pool are slow for a moment, and never wrong.
//!
//! | File | Job |
//! |---|---|
//! | `roster` | Reads the table of nodes, and starts a link to each |
//! | `link`, `replies` | Forward this node's commands, and take back those that are not decided |
//! | `host` | Serves another node's link |
//! | `messages` | What travels |
//! | `view` | What operators are shown |

mod host;
mod link;
mod messages;
mod replies;
mod roster;
mod view;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::Sink;
use futures_util::stream::BoxStream;
use grabd_core::{PoolId, Time};
use grabd_ledger::Contact;
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub(crate) use self::host::Guest;
use self::link::Peer;
use self::messages::{Pulse, SILENCE, Standing};
pub(crate) use self::roster::start;
pub use self::view::{Link, NodeView};
use crate::gate_client::Backlog;
use crate::node::Node;
use crate::{Engine, presence};

/// How long a stopping node waits for its row to be removed.
const LEAVING: Duration = Duration::from_secs(1);

/// How a node reaches others. It must prove each end of a link to the other, by their contacts.
#[async_trait]
pub trait Network: Send + Sync {
    /// This node's own.
    fn contact(&self) -> Contact;

    /// Opens a link from this node to another, whose end goes to [`Engine::serve_peer`]. `now` is the
    /// ledger's time. An error is for the operator.
    async fn dial(
        &self,
        from: u64,
        to: u64,
        now: Time,
        contact: &Contact,
    ) -> Result<Channel, String>;
}

/// One end of a link. It carries whole messages, in order, until it breaks.
pub struct Channel {
    pub outgoing: Pin<Box<dyn Sink<Vec<u8>, Error = ()> + Send>>,
    pub incoming: BoxStream<'static, Vec<u8>>,
}

pub(crate) struct Peers {
    network: Option<Arc<dyn Network>>,
    /// The other running nodes, by id.
    others: RwLock<BTreeMap<u64, Arc<Peer>>>,
    /// Asks for the table of nodes to be read now.
    read_now: Notify,
    /// Told of each reading of it.
    readings: Notify,
    /// Counts the times that a node has dropped out.
    dropouts: AtomicU64,
    /// Says how this node is doing, in words that only the program above reads.
    reporter: OnceLock<Box<dyn Fn() -> Option<String> + Send + Sync>>,
    /// This node has been told to stop.
    pub leaving: CancellationToken,
    /// Its row has been removed.
    pub left: CancellationToken,
}

impl Peers {
    pub fn new(network: Option<Arc<dyn Network>>) -> Self {
        let (others, read_now, readings, dropouts, reporter, leaving, left) = Default::default();
        Self { network, others, read_now, readings, dropouts, reporter, leaving, left }
    }

    pub fn contact(&self) -> Option<Contact> {
        self.network.as_ref().map(|network| network.contact())
    }

    /// Forgets the other nodes, since the table that listed them may not be this ledger's any more.
    pub fn start_over(&self) {
        std::mem::take(&mut *self.others.write()).values().for_each(|peer| peer.gone.cancel());
    }

    /// What waits in the queues that other nodes tend.
    pub fn backlogs(&self) -> Vec<Backlog> {
        self.others.read().values().filter_map(|peer| peer.serving()?.gate).collect()
    }
}

impl Node {
    /// The pool's owner, if that is another node.
    pub fn owner(&self, pool: &PoolId) -> Option<Arc<Peer>> {
        self.first_for(pool.as_str(), |_| true)
    }

    pub fn owns(&self, pool: &PoolId) -> bool {
        self.owner(pool).is_none()
    }

    /// Whether this node owns the pool, or would if its owner dropped out.
    pub fn owns_or_is_next(&self, pool: &PoolId) -> bool {
        let (others, rank) = (self.peers.others.read(), ranking(pool.as_str()));
        let is_ahead = |peer: &&Arc<Peer>| {
            rank(peer.id) > rank(self.identity.node) && peer.serving().is_some()
        };
        others.values().filter(is_ahead).count() <= 1
    }

    /// Whether the pool's keys in Redis are this node's to tend. An owner that cannot use Redis
    /// leaves that to the next node.
    pub fn tends(&self, pool: &PoolId) -> bool {
        self.first_for(pool.as_str(), |pulse| pulse.gate.is_some()).is_none()
    }

    /// Whether the background work that belongs to no pool is this node's.
    pub fn does_chores(&self) -> bool {
        self.first_for("", |_| true).is_none()
    }

    /// The serving node that ranks first for a key, unless this one does.
    fn first_for(&self, key: &str, is_fit: fn(&Pulse) -> bool) -> Option<Arc<Peer>> {
        let others = self.peers.others.read();
        if others.is_empty() {
            return None;
        }
        let rank = ranking(key);
        let fit = others.values().filter(|peer| peer.serving().as_ref().is_some_and(is_fit));
        let first = fit.max_by_key(|peer| rank(peer.id))?;
        let outranks = rank(first.id) > rank(self.identity.node);
        (outranks || self.standing() != Standing::Serving).then(|| first.clone())
    }

    fn standing(&self) -> Standing {
        if !self.lanes.any(|health| health.is_up() && health.silence() <= SILENCE) {
            Standing::CutOff
        } else if self.peers.leaving.is_cancelled() {
            Standing::Leaving
        } else {
            Standing::Serving
        }
    }
}

/// Rendezvous hashing: when a node comes or goes, only its own pools change hands.
fn ranking(key: &str) -> impl Fn(u64) -> u64 + use<> {
    let digest = Sha256::digest(key);
    let hash = u64::from_be_bytes(std::array::from_fn(|index| digest[index]));
    // Both are random already. The product's halves are folded so that every bit counts.
    move |node| {
        let product = u128::from(hash ^ node) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    }
}

impl Engine {
    /// This node's id, which is new at each start.
    pub fn id(&self) -> u64 {
        self.node.identity.node
    }

    /// Tells the other nodes to stop forwarding to this one, and takes it off their table. It goes
    /// on answering what they have sent.
    pub async fn leave(&self) {
        let peers = &self.node.peers;
        if !peers.leaving.is_cancelled() {
            peers.leaving.cancel();
            let _ = timeout(LEAVING, peers.left.cancelled()).await;
            // By now the other nodes know who is next, and would not send it back.
            let _ = timeout(2 * LEAVING, presence::hand_over(&self.node)).await;
        }
    }

    /// Grows whenever a node drops out, and so may have left work behind.
    pub fn dropouts(&self) -> u64 {
        self.node.peers.dropouts.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn pools_are_spread_evenly_and_only_a_departed_nodes_pools_move() {
        let nodes: [u64; 8] = StdRng::seed_from_u64(1).random();
        let owner = |pool: usize, among: usize| {
            let rank = ranking(&format!("pool-{pool}"));
            (0..among).max_by_key(|index| rank(nodes[*index])).unwrap()
        };
        let mut shares = [0; 8];
        for pool in 0..8000 {
            shares[owner(pool, 8)] += 1;
            assert!(owner(pool, 8) == 7 || owner(pool, 8) == owner(pool, 7));
        }
        assert!(shares.iter().all(|share| (850..1150).contains(share)), "{shares:?}");
    }
}
