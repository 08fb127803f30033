//! Reads a gates file, and checks that the names in it refer to something.

use super::spec::GatesFile;
use crate::document::no_null::NoNull;
use crate::document::{BareScalars, Document, LoadError, Located};
use crate::policy::file::PolicyFile;
use crate::text::did_you_mean;

impl GatesFile {
    /// nr-llm takes a mistyped value for a default, which can be the looser choice. Here it
    /// makes the file invalid.
    pub(super) fn read(file: &PolicyFile) -> Result<Self, LoadError> {
        let spec: Self = file.body_with(BareScalars::KeepTheirType)?;
        file.body::<NoNull>()?;
        spec.check_references(&file.document)?;
        Ok(spec)
    }

    fn check_references(&self, document: &Document) -> Result<(), LoadError> {
        for provider in self.models.values().filter_map(|model| model.provider.as_ref()) {
            find(provider, "provider", self.providers.keys(), document)?;
        }
        for configuration in self.configurations.values() {
            let Some(model) = &configuration.model else { continue };
            if configuration.criteria.is_some() {
                return Err(document.error_at(model.at, "give `model` or `criteria`, not both"));
            }
            find(model, "model", self.models.keys(), document)?;
        }
        Ok(())
    }

    /// The names that refer to nothing, where nr-llm gives that a meaning.
    pub(super) fn warnings(&self, document: &Document) -> Vec<LoadError> {
        let groups = self.tools.values().map(|tool| &tool.group);
        let disabled = self.disabled_tool_groups.iter();
        let disabled =
            disabled.map(|name| find(name, "tool in the group", groups.clone(), document));
        let fallbacks = self.configurations.values().flat_map(|it| &it.fallbacks);
        let fallbacks = fallbacks
            .map(|name| find(name, "fallback configuration", self.configurations.keys(), document));
        disabled.chain(fallbacks).filter_map(Result::err).collect()
    }
}

/// Fails unless `name` is among `known`.
fn find<'a>(
    name: &Located<String>,
    what: &str,
    known: impl Iterator<Item = &'a String> + Clone,
    document: &Document,
) -> Result<(), LoadError> {
    if known.clone().any(|known| *known == name.value) {
        return Ok(());
    }
    let error = document.error_at(name.at, format!("there is no {what} `{}`", name.value));
    Err(error.maybe_help(did_you_mean(&name.value, known.map(String::as_str))))
}
