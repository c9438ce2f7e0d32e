//! The few things that a dialect is asked to do.

use grabd_core::{ClaimId, OrderId, PoolId, Text, Time, WorkerId};
use uuid::Uuid;

use crate::schema::{Index, Kind, Table};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Int(i64),
    Text(Text),
    Uuid(Uuid),
}

macro_rules! values_from {
    ($($type:ty => |$it:ident| $value:expr,)*) => {
        $(impl From<$type> for Value {
            fn from($it: $type) -> Self {
                $value
            }
        })*
    };
}

values_from! {
    i64 => |it| Self::Int(it),
    u32 => |it| Self::Int(it.into()),
    u64 => |it| Self::Int(it.try_into().unwrap_or(i64::MAX)),
    Time => |it| Self::Int(it.0),
    &str => |it| Self::Text(it.into()),
    Text => |it| Self::Text(it),
    &PoolId => |it| Self::Text(it.text()),
    &OrderId => |it| Self::Text(it.text()),
    &WorkerId => |it| Self::Text(it.text()),
    Uuid => |it| Self::Uuid(it),
    ClaimId => |it| Self::Uuid(it.0),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Builds a row, or a key.
#[macro_export]
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::op::Value::from($value)),*] };
}

pub type Row = Vec<Value>;
pub type Rows = Vec<Row>;

#[derive(Debug)]
pub enum Op {
    /// Starts a transaction. Its reads see all that was committed before its first read without a lock.
    Begin,
    /// Starts a transaction that only reads, and sees one moment.
    BeginSnapshot,
    Commit,
    Rollback,
    /// Gives one row: the database's time.
    Now,
    /// Locks the rows with these primary keys until the transaction ends, and gives them. Without
    /// `wait`, it leaves out those that another transaction has.
    Lock {
        table: &'static Table,
        keys: Rows,
        wait: bool,
    },
    /// Locks the rows that begin with these values, of which the first is the primary key. If one
    /// is missing or locked, or the database's time is not in `during`, the transaction is rolled
    /// back with [`Error::Moved`](crate::Error::Moved). What it gives means nothing.
    Guard {
        table: &'static Table,
        rows: Rows,
        during: [Time; 2],
    },
    /// Gives the rows that match any of these keys: each the first so many of the index's columns.
    Get {
        index: &'static Index,
        keys: Rows,
    },
    Scan(Query),
    Insert {
        table: &'static Table,
        rows: Rows,
    },
    /// Inserts, or replaces the row with the same primary key.
    Put {
        table: &'static Table,
        rows: Rows,
    },
    /// Replaces rows that are known to exist, but for their last column, whose value it ignores.
    Amend {
        table: &'static Table,
        rows: Rows,
    },
    Delete {
        table: &'static Table,
        keys: Rows,
    },
    /// Statements in the dialect's own SQL.
    Script(String),
}

impl Op {
    /// The types of the values in each row that it gives.
    pub fn output(&self) -> Vec<Kind> {
        let all = |table: &Table| table.columns.iter().map(|column| column.1).collect();
        match self {
            Self::Now | Self::Guard { .. } => vec![Kind::Int],
            Self::Lock { table, .. } => all(table),
            Self::Get { index, .. } => all(index.table),
            Self::Scan(query) => query.table.columns[..query.width].iter().map(|it| it.1).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it has rows or keys to act on, if it takes any.
    pub fn has_work(&self) -> bool {
        match self {
            Self::Lock { keys: rows, .. }
            | Self::Get { keys: rows, .. }
            | Self::Delete { keys: rows, .. }
            | Self::Guard { rows, .. }
            | Self::Insert { rows, .. }
            | Self::Put { rows, .. }
            | Self::Amend { rows, .. } => !rows.is_empty(),
            _ => true,
        }
    }

    /// The columns that it overwrites in a row that exists.
    pub fn replaced(&self) -> &'static [(&'static str, Kind)] {
        match self {
            Self::Put { table, .. } => &table.columns[table.key..],
            Self::Amend { table, .. } => &table.columns[table.key..table.columns.len() - 1],
            _ => &[],
        }
    }
}

#[derive(Debug)]
pub enum Test {
    Eq(Value),
    Gt(Value),
    Ge(Value),
    Lt(Value),
    Le(Value),
    In(Vec<Value>),
    /// Whether the value is in the list, or with `false` is not. It never chooses the index.
    Among(Vec<Value>, bool),
}

/// A bounded scan. NULL passes no test.
#[derive(Debug)]
pub struct Query {
    pub table: &'static Table,
    /// It gives the first so many columns.
    pub width: usize,
    pub filters: Vec<(&'static str, Test)>,
    pub order_by: &'static [&'static str],
    pub descending: bool,
    pub limit: usize,
}

impl Query {
    pub fn new(table: &'static Table) -> Self {
        let width = table.columns.len();
        Self { table, width, filters: Vec::new(), order_by: &[], descending: false, limit: 0 }
    }

    pub fn in_pool(table: &'static Table, pool: &PoolId) -> Self {
        Self::new(table).is("pool", pool)
    }

    #[must_use]
    pub fn is(self, column: &'static str, value: impl Into<Value>) -> Self {
        self.test(column, Test::Eq, Some(value))
    }

    /// Adds the test, if there is a value to test against.
    #[must_use]
    pub fn test(
        mut self,
        column: &'static str,
        test: fn(Value) -> Test,
        value: Option<impl Into<Value>>,
    ) -> Self {
        self.filters.extend(value.map(|value| (column, test(value.into()))));
        self
    }

    /// Keeps the rows with any of these values. An empty list tests nothing.
    #[must_use]
    pub fn any_of(mut self, column: &'static str, values: Vec<Value>) -> Self {
        self.filters.extend((!values.is_empty()).then_some((column, Test::In(values))));
        self
    }

    /// Keeps the rows whose value is in the list, or with `false` is not. An empty list tests nothing.
    #[must_use]
    pub fn among(mut self, column: &'static str, mut values: Vec<Value>, inside: bool) -> Self {
        if let Some(last) = values.last().cloned() {
            // Few lengths make few prepared statements.
            values.resize(values.len().next_power_of_two(), last);
            self.filters.push((column, Test::Among(values, inside)));
        }
        self
    }

    /// Gives only the columns up to and including this one.
    #[must_use]
    pub fn through(self, column: &str) -> Self {
        Self { width: self.table.position(column) + 1, ..self }
    }

    pub fn first(self, limit: usize, order_by: &'static [&'static str]) -> Op {
        Op::Scan(Self { order_by, limit, ..self })
    }

    pub fn last(self, limit: usize, order_by: &'static [&'static str]) -> Op {
        Self { descending: true, ..self }.first(limit, order_by)
    }
}
