//! `shadowplan plan`: the evaluation over a finite history.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;
use jiff::Timestamp;
use miette::miette;

use super::inputs::InputArgs;
use super::kafka_args::KafkaArgs;
use super::progress::Progress;
use super::{Exit, OutputError, print};
use crate::assess::{Snapshot, Verdict, assess};
use crate::files::Waves;
use crate::kafka;
use crate::period::{Period, now_ms};
use crate::policy::Change;
use crate::proof::Verifier;
use crate::report::{self, advice, json};
use crate::shadow::{Finding, Lineup, Plan, Wave};
use crate::text::Inert;
use crate::trail::Trail;

/// Show what each candidate would change, over recorded proofs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Files or folders of proofs, or - for standard input. With none, Kafka is read
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read a topic from this time, date or age, as in 2026-03-01T12:00:00Z, 2026-03-01 or 24h
    #[arg(long, value_name = "TIME", value_parser = time_ms, conflicts_with = "paths")]
    since: Option<i64>,
    /// Read a topic up to this time, date or age
    #[arg(long, value_name = "TIME", value_parser = time_ms, conflicts_with = "paths")]
    until: Option<i64>,
    /// How to write the plan
    #[arg(long, default_value = "text")]
    format: Format,
    /// Say whether each candidate may be enforced, and exit 0 (pass), 1 (fail) or 3 (inconclusive)
    #[arg(long)]
    assess: bool,
    /// Check no signature or hash chain, for trying a policy on proofs whose keys you lack
    #[arg(long)]
    unverified: bool,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

const EXAMPLES: &str = "\
Examples:
  shadowplan plan proofs/ --trust-roots roots.json --candidate egress-only.yaml
  shadowplan plan --config shadowplan.yaml --since 7d --assess --format markdown";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// For a comment on a pull request
    Markdown,
    /// Every figure, as one document
    Json,
    /// A line for each changed decision, written as it is found
    Jsonl,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let (inputs, config) = args.inputs.resolve()?;
    let trail = &mut Trail::default();
    let verifier = if args.unverified {
        Verifier::unverified(inputs.limits)
    } else {
        inputs.verifier(trail)?
    };
    let lineup = Arc::new(inputs.lineup(verifier, trail)?);
    if lineup.candidates().is_empty() && (args.assess || !inputs.candidates.is_empty()) {
        return Err(miette!(
            help = "name one with --candidate; in a folder, only .yaml, .yml and .json files count",
            "there is no candidate"
        ));
    }

    let times_ms = args.since.unwrap_or(0)..args.until.unwrap_or(i64::MAX);
    if times_ms.is_empty() {
        return Err(miette!(
            help = "an age counts back from now, so 7d is before 1d",
            "--since is not before --until"
        ));
    }
    if args.paths.is_empty() && args.kafka.topic.is_empty() && config.kafka.topics.0.is_empty() {
        return Err(miette!(
            help = "give files or folders, - for standard input, or --topic",
            "there are no proofs to read"
        ));
    }

    // A topic in the environment is meant for every command, and gives way to paths.
    let is_topic_a_flag =
        !args.kafka.topic.is_empty() && std::env::var_os("SHADOWPLAN_TOPIC").is_none();
    if !args.paths.is_empty() && is_topic_a_flag {
        return Err(miette!(
            help = "leave out one of the two",
            "a plan reads paths or --topic, not both"
        ));
    }

    let is_streamed = args.format == Format::Jsonl;
    if is_streamed && args.unverified {
        print(serde_json::json!({ "unverified": true, "warning": report::UNVERIFIED }))?;
    }
    let (mut plan, mut progress) = (Plan::new(&lineup), Progress::new());
    let bar = progress.bar.clone();
    let mut count = |wave: &Wave| -> miette::Result<()> {
        let findings = plan.add(wave, is_streamed);
        progress.add(wave.records().len());
        if is_streamed {
            progress.bar.suspend(|| write_findings(&lineup, findings)).map_err(OutputError)?;
        }
        Ok(())
    };
    let mut files_cut_short = 0;
    if args.paths.is_empty() {
        let (connection, topics) = args.kafka.connect(&config)?;
        kafka::read_between(&connection, &topics, times_ms, |wave, offsets_left| {
            bar.inc(wave.records().len() as u64);
            bar.set_length(bar.position() + offsets_left);
            count(wave)
        })?;
    } else {
        let mut waves = Waves::open(&args.paths, lineup.verifier.limits().max_bytes, bar)?;
        while let Some(wave) = waves.next()? {
            count(wave)?;
        }
        files_cut_short = waves.files_cut_short();
    }
    drop(progress);
    let mut snapshot = Snapshot::of_plan(Arc::clone(&lineup), plan.finish());
    snapshot.files_cut_short = files_cut_short;

    match args.format {
        Format::Text => print(report::plan(&snapshot, args.assess).text())?,
        Format::Markdown => print(report::plan(&snapshot, args.assess).markdown())?,
        Format::Json => print(json::plan(&snapshot))?,
        Format::Jsonl => log_conclusions(&snapshot, args.assess),
    }
    Ok(exit(&snapshot, args.assess))
}

/// A time with its offset, a date in UTC, or an age, in epoch milliseconds.
pub(super) fn time_ms(text: &str) -> Result<i64, &'static str> {
    let time = text.parse::<Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
    // An age would also take a bare 12:00, and for twelve hours.
    let age = || text.parse::<Period>().ok().filter(|_| !text.contains(':'));
    let time_ms = time.map(Timestamp::as_millisecond).ok().or_else(|| Some(now_ms() - age()?.ms()));
    // Kafka gives negative times other meanings.
    time_ms
        .map(|time_ms| time_ms.max(0))
        .ok_or("write it as in 2026-03-01T12:00:00Z, 2026-03-01 or 24h")
}

/// Writes changes to standard output, and logs rejected records.
fn write_findings(lineup: &Lineup, findings: Vec<Finding>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for finding in findings {
        match finding {
            Finding::Changed { change: Change::Errors, .. } => {}
            Finding::Changed { candidate, change, example } => {
                serde_json::to_writer(
                    &mut out,
                    &json::change(&lineup.all()[candidate], change, &example),
                )?;
                out.write_all(b"\n")?;
            }
            Finding::Rejected { place, rejection } => {
                tracing::warn!("{place} was rejected as {}", Inert(&rejection.to_string()));
            }
        }
    }
    out.flush()
}

/// Gives the reasons for the exit code, which lines of changes have no room for.
fn log_conclusions(snapshot: &Snapshot, with_assessments: bool) {
    for shortcoming in advice::shortcomings(snapshot) {
        tracing::warn!("the plan is incomplete: {shortcoming}");
    }
    for (candidate, standing) in snapshot.candidates().filter(|_| with_assessments) {
        let assessment = assess(snapshot, candidate, standing);
        for reason in assessment.reasons {
            tracing::info!(
                "{}: {}: {}",
                Inert(candidate.name()),
                assessment.verdict.name(),
                reason.text
            );
        }
    }
}

fn exit(snapshot: &Snapshot, with_assessments: bool) -> Exit {
    let any_is = |verdict| {
        snapshot
            .candidates()
            .any(|(it, standing)| assess(snapshot, it, standing).verdict == verdict)
    };
    match with_assessments {
        true if any_is(Verdict::Fail) => Exit::Finding,
        true if any_is(Verdict::Inconclusive) => Exit::NeedsPerson,
        false if !advice::shortcomings(snapshot).is_empty() => Exit::NeedsPerson,
        _ => Exit::Clean,
    }
}
