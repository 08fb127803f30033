//! Help, usage errors and shell completions.

use std::process::Command;

use crate::support::{Ran, Scratch};

/// The commands that the help lists.
pub fn commands(scratch: &Scratch) -> Vec<String> {
    let help = scratch.run("--help").out;
    let listing = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap();
    let rows = listing.lines().filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = rows.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"plan"), "{help}");
    commands.into_iter().filter(|command| *command != "help").map(str::to_owned).collect()
}

#[test]
fn the_help_of_every_command_has_an_example() {
    let scratch = Scratch::new();
    for command in commands(&scratch) {
        let help = scratch.run(&format!("{command} --help")).out;
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("shadowplan {command}")), "{help}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let scratch = Scratch::new();
    let script = scratch.write("completions", scratch.run("completions bash").out);
    let complete = "source \"$0\"; COMP_WORDS=(shadowplan plan --unv); COMP_CWORD=2; \
                    _shadowplan shadowplan --unv plan; echo \"${COMPREPLY[@]}\"";

    let ran = Ran::from(Command::new("bash").args(["-c", complete]).arg(script).output().unwrap());

    assert_eq!(ran.out, "--unverified\n");
}

#[test]
fn the_demo_leaves_a_folder_with_real_keys_alone() {
    let scratch = Scratch::new();
    scratch.write("trust-roots.json", r#"[{"keyId": "production"}]"#);

    // As in a read-only container.
    let mut demo = scratch.command("demo --files . --listen 127.0.0.1:0 --duration 1s");
    let ran = Ran::from(demo.env("TMPDIR", "/nonexistent").output().unwrap());

    assert!(ran.code == Some(2) && ran.err.contains("not the demo's"), "{ran:?}");
    assert!(!scratch.path("candidates").exists());
}

#[test]
fn the_demo_sends_invented_runs_to_no_real_topic_that_was_not_named() {
    let ran = Scratch::new().run("demo --brokers 127.0.0.1:1 --files demo");

    assert!(ran.code == Some(2) && ran.err.contains("--topic"), "{ran:?}");
}
