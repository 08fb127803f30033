//! `shadowplan verify`: whether proofs are genuine. It takes the flags of `elsium verify`.

use std::path::PathBuf;

use rayon::prelude::*;

use super::inputs::InputArgs;
use super::progress::Progress;
use super::{Exit, print};
use crate::files::Waves;
use crate::proof::{Code, Rejection, Verifier};
use crate::report::Checked;
use crate::shadow::{Place, Record, Wave};
use crate::text::{counted, grouped};
use crate::trail::Trail;

/// Check that proofs are genuine
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Files or folders of proofs, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The public keys that proofs are verified against
    #[arg(long, env = "SHADOWPLAN_TRUST_ROOTS", value_name = "FILE")]
    trust_roots: Option<PathBuf>,
    /// One public key, as PEM text or its path, for any keyId that the trust roots do not list
    #[arg(long, value_name = "PEM_OR_FILE", allow_hyphen_values = true)]
    public_key: Option<String>,
    /// A configuration file, for its trust roots and limits
    #[arg(long, env = "SHADOWPLAN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write a line of JSON for each proof
    #[arg(long)]
    json: bool,
    /// Write no text, and answer with the exit code alone
    #[arg(long, short)]
    quiet: bool,
}

const EXAMPLES: &str = "\
Examples:
  shadowplan verify proof.json --public-key agent.pub
  shadowplan verify proofs/ --trust-roots roots.json --json";

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Json,
    Nothing,
    /// All about a proof that came alone.
    Details,
    /// A line for each invalid proof.
    Failures,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let Args { paths, trust_roots, public_key, config, json, quiet } = args;
    let (inputs, _) =
        InputArgs { trust_roots, public_key, config, ..InputArgs::default() }.resolve()?;
    let verifier = inputs.verifier(&mut Trail::default())?;
    let mut output = match (json, quiet) {
        (true, _) => Output::Json,
        (_, true) => Output::Nothing,
        _ => Output::Failures,
    };

    let mut progress = Progress::new();
    let mut waves = Waves::open(&paths, verifier.limits().max_bytes, progress.bar.clone())?;
    let (mut records, mut invalid) = (0, 0);
    while let Some(wave) = waves.next()? {
        let is_alone = records == 0 && wave.records().len() == 1 && !wave.is_full();
        if is_alone && output == Output::Failures {
            output = Output::Details;
        }
        let check = |share| check(&verifier, wave, share, output);
        let (failures, said): (Vec<u64>, Vec<_>) =
            wave.batches().into_par_iter().map(check).unzip();
        records += wave.records().len() as u64;
        invalid += failures.iter().sum::<u64>();
        if !quiet {
            progress.add(wave.records().len());
        }
        progress.bar.suspend(|| said.iter().flatten().try_for_each(print))?;
    }
    drop(progress);

    if records == 0 {
        let place = &Place::File { path: paths[0].to_string_lossy().into(), line: 1 };
        let rejection = Some(&Rejection::new(Code::Malformed, "there is no proof to verify"));
        output.say(&Checked { place, rejection, claims: None }).map_or(Ok(()), print)?;
    } else if output == Output::Failures {
        let (valid, invalid) = (grouped(records - invalid), grouped(invalid));
        print(format_args!("{}: {valid} valid, {invalid} invalid", counted(records, "proof")))?;
    }
    Ok(if records > 0 && invalid == 0 { Exit::Clean } else { Exit::Finding })
}

/// How many of `records` are invalid, and what there is to say about them.
fn check(
    verifier: &Verifier,
    wave: &Wave,
    records: &[Record],
    output: Output,
) -> (u64, Vec<String>) {
    let batch = verifier.verify(records.iter().map(|record| wave.bytes(record)));
    let mut claims = batch.claims().take(if matches!(output, Output::Json | Output::Details) {
        usize::MAX
    } else {
        0
    });
    let (mut invalid, mut said) = (0, Vec::new());
    for (record, result) in records.iter().zip(batch.results()) {
        let rejection = record.verdict(result).err();
        invalid += u64::from(rejection.is_some());
        said.extend(output.say(&Checked {
            place: &record.place,
            rejection,
            claims: claims.next().flatten(),
        }));
    }
    (invalid, said)
}

impl Output {
    fn say(self, checked: &Checked) -> Option<String> {
        match self {
            Self::Json => Some(checked.json().to_string()),
            Self::Nothing => None,
            Self::Details => Some(checked.text()),
            Self::Failures => checked.rejection.map(|_| checked.line()),
        }
    }
}
