//! Prints the figures as one Markdown table, each row as soon as it is known.

use crate::meter::Cost;

#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

pub fn header() {
    line(["Work", "CPU per proof", "Figure", "Target"]);
    line(["---"; 4]);
}

/// A cost per proof, in V.
pub fn cost(work: &str, cost: Cost, target: Target) {
    row(work, Some(cost), cost.in_v(), "V", target);
}

/// A cost per proof, as a multiple of another.
pub fn ratio(work: &str, cost: Cost, base: Cost, target: Target) {
    row(work, Some(cost), cost.cpu / base.cpu, "×", target);
}

pub fn figure(work: &str, figure: f64, unit: &str, target: Target) {
    row(work, None, figure, unit, target);
}

pub fn left_out(work: &str, why: &str) {
    line([work, "", "not measured", why]);
}

fn row(work: &str, cost: Option<Cost>, figure: f64, unit: &str, target: Target) {
    let verdict = |is_met| if is_met { "" } else { ", **missed**" };
    let target = match target {
        Target::None => String::new(),
        Target::AtMost(most) => format!("≤ {most} {unit}{}", verdict(figure <= most)),
        Target::AtLeast(least) => format!("≥ {least} {unit}{}", verdict(figure >= least)),
    };
    let cost = cost.map(|cost| format!("{} µs (V = {:.1})", rounded(cost.cpu), cost.v));
    line([work, &cost.unwrap_or_default(), &format!("{} {unit}", rounded(figure)), &target]);
}

/// To about three digits.
fn rounded(figure: f64) -> String {
    let decimals = [100.0, 10.0, 0.1].iter().filter(|bound| figure < **bound).count();
    format!("{figure:.decimals$}")
}

fn line([work, cost, figure, target]: [&str; 4]) {
    println!("| {work:<62} | {cost:>21} | {figure:>9} | {target:<22} |");
}
