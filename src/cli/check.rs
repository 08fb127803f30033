//! `shadowplan check`: what the five gates say about one tool call. Nothing is run or recorded.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use comfy_table::{Table, presets};

use super::{Exit, print};
use crate::document::LoadError;
use crate::policy::gates::{Answer, Gate, GateOutcome, Installation, Reason, Simulation, Verdict};
use crate::text::{Inert, nearest};

/// Ask a gates policy whether one tool call would be allowed
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  shadowplan check --policy gates.yaml --configuration support --tool send_email --user alice")]
pub(super) struct Args {
    /// A policy of the kind `gates`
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

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn run(args: Args) -> miette::Result<Exit> {
    let installation = Installation::load(&args.policy)?;
    let simulation = installation
        .simulate(&args.configuration, &args.tool, args.user.as_deref())
        .ok_or_else(|| unknown_configuration(&args, &installation))?;
    match args.format {
        Format::Text => print(text(&args, &simulation, &installation))?,
        Format::Json => print(format_args!("{:#}", serde_json::json!(simulation)))?,
    }
    Ok(match simulation.answers.verdict().0 {
        Verdict::Allowed => Exit::Clean,
        Verdict::ApprovalRequired => Exit::NeedsPerson,
        Verdict::Blocked => Exit::Finding,
    })
}

fn unknown_configuration(args: &Args, installation: &Installation) -> LoadError {
    let known: Vec<_> = installation.configuration_names().into_iter().collect();
    let problem = format!("there is no configuration `{}`", args.configuration);
    LoadError::new(&args.policy, problem).help(match nearest(&args.configuration, known.clone()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "add one under `configurations`".to_owned(),
        None => format!("the configurations are {}", known.join(", ")),
    })
}

fn text(args: &Args, simulation: &Simulation, installation: &Installation) -> String {
    let (verdict, colour) = match simulation.answers.verdict().0 {
        Verdict::Allowed => ("Allowed", AnsiColor::Green),
        Verdict::ApprovalRequired => ("Allowed after a human approves", AnsiColor::Yellow),
        Verdict::Blocked => ("Blocked", AnsiColor::Red),
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let actor = args.user.as_deref().filter(|_| simulation.is_actor_resolved);
    let mut lines = vec![
        format!(
            "{style}{verdict}{style:#}: {} under {}, for {}",
            Inert(&args.tool),
            Inert(&args.configuration),
            Inert(actor.unwrap_or("an anonymous actor")),
        ),
        String::new(),
        table(simulation),
        String::new(),
    ];
    lines.extend(remarks(args, simulation, installation).iter().map(|it| Inert(it).to_string()));
    lines.join("\n")
}

fn table(simulation: &Simulation) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Gate", "Answer", "Reason"]);
    for (gate, Answer { outcome, reason }) in Gate::ALL.into_iter().zip(simulation.answers.0) {
        let mark = if gate.depends_on_actor() { " *" } else { "" };
        let answer = match outcome {
            GateOutcome::Observed => "permitted and refused (observe mode)".to_owned(),
            outcome => outcome.to_string(),
        };
        let reason = reason.map(|reason| format!("{reason}: {}", reason.words()));
        table.add_row([format!("{gate}{mark}"), answer, reason.unwrap_or_default()]);
    }
    table.trim_fmt()
}

fn remarks(args: &Args, simulation: &Simulation, installation: &Installation) -> Vec<String> {
    let Simulation { zone, tool_class, context_class, rejected, .. } = simulation;
    let mut remarks = vec!["* depends on the actor".to_owned()];
    if !simulation.is_actor_resolved {
        let why = match &args.user {
            Some(user) => format!("The user `{user}` is unknown or disabled"),
            None => "No --user was given".to_owned(),
        };
        remarks.push(format!("{why}, so the actor has no admin right and no groups."));
    }
    for Answer { reason, .. } in simulation.answers.0 {
        let above = |what, class| {
            format!("The {what} is {class}, and the zone {zone} takes at most {}.", zone.ceiling())
        };
        remarks.extend(match reason {
            Some(Reason::ToolAboveCeiling) => tool_class.map(|class| above("tool's data", class)),
            Some(Reason::ContextAboveCeiling) => context_class.map(|class| above("context", class)),
            Some(Reason::NotRegistered) => nearest(&args.tool, installation.tool_names())
                .map(|near| format!("Did you mean the tool `{near}`?")),
            _ => None,
        });
    }
    if !rejected.is_empty() {
        let models: Vec<_> =
            rejected.iter().map(|(model, why)| format!("{model} ({why})")).collect();
        remarks.push(format!("The criteria reject {}.", models.join(", ")));
    }
    remarks
        .push("Not asked: budget and guardrails, which depend on spend and on the prompt.".into());
    remarks
}
