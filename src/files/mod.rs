//! Proofs from files, folders and standard input. It knows nothing of evaluation.
//!
//! Whatever cannot be read becomes a rejected record, so damaged input never passes for complete.

mod split;
mod walk;
mod waves;

pub(crate) use waves::Waves;

#[cfg(test)]
mod tests;
