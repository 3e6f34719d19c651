//! Runs the example in docs/security.md.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Output, Server};

const PAGE: &str = include_str!("../../docs/security.md");

#[test]
#[ignore = "needs curl and openssl"]
fn curl_and_the_commands_reach_the_server_that_the_manual_secures() {
    let blocks = PAGE.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap().1);
    let [make, serve, session] = Vec::from_iter(blocks)[..] else { panic!("not three blocks") };
    let folder = TempDir::new().unwrap();
    let shell = |script: &str| {
        let binaries = Path::new(env!("CARGO_BIN_EXE_quadrat")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).env_clear().env("PATH", path).current_dir(&folder);
        Output::of(&mut shell).success()
    };
    shell(make);

    // After `quadrat up`, every word is a flag or a path.
    let in_folder = |word: &str| match word.starts_with("--") {
        true => word.to_owned(),
        false => folder.path().join(word).to_str().unwrap().to_owned(),
    };
    let flags = serve.strip_prefix("quadrat up").unwrap().split_whitespace().map(in_folder);
    let args = Vec::from_iter(["up".to_owned()].into_iter().chain(flags));
    let server = Server::start(&Vec::from_iter(args.iter().map(String::as_str)));

    let session = session
        .replace("\\\n", "")
        .replace(":7420", &format!(":{}", server.grpc.port()))
        .replace(":7421", &format!(":{}", server.http.port()));
    let (commands, shown): (Vec<_>, Vec<_>) = session.lines().partition(|it| it.starts_with("$ "));
    let script = Vec::from_iter(commands.iter().map(|command| &command[2..])).join("\n");
    assert_eq!(Vec::from_iter(shell(&script).lines()), shown);
}
