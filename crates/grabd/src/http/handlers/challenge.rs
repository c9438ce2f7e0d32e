//! `/v1/pools/{pool}/challenge`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, header};
use grabd_core::{PoolId, WorkerId};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::admission::captcha::Challenge;
use crate::http::App;
use crate::http::extract::{Caller, Path, Query};
use crate::http::problem::Problem;
use crate::http::reply::{self, Reply};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ForWhom {
    /// Required with the API key. A token's `sub` is the worker.
    #[param(value_type = Option<String>, example = "w1")]
    worker: Option<WorkerId>,
}

/// Get a captcha to solve ahead of a race
///
/// It is bound to the worker and the pool, lasts ten minutes, and is spent by the first grab that needs it.
#[utoipa::path(get, path = "/v1/pools/{pool}/challenge", tag = "claims", params(ForWhom),
    security(("api_key" = []), ("worker_token" = [])),
    responses((status = 200, description = "A new challenge", body = Challenge)))]
pub async fn get_challenge(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(pool): Path<PoolId>,
    Query(whom): Query<ForWhom>,
) -> Reply {
    let worker = caller
        .acting_for(whom.worker)?
        .ok_or_else(|| Problem::invalid("worker", "is required with the API key"))?;
    let mut response = reply::ok(&app.admission.captcha.challenge(&pool, &worker))?;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}
