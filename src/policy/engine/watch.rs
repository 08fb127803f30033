//! The names that a Rego or Cedar source compares the input with. Each becomes a term, so that a
//! misspelt one shows as never seen.

use std::borrow::Cow;
use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::point::Point;
use crate::pattern::Pattern;
use crate::policy::flow::Origin;
use crate::policy::probe::model_of;
use crate::policy::{Outline, Rule, Sheet, TermId, TermKind};
use crate::proof::EventKind;

/// A part of the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Facet {
    Subject,
    Agent,
    Model,
    Type,
    Origin,
    /// The text is a path in the event's data, which is seen when it has a value.
    Field,
    /// The text is a reference to something that the policy lacks, so it is never seen.
    Missing,
}

#[derive(Clone, PartialEq)]
pub(super) struct Watch {
    facet: Facet,
    text: Pattern,
    /// Otherwise a `*` stands for itself, as it does in `==`.
    is_pattern: bool,
    /// What no `*` matches.
    delimiters: Vec<char>,
}

impl Watch {
    pub fn exact(facet: Facet, text: &str) -> Self {
        Self { facet, text: text.into(), is_pattern: false, delimiters: Vec::new() }
    }

    /// What it means to compare the input at `path` with `text`, if that is a name.
    pub fn comparing(path: &[&str], text: &str, is_pattern: bool) -> Option<Self> {
        let (facet, prefix) = match path {
            ["subject"] | ["before", "subjects"] => (Facet::Subject, ""),
            ["data", "tool"] => (Facet::Subject, "tool:"),
            ["data", "provider"] => (Facet::Subject, "llm:"),
            ["data", "store"] => (Facet::Subject, "rag:"),
            ["data", "model"] => (Facet::Model, ""),
            ["agent"] => (Facet::Agent, ""),
            ["type"] => (Facet::Type, ""),
            // Which origins occur is up to the traffic, so only an impossible one is watched.
            ["before", "origin"] if !Origin::ALL.iter().any(|it| it.name() == text) => {
                (Facet::Origin, "")
            }
            _ if ["tool:", "llm:", "rag:"].iter().any(|it| text.starts_with(it)) => {
                (Facet::Subject, "")
            }
            _ => return None,
        };
        Some(Self { is_pattern, ..Self::exact(facet, &format!("{prefix}{text}")) })
    }

    #[cfg(feature = "rego")]
    pub fn delimited_by(self, delimiters: &[char]) -> Self {
        Self { delimiters: delimiters.to_vec(), ..self }
    }

    fn term(&self, outline: &mut Outline) -> TermId {
        let (kind, prefix) = match self.facet {
            Facet::Subject => (TermKind::Subject, ""),
            Facet::Field => (TermKind::Field, ""),
            Facet::Missing => (TermKind::Selector, ""),
            Facet::Agent => (TermKind::Selector, "agent:"),
            Facet::Model => (TermKind::Selector, "model:"),
            Facet::Type => (TermKind::Selector, "type:"),
            Facet::Origin => (TermKind::Selector, "origin:"),
        };
        outline.term(kind, &format!("{prefix}{}", self.text.as_str()))
    }

    fn occurs_at(&self, Point { run, event, subject, before, .. }: &Point) -> bool {
        let text = self.text.as_str();
        let found: Cow<str> = match self.facet {
            Facet::Subject => (*subject).into(),
            Facet::Agent => run.agent().into(),
            Facet::Model if event.kind() == EventKind::LlmCall => model_of(*event),
            Facet::Model | Facet::Missing => return false,
            Facet::Type => event.type_name().into(),
            Facet::Origin => before.origin.name().into(),
            Facet::Field => {
                let mut keys = text.split('.');
                let top = keys.next().and_then(|key| event.field(key));
                let nested = top.and_then(|top| keys.try_fold(top, |value, key| value.get(key)));
                return nested.or_else(|| event.field(text)).is_some();
            }
        };
        let delimiters_in = |text: &str| text.matches(&self.delimiters[..]).count();
        match self.is_pattern {
            true => self.text.matches(&found) && delimiters_in(&found) == delimiters_in(text),
            false => found == text,
        }
    }
}

/// One comparison in a source. It has been exercised once any of its names was seen. If none of
/// them could be found, only the rule's firing shows that they are spelt right.
#[derive(Clone)]
pub(super) struct Mention {
    pub any_of: Vec<Watch>,
    /// Its holding can lead to a denial, so that a misspelling in it allows more.
    pub can_deny: bool,
    /// Its rule can also fire for reasons that have nothing to do with it.
    pub has_rivals: bool,
}

impl Mention {
    /// The groups of which one name each has to be seen. A list may well hold a tool that is
    /// rarely called, but no field or constant makes up for another.
    fn groups(&self) -> Vec<Vec<&Watch>> {
        let stands_alone = |it: &&Watch| matches!(it.facet, Facet::Field | Facet::Missing);
        let (alone, listed): (Vec<_>, Vec<_>) = self.any_of.iter().partition(stands_alone);
        let listed = (alone.is_empty() || !listed.is_empty()).then_some(listed);
        alone.into_iter().map(|it| vec![it]).chain(listed).collect()
    }

    fn outlasts_firing(&self) -> bool {
        self.can_deny && self.has_rivals
    }
}

/// Joins the mentions of branches of which any one may hold.
pub(super) fn alternatives(mentions: Vec<Mention>) -> impl Iterator<Item = Mention> {
    let mut joined: BTreeMap<_, Vec<Watch>> = BTreeMap::new();
    for Mention { any_of, can_deny, has_rivals } in mentions {
        if any_of.is_empty() {
            joined.entry((None, can_deny, has_rivals)).or_default();
        }
        for watch in any_of {
            joined.entry((Some(watch.facet), can_deny, has_rivals)).or_default().push(watch);
        }
    }
    let mention = |((_, can_deny, has_rivals), any_of)| Mention { any_of, can_deny, has_rivals };
    joined.into_iter().map(mention)
}

#[derive(Default)]
pub(super) struct Watches(Vec<(Watch, TermId)>);

impl Watches {
    /// Watches all that is mentioned, and gives `rule` its needs. With `grants`, the mentions are
    /// of rules that allow.
    pub fn add(
        &mut self,
        rule: Rule,
        mentions: &[Mention],
        grants: bool,
        outline: &mut Outline,
    ) -> Rule {
        let (mut lasting, mut others) = (IndexSet::new(), IndexSet::new());
        for mention in mentions {
            for group in mention.groups() {
                let terms: Vec<_> = group.into_iter().map(|it| self.term(it, outline)).collect();
                if mention.outlasts_firing() {
                    lasting.insert(terms);
                } else if mention.can_deny || !grants {
                    others.insert(terms);
                }
            }
        }
        Rule {
            lasting_needs: lasting.len(),
            needs: lasting.union(&others).cloned().collect(),
            ..rule
        }
    }

    fn term(&mut self, watch: &Watch, outline: &mut Outline) -> TermId {
        let entry = (watch.clone(), watch.term(outline));
        if !self.0.contains(&entry) {
            self.0.push(entry.clone());
        }
        entry.1
    }

    pub fn unseen(&self) -> Unseen<'_> {
        Unseen(self.0.iter().collect())
    }
}

/// What one judge is still looking for.
pub(super) struct Unseen<'a>(Vec<&'a (Watch, TermId)>);

impl Unseen<'_> {
    pub fn look_at(&mut self, point: &Point, sheet: &mut Sheet) {
        let seen = self.0.extract_if(.., |(watch, _)| watch.occurs_at(point));
        seen.for_each(|(_, term)| sheet.see(*term));
    }
}
