//! The building blocks of request bodies.

use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{
    AnyOfBuilder, KnownFormat, ObjectBuilder, Schema, SchemaFormat, Type,
};

pub use crate::lenient::{Object, Real, Tags, Whole, tags};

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

/// Defines the schema of a value that the model reads from a string or an integer.
macro_rules! text_or_integer {
    ($name:ident, $text:expr, $description:literal) => {
        pub struct $name;

        impl ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let text: fn(ObjectBuilder) -> ObjectBuilder = $text;
                let integer = ObjectBuilder::new().schema_type(Type::Integer);
                AnyOfBuilder::new()
                    .item(text(ObjectBuilder::new().schema_type(Type::String)))
                    .item(integer)
                    .description(Some($description))
                    .into()
            }
        }
    };
}

text_or_integer!(
    IdInput,
    |text| text.min_length(Some(1)).max_length(Some(128)),
    "1 to 128 bytes of UTF-8 without control characters. An integer is taken as its digits."
);
text_or_integer!(
    TimeInput,
    |text| text.format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime))),
    "RFC 3339 with a zone, or epoch milliseconds."
);
