//! Results as text, Markdown and JSON.

pub(crate) mod advice;
pub(crate) mod gates;
pub(crate) mod json;
pub(crate) mod links;
mod markdown;
mod page;
mod plan;
mod terminal;
pub(crate) mod timeline;
mod verdict;

pub(crate) use plan::{UNVERIFIED, plan, remainder, share};
pub(crate) use verdict::Checked;
