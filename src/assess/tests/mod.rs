//! Signed runs go through the real evaluation into rolling windows, on a clock that stands still.

mod assessment;
mod conditions;

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{PartitionState, PartitionStatus, Snapshot, Standing, Stream};
use crate::policy::Policy;
use crate::proof::{Draft, Limits, Signer, TrustRoots, Verifier};
use crate::shadow::{Filing, Lineup, Novelty, Place, Rolling, Wave, Windows, evaluate};

const HOUR_MS: i64 = 3_600_000;
const NOW_MS: i64 = 500_000 * HOUR_MS + 1000;

/// Denies `send_email` once the context holds a secret.
const EGRESS: &str = "
kind: flow
rules: [{name: egress, sink: 'tool:send_email', deny: {hasClasses: [secret]}}]
";
const ALLOW_ALL: &str = "kind: flow\nrules: []\n";
/// Limits that 100 clean runs meet.
const LOOSE: &str = "assess: {maxShare: 10%, minRuns: 100}\n";

/// A baseline, one candidate, and the traffic so far.
struct Shadow {
    lineup: Arc<Lineup>,
    counted: Vec<Rolling>,
    offset: i64,
}

fn signer() -> Signer {
    Signer::new("test", [7; 32])
}

impl Shadow {
    fn new(baseline: Option<&str>, candidate: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let roots = write("roots.json", &json!([signer().trust_root()]).to_string());
        let verifier = Verifier::new(TrustRoots::load(&roots).unwrap(), Limits::default());
        let baseline = baseline.map(|text| Policy::load(&write("baseline.yaml", text)).unwrap());
        let candidate = Policy::load(&write("candidate.yaml", &candidate.concat())).unwrap();
        let lineup = Arc::new(Lineup::new(verifier, baseline, vec![candidate]));
        Self { lineup, counted: vec![Rolling::default(); 2], offset: 0 }
    }

    /// With 240 runs that [`EGRESS`] allows, in each of the last 24 hours.
    fn after_a_clean_day(baseline: Option<&str>, candidate: &[&str]) -> Self {
        let mut shadow = Self::new(baseline, candidate);
        shadow.run(240, 0..24, "support", &[HARMLESS, INTERNAL]);
        shadow
    }

    /// Adds runs that have the same events, spread over a range of hours ago.
    fn run(&mut self, count: i64, hours_ago: Range<i64>, agent: &str, checks: &[Check]) {
        let events = checks.iter().map(|check| ("policy.evaluated", check.data())).collect();
        self.run_events(count, hours_ago, agent, events);
    }

    fn run_events(&mut self, count: i64, hours: Range<i64>, agent: &str, events: Events) {
        let proof = |index| {
            signer().sign(&Draft {
                proof_id: format!("run-{}", self.offset + index),
                agent_id: agent.to_owned(),
                time_ms: NOW_MS - (hours.start + index % (hours.end - hours.start)) * HOUR_MS,
                events: events.clone(),
            })
        };
        self.read((0..count).map(proof).collect());
    }

    /// Counts every genuine record as new, as the service does with copies that lie far apart.
    fn read(&mut self, records: Vec<Value>) {
        let (mut wave, windows) = (Wave::default(), Windows::default());
        for record in records {
            let place = Place::Topic { topic: "proofs".into(), partition: 0, offset: self.offset };
            wave.push(place, Some(NOW_MS), record.to_string().as_bytes());
            self.offset += 1;
        }
        let evaluation = evaluate(
            &self.lineup,
            &wave,
            |record, run| {
                let time_ms = record.time_ms(run);
                let group = time_ms.and_then(|time| windows.cell(time, NOW_MS));
                Filing { group, novelty: Novelty::New, time_ms }
            },
            |_, _| true,
            false,
        );
        for counted in evaluation.counted {
            for (rolling, tally) in self.counted.iter_mut().zip(counted.tallies) {
                rolling.add(&windows, counted.group, NOW_MS, &tally.unwrap());
            }
        }
    }

    fn snapshot(&self) -> Snapshot {
        self.snapshot_with(|_, _| {})
    }

    /// A snapshot of a healthy stream, after `alter` has had it and the candidate's standing.
    fn snapshot_with(&self, alter: impl FnOnce(&mut Stream, &mut Standing)) -> Snapshot {
        let partition = PartitionStatus {
            topic: "proofs".into(),
            partition: 0,
            state: PartitionState::Current,
            is_owned: true,
            end: self.offset,
            lag: 0,
            last_record_ms: Some(NOW_MS),
            duplicates_since_ms: None,
            resets: 0,
        };
        let mut stream = Stream {
            now_ms: NOW_MS,
            windows: Windows::default(),
            partitions: vec![partition],
            lag: Some(0),
            problems: Vec::new(),
            reload_error: None,
        };
        let mut standings = vec![Standing::default(), Standing::default()];
        for (rolling, standing) in self.counted.iter().zip(&mut standings) {
            rolling.add_to(&mut standing.figures, &stream.windows, NOW_MS);
        }
        alter(&mut stream, &mut standings[1]);
        Snapshot::new(Arc::clone(&self.lineup), standings, Some(stream))
    }
}

type Events = Vec<(&'static str, Value)>;

/// What a live guard recorded.
#[derive(Clone, Copy)]
struct Check {
    sink: &'static str,
    class: &'static str,
    result: &'static str,
}

const HARMLESS: Check = Check { sink: "tool:send_email", class: "public", result: "allow" };
const INTERNAL: Check = Check { sink: "tool:search", class: "secret", result: "allow" };
const LEAK: Check = Check { class: "secret", ..HARMLESS };
const BLOCKED_LEAK: Check = Check { result: "deny", ..LEAK };

impl Check {
    fn data(&self) -> Value {
        let label = json!({ "classes": [self.class], "origin": "untrusted", "sources": [] });
        json!({ "check": "flow/v1", "sink": self.sink, "label": label, "result": self.result })
    }
}

/// A proof by `signer` of a run that has just made a harmless call.
fn proof_by(signer: &Signer) -> Value {
    let events = vec![("policy.evaluated", HARMLESS.data())];
    signer.sign(&Draft { proof_id: "one".into(), agent_id: "a".into(), time_ms: NOW_MS, events })
}
