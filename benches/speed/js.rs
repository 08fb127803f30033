//! Values as a JavaScript producer holds them: keys stay in the order of insertion, and a field can
//! be `undefined`. None of shadowplan's own code is used to hash them.

use indexmap::IndexMap;
use serde::Serialize;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Js {
    Undefined,
    Plain(serde_json::Value),
    List(Vec<Js>),
    Object(IndexMap<&'static str, Js>),
}

macro_rules! object {
    ($($key:ident: $value:expr),* $(,)?) => {
        $crate::js::Js::Object([$((stringify!($key), $crate::js::Js::from($value))),*].into())
    };
}
pub(crate) use object;

impl<T: Into<serde_json::Value>> From<T> for Js {
    fn from(plain: T) -> Self {
        Self::Plain(plain.into())
    }
}

impl Js {
    pub fn set(&mut self, key: &'static str, value: impl Into<Self>) {
        let Self::Object(members) = self else { panic!("only an object has keys") };
        members.insert(key, value.into());
    }

    /// Writes the text that is hashed: keys are sorted, and `undefined` is spelled out.
    pub fn write_canonical(&self, out: &mut Vec<u8>) {
        let close = |out: &mut Vec<u8>, closer| {
            out.pop_if(|last| *last == b',');
            out.push(closer);
        };
        match self {
            Self::Undefined => out.extend(b"undefined"),
            Self::Plain(plain) => serde_json::to_writer(out, plain).unwrap(),
            Self::List(items) => {
                out.push(b'[');
                for item in items {
                    item.write_canonical(out);
                    out.push(b',');
                }
                close(out, b']');
            }
            Self::Object(members) => {
                let mut members = Vec::from_iter(members);
                members.sort_by_key(|(key, _)| *key);
                out.push(b'{');
                for (key, value) in members {
                    out.extend([b"\"", key.as_bytes(), b"\":"].concat());
                    value.write_canonical(out);
                    out.push(b',');
                }
                close(out, b'}');
            }
        }
    }

    /// Removes the fields that `JSON.stringify` leaves out.
    pub fn drop_undefined(&mut self) {
        match self {
            Self::List(items) => items.iter_mut().for_each(Self::drop_undefined),
            Self::Object(members) => {
                members.retain(|_, value| !matches!(value, Self::Undefined));
                members.values_mut().for_each(Self::drop_undefined);
            }
            Self::Undefined | Self::Plain(_) => {}
        }
    }
}
