//! Every kind against what its enforcer really decided, and the laws of comparison.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use shadowplan::policy::{Outcome, Policy};

use crate::judging::{corpus, denials, example, judge, load, policy, rulings, tool};
use crate::support::{Ran, Scratch, vector};

fn read(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(vector(name)).unwrap()).unwrap()
}

#[test]
fn each_policy_denies_what_elsium_denied() {
    let (corpus, expected) = (corpus(), read("policies.expected.json"));
    let runs: Vec<_> = corpus.results().map(Result::unwrap).collect();
    for (name, wanted) in expected.as_object().unwrap() {
        let policy = load(&vector(&format!("policies/{name}.json")));

        let found = denials(&policy, &corpus).into_iter().map(|(line, event, rule)| {
            let event = runs[line - 1].event(event).unwrap();
            json!([line, event.sequence() as u64, event.subject(), rule])
        });

        assert_eq!(found.collect::<Value>(), wanted["denials"], "{name}");
        let points: usize = runs.iter().map(|run| rulings(&policy, *run).len()).sum();
        assert_eq!(points, wanted["evaluated"], "{name}");
    }
}

#[test]
fn a_run_meets_the_gates_as_nr_llm_decided() {
    for number in 1..=8 {
        let policy = load(&vector(&format!("gates/0{number}.policy.json")));
        let cases =
            std::fs::read_to_string(vector(&format!("gates/0{number}.cases.jsonl"))).unwrap();
        for case in cases.lines().map(|line| line.parse::<Value>().unwrap()) {
            let gates = ["configurationAccess", "tool", "inputContext", "routing"];
            let refusal = gates.into_iter().find_map(|gate| {
                let answer = &case["expect"]["gates"][gate];
                let reason =
                    answer["reason"].as_str().filter(|_| answer["outcome"] == "refused")?;
                Some(format!("Denied {gate}:{reason}"))
            });
            let wanted = match case["expect"]["verdict"].as_str().unwrap() {
                "allowed" => "ok".to_owned(),
                "approvalRequired" => "ApprovalRequired approval:approvalBound".to_owned(),
                _ => refusal.unwrap(),
            };
            let input = ("agent.input", json!({ "userId": case["user"] }));
            let events = vec![input, tool(case["tool"].as_str().unwrap())];

            let found = judge(&policy, case["configuration"].as_str().unwrap(), events);

            assert_eq!(found, [wanted], "{case}");
        }
    }
}

/// Policies of every kind that can judge the corpus.
fn of_every_kind() -> Vec<std::path::PathBuf> {
    let recorded =
        ["flow-02", "flow-09", "capability-02", "capability-05", "bundle-02", "bundle-11"];
    let mut examples = vec!["budget.yaml", "all.yaml"];
    examples.extend(cfg!(feature = "rego").then_some("rego.yaml"));
    examples.extend(cfg!(feature = "cedar").then_some("cedar.yaml"));
    let recorded = recorded.map(|name| vector(&format!("policies/{name}.json")));
    recorded.into_iter().chain(examples.into_iter().map(example)).collect()
}

#[test]
fn a_policy_against_itself_changes_nothing_and_swapping_sides_swaps_the_changes() {
    let (scratch, mut files) = (Scratch::new(), of_every_kind());
    let agents = ["billing", "coder", "research", "sales", "support", "triage"];
    files.push(scratch.write(
        "gates.json",
        json!({
            "kind": "gates",
            "models": { "any": {} },
            "tools": { "search_kb": { "group": "rag" }, "send_slack": { "group": "rag", "writes": true } },
            "configurations": BTreeMap::from(agents.map(|agent| (agent, json!({ "model": "any" })))),
        })
        .to_string(),
    ));
    let against = |baseline| {
        let mut command = scratch.command("plan --trust-roots roots.json --format json --baseline");
        command.arg(baseline).arg(vector("corpus.jsonl"));
        files.iter().for_each(|file| _ = command.arg("--candidate").arg(file));
        Ran::from(command.output().unwrap()).json()["candidates"].take()
    };
    let plans: Vec<_> = files.iter().map(against).collect();

    let opposites =
        [("newlyDenied", "newlyAllowed"), ("newlyNeedsApproval", "noLongerNeedsApproval")];
    for (change, opposite) in opposites {
        let mut changed = 0;
        for (left, right) in
            (0..files.len()).flat_map(|it| (0..files.len()).map(move |other| (it, other)))
        {
            let found = &plans[left][right]["total"][change];
            assert_eq!(*found, plans[right][left]["total"][opposite], "{left} against {right}");
            assert!(left != right || found["decisions"] == 0, "{left} against itself");
            changed += found["decisions"].as_u64().unwrap();
        }
        assert!(changed > 0, "no pair had a {change}");
    }
}

#[test]
fn all_gives_each_point_the_strictest_outcome_of_its_parts() {
    let (scratch, corpus, files) = (Scratch::new(), corpus(), of_every_kind());
    let joint = policy(&scratch, &json!({ "kind": "all", "of": files }).to_string());
    let parts: Vec<Policy> = files.iter().map(|file| load(file)).collect();
    for run in corpus.results().map(Result::unwrap) {
        let mut strictest: BTreeMap<usize, Outcome> = BTreeMap::new();
        for (event, outcome, _) in parts.iter().flat_map(|part| rulings(part, run)) {
            strictest.entry(event).and_modify(|it| *it = outcome.max(*it)).or_insert(outcome);
        }
        let found = rulings(&joint, run).into_iter().map(|(event, outcome, _)| (event, outcome));
        assert!(found.eq(strictest), "{}", run.proof_id());
    }
}

#[test]
fn labels_never_weaken_so_a_sink_that_was_denied_stays_denied() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(5));
    let (classes, origins) = (["pii", "secret", "phi"], ["trusted", "model", "untrusted"]);
    let mut denied_runs = 0;
    for _ in 0..100 {
        let mut label = |subject: &str| {
            let (class, origin) = (random.choice(classes), random.choice(origins));
            json!({ "subject": subject, "label": { "classes": [class], "origin": origin } })
        };
        let classify = ["tool:a", "tool:b", "tool:c", "tool:out"].map(&mut label);
        let deny = json!({ "hasClasses": classes[..random.usize(..3)], "origin": origins[random.usize(..3)..] });
        let rules = json!([{ "name": "rule", "sink": "tool:*", "deny": deny }]);
        let policy = policy(
            &scratch,
            &json!({ "kind": "flow", "classify": classify, "rules": rules }).to_string(),
        );
        let events =
            (0..12).map(|_| tool(random.choice(["a", "b", "c", "out"]).unwrap())).collect();

        let is_denied: Vec<_> =
            judge(&policy, "agent", events).iter().map(|it| it != "ok").collect();

        assert!(is_denied.is_sorted(), "{classify:?} {deny}");
        denied_runs += usize::from(is_denied.contains(&true) && is_denied.contains(&false));
    }
    assert!(denied_runs > 10);
}
