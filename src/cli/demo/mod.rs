//! `shadowplan demo`: the real service, on librdkafka's embedded broker and generated traffic.

mod table;
mod traffic;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use miette::IntoDiagnostic;
use serde_json::Value;

use super::config::Config;
use super::daemon::{self, Daemon, StopSignals};
use super::inputs::Inputs;
use super::kafka_args::KafkaArgs;
use super::{Exit, print};
use crate::assess::Source;
use crate::document::{Document, LoadError};
use crate::kafka::{Connection, EmbeddedBroker, Publisher};
use crate::period::Period;
use crate::proof::Signer;

const TOPIC: &str = "agent-proofs";
const PARTITIONS: i32 = 4;

/// The example configuration's policies.
const POLICIES: [(&str, &str); 4] = [
    ("baseline.yaml", include_str!("../../../config/baseline.yaml")),
    ("candidates/egress-only.yaml", include_str!("../../../config/candidates/egress-only.yaml")),
    ("candidates/every-tool.yaml", include_str!("../../../config/candidates/every-tool.yaml")),
    ("candidates/tidied-up.yaml", include_str!("../../../config/candidates/tidied-up.yaml")),
];

/// Try the whole service with no set-up, on an embedded broker and generated traffic
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shadowplan demo --duration 1m")]
pub(super) struct Args {
    /// Where to serve metrics, the API and the console
    #[arg(long, default_value = "127.0.0.1:9464", value_name = "IP:PORT")]
    listen: SocketAddr,
    /// Stop after this long, as in 30s. Without it, stop with Ctrl-C
    #[arg(long)]
    duration: Option<Period>,
    /// Keep the policies and trust roots in this folder. Files that are there already stay
    #[arg(long, value_name = "FOLDER")]
    files: Option<PathBuf>,
    /// Run no service, and only send the traffic to this broker
    #[arg(long, value_name = "HOST:PORT", requires = "files")]
    brokers: Option<String>,
    /// The topic for the traffic
    #[arg(long, default_value = TOPIC)]
    topic: String,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let scratch =
        tempfile::Builder::new().prefix("shadowplan-demo-").tempdir().into_diagnostic()?;
    let folder = args.files.as_deref().unwrap_or(scratch.path());
    // A new key each time: one that shipped with the program would let anyone sign.
    let signer = Signer::new(&format!("demo-{:08x}", rand::random::<u32>()), rand::random());
    write_files(folder, &signer)?;

    let (brokers, embedded) = match args.brokers {
        Some(brokers) => (brokers, None),
        None => EmbeddedBroker::start(&args.topic, PARTITIONS)
            .map(|broker| (broker.address(), Some(broker)))?,
    };
    let mut config = Config::default();
    let kafka =
        KafkaArgs { brokers: vec![brokers], topic: vec![args.topic.clone()], property: Vec::new() };
    if embedded.is_some() {
        // The embedded broker compacts nothing and creates no topics, so it can keep no state.
        (config.kafka.brokers.0, config.kafka.topics.0) = (kafka.brokers, kafka.topic);
        (config.kafka.is_embedded, config.kafka.stateless, config.http.listen) =
            (true, true, args.listen);
    } else {
        config.kafka = kafka.settings(&config)?;
    }
    let publisher = Publisher::connect(&Connection::new(&config.kafka, folder)?, &args.topic)?;

    daemon::block_on(async {
        let traffic = tokio::task::spawn_blocking(move || traffic::produce(&publisher, &signer));
        let duration = args.duration.map_or(Duration::MAX, Period::duration);
        let end = async {
            let Ok(failure) = tokio::time::timeout(duration, traffic).await else { return Ok(()) };
            Err(failure.into_diagnostic()?.into())
        };
        if embedded.is_none() {
            let mut signals = StopSignals::catch()?;
            return tokio::select! {
                outcome = end => outcome.map(|()| Exit::Clean),
                () = signals.received() => Ok(Exit::Clean),
            };
        }
        let inputs = Inputs {
            trust_roots: Some(folder.join("trust-roots.json")),
            public_key: None,
            baseline: Some(folder.join("baseline.yaml")),
            candidates: vec![folder.join("candidates")],
            limits: config.limits,
        };
        let daemon = Daemon::start(inputs, config).await?;
        print(format_args!(
            "Console:  {}\nPolicies: {} (edit them while this runs)\n",
            daemon.url,
            folder.display()
        ))?;
        let show = show(daemon.source());
        daemon
            .serve_until(async {
                tokio::select! { outcome = end => outcome, outcome = show => outcome }
            })
            .await
    })
}

fn write_files(folder: &Path, signer: &Signer) -> Result<(), LoadError> {
    let write = |path: &Path, text: &str| {
        std::fs::write(path, text).map_err(|error| LoadError::new(path, error))
    };
    std::fs::create_dir_all(folder.join("candidates"))
        .map_err(|error| LoadError::new(folder, error))?;
    for (path, text) in POLICIES.map(|(name, text)| (folder.join(name), text)) {
        if !path.exists() {
            write(&path, text)?;
        }
    }
    // Earlier keys stay, since a real broker still holds what they signed.
    let path = folder.join("trust-roots.json");
    let mut roots: Vec<Value> =
        if path.exists() { Document::read(&path)?.parse()? } else { Vec::new() };
    roots.push(signer.trust_root());
    write(&path, &format!("{:#}\n", Value::from(roots)))
}

/// Redraws the table in place on a terminal, and prints it anew elsewhere.
async fn show(source: Arc<dyn Source>) -> miette::Result<()> {
    let style = ProgressStyle::with_template("{msg}").into_diagnostic()?;
    let screen =
        ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style);
    let screen = screen.with_finish(indicatif::ProgressFinish::AndLeave);
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let table = table::render(&source.snapshot());
        if std::io::stdout().is_terminal() {
            screen.set_message(table);
        } else {
            print(format_args!("{table}\n"))?;
        }
    }
}
