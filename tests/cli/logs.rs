//! What the environment does to the log.

use crate::support::{Ran, Scratch};

/// The log of a plan that warns of one rejected record.
fn log(variables: &[(&str, &str)]) -> String {
    let scratch = Scratch::new();
    scratch.write("runs.jsonl", "{}\n");
    let mut command = scratch.command("plan runs.jsonl --trust-roots roots.json --format jsonl");
    command.env_remove("NO_COLOR").envs(variables.iter().copied());
    Ran::from(command.output().unwrap()).err
}

#[test]
fn a_level_quietens_the_log_and_a_misspelt_one_does_not() {
    assert_eq!(log(&[("SHADOWPLAN_LOG", "error")]), "");
    assert!(log(&[("SHADOWPLAN_LOG", "warning")]).contains("was rejected"));
}

#[test]
fn no_color_turns_colour_off_where_it_would_be_on() {
    let has_colour = |variables| log(variables).contains('\x1b');

    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}
