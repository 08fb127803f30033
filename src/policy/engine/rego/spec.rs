//! The file form of a Rego policy.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Node;

use crate::document::Located;

/// Rego that decides every model call, tool call and retrieval.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::policy) struct RegoFile {
    /// The `.rego` files.
    pub(super) files: Located<Vec<Located<PathBuf>>>,
    /// The rule to evaluate, such as `data.agents.deny`.
    pub(super) entrypoint: Located<String>,
    /// What the entry point's being true means. Needed unless it is named `allow` or `deny`.
    pub(super) meaning: Option<Meaning>,
    /// What happens at a point where the entry point has no value.
    #[serde(default)]
    pub(super) if_undefined: IfUndefined,
    /// What the sources read as `data`.
    pub(super) data: Option<serde_json::Map<String, Node>>,
    /// A JSON or YAML file, in place of `data`.
    pub(super) data_file: Option<Located<PathBuf>>,
    /// Reads the syntax from before OPA 1.0.
    #[serde(default)]
    pub(super) v0: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Meaning {
    /// `true` allows, and `false` denies.
    Allow,
    /// `true` or any message denies. `false` or no message allows.
    Deny,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum IfUndefined {
    Allow,
    Deny,
    #[default]
    Error,
}
