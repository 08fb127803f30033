//! The types of event that the format defines.

use super::names::Symbol;

/// An event's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventKind {
    /// `llm.call`
    LlmCall,
    /// `tool.call`
    ToolCall,
    /// `rag.retrieve`
    RagRetrieve,
    /// `policy.evaluated`
    PolicyEvaluated,
    /// `agent.input`
    AgentInput,
    /// `agent.output`
    AgentOutput,
    /// `custom`
    Custom,
    /// A type that the format does not define.
    Other(Symbol),
}

impl EventKind {
    const NAMES: [(Self, &str); 7] = [
        (Self::LlmCall, "llm.call"),
        (Self::ToolCall, "tool.call"),
        (Self::RagRetrieve, "rag.retrieve"),
        (Self::PolicyEvaluated, "policy.evaluated"),
        (Self::AgentInput, "agent.input"),
        (Self::AgentOutput, "agent.output"),
        (Self::Custom, "custom"),
    ];

    /// The kind that the format defines under `name`.
    #[inline]
    pub(crate) fn known(name: &[u8]) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| known.as_bytes() == name).map(|(kind, _)| *kind)
    }

    /// The name that the format gives this kind. Empty for [`Self::Other`].
    pub(super) fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }
}
