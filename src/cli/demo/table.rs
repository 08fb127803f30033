//! The demo's live table.

use comfy_table::{CellAlignment, Table, presets};

use crate::assess::{Snapshot, assess};
use crate::policy::Change;
use crate::text::{counted, grouped, percent};

pub(super) fn render(snapshot: &Snapshot) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "CANDIDATE",
        "NEWLY DENIED",
        "NEWLY ALLOWED",
        "MAY I ENFORCE IT?",
    ]);
    for (candidate, standing) in snapshot.candidates() {
        let counts = &standing.figures.sample().counts;
        let runs = |change| {
            let runs = counts.change(change).runs;
            format!("{} ({})", counted(runs, "run"), percent(counts.share(runs)))
        };
        let verdict = assess(snapshot, candidate, standing).verdict.name();
        table.add_row([
            candidate.name(),
            &runs(Change::NewlyDenied),
            &runs(Change::NewlyAllowed),
            verdict,
        ]);
    }
    table
        .column_iter_mut()
        .skip(1)
        .take(2)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let evidence = snapshot.evidence();
    let [verified, rejected, duplicates] =
        [evidence.verified, evidence.rejected(), evidence.duplicates].map(grouped);
    format!(
        "Proofs: {verified} verified, {rejected} rejected, {duplicates} duplicates\n\n{}",
        table.trim_fmt()
    )
}
