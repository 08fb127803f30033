//! A document's `when`: one test of one field, with no conversion between types.

use super::regex::{JsRegex, Matched};
use super::spec::{Scalar, When};
use crate::policy::{Outline, Sheet, TermId, TermKind};
use crate::proof::{Event, canonical_text};

pub(super) struct Condition {
    field: String,
    term: TermId,
    test: Test,
}

enum Test {
    /// Canonical texts, which are equal when their values are.
    OneOf(Vec<Vec<u8>>),
    Not(Vec<u8>),
    Order(fn(&f64, &f64) -> bool, f64),
    Regex(JsRegex),
}

impl Condition {
    /// Fails with what is wrong with the regular expression.
    pub fn new(when: &When, outline: &mut Outline) -> Result<Self, String> {
        let text = |value: &Scalar| canonical_text(&serde_json::json!(value));
        let order = |holds, bound: &Scalar| match bound {
            Scalar::Number(bound) => Test::Order(holds, *bound),
            _ => Test::OneOf(Vec::new()),
        };
        let (field, test) = match when {
            When::Eq { field, value } => (field, Test::OneOf(vec![text(value)])),
            When::Ne { field, value } => (field, Test::Not(text(value))),
            When::Gt { field, value } => (field, order(f64::gt, value)),
            When::Gte { field, value } => (field, order(f64::ge, value)),
            When::Lt { field, value } => (field, order(f64::lt, value)),
            When::Lte { field, value } => (field, order(f64::le, value)),
            When::In { field, values } => {
                let listable = values.iter().filter(|value| !matches!(value, Scalar::Flag(_)));
                (field, Test::OneOf(listable.map(text).collect()))
            }
            When::Matches { field, regex } => (field, Test::Regex(JsRegex::new(regex)?)),
        };
        Ok(Self { field: field.clone(), term: outline.term(TermKind::Field, field), test })
    }

    pub fn can_hold(&self) -> bool {
        !matches!(&self.test, Test::OneOf(values) if values.is_empty())
    }

    /// Gives nothing if the event has no value of a type that the test applies to. The condition
    /// then fails, without having been exercised.
    #[inline]
    pub fn test(&self, event: Event, sheet: &mut Sheet) -> Option<Matched> {
        let value = event.field(&self.field)?;
        let json = value.as_json();
        let found = type_of(json)?;
        sheet.see(self.term);
        Some(match &self.test {
            Test::OneOf(wanted) => {
                wanted.iter().find(|wanted| type_of(wanted) == Some(found))?;
                wanted.iter().any(|wanted| wanted == json).into()
            }
            Test::Not(unwanted) => (unwanted != json).into(),
            Test::Order(holds, bound) => holds(&value.as_f64()?, bound).into(),
            Test::Regex(regex) => regex.test(&value.as_str()?),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Text,
    Number,
    Flag,
}

fn type_of(json: &[u8]) -> Option<Type> {
    match json.first()? {
        b'"' => Some(Type::Text),
        b't' | b'f' => Some(Type::Flag),
        b'-' | b'0'..=b'9' => Some(Type::Number),
        _ => None,
    }
}
