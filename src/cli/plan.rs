//! `shadowplan plan`: the evaluation over a finite history.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;
use serde_json::json;

use super::inputs::InputArgs;
use super::{Exit, print};
use crate::assess::Snapshot;
use crate::document::LoadError;
use crate::policy::Change;
use crate::shadow::{Finding, Plan};
use crate::trail::Trail;
use crate::{files, report};

/// Show what each candidate would change, over recorded proofs
#[derive(clap::Args)]
pub(super) struct Args {
    /// JSON Lines files of proofs, or - for standard input
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// How to write the plan
    #[arg(long, default_value = "json")]
    format: Format,
    #[command(flatten)]
    inputs: InputArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Json,
    Jsonl,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let (inputs, _) = args.inputs.resolve()?;
    let trail = &mut Trail::default();
    let lineup = Arc::new(inputs.lineup(inputs.verifier(trail)?, trail)?);
    let (mut plan, mut findings) = (Plan::new(&lineup), Vec::new());
    for path in &args.paths {
        files::read(path, |wave| findings.extend(plan.add(wave, args.format == Format::Jsonl)))
            .map_err(|error| LoadError::new(path, error))?;
    }
    for finding in findings {
        if let Finding::Changed { candidate, change, example } = finding
            && change != Change::Errors
        {
            let has_denial = matches!(change, Change::NewlyDenied | Change::NewlyAllowed);
            print(json!({
                "candidate": lineup.all()[candidate].name(), "change": change, "traceId": example.proof_id,
                "sequence": example.sequence, "subject": example.subject, "rule": has_denial.then_some(example.rule),
            }))?;
        }
    }
    let snapshot = Snapshot::of_plan(Arc::clone(&lineup), plan.finish());
    if args.format == Format::Json {
        print(format_args!("{:#}", report::json::status(&snapshot)))?;
    }
    let evidence = snapshot.evidence();
    let has_errors = snapshot.candidates().any(|(candidate, standing)| {
        candidate.is_suspended() || standing.figures.total.counts.change(Change::Errors).runs > 0
    });
    let is_complete =
        evidence.verified > 0 && evidence.rejected() + evidence.conflicts == 0 && !has_errors;
    Ok(if is_complete { Exit::Clean } else { Exit::NeedsPerson })
}
