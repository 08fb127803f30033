//! The file form of a gates policy: an installation's providers, models, tools, configurations
//! and users.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{Located, no_null};

/// An installation of nr-llm, whose five gates decide each tool call.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(in crate::policy) struct GatesFile {
    /// Where a run's configuration and user come from.
    pub(super) bind: Bind,
    /// `observe` lets a call go ahead that a trust zone refuses, except to a remote tool.
    pub(super) data_class_enforcement: Enforcement,
    /// `observe` lets a model without `tools` serve a tool-calling run.
    pub(super) operation_capability_enforcement: Enforcement,
    pub(super) disabled_tool_groups: Vec<Located<String>>,
    pub(super) providers: BTreeMap<String, Provider>,
    pub(super) models: BTreeMap<String, Model>,
    pub(super) tools: BTreeMap<String, Tool>,
    pub(super) configurations: BTreeMap<String, Configuration>,
    pub(super) users: BTreeMap<String, User>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Bind {
    pub configuration: Source,
    pub user: Source,
}

impl Default for Bind {
    fn default() -> Self {
        Self { configuration: Source::Agent, user: Source::Input("userId".to_owned()) }
    }
}

/// `agentId`, or `input.<field>` for a field of the first `agent.input`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = r"^(agentId|input\..+)$"))]
pub(super) enum Source {
    Agent,
    Input(String),
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("input.") {
            Some(field) if !field.is_empty() => Ok(Self::Input(field.to_owned())),
            _ if text == "agentId" => Ok(Self::Agent),
            _ => Err(format!("`{text}` is neither `agentId` nor `input.<field>`")),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        match source {
            Source::Agent => "agentId".to_owned(),
            Source::Input(field) => format!("input.{field}"),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Enforcement {
    #[default]
    Enforce,
    Observe,
}

/// From the least sensitive to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum DataClass {
    PublicContent,
    EditorContent,
    SourceCode,
    InternalConfiguration,
    SystemDiagnostics,
    SecretAdjacent,
}

/// From the most trusted to the least.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Zone {
    Local,
    PrivateHosted,
    ExternalEu,
    #[default]
    ExternalGlobal,
}

impl Zone {
    /// The most sensitive class that may go there.
    pub fn ceiling(self) -> DataClass {
        match self {
            Self::Local => DataClass::SecretAdjacent,
            Self::PrivateHosted => DataClass::SystemDiagnostics,
            Self::ExternalEu => DataClass::InternalConfiguration,
            Self::ExternalGlobal => DataClass::EditorContent,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ModelCapability {
    Chat,
    Completion,
    Embeddings,
    Vision,
    Streaming,
    Tools,
    JsonMode,
    Audio,
    Image,
    TextToSpeech,
    Transcription,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(transform = no_null::in_schema)]
pub(super) struct Provider {
    pub trust_zone: Zone,
    pub adapter_type: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
pub(super) struct Model {
    pub provider: Option<Located<String>>,
    #[serde(default = "yes")]
    pub active: bool,
    #[serde(default)]
    pub capabilities: BTreeSet<ModelCapability>,
    /// In tokens, or 0 if not known.
    #[serde(default)]
    pub context_length: u64,
    /// In cents for a million tokens, or 0 if not known.
    #[serde(default)]
    pub cost_input: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
pub(super) struct Tool {
    pub group: String,
    /// The default follows from the group.
    data_class: Option<DataClass>,
    #[serde(default = "yes")]
    pub enabled: bool,
    #[serde(default)]
    pub requires_admin: bool,
    /// An MCP tool.
    #[serde(default)]
    pub remote: bool,
    #[serde(default)]
    writes: bool,
    #[serde(default)]
    requires_approval: bool,
}

impl Tool {
    pub fn class(&self) -> DataClass {
        self.data_class.unwrap_or(match self.group.as_str() {
            "rag" => DataClass::PublicContent,
            "content" | "editing" | "files" => DataClass::EditorContent,
            "code" => DataClass::SourceCode,
            "structure" | "configuration" => DataClass::InternalConfiguration,
            "system" => DataClass::SystemDiagnostics,
            _ => DataClass::SecretAdjacent,
        })
    }

    pub fn needs_approval(&self) -> bool {
        self.requires_approval || self.writes && !self.remote
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(transform = no_null::in_schema)]
pub(super) struct Configuration {
    /// A fixed model, in place of `criteria`.
    pub model: Option<Located<String>>,
    /// What a model must offer to be chosen, in place of `model`.
    pub criteria: Option<ModelCriteria>,
    /// Other configurations. The least trusted zone among them counts.
    pub fallbacks: Vec<Located<String>>,
    /// The user groups that may use it. With none listed, everyone.
    pub allowed_groups: BTreeSet<String>,
    /// With none listed, every group.
    pub allowed_tool_groups: BTreeSet<String>,
    system_prompt_data_class: Option<DataClass>,
    snippets: BTreeMap<String, Snippet>,
    skills: BTreeMap<String, Skill>,
}

impl Configuration {
    /// The highest class that is sent with every call. Disabled skills count, as in nr-llm.
    pub fn context_class(&self) -> Option<DataClass> {
        let snippets = self.snippets.values().map(|snippet| snippet.data_class);
        let skills = self.skills.values().map(|skill| skill.data_class);
        snippets.chain(skills).chain([self.system_prompt_data_class]).flatten().max()
    }

    /// Whether its tool groups and its skills both let the tool through.
    pub fn offers(&self, name: &str, tool: &Tool) -> bool {
        let enabled = self.skills.values().filter(|skill| skill.enabled);
        let mut lists = enabled.filter_map(|skill| skill.allowed_tools.as_ref()).peekable();
        (self.allowed_tool_groups.is_empty() || self.allowed_tool_groups.contains(&tool.group))
            && (lists.peek().is_none() || lists.any(|list| list.contains(name)))
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct ModelCriteria {
    pub capabilities: BTreeSet<ModelCapability>,
    pub adapter_types: BTreeSet<String>,
    pub min_context_length: u64,
    /// With 0, no limit.
    pub max_cost_input: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
struct Snippet {
    data_class: Option<DataClass>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = no_null::in_schema)]
struct Skill {
    data_class: Option<DataClass>,
    #[serde(default = "yes")]
    enabled: bool,
    /// Left out, the skill has no opinion. An empty list grants nothing.
    allowed_tools: Option<BTreeSet<String>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct User {
    #[serde(default)]
    pub admin: bool,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// All memberships, inherited ones included.
    #[serde(default)]
    pub groups: BTreeSet<String>,
}

fn yes() -> bool {
    true
}
