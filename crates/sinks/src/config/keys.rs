//! Reads a table's keys into a type. A mistake is told by its key and not by its value, which may be
//! a secret that was written in the wrong place.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::{Table, Value};

/// Reads the keys that every sink has.
pub(super) fn read<T: DeserializeOwned>(table: Table) -> Result<T, String> {
    read_as(table, "sink")
}

/// Reads the variant of an enum that `tag` names. Serde's own `tag` attribute is not used, because
/// its errors do not say which key is wrong.
pub(super) fn read_tagged<T: DeserializeOwned>(tag: &str, table: Table) -> Result<T, String> {
    read_as(Table::from_iter([(tag.into(), table.into())]), &format!("{tag} sink"))
}

fn read_as<T: DeserializeOwned>(table: Table, what: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Table(table)).map_err(|error| {
        let key = error.path().iter().find_map(|segment| match segment {
            Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        // Only the tag is outside every key.
        explain(key.unwrap_or("type"), what, error.inner().message()).replace(char::is_control, " ")
    })
}

/// Puts serde's message in an operator's words.
fn explain(key: &str, what: &str, message: &str) -> String {
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    if let Some(missing) = message.strip_prefix("missing field ") {
        format!("{missing} is missing")
    } else if let Some(unknown) = found.strip_prefix("unknown field ") {
        format!("{unknown} is not a key of a {what}")
    } else if expected.is_empty() {
        format!("`{key}`: {message}")
    } else {
        let expected = match expected {
            "a string" | "path string" => "text, in quotes",
            "u32" | "u64" => "a whole number in its range",
            "a boolean" => "true or false",
            "a sequence" => "a list",
            other => other,
        };
        format!("`{key}` must be {expected}")
    }
}
