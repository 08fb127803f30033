//! The `rego` kind, and how it compares with the real OPA.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use shadowplan::policy::Policy;

use crate::judging::{assess, corpus, denials, example, judge, load, plan, policy, refusal, tool};
use crate::support::{Ran, Scratch, vector};

const DENY: &str = "kind: rego\nfiles: [policy.rego]\nentrypoint: data.agents.deny";

fn write(scratch: &Scratch, rules: &str) {
    scratch.write("policy.rego", format!("package agents\n{rules}\n"));
}

fn rego(rules: &str, settings: &str) -> Policy {
    let scratch = Scratch::new();
    write(&scratch, rules);
    policy(&scratch, &format!("{DENY}\n{settings}"))
}

/// The documented input of every point in the corpus, made without the code under test.
fn inputs() -> Vec<Value> {
    let mut inputs = Vec::new();
    for (line, proof) in (1..).zip(std::fs::read_to_string(vector("corpus.jsonl")).unwrap().lines())
    {
        let proof: Value = proof.parse().unwrap();
        let (mut origin, mut earlier) = ("trusted", Vec::<(String, &Value)>::new());
        for (place, event) in proof["events"].as_array().unwrap().iter().enumerate() {
            let (kind, data) = (event["type"].as_str().unwrap(), &event["data"]);
            let name = |key| data[key].as_str();
            let subject = match kind {
                "tool.call" => Some(("tool", name("tool"))),
                "llm.call" => Some(("llm", name("provider").or(name("model")))),
                "rag.retrieve" => Some(("rag", name("store"))),
                _ => None,
            };
            if let Some((prefix, name)) = subject {
                let subject = format!("{prefix}:{}", name.unwrap_or("unknown"));
                let subjects: indexmap::IndexSet<_> = earlier.iter().map(|(it, _)| it).collect();
                let count = |start| earlier.iter().filter(|(it, _)| it.starts_with(start)).count();
                let tokens = earlier.iter().filter_map(|(_, data)| data["totalTokens"].as_u64());
                let before = json!({
                    "origin": origin,
                    "subjects": subjects,
                    "sameSubject": earlier.iter().filter(|(it, _)| *it == subject).count(),
                    "toolCalls": count("tool:"),
                    "llmCalls": count("llm:"),
                    "retrievals": count("rag:"),
                    "uncountedLlmCalls": count("llm:") - tokens.clone().count(),
                    "tokens": tokens.sum::<u64>(),
                });
                let input = json!({
                    "agent": proof["agentId"], "type": kind, "subject": subject, "data": data,
                    "sequence": event["sequence"], "timeMs": event["timestamp"], "before": before,
                });
                inputs.push(json!({ "at": [line, place], "input": input }));
                earlier.push((subject, data));
            }
            origin = match kind {
                "agent.input" | "tool.call" | "rag.retrieve" => "untrusted",
                "llm.call" if origin == "trusted" => "model",
                _ => origin,
            };
        }
    }
    inputs
}

fn opa(query: &str, source: &Path, data: &Path) -> Value {
    let mut opa = Command::new("opa");
    opa.args(["eval", "--strict-builtin-errors", query, "--data"]).arg(source);
    let output = opa.arg("--data").arg(data).output();
    let mut answer = Ran::from(output.expect("opa is on PATH; tests/tools fetches it")).json();
    assert!(answer["errors"].is_null(), "{answer}");
    answer["result"][0]["expressions"][0]["value"].take()
}

/// Asserts that `rules` deny the same tool calls here and in OPA, given the data of each.
fn assert_opa_agrees(rules: &str, calls: &[Value]) {
    let scratch = Scratch::new();
    write(&scratch, rules);
    let data = scratch.write("data.json", json!({ "calls": calls }).to_string());
    let query = "[is_denied |
        call := data.calls[_]
        is_denied := count(data.agents.deny) > 0 with input.data as call
    ]";
    let theirs = opa(query, &scratch.path("policy.rego"), &data);

    let events = calls.iter().map(|data| ("tool.call", data.clone())).collect();
    let ours = judge(&policy(&scratch, DENY), "agent", events);

    for (place, (call, ours)) in calls.iter().zip(ours).enumerate() {
        let wanted = if theirs[place] == true { "Denied a" } else { "ok" };
        assert_eq!(ours, wanted, "{rules}\non {call}");
    }
}

#[test]
fn the_real_opa_denies_the_same_points_of_the_corpus() {
    let more = [
        r#"deny contains "a" if input.before.tokens + object.get(input.data, "totalTokens", 0) > 9000"#,
        r#"deny contains "a" if input.data.totalTokens * 0.000003 > 0.0105"#,
        r#"deny contains "a" if { regex.match(`^send_.+$`, input.data.tool); not input.data.isError }"#,
        r#"deny contains "a" if { input.before.llmCalls > 1; every it in input.before.subjects { not startswith(it, "rag:") } }"#,
        r#"deny contains "a" if { some doc in input.data.docs; glob.match("hr-*", [], doc.id) }"#,
        r#"deny contains "a" if input.before.toolCalls + input.before.retrievals > input.sequence / 2"#,
        r#"deny contains "a" if { input.type == "llm.call"; input.agent < "s"; input.timeMs % 2 == 0 }"#,
        r#"deny contains "a" if object.get(input, ["before", "toolCalls"], 0) > 2"#,
        r#"deny contains "a" if { some key in ["totalTokens"]; input.data[key] > 3000 }"#,
        r#"deny contains "a" if not input.data.totalTokens > 3000"#,
        r#"deny contains "a" if not input.data.tool in {"search"}"#,
        "import input.before as past\ndeny contains \"a\" if past.subjects[1] == \"tool:crm_read\"",
    ];
    let scratch = Scratch::new();
    let egress = ["tool:send_email", "tool:send_slack", "tool:http_post"];
    scratch.write("data.json", json!({ "egress": egress, "points": inputs() }).to_string());
    let agree = |policy: Policy, source: &Path| {
        let query = "[point.at |
            point := data.points[_]
            given := point.input
            count(data.agents.deny) > 0 with input as given
        ]";
        let theirs = opa(query, source, &scratch.path("data.json"));

        let ours: Vec<_> = denials(&policy, &corpus()).iter().map(|it| [it.0, it.1]).collect();

        assert!(!ours.is_empty(), "{:?} denies nothing", std::fs::read_to_string(source));
        assert_eq!(json!(ours), theirs);
    };
    agree(load(&example("rego.yaml")), &example("source/agents.rego"));
    for rules in more {
        write(&scratch, rules);
        agree(policy(&scratch, DENY), &scratch.path("policy.rego"));
    }
}

#[test]
fn a_not_over_a_missing_field_means_what_it_does_in_opa() {
    let helpers = r#"
names := {"x"}
text := input.data.s
is_x(it) if it in {"x", false}
is_low(call, most) if not call.n > most
is_small := true if not input.data.n > 5
size := "odd" if input.data.odd else := "small" if not input.data.n > 5 else := "other""#;
    let long_line = format!("not input.data.s in {{\"{}\"}}", "y".repeat(990));
    let bodies = [
        "not input.data.n > 5",
        "not input.data.n != 1",
        "not input.data.n == 1",
        "not input.data.n = 1",
        "not input.data.n == input.data.s",
        "not (input.data.n + 1) * 2 == 4",
        "not (input.data.n\n+ 1) > (5)",
        "not input.data.n -1 > 5",
        "not [input.data.n] == [1]",
        "not {input.data.n} == set()",
        r#"not input.data.o == {"k": input.data.s}"#,
        r#"not input.data.s in {"x"}"#,
        r#"not "x" in input.data.list"#,
        "not 0, input.data.s in input.data.list",
        r#"not startswith(input.data.s, "x")"#,
        "not count(input.data.list) == 0",
        "not count(input.data.list, 0)",
        r#"not split(input.data.s, ":")[0] == "x""#,
        "not input.data.flag",
        "not input.data.list[0]",
        "not names[input.data.s]",
        "not names[text]",
        r#"not text == "x""#,
        "not input.data.o[input.data.s].k == 1",
        "not is_x(text)",
        "not is_x(input.data.flag)",
        r#"not is_x("é" == input.data.s)"#,
        "not is_x(input.data.s == `é`)",
        r#"not is_x("" != input.data.s)"#,
        r#""żółć" != "é"; not input.data.s in {"日本"}; "é" != "ż""#,
        "not is_small",
        "is_low(input.data, 5)",
        r#"is_string(input.data.n); not startswith(input.data.n, "x")"#,
        r#"n := input.data.n; is_string(n); not startswith(n, "x")"#,
        r#"some it in input.data.list; is_string(it); not startswith(it, "y")"#,
        "not input.data.list[i].k > 5; input.data.list[i]",
        "count([it | it := input.data.list[_]; not it.k > 5]) == 1",
        "not count([it | it := input.data.list[_]]) > input.data.n",
        r#"size == "small""#,
        "not startswith( # é\n\tinput.data.s, # Why.\n\tconcat(\"\", [\n\"x\", # So.\n]),\n)",
        "call := input.data\nnot call.n > 5\nnot call.n < 0",
        "not n > 5; n = input.data.n",
        "some i; input.data.list[i]; not is_x(input.data.list[i].k)",
        "not input.data.n > 5 with input.data.n as 1",
        "not input.data.n > 5 with input.data as input.data.o",
        "not is_x(input.data.s) with is_x as false",
        "every it in input.data.list { not it.k > 5 }",
        "not count([it | some it in input.data.list; not it.k > 5]) > 0",
        "not {it | some it in input.data.list; not it.k > 5} == set()",
        "not input.data.n > 5 with input.data.n as count([1 | not input.data.n > 5]) * 9",
        &long_line,
    ];
    let calls = [
        json!({}),
        json!({ "n": 1, "s": "x", "flag": true, "list": ["x"], "o": { "k": "x", "x": { "k": 1 } } }),
        json!({ "n": 9, "s": "y", "flag": false, "list": [{ "k": 1 }], "o": { "n": 1 } }),
        json!({ "s": "y", "list": [{ "k": 9 }, {}] }),
    ];
    for body in bodies {
        assert_opa_agrees(&format!("{helpers}\ndeny contains \"a\" if {{\n{body}\n}}"), &calls);
    }
}

#[test]
fn a_glob_matches_what_it_does_in_opa() {
    let globs = r"tool:* tool:github* tool:github** tool:github.* **delete* *:* tool:?:? tool:[a-c]:*
        tool:[!a]** tool:[xa-c]** tool:[^a]** tool:{a:b,git{hub,lab}.*} tool:a{,:b} tool:\* tool:a/*
        tool:é* tool:(a|b)+ tool:a,b} tool:**:b tool:*:b tool:a:**:b tool:a*a";
    let texts = ["tool:github.delete_repo", "tool:a:b", "tool:b:", "tool:a/b", "tool:a", "tool:*"];
    let texts = texts.into_iter().chain(["tool:é\n.", "tool:(a|b)+", "tool:a,b}", ""]);
    let mut calls = Vec::new();
    for text in texts {
        for delimiters in [json!([]), json!(null), json!([":"]), json!(["/", "é"])] {
            let call = |glob| json!({ "glob": glob, "delimiters": delimiters, "text": text });
            calls.extend(globs.split_whitespace().map(call));
        }
    }
    for glob in ["input.data.glob", "glob.quote_meta(input.data.text)", r#"glob.quote_meta("{?")"#]
    {
        let test = format!("glob.match({glob}, input.data.delimiters, input.data.text)");
        assert_opa_agrees(&format!("deny contains \"a\" if {test}"), &calls);
    }
}

#[test]
fn a_glob_that_opa_rejects_is_an_error() {
    for arguments in [r#""[a-zA-Z]", []"#, r#""[z-a]", []"#, r#""[]", []"#, r#""*", ["ab"]"#] {
        let policy = rego(&format!(r#"deny contains "a" if glob.match({arguments}, "a")"#), "");

        assert_eq!(judge(&policy, "agent", vec![tool("a")]), ["Error (evaluation error)"]);
    }
}

#[test]
fn an_error_below_a_not_keeps_its_line() {
    let scratch = Scratch::new();
    write(&scratch, "a if not startswith(\nlower(\ninput.agent), \"a\")\ndeny if unbound > 1");

    assert!(refusal(&scratch, DENY).contains("policy.rego:5: "));
}

#[test]
fn a_rule_is_named_from_the_source_and_never_from_the_run() {
    let rules = r#"
deny contains sprintf("query %q is too broad", [input.data.query]) if input.data.tool == "a"
deny contains {"rule": "structured", "detail": input.data.query} if input.data.tool == "b"
deny contains input.data.query if input.data.tool == "c"
deny contains "broken" if { input.data.tool == "d"; print(input.data); regex.match(input.data.query, "x") }"#;
    let call = |tool| ("tool.call", json!({ "tool": tool, "query": "(hunter2\n" }));
    let run = ["a", "b", "c", "d"].map(call).to_vec();

    let found = judge(&rego(rules, ""), "agent", run.clone());

    let wanted = [
        "Denied query %q is too broad",
        "Denied structured",
        "Denied deny",
        "Error (evaluation error)",
    ];
    assert_eq!(found, wanted);
    let scratch = Scratch::new();
    write(&scratch, rules);
    scratch.write("policy.yaml", DENY);
    let ran = plan(&scratch, "--candidate policy.yaml", &[run]);
    assert!(ran.code == Some(3) && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
}

#[test]
fn undefined_is_an_error_unless_the_file_says_what_it_means() {
    let rules = r#"deny if input.subject == "tool:shell""#;
    let cases = [
        ("", "Error (undefined)"),
        ("ifUndefined: allow", "ok"),
        ("ifUndefined: deny", "Denied (undefined)"),
    ];
    for (settings, wanted) in cases {
        let found = judge(&rego(rules, settings), "agent", vec![tool("shell"), tool("search")]);
        assert_eq!(found, ["Denied deny", wanted]);
    }
}

#[test]
fn an_entry_point_that_allows_denies_by_default() {
    let policy =
        rego("default deny := false\ndeny if input.subject == \"tool:search\"", "meaning: allow");

    assert_eq!(
        judge(&policy, "agent", vec![tool("search"), tool("shell")]),
        ["ok", "Denied (default)"]
    );
}

#[test]
fn conflicting_values_and_odd_answers_are_errors() {
    let outcome = |rules| judge(&rego(rules, ""), "agent", vec![tool("search")]);

    assert_eq!(
        outcome("deny := true if input.agent\ndeny := false if input.type"),
        ["Error (evaluation error)"]
    );
    assert_eq!(outcome("deny := 0"), ["Error (unusable answer)"]);
}

#[test]
fn now_is_the_time_of_the_event() {
    let policy = rego(r#"deny contains "late" if time.now_ns() >= 1800000000000 * 1000000"#, "");

    assert_eq!(judge(&policy, "agent", vec![tool("same"), tool("same")]), ["ok", "Denied late"]);
}

#[test]
fn the_old_syntax_loads_behind_a_switch() {
    let policy = rego(r#"deny[msg] { input.data.tool == "shell"; msg := "no shell" }"#, "v0: true");
    let negating = rego(r#"deny["small"] { not input.data.amount > 5 }"#, "v0: true");

    assert_eq!(judge(&policy, "agent", vec![tool("shell"), tool("ls")]), ["Denied no shell", "ok"]);
    assert_eq!(judge(&negating, "agent", vec![tool("ls")]), ["ok"]);
}

#[test]
fn what_cannot_be_replayed_is_refused_at_load() {
    let cases = [
        (r#"deny if http.send({"url": "x"})"#, "policy.rego:2: `http.send` is refused"),
        (r#"deny if rand.intn("a", 2) == 1"#, "`rand.intn` is refused"),
        ("deny if count(numbers.range(1, 1e12)) > 0", "`numbers.range` is refused"),
        (r#"deny if trim("a", "b") with trim as numbers["range"]"#, "`numbers.range` is refused"),
        (r#"deny if crypto.sha256("a")"#, "there is no function `crypto.sha256`"),
        (r#"deny if startwith("a", "b")"#, "did you mean `startswith`?"),
        (r#"deny if time.clock([0, "Local"])"#, "the zone `Local`"),
        ("deny if input.subjetc", "did you mean `subject`?"),
        ("deny if input.before.token > 1", "did you mean `tokens`?"),
        ("\ndeny { true }", "policy.rego:3: "),
        ("deny if unbound > 1", "policy.rego:2: "),
        ("deny if not unbound > 1", "policy.rego:2: "),
        ("deny if not input.data.list[_] > 1", "policy.rego:2: OPA refuses `_` under `not`"),
        (
            "denny := true",
            "policy.yaml:3: `data.agents.deny` is not a rule of these files (did you mean",
        ),
    ];
    let scratch = Scratch::new();
    for (rules, wanted) in cases {
        write(&scratch, rules);
        let found = refusal(&scratch, DENY);
        assert!(found.contains(wanted), "{rules}\ngives: {found}");
    }
}

#[test]
fn a_digest_ignores_comments_and_follows_the_source_and_the_data() {
    let digest = |rules, settings| rego(rules, settings).digest();
    let plain = digest("deny := input.agent == \"a\"", "");

    assert_eq!(plain, digest("# Why.\n\ndeny :=  input.agent == \"a\" # So.", ""));
    assert_ne!(plain, digest("deny := input.agent == \"b\"", ""));
    assert_ne!(plain, digest("deny := input.agent == \"a\"", "data: {a: 1}"));
}

#[test]
fn clean_traffic_passes_and_a_misspelt_name_does_not() {
    let rules = r#"
egress := {"send_email"}
is_egress if input.data.tool in egress
deny contains "slow" if { is_egress; input.type == "tool.call"; input.data.latencyMs > 900 }"#;
    let scratch = Scratch::new();
    let result = |rules: &str, flags| {
        write(&scratch, rules);
        let run = vec![("tool.call", json!({ "tool": "send_email", "latencyMs": 5 }))];
        assess(&scratch, DENY, flags, run)["result"].take()
    };

    assert_eq!(result(rules, ""), "pass");
    for (right, wrong) in
        [("send_email", "send_emial"), ("latencyMs", "latency"), ("tool.call", "tool_call")]
    {
        assert_eq!(result(&rules.replace(right, wrong), ""), "inconclusive", "{wrong}");
    }

    scratch.write("today.rego", format!("package agents\n{rules}\n"));
    scratch.write("today.yaml", DENY.replace("policy.rego", "today.rego"));
    let with_one_more = format!("{rules}\ndeny contains \"long\" if input.before.toolCalls > 9");
    assert_eq!(result(&with_one_more, "--baseline today.yaml"), "pass");
    assert_eq!(result(&rules.replace("900", "901"), "--baseline today.yaml"), "inconclusive");
}

#[test]
fn a_rule_passes_only_if_its_names_were_checked_or_it_fired() {
    let many = "input.before.toolCalls > 9";
    let cases = [
        ("", "input.data.tool in data.egress", "pass"),
        ("", "input.data.tool == data.egress[_]", "pass"),
        ("", "input.before.tokens < data.limits[input.agent]", "pass"),
        ("import data.egress", "input.data.tool in egress", "pass"),
        ("seen[input.type] := 1", "count(data.agents.seen) > 0", "pass"),
        ("", "input.subject in input.before.subjects", "pass"),
        ("", "call := input.data; call.tool == \"send_emial\"", "`tool:send_emial`"),
        ("", "input.before.tokens < data.limit", "`data.limit`"),
        ("import data.egres", "input.data.tool in egres", "`data.egres`"),
        ("", "data.agents.is_egres", "`data.agents.is_egres`"),
        ("", "regex.match(`^sned_`, input.data.tool)", "cannot be checked"),
        ("", "lower(input.data.tool) == \"send_emial\"", "cannot be checked"),
    ];
    let file = format!("{DENY}\ndata: {{egress: [send_email], limits: {{support: 5}}}}");
    let scratch = Scratch::new();
    let assessed = |rules: &str, file: &str| {
        write(&scratch, rules);
        assess(&scratch, file, "", vec![tool("send_email")])
    };
    for (start, condition, wanted) in cases {
        let rules = format!("{start}\ndeny contains \"a\" if {{ {condition}; {many} }}");

        let found = assessed(&rules, &file);

        let said = if wanted == "pass" { &found["result"] } else { &found["reasons"] };
        assert!(said.to_string().contains(wanted), "{rules}\ngives: {found}");
    }

    let expecting = format!("{DENY}\nexpect: [{{reason: wanted, maxShare: 100%}}]");
    let firing = r#"deny contains "a" if regex.match(`^send_`, input.data.tool)"#;
    assert_eq!(assessed(firing, &expecting)["result"], "pass");
}

#[test]
fn a_runaway_is_suspended_and_the_other_candidates_go_on() {
    let scratch = Scratch::new();
    write(&scratch, r#"deny contains "a" if data.n[_] + data.n[_] + data.n[_] + data.n[_] < 0"#);
    scratch.write(
        "runaway.yaml",
        format!("{DENY}\ndata: {}", json!({ "n": Vec::from_iter(0..1000) })),
    );
    scratch.write("sound.yaml", "kind: budget\nmaxToolCalls: 0");

    let ran = plan(&scratch, "--candidate runaway.yaml --candidate sound.yaml", &[vec![tool("a")]]);

    let total = |place: usize, key: &str| ran.json()["candidates"][place]["total"][key].take();
    assert_eq!(ran.code, Some(3));
    assert_eq!([total(0, "evaluated"), total(1, "denied")], [0, 1]);
}
