//! Refuses a null where leaving the key out has a looser or a wider meaning. Serde would take the
//! two for the same, and in YAML a list whose items are all commented out is a null.

use std::fmt;

use schemars::Schema;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

const PROBLEM: &str = "this is null or empty; give a value, or leave the key out";

/// Reads a field that may be left out, but may not be null.
pub(crate) fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field)?.ok_or_else(|| D::Error::custom(PROBLEM))
}

/// Tells editors the same: takes the null out of each optional field of a struct's schema.
pub(crate) fn in_schema(schema: &mut Schema) {
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter();
    for field in fields.flat_map(|fields| fields.values_mut()).filter_map(Value::as_object_mut) {
        field.retain(|_, value| !value.is_null());
        for choices in ["type", "anyOf"] {
            if let Some(Value::Array(choices)) = field.get_mut(choices) {
                choices.retain(|choice| choice.get("type").unwrap_or(choice) != "null");
            }
        }
    }
}

/// Any value that neither is nor holds a null.
pub(crate) struct NoNull;

impl<'de> Deserialize<'de> for NoNull {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for NoNull {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value")
    }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Err(E::custom(PROBLEM))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        while list.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<IgnoredAny, Self>()?.is_some() {}
        Ok(self)
    }
}
