//! What the figures mean: whether a candidate may be enforced, and which alerts are firing. It
//! knows nothing of how either reaches people.

mod assessment;
mod breaches;
mod coverage;
mod gaps;
mod proportion;
mod snapshot;
mod source;

pub(crate) use assessment::{Assessment, Verdict, assess};
pub(crate) use breaches::excused;
pub(crate) use coverage::{Coverage, coverage};
pub(crate) use snapshot::{Backfill, PartitionState, PartitionStatus, Snapshot, Standing, Stream};
pub(crate) use source::{AlertDuty, Source, Work};
