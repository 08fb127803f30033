//! Reads from Rego sources what a ruling may say, and which names the rules wait for.
//!
//! A message can quote the run, so none is ever shown. It only selects a text from the source.

use std::collections::BTreeSet;

use serde_json::Value as Node;

use super::syntax::{Definition, Module, call, children, items, path, string, variant};
use crate::pattern::Pattern;
use crate::policy::engine::watch::{Facet, Mention, Watch, alternatives};

/// The keys of a structured message that can name its rule, from the best.
pub(super) const NAMING_KEYS: [&str; 3] = ["rule", "msg", "message"];

/// The messages that one definition gives.
pub(super) struct Template<'a> {
    pub text: &'a str,
    /// Present if `text` is the format of a `sprintf`.
    pub pattern: Option<Pattern>,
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
pub(super) fn on_one_line(text: &str) -> String {
    text.replace(['\n', '\r', '\u{2028}', '\u{2029}'], " ")
}

fn without_verbs(format: &str) -> String {
    let mut pieces = format.split('%');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |pattern, piece| {
        let after_verb = piece.split_once(|it: char| it.is_ascii_alphabetic());
        pattern + "*" + after_verb.map_or("", |(_, rest)| rest)
    })
}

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
        match path(node).as_deref() {
            Some(["input", "data", field @ ..]) if !field.is_empty() => {
                let any_of = vec![Watch::exact(Facet::Field, &field.join("."))];
                walk.mentions.push(Mention { any_of, is_negated });
            }
            Some(["input", ..]) => {}
            Some(parts) => parts.iter().for_each(|name| self.follow(name, is_negated, walk)),
            None => {
                let flips = node.get("NotExpr").is_some() || node["BoolExpr"]["op"] == "Ne";
                let is_negated = is_negated != flips;
                let any_of = self.compared(within, node).unwrap_or_default();
                walk.mentions
                    .extend((!any_of.is_empty()).then_some(Mention { any_of, is_negated }));
                children(node).for_each(|child| self.visit(within, child, is_negated, walk));
            }
        }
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

    /// The names that `node` compares something with.
    fn compared(&self, within: Definition<'a>, node: &'a Node) -> Option<Vec<Watch>> {
        let (kind, inside) = variant(node)?;
        let function = call(node);
        let (sides, around) = match (kind, function.as_ref().map(|(name, rest)| (&**name, *rest))) {
            ("BoolExpr" | "AssignExpr", _) if inside["op"] == "Eq" || inside["op"] == "Ne" => {
                ([&inside["lhs"], &inside["rhs"]], None)
            }
            ("Membership", _) => ([&inside["value"], &inside["collection"]], None),
            ("RefBrack", _) => ([&inside["index"], &inside["refr"]], None),
            (_, Some(("startswith" | "strings.any_prefix_match", [text, start]))) => {
                ([text, start], Some(("", "*")))
            }
            (_, Some(("endswith" | "strings.any_suffix_match", [text, end]))) => {
                ([text, end], Some(("*", "")))
            }
            (_, Some(("contains", [text, part]))) => ([text, part], Some(("*", "*"))),
            (_, Some(("glob.match", [glob, _, text]))) => ([text, glob], Some(("", ""))),
            _ => return None,
        };
        let [left, right] = sides.map(|side| within.resolve(side));
        let watches = [(left, right), (right, left)].into_iter().flat_map(|(input, constant)| {
            let path = path(input).unwrap_or_default();
            let path = path.strip_prefix(&["input"]).unwrap_or_default().to_vec();
            self.strings(constant).into_iter().filter_map(move |text| match around {
                None => Watch::comparing(&path, text, false),
                // A glob that uses more than `*` has no pattern.
                Some(("", "")) if text.contains(['?', '[', '{', '\\']) => None,
                Some((start, end)) => Watch::comparing(&path, &format!("{start}{text}{end}"), true),
            })
        });
        Some(watches.collect())
    }

    /// The strings of a constant: written here, in a rule of its own, or in the data.
    fn strings(&self, node: &'a Node) -> Vec<&'a str> {
        let written = |node: &'a Node| {
            let listed = ["Set", "Array"].into_iter().flat_map(|kind| items(&node[kind]["items"]));
            listed.chain([node]).filter_map(string)
        };
        let parts = path(node).unwrap_or_default();
        let (Some(root), Some(last)) = (parts.first(), parts.last()) else {
            return written(node).collect();
        };
        let rules = if *root == "input" { Vec::new() } else { self.named(last) };
        let mut found: Vec<_> = rules.iter().flat_map(|rule| written(rule.value())).collect();
        if let ["data", keys @ ..] = &parts[..] {
            let value = keys.iter().fold(self.data, |value, key| &value[*key]);
            found.extend(items(value).iter().chain([value]).filter_map(Node::as_str));
        }
        found
    }
}
