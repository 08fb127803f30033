//! The schema that Cedar policies are validated against, and a point as a request that fits it.
//!
//! Values are built one by one. Cedar's JSON reader would take a run's `__entity` for a reference.

use std::collections::BTreeMap;

use cedar_policy::{
    Context, EntityId, EntityTypeName, EntityUid, Request, RestrictedExpression as Expression,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::engine::point::{Before, Point, Reads};
use crate::policy::probe::{model_of, name_of};
use crate::proof::{Event, EventKind, Value};

const SCHEMA: &str = include_str!("../../../../config/schema/shadowplan.cedarschema");

/// Cedar builds the set anew at each point, which is quadratic in the number of subjects.
const MAX_SUBJECTS: usize = 1000;

/// A value of another type, or a fraction where a `Long` is declared, makes the point an error.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) enum FieldType {
    String,
    Long,
    Bool,
}

pub(super) type Fields = BTreeMap<String, FieldType>;

/// The fields of the schema's `Data`.
const STANDARD_FIELDS: [(&str, FieldType); 9] = [
    ("tool", FieldType::String),
    ("provider", FieldType::String),
    ("model", FieldType::String),
    ("store", FieldType::String),
    ("isError", FieldType::Bool),
    ("latencyMs", FieldType::Long),
    ("inputTokens", FieldType::Long),
    ("outputTokens", FieldType::Long),
    ("totalTokens", FieldType::Long),
];

pub(super) fn is_standard(field: &str) -> bool {
    STANDARD_FIELDS.iter().any(|(name, _)| *name == field)
}

pub(super) fn schema_with(fields: &Fields) -> String {
    const START: &str = "type Data = {";
    let added = fields.iter().map(|(name, kind)| format!("{name:?}?: {kind:?},"));
    SCHEMA.replacen(START, &added.fold(START.to_owned(), |all, field| all + &field), 1)
}

/// Makes requests, with only the attributes that the policies read.
pub(super) struct Requests {
    fields: Vec<(String, FieldType)>,
    reads_datetime: bool,
    types: [EntityTypeName; 5],
}

impl Requests {
    /// `is_named` tells whether a policy holds the name of an attribute.
    pub fn new(added: &Fields, is_named: impl Fn(&str) -> bool) -> (Self, Reads) {
        let standard = STANDARD_FIELDS.map(|(name, kind)| (name.to_owned(), kind));
        let fields = standard.into_iter().chain(added.clone());
        let fields: Vec<_> = fields.filter(|(name, _)| is_named(name)).collect();
        let names = fields.iter().map(|(name, _)| name.clone());
        let mut reads =
            Reads::new(|path| path.iter().all(|it| is_named(it)), Some(names.collect()));
        let reads_datetime = is_named("time");
        reads.time |= reads_datetime;
        let types = ["Agent", "Action", "Tool", "Model", "Store"]
            .map(|name| name.parse().expect("these are names in the schema"));
        (Self { fields, reads_datetime, types }, reads)
    }

    /// Fails with the reason, which quotes nothing from the run.
    pub fn of(&self, point: &Point, reads: &Reads) -> Result<Request, String> {
        let Point { run, event, .. } = point;
        let [agent, action, tool, model, store] = &self.types;
        let entity = |kind: &EntityTypeName, id: &str| {
            EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id))
        };
        let resource = match event.kind() {
            EventKind::ToolCall => entity(tool, name_of(*event)),
            EventKind::LlmCall => entity(model, &model_of(*event)),
            _ => entity(store, name_of(*event)),
        };
        let (principal, action) = (entity(agent, run.agent()), entity(action, event.type_name()));
        Request::new(principal, action, resource, self.context(point, reads)?, None)
            .map_err(refused)
    }

    fn context(&self, point: &Point, reads: &Reads) -> Result<Context, String> {
        let Point { event, subject, before, .. } = point;
        let mut context = vec![
            ("subject", text(subject)),
            ("data", self.data(*event)?),
            ("before", history(before, reads)?),
        ];
        if reads.sequence {
            context.push(("sequence", long(event.sequence()).ok_or("`sequence` is not a Long")?));
        }
        if reads.time {
            context.push(("timeMs", long(event.time_ms()).ok_or("`timeMs` is not a Long")?));
        }
        if self.reads_datetime {
            let time =
                jiff::Timestamp::from_millisecond(event.time_ms() as i64).map_err(refused)?;
            context.push(("time", Expression::new_datetime(format!("{time:.3}"))));
        }
        Context::from_pairs(owned(context)).map_err(refused)
    }

    fn data(&self, event: Event) -> Result<Expression, String> {
        let members = self.fields.iter().filter_map(|(name, kind)| {
            let value = convert(name, event.field(name)?, *kind);
            Some(value.map(|it| (&**name, it)).ok_or_else(|| format!("`{name}` is not a {kind:?}")))
        });
        Expression::new_record(owned(members.collect::<Result<_, _>>()?)).map_err(refused)
    }
}

fn history(before: &Before, reads: &Reads) -> Result<Expression, String> {
    let counts = reads.counts_of(before).map(|(key, count)| (key, Expression::new_long(count)));
    let mut members: Vec<_> = counts.collect();
    if reads.origin {
        members.push(("origin", text(before.origin.name())));
    }
    if reads.subjects {
        if before.subjects.len() > MAX_SUBJECTS {
            return Err(format!("the run has called more than {MAX_SUBJECTS} subjects"));
        }
        members.push(("subjects", Expression::new_set(before.subjects.iter().map(|it| text(it)))));
    }
    Expression::new_record(owned(members)).map_err(refused)
}

fn refused(_: impl std::error::Error) -> String {
    "a value is outside Cedar's range".to_owned()
}

fn owned(members: Vec<(&str, Expression)>) -> impl Iterator<Item = (String, Expression)> {
    members.into_iter().map(|(key, value)| (key.to_owned(), value))
}

fn text(text: &str) -> Expression {
    Expression::new_string(text.to_owned())
}

fn long(number: f64) -> Option<Expression> {
    (number.abs() < i64::MAX as f64).then(|| Expression::new_long(number.round() as i64))
}

fn convert(name: &str, value: Value, kind: FieldType) -> Option<Expression> {
    match kind {
        FieldType::String => value.as_str().map(|it| text(&it)),
        // Rounding does a latency no harm, but would take a score of 0.4 for none.
        FieldType::Long => {
            long(value.as_f64().filter(|it| it.fract() == 0.0 || name == "latencyMs")?)
        }
        FieldType::Bool => value.as_bool().map(Expression::new_bool),
    }
}
