//! Reads a range of time from what a topic already holds, without joining a group.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::Connection;
use super::error::KafkaError;
use super::fetcher::Fetcher;
use super::logs::Logs;
use super::reader::{Pace, ReadError, Reader};
use crate::shadow::{Place, Wave};
use crate::state::{PartitionId, Start};

const POLL: Duration = Duration::from_millis(20);
/// How long reading may make no progress.
const PATIENCE: Duration = Duration::from_secs(30);

/// The offsets that are yet to be read.
type Left = BTreeMap<PartitionId, Range<i64>>;

/// Hands `take` every record of `topics` whose Kafka timestamp lies in `times_ms`, in waves, each with
/// the offsets that are left. Records that arrive after the call began are left out, and a
/// transaction that is open then is waited for.
pub(crate) fn read_between<E: From<KafkaError>>(
    connection: &Connection,
    topics: &[String],
    times_ms: Range<i64>,
    mut take: impl FnMut(&Wave, u64) -> Result<(), E>,
) -> Result<(), E> {
    let (written, readable) = (Logs::written(connection)?, Logs::readable(connection)?);
    let topics: Vec<Arc<str>> = topics.iter().map(|topic| topic.as_str().into()).collect();
    let mut left = Left::new();
    for topic in &topics {
        // Timestamps need not rise with offsets, so every partition is read to its end.
        let bounds = written.bounds(topic, Some(times_ms.start))?;
        left.extend(bounds.into_iter().map(|(id, bounds)| (id, bounds.window_start..bounds.end)));
    }
    let open_transaction = |left: &Left| {
        let end = |id: &PartitionId| left.get(id).filter(|it| !it.is_empty()).map(|it| it.end);
        topics.iter().find_map(|topic| readable.open_transaction(topic, end).ok()?)
    };
    if let Some(obstacle) = open_transaction(&left) {
        tracing::info!("waiting: {obstacle}");
    }
    let mut reader = Reader::new(connection, Pace::History)?;
    let mut starts: BTreeMap<_, _> = left
        .iter()
        .map(|(id, offsets)| (id.clone(), Start { ticket: 0, offset: offsets.start }))
        .collect();
    let (mut wave, mut last_progress) = (Wave::default(), Instant::now());
    loop {
        left.retain(|_, offsets| !offsets.is_empty());
        if left.is_empty() {
            return Ok(());
        }
        starts.retain(|id, _| left.contains_key(id));
        reader.steer(starts.clone())?;

        wave.clear();
        let is_wanted = |place: &Place, stamp_ms: Option<i64>| {
            let is_due = PartitionId::of(place)
                .is_some_and(|(id, offset)| left.get(&id).is_some_and(|it| offset < it.end));
            is_due && stamp_ms.is_none_or(|stamp_ms| times_ms.contains(&stamp_ms))
        };
        if let Err(error) = reader.fill(&mut wave, POLL, is_wanted) {
            return Err(located(error, &reader, connection).into());
        }
        for (id, passed) in reader.passed() {
            if let Some(offsets) = left.get_mut(&id).filter(|offsets| passed > offsets.start) {
                (offsets.start, last_progress) = (passed.min(offsets.end), Instant::now());
            }
        }
        if last_progress.elapsed() > PATIENCE {
            return Err(open_transaction(&left).unwrap_or_else(|| reader.explain(None)).into());
        }
        take(&wave, left.values().map(|offsets| offsets.end.abs_diff(offsets.start)).sum())?;
    }
}

/// Adds the partition and the offset to an error about a corrupt batch.
fn located(error: ReadError, reader: &Reader, connection: &Connection) -> KafkaError {
    let locate = || {
        let mut fetcher = Fetcher::new(connection).ok()?;
        reader.positions().iter().find_map(|(id, at)| fetcher.corruption_at(id, at.offset))
    };
    matches!(error, ReadError::Corrupt(_)).then(locate).flatten().unwrap_or_else(|| error.into())
}
