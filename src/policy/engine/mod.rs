//! The `rego` and `cedar` kinds, and what they share: the points of a run, what the run did before
//! each, and the names that a policy's source expects to meet.

#[cfg(feature = "cedar")]
pub(super) mod cedar;
#[cfg(feature = "rego")]
pub(super) mod rego;
mod watch;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::file::PolicyFile;
use super::flow::Origin;
use super::probe::tokens_of;
use super::{Judge, Memo, Sheet};
use crate::document::{Document, LoadError, Located};
use crate::proof::{Event, EventKind, Run};
use watch::Watches;

/// A sound policy needs some microseconds for a point. This keeps one run from holding a worker.
const TIME_PER_RUN: Duration = Duration::from_secs(2);
const TIME_PER_POINT: Duration = Duration::from_millis(1);

const MAX_SOURCE_BYTES: usize = 1 << 20;

/// A model call, tool call or retrieval.
struct Point<'a> {
    run: Run<'a>,
    event: Event<'a>,
    subject: &'a str,
    before: &'a Before<'a>,
}

/// What a run did before a point.
struct Before<'a> {
    origin: Origin,
    /// Each once, in the order of their first calls.
    subjects: Vec<&'a str>,
    same_subject: i64,
    tool_calls: i64,
    llm_calls: i64,
    retrievals: i64,
    tokens: i64,
    uncounted_llm_calls: i64,
}

impl Before<'_> {
    const NOTHING: Self = Self {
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
    fn counts(&self) -> [(&'static str, i64); 6] {
        [
            ("sameSubject", self.same_subject),
            ("toolCalls", self.tool_calls),
            ("llmCalls", self.llm_calls),
            ("retrievals", self.retrievals),
            ("tokens", self.tokens),
            ("uncountedLlmCalls", self.uncounted_llm_calls),
        ]
    }

    fn count(&mut self, event: Event) {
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

/// A judge that hands each point of a run to `decide`.
fn judge_points<'a>(
    watches: &'a Watches,
    mut decide: impl FnMut(&Point, &mut Sheet) + 'a,
) -> Judge<'a> {
    let mut unseen = watches.unseen();
    // For each subject, the last run that called it, and how often.
    let (mut calls, mut run_number) = (Memo::<(u64, i64)>::default(), 0);
    Box::new(move |run, sheet| {
        let (mut before, mut deadline) = (Before::NOTHING, Instant::now() + TIME_PER_RUN);
        run_number += 1;
        for event in run.events() {
            if let Some(symbol) = event.subject_symbol().filter(|_| event.check().is_none()) {
                deadline += TIME_PER_POINT;
                if sheet.is_out_of_time || Instant::now() > deadline {
                    return sheet.give_up();
                }
                let (last_run, count) = calls.get(symbol, Default::default);
                before.same_subject = if *last_run == run_number { *count } else { 0 };
                (*last_run, *count) = (run_number, before.same_subject + 1);

                let subject = &**run.name(symbol);
                let point = Point { run, event, subject, before: &before };
                unseen.look_at(&point, sheet);
                decide(&point, sheet);

                before.count(event);
                if before.same_subject == 0 {
                    before.subjects.push(subject);
                }
            }
            before.origin = before.origin.max(Origin::of(event.kind()));
        }
    })
}

/// Reads the source files that a policy lists.
fn read_sources(
    file: &mut PolicyFile,
    paths: &Located<Vec<Located<PathBuf>>>,
) -> Result<Vec<Document>, LoadError> {
    if paths.value.is_empty() {
        return Err(file.document.error_at(paths.at, "`files` lists no file"));
    }
    let read = |path: &Located<PathBuf>| match file.include(path)? {
        source if source.text.len() <= MAX_SOURCE_BYTES => Ok(source),
        source => Err(LoadError::new(&source.path, "larger than 1 MiB").help("split it in two")),
    };
    paths.value.iter().map(read).collect()
}
