//! Shows what enforcing a security policy would break, from the signed proofs of AI agent runs.
//!
//! A record passes through these stages, and each knows only the ones before it:
//!
//! 1. [`proof`] verifies it, and yields a run.
//! 2. [`policy`] gives each decision point of the run an outcome.

pub mod cli;
pub mod policy;
pub mod proof;

mod assess;
mod digest;
mod document;
mod files;
mod http;
mod kafka;
mod notify;
mod pattern;
mod period;
mod report;
mod secret;
mod shadow;
mod state;
mod text;
mod trail;

pub use digest::Digest;
pub use document::LoadError;
