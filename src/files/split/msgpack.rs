//! Splits MessagePack into records: maps one after another, or in arrays.
//!
//! Only lengths say where a record ends, so nothing after a damaged one can be found.

use rmp::Marker;

use super::Flaw;
use super::window::{Cut, Extent, Window};

#[derive(Default)]
pub(super) struct MessagePack {
    records: u64,
    /// What the arrays so far have announced and not yet delivered.
    items_owed: u64,
}

/// The start of a value.
struct Header {
    marker: Marker,
    len: usize,
    /// The bytes that follow it, and the values that it holds.
    payload: u64,
    children: u64,
}

/// Whether a file that starts with `head` is MessagePack. No JSON text starts with a map or an
/// array, but a bad first line of JSON Lines may.
pub(super) fn detect(head: &[u8]) -> bool {
    let Some(first) = head.first().map(|byte| Marker::from_u8(*byte)) else { return false };
    let after_header = |bytes| Header::read(bytes).and_then(|header| bytes.get(header.len..));
    let map = if is_array(first) { after_header(head) } else { Some(head) };
    let key = map.and_then(after_header).and_then(Header::read);
    let has_key = key.is_some_and(|key| matches!(key.marker, Marker::FixStr(_) | Marker::Str8));
    (is_map(first) || is_array(first)) && (has_key || memchr::memmem::find(head, b"\n{").is_none())
}

impl MessagePack {
    /// The next record, and its number.
    pub fn next(&mut self, window: &mut Window) -> Option<(u64, Cut)> {
        let cut = self.cut(window)?;
        self.records += 1;
        Some((self.records, cut))
    }

    fn cut(&mut self, window: &mut Window) -> Option<Cut> {
        loop {
            let head = window.peek(Header::MAX_LEN);
            match (head.first(), Header::read(head)) {
                (None, _) => {
                    return (std::mem::take(&mut self.items_owed) > 0)
                        .then_some(Err(Flaw::UnclosedArray));
                }
                // What a dump of a topic puts between records.
                (Some(b'\n'), _) if self.items_owed == 0 => window.take(1),
                (_, Some(array)) if is_array(array.marker) && self.items_owed == 0 => {
                    self.items_owed = array.children;
                    window.take(array.len)
                }
                _ => break,
            };
        }
        let is_item = self.items_owed > 0;
        let mut value = Unread { bytes: 0, values: 1 };
        let cut = window.cut(0, |rest| value.feed(rest));
        self.items_owed = if value.is_empty() { self.items_owed.saturating_sub(1) } else { 0 };
        let starts_record = |byte: u8| {
            let marker = Marker::from_u8(byte);
            byte == b'\n' || is_map(marker) || is_array(marker)
        };
        // Reading further would move the record, so `feed` has seen to it that this byte is held.
        let next = window.bytes().first().copied();
        if value.is_empty() && (is_item || next.is_none_or(starts_record)) {
            return Some(cut);
        }
        window.cut(0, |rest| Extent::AtLeast(rest.len())).ok();
        Some(Err(Flaw::LostTrack))
    }
}

/// What is left of a value.
struct Unread {
    bytes: u64,
    values: u64,
}

impl Unread {
    fn is_empty(&self) -> bool {
        self.bytes == 0 && self.values == 0
    }

    /// Reads on. It ends only once it has seen the byte after the value, if there is one.
    fn feed(&mut self, bytes: &[u8]) -> Extent {
        let mut at = 0;
        loop {
            let skipped = self.bytes.min((bytes.len() - at) as u64);
            (at, self.bytes) = (at + skipped as usize, self.bytes - skipped);
            if self.is_empty() && at < bytes.len() {
                return Extent::Ends(at);
            }
            let Some(header) = Header::read(&bytes[at..]) else { return Extent::AtLeast(at) };
            at += header.len;
            self.bytes = header.payload;
            self.values = (self.values - 1).saturating_add(header.children);
        }
    }
}

impl Header {
    const MAX_LEN: usize = 5;

    /// `None` if `bytes` ends within the header.
    #[inline]
    fn read(bytes: &[u8]) -> Option<Self> {
        use Marker::*;
        let marker = Marker::from_u8(*bytes.first()?);
        let (size_len, fixed_size) = match marker {
            FixStr(size) | FixArray(size) | FixMap(size) => (0, size),
            Str8 | Bin8 | Ext8 => (1, 0),
            Str16 | Bin16 | Ext16 | Array16 | Map16 => (2, 0),
            Str32 | Bin32 | Ext32 | Array32 | Map32 => (4, 0),
            FixPos(_) | FixNeg(_) | Null | True | False | Reserved => (0, 0),
            U8 | I8 | FixExt1 => (0, 1),
            U16 | I16 | FixExt2 => (0, 2),
            U32 | I32 | F32 | FixExt4 => (0, 4),
            U64 | I64 | F64 | FixExt8 => (0, 8),
            FixExt16 => (0, 16),
        };
        let digits = bytes.get(1..1 + size_len)?.iter();
        let size = digits.fold(u64::from(fixed_size), |size, &byte| size << 8 | u64::from(byte));
        let (payload, children) = match marker {
            _ if is_array(marker) => (0, size),
            _ if is_map(marker) => (0, 2 * size),
            // An extension's type comes before its data.
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => {
                (1 + size, 0)
            }
            _ => (size, 0),
        };
        Some(Self { marker, len: 1 + size_len, payload, children })
    }
}

fn is_map(marker: Marker) -> bool {
    matches!(marker, Marker::FixMap(_) | Marker::Map16 | Marker::Map32)
}

fn is_array(marker: Marker) -> bool {
    matches!(marker, Marker::FixArray(_) | Marker::Array16 | Marker::Array32)
}
