//! What an engine is told about a point, and which parts of that a policy reads.

use std::borrow::Cow;

use crate::policy::flow::Origin;
use crate::policy::probe::tokens_of;
use crate::proof::{Event, EventKind, Run, Value};

/// A model call, tool call or retrieval.
pub(super) struct Point<'a> {
    pub run: Run<'a>,
    /// Tells the runs of one judge apart.
    pub run_number: u64,
    pub event: Event<'a>,
    pub subject: &'a str,
    pub before: &'a Before<'a>,
}

/// What a run did before a point.
pub(super) struct Before<'a> {
    pub origin: Origin,
    /// Each once, in the order of their first calls. Kept only for a policy that reads them.
    pub subjects: Vec<&'a str>,
    pub same_subject: i64,
    tool_calls: i64,
    llm_calls: i64,
    retrievals: i64,
    tokens: i64,
    uncounted_llm_calls: i64,
}

pub(super) const COUNTS: usize = 6;

impl Before<'_> {
    pub const NOTHING: Self = Self {
        origin: Origin::Trusted,
        subjects: Vec::new(),
        same_subject: 0,
        tool_calls: 0,
        llm_calls: 0,
        retrievals: 0,
        tokens: 0,
        uncounted_llm_calls: 0,
    };

    /// The numbers, under the names that policies read them by.
    pub fn counts(&self) -> [(&'static str, i64); COUNTS] {
        [
            ("sameSubject", self.same_subject),
            ("toolCalls", self.tool_calls),
            ("llmCalls", self.llm_calls),
            ("retrievals", self.retrievals),
            ("tokens", self.tokens),
            ("uncountedLlmCalls", self.uncounted_llm_calls),
        ]
    }

    pub fn count(&mut self, event: Event) {
        match event.kind() {
            EventKind::ToolCall => self.tool_calls += 1,
            EventKind::RagRetrieve => self.retrievals += 1,
            _ => {
                self.llm_calls += 1;
                match tokens_of(event) {
                    Some(tokens) => self.tokens = self.tokens.saturating_add(tokens as i64),
                    None => self.uncounted_llm_calls += 1,
                }
            }
        }
    }
}

/// The parts of a point that a policy can read, beside its agent, type, subject and model. An
/// engine is given nothing else, so two points that agree on these get the same answer.
pub(super) struct Reads {
    pub sequence: bool,
    pub time: bool,
    pub origin: bool,
    pub subjects: bool,
    counts: [bool; COUNTS],
    /// The top-level fields of the data, unless the policy can read all of it.
    pub fields: Option<Vec<String>>,
}

impl Reads {
    /// `is_read` is asked about paths, such as `before`, `tokens`.
    pub fn new(is_read: impl Fn(&[&str]) -> bool, fields: Option<Vec<String>>) -> Self {
        Self {
            sequence: is_read(&["sequence"]),
            time: is_read(&["timeMs"]),
            origin: is_read(&["before", "origin"]),
            subjects: is_read(&["before", "subjects"]),
            counts: Before::NOTHING.counts().map(|(key, _)| is_read(&["before", key])),
            fields,
        }
    }

    pub fn counts_of(&self, before: &Before) -> impl Iterator<Item = (&'static str, i64)> {
        let counts = before.counts().into_iter().zip(self.counts);
        counts.filter_map(|(count, is_read)| is_read.then_some(count))
    }

    /// The members of the event's data that are among [`Self::fields`].
    pub fn fields_of<'a>(
        &self,
        event: Event<'a>,
    ) -> impl Iterator<Item = (Cow<'a, str>, Value<'a>)> {
        let fields = self.fields.as_deref().unwrap_or_default();
        let members = event.data().members().filter(|_| !fields.is_empty()).into_iter().flatten();
        members.filter(|(key, _)| fields.iter().any(|field| field == key))
    }
}
