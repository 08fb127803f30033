//! The `cedar` kind: the user's own Cedar policies, asked about every point.

mod load;
mod request;
mod survey;

use cedar_policy::{
    AuthorizationError, Authorizer, Decision, Entities, PolicyId, PolicySet, Response,
};

use super::judge_points;
use super::watch::Watches;
use crate::policy::{Judge, Outcome, Outline, Probe, RuleId, Sheet};
use crate::proof::Event;
pub(in crate::policy) use load::{CedarFile, load};
use request::Requests;

struct Cedar {
    outline: Outline,
    watches: Watches,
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
    fn record(&self, event: Event, response: &Response, sheet: &mut Sheet) {
        self.rules.values().chain(&self.default_denial).for_each(|rule| sheet.reach(*rule));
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
            sheet.note(event, || {
                format!("`{name}` failed; Cedar would skip it and {verb} the call")
            });
            return sheet.decide(event, Outcome::Error, self.failure);
        }
        let deciding = response.diagnostics().reason().filter_map(|id| self.rules.get(id)).min();
        match deciding.or(self.default_denial.as_ref()) {
            Some(rule) => sheet.decide(event, outcome, *rule),
            None => sheet.decide(event, Outcome::Error, self.failure),
        }
    }
}

impl Probe for Cedar {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn judge(&self) -> Judge<'_> {
        judge_points(&self.watches, |point, sheet| match self.requests.of(point) {
            Ok(request) => {
                let response =
                    self.authorizer.is_authorized(&request, &self.policies, &self.entities);
                self.record(point.event, &response, sheet);
            }
            Err(why) => {
                sheet.note(point.event, || why);
                sheet.decide(point.event, Outcome::Error, self.unusable_point);
            }
        })
    }
}
