//! JSON values as other languages' libraries write them. Requests and workers' tokens both use these.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{Text, WorkerId};

/// An integer, also as Gson writes one from a map (`5.0`) and as Jackson is often set to (`"5"`).
#[derive(Clone, Copy)]
pub struct Whole<T>(pub T);

impl<T> Whole<T> {
    pub fn get(self) -> T {
        self.0
    }
}

impl<'de, T: TryFrom<i128>> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = input.deserialize_any(WholeVisitor)?;
        let why = if number < 0 { "is too small" } else { "is too large" };
        T::try_from(number).map(Self).map_err(|_| de::Error::custom(format!("{number} {why}")))
    }
}

struct WholeVisitor;

impl Visitor<'_> for WholeVisitor {
    type Value = i128;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a whole number")
    }

    fn visit_i64<E>(self, number: i64) -> Result<i128, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<i128, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<i128, E> {
        let exact = number.fract() == 0.0 && number.abs() <= 2f64.powi(53);
        exact
            .then_some(number as i128)
            .ok_or_else(|| E::invalid_value(de::Unexpected::Float(number), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<i128, E> {
        text.parse().map_err(|_| E::invalid_type(de::Unexpected::Str(text), &self))
    }
}

/// A finite number, also as text, which is how map services give coordinates.
#[derive(Clone, Copy)]
pub struct Real(pub f64);

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = input.deserialize_any(RealVisitor)?.filter(|number| number.is_finite());
        number.map(Self).ok_or_else(|| de::Error::custom("must be a number"))
    }
}

struct RealVisitor;

impl Visitor<'_> for RealVisitor {
    type Value = Option<f64>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number")
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Some(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.parse().ok())
    }
}

/// A struct that must be written as an object. serde would also take an array, and `[121.5, 31.2]`
/// could be either way round.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(ObjectVisitor(PhantomData)).map(Self)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(fields))
    }
}

/// Tags are spelled as ids are, so an integer is its digits.
pub type Tags = Vec<WorkerId>;

pub fn tags(given: Tags) -> Vec<Text> {
    given.iter().map(WorkerId::text).collect()
}
