//! Finds the names that a Rego rule waits for, through the rules and the data that it uses.

use std::collections::HashSet;

use serde_json::Value as Node;

use super::comparison::{compared, holds_a_name, holds_fields};
use super::constants::values;
use super::names::{MAX_HOPS, Names, Reference, fixed};
use super::stance::{Effect, Stance, asked_for_any};
use super::syntax::{Definition, path};
use crate::policy::engine::items;
use crate::policy::engine::watch::{Facet, Mention, Watch, alternatives};

pub(super) fn mentions<'a>(
    names: &Names<'a>,
    definitions: &[Definition<'a>],
    effect: Effect,
) -> Vec<Mention> {
    let mut survey = Survey { names, mentions: Vec::new(), visited: HashSet::new(), hops: 0 };
    survey.visit_rule(definitions, Stance::new(effect));
    survey.mentions
}

/// One walk from a definition through the rules that it uses.
struct Survey<'s, 'a> {
    names: &'s Names<'a>,
    mentions: Vec<Mention>,
    visited: HashSet<(*const Node, Stance)>,
    hops: usize,
}

impl<'a> Survey<'_, 'a> {
    fn visit_rule(&mut self, definitions: &[Definition<'a>], stance: Stance) {
        let stance = stance.of_rule(definitions);
        let definitions = definitions.iter().filter(|it| !it.is_default);
        let bodies = definitions.clone().map(|it| it.bodies().len().max(1)).sum();
        for &within in definitions {
            if !self.visited.insert((within.node, stance)) {
                continue;
            }
            if self.hands_on_a_name(within) {
                self.mention(Vec::new(), stance.among_bodies(bodies));
            }
            self.visit(within, within.value(), stance.among_bodies(bodies));
            self.visit(
                within,
                &within.node["bodies"],
                stance.of_bodies(within).among_bodies(bodies),
            );
        }
    }

    /// Unlike an alias, such a rule is not followed to what its value is compared with.
    fn hands_on_a_name(&self, rule: Definition<'a>) -> bool {
        let value = self.names.in_input(rule, rule.value());
        value.is_some_and(|it| holds_a_name(&it) || holds_fields(&it))
            && !rule.is_set()
            && !rule.bodies().is_empty()
    }

    fn visit(&mut self, within: Definition<'a>, node: &'a Node, stance: Stance) {
        if let Some(collection) = asked_for_any(node) {
            return self.visit(within, collection, stance);
        }
        if let Some(reference) = self.names.resolve(within, node) {
            self.visit_reference(within, node, &reference, stance);
        }
        if path(node).is_some() {
            return;
        }
        if let Some(any_of) = compared(self.names, within, node) {
            let is_inequality = node["BoolExpr"]["op"] == "Ne";
            let stance = stance.inside();
            self.mention(any_of, if is_inequality { stance.opposite() } else { stance });
        }
        items(node).iter().for_each(|item| self.visit(within, item, stance));
        for (key, child) in node.as_object().into_iter().flatten() {
            self.visit(within, child, stance.under(key, child));
        }
    }

    fn visit_reference(
        &mut self,
        within: Definition<'a>,
        node: &'a Node,
        Reference { parts, aliases, has_default }: &Reference<'a>,
        stance: Stance,
    ) {
        // With a default, what is absent no longer fails the statement.
        let stance = if *has_default { stance.either() } else { stance };
        if let ["input", "data", field @ ..] = fixed(parts)
            && !field.is_empty()
        {
            self.mention(vec![Watch::exact(Facet::Field, &field.join("."))], stance);
        }
        // To Rego this is merely undefined, so the rule would silently never hold.
        if values(self.names, within, node).is_some_and(|it| it.is_empty()) {
            self.mention(vec![Watch::exact(Facet::Missing, &parts.join("."))], stance);
        }
        aliases.iter().for_each(|alias| self.follow(&[*alias], stance));
        self.follow(&self.names.behind(parts), stance.inside());
    }

    fn follow(&mut self, definitions: &[Definition<'a>], stance: Stance) {
        if self.hops == MAX_HOPS {
            return;
        }
        let first = self.mentions.len();
        self.hops += 1;
        self.visit_rule(definitions, stance);
        self.hops -= 1;
        if is_a_list(definitions) {
            let branches = self.mentions.split_off(first);
            self.mentions.extend(alternatives(branches));
        }
    }

    fn mention(&mut self, any_of: Vec<Watch>, stance: Stance) {
        self.mentions.push(Mention {
            any_of,
            can_deny: stance.can_deny(),
            has_rivals: stance.has_rivals,
        });
    }
}

/// Whether a helper only lists names, one test to a definition. A member of a set, or a body that
/// makes further tests, is a denial in its own right.
fn is_a_list(definitions: &[Definition]) -> bool {
    let is_one_test = |body: &Node| items(&body["query"]["stmts"]).len() == 1;
    let mut entries = definitions.iter().filter(|it| !it.is_default);
    entries.clone().count() > 1
        && entries.all(|it| !it.is_set() && it.bodies().iter().all(is_one_test))
}
