//! The parts of a candidate that the traffic has not put to the test.

use super::{Gaps, MAX_LISTED, listed};
use crate::assess::coverage;
use crate::assess::reason::Cause;
use crate::policy::Acceptable;

impl Gaps<'_> {
    pub(super) fn of_coverage(&mut self) {
        if self.accepts(Acceptable::UnexercisedRules) {
            return;
        }
        let coverage = coverage(self.snapshot, self.candidate, self.standing);
        for unseen in coverage.unseen.iter().filter(|unseen| unseen.near_miss.is_some()) {
            self.add(Cause::NearMiss, unseen.to_string());
        }
        let unexercised: Vec<_> = coverage.rules.iter().filter(|it| !it.is_exercised).collect();
        for rule in unexercised.iter().take(MAX_LISTED) {
            let lacks: Vec<_> = rule.lacks.iter().map(|term| &term.text).collect();
            let why = match lacks.is_empty() {
                true if rule.reached > 0 => {
                    "it never fired, and the names that it waits for cannot be checked".to_owned()
                }
                true => "no point reached it".to_owned(),
                false => format!("the traffic never had {}", listed(&lacks)),
            };
            let text = format!("rule `{}` was never exercised: {why}", rule.rule.name);
            self.add(Cause::UnexercisedRule, text);
        }
        let more = unexercised.len().saturating_sub(MAX_LISTED) as u64;
        self.add_any(Cause::UnexercisedRule, more, "more rule", "went unexercised too");
    }
}
