//! A parsed Rego source as regorus exports it, and the few questions that are asked of its nodes.

use std::iter::{from_fn, successors};
use std::ops::Range;

use regorus::unstable::{Lexer, Source, Token, TokenKind};
use serde_json::Value as Node;

use crate::document::{Document, LoadError};
use crate::policy::engine::items;

pub(super) struct Module {
    pub source: Document,
    pub tree: Node,
}

/// One definition of a rule or a function. A name may have several.
#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    pub module: &'a Module,
    pub node: &'a Node,
    pub is_default: bool,
}

impl Module {
    pub fn definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        let rules = items(&self.tree["rules"]).iter().filter_map(variant);
        rules.map(|(kind, node)| Definition { module: self, node, is_default: kind == "Default" })
    }

    /// Every reference in the source, as far as it is not computed.
    pub fn references(&self) -> Vec<Vec<&str>> {
        let (mut found, mut nodes) = (Vec::new(), vec![&self.tree]);
        while let Some(node) = nodes.pop() {
            match path(node) {
                Some(parts) => found.push(parts),
                None => nodes.extend(children(node)),
            }
        }
        found
    }

    /// The name that each import brings in, and what that stands for.
    pub fn imports(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        items(&self.tree["imports"]).iter().filter_map(|import| {
            let target = path(&import["refr"])?;
            let alias = self.source.text.get(span_bytes(&import["as"])).filter(|it| !it.is_empty());
            Some((alias.or(target.last().copied())?, target))
        })
    }

    /// The tokens that start in `kept`, and whether each starts a line, which can end a statement.
    pub fn tokens(&self, kept: impl Fn(usize) -> bool) -> Vec<(bool, &str)> {
        let text = &self.source.text;
        let Ok(source) = Source::from_contents(String::new(), text.clone()) else {
            return vec![(true, text)];
        };
        let (mut lexer, mut tokens, mut line) = (Lexer::new(&source), Vec::new(), 0);
        while let Ok(Token(kind, span)) = lexer.next_token() {
            // A string's span leaves out its quotes.
            let quotes = match kind {
                TokenKind::Eof => break,
                TokenKind::String | TokenKind::RawString => 1,
                _ => 0,
            };
            let bytes = (span.start as usize).saturating_sub(quotes)..span.end as usize + quotes;
            if kept(bytes.start) {
                tokens.push((span.line != line, text.get(bytes).unwrap_or(text)));
            }
            line = span.line;
        }
        tokens
    }

    /// The bytes of an expression or a statement. Its span leaves out a quote at either end.
    pub fn extent(&self, node: &Node) -> Range<usize> {
        let Range { start, end } = bytes_of(variant(node).map_or(node, |(_, inside)| inside));
        let quotes = |at| matches!(self.source.text.as_bytes().get(at), Some(b'"' | b'`')) as usize;
        start - start.checked_sub(1).map_or(0, quotes)..end + quotes(end)
    }

    pub fn error_at(&self, node: &Node, message: impl std::fmt::Display) -> LoadError {
        self.source.error_in(self.extent(node), message)
    }
}

impl<'a> Definition<'a> {
    /// `Compr`, `Set` or `Func`, and the head's fields.
    pub fn head(self) -> (&'a str, &'a Node) {
        variant(&self.node["head"]).unwrap_or(("Default", self.node))
    }

    pub fn name(self) -> Option<&'a str> {
        path(&self.head().1["refr"])?.pop()
    }

    /// As in `data.agents.deny`.
    pub fn full_name(self) -> Option<String> {
        self.in_package(&self.head().1["refr"]).map(|parts| parts.join("."))
    }

    /// The place under `data` that it writes at or below, even if its head is computed.
    pub fn place(self) -> Option<Vec<&'a str>> {
        let shorter = |node: &&'a Node| variant(node)?.1.get("refr");
        successors(Some(&self.head().1["refr"]), shorter).find_map(|it| self.in_package(it))
    }

    pub fn in_package(self, reference: &'a Node) -> Option<Vec<&'a str>> {
        Some([vec!["data"], path(&self.module.tree["package"]["refr"])?, path(reference)?].concat())
    }

    /// What a set gains, or what the rule is set to.
    pub fn value(self) -> &'a Node {
        match self.head() {
            ("Set", head) => &head["key"],
            ("Default", head) => &head["value"],
            (_, head) => &head["assign"]["value"],
        }
    }

    pub fn bodies(self) -> &'a [Node] {
        items(&self.node["bodies"])
    }

    pub fn is_set(self) -> bool {
        self.head().0 == "Set"
    }

    pub fn has_else(self) -> bool {
        self.bodies().iter().any(|body| body["is_else"] == true)
    }

    /// Whether [`Self::value`] is all that the definition can put at its [place](Self::place).
    pub fn is_whole_value(self) -> bool {
        let (kind, head) = self.head();
        matches!(kind, "Compr" | "Default") && path(&head["refr"]).is_some() && !self.has_else()
    }

    /// What the definition assigns to a variable, or else the expression itself.
    pub fn resolve(self, expression: &'a Node) -> &'a Node {
        let name = expression["Var"]["value"].as_str();
        name.and_then(|name| self.assigned_to(name, expression)).unwrap_or(expression)
    }

    /// What a variable was last assigned before `usage`. For the head, that comes after it.
    pub fn assigned_to(self, name: &str, usage: &Node) -> Option<&'a Node> {
        let assignments = descendants(self.node).filter_map(|it| it.get("AssignExpr"));
        let at = self.module.extent(usage).start;
        let distance = |it: &&Node| {
            let start = bytes_of(it).start;
            (start > at, start.abs_diff(at))
        };
        let nearest =
            assignments.filter(|it| it["lhs"]["Var"]["value"] == name).min_by_key(distance);
        nearest.map(|it| &it["rhs"])
    }

    /// Whether a parameter or a variable has this name, and so hides a rule or an import.
    pub fn declares(self, name: &str) -> bool {
        let is_bound_by = |pattern: &Node| {
            let is_span_of_it = |it| self.module.source.text.get(span_bytes(it)) == Some(name);
            descendants(pattern).any(is_span_of_it)
        };
        let mut statements = descendants(self.node).filter_map(variant);
        statements.any(|statement| match statement {
            ("Func", it) => is_bound_by(&it["args"]),
            ("SomeVars", it) => is_bound_by(&it["vars"]),
            ("SomeIn" | "Every", it) => is_bound_by(&it["key"]) || is_bound_by(&it["value"]),
            ("AssignExpr", it) => it["op"] == "ColEq" && is_bound_by(&it["lhs"]),
            _ => false,
        })
    }
}

pub(super) fn bytes_of(node: &Node) -> Range<usize> {
    span_bytes(&node["span"])
}

fn span_bytes(span: &Node) -> Range<usize> {
    let at = |key| span[key].as_u64().unwrap_or_default() as usize;
    at("start")..at("end")
}

/// The name and the fields of an enum's variant.
pub(super) fn variant(node: &Node) -> Option<(&str, &Node)> {
    let members = node.as_object().filter(|members| members.len() == 1)?;
    members.iter().next().map(|(name, inside)| (name.as_str(), inside))
}

pub(super) fn children(node: &Node) -> impl Iterator<Item = &Node> {
    items(node).iter().chain(node.as_object().into_iter().flat_map(|members| members.values()))
}

/// A node and all that lies in it, each before its children.
pub(super) fn descendants(node: &Node) -> impl Iterator<Item = &Node> {
    let mut waiting = vec![node];
    from_fn(move || waiting.pop().inspect(|node| waiting.extend(children(node))))
}

pub(super) fn string(node: &Node) -> Option<&str> {
    node["String"]["value"].as_str().or_else(|| node["RawString"]["value"].as_str())
}

/// The parts of a reference such as `input.data["tool"]`, if none of them is computed.
pub(super) fn path(node: &Node) -> Option<Vec<&str>> {
    let (inside, last) = match variant(node)? {
        ("Var", inside) => return Some(vec![inside["value"].as_str()?]),
        ("RefDot", inside) => (inside, inside["field"][1].as_str()?),
        ("RefBrack", inside) => (inside, string(&inside["index"])?),
        _ => return None,
    };
    let mut parts = path(&inside["refr"])?;
    parts.push(last);
    Some(parts)
}

/// Whether one path lies under the other, or they are the same.
pub(super) fn agree(one: &[&str], other: &[&str]) -> bool {
    one.iter().zip(other).all(|(one, other)| one == other)
}

/// The function's name and the arguments of a call.
pub(super) fn call(node: &Node) -> Option<(String, &[Node])> {
    let call = node.get("Call")?;
    Some((path(&call["fcn"])?.join("."), items(&call["params"])))
}
