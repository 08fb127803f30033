//! The `rego` kind: the user's own Rego, evaluated by regorus at every point.

mod input;
mod load;
mod survey;
mod syntax;
mod vet;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use regorus::{Engine, LimitError, Value};

use super::watch::Watches;
use super::{Point, judge_points};
use crate::pattern::Pattern;
use crate::policy::{Judge, Outcome, Outline, Probe, RuleId, Sheet};
use input::Inputs;
use load::Meaning;
pub(in crate::policy) use load::{RegoFile, load};
use survey::{NAMING_KEYS, on_one_line};

struct Rego {
    outline: Outline,
    watches: Watches,
    /// Prepared, so that a copy is cheap and ready.
    engine: Engine,
    /// The files' names, at the places that the engine knows them by.
    files: Vec<String>,
    entrypoint: String,
    meaning: Meaning,
    /// Every rule that can deny.
    denials: Vec<RuleId>,
    exact_messages: hashbrown::HashMap<String, RuleId>,
    formatted_messages: Vec<(Pattern, RuleId)>,
    /// For a denial that no message in the source accounts for.
    unnamed: RuleId,
    undefined: (Outcome, RuleId),
    unusable_answer: RuleId,
    failure: RuleId,
}

impl Rego {
    fn record(&self, point: &Point, answer: &Value, sheet: &mut Sheet) {
        let first_rule = |messages: &mut dyn Iterator<Item = &Value>| {
            messages.map(|it| self.rule_of(it)).min().map(|rule| (Outcome::Denied, rule))
        };
        let ruling = match (self.meaning, answer) {
            (Meaning::Allow, Value::Bool(true)) | (Meaning::Deny, Value::Bool(false)) => None,
            (_, Value::Bool(_)) => Some((Outcome::Denied, self.unnamed)),
            (_, Value::Undefined) => Some(self.undefined),
            (Meaning::Deny, Value::Set(messages)) => first_rule(&mut messages.iter()),
            (Meaning::Deny, Value::Array(messages)) => first_rule(&mut messages.iter()),
            _ => Some((Outcome::Error, self.unusable_answer)),
        };
        self.denials.iter().for_each(|rule| sheet.reach(*rule));
        match ruling {
            Some((outcome, rule)) => sheet.decide(point.event, outcome, rule),
            None => sheet.allow(point.event),
        }
    }

    fn rule_of(&self, message: &Value) -> RuleId {
        let named = message
            .as_object()
            .ok()
            .and_then(|members| NAMING_KEYS.into_iter().find_map(|key| members.get(&key.into())));
        let Value::String(text) = named.unwrap_or(message) else { return self.unnamed };
        let formatted = || {
            let text = on_one_line(text);
            self.formatted_messages.iter().find(|(it, _)| it.matches(&text)).map(|(_, rule)| rule)
        };
        *self.exact_messages.get(&**text).or_else(formatted).unwrap_or(&self.unnamed)
    }

    /// The error's text can quote the run, so only its place is told.
    fn describe(&self, error: &str) -> String {
        let place =
            load::place_of(error).and_then(|(file, line)| Some((self.files.get(file)?, line)));
        match place {
            Some((file, line)) => format!("evaluation failed at {file}:{line}"),
            None => "evaluation failed".to_owned(),
        }
    }
}

impl Probe for Rego {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn judge(&self) -> Judge<'_> {
        let (mut engine, mut inputs) = (self.engine.clone(), Inputs::new());
        let now_ms = Arc::new(AtomicI64::new(0));
        let clock = Arc::clone(&now_ms);
        let now_ns = move |_| Ok((i128::from(clock.load(Ordering::Relaxed)) * 1_000_000).into());
        engine
            .add_extension("time.now_ns".to_owned(), 0, Box::new(now_ns))
            .expect("a fresh copy of the engine has no extensions");

        judge_points(&self.watches, move |point, sheet| {
            now_ms.store(point.event.time_ms() as i64, Ordering::Relaxed);
            engine.set_input(inputs.of(point));
            let answer = engine.eval_rule(self.entrypoint.clone());
            // Lets go of the list of subjects, and of whatever the policy printed.
            engine.set_input(Value::Null);
            drop(engine.take_prints());
            match answer {
                Ok(answer) => self.record(point, &answer, sheet),
                Err(error) => match error.chain().find_map(|cause| cause.downcast_ref()) {
                    Some(LimitError::TimeLimitExceeded { .. }) => sheet.give_up(),
                    _ => {
                        sheet.note(point.event, || self.describe(&error.to_string()));
                        sheet.decide(point.event, Outcome::Error, self.failure);
                    }
                },
            }
        })
    }
}
