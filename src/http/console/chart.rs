//! A candidate's changed runs over a window, as bars in SVG. What it tightens rises above the line
//! and what it relaxes hangs below, so the direction does not rest on colour.

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::Tone;
use super::window::Window;
use crate::assess::Source;
use crate::policy::Change;
use crate::shadow::{Candidate, Counts, Windows};
use crate::text::{counted, grouped, utc};

const STEP: i64 = 10;
const HEIGHT: f64 = 100.0;
/// The band between the two directions, which is solid where a bucket had traffic.
const LINE: f64 = 3.0;
/// One run beside a thousand still has to show.
const LEAST_BAR: f64 = 3.0;

const RISING: [Change; 3] = [Change::NewlyDenied, Change::NewlyNeedsApproval, Change::Errors];
const HANGING: [Change; 2] = [Change::NewlyAllowed, Change::NoLongerNeedsApproval];

pub(super) fn chart(source: &dyn Source, candidate: &Candidate, window: Window) -> Markup {
    let history = source.history(candidate.fingerprint, window.index);
    let (width, now_ms) = (Windows::bucket(window.length), window.stream.now_ms);
    let start_ms = Windows::start_ms(window.length, now_ms);
    let columns = (now_ms - start_ms) / width.ms() + 1;

    let peak = |changes: &[Change]| {
        let sum = |counts: &Counts| changes.iter().map(|it| counts.change(*it).runs).sum::<u64>();
        history.values().map(sum).max().unwrap_or_default()
    };
    let (above, below) = (peak(&RISING), peak(&HANGING));
    let room = HEIGHT - LINE - LEAST_BAR * Change::ALL.len() as f64;
    let per_run = room / (above + below).max(1) as f64;
    let hanging = if below == 0 { 0.0 } else { below as f64 * per_run + 2.0 * LEAST_BAR };
    let line = HEIGHT - LINE - hanging;

    let peaks = [("▲ stricter", above), ("▼ looser", below)].into_iter().filter(|(_, it)| *it > 0);
    let peaks: Vec<_> =
        peaks.map(|(side, runs)| format!("{side}, up to {}", grouped(runs))).collect();
    let legend = match (peaks.is_empty(), history.is_empty()) {
        (true, true) => "no runs".to_owned(),
        (true, false) => "no changed runs".to_owned(),
        (false, _) => format!("{} per {width}", peaks.join(" · ")),
    };
    html! {
        figure.chart {
            svg viewBox={ "0 0 " (columns * STEP) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ "Changed runs in the last " (window.length) ": " (legend) } {
                rect.axis y=(format!("{:.1}", line + LINE / 3.0)) width=(columns * STEP) height=(LINE / 3.0) {}
                @for (bucket_ms, counts) in &history {
                    g transform={ "translate(" ((bucket_ms - start_ms) / width.ms() * STEP) ")" } {
                        title { (tooltip(*bucket_ms, counts)) }
                        (column(counts, line, per_run))
                    }
                }
            }
            figcaption { span { (window.length) " ago" } span { (legend) } span { "now" } }
        }
    }
}

fn column(counts: &Counts, line: f64, per_run: f64) -> Markup {
    let (mut top, mut bottom) = (line, line + LINE);
    let mut bars = vec![("traffic", line, LINE)];
    for change in Change::ALL.into_iter().filter(|it| counts.change(*it).runs > 0) {
        let height = (counts.change(change).runs as f64 * per_run).max(LEAST_BAR);
        let y = if change.relaxes() {
            bottom += height;
            bottom - height
        } else {
            top -= height;
            top
        };
        bars.push((Tone::of_change(change).class(), y, height));
    }
    html! {
        rect.hover width=(STEP) height=(HEIGHT) {}
        @for (class, y, height) in bars {
            rect.(class) x="1" y=(format!("{y:.1}")) width=(STEP - 2) height=(format!("{height:.1}")) {}
        }
    }
}

fn tooltip(start_ms: i64, counts: &Counts) -> String {
    let start = Timestamp::from_millisecond(start_ms).map(utc).unwrap_or_default();
    let mut text = format!("From {start}: {}", counted(counts.runs, "run"));
    for change in Change::ALL.into_iter().filter(|it| counts.change(*it).runs > 0) {
        text += &format!(", {} {}", grouped(counts.change(change).runs), change.words());
    }
    text
}
