//! What the figures mean: whether a candidate may be enforced, and which alerts are firing. It
//! knows nothing of how either reaches people.

mod alert;
mod assessment;
mod breaches;
mod conditions;
mod coverage;
mod drift;
mod gaps;
mod proportion;
mod reason;
mod snapshot;
mod source;
#[cfg(test)]
mod tests;

pub(crate) use alert::{Alert, AlertKind, defanged};
pub(crate) use assessment::{Assessment, Verdict, assess};
pub(crate) use breaches::excused;
pub(crate) use conditions::{Absence, absence, conditions};
pub(crate) use coverage::{Coverage, coverage};
pub(crate) use snapshot::{Backfill, PartitionState, PartitionStatus, Snapshot, Standing, Stream};
pub(crate) use source::{AlertDuty, Source, Work};
