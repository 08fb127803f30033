//! What a candidate's author says about judging it: the changes that it is meant to make, and the
//! limits that the rest must stay within.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::document::{OneOrMany, no_null};
use crate::pattern::Pattern;
use crate::text::percent;

/// How a candidate's outcome at a point differs from the baseline's.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    /// The candidate denies what the baseline lets through.
    NewlyDenied,
    /// The candidate lets through what the baseline denies.
    NewlyAllowed,
    /// The candidate asks a person, where the baseline allows.
    NewlyNeedsApproval,
    /// The candidate allows, where the baseline asks a person.
    NoLongerNeedsApproval,
    /// One of the two could not decide.
    #[schemars(skip)]
    Errors,
}

impl Change {
    /// Every kind of change, in the order that outputs show them.
    pub const ALL: [Self; 5] = [
        Self::NewlyDenied,
        Self::NewlyAllowed,
        Self::NewlyNeedsApproval,
        Self::NoLongerNeedsApproval,
        Self::Errors,
    ];

    /// The name in JSON and in labels.
    pub fn name(self) -> &'static str {
        match self {
            Self::NewlyDenied => "newlyDenied",
            Self::NewlyAllowed => "newlyAllowed",
            Self::NewlyNeedsApproval => "newlyNeedsApproval",
            Self::NoLongerNeedsApproval => "noLongerNeedsApproval",
            Self::Errors => "errors",
        }
    }

    /// The name in a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Self::NewlyDenied => "newly denied",
            Self::NewlyAllowed => "newly allowed",
            Self::NewlyNeedsApproval => "newly needs approval",
            Self::NoLongerNeedsApproval => "no longer needs approval",
            Self::Errors => "could not be judged",
        }
    }

    /// Whether the candidate is more lenient than the baseline here.
    pub fn relaxes(self) -> bool {
        matches!(self, Self::NewlyAllowed | Self::NoLongerNeedsApproval)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Intent {
    /// Whom alerts are for.
    pub owner: Option<String>,
    pub expected: Vec<Expectation>,
    pub criteria: Criteria,
    /// Read only from the baseline.
    pub enforced_since: Option<Timestamp>,
}

impl Intent {
    pub const MAX_EXPECTED: usize = 64;

    /// Covers what the expected changes match, since counts depend on that. Their reasons and caps
    /// can change without a recount.
    pub fn digest(&self) -> Digest {
        let matchers = self
            .expected
            .iter()
            .map(|it| (it.change, &it.rule, &it.subject, &it.agent, it.expires));
        Digest::of(&matchers.collect::<Vec<_>>())
    }
}

/// A change that the candidate is meant to make. It stays counted, but neither alerts nor fails.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
pub(crate) struct Expectation {
    /// The direction of the change.
    #[serde(default = "newly_denied")]
    pub change: Change,
    /// Patterns for the rule of the stricter side.
    #[serde(default, deserialize_with = "no_null::given")]
    rule: Option<OneOrMany<Pattern>>,
    /// Patterns for the point's subject.
    #[serde(default, deserialize_with = "no_null::given")]
    subject: Option<OneOrMany<Pattern>>,
    /// Patterns for the run's agent.
    #[serde(default, deserialize_with = "no_null::given")]
    agent: Option<OneOrMany<Pattern>>,
    /// Why the change is wanted.
    pub reason: String,
    /// The most that this entry may excuse, as a share of runs.
    pub max_share: Share,
    /// Runs signed at or after this time, such as `2027-03-01T00:00:00Z`, are not excused.
    #[schemars(with = "Option<String>")]
    #[serde(default, deserialize_with = "no_null::given")]
    expires: Option<Timestamp>,
}

/// Relaxing a control has to be asked for by name.
fn newly_denied() -> Change {
    Change::NewlyDenied
}

impl Expectation {
    pub(super) fn subject_without_prefix(&self) -> Option<&str> {
        let subjects = self.subject.iter().flat_map(|it| &it.0);
        let others = subjects.filter(|subject| !subject.may_start_with("tool:"));
        others.map(Pattern::as_str).find(|subject| !subject.contains(':'))
    }

    pub fn matches(
        &self,
        change: Change,
        rule: &str,
        subject: &str,
        agent: &str,
        time_ms: f64,
    ) -> bool {
        let fits = |patterns: &Option<OneOrMany<Pattern>>, text| {
            patterns.as_ref().is_none_or(|patterns| Pattern::any(&patterns.0, text))
        };
        self.change == change
            && self.expires.is_none_or(|end| time_ms < end.as_millisecond() as f64)
            && fits(&self.rule, rule)
            && fits(&self.subject, subject)
            && fits(&self.agent, agent)
    }
}

/// The limits of the assessment.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct Criteria {
    /// The share of runs that may have an unexpected new denial or new approval.
    pub max_share: Share,
    /// How many runs may be unexpectedly newly allowed, or no longer need approval.
    pub max_relaxed_runs: u64,
    /// The share of records that may be rejected.
    pub max_rejected_share: Share,
    /// The runs with a judged point that a pass needs.
    pub min_runs: u64,
    /// The distinct hours that those runs must fall in.
    pub min_hours: u64,
    /// The runs that one agent needs before it can fail the candidate by itself.
    pub min_agent_runs: u64,
    /// How sure the bounds on a share must be.
    pub confidence: Confidence,
    /// Weaknesses of the evidence that you know of, and that need not stand in the way of a pass.
    pub accept: Vec<Acceptable>,
}

impl Default for Criteria {
    fn default() -> Self {
        Self {
            max_share: Share(0.01),
            max_relaxed_runs: 0,
            max_rejected_share: Share(0.001),
            min_runs: 1000,
            min_hours: 24,
            min_agent_runs: 20,
            // People poll the assessment, so at 95% one look in many would pass by luck.
            confidence: Confidence::ThreeNines,
            accept: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Confidence {
    #[serde(rename = "95%")]
    NinetyFive,
    #[serde(rename = "99%")]
    TwoNines,
    #[serde(rename = "99.9%")]
    ThreeNines,
    #[serde(rename = "99.99%")]
    FourNines,
}

impl Confidence {
    /// The one-sided quantile of the normal distribution.
    pub fn z(self) -> f64 {
        match self {
            Self::NinetyFive => 1.644_853_627,
            Self::TwoNines => 2.326_347_874,
            Self::ThreeNines => 3.090_232_306,
            Self::FourNines => 3.719_016_485,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Acceptable {
    /// Flow labels were inferred from events rather than recorded by the guard.
    InferredLabels,
    /// The proofs may leave out attempts that the baseline blocked.
    UnrecordedAttempts,
    /// Some rule was never exercised by the traffic, or a name that matters never occurred in it.
    UnexercisedRules,
    /// The candidate and the baseline differ in a restriction that no run puts to the test.
    UnjudgedRestrictions,
}

/// A percentage, such as `0.5%`. The sign is required, since a bare 0.5 could be read either way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = r"^[0-9.]+ ?%$"))]
pub(crate) struct Share(pub f64);

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let percent = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        match percent {
            Some(percent @ 0.0..=100.0) => Ok(Self(percent / 100.0)),
            _ => Err(format!("`{text}` is not a share; write it from 0% to 100%, as in 0.5%")),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&percent(self.0))
    }
}
