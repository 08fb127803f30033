//! Seeded traffic of every sort that a topic can hold.

use serde_json::json;

use crate::harness::{Record, Site};
use crate::support::{ALLOW_ALL, EGRESS_ONLY, EVERY_TOOL, proof};

/// Fresh runs, in JSON and MessagePack, of which some are tampered with and some repeated.
pub fn mixed(seed: u64, count: usize) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut records: Vec<Record> = Vec::new();
    for index in 0..count {
        let tools = [random.choice(["lookup_order", "send_email", "search"]).unwrap(), "crm_read"];
        let mut proof = proof(&format!("run-{seed}-{index}"), &tools[..random.usize(1..=2)]);
        let sort = random.u8(..20);
        if sort == 0 {
            proof["events"][1]["data"]["tool"] = json!("harmless");
        }
        let packed = (sort < 8).then(|| rmp_serde::to_vec_named(&proof).unwrap());
        let record = Record::from(proof);
        records.push(match sort {
            18.. if index > 0 => records[random.usize(..index)].clone(),
            _ => Record { value: packed.or(record.value), ..record },
        });
    }
    records
}

/// Honest runs that each call `tool`.
pub fn plain(prefix: &str, count: usize, tool: &str) -> Vec<Record> {
    (0..count).map(|index| proof(&format!("{prefix}-{index}"), &[tool]).into()).collect()
}

/// A baseline, and candidates that tighten it, keep it and relax it.
pub fn with_three_candidates(site: &mut Site) {
    site.scratch.write("baseline.yaml", EGRESS_ONLY);
    site.configure(|config| config["baseline"] = json!("baseline.yaml"));
    site.candidate("broad", EVERY_TOOL);
    site.candidate("same", EGRESS_ONLY);
    site.candidate("relaxed", ALLOW_ALL);
}
