//! The BLAKE3 digest that names a policy, a key or a setting by its content.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first 128 bits of a BLAKE3 hash, written in hexadecimal.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 16]);

impl Digest {
    /// Digests plain data through its JSON form, so spelling and comments in a file play no part.
    ///
    /// # Panics
    /// If `value` has no JSON form, such as a map whose keys are lists.
    pub fn of(value: &impl Serialize) -> Self {
        let mut hasher = blake3::Hasher::new();
        serde_json::to_writer(&mut hasher, value).expect("only plain data is digested");
        let mut digest = Self::default();
        hasher.finalize_xof().fill(&mut digest.0);
        digest
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&const_hex::encode(self.0))
    }
}

impl std::str::FromStr for Digest {
    type Err = const_hex::FromHexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        const_hex::decode_to_array(hex).map(Self)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
