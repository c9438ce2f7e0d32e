//! The SQL that all dialects spell alike. Names come from the schema, never from users.

use std::fmt::Write;

use crate::op::{Query, Test, Value};
use crate::schema::{Kind, Table};

/// A scan, up to the number of its limit. `bind` gives the text that stands for a value: a placeholder, or a literal.
pub fn scan<'a>(query: &'a Query, mut bind: impl FnMut(&'a Value, Kind) -> String) -> String {
    let table = query.table;
    let mut sql = format!("SELECT {} FROM {}", table.names()[..query.width].join(", "), table.name);
    for (index, (column, test)) in query.filters.iter().enumerate() {
        let mut bind = |value| bind(value, table.columns[table.position(column)].1);
        let test = match test {
            Test::Eq(value) => format!("{column} = {}", bind(value)),
            Test::Gt(value) => format!("{column} > {}", bind(value)),
            Test::Ge(value) => format!("{column} >= {}", bind(value)),
            Test::Lt(value) => format!("{column} < {}", bind(value)),
            Test::Le(value) => format!("{column} <= {}", bind(value)),
            Test::In(values) => format!("{column} IN ({})", join(values, ", ", bind)),
            Test::Among(values, inside) => {
                let (list, inside) = (join(values, ", ", bind), u8::from(*inside));
                format!("CASE WHEN {column} IN ({list}) THEN 1 ELSE 0 END = {inside}")
            }
        };
        let _ = write!(sql, " {} {test}", if index == 0 { "WHERE" } else { "AND" });
    }
    let direction = if query.descending { " DESC" } else { "" };
    let order = join(query.order_by, ", ", |column| format!("{column}{direction}"));
    sql + " ORDER BY " + &order + " LIMIT "
}

pub fn select(table: &Table) -> String {
    format!("SELECT {} FROM {}", table.names().join(", "), table.name)
}

pub fn insert(table: &Table) -> String {
    format!("INSERT INTO {} ({})", table.name, table.names().join(", "))
}

/// The tail of an upsert, for PostgreSQL and SQLite.
pub fn on_conflict(table: &Table, replaced: &[(&str, Kind)]) -> String {
    if replaced.is_empty() {
        return "ON CONFLICT DO NOTHING".into();
    }
    let set = join(replaced, ", ", |(column, _)| format!("{column} = excluded.{column}"));
    format!("ON CONFLICT ({}) DO UPDATE SET {set}", table.key_names.join(", "))
}

pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    text: impl FnMut(T) -> String,
) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(separator)
}
