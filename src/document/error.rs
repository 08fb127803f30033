//! The error of a file that cannot be used, in a form that is safe to show in a terminal.

use std::fmt::Display;
use std::iter::repeat_n;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use miette::{Diagnostic, NamedSource, SourceSpan};

use crate::text::{Inert, drives_terminal};

/// A file that cannot be used as it is.
#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
#[error("{message}")]
pub struct LoadError {
    /// Starts with the file and, where known, the line.
    message: String,
    #[source_code]
    source_code: Option<Arc<NamedSource<String>>>,
    #[label("here")]
    span: Option<SourceSpan>,
    #[help]
    help: Option<String>,
}

impl LoadError {
    /// An error about a file as a whole.
    pub fn new(path: &Path, message: impl Display) -> Self {
        let message = Inert(&format!("{}: {message}", path.display())).to_string();
        Self { message, source_code: None, span: None, help: None }
    }

    /// Adds a way to fix it.
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(Inert(&help.to_string()).to_string()), ..self }
    }

    /// Adds a way to fix it, if one is known.
    pub(crate) fn maybe_help(self, help: Option<impl Display>) -> Self {
        help.into_iter().fold(self, Self::help)
    }

    /// Adds an excerpt of a file's `text`, in which `bytes` are marked.
    pub(super) fn quoting(self, path: &Path, text: &str, bytes: Range<usize>) -> Self {
        // One byte for one, so that the span still fits.
        let inert = text.chars().flat_map(|it| match it {
            _ if drives_terminal(it) && !it.is_ascii_whitespace() => repeat_n('?', it.len_utf8()),
            _ => repeat_n(it, 1),
        });
        let name = Inert(&path.to_string_lossy()).to_string();
        let source = NamedSource::new(name, inert.collect());
        Self { source_code: Some(Arc::new(source)), span: Some(bytes.into()), ..self }
    }

    /// The message and the way to fix it on one line, for a log or an API.
    pub fn one_line(&self) -> String {
        match &self.help {
            Some(help) => format!("{} ({help})", self.message),
            None => self.message.clone(),
        }
    }
}
