//! `/v1/pools/{pool}/workers`.

use std::sync::Arc;

use axum::extract::State;
use grabd_core::{Command, Outcome, PoolId, WorkerId};

use crate::http::App;
use crate::http::extract::{Json, Path, Platform, Staff};
use crate::http::front::Visit;
use crate::http::reply::{self, Reply, unexpected};
use crate::http::wire::worker::{Worker, WorkerInput};

/// Read a worker's standing
#[utoipa::path(get, path = "/v1/pools/{pool}/workers/{worker}", tag = "workers",
    responses((status = 200, description = "The worker", body = Worker)))]
pub async fn get_worker(
    State(app): State<Arc<App>>,
    _: Staff,
    Path(pool): Path<PoolId>,
    Path(worker): Path<WorkerId>,
) -> Reply {
    reply::ok(&Worker::new(&pool, &app.engine.worker(&pool, &worker).await?, app.engine.now()))
}

/// Set a worker's block and cap
#[utoipa::path(put, path = "/v1/pools/{pool}/workers/{worker}", tag = "workers", request_body = WorkerInput,
    responses((status = 200, description = "The worker", body = Worker)))]
pub async fn put_worker(
    State(app): State<Arc<App>>,
    _: Platform,
    visit: Visit,
    Path(pool): Path<PoolId>,
    Path(worker): Path<WorkerId>,
    Json(input): Json<WorkerInput>,
) -> Reply {
    change(&app, &visit, &pool, Command::PatchWorker { worker, patch: input.into_replacement() })
        .await
}

/// Change a worker's block or cap
#[utoipa::path(method(patch, post), path = "/v1/pools/{pool}/workers/{worker}", tag = "workers", request_body = WorkerInput,
    responses((status = 200, description = "The worker", body = Worker)))]
pub async fn patch_worker(
    State(app): State<Arc<App>>,
    _: Platform,
    visit: Visit,
    Path(pool): Path<PoolId>,
    Path(worker): Path<WorkerId>,
    Json(input): Json<WorkerInput>,
) -> Reply {
    change(&app, &visit, &pool, Command::PatchWorker { worker, patch: input.into_patch() }).await
}

async fn change(app: &App, visit: &Visit, pool: &PoolId, command: Command) -> Reply {
    let Outcome::Worker(worker) = app.execute(visit, pool, command).await? else {
        return unexpected();
    };
    reply::ok(&Worker::new(pool, &worker, app.engine.now()))
}
