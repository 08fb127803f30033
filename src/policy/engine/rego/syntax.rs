//! A parsed Rego source as regorus exports it, and the few questions that are asked of its nodes.

use std::ops::Range;

use regorus::unstable::{Lexer, Source, Token, TokenKind};
use serde_json::Value as Node;

use crate::document::{Document, LoadError};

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

    pub fn error_at(&self, node: &Node, message: impl std::fmt::Display) -> LoadError {
        self.source.error_in(bytes_of(variant(node).map_or(node, |(_, inside)| inside)), message)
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
        let package = path(&self.module.tree["package"]["refr"])?;
        Some([vec!["data"], package, path(&self.head().1["refr"])?].concat().join("."))
    }

    /// What a set gains, or what the rule is set to.
    pub fn value(self) -> &'a Node {
        match self.head() {
            ("Set", head) => &head["key"],
            (_, head) => &head["assign"]["value"],
        }
    }

    /// What the definition assigns to a variable, or else the expression itself.
    pub fn resolve(self, expression: &'a Node) -> &'a Node {
        let Some(name) = expression["Var"]["value"].as_str() else { return expression };
        let bodies = items(&self.node["bodies"]).iter();
        let mut assignments = bodies
            .flat_map(|body| items(&body["query"]["stmts"]))
            .map(|statement| &statement["literal"]["Expr"]["expr"]["AssignExpr"]);
        assignments.find(|it| it["lhs"]["Var"]["value"] == name).map_or(expression, |it| &it["rhs"])
    }
}

pub(super) fn bytes_of(node: &Node) -> Range<usize> {
    let at = |key| node["span"][key].as_u64().unwrap_or_default() as usize;
    at("start")..at("end")
}

/// The name and the fields of an enum's variant.
pub(super) fn variant(node: &Node) -> Option<(&str, &Node)> {
    let members = node.as_object().filter(|members| members.len() == 1)?;
    members.iter().next().map(|(name, inside)| (name.as_str(), inside))
}

pub(super) fn items(node: &Node) -> &[Node] {
    node.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn children(node: &Node) -> impl Iterator<Item = &Node> {
    items(node).iter().chain(node.as_object().into_iter().flat_map(|members| members.values()))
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

/// The function's name and the arguments of a call.
pub(super) fn call(node: &Node) -> Option<(String, &[Node])> {
    let call = node.get("Call")?;
    Some((path(&call["fcn"])?.join("."), items(&call["params"])))
}
