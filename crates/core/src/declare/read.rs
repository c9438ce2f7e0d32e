//! Reads a declared struct from a request. It refuses with serde's own errors, as a derived struct does.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Declared;

/// The fields that a request gave. PUT takes the values, and PATCH only those that were named.
#[derive(Default)]
pub struct Given<T> {
    /// A field that was left out, or was `null`, has its default.
    pub values: T,
    pub(crate) named: Vec<&'static str>,
}

impl<T: Declared> Given<T> {
    /// Reads the map to its end, or up to a key that `T` does not have, which it gives. That is for
    /// a body with further fields. A key that is not in `allowed` is refused.
    pub fn read_until_other<'de, A: MapAccess<'de>>(
        &mut self,
        map: &mut A,
        allowed: &'static [&'static str],
    ) -> Result<Option<&'static str>, A::Error> {
        while let Some(name) = map.next_key_seed(OneOf(allowed))? {
            if !T::FIELD_NAMES.contains(&name) {
                return Ok(Some(name));
            }
            if self.named.contains(&name) {
                return Err(de::Error::duplicate_field(name));
            }
            self.named.push(name);
            self.values.read_field(name, map)?;
        }
        let mut required = T::fields().iter().filter(|field| field.required);
        match required.find(|field| !self.named.contains(&field.name)) {
            Some(missing) => Err(de::Error::missing_field(missing.name)),
            None => Ok(None),
        }
    }
}

impl<'de, T: Declared> Deserialize<'de> for Given<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(GivenVisitor(PhantomData))
    }
}

struct GivenVisitor<T>(PhantomData<T>);

impl<'de, T: Declared> Visitor<'de> for GivenVisitor<T> {
    type Value = Given<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Given<T>, A::Error> {
        let mut given = Given::default();
        given.read_until_other(&mut map, T::FIELD_NAMES)?;
        Ok(given)
    }
}

/// A key that must be one of these. It is refused while it is read, so that the error's path names it.
struct OneOf(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for OneOf {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<&'static str, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl Visitor<'_> for OneOf {
    type Value = &'static str;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the name of a field")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<&'static str, E> {
        let known = self.0.iter().find(|name| **name == key);
        known.copied().ok_or_else(|| E::unknown_field(key, self.0))
    }
}
