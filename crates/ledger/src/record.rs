//! The model's types as rows, and back.

use std::str::FromStr;
use std::sync::Arc;

use grabd_core::{
    Claim, ClaimId, Commit, Line, Order, OrderId, Pool, PoolId, Position, Return, Review, Revision,
    Skip, Time, Worker, WorkerId,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::op::{Row, Rows, Value};
use crate::schema::{self, Cells, Table};
use crate::{Error, FORMAT, Head, Result, format, row};

/// Something that is read from a row of one table.
pub trait Record: Sized {
    const TABLE: &'static Table;

    fn read(row: Cells) -> Result<Self>;

    fn decode(row: &[Value]) -> Result<Self> {
        Self::read(Self::TABLE.cells(row))
    }
}

pub fn all<T: Record>(rows: &Rows) -> Result<Vec<T>> {
    rows.iter().map(|row| T::decode(row)).collect()
}

/// The rows that can be read. It is for reads across pools, which one pool's damage must not fail.
pub fn readable<T: Record>(rows: &Rows) -> Vec<T> {
    let read = |row: &Row| T::decode(row).inspect_err(|error| warn_once(T::TABLE, error)).ok();
    rows.iter().filter_map(read).collect()
}

/// Logs that rows are being left out, once for each table, since some reads are polled.
fn warn_once(table: &Table, error: &Error) {
    static WARNED: parking_lot::Mutex<Vec<&str>> = parking_lot::Mutex::new(Vec::new());
    let mut warned = WARNED.lock();
    if !warned.contains(&table.name) {
        warned.push(table.name);
        tracing::warn!(table = table.name, %error, "a damaged row is being left out");
    }
}

pub fn first<T: Record>(rows: &Rows) -> Result<Option<T>> {
    rows.first().map(|row| T::decode(row)).transpose()
}

/// The answer to [`Op::Now`](crate::op::Op::Now).
pub fn now(rows: &Rows) -> Result<Time> {
    rows.first().and_then(|row| row.first()).unwrap_or(&Value::Null).int().map(Time)
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::Broken(format!("a row of the ledger is unreadable: {why}"))
}

impl Value {
    pub fn json(value: &impl Serialize) -> Self {
        Self::Text(serde_json::to_string(value).expect("the model has only string keys").into())
    }

    pub fn int(&self) -> Result<i64> {
        if let Self::Int(number) = self { Ok(*number) } else { Err(unreadable("not an integer")) }
    }

    pub fn count<T: TryFrom<i64>>(&self) -> Result<T> {
        self.int()?.try_into().map_err(|_| unreadable("a number is out of range"))
    }

    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(unreadable("not text")) }
    }

    pub fn claim_id(&self) -> Result<ClaimId> {
        if let Self::Uuid(id) = self { Ok(ClaimId(*id)) } else { Err(unreadable("not a UUID")) }
    }

    pub fn id<T: FromStr<Err: std::fmt::Display>>(&self) -> Result<T> {
        self.text()?.parse().map_err(unreadable)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.text()?).map_err(unreadable)
    }
}

pub fn pool_row(pool: &Pool) -> Row {
    pool_row_with(pool, Value::json(&pool.settings))
}

/// With a value in place of its settings, for a caller that has no need to encode them.
pub(crate) fn pool_row_with(pool: &Pool, settings: Value) -> Row {
    let (Position { seq, mark }, rev) = (pool.position, format::guarded_rev(pool.rev));
    row![&pool.id, seq, mark, FORMAT, pool.at, rev, settings]
}

/// Any fault in the row is [`Error::PoolUnreadable`].
impl Record for Pool {
    const TABLE: &'static Table = &schema::POOLS;

    fn read(row: Cells) -> Result<Self> {
        let id: PoolId = row.get("pool").id()?;
        let read = || {
            let head = Head::read(row)?;
            head.check_format()?;
            Ok(Self {
                id: head.pool,
                position: head.position,
                at: Time(row.get("at").int()?),
                rev: row.get("rev").int()?.unsigned_abs(),
                settings: row.get("settings").parse()?,
            })
        };
        read().map_err(|error| match error {
            Error::Broken(why) => Error::PoolUnreadable { pool: id, why },
            error => error,
        })
    }
}

pub fn order_row(pool: &PoolId, order: &Order, now: Time) -> Row {
    order_row_with(pool, order, now, Value::json(&order.terms))
}

/// With a value in place of its terms, likewise.
pub(crate) fn order_row_with(pool: &PoolId, order: &Order, now: Time, terms: Value) -> Row {
    let state = &order.state;
    let (stage, due) = (state.stage().as_str(), order.due(now));
    let cell = order.terms.location.map(|location| location.cell());
    let used = state.held + state.retired;
    let body = Value::json(state);
    row![pool, &state.id, stage, state.born, state.slots, used, cell, due, now, body, terms]
}

impl Record for Order {
    const TABLE: &'static Table = &schema::ORDERS;

    fn read(row: Cells) -> Result<Self> {
        Ok(Self { state: row.get("body").parse()?, terms: row.get("terms").parse()? })
    }
}

pub(crate) fn revision_row(pool: &PoolId, order: &OrderId, rev: u64, revision: &Revision) -> Row {
    row![pool, order, rev, Value::json(revision)]
}

/// A revision, with the event that made it.
impl Record for (u64, Arc<Revision>) {
    const TABLE: &'static Table = &schema::REVISIONS;

    fn read(row: Cells) -> Result<Self> {
        Ok((row.get("rev").count()?, row.get("body").parse()?))
    }
}

/// What the names of a worker's further seats begin with. No id begins so, and a hash fits the column.
pub(crate) fn further_seats(worker: &WorkerId) -> String {
    format!("\u{1}{}:", hex::encode(&Sha256::digest(worker.as_str())[..20]))
}

pub fn claim_row(pool: &PoolId, claim: &Claim) -> Row {
    let Claim { id, order, worker, slot, hold_until, .. } = claim;
    let seated = claim.status.is_seated().then(|| match claim.seat {
        0 => worker.text(),
        seat => format!("{}{seat}", further_seats(worker)).into(),
    });
    let sign = |line| if line == Line::Draw { -1 } else { 1 };
    let in_line_since = claim.place.as_ref().map(|place| sign(place.line) * place.since as i64);
    let (status, body) = (claim.status.as_str(), Value::json(claim));
    row![pool, *id, order, worker, status, *slot, seated, in_line_since, *hold_until, body]
}

impl Record for Claim {
    const TABLE: &'static Table = &schema::CLAIMS;

    fn read(row: Cells) -> Result<Self> {
        row.get("body").parse()
    }
}

impl Record for Worker {
    const TABLE: &'static Table = &schema::WORKERS;

    fn read(row: Cells) -> Result<Self> {
        row.get("body").parse()
    }
}

impl Record for (Return, ClaimId) {
    const TABLE: &'static Table = &schema::RETURNS;

    fn read(row: Cells) -> Result<Self> {
        let (order, worker) = (row.get("order_id").id()?, row.get("worker").id()?);
        let key = row.get("grab_key").text()?.into();
        Ok((Return { order, worker, key }, row.get("claim").claim_id()?))
    }
}

impl Record for Skip {
    const TABLE: &'static Table = &schema::SKIPS;

    fn read(row: Cells) -> Result<Self> {
        let (worker, order) = (row.get("worker").id()?, row.get("order_id").id()?);
        Ok(Self { since: row.get("since").count()?, worker, order })
    }
}

/// What stands for the worker in a review of orders. No id is like it.
const OF_ORDERS: &str = "\u{1}";

pub fn review_row(pool: &PoolId, review: &Review) -> Row {
    let nobody = if review.of_orders { OF_ORDERS } else { "" };
    row![pool, review.worker.as_ref().map_or(nobody, WorkerId::as_str), review.after, review.due]
}

impl Record for Review {
    const TABLE: &'static Table = &schema::REVIEWS;

    fn read(row: Cells) -> Result<Self> {
        let (due, after) = (Time(row.get("due").int()?), row.get("after_since").count()?);
        let worker = row.get("worker");
        Ok(Self { due, worker: worker.id().ok(), after, of_orders: worker.text()? == OF_ORDERS })
    }
}

pub fn commit_row(pool: &PoolId, commit: &Commit) -> Row {
    let Commit { from, to, at, events } = commit;
    row![pool, from.seq + 1, to.seq, from.mark, to.mark, *at, Value::json(events)]
}

/// The position that a commit starts from.
pub(crate) fn commit_start(row: Cells) -> Result<Position> {
    let seq = row.get("first_seq").count::<u64>()?.saturating_sub(1);
    Ok(Position { seq, mark: row.get("from_mark").int()? })
}

impl Record for Commit {
    const TABLE: &'static Table = &schema::EVENTS;

    fn read(row: Cells) -> Result<Self> {
        let mut events: Vec<_> = row.get("body").parse()?;
        // Commits are cached by their number of events, and most have one.
        events.shrink_to_fit();
        Ok(Self {
            from: commit_start(row)?,
            to: Position { seq: row.get("last_seq").count()?, mark: row.get("mark").int()? },
            at: Time(row.get("at").int()?),
            events,
        })
    }
}
