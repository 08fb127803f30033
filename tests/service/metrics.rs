//! The series of /metrics: when they come and go, and how many there can be.

use std::fs::File;
use std::ops::Range;
use std::process::Command;

use serde_json::json;

use crate::harness::{Instance, Site, broker, eventually};
use crate::support::{EVERY_TOOL, Ran, proof};

const TWO_RULES: &str = "
kind: flow
owner: platform
rules:
  - {name: mail, sink: 'tool:send_email', deny: {origin: [untrusted]}}
  - {name: files, sink: 'tool:delete_file', deny: {origin: [untrusted]}}
";

fn series(instance: &Instance) -> Vec<(String, f64)> {
    let page = instance.get("/metrics").1;
    let samples = page.lines().filter(|line| !line.starts_with('#'));
    let pairs = samples.map(|line| line.rsplit_once(' ').unwrap());
    pairs.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn series_start_at_zero_move_with_the_first_proof_and_go_with_their_candidate() {
    let site = Site::new(broker(), 1);
    site.candidate("two", TWO_RULES);
    let instance = site.start();
    instance.caught_up();
    let by_rule = |rule| {
        let labels = format!(r#"candidate="two",change="newlyDenied",by="rule",name="{rule}""#);
        instance.metric(&format!("shadowplan_group_breakdown_decisions{{{labels}}}"))
    };
    let figures = || {
        let counters = [
            r#"shadowplan_proofs_total{result="verified"}"#,
            r#"shadowplan_newly_denied_total{candidate="two"}"#,
            r#"shadowplan_newly_allowed_total{candidate="two"}"#,
            r#"shadowplan_group_condition{alert="ShadowplanBlastRadius",candidate="two",owner="platform"}"#,
        ];
        let counters = counters.map(|series| instance.metric(series));
        json!([counters, by_rule("mail"), by_rule("files")])
    };
    assert_eq!(figures(), json!([[0.0, 0.0, 0.0, 0.0], 0.0, 0.0]));

    broker().produce(&site.topic, [proof("first", &["send_email", "delete_file", "delete_file"])]);
    instance.status_when(|status| status["evidence"]["verified"] == 1);
    let moved = json!([[1.0, 3.0, 0.0, 1.0], 1.0, 2.0]);
    eventually(|| Some(figures()).filter(|it| *it == moved).ok_or(figures().to_string()));
    assert!(instance.metric("shadowplan_group_last_record_timestamp_seconds") > Some(1e9));

    let page = site.scratch.write("metrics.txt", instance.get("/metrics").1);
    let mut promtool = Command::new("promtool");
    promtool.args(["check", "metrics"]).stdin(File::open(page).unwrap());
    let linted = Ran::from(promtool.output().unwrap());
    assert_eq!(linted.code, Some(0), "{linted:?}");
    for (series, _) in series(&instance) {
        let name = series.split('{').next().unwrap().trim_start_matches("shadowplan_");
        let name = format!("`{}`", name.trim_start_matches("group_"));
        assert!(include_str!("../../docs/metrics.md").contains(&name), "{name} is not documented");
    }

    std::fs::remove_file(site.scratch.path("candidates/two.yaml")).unwrap();
    instance.status_when(|status| status["candidates"] == json!([]));
    assert!(!instance.get("/metrics").1.contains(r#""two""#));
}

#[test]
fn a_hundred_thousand_tool_names_stay_within_the_budget_and_the_totals_exact() {
    let mut site = Site::new(broker(), 2);
    site.configure(|config| config["http"] = json!({ "seriesBudget": 60 }));
    site.candidate("broad", EVERY_TOOL);
    let instance = site.start();
    let series_after = |runs: Range<u64>| {
        let proofs = runs.clone().map(|run| {
            let tools: Vec<_> = (0..200).map(|call| format!("tool-{run}-{call}")).collect();
            proof(&format!("run-{run}"), &tools.iter().map(String::as_str).collect::<Vec<_>>())
        });
        broker().produce(&site.topic, proofs);
        instance.status_when(|status| status["evidence"]["verified"] == runs.end);
        series(&instance)
    };

    let (early, late) = (series_after(0..10), series_after(10..500));

    assert_eq!(early.len(), late.len());
    let matching = |part: &'static str| late.iter().filter(move |(name, _)| name.contains(part));
    assert_eq!(matching("_breakdown_").count(), 60);
    for by in [r#"by="rule""#, r#"by="subject""#, r#"by="agent""#] {
        let rows = matching("_breakdown_decisions").filter(|(name, _)| name.contains(by));
        assert_eq!(rows.map(|(_, decisions)| decisions).sum::<f64>(), 100_000.0, "{by}");
    }
}
