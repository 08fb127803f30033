//! The gates' answer to one question, in the words that `check` and the console share.

use crate::policy::gates::{Answer, GateOutcome, Installation, Reason, Simulation, Verdict};
use crate::text::{did_you_mean, nearest};

pub(crate) fn verdict_words(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Allowed => "Allowed",
        Verdict::ApprovalRequired => "Allowed after a human approves",
        Verdict::Blocked => "Blocked",
    }
}

pub(crate) fn outcome_words(outcome: GateOutcome) -> String {
    match outcome {
        GateOutcome::Observed => "permitted and refused (observe mode)".to_owned(),
        outcome => outcome.to_string(),
    }
}

/// What to try in place of a configuration that the installation lacks.
pub(crate) fn configuration_hint(installation: &Installation, asked: &str) -> String {
    let known: Vec<_> = installation.configuration_names().into_iter().collect();
    did_you_mean(asked, known.iter().copied()).unwrap_or_else(|| match known[..] {
        [] => "add one under `configurations`".to_owned(),
        _ => format!("the configurations are {}", known.join(", ")),
    })
}

/// The facts behind the answers about `tool` for `user`, and what was not asked.
pub(crate) fn remarks(
    installation: &Installation,
    simulation: &Simulation,
    tool: &str,
    user: Option<&str>,
) -> Vec<String> {
    let Simulation { zone, tool_class, context_class, rejected, .. } = simulation;
    let mut remarks = vec!["* depends on the actor".to_owned()];
    if !simulation.is_actor_resolved {
        let why = match user {
            Some(user) => format!("The user `{user}` is unknown or disabled"),
            None => "No user was given".to_owned(),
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
            Some(Reason::NotRegistered) => nearest(tool, installation.tool_names())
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
