//! Walks a run, and asks an engine about each point. Runs resemble one another and engines are
//! slow, so a question that the batch has asked before is not asked again.

use std::time::{Duration, Instant};

use hashbrown::hash_map::{Entry, HashMap};

use super::point::{Before, COUNTS, Point, Reads};
use super::watch::Watches;
use crate::policy::flow::Origin;
use crate::policy::probe::model_of;
use crate::policy::spelling::{AGENT, MODEL};
use crate::policy::{Judge, Memo, Outcome, RuleId, Sheet};
use crate::proof::{Event, EventKind, Symbol};

/// A sound policy needs some microseconds for a point. This keeps one run from holding a worker.
pub(super) const TIME_PER_RUN: Duration = Duration::from_secs(2);
const TIME_PER_POINT: Duration = Duration::from_millis(1);

/// An outcome with the rule that decided it, or nothing for a call that no rule speaks of.
pub(super) type Answer = Option<(Outcome, RuleId)>;

pub(super) enum NoAnswer {
    /// The rule that the error is counted under, and a note that quotes nothing from the run.
    Failed(RuleId, String),
    OutOfTime,
}

/// What is known of a policy from its source alone.
pub(super) struct Profile {
    pub reads: Reads,
    pub watches: Watches,
    /// The rules that are tested at every point that gets an answer.
    pub tested: Vec<RuleId>,
}

/// All that a policy can read of a point.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    agent: Symbol,
    subject: Symbol,
    model: Option<String>,
    sequence: Option<u64>,
    time: Option<u64>,
    origin: Option<u8>,
    subjects: SubjectList,
    counts: [i64; COUNTS],
    data: Vec<u8>,
}

impl Question {
    fn new(point: &Point, subject: Symbol, subjects: SubjectList, reads: &Reads) -> Self {
        let Point { run, event, before, .. } = point;
        let mut counts = [0; COUNTS];
        counts.iter_mut().zip(reads.counts_of(before)).for_each(|(to, (_, count))| *to = count);
        let mut data = Vec::new();
        if reads.fields.is_none() {
            data.extend(event.data().as_json());
        }
        for (key, value) in reads.fields_of(*event) {
            for part in [key.as_bytes(), value.as_json()] {
                data.extend(part.len().to_le_bytes());
                data.extend(part);
            }
        }
        Self {
            agent: run.agent_symbol(),
            subject,
            model: (event.kind() == EventKind::LlmCall).then(|| model_of(*event).into_owned()),
            sequence: reads.sequence.then(|| event.sequence().to_bits()),
            time: reads.time.then(|| event.time_ms().to_bits()),
            origin: reads.origin.then_some(before.origin as u8),
            subjects,
            counts,
            data,
        }
    }
}

/// A number for a list of subjects, so that no question holds a copy. The empty list is 0.
type SubjectList = usize;

impl Profile {
    /// A judge that gets its answers from `ask`.
    pub fn judge<'a>(
        &'a self,
        mut ask: impl FnMut(&Point) -> Result<Answer, NoAnswer> + 'a,
    ) -> Judge<'a> {
        let mut unseen = self.watches.unseen();
        let mut answers = HashMap::<Question, Answer>::new();
        // From a list and a subject to the list that ends with that subject.
        let mut lists = HashMap::<(SubjectList, Symbol), SubjectList>::new();
        // For each subject, the last run that called it, and how often.
        let (mut calls, mut run_number) = (Memo::<(u64, i64)>::default(), 0);
        Box::new(move |run, sheet| {
            let (mut before, mut list) = (Before::NOTHING, 0);
            let mut deadline = Instant::now() + TIME_PER_RUN;
            run_number += 1;
            for event in run.events() {
                if sheet.is_out_of_time {
                    return;
                }
                if let Some(symbol) = event.subject_symbol().filter(|_| event.check().is_none()) {
                    deadline += TIME_PER_POINT;
                    let (last_run, count) = calls.get(symbol, Default::default);
                    before.same_subject = if *last_run == run_number { *count } else { 0 };
                    (*last_run, *count) = (run_number, before.same_subject + 1);

                    let subject = &**run.name(symbol);
                    let point = Point { run, run_number, event, subject, before: &before };
                    unseen.look_at(&point, sheet);
                    let question = Question::new(&point, symbol, list, &self.reads);
                    let answer = match answers.entry(question) {
                        Entry::Occupied(known) => Ok(*known.get()),
                        _ if Instant::now() > deadline => Err(NoAnswer::OutOfTime),
                        Entry::Vacant(new) => {
                            sheet.meet(AGENT, run.agent());
                            new.key().model.iter().for_each(|model| sheet.meet(MODEL, model));
                            ask(&point).map(|answer| *new.insert(answer))
                        }
                    };
                    self.record(event, answer, sheet);

                    before.count(event);
                    if before.same_subject == 0 && self.reads.subjects {
                        before.subjects.push(subject);
                        let unused = lists.len() + 1;
                        list = *lists.entry((list, symbol)).or_insert(unused);
                    }
                }
                before.origin = before.origin.max(Origin::of(event.kind()));
            }
        })
    }

    fn record(&self, event: Event, answer: Result<Answer, NoAnswer>, sheet: &mut Sheet) {
        if answer.is_ok() {
            self.tested.iter().for_each(|rule| sheet.reach(*rule));
        }
        match answer {
            Ok(None) => sheet.allow(event),
            Ok(Some((outcome, rule))) => sheet.decide(event, outcome, rule),
            Err(NoAnswer::Failed(rule, note)) => {
                sheet.note(event, || note);
                sheet.decide(event, Outcome::Error, rule);
            }
            Err(NoAnswer::OutOfTime) => sheet.give_up(),
        }
    }
}
