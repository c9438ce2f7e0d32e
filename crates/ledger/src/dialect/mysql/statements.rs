//! Each op as MySQL's SQL, with its values as literals.

use std::fmt::Write;

use grabd_core::Time;

use crate::dialect::{IDLE_TRANSACTION_S, LOCK_WAIT_S, sql};
use crate::op::{Op, Row, Rows, Value};
use crate::schema::Table;

/// A longer query saves nothing.
const QUERY_BYTES: usize = 1 << 20;
/// What a packet holds beside its statements.
const PACKET_SLACK: usize = 64;
/// MariaDB turns a longer IN list into a subquery, which may scan the table.
const KEYS_PER_STATEMENT: usize = 300;
/// Without `SKIP LOCKED`, a statement that should not wait for a lock is ended after this long.
const BRIEFLY_MS: u32 = 50;
/// MySQL has no timeout for idle transactions alone, so `wait_timeout` is short only inside one.
const AT_REST: &str = "SET SESSION wait_timeout = 28800";
const SNAPSHOT: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
const NOW: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000";

/// What differs between servers.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    /// Its `max_allowed_packet`.
    pub packet_bytes: usize,
    /// It has `SKIP LOCKED`, which MySQL 5.7 lacks.
    pub skips_locks: bool,
    pub is_vitess: bool,
    /// Its transactions are REPEATABLE READ already.
    pub repeats_reads: bool,
}

impl Abilities {
    /// The longest query that the server takes.
    pub fn most_bytes(self) -> usize {
        self.packet_bytes.saturating_sub(PACKET_SLACK)
    }

    /// How long a query is made. Only a single row goes past it.
    pub fn query_bytes(self) -> usize {
        self.most_bytes().min(QUERY_BYTES)
    }

    pub fn statements(self, op: &Op) -> Vec<String> {
        let matching = |head: String, columns: &[&str], keys: &Rows, tail: &str| {
            let head = format!("{head} WHERE ({}) IN (", columns.join(", "));
            keys.chunks(KEYS_PER_STATEMENT)
                .flat_map(|keys| listing(&head, keys, &format!("){tail}"), self.query_bytes()))
                .collect()
        };
        let insert = |table, rows, tail: &str| {
            listing(&(sql::insert(table) + " VALUES "), rows, tail, self.query_bytes())
        };
        let one = match op {
            _ if !op.has_work() => return Vec::new(),
            Op::Begin => {
                format!("SET SESSION wait_timeout = {IDLE_TRANSACTION_S}; START TRANSACTION")
            }
            Op::BeginSnapshot if self.repeats_reads => SNAPSHOT.into(),
            Op::BeginSnapshot => {
                format!("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {SNAPSHOT}")
            }
            Op::Commit => format!("COMMIT; {AT_REST}"),
            Op::Rollback => format!("ROLLBACK; {AT_REST}"),
            Op::Now => format!("SELECT {NOW}"),
            Op::Script(script) => script.clone(),
            Op::Scan(query) => {
                let text = sql::scan(query, |value, _| {
                    let mut text = String::new();
                    literal(value, &mut text);
                    text
                });
                format!("{text}{}", query.limit)
            }
            Op::Lock { table, keys, wait } => {
                let (select, lock) = self.locking(*wait);
                let head = format!(
                    "{select} {} FROM {} FORCE INDEX (PRIMARY)",
                    table.names().join(", "),
                    table.name
                );
                return matching(head, &table.names()[..table.key], keys, lock);
            }
            Op::Guard { table, rows, during } => {
                return rows
                    .chunks(KEYS_PER_STATEMENT)
                    .map(|rows| self.guard(table, rows, *during))
                    .collect();
            }
            Op::Get { index, keys } => {
                let head = format!(
                    "{} FORCE INDEX ({})",
                    sql::select(index.table),
                    index.name.unwrap_or("PRIMARY")
                );
                return matching(head, &index.columns[..keys[0].len()], keys, "");
            }
            Op::Delete { table, keys } => {
                // Without a hint it may scan, and lock more. Only the multi-table form takes
                // `FORCE INDEX`, and Vitess rewrites that form wrongly.
                let head = match self.is_vitess {
                    true => format!("DELETE /*+ INDEX({0} PRIMARY) */ FROM {0}", table.name),
                    false => format!("DELETE {0} FROM {0} FORCE INDEX (PRIMARY)", table.name),
                };
                return matching(head, &table.names()[..table.key], keys, "");
            }
            Op::Insert { table, rows } => return insert(table, rows, ""),
            Op::Put { table, rows } | Op::Amend { table, rows } => {
                let replaced = match op.replaced() {
                    // A table with only a key sets its last column to itself.
                    [] => &table.columns[table.key - 1..],
                    replaced => replaced,
                };
                let set =
                    sql::join(replaced, ", ", |(column, _)| format!("{column} = VALUES({column})"));
                return insert(table, rows, &format!(" ON DUPLICATE KEY UPDATE {set}"));
            }
        };
        vec![one]
    }

    /// The first word of a locking read, and its end.
    fn locking(self, wait: bool) -> (String, &'static str) {
        let within = |ms| format!("SELECT /*+ MAX_EXECUTION_TIME({ms}) */");
        match wait {
            // There the session has no `innodb_lock_wait_timeout` of its own.
            true if self.is_vitess => (within(LOCK_WAIT_S * 1000), " FOR UPDATE"),
            true => ("SELECT".into(), " FOR UPDATE"),
            false if self.skips_locks => ("SELECT".into(), " FOR UPDATE SKIP LOCKED"),
            false => (within(BRIEFLY_MS), " FOR UPDATE"),
        }
    }

    /// A statement that fails unless it finds every row: an unsigned count cannot go below zero.
    fn guard(self, table: &Table, rows: &[Row], [from, to]: [Time; 2]) -> String {
        let columns = &table.names()[..rows[0].len()];
        let keys: Rows = rows.iter().map(|row| row[..1].to_vec()).collect();
        let [keys, found] =
            [&keys[..], rows].map(|rows| listing("", rows, "", usize::MAX).concat());
        let (select, lock) = self.locking(false);
        format!(
            "{select} CAST(COUNT(*) AS UNSIGNED) - {} FROM {} FORCE INDEX (PRIMARY) WHERE {} IN ({keys})
            AND ({}) IN ({found}) AND {NOW} BETWEEN {} AND {}{lock}",
            rows.len(),
            table.name,
            columns[0],
            columns.join(", "),
            from.0,
            to.0,
        )
    }
}

/// Puts the rows between a head and a tail, in statements of at most so many bytes, or of one row.
fn listing(head: &str, rows: &[Row], tail: &str, bytes: usize) -> Vec<String> {
    let (mut statements, mut text) = (Vec::new(), String::from(head));
    for row in rows {
        let before = text.len();
        text.extend((before > head.len()).then_some(','));
        for (index, value) in row.iter().enumerate() {
            text.push(if index == 0 { '(' } else { ',' });
            literal(value, &mut text);
        }
        text.push(')');
        if before > head.len() && text.len() + tail.len() >= bytes {
            statements.push([&text[..before], tail].concat());
            text.replace_range(head.len()..=before, "");
        }
    }
    statements.push(text + tail);
    statements
}

/// A quote is doubled, so that it could not end the text even where backslashes meant nothing.
fn literal(value: &Value, out: &mut String) {
    let _ = match value {
        Value::Null => write!(out, "NULL"),
        Value::Int(number) => write!(out, "{number}"),
        Value::Uuid(id) => write!(out, "X'{}'", id.simple()),
        Value::Text(text) if text.contains(['\'', '\\', '\0']) => {
            write!(out, "'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\0"))
        }
        Value::Text(text) => write!(out, "'{text}'"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row;

    #[test]
    fn only_a_single_row_makes_a_statement_longer_than_its_limit() {
        let rows = [
            row![1_i64],
            row![2_i64],
            row!["it's a \\ and a \0"],
            row![3_i64],
            row![4_i64],
            row![5_i64],
        ];
        assert_eq!(
            listing("<", &rows, ">", 12),
            ["<(1),(2)>", r"<('it''s a \\ and a \0')>", "<(3),(4)>", "<(5)>"]
        );
    }
}
