//! The `mojiscope` command.

fn main() -> std::process::ExitCode {
    mojiscope::cli::main()
}
