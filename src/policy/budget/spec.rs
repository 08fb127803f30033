//! The file form of a budget: its limits and its prices.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::Located;

/// Limits for each run. The call that passes one is denied, and so is each later call that counts
/// toward it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::policy) struct BudgetFile {
    /// The tokens of all model calls together.
    pub(super) max_tokens: Option<Count>,
    pub(super) max_llm_calls: Option<Count>,
    /// One number for all tools, or a number for each subject pattern, such as `tool:send_*`.
    pub(super) max_tool_calls: Option<Located<ToolLimits>>,
    /// In the currency of `prices`.
    pub(super) max_cost: Option<Located<Amount>>,
    /// From a model's pattern to its prices. The first match wins.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Price>")]
    pub(super) prices: IndexMap<String, Price>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a whole number, or a map from subject patterns to whole numbers"
)]
pub(super) enum ToolLimits {
    All(Count),
    ByPattern(BTreeMap<String, Count>),
}

/// A whole number, which may be written as `1e3`.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "u64")]
pub(super) struct Count(pub u64);

impl TryFrom<serde_json::Value> for Count {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let whole = value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0);
        whole.map(|number| Self(number as u64)).ok_or("expected a whole number, without quotes")
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Price {
    pub input: Rate,
    pub output: Rate,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub(super) struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let is_valid = amount >= 0.0 && amount.is_finite();
        is_valid.then_some(Self(amount)).ok_or("an amount of money is a number from 0")
    }
}

impl Amount {
    /// Costs are added as whole numbers of these, so that 0.1 + 0.2 is within a limit of 0.3.
    pub fn in_trillionths(self) -> f64 {
        (self.0 * 1e12).round()
    }
}

/// The price of a million tokens, to six decimals.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Amount")]
pub(super) struct Rate(f64);

impl TryFrom<Amount> for Rate {
    type Error = &'static str;

    /// A finer price would be rounded, perhaps to nothing. It is most likely that of one token.
    fn try_from(Amount(price): Amount) -> Result<Self, Self::Error> {
        let is_exact = (price * 1e6).round() / 1e6 == price;
        is_exact.then_some(Self(price)).ok_or("a price is for a million tokens, to six decimals")
    }
}

impl Rate {
    /// The trillionths that `tokens` cost.
    pub fn for_tokens(self, tokens: f64) -> f64 {
        (self.0 * 1e6).round() * tokens
    }
}
