//! What the five gates say about one call, and the verdict that follows.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::spec::{DataClass, Zone};

/// The gates, in the order in which they are asked.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Gate {
    ConfigurationAccess,
    Tool,
    InputContext,
    Routing,
    Approval,
}

impl Gate {
    pub const ALL: [Self; 5] =
        [Self::ConfigurationAccess, Self::Tool, Self::InputContext, Self::Routing, Self::Approval];

    pub fn depends_on_actor(self) -> bool {
        matches!(self, Self::ConfigurationAccess | Self::Tool)
    }
}

/// Why a gate does not simply permit a call.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reason {
    GroupRestricted,
    NotRegistered,
    ToolDisabled,
    RequiresAdmin,
    ConfigurationGroup,
    #[serde(rename = "trustZone")]
    ToolAboveCeiling,
    #[serde(rename = "trustZone")]
    ContextAboveCeiling,
    NoModel,
    EmptyCatalogue,
    NoEligibleModel,
    ApprovalBound,
}

impl Reason {
    pub const ALL: [Self; 11] = [
        Self::GroupRestricted,
        Self::NotRegistered,
        Self::ToolDisabled,
        Self::RequiresAdmin,
        Self::ConfigurationGroup,
        Self::ToolAboveCeiling,
        Self::ContextAboveCeiling,
        Self::NoModel,
        Self::EmptyCatalogue,
        Self::NoEligibleModel,
        Self::ApprovalBound,
    ];

    /// The rule that calls are counted under, such as `tool:trustZone`.
    pub fn rule_name(self) -> String {
        let gate = match self {
            Self::GroupRestricted => Gate::ConfigurationAccess,
            Self::NotRegistered
            | Self::ToolDisabled
            | Self::RequiresAdmin
            | Self::ConfigurationGroup
            | Self::ToolAboveCeiling => Gate::Tool,
            Self::ContextAboveCeiling => Gate::InputContext,
            Self::NoModel | Self::EmptyCatalogue | Self::NoEligibleModel => Gate::Routing,
            Self::ApprovalBound => Gate::Approval,
        };
        format!("{gate}:{self}")
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::GroupRestricted => "the configuration is for groups that the actor is not in",
            Self::NotRegistered => "no such tool is registered",
            Self::ToolDisabled => "the tool or its group is disabled",
            Self::RequiresAdmin => "the tool is for admins only",
            Self::ConfigurationGroup => {
                "the configuration's tool groups or skills leave the tool out"
            }
            Self::ToolAboveCeiling => "the tool's data is above the trust zone's ceiling",
            Self::ContextAboveCeiling => {
                "a prompt, snippet or skill is above the trust zone's ceiling"
            }
            Self::NoModel => "the configuration has no model",
            Self::EmptyCatalogue => "no model is active",
            Self::NoEligibleModel => "no active model meets the criteria",
            Self::ApprovalBound => "a person must approve each call of this tool",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum GateOutcome {
    Permitted,
    /// Permitted and refused at once: the call goes ahead, and is logged as a violation.
    Observed,
    Required,
    Refused,
}

/// One gate's own answer. It has a reason unless it is `permitted`.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Answer {
    pub outcome: GateOutcome,
    pub reason: Option<Reason>,
}

impl Answer {
    pub(super) const PERMITTED: Self = Self { outcome: GateOutcome::Permitted, reason: None };

    pub(super) fn refused(reason: Reason) -> Self {
        Self { outcome: GateOutcome::Refused, reason: Some(reason) }
    }
}

/// The answers in the order of [`Gate::ALL`].
#[derive(Clone, Copy)]
pub(crate) struct Answers(pub [Answer; 5]);

impl Answers {
    /// The verdict, with the reason of the first gate that causes it.
    #[inline]
    pub fn verdict(&self) -> (Verdict, Option<Reason>) {
        // Approval is the last gate, so any refusal comes before it.
        let verdict = |answer: &Answer| match answer.outcome {
            GateOutcome::Refused => Some((Verdict::Blocked, answer.reason)),
            GateOutcome::Required => Some((Verdict::ApprovalRequired, answer.reason)),
            GateOutcome::Permitted | GateOutcome::Observed => None,
        };
        self.0.iter().find_map(verdict).unwrap_or((Verdict::Allowed, None))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Verdict {
    Allowed,
    ApprovalRequired,
    Blocked,
}

/// Why criteria do not choose a model.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Rejected {
    CapabilityMissing,
    AdapterNotAllowed,
    ContextTooSmall,
    CostAboveLimit,
    OperationCapabilityMissing,
}

/// The answers to one question, with the facts behind them.
pub(crate) struct Simulation<'a> {
    pub answers: Answers,
    pub is_actor_resolved: bool,
    pub zone: Zone,
    pub tool_class: Option<DataClass>,
    pub context_class: Option<DataClass>,
    pub rejected: &'a BTreeMap<String, Rejected>,
}

impl Serialize for Simulation<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [access, tool, context, routing, approval] =
            self.answers.0.map(|answer| serde_json::json!(answer));
        let mut gates = serde_json::json!({
            "configurationAccess": access,
            "tool": tool,
            "inputContext": context,
            "routing": routing,
            "approval": approval,
        });
        gates["tool"]["dataClass"] = serde_json::json!(self.tool_class);
        gates["inputContext"]["dataClass"] = serde_json::json!(self.context_class);
        gates["routing"]["rejected"] = serde_json::json!(self.rejected);
        let report = serde_json::json!({
            "verdict": self.answers.verdict().0,
            "gates": gates,
            "actorResolved": self.is_actor_resolved,
            "zone": self.zone,
            "ceiling": self.zone.ceiling(),
        });
        report.serialize(serializer)
    }
}

/// Shows each of these as it is spelled in files and in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(out)
            }
        }
    )*};
}

display_as_serialized!(Gate, Reason, GateOutcome, Rejected, DataClass, Zone);
