//! The hash chain: each event's own hash, and its link to the one before.

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::kind::EventKind;
use super::token::Number;
use super::undefined::{Guess, Spelling};
use super::value::Value;

/// A SHA-256 hash in lower-case hexadecimal, as the chain holds it.
pub(super) type Hash = [u8; 64];

/// What the first event links to.
pub(super) const GENESIS: Hash = [b'0'; 64];

/// The parts of an event that are hashed beside its data.
pub(super) struct Link<'a> {
    pub previous: &'a Hash,
    pub sequence: Number<'a>,
    pub timestamp: Number<'a>,
    pub type_name: &'a [u8],
}

#[derive(Default)]
pub(super) struct Hasher {
    text: Vec<u8>,
    /// The guess that last worked for each kind: a producer makes the same slip every time.
    habits: HashMap<EventKind, Guess>,
}

impl Hasher {
    pub fn hash(&mut self, link: &Link, write_data: impl FnOnce(&mut Vec<u8>)) -> Hash {
        let text = &mut self.text;
        text.clear();
        text.extend_from_slice(br#"{"data":"#);
        write_data(text);
        text.extend_from_slice(br#","hashPrev":""#);
        text.extend_from_slice(link.previous);
        text.extend_from_slice(br#"","sequence":"#);
        link.sequence.write(text);
        text.extend_from_slice(br#","timestamp":"#);
        link.timestamp.write(text);
        text.extend_from_slice(br#","type":""#);
        text.extend_from_slice(link.type_name);
        text.extend_from_slice(br#""}"#);

        let mut hash = GENESIS;
        const_hex::encode_to_slice(Sha256::digest(text), &mut hash)
            .expect("32 bytes are 64 digits");
        hash
    }

    /// Which fields were `undefined` when `data` was hashed to `claimed`, if it ever was.
    pub fn confirm(
        &mut self,
        link: &Link,
        kind: EventKind,
        data: Value,
        claimed: &Hash,
    ) -> Option<Guess> {
        let habit = self.habits.get(&kind).copied().unwrap_or_default();
        let mut fits = |guess: &Guess| {
            let hash = self.hash(link, |text| match guess.is_empty() {
                true => text.extend_from_slice(data.as_json()),
                false => guess.write(kind, data, Spelling::Undefined, text),
            });
            hash == *claimed
        };
        if fits(&habit) {
            return Some(habit);
        }
        let guess = Guess::all(kind, data).filter(|guess| *guess != habit).find(fits)?;
        self.habits.insert(kind, guess);
        Some(guess)
    }
}
