//! The command line: a file for each command, the configuration, and the wiring between stages.
//! Results go to standard output; logs and progress go to standard error.

mod assess;
mod check;
mod completions;
mod config;
mod daemon;
mod demo;
mod explain;
mod history;
mod inputs;
mod kafka_args;
mod plan;
mod progress;
mod publish;
mod reload;
mod run;
mod schema;
mod validate;
mod verify;

use std::io::{ErrorKind, IsTerminal};
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use tracing_subscriber::EnvFilter;

/// Shows what enforcing a security policy would break, from the signed proofs of AI agent runs.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How logs are written. Their level comes from SHADOWPLAN_LOG, as in `debug`
    #[arg(
        long,
        global = true,
        env = "SHADOWPLAN_LOG_FORMAT",
        default_value = "text",
        display_order = 900
    )]
    log_format: LogFormat,
}

const EXIT_CODES: &str = "\
Exit codes:
  0  a complete plan, valid, allowed, pass
  1  a finding: an invalid proof, a blocked call, a failed assessment
  2  could not run
  3  needs a person: an approval, an inconclusive assessment, an incomplete plan";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Plan(plan::Args),
    Explain(explain::Args),
    Assess(assess::Args),
    Verify(verify::Args),
    Publish(publish::Args),
    Check(check::Args),
    Validate(validate::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// How a command that could run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Clean = 0,
    Finding = 1,
    NeedsPerson = 3,
}

const COULD_NOT_RUN: u8 = 2;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // Alerts in the log would scroll the demo's table away.
    start_logging(
        cli.log_format,
        if matches!(cli.command, Command::Demo(_)) { "error" } else { "info" },
    );
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(args),
        Command::Run(args) => run::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Assess(args) => assess::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Publish(args) => publish::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Check(args) => check::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Schema(args) => schema::run(args),
    };
    match outcome {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            if error
                .downcast_ref()
                .is_none_or(|OutputError(error)| error.kind() != ErrorKind::BrokenPipe)
            {
                eprintln!("{error:?}");
            }
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

/// Standard output could not be written. If its reader has left, nothing is said about that.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("cannot write the result: {0}")]
struct OutputError(#[from] std::io::Error);

/// Writes a result and a line end to standard output, in colour only on a terminal.
fn print(result: impl std::fmt::Display) -> Result<(), OutputError> {
    use std::io::Write;
    Ok(writeln!(anstream::stdout().lock(), "{result}")?)
}

fn start_logging(format: LogFormat, default_level: &str) {
    // Unwrapped lines keep a path or a message whole, for people who search or click them.
    let unwrapped = miette::MietteHandlerOpts::new().wrap_lines(false);
    miette::set_hook(Box::new(move |_| Box::new(unwrapped.clone().build()))).ok();

    let filter =
        EnvFilter::try_from_env("SHADOWPLAN_LOG").unwrap_or_else(|_| EnvFilter::new(default_level));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
