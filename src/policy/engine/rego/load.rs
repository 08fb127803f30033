//! Makes a probe of a Rego policy: finds its entry point, and outlines the rules behind that.

use indexmap::IndexMap;
use regorus::Engine;
use serde_json::Value as Node;

use super::message::{Messages, template};
use super::names::Names;
use super::parse::{engine_error, engine_for, parse};
use super::spec::{IfUndefined, Meaning, RegoFile};
use super::stance::Effect;
use super::survey::mentions;
use super::syntax::{Definition, Module, bytes_of};
use super::vet::vet;
use super::{Rego, input};
use crate::digest::Digest;
use crate::document::{Document, LoadError, Located};
use crate::policy::engine::judge::Profile;
use crate::policy::engine::read_sources;
use crate::policy::engine::watch::Watches;
use crate::policy::file::PolicyFile;
use crate::policy::{Outcome, Outline, Probe, Rule};
use crate::text::did_you_mean;

pub(in crate::policy) fn load(file: &mut PolicyFile) -> Result<Box<dyn Probe>, LoadError> {
    let mut spec: RegoFile = file.body()?;
    let sources = read_sources(file, &spec.files)?;
    let mut data = Node::Object(match (spec.data.take(), spec.data_file.take()) {
        (None, None) => serde_json::Map::new(),
        (inline, path) => file.inline_or_included("data", inline, path)?.0,
    });
    data.sort_all_objects();
    let (mut as_written, modules) = parse(&sources, spec.v0)?;
    let names = Names::new(&modules, &data);
    vet(&modules, &names)?;

    let entry = Entry::find(&spec, &names, &file.document)?;
    let mut engine = engine_for(&modules, &sources, spec.v0)?;
    let explain = |error: &dyn std::fmt::Display| engine_error(error, &sources, &file.document);
    // regorus overlooks an unbound variable once the rewriting has put it in a comprehension.
    for engine in [&mut as_written, &mut engine] {
        engine.add_data(data.clone().into()).map_err(|error| explain(&error))?;
        engine
            .compile_with_entrypoint(&entry.name.as_str().into())
            .map_err(|error| explain(&error))?;
    }

    let settings = Digest::of(&(&entry.name, entry.meaning, spec.if_undefined, spec.v0, &data));
    Ok(Box::new(entry.into_probe(engine, &modules, &names, settings, spec.if_undefined)))
}

/// The entry point.
struct Entry<'a> {
    name: String,
    meaning: Meaning,
    definitions: Vec<Definition<'a>>,
    warning: Option<LoadError>,
}

impl<'a> Entry<'a> {
    fn find(spec: &RegoFile, names: &Names<'a>, document: &Document) -> Result<Self, LoadError> {
        let Located { value: name, at } = &spec.entrypoint;
        let about = |what: &str| document.error_at(*at, format!("`{name}` {what}"));
        let definitions = names.definitions_of(name);
        if definitions.is_empty() {
            let known = names.full_names();
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            let help = did_you_mean(name, known.iter().copied())
                .unwrap_or_else(|| format!("their rules are {}", known.join(", ")));
            return Err(about("is not a rule of these files").help(help));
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
        names: &Names<'a>,
        settings: Digest,
        if_undefined: IfUndefined,
    ) -> Rego {
        let tokens: Vec<_> = modules.iter().map(|module| module.tokens(|_| true)).collect();
        let mut outline = Outline::new(&(settings, tokens));
        outline.warnings.extend(self.warning.clone());

        let grants = self.meaning == Meaning::Allow;
        let effect = if grants { Effect::Allows } else { Effect::Denies };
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
            let mentions = mentions(names, definitions, effect);
            let rule =
                Rule::named(name).defined_by(&(shared, tokens_of(modules, definitions, true)));
            let rule = watches.add(rule, &mentions, grants, &mut outline);
            (*name, outline.rule(rule))
        });
        let rules: IndexMap<_, _> = rules.collect();
        let unnamed =
            rules.get(unnamed).copied().unwrap_or_else(|| outline.rule(Rule::implicit(unnamed)));

        let templates =
            templates.into_iter().filter_map(|it| rules.get(it.text).map(|rule| (it, *rule)));
        let messages = Messages::new(templates.collect(), unnamed);
        let tested = rules.into_values().collect();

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
            profile: Profile { reads: input::reads(modules), watches, tested },
            outline,
            engine,
            messages,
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
