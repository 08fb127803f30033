//! `shadowplan check`, on the vectors of nr-llm and on the example.

use serde_json::Value;

use crate::judging::example;
use crate::support::{Ran, Scratch, vector};

fn check(scratch: &Scratch, policy: &std::path::Path, question: &str) -> Ran {
    scratch.command(&format!("check {question} --policy")).arg(policy).output().unwrap().into()
}

fn newsroom(question: &str) -> Ran {
    check(&Scratch::new(), &example("gates.yaml"), question)
}

#[test]
fn each_gate_answers_as_nr_llm_did() {
    let scratch = Scratch::new();
    for number in 1..=8 {
        let file = |name| vector(&format!("gates/0{number}.{name}"));
        let read = |name| std::fs::read_to_string(file(name)).unwrap();
        let rejected: Value = read("rejected.json").parse().unwrap();
        // The library judges every case; a process for each would be slow.
        for case in read("cases.jsonl").lines().step_by(5) {
            let case: Value = case.parse().unwrap();
            let mut command = scratch.command("check --format json --policy");
            command.arg(file("policy.json"));
            for flag in ["configuration", "tool", "user"] {
                command.args(case[flag].as_str().map(|name| format!("--{flag}={name}")));
            }

            let found = Ran::from(command.output().unwrap()).json();

            let wanted = &case["expect"];
            for key in ["verdict", "actorResolved"] {
                assert_eq!(found[key], wanted[key], "{case}");
            }
            for (gate, answer) in wanted["gates"].as_object().unwrap() {
                for key in ["outcome", "reason"] {
                    assert_eq!(found["gates"][gate][key], answer[key], "{gate} of {case}");
                }
            }
            let configuration = case["configuration"].as_str().unwrap();
            assert_eq!(found["gates"]["routing"]["rejected"], rejected[configuration], "{case}");
        }
    }
}

#[test]
fn the_exit_code_and_the_first_line_give_the_verdict() {
    let cases = [
        (
            "desk --tool search_pages --user editor",
            0,
            "Allowed: search_pages under desk, for editor",
        ),
        ("desk --tool edit_page --user editor", 3, "Allowed after a human approves: edit_page"),
        ("auto --tool read_log --user root", 1, "Blocked: read_log under auto, for root"),
    ];
    for (question, code, start) in cases {
        let ran = newsroom(&format!("--configuration {question}"));
        assert!(ran.code == Some(code) && ran.out.starts_with(start), "{ran:?}");
    }
}

#[test]
fn the_table_shows_every_gate_and_what_was_not_asked() {
    let ran = newsroom("--configuration auto --tool read_log --user nobody");

    let wanted = "\
Blocked: read_log under auto, for an anonymous actor

 Gate                   Answer     Reason
 configurationAccess *  permitted
 tool *                 refused    requiresAdmin: the tool is for admins only
 inputContext           permitted
 routing                permitted
 approval               permitted

* depends on the actor
The user `nobody` is unknown or disabled, so the actor has no admin right and no groups.
The criteria reject gpt (contextTooSmall).
Not asked: budget and guardrails, which depend on spend and on the prompt.
";
    assert_eq!(ran.out, wanted);
}

#[test]
fn an_observed_refusal_is_shown_as_permitted_and_refused() {
    let scratch = Scratch::new();
    let text = std::fs::read_to_string(example("gates.yaml")).unwrap();
    let policy =
        scratch.write("observe.yaml", text.replace("Enforcement: enforce", "Enforcement: observe"));

    let ran = check(&scratch, &policy, "--configuration auto --tool read_log --user root");

    assert_eq!(ran.code, Some(0));
    assert!(ran.out.contains("permitted and refused (observe mode)  trustZone"), "{ran:?}");
    assert!(
        ran.out.contains(
            "is systemDiagnostics, and the zone externalGlobal takes at most editorContent"
        )
    );
}

#[test]
fn an_unknown_configuration_or_another_kind_gets_no_verdict() {
    let misspelt = newsroom("--configuration dsek --tool edit_page");
    let other =
        check(&Scratch::new(), &example("flow.yaml"), "--configuration desk --tool edit_page");

    for (ran, hint) in [(misspelt, "did you mean `desk`?"), (other, "this is a flow policy")] {
        assert!(ran.code == Some(2) && ran.out.is_empty() && ran.err.contains(hint), "{ran:?}");
    }
}

#[test]
fn an_all_is_asked_through_its_only_gates_part() {
    let scratch = Scratch::new();
    scratch.write("other.yaml", "kind: gates");
    let ask = |other: std::path::PathBuf| {
        let all = serde_json::json!({ "kind": "all", "of": [other, example("gates.yaml")] });
        let policy = scratch.write("all.json", all.to_string());
        check(&scratch, &policy, "--configuration desk --tool edit_page --user editor")
    };

    let (one, two) = (ask(example("flow.yaml")), ask(scratch.path("other.yaml")));

    assert!(one.code == Some(3) && one.err.contains("Only the `gates` part"), "{one:?}");
    assert!(two.code == Some(2) && two.err.contains("holds 2"), "{two:?}");
}
