//! How much of a policy the traffic has put to the test. A rule that nothing reached changes
//! nothing in shadow, and may still change everything once it is enforced.

use std::fmt;

use super::{Snapshot, Standing};
use crate::pattern::Pattern;
use crate::policy::{Probe, Rule, Term, TermKind};
use crate::shadow::Candidate;
use crate::text::{Inert, nearest};

pub(crate) struct Coverage<'a> {
    /// In the policy's order. An implicit rule is here only if it fired.
    pub rules: Vec<RuleCoverage<'a>>,
    pub unseen: Vec<Unseen<'a>>,
}

pub(crate) struct RuleCoverage<'a> {
    pub rule: &'a Rule,
    /// Points at which its selectors matched, so that its conditions were tested.
    pub reached: u64,
    /// Points that it decided.
    pub fired: u64,
    pub is_exercised: bool,
    /// The terms for want of which it was not exercised.
    pub lacks: Vec<&'a Term>,
}

/// A name in the policy that never occurred in the traffic.
pub(crate) struct Unseen<'a> {
    pub term: &'a Term,
    /// A subject that did occur, is spelt nearly the same, and that the policy does not name.
    pub near_miss: Option<&'a str>,
}

/// One policy's coverage over what its assessment rests on.
pub(crate) fn coverage<'a>(
    snapshot: &'a Snapshot,
    candidate: &'a Candidate,
    standing: &Standing,
) -> Coverage<'a> {
    let (outline, detail) = (candidate.policy.outline(), standing.figures.sample().detail());
    let is_seen = |index: usize| detail.seen.get(index) == Some(&true);

    let rules = outline.rules.iter().enumerate().map(|(index, rule)| {
        let count = |counts: &[u64]| counts.get(index).copied().unwrap_or_default();
        let (reached, fired) = (count(&detail.reached), count(&detail.fired));
        let unmet = rule.needs.iter().filter(|group| !group.iter().any(|id| is_seen(id.index())));
        let unmet: Vec<_> = unmet.filter(|_| fired == 0).collect();
        let is_exercised =
            fired > 0 || if rule.needs.is_empty() { reached > 0 } else { unmet.is_empty() };
        let lacks = unmet.into_iter().flatten().filter_map(|id| outline.terms.get(id.index()));
        RuleCoverage { rule, reached, fired, is_exercised, lacks: lacks.collect() }
    });

    let named = outline.terms.iter().filter(|term| term.kind == TermKind::Subject);
    let named: Vec<Pattern> = named.map(|term| term.text.as_str().into()).collect();
    let unseen = outline.terms.iter().enumerate().filter(|(index, _)| !is_seen(*index));
    let unseen = unseen.map(|(_, term)| {
        let subjects =
            if term.kind == TermKind::Subject { snapshot.busiest_subjects() } else { &[] };
        let resembles = resembles(&term.text);
        let near = subjects.iter().find(|it| resembles(it) && !Pattern::any(&named, it));
        Unseen { term, near_miss: near.map(|subject| &**subject) }
    });

    Coverage {
        rules: rules.filter(|it| !it.rule.is_implicit || it.fired > 0).collect(),
        unseen: unseen.collect(),
    }
}

/// Tells whether `written` could be a slip for a subject, in its prefix or in its name. The two are
/// compared apart, since a shared `tool:` would make all short names look alike.
fn resembles(written: &str) -> impl Fn(&str) -> bool {
    fn parts(subject: &str) -> (&str, &str) {
        subject.split_once(':').unwrap_or(("", subject))
    }
    let stem = written.strip_suffix('*');
    let (prefix, name) = parts(stem.unwrap_or(written));
    move |subject| {
        let (their_prefix, mut their_name) = parts(subject);
        if stem.is_some() {
            their_name = &their_name[..their_name.floor_char_boundary(name.len())];
        }
        if prefix == their_prefix {
            // Any name is one slip away from a very short stem.
            (stem.is_none() || name.len() > 3) && is_close(name, their_name)
        } else {
            name == their_name && (prefix.is_empty() || is_close(prefix, their_prefix))
        }
    }
}

fn is_close(ours: &str, theirs: &str) -> bool {
    // Two edits change the set of letters in at most four places, which is quick to rule out.
    let letters = |text: &str| text.chars().fold(0u32, |set, it| set | 1 << (it as u32 % 32));
    ours.len().abs_diff(theirs.len()) <= 2
        && (letters(ours) ^ letters(theirs)).count_ones() <= 4
        && nearest(ours, [theirs]).is_some()
}

impl fmt::Display for Unseen<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.term.kind {
            TermKind::Class => "class ",
            TermKind::Field => "field ",
            TermKind::Subject | TermKind::Selector => "",
        };
        write!(out, "{kind}`{}` never seen", Inert(&self.term.text))?;
        self.near_miss.map_or(Ok(()), |near| write!(out, "; did you mean `{}`?", Inert(near)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_the_name_the_prefix_or_a_stem_is_a_near_miss() {
        let slips = ["tool:send_emial", "tools:send_email", "send_email", "tool:sned_*", "tools:*"];
        for written in slips {
            assert!(resembles(written)("tool:send_email"), "{written}");
        }
    }

    #[test]
    fn another_name_is_no_near_miss() {
        for (written, subject) in
            [("tool:ls", "tool:rm"), ("mcp:*", "llm:openai"), ("tool:x*", "tool:search")]
        {
            assert!(!resembles(written)(subject), "{written}");
        }
    }
}
