//! The one path from records to tallies, shared by plans, live reading and backfill.
//!
//! Verifying and judging use every core. Between them, the caller sees each record in order, to
//! spot duplicates and to say which group of records it is to be counted with.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::detail::{Detail, Example, Reject, bounded};
use super::judged::{Judged, Sample};
use super::lineup::{Candidate, Lineup};
use super::score::Reference;
use super::sketch::Sketch;
use super::tally::{Evidence, Tally};
use super::wave::{Place, Record, Wave};
use crate::policy::{Change, Memo};
use crate::proof::{AgentTag, Batch, Rejection, Run};

/// A policy is suspended when it runs out of time this often in a row. A pause of the whole
/// process costs only one attempt.
const ATTEMPTS: usize = 3;

/// Whether a genuine run was seen before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Novelty {
    New,
    Duplicate,
    /// A duplicate under another agent's id, so one of the two was edited.
    Conflict,
}

impl Novelty {
    pub fn of_copy(first: AgentTag, copy: AgentTag) -> Self {
        if first == copy { Self::Duplicate } else { Self::Conflict }
    }
}

/// The caller's decision about one record.
pub(crate) struct Filing<G> {
    pub group: G,
    /// Ignored for a rejected record.
    pub novelty: Novelty,
    /// The time to count it under, if it has one.
    pub time_ms: Option<i64>,
}

/// Some records of one group, counted.
pub(crate) struct Counted<G> {
    pub group: G,
    /// In the lineup's order. Absent where the policy was not wanted, or is suspended.
    pub tallies: Vec<Option<Tally>>,
    pub findings: Vec<Finding>,
}

/// A single thing worth telling, for those who want every one.
pub(crate) enum Finding {
    /// `candidate` is a place in [`Lineup::all`].
    Changed {
        candidate: usize,
        change: Change,
        example: Example,
    },
    Rejected {
        place: Place,
        rejection: Rejection,
    },
}

pub(crate) struct Evaluation<G> {
    /// In the order of the records. A group can occur several times.
    pub counted: Vec<Counted<G>>,
    pub verifying: Duration,
    pub judging: Duration,
}

/// Counts a wave. `is_wanted` says whether a group is to be counted for the policy at an index.
pub(crate) fn evaluate<G: Copy + Ord + Send + Sync>(
    lineup: &Lineup,
    wave: &Wave,
    mut file: impl FnMut(&Record, Option<Run>) -> Filing<G>,
    is_wanted: impl Fn(G, usize) -> bool + Sync,
    with_findings: bool,
) -> Evaluation<G> {
    let start = Instant::now();
    let shares = wave.batches();
    let verify = |records: &&[Record]| {
        lineup.verifier.verify(records.iter().map(|record| wave.bytes(record)))
    };
    let batches: Vec<Batch> = shares.par_iter().with_max_len(1).map(verify).collect();
    let verifying = start.elapsed();

    let mut slices = Vec::new();
    for (records, batch) in shares.iter().zip(&batches) {
        let mut groups = BTreeMap::<G, Slice>::new();
        for (record, result) in records.iter().zip(batch.results()) {
            let result = record.verdict(result);
            let filing = file(record, result.ok());
            groups.entry(filing.group).or_default().add(
                record,
                result,
                filing.novelty,
                filing.time_ms,
            );
        }
        slices.extend(groups);
    }
    let count = |(group, slice): (G, Slice)| {
        let mut findings = with_findings.then(Vec::new);
        let tallies = slice.count(lineup, |index| is_wanted(group, index), &mut findings);
        Counted { group, tallies, findings: findings.unwrap_or_default() }
    };
    let counted = slices.into_par_iter().with_max_len(1).map(count).collect();
    Evaluation { counted, verifying, judging: start.elapsed() - verifying }
}

/// The records of one batch that belong to one group.
#[derive(Default)]
struct Slice<'a> {
    evidence: Evidence,
    samples: Vec<Sample<'a>>,
    rejects: Vec<(&'a Place, i64, &'a Rejection)>,
}

impl<'a> Slice<'a> {
    fn add(
        &mut self,
        record: &'a Record,
        result: Result<Run<'a>, &'a Rejection>,
        novelty: Novelty,
        time_ms: Option<i64>,
    ) {
        match (result, novelty) {
            (Err(rejection), _) => {
                self.evidence.rejected[rejection.code as usize] += 1;
                self.rejects.push((&record.place, time_ms.unwrap_or_default(), rejection));
            }
            (Ok(run), Novelty::New) => {
                self.evidence.verified += 1;
                self.samples.push(Sample::new(run, &record.place, time_ms.unwrap_or_default()));
            }
            (Ok(_), repeated) => {
                self.evidence.duplicates += 1;
                self.evidence.conflicts += u64::from(repeated == Novelty::Conflict);
            }
        }
    }

    fn count(
        &self,
        lineup: &Lineup,
        is_wanted: impl Fn(usize) -> bool,
        findings: &mut Option<Vec<Finding>>,
    ) -> Vec<Option<Tally>> {
        let indices = 0..lineup.all().len();
        let before =
            indices.clone().any(&is_wanted).then(|| self.judge(lineup.baseline())).flatten();
        let Some(before) = before else { return indices.map(|_| None).collect() };
        let reference = Reference::new(&self.samples, before, lineup.has_baseline);

        let count = |(index, candidate): (usize, &Candidate)| {
            is_wanted(index).then_some(())?;
            let after = if index == 0 { None } else { Some(self.judge(candidate)?) };
            let sink = findings.as_mut().map(|findings| (index, findings));
            let mut tally = reference.score(after.as_ref().unwrap_or(&reference.baseline), sink);
            tally.evidence = self.evidence;
            if index == 0 {
                self.describe_traffic(tally.detail.get_or_insert_default());
                findings.iter_mut().for_each(|findings| findings.extend(self.rejected()));
            }
            Some(tally)
        };
        lineup.all().iter().enumerate().map(count).collect()
    }

    fn judge<'p>(&self, candidate: &'p Candidate) -> Option<Judged<'p>> {
        let mut attempts = (0..ATTEMPTS).take_while(|_| !candidate.is_suspended());
        // An engine that panics on some run must cost only its own candidate. Each attempt has a
        // judge of its own, so nothing half-done is seen again.
        let attempt = || Judged::in_time(&candidate.policy, &self.samples);
        let judged = attempts.find_map(|_| catch_unwind(AssertUnwindSafe(attempt)).ok().flatten());
        if judged.is_none() {
            candidate.suspend();
        }
        judged
    }

    fn describe_traffic(&self, detail: &mut Detail) {
        let mut subjects = Memo::default();
        for Sample { run, .. } in &self.samples {
            for subject in run.events().filter_map(|event| event.subject_symbol()) {
                subjects.get(subject, || (run.name(subject), 0)).1 += 1;
            }
        }
        detail.subjects =
            subjects.into_values().map(|(name, points)| (bounded(name), points)).collect();
        detail.distinct =
            Some(Box::new(Sketch::of(self.samples.iter().map(|sample| sample.run.id()))));
        for &(place, time_ms, rejection) in &self.rejects {
            let reason = rejection.reason.as_ref().into();
            let reject = Arc::new(Reject { time_ms, place: place.clone(), reason });
            detail.rejects.entry(rejection.code).or_default().push(reject);
        }
    }

    fn rejected(&self) -> impl Iterator<Item = Finding> {
        self.rejects.iter().map(|&(place, _, rejection)| Finding::Rejected {
            place: place.clone(),
            rejection: rejection.clone(),
        })
    }
}
