//! `shadowplan validate`: loads the configuration and the policies, and reports what is wrong or
//! can never fire. It goes on after a bad file, so that one run shows them all.

use std::path::{Path, PathBuf};

use miette::{Diagnostic, Report, bail};

use super::inputs::InputArgs;
use super::{Exit, OutputError, print};
use crate::document::LoadError;
use crate::policy::{Policy, Probe, files_in};
use crate::proof::Verifier;
use crate::text::{Inert, counted};
use crate::trail::Trail;

/// Check the configuration and the policies, and find rules that can never fire
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  shadowplan validate --config shadowplan.yaml --strict")]
pub(super) struct Args {
    /// Further policy files, or folders of them
    paths: Vec<PathBuf>,
    /// Exit with 1 if there is a warning
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    inputs: InputArgs,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{0}")]
#[diagnostic(forward(0), severity(Warning))]
struct Warning(Box<dyn Diagnostic + Send + Sync>);

#[derive(Default)]
struct Findings {
    errors: u64,
    warnings: u64,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let has_config = args.inputs.config.is_some();
    let (inputs, _) = args.inputs.resolve()?;
    let has_keys = inputs.trust_roots.is_some() || inputs.public_key.is_some();
    let paths: Vec<_> =
        inputs.baseline.iter().chain(&inputs.candidates).chain(&args.paths).collect();
    if paths.is_empty() && !has_config && !has_keys {
        bail!(help = "name policy files, or give --config FILE", "there is nothing to validate");
    }

    let (mut findings, trail) = (Findings::default(), &mut Trail::default());
    if has_keys && findings.unless_failed(inputs.verifier(trail)).is_some() {
        print("The keys can be used.")?;
    }
    for path in paths {
        let files = files_in(path, trail).and_then(|files| match files.is_empty() {
            true => Err(LoadError::new(path, "this folder holds no .yaml, .yml or .json file")),
            false => Ok(files),
        });
        for file in findings.unless_failed(files).unwrap_or_default() {
            if let Some(policy) = findings.unless_failed(Policy::load(&file)) {
                findings.describe(&file, &policy)?;
            }
        }
    }
    // What is left to go wrong is between the files, such as a name that two of them share.
    if findings.errors == 0 {
        findings.unless_failed(inputs.lineup(Verifier::unverified(inputs.limits), trail));
    }

    let warnings = counted(findings.warnings, "warning");
    if findings.errors > 0 {
        bail!("not valid: {}, {warnings}", counted(findings.errors, "error"));
    }
    print(format_args!("Valid, with {warnings}."))?;
    Ok(if args.strict && findings.warnings > 0 { Exit::Finding } else { Exit::Clean })
}

impl Findings {
    fn unless_failed<T>(&mut self, result: Result<T, LoadError>) -> Option<T> {
        self.errors += u64::from(result.is_err());
        result.map_err(|error| eprintln!("{:?}", Report::new(error))).ok()
    }

    fn describe(&mut self, file: &Path, policy: &Policy) -> Result<(), OutputError> {
        let outline = policy.outline();
        let rules = outline.rules.iter().filter(|rule| !rule.is_implicit).count();
        let (file, name, kind) = (file.display(), policy.name(), policy.kind());
        let rules = counted(rules as u64, "rule");
        print(Inert(&format!("{file}: {name} ({kind}) has {rules} that can stop a call")))?;
        for part in &outline.unjudged {
            print(format_args!("  read but not judged: {}", Inert(part)))?;
        }
        self.warnings += outline.warnings.len() as u64;
        let warn =
            |it: &LoadError| print(format_args!("{:?}", Report::new(Warning(it.clone().into()))));
        outline.warnings.iter().try_for_each(warn)
    }
}
