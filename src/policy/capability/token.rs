//! The file form of a capability policy, and of ElsiumAI's `elsium-cap/v1` token.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::document::Located;

/// Would the scope of this capability token have been enough?
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::policy) struct CapabilityFile {
    pub(super) token: Option<Token>,
    /// A token as ElsiumAI's issuer wrote it, in place of `token`.
    pub(super) token_file: Option<Located<PathBuf>>,
    /// The classes of data that every tool call presents.
    #[serde(default)]
    pub(super) data_classes: Vec<String>,
}

/// Read so that a real token loads, and never judged.
type Unjudged = Option<serde_json::Value>;

/// `Some(None)` is an explicit null, which ElsiumAI does not take for an absent limit.
type Limit = Option<Option<f64>>;

fn written<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Limit, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Token {
    pub capabilities: Vec<Located<Capability>>,
    #[serde(default)]
    pub data_classes: DataClasses,
    budget: Unjudged,
    validity: Unjudged,
    signature: Unjudged,
    subject: Unjudged,
    #[serde(rename = "version")]
    _version: Option<TokenVersion>,
    #[serde(rename = "tokenId")]
    _token_id: Unjudged,
    #[serde(rename = "issuer")]
    _issuer: Unjudged,
}

#[derive(Deserialize, JsonSchema)]
enum TokenVersion {
    #[serde(rename = "elsium-cap/v1")]
    V1,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub(super) enum Capability {
    Tool {
        /// The exact name. It is not a pattern.
        name: String,
        constraints: Unjudged,
    },
    Llm {
        provider: Option<String>,
        /// With none listed, every model.
        #[serde(default)]
        models: BTreeSet<String>,
        /// For one call.
        #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
        max_tokens: Limit,
        max_cost: Option<f64>,
    },
    Rag {
        /// With none listed, every store.
        #[serde(default)]
        stores: BTreeSet<String>,
        /// For one retrieval.
        #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
        max_results: Limit,
    },
    Mcp {
        #[serde(rename = "server")]
        _server: Unjudged,
        #[serde(rename = "tools")]
        _tools: Unjudged,
    },
    Workflow {
        #[serde(rename = "name")]
        _name: Unjudged,
    },
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct DataClasses {
    /// With none listed, every class that is not denied.
    allowed: Vec<String>,
    denied: Vec<String>,
}

impl DataClasses {
    pub fn refuses(&self, class: &String) -> bool {
        self.denied.contains(class) || !(self.allowed.is_empty() || self.allowed.contains(class))
    }
}

impl Token {
    /// The parts that are present, and that a live check would heed but a replay does not.
    pub fn unjudged(&self, presented: &[String]) -> Vec<String> {
        let DataClasses { allowed, denied } = &self.data_classes;
        let limits_classes = !allowed.is_empty() || !denied.is_empty();
        let own = [
            (self.signature.is_some(), "the token's signature"),
            (self.validity.is_some(), "the token's validity"),
            (self.subject.is_some(), "the token's subject (`agents` limits a policy to an agent)"),
            (self.budget.is_some(), "the token's budget (a `budget` policy limits a run)"),
            (
                limits_classes && presented.is_empty(),
                "the token's dataClasses, as the policy presents no `dataClasses`",
            ),
        ];
        let own = own.into_iter().filter_map(|(is_present, part)| is_present.then_some(part));
        let granted = self.capabilities.iter().filter_map(|capability| match capability.value {
            Capability::Tool { constraints: Some(_), .. } => Some("field constraints"),
            Capability::Llm { max_cost: Some(_), .. } => Some("maxCost"),
            Capability::Mcp { .. } => Some("mcp capabilities"),
            Capability::Workflow { .. } => Some("workflow capabilities"),
            _ => None,
        });
        own.chain(granted.collect::<BTreeSet<_>>()).map(String::from).collect()
    }
}
