//! The partitions that this instance owns: taking them over, choosing what to read next, and saying
//! what to store.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::PartitionId;
use super::checkpoint::{Checkpoint, Entry, Key, Stored};
use super::ledger::{Ledger, LogId, Progress, Terms};
use super::ranges;
use super::recent::{Recent, Segment};
use super::view::{Books, View};
use crate::digest::Digest;
use crate::period::Period;
use crate::shadow::Tally;

/// Each backfill has a memory of recent runs of its own, so only a few run at once.
const BACKFILLS_AT_ONCE: usize = 4;

/// What the broker says of a partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub log: LogId,
    pub start: i64,
    /// The first offset that the longest window could hold.
    pub window_start: i64,
    pub end: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Reads each record as it arrives.
    Live,
    /// Fills the gaps that any ledger has behind that.
    Backfill,
}

/// Where a reader is to start. It carries on from there for as long as the `ticket` stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Start {
    pub ticket: u64,
    pub offset: i64,
}

pub(crate) struct Holder {
    pub(super) view: Arc<View>,
    pub(super) partitions: BTreeMap<PartitionId, Owned>,
    tickets: u64,
}

pub(super) struct Owned {
    pub live: Cursor,
    pub backfill: Option<Cursor>,
    /// The lowest offset that is worth reading: no ledger starts earlier, or the log does not.
    bottom: i64,
    /// What the live cursor's memory was built under.
    lineage: Digest,
    /// A record differed from the anchor, so nothing is counted until the next takeover.
    pub is_truncated: bool,
    pub unstored_ledgers: BTreeSet<Digest>,
    /// The offset from which the memory of recent runs is not stored yet.
    unstored_runs: i64,
}

pub(super) struct Cursor {
    pub start: Start,
    /// Its end is the next offset that this cursor needs.
    pub recent: Recent,
    /// Earlier offsets are read only to fill the memory.
    pub counts_from: i64,
}

/// What a takeover found wrong with the log, in offsets.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Damage {
    /// Counted before, and no longer in the log.
    pub voided: Option<u64>,
    /// Removed by retention before some policy counted them.
    pub expired: u64,
}

impl Holder {
    pub fn new(view: Arc<View>) -> Self {
        Self { view, partitions: BTreeMap::new(), tickets: 0 }
    }

    /// Stops taking in others' checkpoints of a partition. Bounds that are asked for after this are
    /// then newer than anything counted, so an end that is too low is a sure sign of truncation.
    pub fn claim(&self, id: &PartitionId) {
        self.view.edit(id, |books| books.is_owned = true);
    }

    /// Brings a claimed partition in line with the state topic, the log and the terms. Call it on gaining
    /// the partition, and again when the terms change or a reader finds its offset out of range.
    ///
    /// `first_stamp_ms` looks up the timestamp of the log's first record, which dates a loss.
    pub fn take_over(
        &mut self,
        id: &PartitionId,
        stored: Stored,
        bounds: Bounds,
        terms: &Terms,
        now_ms: i64,
        first_stamp_ms: impl FnOnce() -> Option<i64>,
    ) -> Damage {
        let before = self.partitions.remove(id);
        let is_truncated = before.as_ref().is_some_and(|owned| owned.is_truncated);
        let (mut damage, mut segments) = (Damage::default(), Vec::new());
        let (lineages, progress, wanted, bottom) = self.view.edit(id, |books| {
            for (key, entry) in stored {
                match entry {
                    Ok(Some(Entry::Runs(segment))) => {
                        books.unreadable.remove(&key);
                        segments.push(segment);
                    }
                    other => books.offer(key, other, terms),
                }
            }
            damage.voided = books.reset_if_replaced(bounds, is_truncated, terms, now_ms);
            let progress = books.progress_from(bounds);
            let bottom =
                books.ledgers.values().filter(|it| it.holds_under(terms)).map(|it| it.floor).min();
            let bottom = bottom
                .unwrap_or(i64::MAX)
                .min(bounds.window_start)
                .min(progress.reached)
                .max(bounds.start);
            let wanted = (progress.reached - terms.horizon).max(bottom)..progress.reached;
            let lineages = books.usable_lineages(&progress, &wanted, terms);
            books.open_ledgers(id, bounds.window_start.min(progress.reached), terms);
            (lineages, progress, wanted, bottom)
        });

        let has_loss = |books: &Books| {
            books.ledgers.values().any(|it| it.gaps(0..bounds.start).next().is_some())
        };
        if self.view.books.get(id).is_some_and(|books| has_loss(&books)) {
            let cell = terms.windows.cell(first_stamp_ms().unwrap_or(now_ms).min(now_ms), now_ms);
            damage.expired =
                self.view.edit(id, |books| books.write_off(bounds.start, cell, terms, now_ms));
        }

        let lineage = progress.lineage(&terms.basis);
        let (recent, unstored_runs) = match before.filter(|owned| lineages.contains(&owned.lineage))
        {
            Some(owned)
                if owned.live.recent.end() >= wanted.start
                    && owned.live.counts_from <= wanted.end =>
            {
                (owned.live.recent, if owned.lineage == lineage { owned.unstored_runs } else { 0 })
            }
            _ => restore_recent(&segments, &lineages, lineage, wanted, terms),
        };
        // Reading the anchor again shows whether the log still holds what was counted.
        let anchor =
            progress.anchor.map(|anchor| anchor.offset).filter(|offset| *offset >= bounds.start);
        let mut live = self.cursor(recent, progress.reached);
        live.recent.skip_to(bounds.start);
        live.start.offset = live.recent.end().min(anchor.unwrap_or(i64::MAX));
        let unstored_ledgers =
            terms.lineup.all().iter().map(|candidate| candidate.fingerprint).collect();
        let owned = Owned {
            live,
            backfill: None,
            bottom,
            lineage,
            is_truncated: false,
            unstored_ledgers,
            unstored_runs,
        };
        self.partitions.insert(id.clone(), owned);
        damage
    }

    fn cursor(&mut self, recent: Recent, counts_from: i64) -> Cursor {
        self.tickets += 1;
        Cursor { start: Start { ticket: self.tickets, offset: recent.end() }, recent, counts_from }
    }

    /// Gives a partition up. Its ledgers stay in the view until its next owner's replace them.
    pub fn release(&mut self, id: &PartitionId) {
        self.partitions.remove(id);
        self.view.edit(id, |books| books.is_owned = false);
    }

    pub fn owned(&self) -> impl Iterator<Item = &PartitionId> {
        self.partitions.keys()
    }

    /// The partitions that need [`Self::take_over`] again, given each topic's present id.
    pub fn replaced(&self, log_of: impl Fn(&PartitionId) -> Option<LogId>) -> Vec<PartitionId> {
        let is_replaced = |(id, owned): &(&PartitionId, &Owned)| {
            let known = self.progress(id).map(|progress| progress.log);
            owned.is_truncated || log_of(id).is_some_and(|log| known != Some(log))
        };
        self.partitions.iter().filter(is_replaced).map(|(id, _)| id.clone()).collect()
    }

    pub(super) fn progress(&self, id: &PartitionId) -> Option<Progress> {
        self.view.books.get(id)?.progress
    }

    /// What a lane's reader should be reading now.
    pub fn starts(&mut self, lane: Lane, terms: &Terms) -> BTreeMap<PartitionId, Start> {
        if lane == Lane::Backfill {
            self.plan_backfills(terms);
        }
        let start = |owned: &mut Owned| owned.cursor(lane).map(|cursor| cursor.start);
        self.partitions
            .iter_mut()
            .filter_map(|(id, owned)| Some((id.clone(), start(owned)?)))
            .collect()
    }

    fn plan_backfills(&mut self, terms: &Terms) {
        let active: Vec<Digest> = terms.active().map(|(_, fingerprint)| fingerprint).collect();
        let mut waiting = Vec::new();
        for (id, owned) in &mut self.partitions {
            let first_gap = self.view.books.get(id).and_then(|books| {
                let reached = books.progress?.reached;
                let ledgers =
                    active.iter().filter_map(|fingerprint| books.ledgers.get(fingerprint));
                ledgers.filter_map(|ledger| Some(ledger.gaps(0..reached).next()?.start)).min()
            });
            let is_on_its_way = |cursor: &Cursor| {
                let next = cursor.recent.end();
                first_gap.is_some_and(|gap| {
                    (next.max(cursor.counts_from)..=next + terms.horizon).contains(&gap)
                })
            };
            owned.backfill = owned.backfill.take().filter(is_on_its_way);
            if let (None, Some(gap)) = (&owned.backfill, first_gap) {
                waiting.push((id.clone(), (gap - terms.horizon).max(owned.bottom).min(gap), gap));
            }
        }
        let running = self.partitions.values().filter(|owned| owned.backfill.is_some()).count();
        for (id, origin, gap) in waiting.into_iter().take(BACKFILLS_AT_ONCE.saturating_sub(running))
        {
            let cursor = self.cursor(Recent::new(terms.horizon, origin), gap);
            self.partitions.entry(id).and_modify(|owned| owned.backfill = Some(cursor));
        }
    }

    /// What a partition has not stored yet, and the offset that the group may then commit.
    pub fn unstored(
        &mut self,
        id: &PartitionId,
        terms: &Terms,
        now_ms: i64,
    ) -> Option<(Writes, i64)> {
        let (owned, books) = (self.partitions.get_mut(id)?, self.view.books.get(id)?);
        let progress = books.progress?;
        let runs = owned.live.recent.segments(owned.unstored_runs, owned.lineage);
        let mut writes: Writes = runs
            .map(|(number, segment)| (Key::Runs(id.clone(), number), Some(Entry::Runs(segment))))
            .collect();
        owned.unstored_runs = owned.live.recent.end();

        for fingerprint in std::mem::take(&mut owned.unstored_ledgers) {
            let ledger = books.ledgers.get(&fingerprint).cloned();
            let entry =
                ledger.map(|ledger| Entry::Counts(Box::new(Checkpoint { progress, ledger })));
            writes.extend(entry.map(|entry| (Key::Counts(id.clone(), fingerprint), Some(entry))));
        }
        // Whoever has a fingerprint loaded rewrites it from time to time.
        let abandoned_ms = now_ms - terms.windows.longest().ms().max(2 * Self::REWRITE.ms());
        let abandoned = books
            .stored_ms
            .iter()
            .filter(|(it, stored_ms)| **stored_ms < abandoned_ms && !terms.has(**it));
        writes.extend(
            abandoned.map(|(fingerprint, _)| (Key::Counts(id.clone(), *fingerprint), None)),
        );
        writes.retain(|(key, _)| !books.unreadable.contains_key(key));
        (!writes.is_empty()).then_some((writes, progress.reached))
    }

    /// How often to call [`Self::store_again`]. Rewriting repairs what a former owner overwrote.
    pub const REWRITE: Period = Period::minutes(15);

    /// Treats a partition's ledgers as not stored, and with `with_runs` its memory of runs too.
    pub fn store_again(&mut self, id: &PartitionId, terms: &Terms, with_runs: bool) {
        let Some(owned) = self.partitions.get_mut(id) else { return };
        owned
            .unstored_ledgers
            .extend(terms.lineup.all().iter().map(|candidate| candidate.fingerprint));
        if with_runs {
            owned.unstored_runs = 0;
        }
    }
}

/// Records for the state topic. One with no entry deletes its key.
pub(crate) type Writes = Vec<(Key, Option<Entry>)>;

impl Owned {
    pub fn cursor(&mut self, lane: Lane) -> Option<&mut Cursor> {
        match lane {
            _ if self.is_truncated => None,
            Lane::Live => Some(&mut self.live),
            Lane::Backfill => self.backfill.as_mut(),
        }
    }
}

/// The memory from stored segments, and the offset from which it needs storing again.
fn restore_recent(
    segments: &[Segment],
    usable: &BTreeSet<Digest>,
    current: Digest,
    wanted: Range<i64>,
    terms: &Terms,
) -> (Recent, i64) {
    let segments = segments.iter().filter(|segment| usable.contains(&segment.lineage));
    let is_current = segments.clone().all(|segment| segment.lineage == current);
    let recent = Recent::restored(terms.horizon, wanted, segments);
    let unstored = if is_current { recent.end() } else { 0 };
    (recent, unstored)
}

impl Books {
    /// Starts anew if the log no longer holds what was counted, and says how much that voids.
    fn reset_if_replaced(
        &mut self,
        bounds: Bounds,
        is_truncated: bool,
        terms: &Terms,
        now_ms: i64,
    ) -> Option<u64> {
        let old = self
            .progress
            .filter(|old| is_truncated || old.log != bounds.log || old.reached > bounds.end)?;
        self.progress = Some(Progress { resets: old.resets + 1, ..Progress::new(bounds) });
        // What is void may have held the very changes that would fail a candidate, so the windows
        // say that evidence is missing for as long as they would have held it.
        let last_ms = old.anchor.and_then(|anchor| anchor.stamp_ms).unwrap_or(now_ms).min(now_ms);
        let mut voided = 0;
        for ledger in self.ledgers.values_mut() {
            let lost = Tally::of_lost(ledger.covered.len());
            *ledger = Ledger::new(terms, bounds.window_start);
            ledger.rolling.add(&terms.windows, terms.windows.cell(last_ms, now_ms), now_ms, &lost);
            voided = voided.max(lost.evidence.lost);
        }
        Some(voided)
    }

    fn progress_from(&mut self, bounds: Bounds) -> Progress {
        let progress = self.progress.get_or_insert(Progress::new(bounds));
        progress.reached = progress.reached.max(bounds.start);
        *progress
    }

    /// A memory that was built under earlier keys still serves, if a ledger shows that the keys
    /// added since made no difference to any of its offsets.
    fn usable_lineages(
        &self,
        progress: &Progress,
        offsets: &Range<i64>,
        terms: &Terms,
    ) -> BTreeSet<Digest> {
        let vouches = |ledger: &&Ledger| {
            ledger.basis != terms.basis
                && ledger.holds_under(terms)
                && ledger.covered.gaps(offsets.clone()).next().is_none()
        };
        let earlier = self.ledgers.values().find(vouches).map(|ledger| &ledger.basis);
        earlier.into_iter().chain([&terms.basis]).map(|basis| progress.lineage(basis)).collect()
    }

    /// Gives each loaded fingerprint a ledger that holds under `terms`, unless its checkpoint
    /// cannot be read.
    fn open_ledgers(&mut self, id: &PartitionId, floor: i64, terms: &Terms) {
        self.ledgers
            .retain(|fingerprint, ledger| terms.has(*fingerprint) && ledger.holds_under(terms));
        for fingerprint in terms.lineup.all().iter().map(|candidate| candidate.fingerprint) {
            if !self.unreadable.contains_key(&Key::Counts(id.clone(), fingerprint)) {
                let ledger =
                    self.ledgers.entry(fingerprint).or_insert_with(|| Ledger::new(terms, floor));
                ledger.basis = Arc::clone(&terms.basis);
            }
        }
    }

    /// Counts the gaps before `start` as lost, and returns the most that any ledger lost.
    fn write_off(&mut self, start: i64, cell: Option<i64>, terms: &Terms, now_ms: i64) -> u64 {
        let write_off = |ledger: &mut Ledger| {
            let lost = ranges::count(ledger.gaps(0..start));
            ledger.covered.add(ledger.floor..start);
            ledger.rolling.add(&terms.windows, cell, now_ms, &Tally::of_lost(lost));
            lost
        };
        self.ledgers.values_mut().map(write_off).max().unwrap_or_default()
    }
}

impl Progress {
    fn new(bounds: Bounds) -> Self {
        Self {
            log: bounds.log,
            resets: 0,
            reached: bounds.window_start,
            anchor: None,
            duplicates_since_ms: None,
        }
    }
}
