//! The one writer of canonical text: no white space, keys in JavaScript's order, and numbers and
//! strings as JavaScript writes them.

use std::ops::Range;

use super::escape::compare_keys;
use super::json::Json;
use super::token::{Fault, Open, Reader, Token};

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

#[derive(Default)]
pub(super) struct Canonical {
    pub text: Vec<u8>,
    /// The members of each object that was written with [`Self::write_object`].
    pub members: Vec<Member>,
    /// Set when an object had the same key twice.
    pub repeated_key: bool,
    unsorted: Vec<u8>,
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
        self.text.push(b'{');
        let (first, body) = (self.members.len(), self.text.len());
        while let Some(key) = reader.key(&mut object)? {
            let start = self.text.len() as u32;
            self.write_quoted(&key);
            let colon = self.text.len() as u32;
            self.text.push(b':');
            let value = reader.value()?;
            self.write(reader, value)?;
            self.members.push(Member { start, colon, end: self.text.len() as u32 });
            self.text.push(b',');
        }
        self.sort_members(first, body);
        self.close(b'}');
        Ok(first..self.members.len())
    }

    /// Puts the members from `first` on, whose text starts at `body`, in order of their keys.
    fn sort_members(&mut self, first: usize, body: usize) {
        let (text, members) = (&mut self.text, &mut self.members[first..]);
        let order = |left: &Member, right: &Member| compare_keys(left.key(text), right.key(text));
        if members.is_sorted_by(|left, right| order(left, right).is_lt()) {
            return;
        }
        // No sort can place two equal keys without comparing them with each other.
        members.sort_unstable_by(|left, right| {
            let order = order(left, right);
            self.repeated_key |= order.is_eq() && left.start != right.start;
            order
        });
        self.unsorted.clear();
        self.unsorted.extend_from_slice(&text[body..]);
        text.truncate(body);
        for member in members {
            let Member { start, colon, end } = *member;
            let moved = text.len() as u32;
            *member =
                Member { start: moved, colon: moved + (colon - start), end: moved + (end - start) };
            text.extend_from_slice(&self.unsorted[start as usize - body..=end as usize - body]);
        }
    }

    #[inline]
    fn close(&mut self, closer: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(closer);
    }

    /// Writes a whole JSON text.
    pub fn write_json(&mut self, json: &[u8]) -> Result<Range<usize>, Fault> {
        let mut reader = Json::new(json, usize::MAX)?;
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
