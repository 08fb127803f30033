//! The file form of a capability policy, and of ElsiumAI's `elsium-cap/v1` token.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::document::{Located, no_null};
use crate::policy::Unjudged;
use crate::proof::canonical_text;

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
type Opaque = Option<Value>;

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
    budget: Opaque,
    validity: Opaque,
    signature: Opaque,
    subject: Opaque,
    #[serde(rename = "version")]
    _version: Option<TokenVersion>,
    #[serde(rename = "tokenId")]
    _token_id: Opaque,
    #[serde(rename = "issuer")]
    _issuer: Opaque,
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
        constraints: Opaque,
    },
    Llm {
        provider: Option<String>,
        /// With none listed, every model.
        #[serde(default, deserialize_with = "no_null::given")]
        models: BTreeSet<String>,
        /// For one call.
        #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
        max_tokens: Limit,
        max_cost: Option<f64>,
    },
    Rag {
        /// With none listed, every store.
        #[serde(default, deserialize_with = "no_null::given")]
        stores: BTreeSet<String>,
        /// For one retrieval.
        #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
        max_results: Limit,
    },
    Mcp {
        server: Opaque,
        tools: Opaque,
    },
    Workflow {
        name: Opaque,
    },
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct DataClasses {
    /// With none listed, every class that is not denied.
    #[serde(deserialize_with = "no_null::given")]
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
    pub fn unjudged(&self, presented: &[String]) -> Vec<Unjudged> {
        let remarks = [
            (&self.signature, "the token's signature"),
            (&self.validity, "the token's validity"),
            (&self.subject, "the token's subject (`agents` limits a policy to an agent)"),
        ];
        let remarks = remarks.into_iter().filter(|(value, _)| value.is_some());

        // By what they are, the canonical texts of their values.
        let mut restrictions = BTreeMap::<&str, BTreeSet<Vec<u8>>>::new();
        let mut add = |what, value: Value| {
            restrictions.entry(what).or_default().insert(canonical_text(&value));
        };
        let restricts = |value: &Opaque| value.as_ref().is_some_and(|value| *value != json!({}));
        if restricts(&self.budget) {
            add("the token's budget (a `budget` policy limits a run)", json!(self.budget));
        }
        let DataClasses { allowed, denied } = &self.data_classes;
        if presented.is_empty() && !(allowed.is_empty() && denied.is_empty()) {
            let what = "the token's dataClasses, as the policy presents no `dataClasses`";
            add(what, json!([allowed, denied].map(BTreeSet::from_iter)));
        }
        for capability in &self.capabilities {
            match &capability.value {
                Capability::Tool { name, constraints } if restricts(constraints) => {
                    add("field constraints", json!([name, constraints]));
                }
                Capability::Llm { provider, models, max_cost: Some(most), .. } => {
                    add("maxCost", json!([provider, models, most]));
                }
                Capability::Mcp { server, tools } => {
                    add("mcp capabilities", json!([server, tools]))
                }
                Capability::Workflow { name } => add("workflow capabilities", json!(name)),
                _ => {}
            }
        }
        let restrictions = restrictions.iter().map(|it| Unjudged::restriction(*it.0, &it));
        remarks.map(|(_, what)| Unjudged::remark(what)).chain(restrictions).collect()
    }
}
