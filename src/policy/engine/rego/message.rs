//! Names the rule behind a denial's message.
//!
//! A message can quote the run, so none is ever shown. It only selects a text from the source.

use std::cmp::Reverse;

use regorus::Value;

use super::syntax::{Definition, call, string};
use crate::pattern::{LINE_ENDS, Pattern};
use crate::policy::RuleId;
use crate::policy::engine::items;

/// The keys of a structured message that can name its rule, from the best.
const NAMING_KEYS: [&str; 3] = ["rule", "msg", "message"];

/// The messages that one definition gives.
pub(super) struct Template<'a> {
    pub text: &'a str,
    /// Present if `text` is the format of a `sprintf`.
    pattern: Option<Pattern>,
}

pub(super) fn template(definition: Definition<'_>) -> Option<Template<'_>> {
    let mut message = definition.resolve(definition.value());
    let fields = items(&message["Object"]["fields"]);
    let field = |key| fields.iter().find(|field| string(&field[1]) == Some(key));
    if let Some(field) = NAMING_KEYS.into_iter().find_map(field) {
        message = definition.resolve(&field[2]);
    }
    if let Some(text) = string(message) {
        return Some(Template { text, pattern: None });
    }
    let (_, arguments) = call(message).filter(|(name, _)| name == "sprintf")?;
    let text = string(arguments.first()?)?;
    Some(Template { text, pattern: Some(on_one_line(&without_verbs(text)).as_str().into()) })
}

/// A pattern's `*` stops at the end of a line.
fn on_one_line(text: &str) -> String {
    text.replace(LINE_ENDS, " ")
}

fn without_verbs(format: &str) -> String {
    let mut pieces = format.split('%');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |pattern, piece| {
        let after_verb = piece.split_once(|it: char| it.is_ascii_alphabetic());
        pattern + "*" + after_verb.map_or("", |(_, rest)| rest)
    })
}

/// The rule of each message that the sources can give.
pub(super) struct Messages {
    exact: hashbrown::HashMap<String, RuleId>,
    formatted: Vec<(Pattern, RuleId)>,
    /// For a denial that no message in the source accounts for.
    pub unnamed: RuleId,
}

impl Messages {
    pub fn new(templates: Vec<(Template, RuleId)>, unnamed: RuleId) -> Self {
        let (mut exact, mut formatted) = (hashbrown::HashMap::new(), Vec::new());
        for (Template { text, pattern }, rule) in templates {
            match pattern {
                Some(pattern) => formatted.push((pattern, rule)),
                None => _ = exact.insert(text.to_owned(), rule),
            }
        }
        // Of two formats that fit a message, the longer says more about it.
        formatted.sort_by_key(|(pattern, _)| Reverse(pattern.as_str().len()));
        Self { exact, formatted, unnamed }
    }

    pub fn rule_of(&self, message: &Value) -> RuleId {
        let members = message.as_object().ok();
        let named = NAMING_KEYS.into_iter().find_map(|key| members?.get(&key.into()));
        let Value::String(text) = named.unwrap_or(message) else { return self.unnamed };
        let formatted = || {
            let text = on_one_line(text);
            self.formatted.iter().find(|(it, _)| it.matches(&text)).map(|(_, rule)| rule)
        };
        *self.exact.get(&**text).or_else(formatted).unwrap_or(&self.unnamed)
    }
}
