//! The JSON that scripts read, from `plan` and from the status API. It is written out by hand here,
//! so that no change to an inner type can alter it.

use serde_json::{Value, json};

use crate::assess::{self, Assessment, Coverage, PartitionStatus, Snapshot, Standing};
use crate::policy::Change;
use crate::shadow::{Candidate, Evidence, Tally};

pub(crate) fn status(snapshot: &Snapshot) -> Value {
    let lineup = &snapshot.lineup;
    let baseline =
        lineup.has_baseline.then(|| policy(snapshot, lineup.baseline(), snapshot.baseline()));
    let candidates = snapshot.candidates().map(|(candidate, standing)| {
        let mut policy = policy(snapshot, candidate, standing);
        policy["assessment"] =
            assessment(candidate, standing, &assess::assess(snapshot, candidate, standing));
        policy
    });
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
        "coverage": coverage(&assess::coverage(snapshot, candidate, standing)),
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

pub(crate) fn assessment(candidate: &Candidate, standing: &Standing, found: &Assessment) -> Value {
    let (intent, sample) = (&candidate.policy.intent, standing.figures.sample());
    let expected = assess::excused(intent, sample).map(|(entry, share)| {
        json!({
            "change": entry.change, "reason": entry.reason, "runs": share.runs,
            "share": share.observed(), "maxShare": entry.max_share.0,
        })
    });
    json!({
        "result": found.verdict,
        "reasons": found.reasons.iter().map(|reason| reason.text.as_str()).collect::<Value>(),
        "causes": found.reasons.iter().map(|reason| json!(reason.cause)).collect::<Value>(),
        "version": candidate.policy.version(),
        "sampledRuns": found.tightened.of,
        "distinctHours": sample.detail().hours.len(),
        "unexpectedShare": {
            "observed": found.tightened.observed(),
            "lowerBound": found.lower_bound,
            "upperBound": found.upper_bound,
            "limit": intent.criteria.max_share.0,
        },
        "expected": expected.collect::<Value>(),
    })
}

fn coverage(coverage: &Coverage) -> Value {
    let rules = coverage.rules.iter().map(|it| {
        json!({
            "rule": it.rule.name, "reached": it.reached, "fired": it.fired,
            "exercised": it.is_exercised,
        })
    });
    let unseen = coverage.unseen.iter().map(
        |it| json!({ "kind": it.term.kind, "term": it.term.text, "didYouMean": it.near_miss }),
    );
    json!({ "rules": rules.collect::<Value>(), "neverSeen": unseen.collect::<Value>() })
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
