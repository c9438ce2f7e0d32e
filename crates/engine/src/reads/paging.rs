//! Pages of a list, and the cursors between them.

use std::str::FromStr;

use grabd_core::Invalid;

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// A page from up to one item more than the limit, which shows that there is a next page.
    pub fn of(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> String) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

#[derive(Clone, Debug)]
pub struct Paging {
    /// The most items in the page: at least 1.
    pub limit: usize,
    pub cursor: Option<String>,
}

impl Paging {
    pub fn cursor<T: FromStr>(&self) -> Result<Option<T>> {
        self.cursor.as_deref().map(|text| text.parse().map_err(|_| bad_cursor())).transpose()
    }

    /// Reads a cursor that is the platform's own id, in hex so that it is safe in a URL as it stands.
    pub(crate) fn id_cursor<T: FromStr>(&self) -> Result<Option<T>> {
        let read = |text| {
            let id = String::from_utf8(hex::decode(text).ok()?).ok()?;
            id.parse().ok().filter(|_| !id.contains(char::is_control))
        };
        self.cursor.as_deref().map(|text| read(text).ok_or_else(bad_cursor)).transpose()
    }
}

pub(super) fn bad_cursor() -> Error {
    Invalid::new("cursor", "is not one that this list gave as `next`").into()
}
