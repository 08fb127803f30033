//! Reads what a topic already holds, without joining a group: a range of time, or one record.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Message;

use super::client::{Connection, KafkaError, REQUEST_TIMEOUT};
use super::logs::Logs;
use super::reader::{Pace, ReadError, Reader, proof_in};
use crate::shadow::{Place, Wave};
use crate::state::{PartitionId, Start};

const POLL: Duration = Duration::from_millis(20);
/// How long reading may make no progress.
const PATIENCE: Duration = Duration::from_secs(30);

/// Hands `take` every record of `topics` whose Kafka timestamp lies in `times_ms`, in waves, each with
/// the offsets that are left. Records that arrive after the call began are left out.
pub(crate) fn read_between<E: From<KafkaError>>(
    connection: &Connection,
    topics: &[String],
    times_ms: Range<i64>,
    mut take: impl FnMut(&Wave, u64) -> Result<(), E>,
) -> Result<(), E> {
    let logs = Logs::new(connection)?;
    let mut left = BTreeMap::new();
    for topic in topics {
        // Timestamps need not rise with offsets, so every partition is read to its end.
        let bounds = logs.bounds(&Arc::from(topic.as_str()), Some(times_ms.start))?;
        left.extend(bounds.into_iter().map(|(id, bounds)| (id, bounds.window_start..bounds.end)));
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
        reader.fill(&mut wave, POLL, is_wanted).map_err(KafkaError::from)?;
        for (id, passed) in reader.passed() {
            if let Some(offsets) = left.get_mut(&id).filter(|offsets| passed > offsets.start) {
                (offsets.start, last_progress) = (passed.min(offsets.end), Instant::now());
            }
        }
        if last_progress.elapsed() > PATIENCE {
            return Err(reader.explain(None).into());
        }
        take(&wave, left.values().map(|offsets| offsets.end.abs_diff(offsets.start)).sum())?;
    }
}

/// Fetches single records by their place.
pub(crate) struct Fetcher {
    logs: Logs,
    reader: Reader,
}

/// A record's proof, and its Kafka timestamp.
pub(crate) type Fetched = (Vec<u8>, Option<i64>);

impl Fetcher {
    pub fn new(connection: &Connection) -> Result<Self, KafkaError> {
        Ok(Self { logs: Logs::new(connection)?, reader: Reader::new(connection, Pace::Single)? })
    }

    /// The record at `place`, or `None` if the log does not hold it.
    pub fn fetch(&mut self, place: &Place) -> Result<Option<Fetched>, KafkaError> {
        let Some((id, offset)) = PartitionId::of(place) else { return Ok(None) };
        Ok(self
            .first_from(&id, offset)?
            .filter(|(found, _)| *found == offset)
            .map(|(_, fetched)| fetched))
    }

    /// The first record at or after `offset`, with its own offset.
    pub(super) fn first_from(
        &mut self,
        id: &PartitionId,
        offset: i64,
    ) -> Result<Option<(i64, Fetched)>, KafkaError> {
        let bounds = self.logs.bounds(&id.topic, None)?;
        let Some(bounds) = bounds.get(id).filter(|it| (it.start..it.end).contains(&offset)) else {
            return Ok(None);
        };
        self.reader.steer([(id.clone(), Start { ticket: 0, offset })].into())?;
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let found = loop {
            match self.reader.next(POLL) {
                Ok(Some(it)) => {
                    break Ok(Some((
                        it.offset(),
                        (proof_in(&it).to_vec(), it.timestamp().to_millis()),
                    )));
                }
                Err(ReadError::OutOfRange) => break Ok(None),
                Err(error) => break Err(error.into()),
                Ok(None) if self.reader.passed().get(id) >= Some(&bounds.end) => break Ok(None),
                Ok(None) if Instant::now() > deadline => break Err(self.reader.explain(None)),
                Ok(None) => {}
            }
        };
        self.reader.steer(BTreeMap::new())?;
        found
    }
}
