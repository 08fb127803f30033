//! Finds the names that a Rego rule waits for, through the rules and the data that it uses.

use std::collections::HashSet;

use serde_json::Value as Node;

use super::comparison::{compared, holds_a_name};
use super::constants::values;
use super::names::{MAX_HOPS, Names, Reference, fixed};
use super::syntax::{Definition, children, path};
use crate::policy::engine::watch::{Facet, Mention, Watch, alternatives};

pub(super) fn mentions<'a>(names: &Names<'a>, definition: Definition<'a>) -> Vec<Mention> {
    let mut survey = Survey { names, mentions: Vec::new(), visited: HashSet::new(), hops: 0 };
    survey.visit_definition(definition, false);
    survey.mentions
}

/// One walk from a definition through the rules that it uses.
struct Survey<'s, 'a> {
    names: &'s Names<'a>,
    mentions: Vec<Mention>,
    visited: HashSet<(*const Node, bool)>,
    hops: usize,
}

impl<'a> Survey<'_, 'a> {
    fn visit_definition(&mut self, within: Definition<'a>, is_negated: bool) {
        // Whoever uses the rule can compare that name with anything.
        let value = self.names.in_input(within, within.value());
        let is_alias = within.bodies().is_empty();
        if value.is_some_and(|it| holds_a_name(&it)) && within.head().0 != "Set" && !is_alias {
            self.mention(Vec::new(), is_negated);
        }
        for part in [within.value(), &within.node["bodies"]] {
            self.visit(within, part, is_negated);
        }
    }

    fn visit(&mut self, within: Definition<'a>, node: &'a Node, is_negated: bool) {
        let flips = node.get("NotExpr").is_some() || node["BoolExpr"]["op"] == "Ne";
        let is_negated = is_negated != flips;
        if let Some(reference) = self.names.resolve(within, node) {
            self.visit_reference(within, node, &reference, is_negated);
        }
        if path(node).is_none() {
            if let Some(any_of) = compared(self.names, within, node) {
                self.mention(any_of, is_negated);
            }
            children(node).for_each(|child| self.visit(within, child, is_negated));
        }
    }

    fn visit_reference(
        &mut self,
        within: Definition<'a>,
        node: &'a Node,
        Reference { parts, aliases }: &Reference<'a>,
        is_negated: bool,
    ) {
        if let ["input", "data", field @ ..] = fixed(parts)
            && !field.is_empty()
        {
            self.mention(vec![Watch::exact(Facet::Field, &field.join("."))], is_negated);
        }
        // To Rego this is merely undefined, so the rule would silently never hold.
        if values(self.names, within, node).is_some_and(|it| it.is_empty()) {
            self.mention(vec![Watch::exact(Facet::Missing, &parts.join("."))], is_negated);
        }
        aliases.iter().for_each(|alias| self.follow(vec![*alias], is_negated));
        self.follow(self.names.behind(parts), is_negated);
    }

    fn follow(&mut self, mut definitions: Vec<Definition<'a>>, is_negated: bool) {
        if self.hops == MAX_HOPS {
            return;
        }
        definitions.retain(|it| !it.is_default && self.visited.insert((it.node, is_negated)));
        let first = self.mentions.len();
        self.hops += 1;
        definitions.iter().for_each(|it| self.visit_definition(*it, is_negated));
        self.hops -= 1;
        if definitions.len() > 1 {
            let branches = self.mentions.split_off(first);
            self.mentions.extend(alternatives(branches));
        }
    }

    fn mention(&mut self, any_of: Vec<Watch>, is_negated: bool) {
        self.mentions.push(Mention { any_of, is_negated });
    }
}
