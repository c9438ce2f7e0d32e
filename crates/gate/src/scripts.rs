//! The gate on Redis: each call is one script over a pool's four keys.
//!
//! | Key | Type | Holds |
//! |---|---|---|
//! | `state` | hash | the position, and each [`Field`] |
//! | `seats` | sorted set | `order\nworker`, sorted so that an order's can be removed together |
//! | `reserved` | hash | an index of the queue, and its counts by order and by worker |
//! | `queue` | stream | the reservations' entries |

use std::sync::LazyLock;

use async_trait::async_trait;
use grabd_core::{ClaimId, OrderId, PoolId, Position, Time, WorkerId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use redis::{Cmd, FromRedisValue, Value};

use crate::link::Link;
use crate::target::Target;
use crate::{
    Answer, ClaimCall, Entry, Error, Field, Gate, Projection, Queue, REBUILD_TIMEOUT_MS, Reading,
    RebuildStep, Result, Values,
};

/// Braces in a pool's id must not change its hash tag.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

struct Script {
    source: &'static str,
    sha: String,
}

macro_rules! scripts {
    ($($name:ident = $($file:literal)+;)*) => {
        $(static $name: LazyLock<Script> = LazyLock::new(|| {
            let source = concat!($(include_str!(concat!("../lua/", $file))),+);
            Script { source, sha: redis::Script::new(source).get_hash().into() }
        });)*
    };
}

scripts! {
    CLAIM = "claim.lua";
    APPLY = "values.lua" "apply.lua";
    REBUILD = "values.lua" "rebuild.lua";
    QUEUE = "queue.lua";
    FIND = "find.lua";
    READ = "read.lua";
}

pub struct RedisGate {
    link: Link,
}

fn tag(pool: &PoolId) -> String {
    format!("grabd:{{{}}}", utf8_percent_encode(pool.as_str(), ESCAPED))
}

impl RedisGate {
    /// Connects lazily, so it fails only on a bad URL.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { link: Link::new(Target::parse(url)?) })
    }

    async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        pool: &PoolId,
        arguments: impl FnOnce(&mut Cmd),
    ) -> Result<T> {
        let tag = tag(pool);
        let mut command = redis::cmd("EVALSHA");
        command.arg(&script.sha).arg(4);
        for key in ["state", "seats", "reserved", "queue"] {
            command.arg(format!("{tag}:{key}"));
        }
        arguments(&mut command);
        parse(self.link.send(&tag, &command, Some(script.source)).await?)
    }
}

fn parse<T: FromRedisValue>(value: Value) -> Result<T> {
    T::from_redis_value(value).map_err(|_| Error("an answer from Redis has the wrong shape".into()))
}

/// A stream entry: its id, then its names and values.
type StreamEntry = (String, Vec<Vec<u8>>);

#[async_trait]
impl Gate for RedisGate {
    async fn claim(
        &self,
        pool: &PoolId,
        call: &ClaimCall,
    ) -> Result<(Option<Position>, Vec<Answer>)> {
        let arguments = |command: &mut Cmd| {
            command.arg(call.known).arg(call.now.0).arg(call.max_backlog);
            for attempt in &call.attempts {
                let Entry { claim, order, worker, body, .. } = &attempt.entry;
                command
                    .arg(claim.to_string())
                    .arg(order.as_str())
                    .arg(worker.as_str())
                    .arg(attempt.screened)
                    .arg(body);
            }
        };
        let mut values = self.run::<Vec<Value>>(&CLAIM, pool, arguments).await?.into_iter();
        let position = position(parse(values.next().unwrap_or(Value::Nil))?);
        let answer = |value| match value {
            Value::BulkString(word) => Ok(match &word[..] {
                b"reserved" => Answer::Reserved,
                b"taken" => Answer::Taken,
                b"at_capacity" => Answer::AtCapacity,
                b"backlog" => Answer::Backlog,
                _ => Answer::Ask,
            }),
            value => Ok(entry(parse(value)?).map_or(Answer::Ask, Answer::Pending)),
        };
        Ok((position, values.map(answer).collect::<Result<_>>()?))
    }

    async fn apply(&self, pool: &PoolId, projection: &Projection) -> Result<Option<Position>> {
        let arguments = |command: &mut Cmd| {
            command.arg(position_text(&projection.to));
            list(command, projection.from.iter().map(position_text).collect());
            values(command, &projection.values);
            command.arg(projection.settled_at);
            list(command, projection.settled.iter().map(ClaimId::to_string).collect());
        };
        self.run(&APPLY, pool, arguments).await.map(position)
    }

    async fn queue(
        &self,
        pool: &PoolId,
        after: Option<&str>,
        limit: usize,
        mend: bool,
    ) -> Result<Queue> {
        let arguments = |command: &mut Cmd| {
            command.arg(after.map_or("-".into(), |id| format!("({id}"))).arg(limit).arg(mend);
        };
        let (at, len, entries): (_, _, Vec<Value>) = self.run(&QUEUE, pool, arguments).await?;
        Ok(Queue { position: position(at), len, entries: self::entries(entries) })
    }

    async fn find(&self, pool: &PoolId, claim: ClaimId) -> Result<Option<Entry>> {
        let found = self.run(&FIND, pool, |command| _ = command.arg(claim.to_string())).await?;
        Ok(entries(found).into_iter().find(|entry| entry.claim == claim))
    }

    async fn rebuild(&self, pool: &PoolId, step: &RebuildStep) -> Result<bool> {
        let arguments = |command: &mut Cmd| {
            command.arg(step.token).arg(step.number).arg(step.now.0).arg(REBUILD_TIMEOUT_MS);
            values(command, &step.values);
            if let Some((position, floor)) = &step.finish {
                command.arg(position_text(position)).arg(floor);
            }
        };
        self.run(&REBUILD, pool, arguments).await
    }

    async fn read(&self, pool: &PoolId, keys: &Values, walk: Option<&str>) -> Result<Reading> {
        let arguments = |command: &mut Cmd| {
            command.arg(walk.unwrap_or_default());
            list(command, keys.fields.keys().map(Field::to_string).collect());
            command.arg(keys.seats.iter().map(seat).collect::<Vec<_>>());
        };
        type Walk = (String, Vec<(String, String)>);
        let (at, floor, fields, seats, (next, walked)): (_, _, Vec<_>, Vec<bool>, Walk) =
            self.run(&READ, pool, arguments).await?;
        let walked = walked
            .into_iter()
            .filter_map(|(field, value)| Some((Field::parse(&field)?, Some(value))));
        let values = Values {
            fields: keys.fields.keys().cloned().zip(fields).chain(walked).collect(),
            seats: keys
                .seats
                .iter()
                .zip(seats)
                .filter(|seat| seat.1)
                .map(|seat| seat.0.clone())
                .collect(),
            ..Values::default()
        };
        Ok(Reading { position: position(at), floor, values, next: (next != "0").then_some(next) })
    }

    async fn probe(&self, pool: &PoolId) -> Result<()> {
        let tag = tag(pool);
        let mut command = redis::cmd("SET");
        command.arg(format!("{tag}:probe")).arg(1).arg("PX").arg(1000);
        self.link.send(&tag, &command, None).await.map(drop)
    }

    async fn risky_eviction_policy(&self) -> Result<Option<String>> {
        // INFO, because managed services often refuse CONFIG.
        let info: String =
            parse(self.link.send("", redis::cmd("INFO").arg("memory"), None).await?)?;
        let policy = info.lines().find_map(|line| line.strip_prefix("maxmemory_policy:"));
        Ok(policy.filter(|policy| *policy != "noeviction").map(String::from))
    }

    fn describe(&self) -> String {
        self.link.target.describe()
    }
}

fn position_text(position: &Position) -> String {
    format!("{}:{}", position.seq, position.mark)
}

fn position(text: Option<String>) -> Option<Position> {
    let (seq, mark) = text.as_ref()?.split_once(':')?;
    Some(Position { seq: seq.parse().ok()?, mark: mark.parse().ok()? })
}

fn seat((order, worker): &(OrderId, WorkerId)) -> String {
    format!("{order}\n{worker}")
}

fn list(command: &mut Cmd, items: Vec<String>) {
    command.arg(items.len()).arg(items);
}

/// As `values.lua` reads them.
fn values(command: &mut Cmd, values: &Values) {
    let (mut set, mut deleted) = (Vec::new(), Vec::new());
    for (field, value) in &values.fields {
        match value {
            Some(value) => set.extend([field.to_string(), value.clone()]),
            None => deleted.push(field.to_string()),
        }
    }
    list(command, set);
    list(command, deleted);
    command.arg(values.seats.len() * 2);
    for member in &values.seats {
        command.arg("0").arg(seat(member));
    }
    list(command, values.forgotten.iter().map(OrderId::to_string).collect());
}

fn entries(values: Vec<Value>) -> Vec<Entry> {
    values.into_iter().filter_map(|value| entry(parse(value).ok()?)).collect()
}

fn entry((cursor, fields): StreamEntry) -> Option<Entry> {
    let text = |index: usize| fields.get(index * 2 + 1).map(|bytes| String::from_utf8_lossy(bytes));
    Some(Entry {
        claim: text(0)?.parse().ok()?,
        order: text(1)?.parse().ok()?,
        worker: text(2)?.parse().ok()?,
        at: Time(text(3).and_then(|at| at.parse().ok()).unwrap_or_default()),
        body: text(4).unwrap_or_default().into_owned(),
        cursor,
    })
}
