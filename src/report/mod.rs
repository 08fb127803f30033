//! Snapshots as text and as JSON.

pub(crate) mod json;
