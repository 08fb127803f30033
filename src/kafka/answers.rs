//! The service's answers to those who report on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::service::{Concern, Shared};
use super::survey::Survey;
use crate::assess::{AlertDuty, Snapshot, Source, Stream, Work};
use crate::digest::Digest;
use crate::period::now_ms;
use crate::shadow::{Counts, Place, Windows};
use crate::state::PartitionId;

/// How long an answer waits for the log ends, or for the figures to reach them.
const PATIENCE: Duration = Duration::from_secs(2);

/// All that a snapshot's figures are made from. While it stays the same, so do they.
#[derive(PartialEq)]
pub(super) struct Freshness {
    terms: usize,
    view: u64,
    survey: Arc<Survey>,
    knows_ends: bool,
    window_starts: Vec<i64>,
    problems: Vec<String>,
    reload_error: Option<String>,
}

impl Shared {
    /// Whether the broker has just said where the partitions end.
    fn survey_now(&self) -> bool {
        let is_reachable = !self.problems.lock().contains_key(&Concern::Broker);
        is_reachable && self.surveyor.refresh(PATIENCE)
    }

    fn snapshot_with(&self, knows_ends: bool) -> Arc<Snapshot> {
        let mut latest = self.latest.lock();
        let (terms, survey, now_ms) =
            (self.terms.load_full(), self.surveyor.latest.load_full(), now_ms());
        let mut problems: Vec<String> = self.problems.lock().values().cloned().collect();
        problems.dedup();
        let freshness = Freshness {
            terms: Arc::as_ptr(&terms.lineup).addr(),
            view: self.view.version(),
            knows_ends: knows_ends && survey.outcome == Some(Ok(())),
            survey,
            window_starts: terms
                .windows
                .lengths()
                .iter()
                .map(|window| Windows::start_ms(*window, now_ms))
                .collect(),
            problems,
            reload_error: self.reload_error.lock().clone(),
        };
        if let Some((_, snapshot)) = latest.as_ref().filter(|(known, _)| *known == freshness) {
            return Arc::new(snapshot.at(now_ms));
        }
        let summary = self.view.summarize(&terms, &freshness.survey.logs, now_ms);
        let stream = Stream {
            now_ms,
            windows: terms.windows.clone(),
            partitions: summary.partitions,
            lag: freshness.knows_ends.then_some(summary.lag),
            problems: freshness.problems.iter().cloned().chain(summary.problems).collect(),
            reload_error: freshness.reload_error.clone(),
        };
        let snapshot =
            Arc::new(Snapshot::new(Arc::clone(&terms.lineup), summary.standings, Some(stream)));
        *latest = Some((freshness, Arc::clone(&snapshot)));
        snapshot
    }
}

impl Source for Shared {
    fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot_with(true)
    }

    fn fresh_snapshot(&self) -> Arc<Snapshot> {
        self.snapshot_with(self.survey_now())
    }

    fn settled_snapshot(&self) -> Arc<Snapshot> {
        let knows_ends = self.survey_now();
        let (asked, deadline) = (self.surveyor.latest.load_full(), Instant::now() + PATIENCE);
        while knows_ends && !self.view.has_reached(&asked.logs) && Instant::now() < deadline {
            std::thread::sleep(PATIENCE / 100);
        }
        self.snapshot_with(knows_ends)
    }

    fn unready(&self) -> Option<String> {
        let problems = self.problems.lock();
        let blocking =
            problems.range(..=Concern::Reading).next().map(|(_, problem)| problem.clone());
        let is_starting = !self.has_read_state.load(Ordering::Relaxed);
        blocking
            .or_else(|| is_starting.then(|| format!("connecting to {}", self.connection.brokers)))
    }

    fn work(&self) -> Work {
        self.work.lock().clone()
    }

    fn history(&self, fingerprint: Digest, window: usize) -> BTreeMap<i64, Counts> {
        self.view.history(
            &self.terms.load(),
            &self.surveyor.latest.load().logs,
            fingerprint,
            window,
            now_ms(),
        )
    }

    fn fetch(&self, place: &Place) -> Result<Option<Vec<u8>>, String> {
        // Whoever may look at runs must not be able to read this user's other topics.
        if PartitionId::of(place).is_none_or(|(id, _)| !self.topics.contains(&id.topic)) {
            return Ok(None);
        }
        let fetched =
            self.with_fetcher(|fetcher| fetcher.fetch(place)).map_err(|error| error.to_string())?;
        Ok(fetched.map(|(proof, _)| proof))
    }

    fn alert_duty(&self) -> Option<AlertDuty> {
        self.duty.current()
    }

    fn store_alerts(&self, term: u64, state: Vec<u8>) {
        self.duty.update(term, state);
    }
}
