//! The file form of a flow policy, and the checks that make a rule valid.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::label::Origin;
use crate::document::{Document, LoadError, Located, OneOrMany, no_null};
use crate::pattern::Pattern;
use crate::policy::file::PolicyFile;

/// Rules about where labelled information may go.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::policy) struct FlowFile {
    /// Rules only deny, and the first that fires wins.
    rules: Option<Vec<Located<RuleEntry>>>,
    /// The JSON list of rules that the agent passes to `createFlowPolicy`, in place of `rules`.
    rules_file: Option<Located<PathBuf>>,
    /// A file with `initial`, `classify` and `sinks`, which several policies can share.
    labels_file: Option<Located<PathBuf>>,
    /// The label that a run starts with, where labels are inferred.
    initial: Option<LabelSpec>,
    /// The first entry that matches an event replaces its default label.
    classify: Option<Vec<ClassifySpec>>,
    /// From a subject's pattern to the sink that it stands for. The first match wins.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    sinks: Option<IndexMap<String, String>>,
}

/// How labels are inferred.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Labelling {
    pub initial: Option<LabelSpec>,
    pub classify: Option<Vec<ClassifySpec>>,
    pub sinks: Option<IndexMap<String, String>>,
}

impl Labelling {
    /// The classes that a replay can bring into the context.
    pub fn assigned_classes(&self) -> impl Iterator<Item = &String> {
        let labels = self.classify.iter().flatten().map(|entry| &entry.label).chain(&self.initial);
        labels.flat_map(|label| &label.classes)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LabelSpec {
    /// Any names, such as `pii` or `secret`.
    #[serde(default)]
    pub classes: Vec<String>,
    /// The default is `untrusted`.
    #[serde(default)]
    pub origin: Origin,
    /// Where the information came from. No rule depends on it.
    #[serde(rename = "source", skip_serializing)]
    _source: Option<String>,
    /// The same as `source`, as a list.
    #[serde(rename = "sources", skip_serializing)]
    _sources: Option<Vec<String>>,
}

/// Every matcher that is given must hold.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
pub(super) struct ClassifySpec {
    /// The event's exact type.
    #[serde(rename = "type")]
    #[serde(default, deserialize_with = "no_null::given")]
    pub type_name: Option<String>,
    /// A pattern for the event's subject.
    #[serde(default, deserialize_with = "no_null::given")]
    pub subject: Option<Pattern>,
    /// A pattern for the id of any retrieved document.
    #[serde(default, deserialize_with = "no_null::given")]
    pub doc: Option<Pattern>,
    /// Top-level fields of the event's data, and the values that they must have.
    #[serde(default, deserialize_with = "no_null::given")]
    pub data: BTreeMap<String, serde_json::Value>,
    pub label: LabelSpec,
}

/// Either `lethalTrifecta` alone, or `name`, `sink` and `deny`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleEntry {
    /// Denies when the context is untrusted and holds a sensitive class.
    #[serde(default, deserialize_with = "even_if_null")]
    lethal_trifecta: Option<Trifecta>,
    name: Option<String>,
    /// Patterns for the sinks that the rule guards.
    sink: Option<OneOrMany<Pattern>>,
    /// Every condition that is given must hold.
    deny: Option<Conditions>,
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Trifecta {
    name: String,
    sinks: OneOrMany<Pattern>,
    sensitive_classes: Vec<String>,
}

impl Default for Trifecta {
    fn default() -> Self {
        Self {
            name: "lethal-trifecta".to_owned(),
            sinks: OneOrMany(["network:*", "tool:*", "mcp:*"].map(Pattern::from).into()),
            sensitive_classes: ["secret", "pii"].map(String::from).into(),
        }
    }
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Trifecta>, D::Error> {
    Option::deserialize(deserializer).map(|given| Some(given.unwrap_or_default()))
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
pub(super) struct Conditions {
    /// The context holds all of these classes.
    #[serde(default, deserialize_with = "no_null::given")]
    pub has_classes: Option<Vec<String>>,
    /// The context holds one of these classes.
    #[serde(default, deserialize_with = "no_null::given")]
    pub has_any_class: Option<Vec<String>>,
    /// The context's origin is one of these.
    #[serde(default, deserialize_with = "no_null::given")]
    pub origin: Option<Vec<Origin>>,
}

impl Conditions {
    pub fn holds_for(&self, origin: Origin) -> bool {
        self.origin.as_ref().is_none_or(|origins| origins.contains(&origin))
    }
}

/// A valid rule, with `lethalTrifecta` spelled out.
#[derive(Serialize)]
pub(super) struct RuleSpec {
    pub name: String,
    pub sinks: Vec<Pattern>,
    pub deny: Conditions,
    #[serde(skip)]
    pub reason: Option<String>,
}

/// The rules, and the file that they were written in.
pub(super) struct Rules {
    pub entries: Vec<Located<RuleSpec>>,
    pub document: Document,
}

pub(super) fn read(file: &mut PolicyFile) -> Result<(Rules, Labelling), LoadError> {
    if file.is_bare {
        return Ok((
            check_rules(file.document.parse()?, file.document.clone())?,
            Labelling::default(),
        ));
    }
    let FlowFile { rules, rules_file, labels_file, initial, classify, sinks } = file.body()?;
    let (entries, document) = file.inline_or_included("rules", rules, rules_file)?;
    let rules = check_rules(entries, document)?;
    let Some(path) = labels_file else {
        return Ok((rules, Labelling { initial, classify, sinks }));
    };
    let shared: Labelling = file.include(&path)?.parse()?;
    let twice = |key| {
        file.document.error_at(path.at, format!("`{key}` is given both here and in this file"))
    };
    let labelling = Labelling {
        initial: either(initial, shared.initial).ok_or_else(|| twice("initial"))?,
        classify: either(classify, shared.classify).ok_or_else(|| twice("classify"))?,
        sinks: either(sinks, shared.sinks).ok_or_else(|| twice("sinks"))?,
    };
    Ok((rules, labelling))
}

/// Whichever is given, unless both are.
fn either<T>(own: Option<T>, shared: Option<T>) -> Option<Option<T>> {
    (own.is_none() || shared.is_none()).then(|| own.or(shared))
}

fn check_rules(entries: Vec<Located<RuleEntry>>, document: Document) -> Result<Rules, LoadError> {
    let check = |Located { value, at }| match check_rule(value) {
        Ok(value) => Ok(Located { value, at }),
        Err((problem, help)) => Err(document.error_at(at, problem).help(help)),
    };
    Ok(Rules { entries: entries.into_iter().map(check).collect::<Result<_, _>>()?, document })
}

fn check_rule(entry: RuleEntry) -> Result<RuleSpec, (&'static str, &'static str)> {
    let rule = match entry {
        RuleEntry { lethal_trifecta: None, name, sink, deny, reason } => RuleSpec {
            name: name.unwrap_or_default(),
            sinks: sink.unwrap_or_default().0,
            deny: deny.unwrap_or_default(),
            reason,
        },
        RuleEntry {
            lethal_trifecta: Some(trifecta),
            name: None,
            sink: None,
            deny: None,
            reason,
        } => RuleSpec {
            name: trifecta.name,
            sinks: trifecta.sinks.0,
            deny: Conditions {
                has_classes: None,
                has_any_class: Some(trifecta.sensitive_classes),
                origin: Some(vec![Origin::Untrusted]),
            },
            reason: reason
                .or_else(|| Some("sensitive data and untrusted content meet a way out".to_owned())),
        },
        _ => {
            return Err(("`lethalTrifecta` is a whole rule", "put `name` and `sinks` inside it"));
        }
    };
    if rule.name.is_empty() {
        Err(("this rule has no name", "add `name`, which its denials are counted under"))
    } else if rule.sinks.is_empty() || rule.sinks.iter().any(|sink| sink.as_str().is_empty()) {
        Err(("this rule has no sink", r#"name what it guards, as in `sink: "tool:send_*"`"#))
    } else if rule.deny == Conditions::default() {
        Err((
            "this rule has no condition",
            "under `deny`, give `hasClasses`, `hasAnyClass` or `origin`",
        ))
    } else {
        Ok(rule)
    }
}
