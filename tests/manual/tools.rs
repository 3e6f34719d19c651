//! Runs the commands that the pages give for the checkout: builds, tests and benchmarks.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use super::pages::{all_pages, checkout};
use crate::harness::Output;

/// The commands that a script runs whole, and how they start.
const SCRIPTED: [(&str, &str); 3] = [
    ("cargo install --git", ".ci/check-install"),
    ("cargo install --path cli --locked", ".ci/check-install"),
    ("scripts/release", ".ci/check-install"),
];

/// The flags that make each benchmark small. They come last, and so win over a page's own.
const BENCHMARKS: [(&str, &str); 10] = [
    ("bench/charts", r#"--rows 20000 --runs 1 --work "$WORK""#),
    ("bench/compaction", r#"--loads 20 --runs 1 --work "$WORK""#),
    ("bench/frames", r#"--rows 20000 --runs 1 --work "$WORK""#),
    ("bench/funnel", r#"--rows 20000 --runs 1 --trials 3 --trial-rows 20000 --work "$WORK""#),
    ("bench/ports", r#"--rows 20000 --runs 1 --work "$WORK""#),
    ("bench/run", r#"--rows 100000 --runs 1 --work "$WORK""#),
    ("bench/scaling", r#"--rows 100000 --unique-rows 20000 --work "$WORK""#),
    ("bench/streams", r#"--rows 20000 --work "$WORK""#),
    ("bench/csv-load", r#"--rows 20000 --work "$WORK""#),
    ("bench/statistics/run", r#"--rows 10000 --each 1 --data "$WORK""#),
];

/// What makes a `cargo test` small, and lets it use the build that is there.
const SMALLER_TESTS: [(&str, &str); 4] = [
    (" --release", ""),
    ("-p quadrat-sketch", "--workspace --lib"),
    ("at_the_default_limit -- --ignored", "at_a_small_limit --"),
    ("100..200", "100..101"),
];

/// The benchmarks spend much of their time waiting for compaction to end.
const AT_ONCE: usize = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Plan {
    /// Run this in its place.
    Small(String),
    /// A script has this command.
    Scripted { start: &'static str, script: &'static str },
}

pub fn plan(command: &str) -> Option<Plan> {
    if command == "cargo test --workspace" {
        return Some(Plan::Scripted { start: "cargo test --workspace", script: ".ci/run" });
    }
    if let Some(&(start, script)) = SCRIPTED.iter().find(|(start, _)| command.starts_with(start)) {
        return Some(Plan::Scripted { start, script });
    }
    let program = command.split(' ').find(|word| !word.contains('='))?;
    let small = if let Some((_, flags)) = BENCHMARKS.iter().find(|(name, _)| *name == program) {
        format!(r#"{command} {flags} --binary "$BINARY""#)
    } else if command.starts_with("python tests/nested") {
        format!(r#"{command} --queries 20 --binary "$BINARY""#)
    } else if ["cargo run --release -- demo", "quadrat demo"].contains(&command) {
        r#""$BINARY" demo --rows 20000 --exit"#.to_owned()
    } else if program == "cargo" && command.contains("cargo test ") {
        SMALLER_TESTS.iter().fold(command.to_owned(), |it, (large, small)| it.replace(large, small))
    } else {
        return None;
    };
    Some(Plan::Small(small))
}

fn plans() -> BTreeSet<Plan> {
    let pages = all_pages();
    let scripts = pages.iter().flat_map(|page| page.unmarked("sh"));
    scripts.flat_map(|block| block.commands()).filter_map(|command| plan(&command)).collect()
}

/// A shell at the checkout's root that stops at the first failure.
pub fn in_checkout(script: &str) -> Command {
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", script]).current_dir(checkout()).stdin(Stdio::null());
    // Build scripts watch the variables that Cargo gives a test, and would all run again.
    let hidden = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR", "QUADRAT_"];
    for (name, _) in std::env::vars_os() {
        if hidden.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            shell.env_remove(name);
        }
    }
    shell
}

#[test]
fn the_scripts_have_the_commands_that_are_left_to_them() {
    for plan in plans() {
        if let Plan::Scripted { start, script } = plan {
            let code = std::fs::read_to_string(checkout().join(script)).unwrap();
            assert!(code.contains(start), "{script} has no `{start}`");
        }
    }
}

#[test]
#[ignore = "needs Python and PostgreSQL, and installs the benchmarks' requirements"]
fn the_tools_and_benchmarks_run_at_a_small_size() {
    // The requirements are installed first, so that no two benchmarks do it at once.
    Output::of(&mut in_checkout("bench/python -c ''")).success();
    let left = Mutex::new(plans());
    let next = || left.lock().unwrap().pop_first();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| std::iter::from_fn(next).for_each(run));
        }
    });
}

fn run(plan: Plan) {
    let Plan::Small(command) = plan else { return };
    let (work, started) = (TempDir::new().unwrap(), std::time::Instant::now());
    let mut shell = in_checkout(&command);
    shell.env("WORK", work.path()).env("BINARY", env!("CARGO_BIN_EXE_quadrat"));
    eprintln!("{command}");
    let printed = Output::of(&mut shell).success();
    eprintln!("{command} took {:.0?}", started.elapsed());
    let ran_a_test = printed.lines().any(|line| {
        line.starts_with("test result: ok.") && !line.starts_with("test result: ok. 0 ")
    });
    assert!(ran_a_test || !command.contains("cargo test"), "{command} ran no test:\n{printed}");
}
