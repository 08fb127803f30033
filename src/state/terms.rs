//! What an instance counts under: its policies, keys and windows, and the part of those that stored
//! counts have to agree with.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::policy::Probe;
use crate::shadow::{Candidate, Lineup, Windows};

/// Raise this with any change that makes the same records and policies give other counts. Stored
/// counts are then dropped and backfilled.
const EVALUATOR_VERSION: u32 = 2;

// Within these, a checkpoint can always be folded until it fits in a Kafka record.
pub(super) const MAX_RULES: usize = 1000;
pub(super) const MAX_TERMS: usize = 5000;
pub(super) const MAX_KEYS: usize = 10_000;

/// The terms that this instance counts under. They change as a whole, on a reload.
pub(crate) struct Terms {
    pub lineup: Arc<Lineup>,
    pub windows: Windows,
    /// How many offsets back a copy is caught.
    pub(super) horizon: i64,
    pub(super) basis: Arc<Basis>,
}

impl Terms {
    /// Fails, in words, if the lineup is too large for checkpoints.
    pub fn new(lineup: Lineup, windows: Windows, horizon: u32) -> Result<Self, String> {
        Self::of_evaluator(EVALUATOR_VERSION, lineup, windows, horizon)
    }

    pub(super) fn of_evaluator(
        version: u32,
        lineup: Lineup,
        windows: Windows,
        horizon: u32,
    ) -> Result<Self, String> {
        let keys = lineup.verifier.roots().map(|roots| roots.digests()).unwrap_or_default();
        if keys.len() > MAX_KEYS {
            return Err(format!("the service takes at most {MAX_KEYS} trusted keys"));
        }
        let is_too_large = |candidate: &&Candidate| {
            let outline = candidate.policy.outline();
            outline.rules.len() > MAX_RULES || outline.terms.len() > MAX_TERMS
        };
        if let Some(candidate) = lineup.all().iter().find(is_too_large) {
            let name = candidate.name();
            return Err(format!(
                "`{name}` has more than {MAX_RULES} rules or {MAX_TERMS} names; split it"
            ));
        }
        let settings = Digest::of(&(version, &windows, horizon, lineup.verifier.limits()));
        let basis = Arc::new(Basis { settings, keys });
        Ok(Self { lineup: Arc::new(lineup), windows, horizon: horizon.into(), basis })
    }

    pub(super) fn fingerprints(&self) -> impl Iterator<Item = Digest> {
        self.lineup.all().iter().map(|candidate| candidate.fingerprint)
    }

    pub fn has(&self, fingerprint: Digest) -> bool {
        self.fingerprints().any(|loaded| loaded == fingerprint)
    }

    /// Each fingerprint that is being counted, once, with its place in the lineup.
    pub(super) fn active(&self) -> impl Iterator<Item = (usize, Digest)> {
        let mut seen = BTreeSet::new();
        let all = self
            .lineup
            .all()
            .iter()
            .enumerate()
            .take_while(|_| !self.lineup.baseline().is_suspended());
        all.filter(move |(_, candidate)| {
            seen.insert(candidate.fingerprint) && !candidate.is_suspended()
        })
        .map(|(index, candidate)| (index, candidate.fingerprint))
    }
}

/// All that decides the counts, apart from the policies. Checkpoints store it by the order of its
/// fields.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Basis {
    pub settings: Digest,
    pub keys: BTreeSet<Digest>,
}

#[cfg(test)]
impl Basis {
    pub fn with_keys(keys: BTreeSet<Digest>) -> Self {
        Self { settings: Digest::default(), keys }
    }
}
