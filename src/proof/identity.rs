//! How copies of one run are recognised.

use super::envelope::Envelope;
use super::escape::unescape;
use super::signature;

/// What makes two proofs the same run: 96 bits of the BLAKE3 hash of `proofId` and `chainHead`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunId(pub [u8; 12]);

impl RunId {
    pub(super) fn of(envelope: &Envelope) -> Self {
        // This is what the signature covers, where an unpaired surrogate is U+FFFD.
        Self(start_of_hash(&signature::message(&unescape(envelope.proof_id), envelope.chain_head)))
    }

    /// 64 of its bits, which are already spread evenly.
    pub(crate) fn hash(self) -> u64 {
        let [first @ .., _, _, _, _] = self.0;
        u64::from_le_bytes(first)
    }
}

/// 32 bits of the BLAKE3 hash of an agent's id: enough to notice that a copy names another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AgentTag(pub [u8; 4]);

impl AgentTag {
    pub(super) fn of(envelope: &Envelope) -> Self {
        Self(start_of_hash(envelope.agent_id))
    }
}

fn start_of_hash<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}
