//! How a command answers: its result on standard output, and its exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use crate::assess::Verdict;

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0  a complete plan, valid, allowed, pass
  1  a finding: an invalid proof, a blocked call, a failed assessment
  2  could not run
  3  needs a person: an approval, an inconclusive assessment, an incomplete plan";

const COULD_NOT_RUN: u8 = 2;

/// How a command that could run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Clean = 0,
    Finding = 1,
    NeedsPerson = 3,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Clean,
            Verdict::Fail => Self::Finding,
            Verdict::Inconclusive => Self::NeedsPerson,
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// Standard output could not be written.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("cannot write the result: {0}")]
pub(super) struct OutputError(#[from] pub io::Error);

/// Writes a result and a line end to standard output, in colour only on a terminal.
pub(super) fn print(result: impl Display) -> Result<(), OutputError> {
    Ok(writeln!(anstream::stdout().lock(), "{result}")?)
}

/// Says why a command could not run, unless it is that its reader left, as `head` does.
pub(super) fn conclude(outcome: miette::Result<Exit>) -> ExitCode {
    let is_closed_pipe = |OutputError(error): &_| error.kind() == ErrorKind::BrokenPipe;
    match outcome {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            if !error.downcast_ref().is_some_and(is_closed_pipe) {
                eprintln!("{error:?}");
            }
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}
