//! Rows, and a transaction's writes laid over them. A unique index is a table of primary keys.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use grabd_ledger::op::{Query, Row, Rows, Test, Value};
use grabd_ledger::schema::{self, Index, Table};
use grabd_ledger::{Error, Result};

/// The name of a table or an index, and a key in it.
pub type Key = (&'static str, Row);
pub type Tables = BTreeMap<&'static str, Arc<BTreeMap<Row, Row>>>;
/// `None` is a deleted row.
pub type Writes = BTreeMap<&'static str, BTreeMap<Row, Option<Row>>>;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub tables: &'a Tables,
    pub writes: &'a Writes,
}

impl<'a> View<'a> {
    pub fn get(self, name: &str, key: &[Value]) -> Option<&'a Row> {
        match self.writes.get(name).and_then(|writes| writes.get(key)) {
            Some(written) => written.as_ref(),
            None => self.tables.get(name)?.get(key),
        }
    }

    pub fn rows(self, table: &Table) -> impl Iterator<Item = &'a Row> {
        let writes = self.writes.get(table.name);
        let stored = self.tables.get(table.name).into_iter().flat_map(|rows| rows.iter());
        let kept = stored.filter(move |(key, _)| !writes.is_some_and(|it| it.contains_key(*key)));
        kept.map(|(_, row)| row).chain(writes.into_iter().flat_map(|it| it.values().flatten()))
    }

    pub fn by_index(self, index: &Index, keys: &[Row]) -> Rows {
        let table = index.table;
        let width = keys.first().map_or(index.columns.len(), Vec::len);
        let keys: BTreeSet<&Row> = keys.iter().collect();
        if width < index.columns.len() {
            let found = |row: &&Row| keys.contains(&pick(table, &index.columns[..width], row));
            return self.rows(table).filter(found).cloned().collect();
        }
        let find = |key: &Row| match index.name {
            Some(name) => self.get(table.name, self.get(name, key)?),
            None => self.get(table.name, key),
        };
        keys.into_iter().filter_map(find).cloned().collect()
    }

    pub fn scan(self, query: &Query) -> Rows {
        let table = query.table;
        let tests: Vec<_> = query.filters.iter().map(|it| (table.position(it.0), &it.1)).collect();
        let passing = |row: &&Row| tests.iter().all(|(at, test)| passes(&row[*at], test));
        let mut rows: Vec<&Row> = self.rows(table).filter(passing).collect();
        let by: Vec<usize> = query.order_by.iter().map(|column| table.position(column)).collect();
        rows.sort_by(|a, b| by.iter().map(|at| &a[*at]).cmp(by.iter().map(|at| &b[*at])));
        if query.descending {
            rows.reverse();
        }
        rows.into_iter().take(query.limit).map(|row| row[..query.width].to_vec()).collect()
    }
}

fn passes(value: &Value, test: &Test) -> bool {
    *value != Value::Null
        && match test {
            Test::Eq(other) => value == other,
            Test::Gt(other) => value > other,
            Test::Ge(other) => value >= other,
            Test::Lt(other) => value < other,
            Test::Le(other) => value <= other,
            Test::In(others) => others.contains(value),
            Test::Among(others, inside) => others.contains(value) == *inside,
        }
}

fn pick(table: &Table, columns: &[&str], row: &Row) -> Row {
    columns.iter().map(|column| row[table.position(column)].clone()).collect()
}

/// The row's entries in its table's unique indexes. One with a NULL collides with nothing.
pub fn unique_keys(table: &Table, row: &Row) -> impl Iterator<Item = Key> {
    [&schema::SEAT, &schema::SLOT]
        .into_iter()
        .filter(|index| index.table.name == table.name)
        .filter_map(|index| Some((index.name?, pick(table, index.columns, row))))
        .filter(|(_, key)| !key.contains(&Value::Null))
}

pub fn write(
    tables: &Tables,
    writes: &mut Writes,
    table: &'static Table,
    key: &[Value],
    row: Option<&Row>,
    inserting: bool,
) -> Result<()> {
    let duplicate = |name| Err(Error::Duplicate(format!("{name} already has {key:?}")));
    if let Some(old) = (View { tables, writes }).get(table.name, key).cloned() {
        if inserting {
            return duplicate(table.name);
        }
        for (name, entry) in unique_keys(table, &old) {
            writes.entry(name).or_default().insert(entry, None);
        }
    }
    if let Some(row) = row {
        let column = |name| &row[table.position(name)];
        if table.name == schema::ORDERS.name && column("held") > column("slots") {
            return Err(Error::Broken("an order holds more than its slots".into()));
        }
        for (name, entry) in unique_keys(table, row) {
            if (View { tables, writes }).get(name, &entry).is_some() {
                return duplicate(name);
            }
            writes.entry(name).or_default().insert(entry, Some(key.to_vec()));
        }
    }
    writes.entry(table.name).or_default().insert(key.to_vec(), row.cloned());
    Ok(())
}

pub fn commit(tables: &mut Tables, writes: Writes) {
    for (name, writes) in writes {
        let rows = Arc::make_mut(tables.entry(name).or_default());
        for (key, row) in writes {
            match row {
                Some(row) => rows.insert(key, row),
                None => rows.remove(&key),
            };
        }
    }
}
