//! Runs the `quadrat` binary.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::{s3_endpoint, s3_variables};

/// The binary, with no standard input and none of the caller's `QUADRAT_*` or `AWS_*` variables.
pub fn quadrat() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quadrat"));
    for (name, _) in std::env::vars_os() {
        if ["QUADRAT_", "AWS_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    if let Some(endpoint) = s3_endpoint() {
        command.envs(s3_variables(&endpoint));
    }
    command.stdin(Stdio::null());
    command
}

/// Runs `quadrat` with `args` to its end.
pub fn run(args: &[&str]) -> Output {
    Output::of(quadrat().args(args))
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// The same, parsed.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    /// The standard error of a command that must have failed with status 1.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.stderr
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
