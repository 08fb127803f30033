//! Finds the names that a Rego rule waits for, through the rules and the data that it uses.

use std::collections::BTreeSet;

use serde_json::Value as Node;

use super::syntax::{Definition, Module, agree, call, children, string, variant};
use crate::policy::engine::items;
use crate::policy::engine::watch::{Facet, Mention, Watch, alternatives};

pub(super) struct Survey<'a> {
    definitions: Vec<Definition<'a>>,
    data: &'a Node,
}

/// How deep rules that use one another are followed.
const MAX_HOPS: usize = 16;

/// One walk from a definition through the rules that it uses.
#[derive(Default)]
struct Walk<'a> {
    mentions: Vec<Mention>,
    visited: BTreeSet<(&'a str, bool)>,
    hops: usize,
}

impl<'a> Survey<'a> {
    pub fn new(modules: &'a [Module], data: &'a Node) -> Self {
        Self { definitions: modules.iter().flat_map(Module::definitions).collect(), data }
    }

    pub fn definitions_of(&self, full_name: &str) -> Vec<Definition<'a>> {
        let is_it = |it: &&Definition| it.full_name().is_some_and(|name| name == full_name);
        self.definitions.iter().filter(is_it).copied().collect()
    }

    pub fn full_names(&self) -> BTreeSet<String> {
        self.definitions.iter().filter_map(|it| it.full_name()).collect()
    }

    pub fn mentions(&self, definition: Definition<'a>) -> Vec<Mention> {
        let mut walk = Walk::default();
        self.visit_definition(definition, false, &mut walk);
        walk.mentions
    }

    fn visit_definition(&self, within: Definition<'a>, is_negated: bool, walk: &mut Walk<'a>) {
        for part in [within.value(), &within.node["bodies"]] {
            self.visit(within, part, is_negated, walk);
        }
    }

    fn visit(&self, within: Definition<'a>, node: &'a Node, is_negated: bool, walk: &mut Walk<'a>) {
        let mut mention = |any_of, is_negated| walk.mentions.push(Mention { any_of, is_negated });
        match within.full_path(node).as_deref() {
            Some(["input", "data", field @ ..]) if !field.is_empty() => {
                mention(vec![Watch::exact(Facet::Field, &field.join("."))], is_negated);
            }
            Some(["input", ..]) => {}
            // To Rego this is merely undefined, so the rule would silently never hold.
            Some(parts @ ["data", keys @ ..])
                if self.data_at(keys).is_none() && !self.has_rule(parts) =>
            {
                mention(vec![Watch::exact(Facet::Missing, &parts.join("."))], is_negated);
            }
            Some(parts) => parts.iter().for_each(|name| self.follow(name, is_negated, walk)),
            None => {
                let flips = node.get("NotExpr").is_some() || node["BoolExpr"]["op"] == "Ne";
                let is_negated = is_negated != flips;
                if let Some(any_of) = self.compared(within, node) {
                    mention(any_of, is_negated);
                }
                children(node).for_each(|child| self.visit(within, child, is_negated, walk));
            }
        }
    }

    fn data_at(&self, keys: &[&str]) -> Option<&'a Node> {
        keys.iter().try_fold(self.data, |value, key| value.get(key))
    }

    fn has_rule(&self, parts: &[&str]) -> bool {
        self.definitions.iter().filter_map(|it| it.place()).any(|place| agree(&place, parts))
    }

    fn follow(&self, name: &'a str, is_negated: bool, walk: &mut Walk<'a>) {
        if walk.hops == MAX_HOPS || !walk.visited.insert((name, is_negated)) {
            return;
        }
        let (first, definitions) = (walk.mentions.len(), self.named(name));
        walk.hops += 1;
        definitions.iter().for_each(|it| self.visit_definition(*it, is_negated, walk));
        walk.hops -= 1;
        if definitions.len() > 1 {
            let branches = walk.mentions.split_off(first);
            walk.mentions.extend(alternatives(branches));
        }
    }

    fn named(&self, name: &str) -> Vec<Definition<'a>> {
        let is_it = |it: &&Definition| !it.is_default && it.name() == Some(name);
        self.definitions.iter().filter(is_it).copied().collect()
    }

    /// The names that `node` compares the input with. The list is empty if it tests one of the
    /// run's names in a way that hides them, as a regular expression or a function does.
    fn compared(&self, within: Definition<'a>, node: &'a Node) -> Option<Vec<Watch>> {
        let in_input = |side: &'a Node| {
            let parts = within.full_path(side)?;
            Some(parts.strip_prefix(&["input"])?.to_vec())
        };
        let is_name = |side: &'a Node| in_input(side).is_some_and(|path| holds_a_name(&path));
        let Some((test, [left, right])) = comparison(node) else {
            let (_, arguments) =
                call(node).filter(|(name, _)| name != "print" && name != "count")?;
            return arguments.iter().any(is_name).then(Vec::new);
        };
        let watches = [(left, right), (right, left)].into_iter().flat_map(|(input, constant)| {
            let path = in_input(input).unwrap_or_default();
            let texts = self.strings(within, within.resolve(constant), test);
            texts.into_iter().filter_map(move |text| test.watch(&path, text))
        });
        let watches: Vec<_> = watches.collect();
        let tests_a_name = [(left, right), (right, left)]
            .into_iter()
            .any(|(one, other)| is_name(one) && in_input(other).is_none());
        (tests_a_name || !watches.is_empty()).then_some(watches)
    }

    /// The strings of a constant: written here, in a rule of its own, or in the data.
    fn strings(&self, within: Definition<'a>, node: &'a Node, test: Test) -> Vec<&'a str> {
        let written = |node: &'a Node| {
            let listed = ["Set", "Array"].into_iter().flat_map(|kind| items(&node[kind]["items"]));
            listed.chain([node]).filter_map(string)
        };
        let is_any_item = node["RefBrack"]["index"]["Var"]["value"] == "_";
        let node = if is_any_item { &node["RefBrack"]["refr"] } else { node };
        let parts = within.full_path(node).unwrap_or_default();
        let (Some(root), Some(last)) = (parts.first(), parts.last()) else {
            return written(node).collect();
        };
        let rules = if *root == "input" { Vec::new() } else { self.named(last) };
        let mut found: Vec<_> = rules.iter().flat_map(|rule| written(rule.value())).collect();
        match (parts.strip_prefix(&["data"]).and_then(|keys| self.data_at(keys)), test) {
            (Some(Node::Object(members)), Test::Index) => {
                found.extend(members.keys().map(String::as_str));
            }
            (Some(value), _) => {
                found.extend(items(value).iter().chain([value]).filter_map(Node::as_str));
            }
            (None, _) => {}
        }
        found
    }
}

/// Whether the input holds a name at `path`.
fn holds_a_name(path: &[&str]) -> bool {
    matches!(
        path,
        ["agent" | "type" | "subject"] | ["data", "tool" | "provider" | "model" | "store"]
    )
}

#[derive(Clone, Copy)]
enum Test {
    Equal,
    /// As in `data.limits[input.agent]`.
    Index,
    Prefix,
    Suffix,
    Part,
    Glob,
}

impl Test {
    fn watch(self, path: &[&str], text: &str) -> Option<Watch> {
        let pattern = match self {
            Self::Equal | Self::Index => return Watch::comparing(path, text, false),
            Self::Prefix => format!("{text}*"),
            Self::Suffix => format!("*{text}"),
            Self::Part => format!("*{text}*"),
            // A glob that uses more than `*` has no pattern.
            Self::Glob if text.contains(['?', '[', '{', '\\']) => return None,
            Self::Glob => text.to_owned(),
        };
        Watch::comparing(path, &pattern, true)
    }
}

/// The test that `node` makes and its two sides, if it is one whose names can be read.
fn comparison(node: &Node) -> Option<(Test, [&Node; 2])> {
    if let Some((name, arguments)) = call(node) {
        return Some(match (&*name, arguments) {
            ("startswith" | "strings.any_prefix_match", [text, it]) => (Test::Prefix, [text, it]),
            ("endswith" | "strings.any_suffix_match", [text, it]) => (Test::Suffix, [text, it]),
            ("contains", [text, it]) => (Test::Part, [text, it]),
            ("glob.match", [glob, _, text]) => (Test::Glob, [text, glob]),
            _ => return None,
        });
    }
    Some(match variant(node)? {
        ("BoolExpr" | "AssignExpr", it) if it["op"] == "Eq" || it["op"] == "Ne" => {
            (Test::Equal, [&it["lhs"], &it["rhs"]])
        }
        ("Membership", it) => (Test::Equal, [&it["value"], &it["collection"]]),
        ("RefBrack", it) => (Test::Index, [&it["index"], &it["refr"]]),
        _ => return None,
    })
}
