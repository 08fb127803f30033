//! One fingerprint's counts for one partition, and the conditions under which they hold.
//!
//! Checkpoints store these types by the order of their fields.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ranges::Ranges;
use crate::digest::Digest;
use crate::policy::Probe;
use crate::proof::Code;
use crate::shadow::{Candidate, Lineup, Rolling, Tally, Windows};

/// Raise this with any change that makes the same records and policies give other counts. Stored
/// counts are then dropped and backfilled.
const EVALUATOR_VERSION: u32 = 1;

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
        let settings =
            Digest::of(&(EVALUATOR_VERSION, &windows, horizon, lineup.verifier.limits()));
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

/// All that decides the counts, apart from the policies.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Basis {
    settings: Digest,
    keys: BTreeSet<Digest>,
}

#[cfg(test)]
impl Basis {
    pub fn with_keys(keys: BTreeSet<Digest>) -> Self {
        Self { settings: Digest::default(), keys }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub basis: Arc<Basis>,
    /// The offset at which this ledger's history starts.
    pub floor: i64,
    pub covered: Ranges,
    pub rolling: Rolling,
}

impl Ledger {
    pub fn new(terms: &Terms, floor: i64) -> Self {
        Self {
            basis: Arc::clone(&terms.basis),
            floor,
            covered: Ranges::default(),
            rolling: Rolling::default(),
        }
    }

    pub fn lose(&mut self, loss: Loss, terms: &Terms, now_ms: i64) {
        if loss.offsets > 0 {
            let cell = terms.windows.cell(loss.until_ms, now_ms);
            self.rolling.add(&terms.windows, cell, now_ms, &Tally::of_lost(loss.offsets));
        }
    }

    /// Whether counting the same offsets under `terms` would give these counts.
    pub fn holds_under(&self, terms: &Terms) -> bool {
        let (old, new) = (&self.basis, &terms.basis);
        let evidence = &self.rolling.total().evidence;
        let missed_no_key =
            || evidence.rejected_by_code().any(|count| count == (Code::UnknownKey, 0));
        Arc::ptr_eq(old, new)
            || old.settings == new.settings
                && (old.keys == new.keys || old.keys.is_subset(&new.keys) && missed_no_key())
    }

    /// The offsets of `within` that are yet to be counted.
    pub fn gaps(&self, within: Range<i64>) -> impl Iterator<Item = Range<i64>> {
        self.covered.gaps(within.start.max(self.floor)..within.end)
    }
}

/// Kafka's id for a topic. A topic that is created again under the same name has another.
pub(crate) type LogId = (i64, i64);

/// How far live reading of a partition has come, whatever the fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(super) log: LogId,
    /// How often the log was truncated or re-created. Counts from before a reset are void.
    pub(super) resets: u64,
    /// The next offset that is new.
    pub(super) reached: i64,
    pub(super) anchor: Option<Anchor>,
    pub(super) duplicates_since_ms: Option<i64>,
    pub(super) loss: Loss,
}

/// Offsets that left the log and are in no figure. They may have held the very changes that would
/// fail a candidate, so every ledger says so for as long as a window could have held them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Loss {
    pub offsets: u64,
    /// None of the records was later than this.
    pub until_ms: i64,
}

impl Loss {
    /// Both losses together, leaving this one out if no window could hold it any more.
    pub fn and(self, later: Self, terms: &Terms, now_ms: i64) -> Self {
        match terms.windows.cell(self.until_ms, now_ms) {
            _ if later.offsets == 0 => self,
            Some(_) => Self {
                offsets: self.offsets + later.offsets,
                until_ms: self.until_ms.max(later.until_ms),
            },
            None => later,
        }
    }
}

impl Progress {
    /// Names what a memory of recent runs depends on.
    pub(super) fn lineage(&self, basis: &Basis) -> Digest {
        Digest::of(&(basis, self.log, self.resets))
    }
}

/// The last record that was read. If another stands at its offset later, the log was truncated and
/// has grown again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub offset: i64,
    pub stamp_ms: Option<i64>,
    pub len: usize,
}
