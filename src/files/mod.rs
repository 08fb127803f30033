//! Proofs from files, folders and standard input. It knows nothing of evaluation.
//!
//! Whatever cannot be read becomes a rejected record, so damaged input never passes for complete.

mod cursor;
mod ledger;
mod outgoing;
mod split;
mod walk;
mod watch;
mod waves;

pub(crate) use outgoing::{key, stand_in};
pub(crate) use walk::is_hidden;
pub(crate) use watch::{Outlet, Watch};
pub(crate) use waves::Waves;

#[cfg(test)]
mod tests;
