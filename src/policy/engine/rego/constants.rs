//! Looks up what is known before any run: the policy's data, and the literals in its sources.

use serde_json::Value as Node;

use super::names::{ANY_KEY, Names};
use super::syntax::{Definition, string};
use crate::policy::engine::items;

#[derive(Clone, Copy)]
pub(super) enum Constant<'a> {
    Data(&'a Node),
    /// An expression, of which only the literal parts can be read.
    Written(&'a Node),
}

/// The values that `node` can have, if they are known. The list is empty if it names a key that
/// nothing has.
pub(super) fn values<'a>(
    names: &Names<'a>,
    within: Definition<'a>,
    node: &'a Node,
) -> Option<Vec<Constant<'a>>> {
    let Some(reference) = names.resolve(within, node) else {
        return Some(vec![Constant::Written(node)]);
    };
    let (root, keys) = reference.parts.split_first()?;
    if *root != "data" {
        return look_up(vec![Constant::Written(within.assigned_to(root, node)?)], keys);
    }
    let rules = names.behind(&reference.parts);
    if rules.is_empty() {
        return look_up(vec![Constant::Data(names.data)], keys);
    }
    let of_rule = |rule: Definition<'a>| {
        let value = vec![Constant::Written(rule.value())];
        match reference.parts.strip_prefix(&rule.place()?[..])? {
            keys if rule.is_whole_value() => look_up(value, keys),
            [] | [ANY_KEY] => Some(value),
            _ => None,
        }
    };
    Some(rules.into_iter().map(of_rule).collect::<Option<Vec<_>>>()?.concat())
}

fn look_up<'a>(start: Vec<Constant<'a>>, keys: &[&str]) -> Option<Vec<Constant<'a>>> {
    keys.iter().try_fold(start, |values, key| {
        let members = values.iter().map(|it| it.members()).collect::<Option<Vec<_>>>()?.concat();
        // An empty list is no slip.
        if *key == ANY_KEY && members.is_empty() && !values.is_empty() {
            return None;
        }
        let found = members.into_iter().filter(|(name, _)| *key == ANY_KEY || *name == Some(key));
        Some(found.map(|(_, value)| value).collect())
    })
}

impl<'a> Constant<'a> {
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Data(value) => value.as_str(),
            Self::Written(node) => string(node),
        }
    }

    /// What a collection holds, each with its key if it has one.
    pub fn members(self) -> Option<Vec<(Option<&'a str>, Self)>> {
        match self {
            Self::Data(Node::Object(members)) => {
                Some(members.iter().map(|(key, it)| (Some(&**key), Self::Data(it))).collect())
            }
            Self::Data(value) => {
                Some(items(value).iter().map(|it| (None, Self::Data(it))).collect())
            }
            Self::Written(node) => match node["Object"]["fields"].as_array() {
                Some(fields) => {
                    let member =
                        |it: &'a Node| Some((Some(string(&it[1])?), Self::Written(&it[2])));
                    fields.iter().map(member).collect()
                }
                None => {
                    let listed = items(&node.get("Array").or(node.get("Set"))?["items"]).iter();
                    // A set's items are also its keys.
                    let key = |it| string(it).filter(|_| node.get("Set").is_some());
                    Some(listed.map(|it| (key(it), Self::Written(it))).collect())
                }
            },
        }
    }
}
