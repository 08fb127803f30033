//! The `rego` kind: the user's own Rego, evaluated by regorus at every point.

mod comparison;
mod constants;
mod glob;
mod input;
mod load;
mod message;
mod names;
mod negation;
mod parse;
mod spec;
mod stance;
mod survey;
mod syntax;
mod vet;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use regorus::{Engine, LimitError, Value};

use super::judge::{Answer, NoAnswer, Profile};
use crate::policy::{Judge, Outcome, Outline, Probe, RuleId};
use input::Inputs;
pub(in crate::policy) use load::load;
use message::Messages;
use spec::Meaning;
pub(in crate::policy) use spec::RegoFile;

struct Rego {
    outline: Outline,
    profile: Profile,
    /// Prepared, so that a copy is cheap and ready.
    engine: Engine,
    /// The files' names, at the places that the engine knows them by.
    files: Vec<String>,
    entrypoint: String,
    meaning: Meaning,
    messages: Messages,
    undefined: (Outcome, RuleId),
    unusable_answer: RuleId,
    failure: RuleId,
}

impl Rego {
    /// What a value of the entry point means.
    fn answer(&self, value: &Value) -> Answer {
        let first_rule = |messages: &mut dyn Iterator<Item = &Value>| {
            messages.map(|it| self.messages.rule_of(it)).min().map(|rule| (Outcome::Denied, rule))
        };
        match (self.meaning, value) {
            (Meaning::Allow, Value::Bool(true)) | (Meaning::Deny, Value::Bool(false)) => None,
            (_, Value::Bool(_)) => Some((Outcome::Denied, self.messages.unnamed)),
            (_, Value::Undefined) => Some(self.undefined),
            (Meaning::Deny, Value::Set(messages)) => first_rule(&mut messages.iter()),
            (Meaning::Deny, Value::Array(messages)) => first_rule(&mut messages.iter()),
            _ => Some((Outcome::Error, self.unusable_answer)),
        }
    }

    /// The error's text can quote the run, so only its place is told.
    fn describe(&self, error: &str) -> String {
        let place =
            parse::place_of(error).and_then(|(file, line)| Some((self.files.get(file)?, line)));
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
        let (mut engine, mut inputs) = (self.engine.clone(), Inputs::new(&self.profile.reads));
        let now_ms = Arc::new(AtomicI64::new(0));
        let clock = Arc::clone(&now_ms);
        let now_ns = move |_| Ok((i128::from(clock.load(Ordering::Relaxed)) * 1_000_000).into());
        engine
            .add_extension("time.now_ns".to_owned(), 0, Box::new(now_ns))
            .expect("a fresh copy of the engine has no clock");

        self.profile.judge(move |point| {
            now_ms.store(point.event.time_ms() as i64, Ordering::Relaxed);
            engine.set_input(inputs.of(point));
            let value = engine.eval_rule(self.entrypoint.clone());
            // Lets go of the list of subjects, and of whatever the policy printed.
            engine.set_input(Value::Null);
            drop(engine.take_prints());
            value.map(|value| self.answer(&value)).map_err(|error| {
                match error.chain().find_map(|cause| cause.downcast_ref()) {
                    Some(LimitError::TimeLimitExceeded { .. }) => NoAnswer::OutOfTime,
                    _ => NoAnswer::Failed(self.failure, self.describe(&error.to_string())),
                }
            })
        })
    }
}
