//! What the figures mean: whether a candidate may be enforced, and which alerts are firing. It
//! knows nothing of how either reaches people.

mod snapshot;
mod source;

pub(crate) use snapshot::{Backfill, PartitionState, PartitionStatus, Snapshot, Standing, Stream};
pub(crate) use source::{AlertDuty, Source, Work};
