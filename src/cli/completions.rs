//! `shadowplan completions`: a script that completes commands and flags in a shell.

use clap_complete::Shell;

use super::output::{Exit, print};

/// Write a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell to write it for
    shell: Shell,
}

const EXAMPLES: &str = "\
Examples:
  shadowplan completions bash > ~/.local/share/bash-completion/completions/shadowplan
  shadowplan completions fish > ~/.config/fish/completions/shadowplan.fish";

pub(super) fn run(args: Args, mut commands: clap::Command) -> miette::Result<Exit> {
    // Not straight to standard output, where a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut commands, "shadowplan", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())?;
    Ok(Exit::Clean)
}
