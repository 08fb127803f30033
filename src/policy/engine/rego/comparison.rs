//! Reads the names out of one expression that compares the input with constants.

use serde_json::Value as Node;

use super::constants::values;
use super::names::Names;
use super::syntax::{Definition, call, string, variant};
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
    let watches = sides.into_iter().flat_map(|(input, constant)| {
        let path = in_input(input).unwrap_or_default();
        let constants = values(names, within, constant).unwrap_or_default().into_iter();
        let texts = constants.flat_map(|it| it.strings(matches!(test, Test::Index)));
        texts.filter_map(move |text| test.watch(&path, text))
    });
    let watches: Vec<_> = watches.collect();
    let tests_a_name = sides.into_iter().any(|(one, other)| {
        in_input(one).is_some_and(|path| holds_a_name(&path)) && in_input(other).is_none()
    });
    (tests_a_name || !watches.is_empty()).then_some(watches)
}

/// Whether `node` calls a function with a name, or one of the policy's own with all the fields.
fn hides_names<'a>(names: &Names<'a>, within: Definition<'a>, node: &'a Node) -> bool {
    let Some((name, arguments)) = call(node) else { return false };
    let function = names.resolve(within, &node["Call"]["fcn"]);
    let is_own = function.is_some_and(|it| it.parts.starts_with(&["data"]));
    let mut paths = arguments.iter().filter_map(|it| names.in_input(within, it));
    !matches!(&*name, "print" | "count")
        && paths.any(|it| holds_a_name(&it) || is_own && matches!(it[..], [] | ["data" | "before"]))
}

/// Whether the input holds a name at `path`.
pub(super) fn holds_a_name(path: &[&str]) -> bool {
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
