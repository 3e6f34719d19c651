//! The stored fixture of each format opens, answers, and takes new loads. Never regenerate one.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Output, Server, quadrat, wait_for};

/// A folder for `--data`, with a copy of a fixture as its store.
struct Data(TempDir);

impl Data {
    fn of_format(format: u32) -> Self {
        let fixture =
            format!("{}/../lib/store/fixtures/format-{format}", env!("CARGO_MANIFEST_DIR"));
        let folder = TempDir::new().unwrap();
        for entry in walkdir::WalkDir::new(&fixture).into_iter().map(Result::unwrap) {
            let copy =
                folder.path().join("store").join(entry.path().strip_prefix(&fixture).unwrap());
            match entry.file_type().is_dir() {
                true => fs::create_dir_all(copy).unwrap(),
                false => _ = fs::copy(entry.path(), copy).unwrap(),
            }
        }
        Self(folder)
    }

    fn run(&self, args: &[&str]) -> Output {
        Output::of(quadrat().args(args).args(["--data=.", "--format=json"]).current_dir(&self.0))
    }

    fn load(&self, name: &str, text: &str, flags: &[&str]) -> Output {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self.run(&[&["load", "events", name], flags].concat())
    }

    fn up(&self, flags: &[&str]) -> Server {
        Server::start(
            &[&["up", "--shards=1", "--data", self.0.path().to_str().unwrap()], flags].concat(),
        )
    }

    fn totals(&self) -> Value {
        self.run(&["query", "SELECT COUNT(*), SUM(amount) FROM events"]).json()["rows"][0].take()
    }

    fn format_of(&self, version: &Value) -> Value {
        let entry = format!("store/tables/events/log/{:020}.json", version.as_u64().unwrap());
        let entry = fs::read(self.0.path().join(entry)).unwrap();
        serde_json::from_slice::<Value>(&entry).unwrap()["format"].take()
    }
}

#[test]
fn format_1_answers_and_becomes_format_2_with_its_first_file() {
    let data = Data::of_format(1);
    assert_eq!(data.totals(), json!([5, 6.25]));
    let defined = data.run(&["define", "events", "twice", "amount * 2"]).json();
    assert_eq!(data.format_of(&defined["version"]), 1);

    let text = "user,ts,amount\n7,2026-01-20T00:00:00Z,10\n";
    assert_eq!(data.format_of(&data.load("a.csv", text, &[]).json()["version"]), 2);
    data.load("a.csv", &format!("{text}8,2026-01-19T00:00:00Z,100\n"), &[]).success();
    assert_eq!(data.totals(), json!([7, 116.25]));
    assert_eq!(data.run(&["unload", "events", "first"]).json()["rows"], 3);
    assert_eq!(data.totals(), json!([4, 114.25]));
}

#[test]
fn format_2_still_knows_its_files() {
    // The fixture loaded this file with one row, with three, and then the one in a folder.
    let log = "user,ts,amount\n1,2026-01-17T00:00:00Z,1\n2,2026-01-17T00:00:01Z,NA\n\
               3,2026-01-17T00:00:02Z,4\n";
    let daily = "user,ts,amount\n4,2026-01-18T00:00:00Z,8\n";
    let data = Data::of_format(2);
    assert_eq!(data.totals(), json!([4, 13]));
    let grown = format!("{log}5,2026-01-17T00:00:03Z,16\n");
    assert!(data.load("app.log", &grown, &[]).failure().contains("other flags"));
    assert_eq!(data.load("app.log", &grown, &["--null=NA"]).json()["rows"], 1);
    let in_folder = |name| data.load(name, daily, &["--folder-columns"]).json();
    assert_eq!(in_folder("site=a/daily.csv")["load_ids"], json!(["daily"]));
    assert_eq!(in_folder("site=b/daily.csv")["rows"], 1);
    assert_eq!(data.totals(), json!([6, 37]));
}

fn post(server: &Server, table: &str, key: &str, body: &str) -> Value {
    let path = format!("/v1/tables/{table}/events?rejects=return");
    server.request("POST", &path, &[("Idempotency-Key", key)], body).json()
}

#[test]
fn format_2_opens_from_a_trimmed_log_and_knows_its_last_batches() {
    // Its table `stream` took four batches, of which it has forgotten the first two.
    let data = Data::of_format(2);
    let totals = || {
        data.run(&["query", "SELECT COUNT(*), SUM(amount) FROM stream"]).json()["rows"][0].take()
    };
    assert_eq!((totals(), &data.run(&["verify"]).json()["ok"]), (json!([4, 15]), &json!(true)));
    let server = data.up(&[]);
    let four = post(
        &server,
        "stream",
        "four",
        "{\"user\":3,\"amount\":\"lots\"}\n{\"user\":3,\"amount\":8}",
    );
    assert_eq!((&four["already_loaded"], &four["rejected"][0]["line"]), (&json!(true), &json!(1)));
    drop(server);
    data.run(&["unload", "stream", "one"]).failure();
    assert_eq!(data.run(&["delete", "stream", "--actor=1"]).json()["rows"], 2);
    assert_eq!(totals(), json!([2, 10]));
}

#[test]
fn format_1_stays_so_under_a_stream_until_it_is_trimmed() {
    const BATCHES: u64 = 200;
    let data = Data::of_format(1);
    let row = r#"{"user":9,"ts":"2026-01-20T00:00:00Z","amount":1}"#;
    let server = data.up(&[]);
    let versions = Vec::from_iter(
        (0..BATCHES).map(|n| post(&server, "events", &n.to_string(), row)["version"].take()),
    );
    assert!(versions.iter().all(|version| data.format_of(version) == 1));
    drop(server);

    let server = data.up(&[
        "--clean-up-after=5s",
        "--keep-log=5s",
        "--keep-batch-ids=3",
        "--keep-batch-ids-for=5s",
    ]);
    let has_entry = |version: u64| {
        data.0.path().join(format!("store/tables/events/log/{version:020}.json")).exists()
    };
    wait_for("the log to be trimmed", || (1..100).all(|version| !has_entry(version)).then_some(()));
    drop(server);
    let loads = data.run(&["loads", "events"]).json();
    let ids = Vec::from_iter(loads["loads"].as_array().unwrap().iter().map(|it| &it["load_id"]));
    assert_eq!(ids, ["first", "second", "197", "198", "199"]);
    assert_eq!(
        (data.totals(), &data.run(&["verify"]).json()["ok"]),
        (json!([205, 206.25]), &json!(true))
    );
}
