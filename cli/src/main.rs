//! `quadrat`: the servers, and the commands that talk to them.
//!
//! A command runs on a thread of its own, so it may block on a terminal or a pipe. The main thread
//! waits for it or for a signal, and cleans up either way.

mod client;
mod commands;
mod flags;
mod logs;
mod output;
mod process;
mod servers;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

use crate::commands::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_os = "linux", target_feature = "crt-static"))]
    use_built_in_look_ups();
    let Cli { command, logs } = parse_or_exit();
    logs.start(command.log_level());
    match process::run(command.stopping(), async |process| command.run(process).await) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logs::last_words(error);
            ExitCode::FAILURE
        }
    }
}

/// A static glibc would load the modules that the host's `nsswitch.conf` names, which are built for
/// another glibc and may crash. From 2.34 on, it has `files` and `dns` within itself.
#[cfg(all(target_env = "gnu", target_os = "linux", target_feature = "crt-static"))]
#[allow(unsafe_code)]
fn use_built_in_look_ups() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: this is the function of `nss.h`, its texts end in NUL, and no other thread runs yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

/// Wrong usage exits with 2.
fn parse_or_exit() -> Cli {
    let mut definition = Cli::command();
    let matches = definition.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Some((name, given)) = matches.subcommand()
        && let Err(misuse) = cli.command.check(given)
        && let Some(subcommand) = definition.find_subcommand_mut(name)
    {
        subcommand.error(ErrorKind::ArgumentConflict, misuse).exit();
    }
    cli
}

#[cfg(test)]
#[test]
fn the_arguments_are_consistent() {
    Cli::command().debug_assert();
}
