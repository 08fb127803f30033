//! Refuses, at load, a Rego source that could not be judged faithfully. regorus would notice most
//! of these only when a run reaches them, and some never.

use std::collections::BTreeSet;

use regorus::unstable::BUILTINS;
use serde_json::Value as Node;

use super::names::{Names, fixed};
use super::syntax::{Module, call, children, descendants, path, string};
use crate::document::LoadError;
use crate::policy::engine::point::Before;
use crate::text::did_you_mean;

const OUTSIDE: &str = "it depends on the world outside the run";
const RANDOM: &str = "it gives another answer each time";
const UNBOUNDED: &str = "it can allocate without bound";

const REFUSED: [(&str, &str); 12] = [
    ("http.send", OUTSIDE),
    ("net.lookup_ip_addr", OUTSIDE),
    ("opa.runtime", OUTSIDE),
    ("rand.intn", RANDOM),
    ("uuid.rfc4122", RANDOM),
    ("bits.lsh", UNBOUNDED),
    ("graph.reachable_paths", UNBOUNDED),
    ("net.cidr_expand", UNBOUNDED),
    ("numbers.range", UNBOUNDED),
    ("numbers.range_step", UNBOUNDED),
    // These two spell out an exponent such as `1e999999999`, which a run could supply.
    ("units.parse", UNBOUNDED),
    ("units.parse_bytes", UNBOUNDED),
];

pub(super) fn vet<'a>(modules: &'a [Module], names: &Names<'a>) -> Result<(), LoadError> {
    let definitions = modules.iter().flat_map(Module::definitions);
    let mut own: BTreeSet<&str> = definitions.filter_map(|it| it.name()).collect();
    own.extend(modules.iter().flat_map(Module::imports).map(|(name, _)| name));
    for module in modules {
        Vetting { module, own: &own }.visit(&module.tree, false)?;
    }
    // Again, for the keys that are reached through an alias.
    for within in modules.iter().flat_map(Module::definitions) {
        for node in descendants(within.node) {
            if let Some(reference) = names.resolve(within, node) {
                input_key(within.module, node, fixed(&reference.parts))?;
            }
        }
    }
    Ok(())
}

struct Vetting<'a> {
    module: &'a Module,
    /// The names that the sources define.
    own: &'a BTreeSet<&'a str>,
}

impl Vetting<'_> {
    fn visit(&self, node: &Node, is_about_time: bool) -> Result<(), LoadError> {
        if let Some(path) = path(node) {
            return self.reference(node, &path);
        }
        if is_about_time && string(node) == Some("Local") {
            let error = self.module.error_at(node, "the zone `Local` differs between machines");
            return Err(error.help("name the zone, as in `Europe/Berlin`"));
        }
        if let Some(wildcard) = node.get("NotExpr").and_then(wildcard_in) {
            let error = self.module.error_at(wildcard, "OPA refuses `_` under `not` as unsafe");
            return Err(error.help("negate a helper rule, or use `in` or `every`"));
        }
        let function = call(node).map(|(name, _)| name);
        let is_about_time =
            is_about_time || function.as_ref().is_some_and(|it| it.starts_with("time."));
        children(node).try_for_each(|child| self.visit(child, is_about_time))?;
        function.map_or(Ok(()), |name| self.function(node, &name))
    }

    /// Every reference is checked, since `with` can put a function in the place of another.
    fn reference(&self, node: &Node, path: &[&str]) -> Result<(), LoadError> {
        let name = path.join(".");
        if let Some((_, why)) = REFUSED.iter().find(|(refused, _)| *refused == name) {
            return Err(self.module.error_at(node, format!("`{name}` is refused: {why}")));
        }
        input_key(self.module, node, path)
    }

    fn function(&self, node: &Node, name: &str) -> Result<(), LoadError> {
        let is_own = name.rsplit('.').next().is_some_and(|last| self.own.contains(last));
        if is_own || name == "print" || BUILTINS.contains_key(name) {
            return Ok(());
        }
        let error = self.module.error_at(node, format!("there is no function `{name}`"));
        let known = BUILTINS.keys().chain(self.own).copied();
        let otherwise = "not all of OPA's builtins exist here; docs/engines.md lists them";
        Err(error.help(did_you_mean(name, known).as_deref().unwrap_or(otherwise)))
    }
}

fn input_key(module: &Module, node: &Node, path: &[&str]) -> Result<(), LoadError> {
    let (key, known) = match path {
        ["input", "before", key, ..] => {
            let counts = Before::NOTHING.counts().map(|(name, _)| name);
            (key, [&["origin", "subjects"], counts.as_slice()].concat())
        }
        ["input", key, ..] => (key, super::input::KEYS.to_vec()),
        _ => return Ok(()),
    };
    if known.contains(key) {
        return Ok(());
    }
    let error = module.error_at(node, format!("`{}` is not in the input", path.join(".")));
    let near = did_you_mean(key, known.iter().copied());
    Err(error.help(near.unwrap_or_else(|| format!("the keys here are {}", known.join(", ")))))
}

/// A `_` that no comprehension within `node` binds.
fn wildcard_in(node: &Node) -> Option<&Node> {
    if node["Var"]["value"] == "_" {
        return Some(node);
    }
    children(node).filter(|child| child.get("query").is_none()).find_map(wildcard_in)
}
