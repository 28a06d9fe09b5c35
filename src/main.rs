//! The `m2s-rs` program.

fn main() -> std::process::ExitCode {
    m2s_rs::CommandLine::default().run()
}
