//! The console and the worker's page.

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::HeaderMap;
use serde_json::json;

use crate::console::files;
use crate::http::extract::{Caller, Staff};
use crate::http::problem::Problem;
use crate::http::reply::{self, Reply};

pub async fn console_page(headers: HeaderMap) -> Reply {
    files::serve("console/index.html", &headers)
}

pub async fn worker_page(headers: HeaderMap) -> Reply {
    files::serve("worker/index.html", &headers)
}

pub async fn file(name: Result<Path<String>, PathRejection>, headers: HeaderMap) -> Reply {
    files::serve(&name.map_err(|_| Problem::not_found("route"))?, &headers)
}

/// Tells the console which of the two keys it has, so that it offers only what will be allowed.
pub async fn session(_: Staff, caller: Caller) -> Reply {
    reply::ok(&json!({"may_change": matches!(caller, Caller::Platform)}))
}
