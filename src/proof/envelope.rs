//! Reads one record into a batch: checks its shape, writes its events and follows the hash chain.
//!
//! A fault in the shape does not end the reading, because a limit or another version that shows
//! later in the record takes precedence.

use std::ops::Range;

use super::VERSION;
use super::batch::Batch;
use super::chain::{GENESIS, Hash, Hasher, Link};
use super::rejection::{Code, Rejection};
use super::run::EventKind;
use super::token::{Fault, Number, Open, Reader, Text, Token};
use super::undefined::Spelling;
use super::value::Value;

/// A record of the right shape. Only its chain has been checked.
pub(super) struct Envelope<'a> {
    pub proof_id: Text<'a>,
    pub agent_id: Text<'a>,
    pub agent_version: Option<Text<'a>>,
    pub chain_head: Text<'a>,
    pub seal: Seal<'a>,
    pub events: Range<usize>,
    pub broken_chain: Option<Rejection>,
}

pub(super) struct Seal<'a> {
    pub algorithm: Text<'a>,
    pub key_id: Text<'a>,
    pub value: Text<'a>,
}

/// Which of an object's known keys have been read.
#[derive(Default)]
struct SeenKeys(u16);

pub(super) struct Decoder<'b, R> {
    reader: R,
    batch: &'b mut Batch,
    /// Absent when the chain is not to be checked.
    hasher: Option<&'b mut Hasher>,
    max_events: usize,
    head: Hash,
    broken_chain: Option<Rejection>,
    /// The first required field that was missing or of the wrong type.
    missing: Option<&'static str>,
}

impl<'a, 'b, R: Reader<'a>> Decoder<'b, R> {
    pub fn new(
        reader: R,
        batch: &'b mut Batch,
        hasher: Option<&'b mut Hasher>,
        max_events: usize,
    ) -> Self {
        batch.canonical.repeated_key = false;
        Self { reader, batch, hasher, max_events, head: GENESIS, broken_chain: None, missing: None }
    }

    pub fn decode(mut self) -> Result<Result<Envelope<'a>, Rejection>, Fault> {
        let (mut version, mut proof_id, mut agent_id, mut agent_version) = (None, None, None, None);
        let (mut chain_head, mut seal, mut events) = (None, None, None);
        let root = self.reader.value()?;
        self.object(root, |this, key, token| {
            let (bit, slot) = match key {
                b"version" => (0, &mut version),
                b"proofId" => (1, &mut proof_id),
                b"agentId" => (2, &mut agent_id),
                b"agentVersion" => (3, &mut agent_version),
                b"chainHead" => (4, &mut chain_head),
                b"signature" => return this.seal(token).map(|read| seal = read).map(|()| Some(5)),
                b"events" => return this.events(token).map(|read| events = read).map(|()| Some(6)),
                other => {
                    let unread: [&[u8]; 3] = [b"startedAt", b"endedAt", b"reproducibility"];
                    this.reader.skip(token)?;
                    return Ok(unread.iter().position(|name| *name == other).map(|at| 7 + at));
                }
            };
            *slot = this.text(token)?;
            Ok(Some(bit))
        })?;
        self.reader.end()?;

        if self.batch.canonical.repeated_key {
            return Ok(Err(Rejection::new(Code::Malformed, "an object has the same key twice")));
        }
        if self.require(version, "version").is_some_and(|version| *version != *VERSION.as_bytes()) {
            let reason = format!("the version is not {VERSION}");
            return Ok(Err(Rejection::new(Code::UnsupportedVersion, reason)));
        }
        let (Some(proof_id), Some(agent_id), Some(events), Some(chain_head), Some(seal), None) = (
            self.require(proof_id, "proofId"),
            self.require(agent_id, "agentId"),
            self.require(events, "events"),
            self.require(chain_head, "chainHead"),
            self.require(seal, "signature"),
            self.missing,
        ) else {
            let reason =
                format!("`{}` is missing or of the wrong type", self.missing.unwrap_or_default());
            return Ok(Err(Rejection::new(Code::Malformed, reason)));
        };
        let wrong_head = self.hasher.is_some() && *chain_head != self.head;
        let broken_chain = self.broken_chain.or_else(|| {
            wrong_head.then(|| {
                Rejection::new(Code::BrokenChain, "`chainHead` is not the last event's hash")
            })
        });
        Ok(Ok(Envelope {
            proof_id,
            agent_id,
            agent_version,
            chain_head,
            seal,
            events,
            broken_chain,
        }))
    }

    /// Hands each member of an object to `read`, which answers with a number for each known key.
    #[inline(always)]
    fn object(
        &mut self,
        token: Token<'a>,
        mut read: impl FnMut(&mut Self, &[u8], Token<'a>) -> Result<Option<usize>, Fault>,
    ) -> Result<(), Fault> {
        let Token::Object(mut object) = token else { return self.reader.skip(token) };
        let mut seen = SeenKeys::default();
        while let Some(key) = self.reader.key(&mut object)? {
            let token = self.reader.value()?;
            if let Some(bit) = read(self, &key, token)? {
                self.batch.canonical.repeated_key |= seen.0 >> bit & 1 == 1;
                seen.0 |= 1 << bit;
            }
        }
        Ok(())
    }

    fn seal(&mut self, token: Token<'a>) -> Result<Option<Seal<'a>>, Fault> {
        let (mut algorithm, mut key_id, mut value) = (None, None, None);
        self.object(token, |this, key, token| {
            let (bit, slot) = match key {
                b"algorithm" => (0, &mut algorithm),
                b"keyId" => (1, &mut key_id),
                b"value" => (2, &mut value),
                _ => return this.reader.skip(token).map(|()| None),
            };
            *slot = this.text(token)?;
            Ok(Some(bit))
        })?;
        let parts = algorithm.zip(key_id).zip(value);
        Ok(parts.map(|((algorithm, key_id), value)| Seal { algorithm, key_id, value }))
    }

    fn events(&mut self, token: Token<'a>) -> Result<Option<Range<usize>>, Fault> {
        let Token::List(mut list) = token else { return self.reader.skip(token).map(|()| None) };
        let first = self.batch.event_count();
        let mut index = 0;
        while self.reader.has_item(&mut list)? {
            if index == self.max_events {
                return Err(Fault::TooManyEvents);
            }
            self.event(index)?;
            index += 1;
        }
        Ok(Some(first..self.batch.event_count()))
    }

    fn event(&mut self, index: usize) -> Result<(), Fault> {
        let (mut sequence, mut timestamp, mut data) = (None, None, None);
        let (mut type_name, mut hash_prev, mut hash_self) = (None, None, None);
        let token = self.reader.value()?;
        self.object(token, |this, key, token| {
            Ok(Some(match (key, token) {
                (b"sequence", token) => {
                    this.number(token).map(|read| sequence = read).map(|()| 0)?
                }
                (b"timestamp", token) => {
                    this.number(token).map(|read| timestamp = read).map(|()| 1)?
                }
                (b"type", token) => this.text(token).map(|read| type_name = read).map(|()| 2)?,
                (b"hashPrev", token) => {
                    this.text(token).map(|read| hash_prev = read).map(|()| 3)?
                }
                (b"hashSelf", token) => {
                    this.text(token).map(|read| hash_self = read).map(|()| 4)?
                }
                (b"data", Token::Object(object)) => {
                    this.data(object).map(|read| data = Some(read)).map(|()| 5)?
                }
                (b"data", token) => this.reader.skip(token).map(|()| 5)?,
                (_, token) => return this.reader.skip(token).map(|()| None),
            }))
        })?;
        let (
            Some(sequence),
            Some(timestamp),
            Some(type_name),
            Some(hash_prev),
            Some(hash_self),
            Some(mut data),
        ) = (
            self.require(sequence, "events[].sequence"),
            self.require(timestamp, "events[].timestamp"),
            self.require(type_name, "events[].type"),
            self.require(hash_prev, "events[].hashPrev"),
            self.require(hash_self, "events[].hashSelf"),
            self.require(data, "events[].data"),
        )
        else {
            return Ok(());
        };

        let kind = self.batch.kind_named(&type_name);
        if let (Some(hasher), None) = (&mut self.hasher, &self.broken_chain) {
            let link = Link { previous: &self.head, sequence, timestamp, type_name: &type_name };
            let canonical = &mut self.batch.canonical;
            let value = Value(&canonical.text[data.text.clone()]);
            let linked = *hash_prev == self.head;
            let claimed = Hash::try_from(&*hash_self).ok().filter(|_| linked);
            match claimed.and_then(|hash| Some((hash, hasher.confirm(&link, kind, value, &hash)?)))
            {
                Some((hash, guess)) => {
                    self.head = hash;
                    // A null that stood for `undefined` was not signed, so no policy may see it.
                    if !guess.is_empty() && memchr::memmem::find(value.0, b":null").is_some() {
                        let mut signed = Vec::new();
                        guess.write(kind, value, Spelling::Absent, &mut signed);
                        let start = canonical.text.len();
                        let members = canonical.write_json(&signed)?;
                        data = Data { text: start..canonical.text.len(), members };
                    }
                }
                None => self.broken_chain = Some(broken_at(index, linked, kind)),
            }
        }
        self.batch.push_event(kind, sequence.value(), timestamp.value(), data);
        Ok(())
    }

    fn data(&mut self, object: Open) -> Result<Data, Fault> {
        let canonical = &mut self.batch.canonical;
        let start = canonical.text.len();
        let members = canonical.write_object(&mut self.reader, object)?;
        Ok(Data { text: start..canonical.text.len(), members })
    }

    #[inline(always)]
    fn text(&mut self, token: Token<'a>) -> Result<Option<Text<'a>>, Fault> {
        match token {
            Token::Text(text) => Ok(Some(text)),
            other => self.reader.skip(other).map(|()| None),
        }
    }

    /// A number that is not finite was hashed as null, so it is no number here either.
    #[inline(always)]
    fn number(&mut self, token: Token<'a>) -> Result<Option<Number<'a>>, Fault> {
        match token {
            Token::Number(Number::Float(number)) if !number.is_finite() => Ok(None),
            Token::Number(number) => Ok(Some(number)),
            other => self.reader.skip(other).map(|()| None),
        }
    }

    #[inline(always)]
    fn require<T>(&mut self, field: Option<T>, name: &'static str) -> Option<T> {
        if field.is_none() {
            self.missing.get_or_insert(name);
        }
        field
    }
}

/// Where an event's data stands in the batch's canonical text.
#[derive(Clone)]
pub(super) struct Data {
    pub text: Range<usize>,
    pub members: Range<usize>,
}

fn broken_at(index: usize, linked: bool, kind: EventKind) -> Rejection {
    let reason = match kind {
        _ if !linked => format!("event {index} does not link to the one before it"),
        EventKind::AgentInput | EventKind::AgentOutput | EventKind::Custom => format!(
            "event {index} does not match its hash: it was tampered with, or the agent recorded \
             `undefined` or a Date, or changed the value after recording it"
        ),
        _ => format!("event {index} does not match its hash"),
    };
    Rejection { chain_broken_at: Some(index), ..Rejection::new(Code::BrokenChain, reason) }
}
