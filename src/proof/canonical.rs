//! The one writer of canonical text: no white space, keys in JavaScript's order, and numbers and
//! strings as JavaScript writes them.

use std::ops::Range;

use bumpalo::Bump;
use smallvec::SmallVec;

use super::escape::compare_keys;
use super::json::Json;
use super::token::{Fault, Open, Reader, Text, Token};

/// Where one `"key":value` stands in the written text.
#[derive(Clone, Copy)]
pub(super) struct Member {
    start: u32,
    colon: u32,
    end: u32,
}

impl Member {
    #[inline]
    pub fn key(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize + 1..self.colon as usize - 1]
    }

    #[inline]
    pub fn value(self, text: &[u8]) -> &[u8] {
        &text[self.colon as usize + 1..self.end as usize]
    }
}

/// A member that waits until its object's keys are sorted.
struct Field<'a> {
    key: Text<'a>,
    value: Held<'a>,
}

enum Held<'a> {
    Scalar(Token<'a>),
    /// A list or an object, which had to be written to be read past.
    Draft(Range<usize>),
}

#[derive(Default)]
pub(super) struct Canonical {
    pub text: Vec<u8>,
    /// The members of each object that was written with [`Self::write_object`].
    pub members: Vec<Member>,
    /// Set when an object had the same key twice.
    pub repeated_key: bool,
}

impl Canonical {
    /// Writes the value that `token` starts.
    #[inline(always)]
    fn write<'a>(&mut self, reader: &mut impl Reader<'a>, token: Token<'a>) -> Result<(), Fault> {
        match token {
            Token::Literal(word) => self.text.extend_from_slice(word),
            Token::Number(number) => number.write(&mut self.text),
            Token::Text(text) => self.write_quoted(&text),
            Token::List(list) => self.write_list(reader, list)?,
            Token::Object(object) => {
                let nested = self.write_object(reader, object)?;
                self.members.truncate(nested.start);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn write_quoted(&mut self, text: &[u8]) {
        self.text.push(b'"');
        self.text.extend_from_slice(text);
        self.text.push(b'"');
    }

    fn write_list<'a>(
        &mut self,
        reader: &mut impl Reader<'a>,
        mut list: Open,
    ) -> Result<(), Fault> {
        self.text.push(b'[');
        while reader.has_item(&mut list)? {
            let item = reader.value()?;
            self.write(reader, item)?;
            self.text.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    /// Writes an object, and returns where its members stand in [`Self::members`].
    pub fn write_object<'a>(
        &mut self,
        reader: &mut impl Reader<'a>,
        mut object: Open,
    ) -> Result<Range<usize>, Fault> {
        let start = self.text.len();
        let mut fields = SmallVec::<[Field; 12]>::new();
        while let Some(key) = reader.key(&mut object)? {
            let value = match reader.value()? {
                nested @ (Token::List(_) | Token::Object(_)) => {
                    let start = self.text.len();
                    self.write(reader, nested)?;
                    Held::Draft(start..self.text.len())
                }
                scalar => Held::Scalar(scalar),
            };
            fields.push(Field { key, value });
        }
        // No sort can place two equal keys without comparing them with each other.
        fields.sort_unstable_by(|left, right| {
            let order = compare_keys(left.key, right.key);
            self.repeated_key |= order.is_eq() && left.key.as_ptr() != right.key.as_ptr();
            order
        });

        let (first, drafts) = (self.members.len(), start..self.text.len());
        let place = |text: &[u8]| (text.len() - drafts.len()) as u32;
        self.text.push(b'{');
        for Field { key, value } in &fields {
            let start = place(&self.text);
            self.write_quoted(key);
            let colon = place(&self.text);
            self.text.push(b':');
            match value {
                Held::Scalar(token) => self.write(reader, *token)?,
                Held::Draft(draft) => self.text.extend_from_within(draft.clone()),
            }
            self.members.push(Member { start, colon, end: place(&self.text) });
            self.text.push(b',');
        }
        self.close(b'}');
        self.text.drain(drafts);
        Ok(first..self.members.len())
    }

    #[inline]
    fn close(&mut self, closer: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(closer);
    }

    /// Writes a whole JSON text.
    pub fn write_json(&mut self, json: &[u8]) -> Result<Range<usize>, Fault> {
        let arena = Bump::new();
        let mut reader = Json::new(json, usize::MAX, &arena)?;
        match reader.value()? {
            Token::Object(object) => self.write_object(&mut reader, object),
            other => self.write(&mut reader, other).map(|()| 0..0),
        }
    }
}

/// The canonical text of `value`, for comparing it with what a proof holds.
pub(crate) fn canonical_text(value: &serde_json::Value) -> Vec<u8> {
    let mut canonical = Canonical::default();
    canonical.write_json(value.to_string().as_bytes()).expect("serde_json writes valid JSON");
    canonical.text
}
