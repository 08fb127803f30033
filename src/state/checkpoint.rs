//! The records of the state topic: their keys, and the bytes of their values.
//!
//! A value is the MessagePack list `[format, tag, body]`. The body is zstd-compressed MessagePack,
//! and the tag, if there is one, is a keyed BLAKE3 hash of the format, the key and the body.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::PartitionId;
use super::ledger::Ledger;
use super::progress::Progress;
use super::recent::Segment;
use crate::digest::Digest;
use crate::secret::Secret;

const FORMAT: u32 = 1;

/// Leaves room for a key and Kafka's framing under the default limits of brokers and clients.
const MAX_VALUE_BYTES: usize = 900_000;
const MAX_BODY_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Counts(PartitionId, Digest),
    Runs(PartitionId, i64),
    /// Outlives every fingerprint.
    Progress(PartitionId),
    Alerts,
}

impl Key {
    pub fn partition(&self) -> Option<&PartitionId> {
        match self {
            Self::Counts(id, _) | Self::Runs(id, _) | Self::Progress(id) => Some(id),
            Self::Alerts => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Counts(id, fingerprint) => write!(out, "{id}/counts/{fingerprint}"),
            Self::Runs(id, number) => write!(out, "{id}/runs/{number}"),
            Self::Progress(id) => write!(out, "{id}/progress"),
            Self::Alerts => out.write_str("alerts"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Entry {
    Counts(Box<Checkpoint>),
    Runs(Segment),
    Progress(Progress),
    Alerts(ByteBuf),
}

impl Entry {
    /// Counting does arithmetic on these offsets, and takes their order for granted.
    fn has_possible_offsets(&self) -> bool {
        match self {
            Self::Counts(checkpoint) => {
                let Checkpoint { progress, ledger } = &**checkpoint;
                progress.reached >= 0 && ledger.floor >= 0 && ledger.covered.is_in_order()
            }
            Self::Progress(progress) => progress.reached >= 0,
            Self::Runs(_) | Self::Alerts(_) => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(super) progress: Progress,
    pub(super) ledger: Ledger,
}

/// The latest record under each key. `Ok(None)` is one that was deleted, and an error is one that
/// must be neither believed nor overwritten.
pub(crate) type Stored = BTreeMap<Key, Result<Option<Entry>, Unreadable>>;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("has format {0}, from a newer release; upgrade this instance")]
    Newer(u32),
    #[error(
        "is not authenticated by any key in `kafka.checkpointKeys`; add the key that wrote it, or set another `kafka.stateTopic` to count anew"
    )]
    Unauthenticated,
    #[error("is damaged; set another `kafka.stateTopic` to count anew")]
    Damaged,
}

/// Reads and writes one consumer group's records.
pub(crate) struct Codec {
    prefix: String,
    /// The first one signs, and any of them verifies.
    keys: Vec<[u8; 32]>,
}

impl Codec {
    pub fn new(group: &str, secrets: &[Secret]) -> Self {
        let derive = |secret: &Secret| {
            blake3::derive_key("shadowplan checkpoint v1", secret.expose().as_bytes())
        };
        Self { prefix: format!("{group}/"), keys: secrets.iter().map(derive).collect() }
    }

    pub fn key_text(&self, key: &Key) -> String {
        format!("{}{key}", self.prefix)
    }

    /// `None` for a key that belongs to another group.
    pub fn parse_key(&self, bytes: &[u8]) -> Option<Key> {
        let parts: Vec<&str> =
            str::from_utf8(bytes).ok()?.strip_prefix(&self.prefix)?.split('/').collect();
        let [topic, partition, ref what @ ..] = parts[..] else {
            return (parts == ["alerts"]).then_some(Key::Alerts);
        };
        let id = PartitionId { topic: topic.into(), partition: partition.parse().ok()? };
        match what {
            ["counts", fingerprint] => Some(Key::Counts(id, fingerprint.parse().ok()?)),
            ["runs", number] => Some(Key::Runs(id, number.parse().ok()?)),
            ["progress"] => Some(Key::Progress(id)),
            _ => None,
        }
    }

    /// Counts that are too large for one record have their breakdowns folded until they fit.
    pub fn encode(&self, key: &Key, mut entry: Entry) -> Vec<u8> {
        let mut smaller_caps = [32, 16, 8, 4, 2, 1, 0].into_iter();
        let body = loop {
            let plain = rmp_serde::to_vec(&entry).expect("an entry is plain data");
            let body = zstd::bulk::compress(&plain, 1).expect("compressing in memory cannot fail");
            let fits = body.len() <= MAX_VALUE_BYTES && plain.len() as u64 <= MAX_BODY_BYTES;
            match (&mut entry, smaller_caps.next()) {
                (Entry::Counts(checkpoint), Some(names)) if !fits => {
                    checkpoint.ledger.rolling.cap(names)
                }
                _ => break body,
            }
        };
        let tag =
            self.keys.first().map(|secret| ByteBuf::from(*self.tag(secret, key, &body).as_bytes()));
        rmp_serde::to_vec(&(FORMAT, tag, Bytes::new(&body))).expect("a value is plain data")
    }

    pub fn decode(&self, key: &Key, value: &[u8]) -> Result<Entry, Unreadable> {
        // Whatever else a later format changes, it starts with its number.
        let mut start = value;
        match rmp::decode::read_array_len(&mut start)
            .ok()
            .and_then(|_| rmp::decode::read_int(&mut start).ok())
        {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => return Err(Unreadable::Newer(newer)),
            _ => return Err(Unreadable::Damaged),
        }
        let (_, tag, body): (u32, Option<&Bytes>, &Bytes) =
            rmp_serde::from_slice(value).map_err(|_| Unreadable::Damaged)?;
        let is_authentic = match tag {
            Some(tag) => self.keys.iter().any(|secret| self.tag(secret, key, body) == **tag),
            None => self.keys.is_empty(),
        };
        if !is_authentic {
            return Err(Unreadable::Unauthenticated);
        }
        let mut plain = Vec::new();
        let read = zstd::Decoder::with_buffer(&**body)
            .and_then(|body| body.take(MAX_BODY_BYTES).read_to_end(&mut plain));
        let entry = read.ok().and_then(|_| rmp_serde::from_slice(&plain).ok());
        match (entry.filter(Entry::has_possible_offsets), key) {
            (Some(entry @ Entry::Counts(_)), Key::Counts(..))
            | (Some(entry @ Entry::Runs(_)), Key::Runs(..))
            | (Some(entry @ Entry::Progress(_)), Key::Progress(_))
            | (Some(entry @ Entry::Alerts(_)), Key::Alerts) => Ok(entry),
            _ => Err(Unreadable::Damaged),
        }
    }

    fn tag(&self, secret: &[u8; 32], key: &Key, body: &[u8]) -> blake3::Hash {
        let heading = format!("{FORMAT}\n{}\n", self.key_text(key));
        blake3::Hasher::new_keyed(secret).update(heading.as_bytes()).update(body).finalize()
    }
}

#[cfg(test)]
mod tests;
