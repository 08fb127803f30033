//! Where a judge writes: the rulings on the current run, and coverage over all of its runs.

use serde::Serialize;

use super::outline::{Outline, RuleId, TermId};
use crate::proof::Event;

/// What an enforcer would have done at a point, from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The call goes ahead.
    Allowed,
    /// The call waits for a person.
    ApprovalRequired,
    /// The call is stopped.
    Denied,
    /// The policy could not decide. This is never taken for an allow.
    Error,
}

/// The outcome at one decision point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    /// The event's place in its run.
    pub event: usize,
    /// What would have happened.
    pub outcome: Outcome,
    /// The rule that decided, if one did.
    pub rule: Option<RuleId>,
}

/// Where a flow policy got a run's labels from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Labels {
    /// From the checks that the live guard recorded, which is exact.
    Recorded,
    /// From a replay of the events, which cannot see all that a guard sees.
    Inferred,
}

/// The rulings on one run, and the coverage of all runs so far.
#[derive(Debug)]
pub struct Sheet {
    pub(crate) rulings: Vec<Ruling>,
    pub(crate) labels: Option<Labels>,
    /// Points that went ahead, though a control in observe mode refused them.
    pub(crate) observed: u64,
    pub(crate) is_out_of_time: bool,
    /// By event, and kept only when a run is being explained.
    pub(crate) notes: Option<Vec<(usize, String)>>,
    pub(crate) reached: Vec<u64>,
    pub(crate) seen: Vec<bool>,
}

impl Sheet {
    /// A blank sheet for the policy of `outline`.
    pub fn new(outline: &Outline) -> Self {
        Self {
            rulings: Vec::with_capacity(32),
            labels: None,
            observed: 0,
            is_out_of_time: false,
            notes: None,
            reached: vec![0; outline.rules.len()],
            seen: vec![false; outline.terms.len()],
        }
    }

    /// Forgets the last run, and keeps the coverage.
    #[inline]
    pub fn next_run(&mut self) {
        self.rulings.clear();
        (self.labels, self.observed) = (None, 0);
    }

    /// The rulings on the current run.
    pub fn rulings(&self) -> &[Ruling] {
        &self.rulings
    }

    /// Allows a point that no rule speaks of.
    #[inline]
    pub fn allow(&mut self, event: Event) {
        self.rulings.push(Ruling { event: event.index(), outcome: Outcome::Allowed, rule: None });
    }

    /// Records that `rule` decided a point.
    #[inline]
    pub fn decide(&mut self, event: Event, outcome: Outcome, rule: RuleId) {
        self.rulings.push(Ruling { event: event.index(), outcome, rule: Some(rule) });
    }

    /// Counts a point at which a rule's selectors matched, so that its conditions were tested.
    #[inline]
    pub fn reach(&mut self, rule: RuleId) {
        self.reached[rule.index()] += 1;
    }

    /// Records that a term occurred in the traffic. Once for each judge is enough.
    #[inline]
    pub fn see(&mut self, term: TermId) {
        self.seen[term.index()] = true;
    }

    /// Counts a point that a control in observe mode refuses, whatever its outcome.
    pub fn observe(&mut self) {
        self.observed += 1;
    }

    /// Says where the run's labels came from.
    pub fn label(&mut self, labels: Labels) {
        self.labels = Some(labels);
    }

    /// Gives up on a run that takes too long. That depends on load, so it is no outcome: nothing on
    /// this sheet is counted, and a policy that keeps doing it is suspended.
    pub fn give_up(&mut self) {
        self.is_out_of_time = true;
    }

    /// Adds a line to a step of the run's timeline. `text` is called only when someone is looking,
    /// and must not quote the run's content.
    #[inline]
    pub fn note(&mut self, event: Event, text: impl FnOnce() -> String) {
        if let Some(notes) = &mut self.notes {
            notes.push((event.index(), text()));
        }
    }
}
