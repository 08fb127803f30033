//! The schema that Cedar policies are validated against, and a point as a request that fits it.
//!
//! Values are built one by one. Cedar's JSON reader would take a run's `__entity` for a reference.

use std::collections::BTreeMap;

use cedar_policy::{
    Context, EntityId, EntityTypeName, EntityUid, Request, RestrictedExpression as Expression,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::engine::Point;
use crate::policy::probe::{model_of, name_of};
use crate::proof::{EventKind, Value};

const SCHEMA: &str = include_str!("../../../../config/schema/shadowplan.cedarschema");

/// Cedar builds the set anew at each point, which is quadratic in the number of subjects.
const MAX_SUBJECTS: usize = 1000;

/// A number that is not whole is rounded to the nearest `Long`.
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

/// Makes requests, with only those of the costly and optional attributes that the policies read.
pub(super) struct Requests {
    fields: Vec<(String, FieldType)>,
    reads_time: bool,
    reads_subjects: bool,
    types: [EntityTypeName; 5],
}

impl Requests {
    pub fn new(added: &Fields, is_read: impl Fn(&str) -> bool) -> Self {
        let standard = STANDARD_FIELDS.map(|(name, kind)| (name.to_owned(), kind));
        let fields = standard.into_iter().chain(added.clone());
        Self {
            fields: fields.filter(|(name, _)| is_read(name)).collect(),
            reads_time: is_read("time"),
            reads_subjects: is_read("subjects"),
            types: ["Agent", "Action", "Tool", "Model", "Store"]
                .map(|name| name.parse().expect("these are names in the schema")),
        }
    }

    /// Fails with the reason, which quotes nothing from the run.
    pub fn of(&self, point: &Point) -> Result<Request, String> {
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
        Request::new(principal, action, resource, self.context(point)?, None).map_err(refused)
    }

    fn context(&self, Point { event, subject, before, .. }: &Point) -> Result<Context, String> {
        let mut history = vec![("origin", text(before.origin.name()))];
        history.extend(before.counts().map(|(key, count)| (key, Expression::new_long(count))));
        if self.reads_subjects {
            if before.subjects.len() > MAX_SUBJECTS {
                return Err(format!("the run has called more than {MAX_SUBJECTS} subjects"));
            }
            history
                .push(("subjects", Expression::new_set(before.subjects.iter().map(|it| text(it)))));
        }
        let data = self.fields.iter().filter_map(|(name, kind)| {
            let value = convert(event.field(name)?, *kind);
            Some(value.map(|it| (&**name, it)).ok_or_else(|| format!("`{name}` is not a {kind:?}")))
        });
        let mut context = vec![
            ("subject", text(subject)),
            ("sequence", long(event.sequence()).ok_or("`sequence` is not a Long")?),
            ("timeMs", long(event.time_ms()).ok_or("`timeMs` is not a Long")?),
            (
                "data",
                Expression::new_record(owned(data.collect::<Result<_, _>>()?)).map_err(refused)?,
            ),
            ("before", Expression::new_record(owned(history)).map_err(refused)?),
        ];
        if self.reads_time {
            let time =
                jiff::Timestamp::from_millisecond(event.time_ms() as i64).map_err(refused)?;
            context.push(("time", Expression::new_datetime(format!("{time:.3}"))));
        }
        Context::from_pairs(owned(context)).map_err(refused)
    }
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

fn convert(value: Value, kind: FieldType) -> Option<Expression> {
    match kind {
        FieldType::String => value.as_str().map(|it| text(&it)),
        FieldType::Long => long(value.as_f64()?),
        FieldType::Bool => value.as_bool().map(Expression::new_bool),
    }
}
