//! The `[[sinks]]` tables of the config file, and what is checked of them at start-up.

mod keys;

use std::time::Duration;

use grabd_core::{EventKind, PoolId, limits};
use serde::Deserialize;
use toml::{Table, Value};

use crate::transport::{self, Transport};

const NAME_BYTES: usize = 64;

/// One table as it is written. It is not `Debug`, since it holds secrets.
#[derive(Deserialize)]
struct SinkTable {
    name: String,
    #[serde(rename = "type")]
    kind: Value,
    pools: Option<Vec<PoolId>>,
    types: Option<Vec<String>>,
    timeout_ms: Option<u64>,
    max_attempts: Option<u32>,
    /// The keys that depend on `type`: see [`transport::Settings`].
    #[serde(flatten)]
    others: Table,
}

/// Every sink of the config file, checked.
pub struct Config {
    pub(crate) sinks: Vec<SinkConfig>,
}

/// A sink's checked settings, and its transport, which has not connected yet.
pub(crate) struct SinkConfig {
    pub name: String,
    /// Its `type`.
    pub kind: String,
    pools: Option<foldhash::HashSet<PoolId>>,
    types: Vec<EventKind>,
    pub timeout: Duration,
    pub max_attempts: u32,
    pub transport: Box<dyn Transport>,
}

impl Config {
    /// Checks the file's `sinks` key. An error is one line for the operator, with no secret in it.
    pub fn new(section: Option<Value>) -> Result<Self, String> {
        const FORM: &str = "`sinks` must be tables that each begin with [[sinks]]";
        let Value::Array(tables) = section.unwrap_or(Value::Array(Vec::new())) else {
            return Err(FORM.into());
        };
        let mut sinks: Vec<SinkConfig> = Vec::new();
        for (number, table) in (1..).zip(tables) {
            let Value::Table(table) = table else { return Err(FORM.into()) };
            let name = table.get("name").and_then(Value::as_str);
            let name = name.map_or(format!("number {number}"), |name| format!("{name:?}"));
            let sink = SinkConfig::new(table).map_err(|why| format!("sink {name}: {why}"))?;
            if sinks.iter().any(|other| other.name == sink.name) {
                return Err(format!("two sinks are named {name}"));
            }
            sinks.push(sink);
        }
        Ok(Self { sinks })
    }

    pub fn names(&self) -> Vec<String> {
        self.sinks.iter().map(|sink| sink.name.clone()).collect()
    }
}

impl SinkConfig {
    fn new(table: Table) -> Result<Self, String> {
        let SinkTable { name, kind, pools, types, timeout_ms, max_attempts, others } =
            keys::read(table)?;
        // The name goes unescaped into a metric's label and a route.
        let fits = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if name.trim_matches('.').is_empty() || name.len() > NAME_BYTES || !name.chars().all(fits) {
            return Err(format!(
                "`name` must be 1 to {NAME_BYTES} bytes of letters, digits and -_."
            ));
        }
        limits::within("timeout_ms", timeout_ms, 100..=600_000)
            .and(limits::within("max_attempts", max_attempts, 1..=1_000_000))
            .map_err(|invalid| invalid.to_string())?;
        if pools.as_ref().is_some_and(Vec::is_empty) {
            return Err("`pools` is empty: leave it out to take every pool".into());
        }
        let kind = match kind {
            Value::String(kind) => kind,
            // `type = { kafka = {} }`, which is TOML's other way to write a choice.
            Value::Table(choice) if choice.len() == 1 => choice.keys().cloned().collect(),
            _ => return Err("`type` must be text, in quotes".into()),
        };
        Ok(Self {
            name,
            transport: keys::read_tagged::<transport::Settings>(&kind, others)?.open()?,
            kind,
            pools: pools.map(FromIterator::from_iter),
            types: types.map_or(Ok(EventKind::ALL.into()), |types| kinds(&types))?,
            timeout: Duration::from_millis(timeout_ms.unwrap_or(15_000)),
            max_attempts: max_attempts.unwrap_or(10),
        })
    }

    pub fn takes_pool(&self, pool: &PoolId) -> bool {
        self.pools.as_ref().is_none_or(|pools| pools.contains(pool))
    }

    pub fn takes(&self, kind: EventKind) -> bool {
        self.types.contains(&kind)
    }
}

/// The event types that `types` names. Each pattern is a type, or the start of some and `*`.
fn kinds(patterns: &[String]) -> Result<Vec<EventKind>, String> {
    if patterns.is_empty() {
        return Err("`types` is empty: leave it out to take every type".into());
    }
    let mut kinds = Vec::new();
    for pattern in patterns {
        let fits = |kind: &&EventKind| match pattern.strip_suffix('*') {
            Some(start) => kind.as_str().starts_with(start),
            None => kind.as_str() == pattern,
        };
        if !EventKind::ALL.iter().any(|kind| fits(&kind)) {
            let all: Vec<_> = EventKind::ALL.iter().map(|kind| kind.as_str()).collect();
            return Err(format!("`types` has {pattern:?}, which is none of {}", all.join(", ")));
        }
        kinds.extend(EventKind::ALL.iter().filter(fits));
    }
    Ok(kinds)
}
