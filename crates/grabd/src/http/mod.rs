//! The HTTP API. A request goes `server` → `front` → `router` → one of the `handlers`, which speaks `wire`.

pub mod body;
mod connection;
mod cors;
mod denial;
mod envelope;
pub mod extract;
pub mod front;
mod handlers;
mod language;
mod openapi;
pub mod problem;
pub mod reply;
mod router;
pub mod server;
pub mod wire;

use std::sync::Arc;

use grabd_core::{Claim, Command, Grab, Outcome, PoolId, Request};
use grabd_engine::Engine;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use self::front::Visit;
use self::problem::Problem;
use crate::admission::Admission;
use crate::feed::Feed;
use crate::settings::Settings;
use crate::sinks::Sinks;
use crate::telemetry::metrics::Metrics;
use crate::telemetry::traces::Tracer;

/// What handlers share.
pub struct App {
    pub settings: Settings,
    pub engine: Engine,
    pub admission: Admission,
    pub feed: Feed,
    pub sinks: Sinks,
    pub metrics: Arc<Metrics>,
    pub registry: Registry,
    pub tracer: Option<Tracer>,
    /// Cancelled when the node is told to stop. Whatever waits or streams must end then.
    pub stopping: CancellationToken,
}

impl App {
    pub async fn execute(
        &self,
        visit: &Visit,
        pool: &PoolId,
        command: Command,
    ) -> Result<Outcome, Problem> {
        self.engine
            .execute(pool, Request { command, cause: visit.cause() })
            .await
            .map_err(|error| Problem::in_pool(pool, error))
    }

    pub async fn grab(
        &self,
        visit: &Visit,
        pool: &PoolId,
        grab: Grab,
        early: bool,
    ) -> Result<Claim, Problem> {
        self.engine
            .grab(pool, grab, visit.cause(), early)
            .await
            .map_err(|error| Problem::in_pool(pool, error))
    }
}
