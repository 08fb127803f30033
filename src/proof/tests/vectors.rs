//! Verification against the proofs that ElsiumAI itself recorded.

use std::collections::BTreeMap;
use std::path::Path;

use crate::proof::{Limits, TrustRoots, Verifier};

#[test]
fn each_recorded_proof_gets_its_expected_verdict() {
    let vectors = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors");
    let read = |name: &str| std::fs::read(vectors.join(name)).unwrap();
    let expected: BTreeMap<String, serde_json::Value> =
        serde_json::from_slice(&read("proofs.expected.json")).unwrap();
    let records: Vec<_> = expected.keys().map(|name| read(&format!("proofs/{name}"))).collect();
    let roots = TrustRoots::load(&vectors.join("trust-roots.json")).unwrap();

    let batch = Verifier::new(roots, Limits::default()).verify(records.iter().map(Vec::as_slice));

    assert_eq!(batch.len(), expected.len());
    for ((name, wanted), result) in expected.iter().zip(batch.results()) {
        let rejection = result.err();
        assert_eq!(rejection.map(|it| it.code.name()), wanted["code"].as_str(), "{name}");
        let broken_at = rejection.and_then(|it| it.chain_broken_at).map(|at| at as u64);
        assert_eq!(broken_at, wanted["chainBrokenAt"].as_u64(), "{name}");
    }
}
