//! Labels: what a context holds, and how far it can be trusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Outline, TermId, TermKind};
use crate::proof::EventKind;

/// Where information came from, from the most trusted to the least.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
// A replay stores this at each event and loads it as a word. A narrower store stalls that load.
#[repr(u32)]
pub(in crate::policy) enum Origin {
    Trusted,
    Model,
    #[default]
    Untrusted,
}

impl Origin {
    pub const ALL: [Self; 3] = [Self::Trusted, Self::Model, Self::Untrusted];

    /// What an event brings into the context, unless a classifier says otherwise.
    pub fn of(kind: EventKind) -> Self {
        match kind {
            EventKind::AgentInput | EventKind::RagRetrieve | EventKind::ToolCall => Self::Untrusted,
            EventKind::LlmCall => Self::Model,
            _ => Self::Trusted,
        }
    }

    pub fn name(self) -> &'static str {
        ["trusted", "model", "untrusted"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Label {
    pub classes: Classes,
    pub origin: Origin,
}

impl Label {
    pub const TRUSTED: Self = Self::bare(Origin::Trusted);

    const fn bare(origin: Origin) -> Self {
        Self { classes: Classes::NONE, origin }
    }

    /// A label with no classes.
    pub fn of(origin: Origin) -> &'static Self {
        static BY_ORIGIN: [Label; 3] =
            [Label::TRUSTED, Label::bare(Origin::Model), Label::bare(Origin::Untrusted)];
        &BY_ORIGIN[origin as usize]
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.origin = self.origin.max(other.origin);
        self.classes.add(&other.classes);
    }
}

/// A set of the classes that some rule names, with one bit for each term of the outline. No other
/// class can change an outcome.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Classes {
    first: u64,
    further: Vec<u64>,
}

impl Classes {
    const NONE: Self = Self { first: 0, further: Vec::new() };

    pub fn named(names: impl Iterator<Item = impl AsRef<str>>, outline: &Outline) -> Self {
        names.filter_map(|name| outline.find_term(TermKind::Class, name.as_ref())).collect()
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.first |= other.first;
        if !other.further.is_empty() {
            self.add_further(&other.further);
        }
    }

    #[cold]
    fn add_further(&mut self, words: &[u64]) {
        self.further.resize(self.further.len().max(words.len()), 0);
        self.further.iter_mut().zip(words).for_each(|(ours, theirs)| *ours |= theirs);
    }

    #[inline]
    pub fn includes(&self, other: &Self) -> bool {
        let has = |(index, word): (usize, &u64)| word & !self.further.get(index).unwrap_or(&0) == 0;
        other.further.iter().enumerate().all(has) && other.first & !self.first == 0
    }

    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        other.further.iter().zip(&self.further).any(|(theirs, ours)| theirs & ours != 0)
            || self.first & other.first != 0
    }

    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        let words = std::iter::once(&self.first).chain(&self.further).enumerate();
        words.flat_map(|(index, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| TermId(index * 64 + bit))
        })
    }
}

impl FromIterator<TermId> for Classes {
    fn from_iter<I: IntoIterator<Item = TermId>>(terms: I) -> Self {
        let mut classes = Self::NONE;
        for TermId(index) in terms {
            let (words, bit) = (index / 64, 1 << (index % 64));
            if words == 0 {
                classes.first |= bit;
            } else {
                classes.further.resize(classes.further.len().max(words), 0);
                classes.further[words - 1] |= bit;
            }
        }
        classes
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn classes_behave_as_sets_of_any_size_and_never_shrink() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let mut set = || -> BTreeSet<usize> {
                (0..random.usize(..5)).map(|_| random.usize(..6) * 50).collect()
            };
            let (left, right) = (set(), set());
            let bits = |set: &BTreeSet<usize>| set.iter().copied().map(TermId).collect::<Classes>();
            assert_eq!(bits(&left).includes(&bits(&right)), left.is_superset(&right));
            assert_eq!(bits(&left).meets(&bits(&right)), !left.is_disjoint(&right));

            let mut joined = bits(&left);
            joined.add(&bits(&right));
            assert!(joined.terms().map(TermId::index).eq(left.union(&right).copied()));
        }
    }
}
