//! `/v1/pools`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use grabd_core::{Command, Outcome, PoolId};

use super::query::Pages;
use crate::http::App;
use crate::http::extract::{Json, Path, Platform, Query, Staff};
use crate::http::front::Visit;
use crate::http::reply::{self, Reply, unexpected};
use crate::http::wire::pool::{Pool, PoolInput, PoolList};

/// List pools
///
/// In the order of their ids.
#[utoipa::path(get, path = "/v1/pools", tag = "pools", params(Pages),
    responses((status = 200, description = "A page of pools", body = PoolList)))]
pub async fn list_pools(
    State(app): State<Arc<App>>,
    _: Staff,
    Query(pages): Query<Pages>,
) -> Reply {
    let paging = pages.paging()?;
    let _turn = app.admission.turn().await?;
    let page = app.engine.pools(&paging).await?;
    reply::ok(&PoolList { items: page.items.iter().map(Pool::new).collect(), next: page.next })
}

/// Read a pool
#[utoipa::path(get, path = "/v1/pools/{pool}", tag = "pools",
    responses((status = 200, description = "The pool", body = Pool)))]
pub async fn get_pool(State(app): State<Arc<App>>, _: Staff, Path(pool): Path<PoolId>) -> Reply {
    reply::ok(&Pool::new(&app.engine.pool(&pool).await?))
}

/// Create a pool, or replace its settings
#[utoipa::path(put, path = "/v1/pools/{pool}", tag = "pools", request_body = PoolInput,
    responses((status = 200, description = "Set", body = Pool), (status = 201, description = "Created", body = Pool)))]
pub async fn put_pool(
    State(app): State<Arc<App>>,
    _: Platform,
    visit: Visit,
    Path(pool): Path<PoolId>,
    Json(input): Json<PoolInput>,
) -> Reply {
    answer(app.execute(&visit, &pool, Command::PutPool(input.into_settings().into())).await?)
}

/// Change some of a pool's settings
#[utoipa::path(method(patch, post), path = "/v1/pools/{pool}", tag = "pools", request_body = PoolInput,
    responses((status = 200, description = "The pool", body = Pool)))]
pub async fn patch_pool(
    State(app): State<Arc<App>>,
    _: Platform,
    visit: Visit,
    Path(pool): Path<PoolId>,
    Json(input): Json<PoolInput>,
) -> Reply {
    answer(app.execute(&visit, &pool, Command::PatchPool(input.into_patch().into())).await?)
}

fn answer(outcome: Outcome) -> Reply {
    let Outcome::Pool { pool, created } = outcome else { return unexpected() };
    reply::json(if created { StatusCode::CREATED } else { StatusCode::OK }, &Pool::new(&pool))
}
