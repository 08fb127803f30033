//! Keeps track of where every partition ends, so that figures can be called current or stale.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::{Condvar, Mutex};

use super::client::KafkaError;
use super::logs::Logs;
use crate::state::{Bounds, LogEnd, PartitionId};

const INTERVAL: Duration = Duration::from_secs(3);

/// The latest answers. A partition keeps its last known place while its topic cannot be seen.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Survey {
    pub logs: BTreeMap<PartitionId, LogEnd>,
    /// The topics that answered in the latest round.
    pub answered: BTreeSet<Arc<str>>,
    /// Absent before the first round.
    pub outcome: Option<Result<(), KafkaError>>,
}

#[derive(Default)]
pub(super) struct Surveyor {
    pub latest: ArcSwap<Survey>,
    rounds: Mutex<Rounds>,
    changed: Condvar,
}

#[derive(Default)]
struct Rounds {
    wanted: u64,
    begun: u64,
    ended: u64,
}

impl Surveyor {
    /// Waits for a round that begins after this call. `false` if none ended in time.
    pub fn refresh(&self, patience: Duration) -> bool {
        let mut rounds = self.rounds.lock();
        let wanted = rounds.begun + 1;
        rounds.wanted = wanted;
        self.changed.notify_all();
        !self
            .changed
            .wait_while_for(&mut rounds, |rounds| rounds.ended < wanted, patience)
            .timed_out()
    }

    /// Surveys until told to stop. Figures may trail a log by `tolerance` and still be current.
    pub fn run(
        &self,
        logs: &Logs,
        topics: &[Arc<str>],
        tolerance: Duration,
        mut report: impl FnMut(&Survey) -> bool,
    ) {
        let mut earlier: VecDeque<(Instant, BTreeMap<PartitionId, Bounds>)> = VecDeque::new();
        loop {
            self.rounds.lock().begun += 1;
            let (mut bounds, mut outcome) = (BTreeMap::new(), Ok(()));
            for topic in topics {
                outcome = outcome.and(logs.bounds(topic, None).map(|answer| bounds.extend(answer)));
            }
            if earlier.back().is_none_or(|(at, _)| at.elapsed() >= INTERVAL / 2) {
                earlier.push_back((Instant::now(), bounds.clone()));
            }
            // After a start or an outage nothing older is known, so all that is there is due.
            earlier.retain(|(at, _)| at.elapsed() <= tolerance);

            let answered: BTreeSet<_> = bounds.keys().map(|id| Arc::clone(&id.topic)).collect();
            let mut unanswered = self.latest.load().logs.clone();
            unanswered.retain(|id, _| !answered.contains(&id.topic));
            let mut survey = Survey { logs: unanswered, answered, outcome: Some(outcome) };
            for (id, &Bounds { log, start, end, .. }) in &bounds {
                let then = earlier
                    .iter()
                    .find_map(|(_, bounds)| bounds.get(id).filter(|then| then.log == log));
                let due = then.map_or(end, |then| then.end.min(end));
                survey.logs.insert(id.clone(), LogEnd { log, start, end, due });
            }
            let goes_on = report(&survey);
            if **self.latest.load() != survey {
                self.latest.store(Arc::new(survey));
            }

            let mut rounds = self.rounds.lock();
            rounds.ended = rounds.begun;
            self.changed.notify_all();
            if !goes_on {
                return;
            }
            self.changed.wait_while_for(
                &mut rounds,
                |rounds| rounds.wanted <= rounds.ended,
                INTERVAL,
            );
        }
    }
}
