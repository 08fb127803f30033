//! Starts the service's threads.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::answers::Answers;
use super::client::Connection;
use super::engine::Engine;
use super::error::KafkaError;
use super::follower;
use super::settings::Settings;
use super::shared::{Concern, Shared};
use super::store::Store;
use super::survey::LogWatcher;
use crate::assess::Source;
use crate::state::{Codec, Terms};

pub(crate) struct Service {
    pub shared: Arc<Shared>,
    pub source: Arc<dyn Source>,
    /// Resolves when the engine has stored its counts and left the group, or has failed.
    pub ended: oneshot::Receiver<Result<(), KafkaError>>,
}

impl Service {
    /// Starts the threads. Only a wrong setting fails here: a broker that is away is waited for.
    pub fn start(settings: &Settings, folder: &Path, terms: Terms) -> miette::Result<Self> {
        settings.check_topics()?;
        let connection = Connection::new(settings, folder)?;
        let shared = Arc::new(Shared::new(&connection, &settings.topics.0, terms));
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
        let (this, watcher) = (Arc::clone(&shared), LogWatcher::new(&connection, tolerance)?);
        std::thread::spawn(move || {
            this.surveyor.run(watcher, &this.topics, |survey| {
                this.note(Concern::Broker, survey.outcome.clone().and_then(Result::err));
                !this.is_stopping()
            });
        });
        if let Some(store) = store {
            let this = Arc::clone(&shared);
            std::thread::spawn(move || follower::run(&this, &store));
        }
        let (end, ended) = oneshot::channel();
        // The result is sent before the engine is dropped, since closing a client has no deadline.
        std::thread::spawn(move || end.send(engine.run()).ok());
        Ok(Self { source: Arc::new(Answers::new(&shared)), shared, ended })
    }
}
