//! Request bodies: bounded in size and time, and read as JSON whatever they claim to be.

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::App;
use super::problem::{Code, Problem};

/// The most that the platform may send.
pub const LARGE: usize = 4 << 20;
/// The most for a grab, and for anything else that a worker may send.
pub const SMALL: usize = 64 << 10;

pub async fn read<B>(app: &App, body: B, limit: usize) -> Result<Bytes, Problem>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync + 'static> + Unpin,
{
    if body.is_end_stream() {
        return Ok(Bytes::new());
    }
    let too_large = || {
        Problem::new(
            Code::TooLarge,
            format!("this request's body may be at most {} KiB", limit >> 10),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let time_limit = app.settings.limits.body_timeout;
    match tokio::time::timeout(time_limit, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Problem::new(Code::Malformed, "the body was cut short")),
        Err(_) => {
            app.metrics.refused("body_timeout");
            Err(Problem::new(
                Code::Malformed,
                format!("the body did not arrive within {} ms", time_limit.as_millis()),
            ))
        }
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let malformed = |detail| Problem::new(Code::Malformed, detail);
    let text = str::from_utf8(body)
        .map_err(|_| malformed("the body is not UTF-8: send it as UTF-8".into()))?;
    let text = text.trim_start_matches('\u{feff}');
    let text = match text.trim_ascii() {
        "" | "null" => "{}",
        // serde would take an array for a struct, field by field.
        trimmed if !trimmed.starts_with('{') => {
            return Err(malformed("the body must be a JSON object".into()));
        }
        _ => text,
    };
    // Tracking the path allocates for each key, so only a failure pays for it.
    serde_json::from_str(text).map_err(|error| {
        if let Err(syntax) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
            return malformed(format!("the body is not JSON: {syntax}"));
        }
        let traced =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = traced.err().map(|error| error.path().to_string()).unwrap_or_default();
        let place = format!(" at line {} column {}", error.line(), error.column());
        let why = error.to_string();
        let why = why.trim_end_matches(&place);
        // serde_json has no better words for a number where a name belongs.
        let wrong_kind = error.classify() == Category::Syntax && why == "expected value";
        invalid(&path, if wrong_kind { "must be one of the documented strings" } else { why })
    })
}

/// Names the field of a serde error, which for a missing or repeated one is in the message.
pub fn invalid(path: &str, why: &str) -> Problem {
    let path = path.trim_matches('.');
    let named =
        why.strip_prefix("missing field `").or_else(|| why.strip_prefix("duplicate field `"));
    match named.map(|name| name.trim_end_matches('`')) {
        Some(name) if path.is_empty() => Problem::invalid(name, why),
        Some(name) => Problem::invalid(format!("{path}.{name}"), why),
        None => Problem::invalid(path, why),
    }
}
