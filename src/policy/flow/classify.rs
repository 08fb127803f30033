//! The `classify` entries of a flow policy: which events each one labels, and the terms that show
//! when one cannot match.

use super::label::Label;
use super::spec::ClassifySpec;
use super::{Selector, compile_label, selector};
use crate::policy::doubt::Stake;
use crate::policy::{Outline, Sheet, TermId, TermKind};
use crate::proof::{Event, EventKind, canonical_text};

/// A pair of quotes and two more characters. Values that differ more in length are not compared.
const BYTES_IN_A_SLIP: usize = 4;

pub(super) struct Classifier {
    event_type: Option<EventType>,
    pub subject: Option<Selector>,
    pub doc: Option<Selector>,
    data: Vec<Field>,
    pub label: Label,
}

struct EventType {
    name: String,
    /// The kind that the format defines under that name, if it does.
    kind: Option<EventKind>,
    term: TermId,
}

/// A key of an event's data, and the canonical text that its value must have.
struct Field {
    key: String,
    wanted: Vec<u8>,
    /// The family of the key's values, among the names whose spelling is watched.
    family: String,
    /// The sign that an event was searched for the key.
    tested: TermId,
    key_term: TermId,
    value_term: TermId,
}

impl Classifier {
    /// `replayed` is the sign that some run was replayed.
    pub fn new(spec: &ClassifySpec, replayed: TermId, outline: &mut Outline) -> Self {
        let event_type = spec.type_name.clone().map(|name| {
            let kind = EventKind::known(name.as_bytes());
            let term = outline.term(TermKind::Selector, &format!("type:{name}"));
            // A type of the format is spelt right, whether or not it occurs.
            if kind.is_none() {
                outline.require_after(replayed, term, Stake::Classifier);
            }
            EventType { name, kind, term }
        });
        Self {
            event_type,
            subject: spec.subject.as_ref().map(|it| selector(it, TermKind::Subject, outline)),
            doc: spec.doc.as_ref().map(|doc| selector(doc, TermKind::Selector, outline)),
            data: spec.data.iter().map(|(key, value)| Field::new(key, value, outline)).collect(),
            label: compile_label(&spec.label, outline),
        }
    }

    /// Whether the event's type and subject alone decide a match.
    pub fn ignores_data(&self) -> bool {
        self.data.is_empty() && self.doc.is_none()
    }

    pub fn has_type_of(&self, event: Event, sheet: &mut Sheet) -> bool {
        let Some(EventType { name, kind, term }) = &self.event_type else { return true };
        let matches = kind.map_or_else(|| name == event.type_name(), |kind| kind == event.kind());
        if matches {
            sheet.see(*term);
        }
        matches
    }

    /// Tests all but the subject, which is known to match.
    pub fn matches(&self, event: Event, sheet: &mut Sheet) -> bool {
        self.has_type_of(event, sheet)
            && self.data.iter().all(|field| field.matches(event, sheet))
            && self.doc.as_ref().is_none_or(|doc| event.doc_ids().any(|id| doc.matches(id, sheet)))
    }
}

impl Field {
    fn new(key: &str, value: &serde_json::Value, outline: &mut Outline) -> Self {
        let (tested, key_term) = (outline.sign(), outline.term(TermKind::Field, key));
        if !value.is_null() {
            outline.require_after(tested, key_term, Stake::Classifier);
        }
        let (family, wanted) = (format!("{key}="), canonical_text(value));
        let value_term = outline.term(TermKind::Selector, &format!("{family}{value}"));
        outline.watch_spelling(&family, &value.to_string(), value_term);
        Self { key: key.to_owned(), wanted, family, tested, key_term, value_term }
    }

    fn matches(&self, event: Event, sheet: &mut Sheet) -> bool {
        let found = event.field(&self.key);
        sheet.see(if found.is_some() { self.key_term } else { self.tested });
        let held = found.map_or(b"null".as_slice(), |value| value.as_json());
        let matches = held == self.wanted;
        if matches {
            sheet.see(self.value_term);
        } else if held.len().abs_diff(self.wanted.len()) <= BYTES_IN_A_SLIP
            && !sheet.seen[self.value_term.index()]
        {
            sheet.meet(&self.family, &String::from_utf8_lossy(held));
        }
        matches
    }
}
