//! Recorded proofs, from files or from a time range of a topic, for the commands that look back.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::ProgressBar;
use jiff::Timestamp;
use miette::miette;

use super::config::Config;
use super::inputs::InputArgs;
use super::kafka_args::KafkaArgs;
use crate::files::Waves;
use crate::kafka;
use crate::period::{Period, now_ms};
use crate::proof::Verifier;
use crate::shadow::{Lineup, Wave};
use crate::trail::Trail;

#[derive(clap::Args)]
pub(super) struct HistoryArgs {
    /// Files or folders of proofs, or - for standard input. With none, Kafka is read
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read a topic from this time, date or age, as in 2026-03-01T12:00:00Z, 2026-03-01 or 24h
    #[arg(long, value_name = "TIME", value_parser = time_ms, conflicts_with = "paths")]
    since: Option<i64>,
    /// Read a topic up to this time, date or age
    #[arg(long, value_name = "TIME", value_parser = time_ms, conflicts_with = "paths")]
    until: Option<i64>,
    /// Check no signature or hash chain, for trying a policy on proofs whose keys you lack
    #[arg(long)]
    unverified: bool,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

/// The policies, and where the proofs are.
pub(super) struct History {
    pub lineup: Arc<Lineup>,
    /// Whether any file or folder of candidates was given, even an empty one.
    pub names_candidates: bool,
    pub paths: Vec<PathBuf>,
    pub kafka: KafkaArgs,
    pub config: Config,
    times_ms: Range<i64>,
}

impl HistoryArgs {
    pub fn open(self) -> miette::Result<History> {
        let (inputs, config) = self.inputs.resolve()?;
        let trail = &mut Trail::default();
        let verifier = if self.unverified {
            Verifier::unverified(inputs.limits)
        } else {
            inputs.verifier(trail)?
        };
        let lineup = Arc::new(inputs.lineup(verifier, trail)?);

        let times_ms = self.since.unwrap_or(0)..self.until.unwrap_or(i64::MAX);
        if times_ms.is_empty() {
            return Err(miette!(
                help = "an age counts back from now, so 7d is before 1d",
                "--since is not before --until"
            ));
        }

        // A topic in the environment is meant for every command, and gives way to paths.
        let is_topic_a_flag =
            !self.kafka.topic.is_empty() && std::env::var_os("SHADOWPLAN_TOPIC").is_none();
        if !self.paths.is_empty() && is_topic_a_flag {
            return Err(miette!(
                help = "leave out one of the two",
                "proofs come from paths or --topic, not both"
            ));
        }

        let names_candidates = !inputs.candidates.is_empty();
        Ok(History {
            lineup,
            names_candidates,
            paths: self.paths,
            kafka: self.kafka,
            config,
            times_ms,
        })
    }
}

impl History {
    /// Hands every record to `take`, and returns how many files damage cut short.
    pub fn read(
        &self,
        bar: ProgressBar,
        mut take: impl FnMut(&Wave) -> miette::Result<()>,
    ) -> miette::Result<u64> {
        if !self.paths.is_empty() {
            let mut waves = Waves::open(&self.paths, self.lineup.verifier.limits().max_bytes, bar)?;
            while let Some(wave) = waves.next()? {
                take(wave)?;
            }
            return Ok(waves.files_cut_short());
        }
        if self.kafka.topic.is_empty() && self.config.kafka.topics.0.is_empty() {
            let help = "give files or folders, - for standard input, or --topic";
            return Err(miette!(help = help, "there are no proofs to read"));
        }
        let (connection, topics) = self.kafka.connect(&self.config)?;
        kafka::read_between(&connection, &topics, self.times_ms.clone(), |wave, offsets_left| {
            bar.inc(wave.records().len() as u64);
            bar.set_length(bar.position() + offsets_left);
            take(wave)
        })?;
        Ok(0)
    }
}

/// A time with its offset, a date in UTC, or an age, in epoch milliseconds.
fn time_ms(text: &str) -> Result<i64, &'static str> {
    let time = text.parse::<Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
    // An age would also take a bare 12:00, and for twelve hours.
    let age = || text.parse::<Period>().ok().filter(|_| !text.contains(':'));
    let time_ms = time.map(Timestamp::as_millisecond).ok().or_else(|| Some(now_ms() - age()?.ms()));
    // Kafka gives negative times other meanings.
    time_ms
        .map(|time_ms| time_ms.max(0))
        .ok_or("write it as in 2026-03-01T12:00:00Z, 2026-03-01 or 24h")
}
