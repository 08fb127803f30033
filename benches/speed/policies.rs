//! The policies that are measured: a baseline, any number of different flow candidates, and one
//! policy of each kind.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::runs::{AGENTS, OUTBOUND_TOOLS, TOOLS};
use crate::support::Scratch;

pub const KINDS: [&str; 8] =
    ["flow", "capability", "bundle", "budget", "gates", "all", "rego", "cedar"];

pub fn baseline() -> Value {
    flow("baseline", vec![], vec![])
}

/// The baseline with one of eight edits. Most change a few percent of runs, `every-tool` changes
/// nearly all, and `relaxed` newly allows. Each further round of eight is about another tool.
pub fn candidate(number: usize) -> Value {
    let (round, tool) = (number / 8, format!("tool:{}", TOOLS[number / 8 % TOOLS.len()]));
    let rule = |sink: &[&str], deny| json!({ "name": format!("rule-{round}"), "sink": sink, "deny": deny });
    let holds =
        |subject: &str, class| json!({ "subject": subject, "label": { "classes": [class] } });
    let (untrusted, secret) =
        (json!({ "origin": ["untrusted"] }), json!({ "hasAnyClass": ["secret"] }));
    let (name, rules, classify) = match number % 8 {
        0 => ("egress-only", vec![rule(&["network:*", "tool:send_*", "mcp:*"], untrusted)], vec![]),
        1 => ("every-tool", vec![rule(&["tool:*"], untrusted)], vec![]),
        2 => ("refunds", vec![rule(&["tool:refund_*"], secret)], vec![holds(&tool, "secret")]),
        3 => {
            let trifecta = json!({ "lethalTrifecta": { "sinks": ["tool:send_*", "tool:http_*"] } });
            ("trifecta", vec![trifecta], vec![holds("tool:crm_*", "pii"), holds(&tool, "secret")])
        }
        4 => ("residency", vec![rule(&["llm:google"], secret)], vec![holds(&tool, "secret")]),
        5 => {
            let both = rule(&["tool:*"], json!({ "hasClasses": ["secret", "web"] }));
            ("web-and-secret", vec![both], vec![holds("rag:web", "web"), holds(&tool, "secret")])
        }
        6 => {
            let by_doc =
                json!({ "doc": format!("doc-{}*", round + 1), "label": { "classes": ["secret"] } });
            ("documents", vec![rule(&["tool:http_post", "tool:translate"], secret)], vec![by_doc])
        }
        _ => ("relaxed", vec![], vec![holds("rag:hr", "public"), holds(&tool, "phi")]),
    };
    flow(&format!("{name}-{round}"), rules, classify)
}

fn flow(name: &str, mut rules: Vec<Value>, mut classify: Vec<Value>) -> Value {
    let deny = json!({ "hasAnyClass": ["phi"] });
    rules.push(json!({ "name": "health-data-stays-home", "sink": ["llm:openai"], "deny": deny }));
    classify.push(json!({ "subject": "rag:hr", "label": { "classes": ["phi"] } }));
    json!({ "name": name, "kind": "flow", "rules": rules, "classify": classify })
}

/// Writes the baseline, and the candidates with these numbers into `folder`.
pub fn write(scratch: &Scratch, folder: &str, numbers: std::ops::Range<usize>) {
    scratch.write("baseline.json", baseline().to_string());
    for number in numbers {
        scratch.write(&format!("{folder}/{number:02}.json"), candidate(number).to_string());
    }
}

/// Writes copies of the documented example of a kind, and returns the flags that name them.
pub fn write_examples(scratch: &Scratch, kind: &str, copies: usize) -> String {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/examples");
    let read = |name: &str| std::fs::read_to_string(examples.join(name)).unwrap();
    for included in ["flow.yaml", "budget.yaml", "source/agents.rego", "source/agents.cedar"] {
        scratch.write(&format!("kinds/{included}"), read(included));
    }
    let mut policy: Value = match kind {
        "gates" => gates(),
        _ => serde_saphyr::from_str(&read(&format!("{kind}.yaml"))).unwrap(),
    };
    // It has to judge every agent's runs.
    policy.as_object_mut().unwrap().remove("agents");
    let mut write = |copy| {
        policy["name"] = json!(format!("{kind}-{copy}"));
        scratch.write(&format!("kinds/{kind}-{copy}.json"), policy.to_string());
        format!(" --candidate kinds/{kind}-{copy}.json")
    };
    (0..copies).map(&mut write).collect()
}

/// The example of `gates` knows none of these agents and tools.
fn gates() -> Value {
    let each = |names: &[&str], value: Value| -> Map<_, _> {
        names.iter().map(|name| ((*name).to_owned(), value.clone())).collect()
    };
    let mut tools = each(&TOOLS, json!({ "group": "content" }));
    tools.extend(each(&OUTBOUND_TOOLS, json!({ "group": "editing", "writes": true })));
    json!({
        "kind": "gates",
        "providers": { "rack": { "trustZone": "local" } },
        "models": { "llama": { "provider": "rack", "capabilities": ["chat", "tools"] } },
        "tools": tools,
        "configurations": each(&AGENTS, json!({ "model": "llama" })),
    })
}
