//! Proofs from files, folders and standard input. It knows nothing of evaluation.
//!
//! Whatever cannot be read becomes a rejected record, so damaged input never passes for complete.

mod cursor;
mod ledger;
mod split;
mod walk;
mod watch;
mod waves;

pub(crate) use cursor::{key, stand_in};
pub(crate) use walk::is_hidden;
pub(crate) use watch::{Outlet, Watch};
pub(crate) use waves::Waves;

#[cfg(test)]
mod tests;
