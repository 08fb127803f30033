//! Results as text, Markdown and JSON.

pub(crate) mod advice;
pub(crate) mod json;
mod markdown;
mod page;
mod plan;
mod terminal;
mod verdict;

pub(crate) use plan::{UNVERIFIED, plan};
pub(crate) use verdict::Checked;
