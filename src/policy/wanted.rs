//! The values that a policy compares one field of an event with, and the terms that show when one
//! of them is misspelt.

use std::ops::RangeInclusive;

use hashbrown::HashMap;

use super::{Outline, Sheet, TermId, TermKind};
use crate::proof::canonical_text;

/// A pair of quotes and two more characters.
const BYTES_IN_A_SLIP: usize = 4;

pub(super) struct Wanted {
    /// By their canonical texts, which are equal when the values are.
    terms: HashMap<Vec<u8>, TermId>,
    /// The field's values, among the names whose spelling is watched.
    family: String,
    /// A text of any other length is no slip, and may be a whole prompt.
    near_lengths: RangeInclusive<usize>,
}

impl Wanted {
    pub fn new(field: &str, values: &[serde_json::Value], outline: &mut Outline) -> Self {
        let family = format!("{field}=");
        let declare = |value| {
            let term = outline.term(TermKind::Selector, &format!("{family}{value}"));
            outline.watch_spelling(&family, &format!("{value}"), term);
            (canonical_text(value), term)
        };
        let terms: HashMap<_, _> = values.iter().map(declare).collect();
        let lengths = || terms.keys().map(Vec::len);
        let (shortest, longest) = (lengths().min().unwrap_or(0), lengths().max().unwrap_or(0));
        let near_lengths = shortest.saturating_sub(BYTES_IN_A_SLIP)..=longest + BYTES_IN_A_SLIP;
        Self { terms, family, near_lengths }
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.terms.keys().map(Vec::as_slice)
    }

    /// Whether the canonical text `json` is one of the values.
    pub fn has(&self, json: &[u8], sheet: &mut Sheet) -> bool {
        if !self.near_lengths.contains(&json.len()) {
            return false;
        }
        let term = self.terms.get(json);
        match term {
            Some(term) => sheet.see(*term),
            None if self.terms.values().all(|term| sheet.seen[term.index()]) => {}
            None => sheet.meet(&self.family, &String::from_utf8_lossy(json)),
        }
        term.is_some()
    }
}
