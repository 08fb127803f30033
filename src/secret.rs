//! Passwords, tokens and secret addresses: where they come from, and keeping them out of output.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Document, LoadError};

/// Where a secret is kept: `{file: PATH}` or `{env: VARIABLE}`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum SecretSource {
    /// A file that holds only the secret. White space around it is ignored.
    File(PathBuf),
    /// An environment variable.
    Env(String),
}

impl SecretSource {
    /// Reads the secret. A relative path starts at `folder`.
    pub fn read(&self, folder: &Path) -> Result<Secret, LoadError> {
        let (origin, text) = match self {
            Self::File(path) => (folder.join(path), Document::read(&folder.join(path))?.text),
            Self::Env(name) => (format!("${name}").into(), std::env::var(name).unwrap_or_default()),
        };
        match text.trim() {
            "" => Err(LoadError::new(&origin, "should hold a secret, but is empty or not set")),
            secret => Ok(Secret(secret.to_owned())),
        }
    }
}

/// Text that no log or error may show.
#[derive(Clone)]
pub(crate) struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("(secret)")
    }
}
