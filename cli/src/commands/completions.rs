//! `completions`.

use clap::{Args, Command};
use clap_complete::Shell;
use quadrat_core::Result;

use crate::output::print;

#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(CompletionsArgs { shell }: CompletionsArgs, mut program: Command) -> Result<()> {
    // Written straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "quadrat", &mut script);
    print(&String::from_utf8_lossy(&script))
}
