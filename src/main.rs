//! The `shadowplan` command.

fn main() -> std::process::ExitCode {
    shadowplan::cli::main()
}
