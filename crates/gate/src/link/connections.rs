//! One connection to each server, which all pools share.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use tokio::sync::OnceCell;

use crate::target::{Address, Target};

pub(super) struct Connections {
    target: Arc<Target>,
    current: Mutex<HashMap<Address, Arc<Connection>>>,
}

/// A connection to a server, which its first user opens.
pub(super) struct Connection {
    pub address: Address,
    opened: OnceCell<MultiplexedConnection>,
}

impl Connections {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target, current: Mutex::default() }
    }

    pub fn to(&self, address: &Address) -> Arc<Connection> {
        let new = || Arc::new(Connection { address: address.clone(), opened: OnceCell::new() });
        self.current.lock().entry(address.clone()).or_insert_with(new).clone()
    }

    /// It sets no timeouts, since the link has one for the whole call.
    pub async fn open(&self, connection: &Connection) -> RedisResult<MultiplexedConnection> {
        let connect = || async {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(None)
                .set_response_timeout(None);
            let client = Client::open(self.target.server(&connection.address)?)?;
            client.get_multiplexed_async_connection_with_config(&config).await
        };
        connection.opened.get_or_try_init(connect).await.cloned()
    }

    /// Stops using a connection that has failed. One that has already replaced it stays.
    pub fn discard(&self, failed: &Arc<Connection>) {
        self.current.lock().retain(|_, connection| !Arc::ptr_eq(connection, failed));
    }
}
