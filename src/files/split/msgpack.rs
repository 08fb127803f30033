//! Splits MessagePack into records: maps one after another, or in arrays.
//!
//! Only lengths say where a record ends, so nothing after a damaged one can be found.

use rmp::Marker;

use super::Flaw;
use super::header::{Header, is_array, is_map};
use super::window::{Cut, Extent, Window};

#[derive(Default)]
pub(super) struct MessagePack {
    /// What the arrays so far have announced and not yet delivered.
    items_owed: u64,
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
        window.line += 1;
        Some((window.line - 1, cut))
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
        let mut end = self.bytes;
        while self.values > 0
            && let Some(header) = bytes.get(end as usize..).and_then(Header::read)
        {
            end += header.len as u64 + header.payload;
            self.values = (self.values - 1).saturating_add(header.children);
        }
        let at = end.min(bytes.len() as u64);
        self.bytes = end - at;
        match self.is_empty() && end < bytes.len() as u64 {
            true => Extent::Ends(at as usize),
            false => Extent::AtLeast(at as usize),
        }
    }
}
