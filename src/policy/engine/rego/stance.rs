//! Which way a part of a rule bears on the outcome. A misspelling keeps its part from holding, so
//! one in a part that can deny lets calls through unnoticed.

use serde_json::Value as Node;

use super::negation::operands;
use super::syntax::{Definition, call, variant};
use crate::policy::engine::items;

/// What comes of a part's holding.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Effect {
    Allows,
    Denies,
    Either,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stance {
    effect: Effect,
    /// The part's value is computed with. A field that is absent still fails the statement, but a
    /// rule or a comprehension just has another value.
    is_operand: bool,
    /// The part lies in one of several branches, each of which can deny without the others.
    pub has_rivals: bool,
}

impl Stance {
    pub fn new(effect: Effect) -> Self {
        Self { effect, is_operand: false, has_rivals: false }
    }

    pub fn can_deny(self) -> bool {
        self.effect != Effect::Allows
    }

    pub fn either(self) -> Self {
        Self { effect: Effect::Either, ..self }
    }

    pub fn opposite(self) -> Self {
        let effect = match self.effect {
            Effect::Allows => Effect::Denies,
            Effect::Denies => Effect::Allows,
            Effect::Either => Effect::Either,
        };
        Self { effect, ..self }
    }

    /// For a rule or a comprehension that is used here.
    pub fn inside(self) -> Self {
        Self { is_operand: false, ..if self.is_operand { self.either() } else { self } }
    }

    /// For the definitions of one rule. Unless its default is `false`, failing gives it a value.
    pub fn of_rule(self, definitions: &[Definition]) -> Self {
        let mut defaults = definitions.iter().filter(|it| it.is_default);
        if defaults.all(|it| it.value()["Bool"]["value"] == false) { self } else { self.either() }
    }

    /// For one of `count` bodies, of which any may hold.
    pub fn among_bodies(self, count: usize) -> Self {
        Self { has_rivals: self.has_rivals || count > 1 && self.can_deny(), ..self }
    }

    /// For the bodies of a rule, given this stance for its value.
    pub fn of_bodies(self, rule: Definition) -> Self {
        let value = rule.value();
        match value["Bool"]["value"].as_bool() {
            _ if rule.has_else() => self.either(),
            _ if value.is_null() || rule.is_set() => self,
            Some(true) => self,
            Some(false) => self.opposite(),
            None => self.either(),
        }
    }

    /// For what a node of the syntax tree holds under `key`.
    pub fn under(self, key: &str, child: &Node) -> Self {
        match key {
            // A missing operand fails the statement, with or without the `not`.
            "NotExpr" if !operands(&child["expr"]).is_empty() => self.either(),
            "NotExpr" => self.opposite(),
            "lhs" | "rhs" | "params" | "domain" | "items" | "fields" | "with_mods" => {
                Self { is_operand: true, ..self }
            }
            "query" => self.inside(),
            // Where a body allows, the failing of any one statement denies.
            "stmts" => self.opposite().among_bodies(items(child).len()).opposite(),
            _ => self,
        }
    }
}

/// The collection in `count(collection) > 0`, which holds when any member's body does.
pub(super) fn asked_for_any(node: &Node) -> Option<&Node> {
    let ("BoolExpr", test) = variant(node)? else { return None };
    let bound = test["rhs"]["Number"]["value"].as_u64()?;
    let is_lower_bound =
        test["op"] == "Gt" || test["op"] == "Ge" || test["op"] == "Ne" && bound == 0;
    let (name, arguments) = call(&test["lhs"])?;
    arguments.first().filter(|_| name == "count" && is_lower_bound)
}
