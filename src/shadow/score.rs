//! Judges some runs under one policy, and turns two policies' rulings into a tally.
//!
//! This is the inner loop of every candidate, so it counts in arrays indexed by symbol and rule,
//! and makes names only at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::compare::{NO_RULE, Point, points};
use super::detail::{Agent, Detail, Example, MAX_EXAMPLES, Name, Row, bounded};
use super::evaluate::Finding;
use super::merge::Merge;
use super::tally::{Counts, Tally};
use super::wave::Place;
use crate::policy::{Change, Labels, Memo, Outcome, Policy, Probe, Ruling, Sheet};
use crate::proof::{Run, Symbol};

/// The time that a policy gets for some runs: hundreds of times what a sound one needs.
const TIME_AT_LEAST: Duration = Duration::from_secs(2);
const TIME_PER_EVENT: Duration = Duration::from_millis(1);

const HOUR_MS: i64 = 3_600_000;
const KINDS: usize = Change::ALL.len();

/// A run that is to be counted.
pub(super) struct Sample<'a> {
    pub run: Run<'a>,
    pub place: &'a Place,
    pub time_ms: i64,
}

/// One policy's rulings on some runs.
pub(super) struct Judged<'p> {
    policy: &'p Policy,
    sheet: Sheet,
    rulings: Vec<Ruling>,
    /// For each run, where its rulings end and where its labels came from.
    runs: Vec<(usize, Option<Labels>)>,
    observed: u64,
}

impl<'p> Judged<'p> {
    /// Judges every run, unless time runs out.
    pub fn in_time(policy: &'p Policy, samples: &[Sample]) -> Option<Self> {
        let events: usize = samples.iter().map(|sample| sample.run.events().len()).sum();
        let deadline = Instant::now() + TIME_AT_LEAST + TIME_PER_EVENT * events as u32;
        let (mut judge, mut sheet) = (policy.judge(), Sheet::new(policy.outline()));
        let (mut rulings, mut runs) =
            (Vec::with_capacity(events), Vec::with_capacity(samples.len()));
        let mut observed = 0;
        for few in samples.chunks(8) {
            for sample in few {
                sheet.next_run();
                judge(sample.run, &mut sheet);
                if sheet.is_out_of_time {
                    return None;
                }
                debug_assert!(sheet.rulings.is_sorted_by(|left, right| left.event < right.event));
                rulings.extend_from_slice(&sheet.rulings);
                runs.push((rulings.len(), sheet.labels));
                observed += sheet.observed;
            }
            if Instant::now() > deadline {
                return None;
            }
        }
        Some(Self { policy, sheet, rulings, runs, observed })
    }

    fn by_run(&self) -> impl Iterator<Item = (&[Ruling], Option<Labels>)> {
        let mut start = 0;
        self.runs.iter().map(move |&(end, labels)| {
            (&self.rulings[std::mem::replace(&mut start, end)..end], labels)
        })
    }
}

/// What is true of a run whatever the candidate, worked out once.
pub(super) struct Traits {
    is_empty: bool,
    is_blind: bool,
    /// The recorded checks at which the baseline does not do what the guard did.
    disagreements: Vec<usize>,
}

pub(super) fn traits(samples: &[Sample], baseline: &Judged, has_baseline: bool) -> Vec<Traits> {
    let traits = |(Sample { run, .. }, (rulings, labels)): (&Sample, (&[Ruling], _))| {
        let disagrees = |event: &crate::proof::Event| {
            let ruling = rulings.binary_search_by_key(&event.index(), |ruling| ruling.event);
            let outcome = ruling.map_or(Outcome::Allowed, |at| rulings[at].outcome);
            let denied = event.check().and_then(|check| check.denied());
            outcome != Outcome::Error
                && denied.is_some_and(|denied| denied != (outcome == Outcome::Denied))
        };
        let checks = run.events().take_while(|_| has_baseline && run.has_checks());
        Traits {
            is_empty: run.events().all(|event| event.subject_symbol().is_none()),
            is_blind: labels != Some(Labels::Recorded) && !run.records_attempts(),
            disagreements: checks.filter(disagrees).map(|event| event.index()).collect(),
        }
    };
    samples.iter().zip(baseline.by_run()).map(traits).collect()
}

/// Compares `after` with `before`. With a `sink`, every changed point is added to it too.
pub(super) fn score(
    samples: &[Sample],
    traits: &[Traits],
    before: &Judged,
    after: &Judged,
    sink: Option<(usize, &mut Vec<Finding>)>,
) -> Tally {
    let mut scorer = Scorer::new(samples, before.policy, after.policy, sink);
    for (index, ((traits, old), new)) in
        traits.iter().zip(before.by_run()).zip(after.by_run()).enumerate()
    {
        scorer.run(index, traits, old, new);
    }
    scorer.finish(after)
}

/// A [`Row`] in the making. Runs are known by their place among the samples.
#[derive(Clone, Copy, Default)]
struct Cell {
    decisions: u32,
    runs: u32,
    sole_runs: u32,
    last_run: u32,
}

impl Cell {
    #[inline]
    fn add(&mut self, run: usize, decisions: u32) {
        self.runs += u32::from(self.decisions == 0 || self.last_run != run as u32);
        self.decisions += decisions;
        self.last_run = run as u32;
    }
}

/// One changed point. `rule` is a place in the baseline's rules followed by the candidate's.
#[derive(Clone, Copy)]
struct Changed {
    run: usize,
    event: usize,
    subject: Option<Symbol>,
    rule: usize,
    is_expected: bool,
}

/// One kind of change within the current run.
#[derive(Clone, Copy)]
struct InRun {
    first: Changed,
    decisions: u32,
    has_one_subject: bool,
    has_one_rule: bool,
}

struct Scorer<'a> {
    samples: &'a [Sample<'a>],
    baseline: &'a Policy,
    candidate: &'a Policy,
    sink: Option<(usize, &'a mut Vec<Finding>)>,
    counts: Counts,
    excused_runs: Vec<u64>,
    detail: Box<Detail>,
    last_hour: Option<i64>,
    agents: Memo<(&'a Name, Agent, [Cell; KINDS])>,
    subjects: Memo<(&'a Name, [Cell; KINDS])>,
    /// The last place stands for no rule.
    rules: Vec<[Cell; KINDS]>,
    firsts: [Vec<Changed>; KINDS],
}

impl<'a> Scorer<'a> {
    fn new(
        samples: &'a [Sample<'a>],
        baseline: &'a Policy,
        candidate: &'a Policy,
        sink: Option<(usize, &'a mut Vec<Finding>)>,
    ) -> Self {
        let rules = baseline.outline().rules.len() + candidate.outline().rules.len() + 1;
        Self {
            samples,
            baseline,
            candidate,
            sink,
            counts: Counts::default(),
            excused_runs: vec![0; candidate.intent.expected.len()],
            detail: Box::default(),
            last_hour: None,
            agents: Memo::default(),
            subjects: Memo::default(),
            rules: vec![Default::default(); rules],
            firsts: Default::default(),
        }
    }

    fn run(
        &mut self,
        index: usize,
        traits: &Traits,
        old: (&[Ruling], Option<Labels>),
        new: (&[Ruling], Option<Labels>),
    ) {
        let Sample { run, time_ms, .. } = self.samples[index];
        let (mut changes, mut excused) = ([None::<InRun>; KINDS], 0u64);
        let (mut is_tightened, mut is_relaxed, mut is_affected) = (false, false, false);
        for point in points(old.0, new.0) {
            is_affected |= point.outcomes().1 == Outcome::Denied;
            let Some(change) = point.change() else {
                self.counts.unchanged += 1;
                continue;
            };
            let changed = self.changed(index, point, change, &mut excused);
            is_relaxed |= !changed.is_expected && change.relaxes();
            is_tightened |= !changed.is_expected && !change.relaxes() && change != Change::Errors;
            let in_run =
                InRun { first: changed, decisions: 0, has_one_subject: true, has_one_rule: true };
            let in_run = changes[change as usize].get_or_insert(in_run);
            in_run.decisions += 1;
            in_run.has_one_subject &= in_run.first.subject == changed.subject;
            in_run.has_one_rule &= in_run.first.rule == changed.rule;
        }

        let is_sampled = !old.0.is_empty() || !new.0.is_empty();
        let part = Agent {
            runs: 1,
            sampled_runs: is_sampled.into(),
            tightened_runs: is_tightened.into(),
            empty_runs: traits.is_empty.into(),
        };
        let agent = run.agent_symbol();
        let (_, agent, agent_cells) =
            self.agents.get(agent, || (run.name(agent), Agent::default(), Default::default()));
        agent.merge(&part);
        for (kind, in_run) in changes.iter().enumerate() {
            let Some(InRun { first, decisions, has_one_subject, has_one_rule }) = *in_run else {
                continue;
            };
            self.counts.changes[kind].decisions += u64::from(decisions);
            self.counts.changes[kind].runs += 1;
            agent_cells[kind].add(index, decisions);
            agent_cells[kind].sole_runs += 1;
            self.rules[first.rule][kind].sole_runs += u32::from(has_one_rule);
            if let Some(subject) = first.subject.filter(|_| has_one_subject) {
                self.subjects.get(subject, || (run.name(subject), Default::default())).1[kind]
                    .sole_runs += 1;
            }
            self.firsts[kind].push(first);
        }
        for (entry, runs) in self.excused_runs.iter_mut().enumerate() {
            *runs += excused >> entry & 1;
        }

        let counts = &mut self.counts;
        counts.affected_runs += u64::from(is_affected);
        counts.relaxed_runs += u64::from(is_relaxed);
        if is_sampled {
            counts.recorded_runs += u64::from(old.1.max(new.1) == Some(Labels::Recorded));
            counts.inferred_runs += u64::from(old.1.max(new.1) == Some(Labels::Inferred));
            counts.blind_runs += u64::from(traits.is_blind);
            // A check that neither side judges belongs to a guard that is not being compared.
            let is_judged = |event: &&usize| {
                [old.0, new.0]
                    .iter()
                    .any(|side| side.binary_search_by_key(*event, |it| it.event).is_ok())
            };
            counts.disagreements += traits.disagreements.iter().filter(is_judged).count() as u64;
            let hour = time_ms.div_euclid(HOUR_MS);
            if self.last_hour.replace(hour) != Some(hour) {
                self.detail.hours.insert(hour);
            }
        }
    }

    /// Counts one changed point, and marks the expected change that excuses it, if any does.
    fn changed(
        &mut self,
        index: usize,
        point: Point,
        change: Change,
        excused: &mut u64,
    ) -> Changed {
        let run = self.samples[index].run;
        let (before, after) = point.outcomes();
        let rule = match before > after {
            true => point.before.and_then(|ruling| Some(ruling.rule?.index())),
            false => point.after.and_then(|ruling| {
                Some(self.baseline.outline().rules.len() + ruling.rule?.index())
            }),
        };
        let rule = rule.unwrap_or(self.rules.len() - 1);
        let subject = run.event(point.event).and_then(|event| event.subject_symbol());
        let entry = self.candidate.intent.expected.iter().position(|entry| {
            let subject = subject.map_or("", |subject| run.name(subject));
            entry.matches(
                change,
                self.rule_name(rule),
                subject,
                run.agent(),
                run.time_ms().unwrap_or_default(),
            )
        });
        *excused |= entry.map_or(0, |entry| 1 << entry);

        self.rules[rule][change as usize].add(index, 1);
        if let Some(subject) = subject {
            self.subjects.get(subject, || (run.name(subject), Default::default())).1
                [change as usize]
                .add(index, 1);
        }
        let changed =
            Changed { run: index, event: point.event, subject, rule, is_expected: entry.is_some() };
        if let Some(example) = self.sink.is_some().then(|| self.example(changed))
            && let Some((candidate, findings)) = &mut self.sink
        {
            findings.push(Finding::Changed { candidate: *candidate, change, example });
        }
        changed
    }

    fn rule_name(&self, rule: usize) -> &'a str {
        let mut rules = self.baseline.outline().rules.iter().chain(&self.candidate.outline().rules);
        rules.nth(rule).map_or(NO_RULE, |rule| &rule.name)
    }

    fn example(&self, changed: Changed) -> Example {
        let Sample { run, place, time_ms } = self.samples[changed.run];
        Example {
            time_ms,
            place: place.clone(),
            proof_id: run.proof_id().into(),
            agent: Arc::clone(run.name(run.agent_symbol())),
            sequence: run.event(changed.event).map_or(0.0, |event| event.sequence()),
            subject: changed
                .subject
                .map_or_else(Name::default, |subject| Arc::clone(run.name(subject))),
            rule: self.rule_name(changed.rule).into(),
            is_expected: changed.is_expected,
        }
    }

    fn finish(mut self, after: &Judged) -> Tally {
        let mut detail = std::mem::take(&mut self.detail);
        for (breakdown, mut firsts) in
            detail.changes.iter_mut().zip(std::mem::take(&mut self.firsts))
        {
            let newest_first =
                |first: &Changed| Reverse((self.samples[first.run].time_ms, first.run));
            if firsts.len() > MAX_EXAMPLES {
                firsts.select_nth_unstable_by_key(MAX_EXAMPLES, newest_first);
            }
            for first in firsts.into_iter().take(MAX_EXAMPLES) {
                breakdown.examples.push(Arc::new(self.example(first).bounded()));
            }
        }
        let samples = self.samples;
        let rows = |cells: [Cell; KINDS]| {
            cells.into_iter().enumerate().filter(|(_, cell)| cell.runs > 0).map(
                move |(kind, cell)| {
                    let latest = &samples[cell.last_run as usize];
                    let (decisions, runs, sole_runs) =
                        (cell.decisions.into(), cell.runs.into(), cell.sole_runs.into());
                    (
                        kind,
                        Row {
                            decisions,
                            runs,
                            sole_runs,
                            latest: (latest.time_ms, latest.place.clone()),
                        },
                    )
                },
            )
        };
        for (rule, cells) in self.rules.iter().enumerate() {
            for (kind, row) in rows(*cells) {
                // Two rules may share a name.
                let rows =
                    detail.changes[kind].by_rule.entry(bounded(&self.rule_name(rule).into()));
                rows.and_modify(|earlier| earlier.merge(&row)).or_insert(row);
            }
        }
        for (name, cells) in self.subjects.into_values() {
            rows(cells).for_each(|(kind, row)| {
                drop(detail.changes[kind].by_subject.insert(bounded(name), row))
            });
        }
        let mut counts = self.counts;
        for (name, agent, cells) in self.agents.into_values() {
            rows(cells).for_each(|(kind, row)| {
                drop(detail.changes[kind].by_agent.insert(bounded(name), row))
            });
            detail.agents.insert(bounded(name), agent);
            counts.runs += agent.runs;
            counts.sampled_runs += agent.sampled_runs;
            counts.tightened_runs += agent.tightened_runs;
            counts.empty_runs += agent.empty_runs;
        }
        let by_rule = count_own(after, &mut counts, &mut detail);
        Tally {
            counts,
            by_rule,
            excused_runs: self.excused_runs,
            detail: Some(detail),
            ..Tally::default()
        }
    }
}

/// Counts what a policy did by itself, and returns its denials by rule.
fn count_own(judged: &Judged, counts: &mut Counts, detail: &mut Detail) -> BTreeMap<Name, u64> {
    let rules = &judged.policy.outline().rules;
    let (mut fired, mut denials) = (vec![0; rules.len()], vec![0; rules.len()]);
    for ruling in &judged.rulings {
        counts.allowed += u64::from(ruling.outcome == Outcome::Allowed);
        if let Some(rule) = ruling.rule {
            fired[rule.index()] += 1;
            denials[rule.index()] += u64::from(ruling.outcome == Outcome::Denied);
        }
    }
    counts.evaluated = judged.rulings.len() as u64;
    counts.denied = denials.iter().sum();
    counts.observed = judged.observed;
    (detail.fired, detail.reached, detail.seen) =
        (fired, judged.sheet.reached.clone(), judged.sheet.seen.clone());

    let mut by_rule = BTreeMap::new();
    for (rule, denials) in rules.iter().zip(denials).filter(|(_, denials)| *denials > 0) {
        *by_rule.entry(rule.name.as_str().into()).or_default() += denials;
    }
    by_rule
}
