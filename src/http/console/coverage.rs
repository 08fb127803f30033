//! The part of a candidate's page that is about the policy itself: what it is meant to change, what
//! it drops, and how much of it the traffic has put to the test.

use maud::{Markup, html};

use super::parts::{Tone, badge, name, notice, prose};
use crate::assess::{Snapshot, Standing, coverage, excused};
use crate::shadow::Candidate;
use crate::text::{Inert, capitalized, counted, grouped};

/// The names that were never seen, and that are spelt out.
const MAX_UNSEEN: usize = 20;

pub(super) fn sections(snapshot: &Snapshot, candidate: &Candidate, standing: &Standing) -> Markup {
    let (intent, sample) = (&candidate.policy.intent, standing.figures.sample());
    let dropped = snapshot.lineup.dropped_rules(candidate);
    let mut coverage = coverage(snapshot, candidate, standing);
    coverage.unseen.sort_by_key(|unseen| unseen.near_miss.is_none());
    html! {
        section { @if !intent.expected.is_empty() {
            header.heading { div {
                h2 { "Expected changes" }
                p { "They are counted above, but neither alert nor fail while they stay under their cap." }
            } }
            div.card.scroll { table {
                thead { tr { th { "Reason" } th { "Change" } th.number { "Excused" } th.number { "Cap" } } }
                tbody { @for (entry, share) in excused(intent, sample) { tr {
                    td { (Inert(&entry.reason)) } td { (entry.change.words()) }
                    td.number { (share) } td.number { (entry.max_share) }
                } } }
            } }
        } }
        section #coverage {
            header.heading { div {
                h2 { "Coverage" }
                p { "A rule that nothing reached changes nothing in shadow, and may still change much once it is enforced." }
            } }
            @if !coverage.rules.is_empty() {
                div.card.scroll { table {
                    thead { tr { th { "Rule" } th { "Exercised" } th.number { "Reached" } th.number { "Fired" } } }
                    tbody { @for rule in &coverage.rules { tr {
                        td { (name(&rule.rule.name)) }
                        td {
                            @if rule.is_exercised { (badge(Tone::Good, "yes")) } @else { (badge(Tone::Caution, "never")) }
                            @for (index, term) in rule.lacks.iter().take(MAX_UNSEEN).enumerate() {
                                (if index == 0 { " for want of " } else { ", " }) (name(&term.text))
                            }
                        }
                        td.number { (grouped(rule.reached)) } td.number { (grouped(rule.fired)) }
                    } } }
                } }
            }
            div.caveats {
                @if coverage.rules.is_empty() { p.notice { "This policy has no rule." } }
                @if !dropped.is_empty() {
                    (notice(Tone::Loose, "Dropped or changed from the baseline", html! {
                        @for (index, rule) in dropped.iter().enumerate() { @if index > 0 { ", " } (name(&rule.name)) }
                    }))
                }
                @if sample.counts.runs > 0 && !coverage.unseen.is_empty() {
                    ul.notice {
                        @for unseen in coverage.unseen.iter().take(MAX_UNSEEN) { li { (prose(&capitalized(&unseen.to_string()))) } }
                        @if let more @ 1.. = coverage.unseen.len().saturating_sub(MAX_UNSEEN) {
                            li { "and " (counted(more as u64, "more name")) }
                        }
                    }
                }
            }
        }
    }
}
