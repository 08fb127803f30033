//! The reasons for a verdict: a cause for scripts, and a line of text for people.

use serde::Serialize;

use crate::text::Inert;

#[derive(Clone, Debug)]
pub(crate) struct Reason {
    pub cause: Cause,
    /// One line, with no control characters.
    pub text: String,
}

/// What a reason is about: the cause of a pass, those of a fail, and then the gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Cause {
    WithinLimits,

    BlastRadius,
    AgentBlastRadius,
    Relaxed,
    OverCap,

    OtherVersion,
    Unverified,
    ReloadFailed,
    Suspended,
    Lagging,
    Uncovered,
    Rejected,
    Errors,
    Conflicts,
    Disagreements,
    RepeatedRuns,
    TooFewRuns,
    TooFewHours,
    ShareUnproven,
    SmallAgent,
    FoldedAgents,
    UnexercisedRule,
    NearMiss,
    UnseenName,
    UnjudgedRestriction,
    UnrecordedAttempts,
    InferredLabels,
}

impl Cause {
    pub(super) fn because(self, text: impl AsRef<str>) -> Reason {
        Reason { cause: self, text: Inert(text.as_ref()).to_string() }
    }
}
