//! Rewrites a source so that `not` means to regorus what it means to OPA.
//!
//! OPA evaluates the operands of a negated expression first, so `not input.n > 5` fails where there
//! is no `input.n`. In regorus it holds. So that statement is given to regorus as
//! `[true | v := (input.n); not v > 5] != []`. This is still one statement, which needs no braces
//! and keeps its `with`, and it has as many lines as before.

use std::ops::Range;

use serde_json::Value as Node;

use super::syntax::{Module, descendants, variant};
use crate::policy::engine::items;

/// The text of `module`, rewritten.
pub(super) fn with_operands_first(module: &Module) -> String {
    let negations = descendants(&module.tree).filter_map(|node| {
        let operands = operands(&node.get("NotExpr")?["expr"]);
        let mut operands: Vec<_> = operands.into_iter().map(|it| module.extent(it)).collect();
        operands.sort_by_key(|bytes| bytes.start);
        (!operands.is_empty()).then(|| Negation { bytes: module.extent(node), operands })
    });
    let mut negations: Vec<_> = negations.collect();
    negations.sort_by_key(|it| it.bytes.start);
    let text = &module.source.text;
    Rewriter { text, negations }.rewritten(0..text.len())
}

/// The parts of a negated expression that OPA evaluates outside the `not`.
pub(super) fn operands(negated: &Node) -> Vec<&Node> {
    let mut found = match variant(negated) {
        Some(("BoolExpr" | "AssignExpr", it)) if it["op"] == "Eq" => {
            [computed(&it["lhs"]), computed(&it["rhs"])].concat()
        }
        Some(("Call", it)) => items(&it["params"]).iter().collect(),
        Some(("BoolExpr" | "ArithExpr" | "BinExpr", it)) => vec![&it["lhs"], &it["rhs"]],
        Some(("Membership", it)) => vec![&it["key"], &it["value"], &it["collection"]],
        _ => computed(negated),
    };
    found.retain(|operand| can_be_undefined(operand));
    found
}

/// All of a term, except that a reference is itself looked up inside the `not`.
fn computed(term: &Node) -> Vec<&Node> {
    match variant(term) {
        Some(("Var", _)) => Vec::new(),
        Some(("RefDot", it)) => computed(&it["refr"]),
        Some(("RefBrack", it)) => [computed(&it["refr"]), vec![&it["index"]]].concat(),
        _ => vec![term],
    }
}

fn can_be_undefined(term: &Node) -> bool {
    descendants(term).any(|it| ["Var", "ArithExpr"].iter().any(|kind| it.get(kind).is_some()))
}

/// Where a `not` and its operands stand in the text.
struct Negation {
    bytes: Range<usize>,
    operands: Vec<Range<usize>>,
}

struct Rewriter<'a> {
    text: &'a str,
    /// In the order of their starts. One can lie in a comprehension within another.
    negations: Vec<Negation>,
}

impl Rewriter<'_> {
    fn rewritten(&self, Range { mut start, end }: Range<usize>) -> String {
        let mut out = String::new();
        while let Some(negation) = self.first_in(start..end) {
            out += self.verbatim(start..negation.bytes.start);
            out += &self.replacement(negation);
            start = negation.bytes.end;
        }
        out + self.verbatim(start..end)
    }

    fn replacement(&self, Negation { bytes, operands }: &Negation) -> String {
        let (mut assignments, mut test, mut start) = (String::new(), String::new(), bytes.start);
        for operand in operands {
            let variable = format!("__operand_at_{}", operand.start);
            assignments += &format!("{variable} := ({}); ", self.rewritten(operand.clone()));
            test += self.verbatim(start..operand.start);
            test += &format!(" {variable}");
            start = operand.end;
        }
        format!("[true | {assignments}{test}{}] != []", self.verbatim(start..bytes.end))
    }

    fn first_in(&self, bytes: Range<usize>) -> Option<&Negation> {
        let next = self.negations.partition_point(|it| it.bytes.start < bytes.start);
        self.negations.get(next).filter(|it| it.bytes.start < bytes.end)
    }

    fn verbatim(&self, bytes: Range<usize>) -> &str {
        self.text.get(bytes).unwrap_or_default()
    }
}
