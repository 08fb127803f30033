//! Works out what a reference stands for, through variables, imports, aliases and `object.get`.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Node;

use super::syntax::{Definition, Module, agree, call, string, variant};
use crate::policy::engine::items;

/// How far names that stand for one another are followed.
pub(super) const MAX_HOPS: usize = 16;

/// The part of a reference that is computed, as in `data.limits[input.agent]`.
pub(super) const ANY_KEY: &str = "*";

/// All that the sources can refer to, beside the input.
pub(super) struct Names<'a> {
    /// Each with the place under `data` that it writes at or below.
    definitions: Vec<(Vec<&'a str>, Definition<'a>)>,
    pub data: &'a Node,
    /// Whether a definition declares a name. A long table asks that in each of its rows.
    declared: RefCell<HashMap<(*const Node, &'a str), bool>>,
}

pub(super) struct Reference<'a> {
    /// From `input` or `data`, or else from a variable or a builtin.
    pub parts: Vec<&'a str>,
    /// The rules such as `tool := input.data.tool` that it leads through.
    pub aliases: Vec<Definition<'a>>,
    /// It has a value even where the thing that it names is absent.
    pub has_default: bool,
}

impl<'a> Reference<'a> {
    fn to(parts: Vec<&'a str>) -> Self {
        Self { parts, aliases: Vec::new(), has_default: false }
    }
}

/// The parts before the first that is computed.
pub(super) fn fixed<'p, 'a>(parts: &'p [&'a str]) -> &'p [&'a str] {
    parts.split(|part| *part == ANY_KEY).next().unwrap_or_default()
}

impl<'a> Names<'a> {
    pub fn new(modules: &'a [Module], data: &'a Node) -> Self {
        let definitions = modules.iter().flat_map(Module::definitions);
        let definitions = definitions.filter_map(|it| Some((it.place()?, it))).collect();
        Self { definitions, data, declared: RefCell::default() }
    }

    pub fn definitions_of(&self, full_name: &str) -> Vec<Definition<'a>> {
        let all = self.definitions.iter().map(|(_, it)| *it);
        all.filter(|it| it.full_name().is_some_and(|name| name == full_name)).collect()
    }

    pub fn full_names(&self) -> BTreeSet<String> {
        self.definitions.iter().filter_map(|(_, it)| it.full_name()).collect()
    }

    /// The definitions that write at, above or below `parts`.
    pub fn behind(&self, parts: &[&str]) -> Vec<Definition<'a>> {
        let parts @ ["data", ..] = fixed(parts) else { return Vec::new() };
        let found = self.definitions.iter().filter(|(place, _)| agree(place, parts));
        found.map(|(_, it)| *it).collect()
    }

    pub fn resolve(&self, within: Definition<'a>, node: &'a Node) -> Option<Reference<'a>> {
        self.resolve_in(MAX_HOPS, within, node)
    }

    /// The path under `input` that `node` stands for.
    pub fn in_input(&self, within: Definition<'a>, node: &'a Node) -> Option<Vec<&'a str>> {
        Some(self.resolve(within, node)?.parts.strip_prefix(&["input"])?.to_vec())
    }

    fn resolve_in(
        &self,
        hops: usize,
        within: Definition<'a>,
        node: &'a Node,
    ) -> Option<Reference<'a>> {
        if let Some(name) = node["Var"]["value"].as_str() {
            return Some(self.variable(hops.checked_sub(1)?, within, node, name));
        }
        let (start, keys) = lookup(node)?;
        let mut start = self.resolve_in(hops, within, start)?;
        start.has_default |= node.get("Call").is_some();
        Some(keys.into_iter().fold(start, |mut reference, key| {
            reference.parts.push(key);
            self.through_alias(hops.saturating_sub(1), reference)
        }))
    }

    fn variable(
        &self,
        hops: usize,
        within: Definition<'a>,
        node: &'a Node,
        name: &'a str,
    ) -> Reference<'a> {
        if name == "input" || name == "data" {
            return Reference::to(vec![name]);
        }
        let imported = within.module.imports().find(|(alias, _)| *alias == name);
        let is_rule = |place: &Vec<_>| self.definitions.iter().any(|it| it.0.starts_with(place));
        let global = imported.map(|it| it.1).or_else(|| within.in_package(node).filter(is_rule));
        match global.filter(|_| !self.is_declared(within, name)) {
            Some(parts) => self.through_alias(hops, Reference::to(parts)),
            None => within
                .assigned_to(name, node)
                .and_then(|value| self.resolve_in(hops, within, value))
                .unwrap_or_else(|| Reference::to(vec![name])),
        }
    }

    fn is_declared(&self, within: Definition<'a>, name: &'a str) -> bool {
        let mut declared = self.declared.borrow_mut();
        *declared.entry((within.node, name)).or_insert_with(|| within.declares(name))
    }

    fn through_alias(&self, hops: usize, reference: Reference<'a>) -> Reference<'a> {
        let all = self.behind(&reference.parts);
        let mut rules = all.iter().filter(|it| !it.is_default);
        let (Some(rule), None) = (rules.next(), rules.next()) else { return reference };
        let is_alias = rule.is_whole_value()
            && rule.bodies().is_empty()
            && rule.place().as_ref() == Some(&reference.parts);
        match is_alias.then(|| self.resolve_in(hops, *rule, rule.value())).flatten() {
            Some(target) => Reference {
                parts: target.parts,
                aliases: [reference.aliases, vec![*rule], target.aliases].concat(),
                has_default: reference.has_default || target.has_default || all.len() > 1,
            },
            None => reference,
        }
    }
}

/// What `node` looks into, and by which keys.
fn lookup(node: &Node) -> Option<(&Node, Vec<&str>)> {
    let key = |node| string(node).unwrap_or(ANY_KEY);
    Some(match (variant(node)?, call(node)) {
        (("RefDot", it), _) => (&it["refr"], vec![it["field"][1].as_str()?]),
        (("RefBrack", it), _) => (&it["refr"], vec![key(&it["index"])]),
        (_, Some((name, [object, keys, _]))) if name == "object.get" => match keys.get("Array") {
            Some(path) => (object, items(&path["items"]).iter().map(key).collect()),
            None => (object, vec![key(keys)]),
        },
        _ => return None,
    })
}
