//! Compares candidates with the baseline, and counts the differences. It knows nothing of Kafka or
//! HTTP, and is told the time.
//!
//! Records arrive in a [`Wave`]. [`plan()`] counts a finite history and [`evaluate()`] a stream. Both
//! make a [`Tally`] for each policy of the [`Lineup`] by one path, and tallies combine only by
//! [`Merge`].

mod compare;
mod detail;
mod evaluate;
mod grid;
mod judged;
#[cfg(test)]
mod largest;
mod lineup;
mod merge;
mod plan;
mod relay;
mod rolling;
mod score;
mod settled;
mod sketch;
mod slice;
mod tally;
mod timeline;
mod traits;
mod wave;
mod windows;

pub(crate) use detail::{Breakdown, Example, Name, OTHER, Row};
pub(crate) use evaluate::{Counted, Filing, evaluate};
pub(crate) use lineup::{Candidate, Lineup};
pub(crate) use merge::Merge;
pub(crate) use plan::plan;
pub(crate) use relay::in_order;
pub(crate) use rolling::{Figures, Rolling};
pub(crate) use score::Finding;
pub(crate) use slice::Novelty;
pub(crate) use tally::{Counts, Evidence, Pair, Tally};
pub(crate) use timeline::{Side, Step, Timeline};
pub(crate) use wave::{Place, Record, Wave};
pub(crate) use windows::Windows;
