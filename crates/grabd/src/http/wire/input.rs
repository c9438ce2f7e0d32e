//! The building blocks of request bodies.

pub use grabd_core::declare::{IdInput, TimeInput};
pub use grabd_core::lenient::{Object, Real, Tags, Whole, tags};
use serde::{Deserialize, Deserializer};

/// A field that PATCH may leave out (`None`), clear with `null` (`Some(None)`), or set.
pub struct Named<T>(pub Option<Option<T>>);

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Option::deserialize(input).map(|value| Self(Some(value)))
    }
}

impl<T> Named<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Option<Option<U>> {
        self.0.map(|value| value.map(convert))
    }

    /// For a field that clearing sets to its default.
    pub fn map_or_default<U: Default>(self, convert: impl FnOnce(T) -> U) -> Option<U> {
        self.map(convert).map(Option::unwrap_or_default)
    }
}
