//! What a record of a file is sent to Kafka as.

use std::borrow::Cow;

use super::split::proofs_in;
use crate::proof::{Rejection, VERSION, Verifier};

/// The `proofId` of `record`, by which its copies meet in one partition.
pub(crate) fn key(verifier: &Verifier, record: &[u8]) -> Result<String, Rejection> {
    let batch = verifier.verify([record]);
    let result = batch.results().next().expect("each record has a result");
    result.map(|run| run.proof_id().into_owned()).map_err(Rejection::clone)
}

/// What to send for a `record` that is no proof, so that the service counts it as rejected. A damaged
/// proof is evidence, but anything else could be a private key that lay beside the proofs.
pub(crate) fn stand_in(record: &[u8]) -> Cow<'_, [u8]> {
    match proofs_in(record) {
        1 => record.into(),
        proofs => placeholder(proofs).into(),
    }
}

/// A small record that weighs as much in the rejected share as one that holds so many `proofs`.
pub(super) fn placeholder(proofs: usize) -> Vec<u8> {
    VERSION.repeat(proofs).into_bytes()
}
