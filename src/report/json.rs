//! The JSON that scripts read, from `plan` and from the status API. It is written out by hand here,
//! so that no change to an inner type can alter it.

use serde_json::{Value, json};

use crate::assess::{PartitionStatus, Snapshot, Standing};
use crate::policy::Change;
use crate::shadow::{Candidate, Evidence, Tally};

pub(crate) fn status(snapshot: &Snapshot) -> Value {
    let lineup = &snapshot.lineup;
    let baseline =
        lineup.has_baseline.then(|| policy(snapshot, lineup.baseline(), snapshot.baseline()));
    let candidates =
        snapshot.candidates().map(|(candidate, standing)| policy(snapshot, candidate, standing));
    let mut status = json!({
        "unverified": lineup.verifier.roots().is_none(),
        "evidence": evidence(snapshot.evidence()),
        "baseline": baseline,
        "candidates": candidates.collect::<Value>(),
    });
    if let Some(stream) = &snapshot.stream {
        let traffic = &snapshot.baseline().figures;
        status["lag"] = json!(stream.lag);
        status["partitions"] = stream.partitions.iter().map(partition).collect();
        status["problems"] = json!(stream.problems);
        status["reloadError"] = json!(stream.reload_error);
        status["runsTooOldForWindows"] = json!(traffic.too_old_runs);
        status["distinctRunsEstimate"] = json!(traffic.total.detail().distinct_runs());
    }
    status
}

fn policy(snapshot: &Snapshot, candidate: &Candidate, standing: &Standing) -> Value {
    let mut policy = json!({
        "name": candidate.name(),
        "kind": candidate.policy.kind(),
        "fingerprint": candidate.fingerprint,
        "suspended": candidate.is_suspended(),
        "total": tally(&standing.figures.total),
    });
    if let Some(stream) = &snapshot.stream {
        let windows = stream.windows.lengths().iter().zip(&standing.figures.windows);
        policy["windows"] = windows.map(|(window, sum)| (window.to_string(), tally(sum))).collect();
        policy["backfill"] =
            json!({ "done": standing.backfill.done, "remaining": standing.backfill.remaining });
        policy["partitionsBehind"] = json!(standing.partitions_behind);
    }
    policy
}

fn evidence(evidence: &Evidence) -> Value {
    let by_code = evidence.rejected_by_code().filter(|(_, count)| *count > 0);
    json!({
        "verified": evidence.verified,
        "rejected": evidence.rejected(),
        "duplicates": evidence.duplicates,
        "conflicts": evidence.conflicts,
        "lost": evidence.lost,
        "rejectedByCode": by_code.map(|(code, count)| (code.name(), count)).collect::<Value>(),
    })
}

fn tally(tally: &Tally) -> Value {
    let counts = &tally.counts;
    let mut json = json!({
        "runs": counts.runs,
        "evaluated": counts.evaluated,
        "allowed": counts.allowed,
        "denied": counts.denied,
        "byRule": tally.by_rule,
        "affectedRuns": counts.affected_runs,
        "affectedTraceRatio": counts.share(counts.affected_runs),
        "unchanged": counts.unchanged,
        "observed": counts.observed,
        "sampledRuns": counts.sampled_runs,
        "unexpectedRuns": { "tightened": counts.tightened_runs, "relaxed": counts.relaxed_runs },
        "labels": { "recorded": counts.recorded_runs, "inferred": counts.inferred_runs },
        "disagreements": counts.disagreements,
    });
    for change in Change::ALL {
        let pair = counts.change(change);
        json[change.name()] = json!({ "decisions": pair.decisions, "runs": pair.runs });
    }
    json
}

fn partition(status: &PartitionStatus) -> Value {
    json!({
        "topic": status.topic,
        "partition": status.partition,
        "state": status.state,
        "owned": status.is_owned,
        "lag": status.lag,
        "lastRecordMs": status.last_record_ms,
        "duplicatesCaughtSinceMs": status.duplicates_since_ms,
        "resets": status.resets,
    })
}
