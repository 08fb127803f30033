//! The running service: its threads, and the state that they share.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::answers::Freshness;
use super::client::{Connection, KafkaError};
use super::duty::Duty;
use super::engine::Engine;
use super::history::Fetcher;
use super::logs::Logs;
use super::reader::Pace;
use super::settings::Settings;
use super::store::Store;
use super::survey::Surveyor;
use crate::assess::{Snapshot, Work};
use crate::state::{Codec, PartitionId, Terms, View};

pub(crate) struct Service {
    pub shared: Arc<Shared>,
    /// Resolves when the engine has stored its counts and left the group, or has failed.
    pub ended: oneshot::Receiver<Result<(), KafkaError>>,
}

/// The things that can go wrong independently. Each has at most one problem at a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    Broker,
    TakingOver,
    Group,
    Following,
    Reading,
    Backfilling,
    Storing,
    Findings,
    AlertState,
}

pub(crate) struct Shared {
    pub(super) topics: Vec<Arc<str>>,
    pub(super) terms: ArcSwap<Terms>,
    pub(super) view: Arc<View>,
    pub(super) surveyor: Surveyor,
    pub(super) duty: Duty,
    pub(super) work: Mutex<Work>,
    pub(super) connection: Connection,
    /// Connected when first needed.
    fetcher: Mutex<Option<Fetcher>>,
    pub(super) problems: Mutex<BTreeMap<Concern, String>>,
    pub(super) reload_error: Mutex<Option<String>>,
    pub(super) latest: Mutex<Option<(Freshness, Arc<Snapshot>)>>,
    state_topic: OnceLock<()>,
    pub(super) has_read_state: AtomicBool,
    is_stopping: AtomicBool,
}

impl Service {
    /// Starts the threads. Only a wrong setting fails here: a broker that is away is waited for.
    pub fn start(settings: &Settings, folder: &Path, terms: Terms) -> miette::Result<Self> {
        let connection = Connection::new(settings, folder)?;
        let mut topics: Vec<Arc<str>> =
            settings.topics.0.iter().map(|topic| topic.as_str().into()).collect();
        topics.sort();
        topics.dedup();
        let first =
            PartitionId { topic: topics.first().cloned().unwrap_or_default(), partition: 0 };
        let shared = Arc::new(Shared {
            topics,
            terms: ArcSwap::from_pointee(terms),
            view: Arc::default(),
            surveyor: Surveyor::default(),
            duty: Duty::new(first),
            work: Mutex::default(),
            connection: connection.clone(),
            fetcher: Mutex::default(),
            problems: Mutex::default(),
            reload_error: Mutex::default(),
            latest: Mutex::default(),
            state_topic: OnceLock::new(),
            has_read_state: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
        });
        let keys = settings
            .checkpoint_keys
            .iter()
            .map(|key| key.read(folder))
            .collect::<Result<Vec<_>, _>>()?;
        let store =
            Store::new(&connection, &settings.state_topic(), Codec::new(&settings.group, &keys));
        let store = (!settings.stateless).then(|| Arc::new(store));
        let mut engine = Engine::new(&shared, &connection, settings, store.as_ref())?;

        // A checkpoint can be a whole interval old when it is written, and another when it is read.
        let tolerance = 2 * settings.checkpoint_interval.duration() + Duration::from_secs(5);
        let (this, logs) = (Arc::clone(&shared), Logs::new(&connection)?);
        std::thread::spawn(move || {
            this.surveyor.run(&logs, &this.topics, tolerance, |survey| {
                this.note(Concern::Broker, survey.outcome.clone().and_then(Result::err));
                !this.is_stopping()
            });
        });
        if let Some(store) = store {
            let this = Arc::clone(&shared);
            std::thread::spawn(move || this.follow(&store));
        }
        let (end, ended) = oneshot::channel();
        // The result is sent before the engine is dropped, since closing a client has no deadline.
        std::thread::spawn(move || end.send(engine.run()).ok());
        Ok(Self { shared, ended })
    }
}

impl Shared {
    /// Counts under `terms` from now on, or keeps the last good ones and shows the error.
    pub fn reload(&self, terms: Result<Terms, String>) {
        let mut work = self.work.lock();
        *(if terms.is_ok() { &mut work.reloads } else { &mut work.reloads_failed }) += 1;
        *self.reload_error.lock() = terms.map(|terms| self.terms.store(Arc::new(terms))).err();
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    /// Sets or clears a concern's problem, and logs it if that is news.
    pub(super) fn note(&self, concern: Concern, problem: Option<impl Display>) {
        let (problem, mut problems) =
            (problem.map(|problem| problem.to_string()), self.problems.lock());
        match (problems.remove(&concern), &problem) {
            (old, Some(new)) if old.as_ref() != Some(new) => tracing::error!("{new}"),
            (Some(old), None) => tracing::info!("no longer so: {old}"),
            _ => {}
        }
        problems.extend(problem.map(|problem| (concern, problem)));
    }

    pub(super) fn clear(&self, concern: Concern) {
        self.note(concern, None::<&str>);
    }

    pub(super) fn state_topic_is_ready(&self) {
        self.state_topic.get_or_init(|| ());
    }

    pub(super) fn has_read_state(&self) {
        self.has_read_state.store(true, Ordering::Relaxed);
    }

    /// Keeps the view up with the other instances' checkpoints.
    fn follow(&self, store: &Store) {
        self.state_topic.wait();
        while !self.is_stopping() {
            let failure = self.follow_until_failure(store).err();
            self.note(
                Concern::Following,
                failure.map(|error| format!("cannot follow the state topic: {error}")),
            );
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn follow_until_failure(&self, store: &Store) -> Result<(), KafkaError> {
        let (logs, mut bookmark) = (Logs::new(&self.connection)?, store.bookmark(Pace::Following)?);
        let is_wanted = |key: &_| View::wants(&self.terms.load(), key);
        let mut stored = store.read_all(&logs, &mut bookmark, &self.view, is_wanted)?;
        drop(logs);
        self.clear(Concern::Following);
        while !self.is_stopping() {
            self.view.follow(stored, &self.terms.load());
            stored = store.read_on(&bookmark, &self.view, is_wanted)?;
        }
        Ok(())
    }

    pub(super) fn first_stamp_ms(&self, id: &PartitionId, start: i64) -> Option<i64> {
        let (_, (_, stamp_ms)) =
            self.with_fetcher(|fetcher| fetcher.first_from(id, start)).ok()??;
        stamp_ms
    }

    pub(super) fn with_fetcher<T>(
        &self,
        ask: impl FnOnce(&mut Fetcher) -> Result<T, KafkaError>,
    ) -> Result<T, KafkaError> {
        let mut slot = self.fetcher.lock();
        let fetcher = slot.take().map_or_else(|| Fetcher::new(&self.connection), Ok)?;
        ask(slot.insert(fetcher))
    }
}
