//! Reads the names out of one expression that compares the input with constants.

use serde_json::Value as Node;

use super::constants::{Constant, values};
use super::glob::{DEFAULT_DELIMITER, has_only_stars};
use super::names::Names;
use super::syntax::{Definition, call, string, variant};
use crate::policy::engine::items;
use crate::policy::engine::watch::Watch;

/// The names that `node` compares the input with. The list is empty if it tests one of the run's
/// names in a way that hides them, as a regular expression or a function does.
pub(super) fn compared<'a>(
    names: &Names<'a>,
    within: Definition<'a>,
    node: &'a Node,
) -> Option<Vec<Watch>> {
    let Some((test, [left, right])) = comparison(node) else {
        return hides_names(names, within, node).then(Vec::new);
    };
    // Comparing with no text asks only whether there is a name.
    if [left, right].map(string).contains(&Some("")) {
        return None;
    }
    let in_input = |side| names.in_input(within, side);
    let sides = [(left, right), (right, left)];
    let test = &test;
    let orders = if test.has_the_input_first() { &sides[..1] } else { &sides };
    let watches = orders.iter().flat_map(|&(input, constant)| {
        let path = in_input(input).unwrap_or_default();
        let constants = values(names, within, constant).unwrap_or_default().into_iter();
        constants.flat_map(|it| test.texts(it)).filter_map(move |text| test.watch(&path, text))
    });
    let watches: Vec<_> = watches.collect();
    let tests_a_name = sides.into_iter().any(|(one, other)| {
        in_input(one).is_some_and(|path| holds_a_name(&path)) && in_input(other).is_none()
    });
    (tests_a_name || !watches.is_empty()).then_some(watches)
}

/// Whether `node` calls a function with a name, or with all the fields.
fn hides_names<'a>(names: &Names<'a>, within: Definition<'a>, node: &'a Node) -> bool {
    let Some((name, arguments)) = call(node) else { return false };
    let mut paths = arguments.iter().filter_map(|it| names.in_input(within, it));
    !matches!(&*name, "print" | "count")
        && paths.any(|it| holds_a_name(&it) || name != "object.get" && holds_fields(&it))
}

/// Whether the input holds an object at `path` whose keys can be misspelt.
pub(super) fn holds_fields(path: &[&str]) -> bool {
    matches!(path, [] | ["data" | "before"])
}

/// Whether the input holds a name at `path`.
pub(super) fn holds_a_name(path: &[&str]) -> bool {
    matches!(
        path,
        ["agent" | "type" | "subject"] | ["data", "tool" | "provider" | "model" | "store"]
    )
}

enum Test {
    Equal,
    Member,
    /// As in `data.limits[input.agent]`.
    Index,
    Prefix,
    Suffix,
    Part,
    /// With the delimiters that a single `*` does not match.
    Glob(Vec<char>),
}

impl Test {
    fn has_the_input_first(&self) -> bool {
        !matches!(self, Self::Equal | Self::Member | Self::Index)
    }

    /// The strings of `constant` with which the test can hold. A list has no keys, and equals no name.
    fn texts<'a>(&self, constant: Constant<'a>) -> Vec<&'a str> {
        let members = constant.members().unwrap_or_default().into_iter();
        let listed = members.filter_map(|(key, value)| match self {
            Self::Index => key,
            Self::Member | Self::Prefix | Self::Suffix => value.text(),
            Self::Equal | Self::Part | Self::Glob(_) => None,
        });
        listed.chain(constant.text()).collect()
    }

    fn watch(&self, path: &[&str], text: &str) -> Option<Watch> {
        let pattern = |text: &str| Watch::comparing(path, text, true);
        match self {
            Self::Equal | Self::Member | Self::Index => Watch::comparing(path, text, false),
            Self::Prefix => pattern(&format!("{text}*")),
            Self::Suffix => pattern(&format!("*{text}")),
            Self::Part => pattern(&format!("*{text}*")),
            // A glob that uses more than one kind of `*` has no pattern.
            Self::Glob(_) if !has_only_stars(text) => None,
            Self::Glob(delimiters) if !text.contains("**") => {
                pattern(text).map(|watch| watch.delimited_by(delimiters))
            }
            Self::Glob(_) => pattern(text).filter(|_| !text.replace("**", "").contains('*')),
        }
    }
}

/// The delimiters of a glob, if they are written in place.
fn delimiters(node: &Node) -> Option<Vec<char>> {
    match variant(node)? {
        ("Null", _) => Some(Vec::new()),
        ("Array", list) => match items(&list["items"]) {
            [] => Some(vec![DEFAULT_DELIMITER]),
            listed => listed.iter().map(|it| string(it)?.parse().ok()).collect(),
        },
        _ => None,
    }
}

/// The test that `node` makes and its two sides, if it is one whose names can be read.
fn comparison(node: &Node) -> Option<(Test, [&Node; 2])> {
    if let Some((name, arguments)) = call(node) {
        return Some(match (&*name, arguments) {
            ("startswith" | "strings.any_prefix_match", [text, it]) => (Test::Prefix, [text, it]),
            ("endswith" | "strings.any_suffix_match", [text, it]) => (Test::Suffix, [text, it]),
            ("contains", [text, it]) => (Test::Part, [text, it]),
            ("glob.match", [glob, listed, text]) => (Test::Glob(delimiters(listed)?), [text, glob]),
            _ => return None,
        });
    }
    Some(match variant(node)? {
        ("BoolExpr" | "AssignExpr", it) if it["op"] == "Eq" || it["op"] == "Ne" => {
            (Test::Equal, [&it["lhs"], &it["rhs"]])
        }
        ("Membership", it) => (Test::Member, [&it["value"], &it["collection"]]),
        ("RefBrack", it) => (Test::Index, [&it["index"], &it["refr"]]),
        _ => return None,
    })
}
