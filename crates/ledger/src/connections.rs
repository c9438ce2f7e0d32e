//! A small, bounded set of connections. One that failed, or was left inside a transaction, is
//! closed rather than reused, which also releases its locks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::dialect::{Connector, Session};
use crate::op::{Op, Rows};
use crate::{Error, Result};

const WAIT: Duration = Duration::from_secs(2);
const CONNECT: Duration = Duration::from_secs(3);
/// Longer than the servers' own lock timeout, so that a lock wait is not taken for an outage.
const ROUND_TRIP: Duration = Duration::from_secs(8);

pub struct Connections {
    connector: Arc<dyn Connector>,
    idle: Mutex<Vec<Box<dyn Session>>>,
    permits: Semaphore,
    size: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub in_use: usize,
    pub size: usize,
}

impl Connections {
    pub(crate) fn new(connector: Arc<dyn Connector>, size: usize) -> Self {
        Self { connector, idle: Mutex::default(), permits: Semaphore::new(size), size }
    }

    pub fn usage(&self) -> Usage {
        Usage { in_use: self.size - self.permits.available_permits(), size: self.size }
    }

    pub async fn lease(&self) -> Result<Lease<'_>> {
        let Ok(Ok(permit)) = timeout(WAIT, self.permits.acquire()).await else {
            return Err(Error::Busy("every database connection is in use".into()));
        };
        let session = self.idle.lock().pop();
        Ok(Lease {
            from: self,
            session,
            used: false,
            open: false,
            timeout: ROUND_TRIP,
            _permit: permit,
        })
    }

    /// Runs the ops on any connection, and gives each one's rows.
    pub async fn run(&self, ops: Vec<Op>) -> Result<Vec<Rows>> {
        self.lease().await?.run(ops).await
    }

    pub async fn run_one(&self, op: Op) -> Result<Rows> {
        Ok(self.run(vec![op]).await?.swap_remove(0))
    }

    /// Runs the ops as one transaction.
    pub async fn write(&self, ops: impl IntoIterator<Item = Op>) -> Result<()> {
        self.run([Op::Begin].into_iter().chain(ops).chain([Op::Commit]).collect()).await.map(drop)
    }
}

pub struct Lease<'a> {
    from: &'a Connections,
    /// Taken out while ops run, so that an error or a dropped future closes it.
    session: Option<Box<dyn Session>>,
    used: bool,
    /// Inside a transaction.
    open: bool,
    /// How long one round trip may take.
    pub timeout: Duration,
    _permit: SemaphorePermit<'a>,
}

impl Lease<'_> {
    /// Runs the ops in order, in one round trip where the database allows, up to the first error.
    pub async fn run(&mut self, ops: Vec<Op>) -> Result<Vec<Rows>> {
        let ops: Arc<[Op]> = ops.into();
        let first = !std::mem::replace(&mut self.used, true);
        match self.session.take() {
            Some(session) => match self.attempt(session, &ops).await {
                // The server may have closed it while it was idle, and the others with it.
                Ok(Err(Error::Unavailable(_)))
                    if first && !ops.iter().any(|op| matches!(op, Op::Commit)) =>
                {
                    self.from.idle.lock().clear();
                }
                result => return result?,
            },
            None if first => {}
            None => return Err(Error::Unavailable("the connection was lost".into())),
        }
        let session = timeout(CONNECT, self.from.connector.connect())
            .await
            .map_err(|_| silent(CONNECT))??;
        self.attempt(session, &ops).await?
    }

    /// The outer error is a timeout.
    async fn attempt(
        &mut self,
        mut session: Box<dyn Session>,
        ops: &Arc<[Op]>,
    ) -> Result<Result<Vec<Rows>>> {
        let result = timeout(self.timeout, session.run(ops.clone())).await.map_err(|_| {
            self.from.idle.lock().clear();
            silent(self.timeout)
        })?;
        if result.is_ok() {
            self.open = ops.iter().fold(self.open, |open, op| match op {
                Op::Begin | Op::BeginSnapshot => true,
                Op::Commit | Op::Rollback => false,
                _ => open,
            });
            self.session = Some(session);
        }
        Ok(result)
    }
}

fn silent(wait: Duration) -> Error {
    Error::Unavailable(format!("the database did not answer within {wait:?}"))
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.from.idle.lock().extend(self.session.take().filter(|_| !self.open));
    }
}
