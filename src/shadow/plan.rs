//! Counts a finite history, with no windows and a memory of every run.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::evaluate::{Counted, Filing, Finding, Novelty, evaluate};
use super::lineup::Lineup;
use super::merge::Merge;
use super::rolling::Figures;
use super::tally::Tally;
use super::wave::{Record, Wave};
use crate::proof::{AgentTag, Run, RunId};

/// The names that each breakdown keeps.
const NAMES: usize = 2000;

pub(crate) struct Plan<'a> {
    lineup: &'a Lineup,
    counted: HashMap<RunId, AgentTag>,
    tallies: Vec<Tally>,
}

impl<'a> Plan<'a> {
    pub fn new(lineup: &'a Lineup) -> Self {
        Self {
            lineup,
            counted: HashMap::default(),
            tallies: vec![Tally::default(); lineup.all().len()],
        }
    }

    /// Counts a wave. With `with_findings`, it also returns each changed point and rejected record.
    pub fn add(&mut self, wave: &Wave, with_findings: bool) -> Vec<Finding> {
        let file = |record: &Record, run: Option<Run>| {
            let novelty = run.map_or(Novelty::New, |run| match self.counted.entry(run.id()) {
                Entry::Occupied(first) => Novelty::of_copy(*first.get(), run.agent_tag()),
                Entry::Vacant(unseen) => {
                    unseen.insert(run.agent_tag());
                    Novelty::New
                }
            });
            Filing { group: (), novelty, time_ms: record.time_ms(run) }
        };
        let counted = evaluate(self.lineup, wave, file, |(), _| true, with_findings).counted;
        // The last come first, so that their examples turn the earlier ones away at a glance.
        for Counted { tallies, .. } in counted.iter().rev() {
            for (sum, tally) in self.tallies.iter_mut().zip(tallies) {
                tally.iter().for_each(|tally| sum.merge(tally));
            }
        }
        self.tallies.iter_mut().for_each(|tally| tally.cap(NAMES));
        counted.into_iter().flat_map(|counted| counted.findings).collect()
    }

    /// The figures, in the lineup's order.
    pub fn finish(self) -> Vec<Figures> {
        self.tallies.into_iter().map(|total| Figures { total, ..Figures::default() }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Judge, Outline, Policy, Probe};
    use crate::proof::{Draft, Limits, Signer, Verifier};
    use crate::shadow::Place;

    struct Panics(Outline);

    impl Probe for Panics {
        fn outline(&self) -> &Outline {
            &self.0
        }

        fn judge(&self) -> Judge<'_> {
            Box::new(|_, _| panic!("a fault in an engine"))
        }
    }

    #[test]
    fn a_policy_that_panics_is_suspended_and_the_stream_goes_on() {
        let policy = Policy::custom("faulty", Panics(Outline::new(&"faulty")));
        let lineup = Lineup::new(Verifier::unverified(Limits::default()), None, vec![policy]);
        let draft =
            Draft { proof_id: "1".into(), agent_id: "a".into(), time_ms: 0, events: Vec::new() };
        let proof = Signer::new("key", [1; 32]).sign(&draft).to_string();
        let (mut plan, mut wave) = (Plan::new(&lineup), Wave::default());
        wave.push(Place::File { path: "file".into(), line: 1 }, None, proof.as_bytes());

        plan.add(&wave, false);

        let runs: Vec<u64> =
            plan.finish().iter().map(|figures| figures.total.counts.runs).collect();
        assert_eq!((runs, lineup.candidates()[0].is_suspended()), (vec![1, 0], true));
    }
}
