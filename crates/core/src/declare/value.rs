//! The types that a declared field can have.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{Array, Object, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::schema::{number, reference};
use super::{Components, Declared, Field, Given, IdInput, Shown, Side, TimeInput};
use crate::lenient::{Real, Whole};
use crate::{InputTime, Invalid, Text, Time, WorkerId, limits};

/// How the API reads, writes, checks and describes one type. Its own serde form is the stored one.
pub trait Value: Sized {
    /// From a request. A `null` that stands for the default never gets here.
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error>;

    /// Into a reply.
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error>;

    /// Whether replies leave the field out.
    fn is_absent(&self) -> bool {
        false
    }

    /// Applies the field's limits. The error's `field` is the path within this value, such as `[2].by`.
    fn check(&self, _field: &Field) -> Result<(), Invalid> {
        Ok(())
    }

    /// Its schema with the field's limits. The schemas that it refers to are added to `components`.
    fn describe(field: &Field, side: Side, components: &mut Components) -> RefOr<Schema>;
}

/// A value as a request gives it.
#[derive(Clone, Copy)]
pub struct Api<T>(pub T);

impl<'de, T: Value> Deserialize<'de> for Api<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::read(input).map(Self)
    }
}

/// A value as a reply gives it.
pub(super) struct Written<'a, T>(pub &'a T);

impl<T: Value> Serialize for Written<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.write(out)
    }
}

impl Value for bool {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::deserialize(input)
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.serialize(out)
    }

    fn describe(_: &Field, _: Side, _: &mut Components) -> RefOr<Schema> {
        Self::schema()
    }
}

/// Implements [`Value`] for a number that `$lenient` reads, and that is compared as `$wide`.
macro_rules! numbers {
    ($($type:ty: $lenient:ty, $wide:ty;)*) => {$(
        impl Value for $type {
            fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                <$lenient>::deserialize(input).map(|number| number.0)
            }

            fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                self.serialize(out)
            }

            fn check(&self, field: &Field) -> Result<(), Invalid> {
                let Some(range) = &field.range else { return Ok(()) };
                let range = *range.start() as $wide..=*range.end() as $wide;
                limits::within("", <$wide>::from(*self), range)
            }

            fn describe(field: &Field, _: Side, _: &mut Components) -> RefOr<Schema> {
                number(Self::schema(), field)
            }
        }
    )*};
}

numbers! {
    u32: Whole<u32>, i128;
    u64: Whole<u64>, i128;
    i64: Whole<i64>, i128;
    f64: Real, f64;
}

/// A time in RFC 3339, in UTC.
#[derive(Clone, Copy, ToSchema)]
#[schema(as = Time, value_type = String, format = DateTime, examples("2027-01-15T08:00:00.000Z"))]
pub struct Stamp(pub Time);

impl Serialize for Stamp {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&self.0)
    }
}

impl Value for Time {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        InputTime::deserialize(input).map(|time| time.0)
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Stamp(*self).serialize(out)
    }

    fn describe(_: &Field, side: Side, components: &mut Components) -> RefOr<Schema> {
        match side {
            Side::Request => reference::<TimeInput>(components),
            Side::Reply => reference::<Stamp>(components),
        }
    }
}

impl Value for WorkerId {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::deserialize(input)
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.serialize(out)
    }

    fn describe(_: &Field, side: Side, components: &mut Components) -> RefOr<Schema> {
        match side {
            Side::Request => reference::<IdInput>(components),
            Side::Reply => Object::with_type(Type::String).into(),
        }
    }
}

/// A short text, such as a tag. It is spelled as an id is.
impl Value for Text {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        WorkerId::read(input).map(|id| id.text())
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.serialize(out)
    }

    fn check(&self, _: &Field) -> Result<(), Invalid> {
        crate::id::check(self).map_err(|why| Invalid::new("", why))
    }

    fn describe(field: &Field, side: Side, components: &mut Components) -> RefOr<Schema> {
        WorkerId::describe(field, side, components)
    }
}

impl<T: Value> Value for Option<T> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::read(input).map(Some)
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Written).serialize(out)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn check(&self, field: &Field) -> Result<(), Invalid> {
        self.as_ref().map_or(Ok(()), |value| value.check(field))
    }

    fn describe(field: &Field, side: Side, components: &mut Components) -> RefOr<Schema> {
        T::describe(field, side, components)
    }
}

impl<T: Value> Value for Vec<T> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Vec::<Api<T>>::deserialize(input)?.into_iter().map(|item| item.0).collect())
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter().map(Written))
    }

    fn check(&self, field: &Field) -> Result<(), Invalid> {
        limits::at_most("", self.len(), field.max_items.unwrap_or(usize::MAX), "items")?;
        self.iter().enumerate().try_for_each(|(index, item)| {
            item.check(field).map_err(|invalid| invalid.under(&format!("[{index}]")))
        })
    }

    fn describe(field: &Field, side: Side, components: &mut Components) -> RefOr<Schema> {
        let mut array = Array::new(T::describe(field, side, components));
        array.max_items = field.max_items;
        array.into()
    }
}

/// An object inside another, such as a draw. Requests and replies share its schema.
impl<T: Declared> Value for T {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Given::deserialize(input).map(|given| given.values)
    }

    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // Only the outer object knows who is reading, so `keys_only` belongs on its field.
        Shown { fields: self, to_key: true }.serialize(out)
    }

    fn check(&self, _: &Field) -> Result<(), Invalid> {
        self.check_fields(|_| true).map_err(|invalid| invalid.under("."))
    }

    fn describe(_: &Field, _: Side, components: &mut Components) -> RefOr<Schema> {
        reference::<Api<T>>(components)
    }
}

/// Implements [`Value`] for an enum of names, which the API spells as they are stored.
macro_rules! choice {
    ($name:ty) => {
        impl $crate::declare::Value for $name {
            fn read<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                serde::Deserialize::deserialize(input)
            }

            fn write<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(self, out)
            }

            fn describe(
                _: &$crate::declare::Field,
                _: $crate::declare::Side,
                components: &mut $crate::declare::Components,
            ) -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                $crate::declare::reference::<Self>(components)
            }
        }
    };
}
pub(crate) use choice;
