use std::sync::Arc;

use async_trait::async_trait;
use grabd_ledger::dialect::{Connector, Migrations, Session};
use grabd_ledger::op::{Op, Rows};
use grabd_ledger::{Error, Result};

use super::{Call, Fate, Wire};
use crate::database::MemoryDatabase;

pub struct WiredDatabase {
    pub database: MemoryDatabase,
    pub wire: Arc<Wire>,
    /// As SQLite is: the node may take itself for the only writer.
    pub embedded: bool,
}

fn broken() -> Error {
    Error::Unavailable("the connection broke".into())
}

#[async_trait]
impl Connector for WiredDatabase {
    async fn connect(&self) -> Result<Box<dyn Session>> {
        self.wire.travel(0).await;
        if self.wire.is_cut() {
            return Err(broken());
        }
        let end = FarEnd { session: Some(self.database.connect().await?), wire: self.wire.clone() };
        Ok(Box::new(NearEnd(Some(end))))
    }

    fn migrations(&self) -> Migrations {
        self.database.migrations()
    }

    fn describe(&self) -> String {
        self.database.describe()
    }

    fn is_embedded(&self) -> bool {
        self.embedded
    }
}

struct NearEnd(Option<FarEnd>);

/// The server's end of a connection, which keeps its locks until word of a close gets through.
struct FarEnd {
    session: Option<Box<dyn Session>>,
    wire: Arc<Wire>,
}

impl Drop for FarEnd {
    fn drop(&mut self) {
        let (session, wire) = (self.session.take(), self.wire.clone());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                wire.travel(0).await;
                drop(session);
            });
        }
    }
}

#[async_trait]
impl Session for NearEnd {
    async fn run(&mut self, ops: Arc<[Op]>) -> Result<Vec<Rows>> {
        let mut end = self.0.take().ok_or_else(broken)?;
        let wire = end.wire.clone();
        let call = ops.iter().find_map(|op| match op {
            Op::Lock { .. } => Some(Call::Lock),
            Op::BeginSnapshot => Some(Call::Other),
            // A heartbeat, or a rehearsal of writes.
            Op::Put { .. } if matches!(ops[0], Op::Begin) => Some(Call::Heartbeat),
            Op::Commit => Some(Call::Commit),
            Op::Rollback => Some(Call::Rollback),
            _ => None,
        });
        let fate = wire.fate(call.unwrap_or(Call::Other));
        let (there, back) = fate.delays_ms();
        if fate == Fate::Lost {
            wire.travel(0).await;
            return Err(broken());
        }
        // A task of its own, because what was sent runs whether or not the sender waits.
        let sent = tokio::spawn(async move {
            end.wire.travel(there).await;
            let answer = end.session.as_mut().ok_or_else(broken)?.run(ops).await?;
            Ok((end, answer))
        });
        if matches!(fate, Fate::Late(_)) {
            return Err(broken());
        }
        let result = sent.await.map_err(|_| broken())?;
        wire.travel(back).await;
        if fate == Fate::ReplyLost {
            return Err(broken());
        }
        result.map(|(end, answer)| {
            self.0 = Some(end);
            answer
        })
    }
}
