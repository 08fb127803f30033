//! Other programs on the same proofs, with their answers checked as shadowplan's are.

use std::process::Command;

use serde_json::{Value, json};

use crate::corpus::Recipe;
use crate::meter;
use crate::runs::Shape;
use crate::table::{self, Target};
use crate::workbench::{Input, Workbench};

/// A shell command. It is given the proofs, the trust roots, the baseline and the folder of
/// candidates, and prints the `evidence` and `candidates` of a JSON plan.
const PEER: &str = "SHADOWPLAN_BENCH_PEER";

/// The rule of `egress-only`.
const EGRESS_ONLY: &str = r#"package bench

denied contains proof.proofId if {
	some proof in input
	some call in proof.events
	startswith(call.data.tool, "send_")
	some earlier in proof.events
	earlier.sequence < call.sequence
	earlier.type in {"agent.input", "rag.retrieve", "tool.call"}
}
"#;

pub fn compare(bench: &Workbench) {
    opa(bench);
    let Ok(peer) = std::env::var(PEER) else {
        return table::left_out("Peer", &format!("set {PEER}"));
    };
    for (name, shape, count) in [
        ("small", Shape::Small, 8000),
        ("typical", Shape::Typical, 3000),
        ("large", Shape::Large, 150),
    ] {
        let Input { path, roots, truth } = bench.lines(Recipe::of(shape), count);
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{peer} {path} {roots} baseline.json 8")]);
        command.current_dir(bench.scratch.path(""));
        let (cost, report) = meter::run(command, 0);
        truth.check(&serde_json::from_str(&report).unwrap());
        table::cost(&format!("Peer, {name}"), cost.per(count), Target::None);
    }
}

fn opa(bench: &Workbench) {
    let input = bench.file(Recipe::TYPICAL, 3000, ["[", ",", "]"]);
    let mut opa = Command::new("opa");
    opa.args(["eval", "--format", "raw", "count(data.bench.denied)"]);
    opa.arg("--data").arg(bench.scratch.write("bench.rego", EGRESS_ONLY));
    opa.arg("--input").arg(bench.scratch.path(&input.path));
    let (cost, denied) = meter::run(opa, 0);
    assert_eq!(denied.parse::<Value>().unwrap(), json!(input.truth.exfiltrations));
    let work = "`opa eval`, typical, one rule, no verification";
    table::cost(work, cost.per(input.truth.records), Target::None);
}
