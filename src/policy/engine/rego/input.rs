//! A point as the `input` of a Rego policy, with only the parts that its sources refer to.

use std::collections::BTreeMap;

use regorus::Value;

use super::syntax::{Module, agree};
use crate::policy::engine::point::{Point, Reads};
use crate::proof;

pub(super) const KEYS: [&str; 7] =
    ["agent", "type", "subject", "sequence", "timeMs", "data", "before"];

/// A reference reads all that lies under it, so `input.data[key]` reads the whole of the data.
pub(super) fn reads(modules: &[Module]) -> Reads {
    let references: Vec<_> = modules.iter().flat_map(Module::references).collect();
    let paths = || references.iter().filter_map(|it| it.strip_prefix(&["input"]));
    let fields = paths().filter(|path| agree(path, &["data"]));
    let fields = fields.map(|path| path.get(1).map(ToString::to_string)).collect();
    let mut reads = Reads::new(|part| paths().any(|path| agree(path, part)), fields);
    reads.time |= references.iter().any(|it| agree(it, &["time", "now_ns"]));
    reads
}

/// Builds inputs. It keeps the run's list of subjects and adds to it, so that a long run does not
/// copy the list at every point.
pub(super) struct Inputs<'a> {
    reads: &'a Reads,
    run_number: u64,
    subjects: Value,
}

impl<'a> Inputs<'a> {
    pub fn new(reads: &'a Reads) -> Self {
        Self { reads, run_number: 0, subjects: Value::new_array() }
    }

    pub fn of(&mut self, point: &Point) -> Value {
        let (Point { run, event, subject, before, .. }, reads) = (point, self.reads);
        let data = match reads.fields {
            Some(_) => object(reads.fields_of(*event).map(|(key, it)| (key, convert(it)))),
            None => convert(event.data()),
        };
        let history = reads.counts_of(before).map(|(key, count)| (key, count.into()));
        let history = history
            .chain(reads.origin.then(|| ("origin", before.origin.name().into())))
            .chain(reads.subjects.then(|| ("subjects", self.subjects_before(point))));
        let always = [
            ("agent", run.agent().into()),
            ("type", event.type_name().into()),
            ("subject", (*subject).into()),
            ("data", data),
            ("before", object(history)),
        ];
        let sequence = reads.sequence.then(|| ("sequence", number(event.sequence())));
        let time = reads.time.then(|| ("timeMs", number(event.time_ms())));
        object(always.into_iter().chain(sequence).chain(time))
    }

    fn subjects_before(&mut self, point: &Point) -> Value {
        if self.run_number != point.run_number {
            (self.run_number, self.subjects) = (point.run_number, Value::new_array());
        }
        if let Ok(listed) = self.subjects.as_array_mut() {
            let added = point.before.subjects.iter().skip(listed.len());
            added.for_each(|subject| listed.push((*subject).into()));
        }
        self.subjects.clone()
    }
}

fn object(members: impl Iterator<Item = (impl AsRef<str>, Value)>) -> Value {
    members
        .map(|(key, value)| (Value::from(key.as_ref()), value))
        .collect::<BTreeMap<_, _>>()
        .into()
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
        object(members.map(|(key, value)| (key, convert(value))))
    } else if let Some(items) = value.items() {
        items.map(convert).collect::<Vec<_>>().into()
    } else {
        value.as_f64().map(number).or(value.as_bool().map(Value::from)).unwrap_or(Value::Null)
    }
}
