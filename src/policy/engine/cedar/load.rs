//! The file form of a Cedar policy: parsing its sources, validating them, and naming its rules.

use std::path::PathBuf;

use cedar_policy::{
    Authorizer, Effect, Entities, Policy, PolicyId, PolicySet, Schema, ValidationMode,
    ValidationWarning, Validator,
};
use miette::Diagnostic;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Node;

use super::Cedar;
use super::request::{Fields, Requests, is_standard, schema_with};
use super::survey::{impossibility, mentions};
use crate::digest::Digest;
use crate::document::{Document, LoadError, Located};
use crate::policy::engine::judge::Profile;
use crate::policy::engine::read_sources;
use crate::policy::engine::watch::Watches;
use crate::policy::file::PolicyFile;
use crate::policy::{Outline, Probe, Rule};
use crate::text::with_causes;

/// How deep an expression may be. Deeper ones could overflow the stack.
const MAX_DEPTH: usize = 100;

/// Cedar policies that decide every model call, tool call and retrieval. What none permits is
/// denied.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::policy) struct CedarFile {
    /// The `.cedar` files.
    files: Located<Vec<Located<PathBuf>>>,
    /// Entities in Cedar's JSON form, which put agents, tools, models and stores in groups.
    entities: Option<Vec<Node>>,
    /// A JSON or YAML file, in place of `entities`.
    entities_file: Option<Located<PathBuf>>,
    /// Further top-level fields of an event's data, to be read as `context.data.<field>`.
    #[serde(default)]
    fields: Fields,
}

/// One `permit` or `forbid`.
struct Statement {
    name: String,
    policy: Policy,
    /// Its JSON form, without annotations.
    tree: Node,
    /// The validator found that it holds for no request.
    is_impossible: bool,
}

impl Statement {
    fn grants(&self) -> bool {
        self.policy.effect() == Effect::Permit
    }

    fn holds_everywhere(&self) -> bool {
        ["principal", "action", "resource"].iter().all(|part| self.tree[part]["op"] == "All")
            && !self.policy.has_non_scope_constraint()
    }
}

pub(in crate::policy) fn load(file: &mut PolicyFile) -> Result<Box<dyn Probe>, LoadError> {
    let CedarFile { files, entities, entities_file, fields } = file.body()?;
    let path = file.document.path.clone();
    if let Some(field) = fields.keys().find(|field| is_standard(field)) {
        let error = LoadError::new(&path, format!("the field `{field}` is in the schema already"));
        return Err(error.help("remove it from `fields`"));
    }
    let (schema, _) = Schema::from_cedarschema_str(&schema_with(&fields))
        .map_err(|it| LoadError::new(&path, it))?;
    let (listed, document) = match (entities, entities_file) {
        (None, None) => (Vec::new(), file.document.clone()),
        (inline, path) => file.inline_or_included("entities", inline, path)?,
    };
    let mut listed = Node::Array(listed);
    listed.sort_all_objects();
    let world = Digest::of(&(&listed, &fields));
    let entities = Entities::from_json_value(listed, Some(&schema))
        .map_err(|error| LoadError::new(&document.path, with_causes(&error)))?;

    let (validator, mut statements, mut warnings) =
        (Validator::new(schema), Vec::new(), Vec::new());
    for source in read_sources(file, &files)? {
        read(&source, &validator, &mut statements, &mut warnings)?;
    }
    if !statements.iter().any(Statement::grants) {
        let warning =
            file.document.error_at(files.at, "there is no `permit`, so every call is denied");
        warnings.push(
            warning
                .help("to add to what is allowed, write `permit (principal, action, resource);`"),
        );
    }
    let policies = PolicySet::from_policies(statements.iter().map(|it| it.policy.clone()));
    let policies = policies.map_err(|error| LoadError::new(&path, error))?;

    let named: Vec<_> = statements.iter().map(|it| (&it.name, &it.tree)).collect();
    let mut outline = Outline::new(&(world, named));
    outline.warnings = warnings;
    let (mut watches, mut rules) = (Watches::default(), hashbrown::HashMap::new());
    let (mut grants, mut grants_mention) = (Vec::new(), Vec::new());
    for statement @ Statement { name, policy, tree, is_impossible } in &statements {
        let reason = policy.annotation("reason").map(String::from);
        let rule = Rule { reason, is_implicit: statement.grants(), ..Rule::named(name) };
        let mut rule = rule.defined_by(&(world, tree));
        let mut mentions = mentions(tree, &entities);
        if statement.grants() {
            grants.push(tree);
            grants_mention.extend(mentions);
        } else {
            mentions.extend(is_impossible.then(|| impossibility(name)));
            rule = watches.add(rule, &mentions, false, &mut outline);
        }
        rules.insert(policy.id().clone(), outline.rule(rule));
    }
    let default_denial = Rule::named("(default)").because("no policy permits this call");
    let default_denial = default_denial.defined_by(&(world, grants));
    let default_denial = watches.add(default_denial, &grants_mention, true, &mut outline);
    let permits_all = statements.iter().any(|it| it.grants() && it.holds_everywhere());
    let default_denial = (!permits_all).then(|| outline.rule(default_denial));

    // Cedar computes no attribute's name, so one that is read stands in the text.
    let text: String = statements.iter().map(|it| it.tree.to_string()).collect();
    let (requests, reads) =
        Requests::new(&fields, |name| text.contains(&Node::from(name).to_string()));
    let tested = rules.values().copied().chain(default_denial).collect();
    let mut implicit = |name, reason: &str| outline.rule(Rule::implicit(name).because(reason));
    Ok(Box::new(Cedar {
        unusable_point: implicit("(unusable point)", "the point does not fit the schema"),
        failure: implicit("(evaluation error)", "a policy failed, as it does on an overflow"),
        profile: Profile { reads, watches, tested },
        requests,
        authorizer: Authorizer::new(),
        outline,
        policies,
        entities,
        rules,
        default_denial,
    }))
}

/// Adds the statements of one source, in the order in which they are written.
fn read(
    source: &Document,
    validator: &Validator,
    statements: &mut Vec<Statement>,
    warnings: &mut Vec<LoadError>,
) -> Result<(), LoadError> {
    let parsed = PolicySet::from_str_with_depth_limit(&source.text, MAX_DEPTH)
        .map_err(|error| located(&error, source))?;
    if parsed.templates().next().is_some() {
        let error = LoadError::new(&source.path, "a template decides nothing until it is linked");
        return Err(error.help("write an entity in the place of `?principal` or `?resource`"));
    }
    let validation = validator.validate(&parsed, ValidationMode::Strict);
    if let Some(error) =
        validation.validation_errors().min_by_key(|error| bytes_of(*error).map(|it| it.start))
    {
        return Err(located(error, source));
    }
    warnings.extend(validation.validation_warnings().map(|warning| located(warning, source)));

    let mut policies: Vec<_> = parsed.policies().collect();
    // The parser numbers them from `policy0`, and a longer id has a higher number.
    policies.sort_by_key(|policy| (policy.id().to_string().len(), policy.id()));
    for policy in policies {
        let number = format!("policy{}", statements.len());
        let name =
            policy.annotation("id").filter(|id| !id.is_empty()).unwrap_or(&number).to_owned();
        if statements.iter().any(|earlier| earlier.name == name) {
            let error = LoadError::new(&source.path, format!("two policies have the id `{name}`"));
            return Err(error.help("give each its own `@id`"));
        }
        if policy.annotation("id").is_none() && policy.effect() == Effect::Forbid {
            let problem = format!("a `forbid` with no id is counted as `{name}`, by its place");
            warnings
                .push(LoadError::new(&source.path, problem).help(r#"name it with `@id("...")`"#));
        }
        let mut tree = policy.to_json().map_err(|error| LoadError::new(&source.path, error))?;
        tree["annotations"] = Node::Null;
        let is_impossible = validation.validation_warnings().any(|warning| {
            matches!(warning, ValidationWarning::ImpossiblePolicy(_))
                && warning.policy_id() == policy.id()
        });
        let policy = policy.new_id(PolicyId::new(number));
        statements.push(Statement { name, policy, tree, is_impossible });
    }
    Ok(())
}

fn bytes_of(problem: &dyn Diagnostic) -> Option<std::ops::Range<usize>> {
    let label = problem.labels()?.next()?;
    Some(label.offset()..label.offset() + label.len())
}

fn located(problem: &dyn Diagnostic, source: &Document) -> LoadError {
    let error = match bytes_of(problem) {
        Some(bytes) => source.error_in(bytes, problem),
        None => LoadError::new(&source.path, problem),
    };
    let expected = || problem.labels()?.next()?.label().map(String::from);
    error.maybe_help(problem.help().map(|help| help.to_string()).or_else(expected))
}
