//! Request bodies: bounded in size, time and memory, and read as JSON whatever they claim to be.

use std::fmt;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use serde::de::{DeserializeOwned, Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::error::Category;

use super::App;
use super::problem::{Code, Problem};
use crate::admission::memory::Full;

/// The most that the platform may send.
pub const LARGE: usize = 4 << 20;
/// The most for a grab, and for anything else that a worker may send.
pub const SMALL: usize = 64 << 10;
/// How many times over a body is held on its way to the ledger: as sent, parsed, as rows, in the
/// database's driver, and in the reply.
const COPIES: usize = 8;
/// What each item of a list takes once it is parsed, however short it was written.
const ITEM_BYTES: usize = 48;

/// Reads a whole body. `hold` is asked for all the memory that it will need, as soon as its declared
/// length or its bytes show how much that is.
pub async fn read<B>(
    app: &App,
    mut body: B,
    limit: usize,
    mut hold: impl FnMut(usize) -> Result<(), Full>,
) -> Result<Vec<u8>, Problem>
where
    B: Body<Data = Bytes> + Unpin,
{
    if body.is_end_stream() {
        return Ok(Vec::new());
    }
    let mut admit = |length: usize, items: usize| {
        if length > limit {
            let detail = format!("this request's body may be at most {} KiB", limit >> 10);
            return Err(Problem::new(Code::TooLarge, detail));
        }
        let bytes = COPIES * length + ITEM_BYTES * items;
        hold(bytes.min(app.admission.memory.largest_share()))
            .map_err(|full| app.admission.no_room(full).into())
    };
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    admit(declared, 0)?;
    let reading = async {
        let mut text = Vec::with_capacity(declared);
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| Problem::new(Code::Malformed, "the body was cut short"))?;
            // Copied, because even a frame of one byte keeps a whole read buffer alive.
            let data = frame.data_ref().map_or(&[][..], |data| data);
            admit(text.len() + data.len(), 0)?;
            text.extend_from_slice(data);
        }
        admit(text.len(), text.iter().filter(|byte| **byte == b',').count())?;
        Ok(text)
    };
    let time_limit = app.settings.limits.body_timeout;
    tokio::time::timeout(time_limit, reading).await.unwrap_or_else(|_| {
        app.metrics.refused("body_timeout");
        let detail = format!("the body did not arrive within {} ms", time_limit.as_millis());
        Err(Problem::new(Code::Malformed, detail))
    })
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
        if let Err(syntax) = serde_json::from_str::<IgnoredAny>(text) {
            return malformed(format!("the body is not JSON: {syntax}"));
        }
        let traced =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = traced.err().map(|error| error.path().to_string()).unwrap_or_default();
        let position = format!(" at line {} column {}", error.line(), error.column());
        let why = error.to_string();
        let why = why.trim_end_matches(&position);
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

/// Reads a list of at most `MOST` items. A longer one is only counted, since a short item such as
/// `{}` can take a hundred times its length once parsed.
pub fn at_most<'de, const MOST: usize, D, T>(input: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    struct Items<const MOST: usize, T>(Vec<T>);

    impl<'de, const MOST: usize, T: Deserialize<'de>> Visitor<'de> for Items<MOST, T> {
        type Value = Vec<T>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a sequence")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Vec<T>, A::Error> {
            while self.0.len() < MOST {
                let Some(item) = items.next_element()? else { return Ok(self.0) };
                self.0.push(item);
            }
            let mut count = MOST;
            while items.next_element::<IgnoredAny>()?.is_some() {
                count += 1;
            }
            if count > MOST {
                return Err(A::Error::custom(format!(
                    "may have at most {MOST} items, not {count}"
                )));
            }
            Ok(self.0)
        }
    }

    input.deserialize_seq(Items::<MOST, T>(Vec::new()))
}
