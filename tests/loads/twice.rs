//! The same rows don't load twice by accident, whether a flag changed or the file grew.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use flate2::write::GzEncoder;
use quadrat_proto::v1::{FindLoadsRequest, SourceFile};
use serde_json::{Value, json};

use super::*;
use crate::harness::Output;

/// One table of a cluster that several cases share. Its actor is `u`.
struct Case<'a>(&'a Cluster, &'a str);

impl Case<'_> {
    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path(self.1).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn run(&self, args: &[&str], piped: &str) -> Output {
        let args = [&["load", self.1, "--actor=u", "--format=json"], args].concat();
        let mut command = self.0.command(&args);
        command.current_dir(self.0.path(self.1));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(piped.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    fn load(&self, name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Output {
        self.write(name, bytes);
        self.run(&[&[name], flags].concat(), "")
    }

    /// Loads a file that must add so many rows, and gives its last load id.
    #[track_caller]
    fn adds(&self, rows: u64, name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> String {
        let report = self.load(name, bytes, flags).json();
        assert_eq!(report["rows"], rows, "{report}");
        report["load_ids"].as_array().unwrap().last().unwrap().as_str().unwrap().into()
    }

    #[track_caller]
    fn assert_refused(&self, output: Output, cause: &str, load_ids: &[&str]) {
        let (message, unload) =
            (output.failure(), format!("unload {} {}`", self.1, load_ids.join(" ")));
        assert!([cause, &unload, "--load-id"].iter().all(|it| message.contains(it)), "{message}");
    }

    fn unload(&self, load_id: &str) {
        self.0.run(&["unload", self.1, load_id]).success();
    }

    #[track_caller]
    fn assert_users(&self, expected: impl IntoIterator<Item = i64>) {
        let rows = self.0.rows(&format!("SELECT u FROM {} ORDER BY u LIMIT 99999", self.1));
        assert_eq!(rows, Value::from_iter(expected.into_iter().map(|user| json!([user]))));
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn rows(users: std::ops::Range<i64>) -> String {
    users.rev().map(|user| format!("{user},page {}\n", user % 7)).collect()
}

const FLAGS: &str = "other flags";

#[test]
fn the_same_bytes_with_other_flags_are_refused() {
    let cluster = Cluster::up(2);
    let (case, text) = (Case(&cluster, "plain"), "u,v\n2,NA\n1,a\n");
    let first = case.adds(2, "a.csv.gz", gzip(text), &[]);
    for flags in [&["--null=NA"][..], &["--type=v=text", "--dry-run"], &["--time-zone=Asia/Tokyo"]]
    {
        case.assert_refused(case.load("a.csv.gz", gzip(text), flags), FLAGS, &[&first]);
    }
    case.assert_refused(case.load("copy", text, &["--null=NA"]), FLAGS, &[&first]);
    case.assert_refused(case.run(&["-", "--null=NA"], text), FLAGS, &[&first]);
    case.assert_refused(case.load("new", "u\n3\n", &["copy", "--null=NA"]), FLAGS, &[&first]);
    assert_eq!(case.adds(0, "copy", text, &[]), first);
    case.assert_users([1, 2]);
    case.unload(&first);
    let second = case.adds(2, "copy", text, &["--null=NA"]);
    case.assert_refused(case.load("copy", text, &[]), FLAGS, &[&second]);
    case.adds(2, "copy", text, &["--load-id=again"]);
    case.assert_users([1, 1, 2, 2]);
    case.adds(2, "copy", text, &["--replace", "--null=a"]);
    case.assert_users([1, 2]);

    let case = Case(&cluster, "named");
    case.write("b", "u\n3\n");
    case.write("bare", "u,v\n");
    case.adds(3, "a", text, &["b", "bare", "--load-id=both"]);
    case.assert_refused(case.load("b", "u\n3\n", &["--null=x"]), FLAGS, &["both"]);
    assert_eq!(case.adds(0, "a", text, &[]), "both");
    // A header alone is no rows in common.
    case.adds(1, "c", "u,v\n4,b\n", &["--null=x"]);
    case.assert_users(1..=4);

    let case = Case(&cluster, "folders");
    let flag = "--folder-columns";
    case.write("day=2/a", text);
    let first = case.adds(4, "day=1/a", text, &["day=2", flag]);
    case.adds(3, "day=3/a", format!("{text}3,c\n"), &[flag]);
    case.assert_refused(case.load("day=2/a", text, &[flag, "--null=NA"]), FLAGS, &[&first]);
    assert!(case.load("day=2/a", text, &[]).failure().contains(FLAGS));
    case.assert_users([1, 1, 1, 2, 2, 2, 3]);
}

#[test]
fn files_in_other_folders_are_not_one_file_that_has_grown() {
    let cluster = Cluster::up(2);
    let case = Case(&cluster, "days");
    case.write("day=1/part.csv", "u\n1\n");
    case.adds(3, "day=2/part.csv", "u\n1\n2\n", &["day=1"]);
    case.adds(3, "day=3/part.csv", "u\n1\n2\n3\n", &[]);
    assert!(case.load("day=4/part.csv", "u\n1\n", &[]).failure().contains("--folder-columns"));
    case.adds(1, "day=4/part.csv", "u\n1\n", &["--folder-columns"]);
    for loaded in ["day=1/part.csv", "day=4/part.csv"] {
        case.adds(0, loaded, "u\n1\n", &[]);
    }
    case.assert_users([1, 1, 1, 1, 2, 2, 3]);

    let case = Case(&cluster, "shops");
    case.write("a/users.csv", "u\n1\n2\n");
    let refusal = case.load("b/users.csv", "u\n1\n2\n3\n", &["a"]).failure();
    assert!(refusal.contains("another file") && refusal.contains("--load-id"), "{refusal}");
    case.adds(5, "b/users.csv", "u\n1\n2\n3\n", &["a", "--load-id=both"]);
}

#[test]
fn a_file_that_has_grown_adds_only_its_new_rows() {
    let cluster = Cluster::up(2);
    let (case, mut text) = (Case(&cluster, "csv"), "Report\nu,page\n".to_owned());
    let mut load_ids = Vec::new();
    for users in [0..2, 2..3, 3..9000, 9000..9001] {
        text += &rows(users.clone());
        let added = (users.end - users.start) as u64;
        assert_eq!(case.load("logs/app.log", &text, &["--dry-run"]).json()["rows"], added);
        load_ids.push(case.adds(added, "logs/app.log", &text, &[]));
        assert_eq!(load_ids.last(), Some(&blake3::hash(text.as_bytes()).to_string()));
    }
    case.assert_users(0..9001);
    assert_eq!(case.load("logs/app.log", &text, &[]).json()["already_loaded"], true);
    case.adds(0, "renamed", &text, &[]);
    case.unload(&load_ids[0]);
    case.unload(&load_ids[2]);
    case.assert_users([2, 9000]);
    case.adds(8999, "logs/../logs/app.log", &text, &[]);
    case.unload(&load_ids[3]);
    case.adds(1, "logs/app.log", &text, &[]);

    text += &rows(9001..9002);
    let all = Vec::from_iter(load_ids.iter().map(String::as_str));
    case.assert_refused(case.load("other.csv", &text, &[]), "another name", &all);
    case.assert_refused(case.load("app.log", &text, &["--null=x"]), FLAGS, &all);
    // The log is rotated and compressed.
    case.write("logs/app.log.1.gz", gzip(&text));
    case.write("logs/app.log", format!("Report\nu,page\n{}", rows(9002..9004)));
    assert_eq!(case.run(&["logs"], "").json()["rows"], 3);
    case.assert_users(0..9004);
    let rewritten =
        case.load("app.log", text.replacen("\n3,page 3", "\n3,page 4", 1), &["--dry-run"]);
    assert!(rewritten.stderr.contains("rows that the two share are loaded again"), "{rewritten:?}");
    case.adds(9002, "app.log", &text, &["--replace"]);
    case.assert_users(0..9002);

    let case = Case(&cluster, "json");
    let members = [gzip("{\"u\":1,\"a\":true}\n"), gzip("{\"b\":\"x\",\"u\":2}\n")];
    case.adds(1, "a.gz", &members[0], &[]);
    case.adds(1, "a.gz", members.concat(), &[]);
    let all = cluster.rows("SELECT u, a, b FROM json ORDER BY u LIMIT 9");
    assert_eq!(all, json!([[1, true, null], [2, null, "x"]]));
    for (piped, added) in [("{\"u\":3}\n", 1), ("{\"u\":3}\n{\"u\":4}\n", 1)] {
        assert_eq!(case.run(&["-"], piped).json()["rows"], added);
    }
    // A copy and the file that grew from it, in one command.
    case.write("b.log.1", "{\"u\":5}\n");
    case.adds(2, "b.log", "{\"u\":5}\n{\"u\":6}\n", &["b.log.1"]);
    case.write("c.head", "{\"u\":7}\n");
    let refusal = case.load("c.json", "{\"u\":7}\n{\"u\":8}\n", &["c.head"]).failure();
    assert!(refusal.contains("leave c.head out"), "{refusal}");
    case.assert_users(1..=6);
    // A short file of quite another name may begin alike by chance.
    let other = case.load("tuesday", "{\"u\":5}\n{\"u\":7}\n", &[]);
    assert!(other.stderr.contains("rows that the two share are loaded again"), "{other:?}");
    case.assert_users([1, 2, 3, 4, 5, 5, 6, 7]);
}

#[test]
fn new_rows_are_read_as_in_the_whole_file() {
    let cluster = Cluster::up(1);
    let case = Case(&cluster, "lines");
    case.adds(1, "a", "u,v\r\n1,\"two\r\nlines\"", &[]);
    let cut = case.adds(1, "a", "u,v\r\n1,\"two\r\nlines\"\r\n2,b", &[]);
    let text = "u,v\r\n1,\"two\r\nlines\"\r\n2,bc\r\n3,d\r\n";
    case.assert_refused(case.load("a", text, &[]), "inside a line", &[&cut]);
    case.unload(&cut);
    case.adds(2, "a", text, &[]);
    case.assert_users(1..=3);

    let case = Case(&cluster, "wide");
    let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    case.adds(1, "a", utf_16("\u{feff}u,v\n1,a\n"), &[]);
    case.adds(1, "a", utf_16("\u{feff}u,v\n1,a\n2,b\n"), &[]);
    case.assert_users(1..=2);

    // Only the first rows say that the day comes first, and that a point marks thousands.
    let case = Case(&cluster, "spelling");
    let text = "u;day;n\n1;31/01/2026;1.234,5\nbad\n2;soon;1,5\n";
    let flags = ["--time=day", "--rejects=bad"];
    assert_eq!(case.load("a", text, &flags).json()["rejected"], 2);
    let text = format!("{text}3;03/04/2026;2.000\n");
    case.adds(1, "a", &text, &[]);
    let rows = cluster.rows("SELECT day, n FROM spelling ORDER BY u LIMIT 9");
    assert_eq!(rows, json!([["2026-01-31", 1234.5], ["2026-04-03", 2000.0]]));
    let text = format!("{text}4;never;1\n5;01/01/2026;1\n");
    let refusal = case.load("a", &text, &[]).failure();
    assert!(refusal.contains("a: line 6, column `day`"), "{refusal}");
    let report = case.load("a", &text, &flags).json();
    assert_eq!((&report["rows"], &report["rejected"]), (&json!(1), &json!(1)));
    case.assert_users([1, 3, 5]);
}

#[tokio::test]
async fn a_load_that_has_only_a_digest_is_recognised_by_it() {
    let cluster = Cluster::up(1);
    let (case, text) = (Case(&cluster, "old"), "u\n1\n");
    // What the first release sent for this file, under `--load-id first`.
    let start = LoadStart { table: "old".into(), actor: "u".into(), ..LoadStart::default() };
    let digest = blake3::hash(text.as_bytes()).to_string();
    let steps = [Step::Start(start), source("first", &digest), lines("{\"u\":1}"), COMMIT];
    load(&cluster, steps).await.unwrap();
    assert_eq!(case.adds(0, "a", text, &[]), "first");
    case.assert_refused(case.load("a", text, &["--null=x", "--null=y"]), FLAGS, &["first"]);
    case.assert_users([1]);
}

#[tokio::test]
async fn of_two_loads_that_race_with_the_same_rows_only_one_commits() {
    let cluster = Cluster::up(1);
    let described = |id: &str, name: &str, end, opening: &str, compared_version| {
        let (name, hash, opening) = (name.into(), format!("{opening}{end}"), opening.into());
        let file =
            SourceFile { name, end, hash, opening, options: id.into(), ..Default::default() };
        let (load_id, digest, files) = (id.into(), id.into(), vec![file]);
        Step::Source(LoadSource { load_id, digest, files, compared_version, ..Default::default() })
    };
    let one = |source| load(&cluster, [start("events"), source, users(0..1), COMMIT]);
    let slow = Call::under_way(&cluster, "other").await;
    one(described("first", "log", 100, "ab", Some(0))).await.unwrap();
    let late = slow.end([described("flags", "copy", 100, "ab", Some(0)), users(0..1), COMMIT]);
    assert_refused(late.await, Code::FailedPrecondition, "`quadrat unload events first`");
    for (end, opening) in [(100, "ab"), (200, "abc"), (50, "a")] {
        let outcome = one(described("second", "log", end, opening, Some(0))).await;
        assert_refused(outcome, Code::FailedPrecondition, "meanwhile");
    }
    one(described("elsewhere", "log", 200, "xy", Some(0))).await.unwrap();
    one(described("compared", "log", 300, "abd", Some(1))).await.unwrap();
    one(described("on purpose", "log", 100, "ab", None)).await.unwrap();
    assert_eq!(count(&cluster, "events"), Some(4));

    let openings = vec!["xyz".into()];
    let request = FindLoadsRequest { table: "events".into(), openings, ..Default::default() };
    let found = cluster.tables().await.find_loads(request).await.unwrap().into_inner();
    assert_eq!(Vec::from_iter(found.similar_loads.iter().map(|it| &it.load_id)), ["elsewhere"]);

    let case = Case(&cluster, "commands");
    case.write("a", format!("u,page\n{}", rows(0..500)));
    let codes = std::thread::scope(|scope| {
        let flags = ["--null=a", "--null=b", "--null=c", "--null=d"];
        let case = &case;
        flags.map(|flag| scope.spawn(move || case.run(&["a", flag], "").code)).map(|it| it.join())
    });
    assert_eq!(codes.into_iter().flatten().filter(|code| *code == Some(0)).count(), 1);
    case.assert_users(0..500);
}
