//! `shadowplan check`: what the five gates say about one tool call. Nothing is run or recorded.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

use super::output::{Exit, Format, print};
use crate::document::LoadError;
use crate::policy::Policy;
use crate::policy::gates::{Answer, Gate, Installation, Simulation, Verdict};
use crate::report::gates::{configuration_hint, outcome_words, remarks, verdict_words};
use crate::text::Inert;

/// Ask a gates policy whether one tool call would be allowed
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  shadowplan check --policy gates.yaml --configuration support --tool send_email --user alice")]
pub(super) struct Args {
    /// A policy of the kind `gates`, or an `all` that holds one
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The configuration that the call is made under
    #[arg(long, value_name = "NAME")]
    configuration: String,
    /// The tool that is called
    #[arg(long, value_name = "NAME")]
    tool: String,
    /// Who calls it. With none, the actor is anonymous
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// How to write the answer
    #[arg(long, default_value = "text")]
    format: Format,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let policy = Policy::load(&args.policy)?;
    let installation = only_installation(&args, &policy)?;
    let simulation = installation
        .simulate(&args.configuration, &args.tool, args.user.as_deref())
        .ok_or_else(|| unknown_configuration(&args, installation))?;
    match args.format {
        Format::Text => print(text(&args, &simulation, installation))?,
        Format::Json => print(format_args!("{:#}", serde_json::json!(simulation)))?,
    }
    if policy.installation().is_none() {
        eprintln!(
            "Only the `gates` part of this policy was asked. Another part may stop the call."
        );
    }
    Ok(match simulation.answers.verdict().0 {
        Verdict::Allowed => Exit::Clean,
        Verdict::ApprovalRequired => Exit::NeedsPerson,
        Verdict::Blocked => Exit::Finding,
    })
}

fn only_installation<'a>(args: &Args, policy: &'a Policy) -> Result<&'a Installation, LoadError> {
    let (problem, help) = match &policy.installations()[..] {
        [(_, installation)] => return Ok(installation),
        [] => (
            format!("this is a {} policy, and only `gates` can be asked", policy.kind()),
            "`shadowplan plan` judges runs under any kind",
        ),
        several => (
            format!("this holds {} `gates` policies", several.len()),
            "give `--policy` the file of the one to ask",
        ),
    };
    Err(LoadError::new(&args.policy, problem).help(help))
}

fn unknown_configuration(args: &Args, installation: &Installation) -> LoadError {
    let problem = format!("there is no configuration `{}`", args.configuration);
    LoadError::new(&args.policy, problem)
        .help(configuration_hint(installation, &args.configuration))
}

fn text(args: &Args, simulation: &Simulation, installation: &Installation) -> String {
    let verdict = simulation.answers.verdict().0;
    let colour = match verdict {
        Verdict::Allowed => AnsiColor::Green,
        Verdict::ApprovalRequired => AnsiColor::Yellow,
        Verdict::Blocked => AnsiColor::Red,
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let actor = args.user.as_deref().filter(|_| simulation.is_actor_resolved);
    let mut lines = vec![
        format!(
            "{style}{}{style:#}: {} under {}, for {}",
            verdict_words(verdict),
            Inert(&args.tool),
            Inert(&args.configuration),
            Inert(actor.unwrap_or("an anonymous actor")),
        ),
        String::new(),
        table(simulation),
        String::new(),
    ];
    let remarks = remarks(installation, simulation, &args.tool, args.user.as_deref());
    lines.extend(remarks.iter().map(|it| Inert(it).to_string()));
    lines.join("\n")
}

fn table(simulation: &Simulation) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Gate", "Answer", "Reason"]);
    for (gate, Answer { outcome, reason }) in Gate::ALL.into_iter().zip(simulation.answers.0) {
        let mark = if gate.depends_on_actor() { " *" } else { "" };
        let reason = reason.map(|reason| format!("{reason}: {}", reason.words()));
        table.add_row([
            format!("{gate}{mark}"),
            outcome_words(outcome),
            reason.unwrap_or_default(),
        ]);
    }
    table.trim_fmt()
}
