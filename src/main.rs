//! The `simctl` command.

fn main() -> std::process::ExitCode {
    simctl::cli::main()
}
