//! The file form of a Rego policy, and making an engine and an outline of it.

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use regorus::Engine;
use regorus::utils::limits::ExecutionTimerConfig;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Node;

use super::Rego;
use super::survey::{Survey, template};
use super::syntax::{Definition, Module, bytes_of};
use super::vet::vet;
use crate::digest::Digest;
use crate::document::{Document, LoadError, Located};
use crate::policy::engine::watch::Watches;
use crate::policy::engine::{TIME_PER_RUN, read_sources};
use crate::policy::file::PolicyFile;
use crate::policy::{Outcome, Outline, Probe, Rule};
use crate::text::nearest;

/// Rego that decides every model call, tool call and retrieval.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::policy) struct RegoFile {
    /// The `.rego` files.
    files: Located<Vec<Located<PathBuf>>>,
    /// The rule to evaluate, such as `data.agents.deny`.
    entrypoint: Located<String>,
    /// What the entry point's being true means. Needed unless it is named `allow` or `deny`.
    meaning: Option<Meaning>,
    /// What happens at a point where the entry point has no value.
    #[serde(default)]
    if_undefined: IfUndefined,
    /// What the sources read as `data`.
    data: Option<serde_json::Map<String, Node>>,
    /// A JSON or YAML file, in place of `data`.
    data_file: Option<Located<PathBuf>>,
    /// Reads the syntax from before OPA 1.0.
    #[serde(default)]
    v0: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Meaning {
    /// `true` allows, and `false` denies.
    Allow,
    /// `true` or any message denies. `false` or no message allows.
    Deny,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum IfUndefined {
    Allow,
    Deny,
    #[default]
    Error,
}

pub(in crate::policy) fn load(file: &mut PolicyFile) -> Result<Box<dyn Probe>, LoadError> {
    let mut spec: RegoFile = file.body()?;
    let sources = read_sources(file, &spec.files)?;
    let mut data = Node::Object(match (spec.data.take(), spec.data_file.take()) {
        (None, None) => serde_json::Map::new(),
        (inline, path) => file.inline_or_included("data", inline, path)?.0,
    });
    data.sort_all_objects();
    let (mut engine, modules) = parse(sources, spec.v0)?;
    vet(&modules)?;

    let survey = Survey::new(&modules, &data);
    let entry = Entry::find(&spec, &survey, &file.document)?;
    let sources: Vec<_> = modules.iter().map(|module| &module.source).collect();
    let explain = |error: &dyn std::fmt::Display| engine_error(error, &sources, &file.document);
    engine.add_data(data.clone().into()).map_err(|error| explain(&error))?;
    engine.compile_with_entrypoint(&entry.name.as_str().into()).map_err(|error| explain(&error))?;

    let settings = Digest::of(&(&entry.name, entry.meaning, spec.if_undefined, spec.v0, &data));
    Ok(Box::new(entry.into_probe(engine, &modules, &survey, settings, spec.if_undefined)))
}

/// The engine knows each file by its place in the list, which no run's text can pass for.
fn parse(sources: Vec<Document>, is_v0: bool) -> Result<(Engine, Vec<Module>), LoadError> {
    let mut engine = Engine::new();
    engine.set_rego_v0(is_v0);
    engine.set_strict_builtin_errors(true);
    engine.set_gather_prints(true);
    let check_interval = NonZeroU32::MIN.saturating_add(255);
    engine.set_execution_timer_config(ExecutionTimerConfig { limit: TIME_PER_RUN, check_interval });
    for (place, source) in sources.iter().enumerate() {
        engine.add_policy(place.to_string(), source.text.clone()).map_err(|error| {
            let error = engine_error(&error, &sources.iter().collect::<Vec<_>>(), source);
            if is_v0 {
                error
            } else {
                error.help("for the syntax from before OPA 1.0, set `v0: true`")
            }
        })?;
    }
    let modules = sources.into_iter().zip(engine.get_modules()).map(|(source, module)| {
        let tree =
            serde_json::to_value(&**module).map_err(|it| LoadError::new(&source.path, it))?;
        Ok(Module { source, tree })
    });
    let modules = modules.collect::<Result<_, LoadError>>()?;
    Ok((engine, modules))
}

/// The file and the line that an error of regorus points at.
pub(super) fn place_of(error: &str) -> Option<(usize, usize)> {
    let mut numbers = error.split_once("--> ")?.1.split(':').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

fn engine_error(
    error: &dyn std::fmt::Display,
    sources: &[&Document],
    otherwise: &Document,
) -> LoadError {
    let text = format!("{error:#}");
    let message = text.rsplit_once("error: ").map_or(&*text, |(_, message)| message).trim();
    match place_of(&text).and_then(|(file, line)| Some((sources.get(file)?, line))) {
        Some((source, line)) => source.error_on_line(line, message),
        None => LoadError::new(&otherwise.path, message),
    }
}

/// The entry point.
struct Entry<'a> {
    name: String,
    meaning: Meaning,
    definitions: Vec<Definition<'a>>,
    warning: Option<LoadError>,
}

impl<'a> Entry<'a> {
    fn find(spec: &RegoFile, survey: &Survey<'a>, document: &Document) -> Result<Self, LoadError> {
        let Located { value: name, at } = &spec.entrypoint;
        let about = |what: &str| document.error_at(*at, format!("`{name}` {what}"));
        let definitions = survey.definitions_of(name);
        if definitions.is_empty() {
            let known = survey.full_names();
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            return Err(about("is not a rule of these files").help(
                match nearest(name, known.clone()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("their rules are {}", known.join(", ")),
                },
            ));
        }
        let meaning = match (spec.meaning, name.rsplit('.').next()) {
            (Some(meaning), _) => meaning,
            (None, Some("allow")) => Meaning::Allow,
            (None, Some("deny")) => Meaning::Deny,
            (None, _) => {
                return Err(about("may allow or deny").help("set `meaning` to `allow` or `deny`"));
            }
        };
        let may_be_undefined = definitions.iter().all(|it| it.head().0 == "Compr");
        let warning = (may_be_undefined && spec.if_undefined == IfUndefined::Error).then(|| {
            about("has no default, so a point where it does not hold is an error")
                .help("give the rule a `default`, or set `ifUndefined`")
        });
        Ok(Self { name: name.clone(), meaning, definitions, warning })
    }

    fn into_probe(
        self,
        engine: Engine,
        modules: &'a [Module],
        survey: &Survey<'a>,
        settings: Digest,
        if_undefined: IfUndefined,
    ) -> Rego {
        let tokens: Vec<_> = modules.iter().map(|module| module.tokens(|_| true)).collect();
        let mut outline = Outline::new(&(settings, tokens));
        outline.warnings.extend(self.warning.clone());

        let grants = self.meaning == Meaning::Allow;
        let unnamed =
            if grants { "(default)" } else { self.name.rsplit('.').next().unwrap_or_default() };
        let mut by_name: IndexMap<&str, Vec<Definition>> = IndexMap::new();
        let mut templates = Vec::new();
        for definition in &self.definitions {
            let template = template(*definition).filter(|_| !grants);
            by_name
                .entry(template.as_ref().map_or(unnamed, |it| it.text))
                .or_default()
                .push(*definition);
            templates.extend(template);
        }

        // A rule is its own definitions and all that they may use, but not the other denials.
        let shared = Digest::of(&(settings, tokens_of(modules, &self.definitions, false)));
        let mut watches = Watches::default();
        let rules = by_name.iter().map(|(name, definitions)| {
            let mentions: Vec<_> = definitions.iter().flat_map(|it| survey.mentions(*it)).collect();
            let rule =
                Rule::named(name).defined_by(&(shared, tokens_of(modules, definitions, true)));
            let needs = watches.add(&mentions, grants, &mut outline);
            (*name, outline.rule(Rule { needs, ..rule }))
        });
        let rules: IndexMap<_, _> = rules.collect();
        let unnamed =
            rules.get(unnamed).copied().unwrap_or_else(|| outline.rule(Rule::implicit(unnamed)));

        let (mut exact_messages, mut formatted_messages) = (hashbrown::HashMap::new(), Vec::new());
        for template in templates {
            match template.pattern {
                Some(pattern) => formatted_messages.push((pattern, rules[template.text])),
                None => drop(exact_messages.insert(template.text.to_owned(), rules[template.text])),
            }
        }
        // Of two formats that fit a message, the longer says more about it.
        formatted_messages.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.as_str().len()));

        let mut implicit = |name, reason: &str| outline.rule(Rule::implicit(name).because(reason));
        let outcome = match if_undefined {
            IfUndefined::Allow => Outcome::Allowed,
            IfUndefined::Deny => Outcome::Denied,
            IfUndefined::Error => Outcome::Error,
        };
        let file_name =
            |it: &Module| it.source.path.file_name().unwrap_or_default().display().to_string();
        Rego {
            undefined: (outcome, implicit("(undefined)", "the entry point has no value here")),
            unusable_answer: implicit(
                "(unusable answer)",
                "the entry point is neither a boolean nor a set of messages that deny",
            ),
            failure: implicit("(evaluation error)", "a builtin failed, or a rule has two values"),
            files: modules.iter().map(file_name).collect(),
            entrypoint: self.name.clone(),
            meaning: self.meaning,
            denials: rules.into_values().collect(),
            outline,
            watches,
            engine,
            exact_messages,
            formatted_messages,
            unnamed,
        }
    }
}

/// The tokens that are inside `definitions`, or those that are outside.
fn tokens_of<'a>(
    modules: &'a [Module],
    definitions: &[Definition],
    inside: bool,
) -> Vec<(bool, &'a str)> {
    let of_module = |module: &'a Module| {
        let own = definitions.iter().filter(|it| std::ptr::eq(it.module, module));
        let ranges: Vec<_> = own.map(|it| bytes_of(it.node)).collect();
        module.tokens(|at| ranges.iter().any(|range| range.contains(&at)) == inside)
    };
    modules.iter().flat_map(of_module).collect()
}
