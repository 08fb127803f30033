//! Policies: the [`Probe`] trait, a module for each kind, and loading them from files. It knows
//! nothing of how two policies are compared, or of time windows.

mod all;
mod budget;
mod bundle;
mod capability;
#[cfg(any(feature = "rego", feature = "cedar"))]
mod engine;
mod file;
mod flow;
pub(crate) mod gates;
mod header;
mod intent;
mod load;
mod outline;
mod probe;
mod schema;
mod sheet;

use std::path::Path;

pub(crate) use file::files_in;
pub use intent::Change;
pub(crate) use intent::{Acceptable, Criteria, Expectation, Intent};
pub use outline::{Outline, Rule, RuleId, Term, TermId, TermKind};
pub use probe::{Judge, Memo, Probe};
pub(crate) use schema::schema;
pub use sheet::{Labels, Outcome, Ruling, Sheet};

use crate::digest::Digest;
use crate::document::LoadError;
use crate::pattern::Pattern;
use crate::trail::Trail;

/// A probe, with what its file says about it.
pub struct Policy {
    name: String,
    kind: &'static str,
    description: Option<String>,
    /// Runs of other agents are not judged.
    agents: Option<Vec<Pattern>>,
    pub(crate) intent: Intent,
    probe: Box<dyn Probe>,
}

impl Policy {
    /// Reads a policy from a YAML or JSON file.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        Self::load_noting(path, &mut Trail::default())
    }

    pub(crate) fn load_noting(path: &Path, trail: &mut Trail) -> Result<Self, LoadError> {
        load::load(path, trail, 0)
    }

    /// A policy of your own kind, for every agent and with the default limits.
    pub fn custom(name: &str, probe: impl Probe + 'static) -> Self {
        let (name, probe) = (name.to_owned(), Box::new(probe));
        Self {
            name,
            kind: "custom",
            description: None,
            agents: None,
            intent: Intent::default(),
            probe,
        }
    }

    /// The name that outputs show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The `kind` of the file.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The file's `description`.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// Changes whenever an outcome could, and not with a name, a comment or a limit.
    pub fn digest(&self) -> Digest {
        Digest::of(&(self.kind, &self.agents, self.outline().definition))
    }

    /// Changes whenever an assessment against the same baseline could, so with a limit too.
    pub(crate) fn version(&self) -> Digest {
        let caps: Vec<_> = self.intent.expected.iter().map(|entry| entry.max_share).collect();
        Digest::of(&(self.digest(), self.intent.digest(), caps, &self.intent.criteria))
    }

    /// Equal for two rules that deny the same points, whatever policies they stand in.
    pub(crate) fn rule_digest(&self, rule: &Rule) -> Digest {
        let definition = rule.definition.unwrap_or_else(|| self.digest());
        // Left as it is without `agents`, so that standing inside an `all` changes nothing.
        self.agents.as_ref().map_or(definition, |agents| Digest::of(&(agents, definition)))
    }
}

impl Probe for Policy {
    fn outline(&self) -> &Outline {
        self.probe.outline()
    }

    fn judge(&self) -> Judge<'_> {
        let mut judge = self.probe.judge();
        let Some(agents) = &self.agents else { return judge };
        let mut in_scope = Memo::default();
        Box::new(move |run, sheet| {
            if *in_scope.get(run.agent_symbol(), || Pattern::any(agents, run.agent())) {
                judge(run, sheet);
            }
        })
    }
}
