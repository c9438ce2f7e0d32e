//! The databases. A new one implements these two traits, and passes the conformance suite.

mod mysql;
mod postgres;
mod sql;
pub(crate) mod sqlite;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use crate::op::{Op, Rows};
use crate::{Database, Error, Result};

/// How long a transaction waits for a lock.
const LOCK_WAIT_S: u32 = 2;
/// How long the server lets a transaction sit idle, so that a frozen node gives up its locks.
const IDLE_TRANSACTION_S: u32 = 5;

#[async_trait]
pub trait Connector: Send + Sync {
    async fn connect(&self) -> Result<Box<dyn Session>>;

    fn migrations(&self) -> Migrations;

    /// What and where it is, with no secret.
    fn describe(&self) -> String;

    /// Whether only this process writes to it, one transaction at a time.
    fn is_embedded(&self) -> bool {
        false
    }
}

/// One connection. Dropping it rolls back its transaction.
#[async_trait]
pub trait Session: Send {
    /// Runs the ops in order and gives each one's rows. Nothing after an error takes effect.
    async fn run(&mut self, ops: Arc<[Op]>) -> Result<Vec<Rows>>;
}

/// How a dialect's schema is migrated.
pub struct Migrations {
    /// Statements that keep other nodes from migrating, until their connection closes.
    pub lock: Option<&'static str>,
    /// Statements that make a step give up soon on a lock that it cannot have.
    pub short_wait: Option<&'static str>,
    /// One for each version of the schema.
    pub files: Vec<&'static str>,
}

/// A dialect's migrations, oldest first.
macro_rules! migration_files {
    ($dialect:literal) => {{
        let files: [_; $crate::SCHEMA_VERSION] = [
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/migrations/",
                $dialect,
                "/0001_ledger.sql"
            )),
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/migrations/",
                $dialect,
                "/0002_formats.sql"
            )),
        ];
        files.into()
    }};
}
use migration_files;

pub fn connector(database: &Database) -> Result<Arc<dyn Connector>> {
    match database {
        Database::Sqlite(path) => Ok(Arc::new(sqlite::Sqlite::new(path))),
        Database::Url(url) => from_url(url),
    }
}

/// The server that a URL names. No error quotes the URL, which may hold a password.
fn from_url(text: &str) -> Result<Arc<dyn Connector>> {
    let text = text.trim();
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).map_err(|why| {
        bad_url(format!("{why} (in a password, write # as %23, / as %2F and ? as %3F)"))
    })?;
    match url.scheme() {
        "postgres" | "postgresql" => Ok(Arc::new(postgres::Postgres::new(url)?)),
        "mysql" | "mariadb" => Ok(Arc::new(mysql::MySql::new(url)?)),
        _ => Err(bad_url("it must begin with postgres:// or mysql://")),
    }
}

fn bad_url(why: impl std::fmt::Display) -> Error {
    Error::Setup(format!("the database URL is not usable: {why}"))
}

/// Removes a query parameter that goes by any of these names, and gives its value.
fn take_parameter(url: &mut Url, names: &[&str]) -> Option<String> {
    let (taken, kept): (Vec<_>, Vec<_>) = url
        .query()?
        .split('&')
        .partition(|pair| pair.split_once('=').is_some_and(|(name, _)| names.contains(&name)));
    let value = url::form_urlencoded::parse(taken.last()?.as_bytes()).next()?.1.into_owned();
    let kept = kept.join("&");
    url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
    Some(value)
}

fn address(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}{}", url.host_str().unwrap_or_default(), url.path())
}
