//! The `cedar` kind: the user's own Cedar policies, asked about every point.

mod load;
mod request;
mod survey;

use cedar_policy::{AuthorizationError, Authorizer, Decision, Entities, PolicyId, PolicySet};

use super::judge::{Answer, NoAnswer, Profile};
use super::point::Point;
use crate::policy::{Judge, Outcome, Outline, Probe, RuleId};
pub(in crate::policy) use load::{CedarFile, load};
use request::Requests;

struct Cedar {
    outline: Outline,
    profile: Profile,
    authorizer: Authorizer,
    policies: PolicySet,
    entities: Entities,
    requests: Requests,
    rules: hashbrown::HashMap<PolicyId, RuleId>,
    /// Absent if some `permit` holds everywhere.
    default_denial: Option<RuleId>,
    unusable_point: RuleId,
    failure: RuleId,
}

impl Cedar {
    fn ask(&self, point: &Point) -> Result<Answer, NoAnswer> {
        let request = self.requests.of(point, &self.profile.reads);
        let request = request.map_err(|why| NoAnswer::Failed(self.unusable_point, why))?;
        let response = self.authorizer.is_authorized(&request, &self.policies, &self.entities);
        let (outcome, verb) = match response.decision() {
            Decision::Allow => (Outcome::Allowed, "allow"),
            Decision::Deny => (Outcome::Denied, "deny"),
        };
        let failed = response.diagnostics().errors().filter_map(|error| {
            let AuthorizationError::PolicyEvaluationError(error) = error;
            self.rules.get(error.policy_id())
        });
        // Cedar skips a policy that fails, so a broken `forbid` would pass for an allow.
        if let Some(failed) = failed.min() {
            let name = &self.outline.rules[failed.index()].name;
            let note = format!("`{name}` failed; Cedar would skip it and {verb} the call");
            return Err(NoAnswer::Failed(self.failure, note));
        }
        let deciding = response.diagnostics().reason().filter_map(|id| self.rules.get(id)).min();
        Ok(Some(match deciding.or(self.default_denial.as_ref()) {
            Some(rule) => (outcome, *rule),
            None => (Outcome::Error, self.failure),
        }))
    }
}

impl Probe for Cedar {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn judge(&self) -> Judge<'_> {
        self.profile.judge(|point| self.ask(point))
    }
}
