//! Each op as PostgreSQL's SQL. Many rows travel as one array per column, so each kind of op is one
//! statement whatever its size.

use bytes::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::dialect::{IDLE_TRANSACTION_S, LOCK_WAIT_S, sql};
use crate::op::{Op, Value};
use crate::schema::{Kind, Table};

const NOW: &str = "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint";
/// A guard fails by casting this to a number, so that the server's log says what the error is.
pub(super) const MOVED: &str =
    "grabd: another node wrote first, and this transaction will be run again";

pub(super) enum Call<'a> {
    Nothing,
    Script(String),
    Prepared(String, Vec<(Parameter<'a>, Type)>),
}

pub(super) fn call(op: &Op) -> Call<'_> {
    let lookup = |table: &Table, columns: &[&str], lock: &str| {
        let matching = sql::join(columns, " AND ", |column| format!("{column} = k.{column}"));
        // LATERAL with OFFSET 0 is planned as one index probe a key, whatever the statistics say.
        format!(
            "SELECT t.* FROM {} k({}), LATERAL ({} WHERE {matching} OFFSET 0 {lock}) t",
            unnest(columns.len()),
            columns.join(", "),
            sql::select(table),
        )
    };
    let (text, table, columns, rows) = match op {
        _ if !op.has_work() => return Call::Nothing,
        // LOCAL, since a pooler may hand the connection to someone else afterwards.
        Op::Begin => {
            return Call::Script(format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_WAIT_S}s';
                SET LOCAL idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_S}s';
                SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
                SET LOCAL plan_cache_mode = force_generic_plan"
            ));
        }
        Op::BeginSnapshot => {
            return Call::Script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY".into());
        }
        Op::Commit => return Call::Script("COMMIT".into()),
        Op::Rollback => return Call::Script("ROLLBACK".into()),
        Op::Script(script) => return Call::Script(script.clone()),
        Op::Now => return Call::Prepared(format!("SELECT {NOW}"), Vec::new()),
        Op::Scan(query) => {
            let mut parameters = Vec::new();
            let text = sql::scan(query, |value, kind| {
                parameters.push((Parameter::One(value), types(kind).0));
                format!("${}", parameters.len())
            });
            parameters.push((Parameter::Number(query.limit as i64), Type::INT8));
            return Call::Prepared(format!("{text}${}", parameters.len()), parameters);
        }
        Op::Lock { table, keys, wait } => {
            let key = table.names()[..table.key].to_vec();
            (
                lookup(table, &key, if *wait { "FOR UPDATE" } else { "FOR UPDATE SKIP LOCKED" }),
                *table,
                key,
                keys,
            )
        }
        Op::Guard { table, rows, .. } => {
            let columns = table.names()[..rows[0].len()].to_vec();
            let (from, to) = (columns.len() + 1, columns.len() + 2);
            let holds = format!("count(*) = cardinality($1) AND {NOW} BETWEEN ${from} AND ${to}");
            let found = lookup(table, &columns, "FOR UPDATE SKIP LOCKED");
            let text = format!(
                "SELECT (CASE WHEN {holds} THEN '1' ELSE '{MOVED}' END)::bigint FROM ({found}) g"
            );
            (text, *table, columns, rows)
        }
        Op::Get { index, keys } => {
            let columns = &index.columns[..keys[0].len()];
            (lookup(index.table, columns, ""), index.table, columns.to_vec(), keys)
        }
        Op::Insert { table, rows } | Op::Put { table, rows } | Op::Amend { table, rows } => {
            let tail = match op {
                Op::Insert { .. } => String::new(),
                _ => sql::on_conflict(table, op.replaced()),
            };
            let text = format!(
                "{} SELECT * FROM {} {tail}",
                sql::insert(table),
                unnest(table.columns.len())
            );
            (text, *table, table.names(), rows)
        }
        Op::Delete { table, keys } => {
            let key = table.names()[..table.key].to_vec();
            let (name, list) = (table.name, key.join(", "));
            (
                format!(
                    "DELETE FROM {name} WHERE ({list}) IN (SELECT * FROM {})",
                    unnest(key.len())
                ),
                *table,
                key,
                keys,
            )
        }
    };
    let array = |(index, column): (usize, &&str)| {
        let values = rows.iter().map(|row| &row[index]).collect();
        (Parameter::Many(values), types(table.columns[table.position(column)].1).1)
    };
    let mut parameters: Vec<_> = columns.iter().enumerate().map(array).collect();
    if let Op::Guard { during, .. } = op {
        parameters.extend(during.map(|time| (Parameter::Number(time.0), Type::INT8)));
    }
    Call::Prepared(text, parameters)
}

fn unnest(arrays: usize) -> String {
    format!("unnest({})", sql::join(1..=arrays, ", ", |number| format!("${number}")))
}

/// A value's type, and an array's.
fn types(kind: Kind) -> (Type, Type) {
    match kind {
        Kind::Int => (Type::INT8, Type::INT8_ARRAY),
        Kind::Text => (Type::TEXT, Type::TEXT_ARRAY),
        Kind::Uuid => (Type::UUID, Type::UUID_ARRAY),
    }
}

#[derive(Debug)]
pub(super) enum Parameter<'a> {
    One(&'a Value),
    Many(Vec<&'a Value>),
    Number(i64),
}

type Encoded = Result<IsNull, Box<dyn std::error::Error + Send + Sync>>;

impl ToSql for Parameter<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Encoded {
        match self {
            Self::One(value) => value.to_sql(kind, out),
            Self::Many(values) => values.to_sql(kind, out),
            Self::Number(number) => number.to_sql(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Encoded {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.as_str().to_sql_checked(kind, out),
            Self::Uuid(id) => id.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
