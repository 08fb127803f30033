//! Notices a class, model, principal or value in the traffic that is spelt nearly like one that the
//! policy names. Only a sign records that, since a name from a run may be personal data.

use std::sync::Arc;

use super::doubt::Stake;
use super::outline::{Outline, Term, TermId, TermKind};
use crate::text::nearest;

/// The family of classes. That of a selector is its prefix.
pub(super) const CLASS: &str = "class";
pub(super) const MODEL: &str = "model";
pub(super) const AGENT: &str = "agent";
const SELECTORS: [&str; 5] = [MODEL, AGENT, "role", "user", "tenant"];

/// The names of a policy whose spelling is watched.
#[derive(Clone, Debug, Default)]
pub(super) struct Spellings(Vec<Watched>);

#[derive(Clone, Debug)]
struct Watched {
    family: String,
    name: String,
    shape: Shape,
    term: TermId,
    sign: TermId,
}

impl Outline {
    /// Requires `term` of traffic that holds a slip for `name` among the names of `family`.
    pub(super) fn watch_spelling(&mut self, family: &str, name: &str, term: TermId) {
        let (sign, shape) = (self.sign(), Shape::of(name));
        self.require_after(sign, term, Stake::NearMiss);
        let watched = Watched { family: family.into(), name: name.into(), shape, term, sign };
        Arc::make_mut(&mut self.spellings).0.push(watched);
    }

    /// Watches each class, model and principal of the outline's own.
    pub(super) fn watch_literals(&mut self) {
        for (index, term) in self.terms.clone().iter().enumerate() {
            if let Some((family, name)) = literal(term) {
                self.watch_spelling(family, name, TermId(index));
            }
        }
    }
}

impl Spellings {
    /// Sets the sign of each unseen term that `name` is a slip away from, unless the policy has
    /// that name too.
    pub fn meet(&self, family: &str, name: &str, seen: &mut [bool]) {
        if self.0.is_empty() {
            return;
        }
        let shape = Shape::of(name);
        let alike = || self.0.iter().filter(|it| it.shape.is_near(shape) && it.family == family);
        if alike().any(|it| it.name == name) {
            return;
        }
        for Watched { name: written, term, sign, .. } in alike() {
            if !seen[term.index()] && !seen[sign.index()] {
                seen[sign.index()] = is_slip(written, name);
            }
        }
    }
}

/// The family and the name of a term that is neither a pattern nor a regular expression.
fn literal(term: &Term) -> Option<(&'static str, &str)> {
    let (family, name) = match term.kind {
        _ if term.part.is_some() => return None,
        TermKind::Class => (CLASS, &*term.text),
        TermKind::Selector => {
            let (prefix, name) = term.text.split_once(':')?;
            (SELECTORS.into_iter().find(|family| *family == prefix)?, name)
        }
        _ => return None,
    };
    (!name.starts_with('/') && !name.contains('*')).then_some((family, name))
}

/// Whether two names differ only in letter case and punctuation, or by a slip in one word.
///
/// Honest names are often neighbours, such as `pii` and `phi`, or `gpt-4` and `gpt-5`. So other
/// digits make another name, and so do other letters in a short word.
pub(super) fn is_slip(ours: &str, theirs: &str) -> bool {
    if bare(ours).eq(bare(theirs)) {
        return true;
    }
    if !Shape::of(ours).is_near(Shape::of(theirs)) || words(ours).count() != words(theirs).count() {
        return false;
    }
    let mut differing = words(ours).zip(words(theirs)).filter(|(a, b)| bare(a).ne(bare(b)));
    let (Some((ours, theirs)), None) = (differing.next(), differing.next()) else { return false };
    let is_long = ours.len().max(theirs.len()) > 3;
    (is_long || Shape::of(ours) == Shape::of(theirs)) && nearest(ours, [theirs]).is_some()
}

fn bare(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|it| it.is_alphanumeric()).map(|it| it.to_ascii_lowercase())
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|it: char| !it.is_alphanumeric())
}

/// What a slip changes little or not at all, which rules most names out in a few instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Shape {
    /// A hash of the digits, in order.
    digits: u64,
    /// A set of the letters.
    letters: u32,
    length: usize,
}

impl Shape {
    fn of(name: &str) -> Self {
        let mut shape = Self::default();
        for character in bare(name) {
            shape.length += 1;
            if character.is_ascii_digit() {
                shape.digits = shape.digits.wrapping_mul(131).wrapping_add(character.into());
            } else {
                shape.letters |= 1 << (character as u32 % 32);
            }
        }
        shape
    }

    fn is_near(self, other: Self) -> bool {
        self.digits == other.digits
            && self.length.abs_diff(other.length) <= 2
            && (self.letters ^ other.letters).count_ones() <= 4
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_punctuation_and_a_typo_are_slips() {
        let pairs =
            [("PII", "pii"), ("gpt4o", "gpt-4o"), ("gtp-4o", "gpt-4o"), ("globx", "globex")];
        for (ours, theirs) in pairs {
            assert!(is_slip(ours, theirs), "{ours}");
        }
    }

    #[test]
    fn neighbouring_names_are_no_slips() {
        let pairs = [
            ("phi", "pii"),
            ("gpt-4", "gpt-4o"),
            ("claude-sonnet-4-5", "claude-sonnet-4-6"),
            ("tenant17", "tenant18"),
            ("acme-eu", "acme-us"),
        ];
        for (ours, theirs) in pairs {
            assert!(!is_slip(ours, theirs), "{ours}");
        }
    }
}
