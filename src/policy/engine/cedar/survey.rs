//! Finds the names that a Cedar policy waits for, in the policy's JSON form.

use cedar_policy::{Entities, EntityUid};
use serde_json::Value as Node;

use crate::policy::engine::items;
use crate::policy::engine::watch::{Facet, Mention, Watch, alternatives};

pub(super) fn mentions(policy: &Node, entities: &Entities) -> Vec<Mention> {
    let forbids = policy["effect"] == "forbid";
    let mut survey = Survey { entities, mentions: Vec::new() };
    for scope in ["principal", "action", "resource"].map(|part| &policy[part]) {
        let entities =
            items(&scope["entities"]).iter().chain([&scope["entity"], &scope["in"]["entity"]]);
        survey.add(entities.flat_map(|it| survey.standing_for(it)).collect(), forbids);
        survey.add(calls_on(&scope["entity_type"]), forbids);
    }
    for condition in items(&policy["conditions"]) {
        survey.visit(&condition["body"], forbids != (condition["kind"] == "unless"));
    }
    survey.mentions
}

/// What a `forbid` that can never hold waits for.
pub(super) fn impossibility(name: &str) -> Mention {
    let call = Watch::exact(Facet::Missing, &format!("a call that {name} can apply to"));
    Mention { any_of: vec![call], can_deny: true, has_rivals: true }
}

struct Survey<'a> {
    entities: &'a Entities,
    mentions: Vec<Mention>,
}

impl Survey<'_> {
    fn visit(&mut self, node: &Node, can_deny: bool) {
        if let Some(["data", field]) = path(node).as_deref() {
            return self.add(vec![Watch::exact(Facet::Field, field)], can_deny);
        }
        items(node).iter().for_each(|item| self.visit(item, can_deny));
        for (operator, inside) in node.as_object().into_iter().flatten() {
            let can_deny = can_deny != (operator == "!");
            let first = self.mentions.len();
            self.add(self.compared(operator, inside), can_deny != (operator == "!="));
            self.visit(inside, can_deny);
            if operator == "||" {
                let branches = self.mentions.split_off(first);
                self.mentions.extend(alternatives(branches));
            }
        }
    }

    fn add(&mut self, any_of: Vec<Watch>, can_deny: bool) {
        // Every name can be read here, so no firing has to vouch for one.
        let mention = Mention { any_of, can_deny, has_rivals: true };
        self.mentions.extend((!mention.any_of.is_empty()).then_some(mention));
    }

    fn compared(&self, operator: &str, inside: &Node) -> Vec<Watch> {
        let (left, right) = (&inside["left"], &inside["right"]);
        match operator {
            "==" | "!=" | "in" | "contains" | "containsAny" | "containsAll" => {
                [self.constants(left, right), self.constants(right, left)].concat()
            }
            // The members of a group say more than their type does.
            "is" if inside.get("in").is_some() => self.constants(&inside["in"], left),
            "is" => calls_on(&inside["entity_type"]),
            "like" => {
                let pieces = items(&inside["pattern"]).iter();
                let pattern: String =
                    pieces.map(|it| it["Literal"].as_str().unwrap_or("*")).collect();
                Vec::from_iter(Watch::comparing(&path(left).unwrap_or_default(), &pattern, true))
            }
            _ => Vec::new(),
        }
    }

    fn constants(&self, constant: &Node, other_side: &Node) -> Vec<Watch> {
        let path = path(other_side).unwrap_or_default();
        let values = items(&constant["Set"]).iter().chain([constant]).map(|it| &it["Value"]);
        let watches = values.flat_map(|value| match value.as_str() {
            Some(text) => Vec::from_iter(Watch::comparing(&path, text, false)),
            None => self.standing_for(&value["__entity"]),
        });
        watches.collect()
    }

    /// An entity's own name, or those of a group's members.
    fn standing_for(&self, entity: &Node) -> Vec<Watch> {
        let Ok(uid) = EntityUid::from_json(entity.clone()) else { return Vec::new() };
        if uid.type_name().basename() != "Group" {
            return Vec::from_iter(watch(&uid));
        }
        let mut members: Vec<_> = self.entities.iter().map(|entity| entity.uid()).collect();
        members.retain(|member| self.entities.is_ancestor_of(&uid, member));
        members.sort();
        let watches: Vec<_> = members.iter().filter_map(watch).collect();
        // Nothing is in a misspelt group.
        if watches.is_empty() {
            vec![Watch::exact(Facet::Missing, &uid.to_string())]
        } else {
            watches
        }
    }
}

fn watch(entity: &EntityUid) -> Option<Watch> {
    let path: &[&str] = match entity.type_name().basename() {
        "Agent" => &["agent"],
        "Action" => &["type"],
        "Tool" => &["data", "tool"],
        "Model" => &["data", "model"],
        "Store" => &["data", "store"],
        _ => return None,
    };
    Watch::comparing(path, entity.id().unescaped(), false)
}

/// The type of the events whose resource has this type.
fn calls_on(entity_type: &Node) -> Vec<Watch> {
    let event_type = match entity_type.as_str() {
        Some("Tool") => "tool.call",
        Some("Model") => "llm.call",
        Some("Store") => "rag.retrieve",
        _ => return Vec::new(),
    };
    vec![Watch::exact(Facet::Type, event_type)]
}

/// The attributes that lead from `context` to this expression, or to what it tests with `has`.
fn path(node: &Node) -> Option<Vec<&str>> {
    if node["Var"] == "context" {
        return Some(Vec::new());
    }
    let access = node.get(".").or_else(|| node.get("has"))?;
    let mut parts = path(&access["left"])?;
    parts.extend(items(&access["attr"]).iter().chain([&access["attr"]]).filter_map(Node::as_str));
    Some(parts)
}
