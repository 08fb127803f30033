//! What the sections share: a folder with the policies, proofs on disk, and a checked run of `plan`.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use crate::corpus::{Proof, Recipe, Truth};
use crate::harness::unique;
use crate::meter::{self, Cost};
use crate::policies;
use crate::support::Scratch;

/// Enough typical proofs for start-up not to matter.
pub const TYPICAL_COUNT: usize = 20_000;
/// The flags for a baseline and 8 different flow candidates.
pub const EIGHT: &str = "--baseline baseline.json --candidate 8";

pub struct Workbench {
    pub scratch: Scratch,
    typical: OnceCell<Input>,
}

/// Proofs on disk.
#[derive(Clone)]
pub struct Input {
    pub path: String,
    pub roots: String,
    pub truth: Truth,
}

impl Workbench {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        policies::write(&scratch, "8", 0..8);
        policies::write(&scratch, "64", 0..64);
        Self { scratch, typical: OnceCell::new() }
    }

    /// Typical proofs as JSON Lines.
    pub fn typical(&self) -> &Input {
        self.typical.get_or_init(|| self.lines(Recipe::TYPICAL, TYPICAL_COUNT))
    }

    pub fn lines(&self, recipe: Recipe, count: usize) -> Input {
        self.file(recipe, count, ["", "\n", "\n"])
    }

    /// One file of proofs, with some text before, between and after them.
    pub fn file(&self, recipe: Recipe, count: usize, [start, between, end]: [&str; 3]) -> Input {
        let (input, proofs) = self.prepare(recipe, count);
        let mut file = BufWriter::new(File::create(self.scratch.path(&input.path)).unwrap());
        for (index, proof) in proofs.iter().enumerate() {
            file.write_all(if index == 0 { start } else { between }.as_bytes()).unwrap();
            file.write_all(&proof.bytes).unwrap();
        }
        file.write_all(end.as_bytes()).unwrap();
        // Otherwise the kernel would be writing it out during the measurement.
        file.into_inner().unwrap().sync_all().unwrap();
        input
    }

    /// A file for each proof.
    pub fn folder(&self, recipe: Recipe, count: usize) -> Input {
        let (input, proofs) = self.prepare(recipe, count);
        let folder = self.scratch.path(&input.path);
        std::fs::create_dir(&folder).unwrap();
        for Proof { id, bytes, .. } in proofs {
            std::fs::write(folder.join(format!("{id}.json")), bytes).unwrap();
        }
        input
    }

    fn prepare(&self, recipe: Recipe, count: usize) -> (Input, Vec<Proof>) {
        let (proofs, roots) = (recipe.proofs(0..count), unique("roots") + ".json");
        self.scratch.write(&roots, recipe.trust_roots());
        (Input { path: unique("proofs"), roots, truth: Truth::of(&proofs) }, proofs)
    }

    /// The cost per proof of `plan` with a baseline and 8 candidates.
    pub fn plan(&self, input: &Input) -> Cost {
        Cost::best(|| self.plan_once(input, EIGHT, |_| {}))
    }

    /// The cost that `measure` finds, and that of [`Self::plan`] on typical proofs beside it.
    pub fn beside_typical(&self, measure: impl Fn() -> Cost) -> [Cost; 2] {
        Cost::best_of_each([&measure, &|| self.plan_once(self.typical(), EIGHT, |_| {})])
    }

    pub fn plan_once(&self, input: &Input, flags: &str, adjust: impl Fn(&mut Command)) -> Cost {
        let mut command = self.scratch.command(&format!("plan --format json {flags}"));
        adjust(command.args([&input.path, "--trust-roots", &input.roots]));
        // A plan over rejected records is incomplete.
        let (cost, report) = meter::run(command, if input.truth.forged > 0 { 3 } else { 0 });
        input.truth.check(&serde_json::from_str(&report).unwrap());
        cost.per(input.truth.records)
    }
}
