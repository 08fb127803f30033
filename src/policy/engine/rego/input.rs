//! A point as the `input` of a Rego policy.

use std::collections::BTreeMap;

use regorus::Value;

use crate::policy::engine::Point;
use crate::proof;

pub(super) const KEYS: [&str; 7] =
    ["agent", "type", "subject", "sequence", "timeMs", "data", "before"];

/// Builds inputs. It keeps the run's list of subjects and adds to it, so that a long run does not
/// copy the list at every point.
pub(super) struct Inputs {
    keys: [Value; KEYS.len()],
    subjects: Value,
}

impl Inputs {
    pub fn new() -> Self {
        Self { keys: KEYS.map(Value::from), subjects: Value::new_array() }
    }

    pub fn of(&mut self, Point { run, event, subject, before }: &Point) -> Value {
        if before.subjects.is_empty() {
            self.subjects = Value::new_array();
        }
        if let Ok(listed) = self.subjects.as_array_mut() {
            let added = before.subjects.iter().skip(listed.len());
            added.for_each(|subject| listed.push((*subject).into()));
        }
        let history =
            [("origin", before.origin.name().into()), ("subjects", self.subjects.clone())];
        let counts = before.counts().map(|(key, count)| (key, count.into()));
        let values = [
            run.agent().into(),
            event.type_name().into(),
            (*subject).into(),
            number(event.sequence()),
            number(event.time_ms()),
            convert(event.data()),
            object(history.into_iter().chain(counts).map(|(key, value)| (key.into(), value))),
        ];
        object(self.keys.iter().cloned().zip(values))
    }
}

fn object(members: impl Iterator<Item = (Value, Value)>) -> Value {
    members.collect::<BTreeMap<_, _>>().into()
}

fn number(number: f64) -> Value {
    let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    if is_whole { (number as i64).into() } else { number.into() }
}

/// The verifier has bounded the depth.
fn convert(value: proof::Value) -> Value {
    if let Some(text) = value.as_str() {
        (&*text).into()
    } else if let Some(members) = value.members() {
        object(members.map(|(key, value)| ((&*key).into(), convert(value))))
    } else if let Some(items) = value.items() {
        items.map(convert).collect::<Vec<_>>().into()
    } else {
        value.as_f64().map(number).or(value.as_bool().map(Value::from)).unwrap_or(Value::Null)
    }
}
