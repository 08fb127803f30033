//! What both decoders' targets do with a record.

use std::path::Path;
use std::sync::LazyLock;

use crate::proof::{Code, Limits, TrustRoots, Verifier};

/// Verifies `record` in full, which must not panic whatever the verdict.
pub fn verify(record: &[u8]) {
    static VERIFIER: LazyLock<Verifier> = LazyLock::new(|| {
        let roots = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/vectors/trust-roots.json");
        Verifier::new(TrustRoots::load(Path::new(roots)).unwrap(), Limits::default())
    });
    VERIFIER.verify([record]).claims().for_each(drop);
}

/// The canonical text of each event's data, if `record` has the shape of a proof.
pub fn event_data(record: &[u8]) -> Result<Vec<Vec<u8>>, Code> {
    let batch = Verifier::unverified(Limits::default()).verify([record]);
    let run = batch.results().next().unwrap().map_err(|rejection| rejection.code)?;
    for event in run.events() {
        event.doc_ids().for_each(drop);
        event.check().map(|check| (check.label(), check.denied()));
    }
    Ok(run.events().map(|event| event.data().as_json().to_vec()).collect())
}

/// Checks that `record` reads as the same events as another library's reading of it, `value`.
pub fn agrees_with(record: &[u8], value: Option<serde_json::Value>) {
    if let (Ok(ours), Some(value)) = (event_data(record), value) {
        assert_eq!(Ok(ours), event_data(value.to_string().as_bytes()));
    }
}
