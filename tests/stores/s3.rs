//! What is particular to S3, against a server that misbehaves on demand.

use std::process::Command;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::mock::{Fault, Mock, Request};
use super::users_csv;
use crate::harness::{Output, SECRET_KEY, Server, quadrat, s3_variables, wait_for};

const STORE: &str = "s3://bucket/some/prefix";

/// `quadrat up` on a mock.
struct Up {
    server: Server,
    folder: TempDir,
}

impl Up {
    fn on(mock: &Mock) -> Self {
        Self::with(&[], &s3_variables(&mock.endpoint))
    }

    fn with(flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let args =
            ["up", "--data", folder.path().to_str().unwrap(), "--store", STORE, "--shards=1"];
        Self { server: Server::start_with(&[&args, flags].concat(), variables), folder }
    }

    fn run(&self, args: &[&str]) -> Output {
        Output::of(quadrat().args(args).args(["--format=json", "--server", &self.server.url()]))
    }

    fn load(&self, table: &str, csv: &str) -> Output {
        let path = self.folder.path().join("input.csv");
        std::fs::write(&path, csv).unwrap();
        self.run(&["load", table, path.to_str().unwrap(), "--actor=user"])
    }

    fn rows(&self, sql: &str) -> Value {
        self.run(&["query", sql]).json()["rows"].take()
    }
}

/// A server that is expected to refuse to start.
fn doomed(mock: &Mock, store: &str) -> Command {
    let mut command = quadrat();
    command.args(["merge-server", "--store", store, "--shard-servers", &mock.endpoint[7..]]);
    command.args(["--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--log-level=debug"]);
    command.envs(s3_variables(&mock.endpoint)).env("AWS_METADATA_ENDPOINT", &mock.endpoint);
    command
}

fn is_commit(request: &Request) -> bool {
    request.method == "PUT" && request.key.contains("/log/")
}

#[test]
fn wrong_settings_are_refused_by_name_before_anything_is_sent() {
    let mock = Mock::start();
    let with_password = mock.endpoint.replace("//", "//me:hunter2@");
    let no_keys = [("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")];
    let cases: [(&str, &[_], &str); 11] = [
        (STORE, &no_keys, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass --instance-cr"),
        (STORE, &no_keys[..1], "AWS_ACCESS_KEY_ID is not"),
        (STORE, &no_keys[1..], "AWS_SECRET_ACCESS_KEY is not"),
        (STORE, &[("AWS_SESSION_TOKEN", "hunter2\nhunter2")], "AWS_SESSION_TOKEN has"),
        (STORE, &[("AWS_REGION", "us east")], "AWS_REGION must"),
        (STORE, &[("AWS_ENDPOINT_URL", &mock.endpoint[7..])], "AWS_ENDPOINT_URL must"),
        (STORE, &[("AWS_ENDPOINT_URL", &with_password)], "AWS_ENDPOINT_URL must"),
        ("s3://me:hunter2@bucket/prefix", &[], "`s3://BUCKET/PREFIX`"),
        ("s3://", &[], "`s3://BUCKET/PREFIX`"),
        ("s3://bucket/a/../b", &[], "`s3://BUCKET/PREFIX`"),
        ("gs://bucket", &[], "no `gs://` stores"),
    ];
    for (store, variables, words) in cases {
        let error = Output::of(doomed(&mock, store).envs(variables.iter().copied())).failure();
        assert!(error.contains(words) && !error.contains("hunter2"), "{words}: {error}");
    }
    assert!(mock.state().requests.is_empty());
}

#[test]
fn with_the_flag_a_containers_credentials_sign_the_requests() {
    let (mock, agent) = (Mock::start(), Mock::start());
    let issued = json!({"AccessKeyId": "issued", "SecretAccessKey": SECRET_KEY, "Token": "session",
        "Expiration": "2999-01-01T00:00:00Z"});
    agent.misbehave(move |_| Some(Fault::Answer(200, issued.to_string())));
    let token = tempfile::NamedTempFile::new().unwrap();
    let variables = [
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
        ("AWS_METADATA_ENDPOINT", &agent.endpoint),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &agent.endpoint),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.path().to_str().unwrap()),
    ];
    let variables = [&s3_variables(&mock.endpoint)[..], &variables].concat();
    let up = Up::with(&["--instance-credentials"], &variables);
    up.load("t", &users_csv(0..3)).success();
    for (request, _) in &mock.state().requests {
        assert!(request.headers["authorization"].contains("Credential=issued/"));
    }
}

#[test]
fn a_store_that_ignores_or_lacks_conditional_puts_is_refused() {
    let mock = Mock::start();
    Up::on(&mock).load("t", &users_csv(0..3)).success();
    let identity = || mock.state().objects["some/prefix/store.json"].clone();
    let before = identity();
    mock.misbehave(|_| Some(Fault::IgnoreCondition));
    for store in [STORE, "s3://bucket/new"] {
        let error = Output::of(&mut doomed(&mock, store)).failure();
        assert!(error.contains("ignores conditional puts") && error.contains(store), "{error}");
    }
    assert_eq!(identity(), before);

    let unknown = || Fault::Answer(400, "<Error><Code>NotImplemented</Code></Error>".into());
    mock.misbehave(move |request| request.headers.contains_key("if-none-match").then(unknown));
    let error = Output::of(&mut doomed(&mock, STORE)).failure();
    assert!(error.contains("conditional put") && error.contains("NotImplemented"), "{error}");
}

#[test]
fn a_server_waits_for_a_store_that_is_down_when_it_starts() {
    let mock = Mock::start();
    // One more than the client's own retries.
    let mut outage = 0..11;
    mock.misbehave(move |_| outage.next().map(|_| Fault::Answer(503, String::new())));
    let up = Up::on(&mock);
    assert!(up.server.log().contains("waiting for the store"), "{}", up.server.log());
    up.load("t", &users_csv(0..3)).success();
}

#[test]
fn only_the_status_says_whether_a_store_is_worth_waiting_for() {
    let mock = Mock::start();
    for (status, words) in [(501, "501 Not Implemented"), (301, "check AWS_REGION")] {
        mock.misbehave(move |_| Some(Fault::Answer(status, String::new())));
        let error = Output::of(&mut doomed(&mock, STORE)).failure();
        assert!(error.contains(words) && !error.contains("waiting"), "{error}");
    }

    // The server hangs up once more than the client retries, and then refuses, to end the wait.
    let mut outage = 0..11;
    mock.misbehave(move |_| {
        Some(outage.next().map_or(Fault::Answer(403, String::new()), |_| Fault::DoAndHangUp))
    });
    let error = Output::of(&mut doomed(&mock, "s3://redirects/prefix")).failure();
    assert!(error.contains("waiting for the store") && error.contains("403 Forbidden"), "{error}");
}

#[test]
fn a_missing_bucket_is_not_taken_for_an_empty_store() {
    let mock = Mock::start();
    mock.misbehave(|_| Some(Fault::Answer(404, "<Error><Code>NoSuchBucket</Code></Error>".into())));
    let error = Output::of(&mut doomed(&mock, STORE)).failure();
    assert!(error.contains("404 Not Found (NoSuchBucket); create the bucket first"), "{error}");
}

#[test]
fn no_secret_reaches_an_error_or_a_log_though_the_server_repeats_it() {
    const TOKEN: &str = "a-session-token";
    let mock = Mock::start();
    let variables = [&s3_variables(&mock.endpoint)[..], &[("AWS_SESSION_TOKEN", TOKEN)]].concat();
    let up = Up::with(&["--log-level=debug"], &variables);
    up.load("t", &users_csv(0..3)).success();
    mock.misbehave(|request| {
        assert_eq!(request.headers["x-amz-security-token"], TOKEN);
        let body =
            format!("<Error><Code>SignatureDoesNotMatch</Code>{:?}</Error>", request.headers);
        Some(Fault::Answer(403, body))
    });
    let texts = [
        Output::of(doomed(&mock, STORE).env("AWS_SESSION_TOKEN", TOKEN)).failure(),
        up.run(&["tables"]).failure(),
        up.load("other", &users_csv(0..3)).failure(),
        wait_for("a warning", || Some(up.server.log()).filter(|log| log.contains("Signature"))),
    ];
    for text in texts {
        assert!(text.contains("403 Forbidden (SignatureDoesNotMatch)"), "{text}");
        assert!(![TOKEN, SECRET_KEY, "Signature="].iter().any(|it| text.contains(it)), "{text}");
    }
}

#[test]
fn a_commit_is_read_back_whatever_its_put_was_answered() {
    let mock = Mock::start();
    let up = Up::on(&mock);
    let answer = |status| Fault::Answer(status, String::new());
    // The faults, and the statuses that the puts then get.
    let cases = [
        (vec![Fault::DoAndHangUp], vec![None, Some(412)]),
        (vec![Fault::DoAndAnswer(500)], vec![Some(500), Some(412)]),
        (vec![Fault::DoAndAnswer(409)], vec![Some(409)]),
        (vec![Fault::DoAndAnswer(403)], vec![Some(403)]),
        (vec![answer(409), answer(409)], vec![Some(409), Some(409), Some(200)]),
        (vec![answer(412)], vec![Some(412), Some(200)]),
        (vec![answer(503), Fault::DoAndHangUp], vec![Some(503), None, Some(412)]),
    ];
    for (version, (faults, statuses)) in (1..).zip(cases) {
        let mut faults = faults.into_iter();
        mock.misbehave(move |request| is_commit(request).then(|| faults.next()).flatten());
        mock.state().requests.clear();
        let loaded = up.load("t", &users_csv(version * 10..version * 10 + 10)).json();
        assert_eq!(
            (&loaded["version"], &loaded["already_loaded"]),
            (&json!(version), &json!(false))
        );
        let puts = |(request, status): &(Request, _)| is_commit(request).then_some(*status);
        assert_eq!(Vec::from_iter(mock.state().requests.iter().filter_map(puts)), statuses);
    }
    // Another server has only the store to go by, in listings of many pages.
    assert_eq!(
        Up::on(&mock).rows("SELECT COUNT(*), COUNT(DISTINCT user) FROM t"),
        json!([[70, 70]])
    );
}

#[test]
fn a_commit_that_cannot_be_read_back_has_an_unknown_outcome_and_keeps_its_files() {
    let mock = Mock::start();
    let up = Up::on(&mock);
    mock.misbehave(|request| match request.method.as_str() {
        "PUT" if is_commit(request) => Some(Fault::DoAndAnswer(400)),
        "GET" if request.key.contains("/log/") => Some(Fault::Answer(400, String::new())),
        _ => None,
    });
    let error = up.load("t", &users_csv(0..10)).failure();
    assert!(error.contains("unknown"), "{error}");
    mock.misbehave(|_| None);
    assert_eq!(up.load("t", &users_csv(0..10)).json()["already_loaded"], true);
    assert_eq!(Up::on(&mock).rows("SELECT SUM(user) FROM t"), json!([[45]]));
}

#[test]
fn a_query_only_looks_for_the_next_two_entries() {
    const QUERIES: usize = 20;
    let mock = Mock::start();
    let up = Up::on(&mock);
    up.load("t", &users_csv(0..10)).success();
    let started = std::time::Instant::now();
    mock.state().requests.clear();
    for _ in 0..QUERIES {
        assert_eq!(up.rows("SELECT SUM(user) FROM t"), json!([[45]]));
    }
    let state = mock.state();
    let count = |is: fn(&Request) -> bool| state.requests.iter().filter(|(it, _)| is(it)).count();
    // Work in the background lists the tables, and then looks at each. A busy one gets more looks.
    let busy_looks = started.elapsed().as_millis() as usize / 100;
    let rounds = count(|it| it.query.contains_key("delimiter")) + 2 + busy_looks;
    let looks = count(|it| it.method == "HEAD");
    assert!((2 * QUERIES..=2 * (QUERIES + 2 * rounds)).contains(&looks), "{looks} in {rounds}");
    assert_eq!(count(|it| it.method == "GET" && !it.key.is_empty()), 0);
}

#[test]
fn a_large_file_goes_in_parts_and_a_failed_upload_leaves_none() {
    // The tokens don't compress to much under half, so the file has several parts.
    let mut random = StdRng::seed_from_u64(1);
    let mut token =
        || String::from_iter((0..32).map(|_| format!("{:032x}", random.random::<u128>())));
    let csv = (0..50_000)
        .fold("user,token\n".to_owned(), |csv, user| csv + &format!("{user},{}\n", token()));
    let mock = Mock::start();
    let up = Up::on(&mock);
    let part = |request: &Request| request.query.get("partNumber").cloned();
    mock.misbehave(move |it| (part(it)? == "1").then(|| Fault::Answer(403, String::new())));
    assert!(up.load("t", &csv).failure().contains("can't write `s3://bucket/some/prefix/tables/t"));
    wait_for("the parts to go", || mock.state().uploads.is_empty().then_some(()));

    // Each part and each ranged read fails once.
    let mut seen = std::collections::HashSet::new();
    mock.misbehave(move |request| {
        let piece = part(request).or(request.headers.get("range").cloned())?;
        seen.insert(piece).then(|| Fault::Answer(503, String::new()))
    });
    up.load("t", &csv).success();
    assert!(mock.state().requests.iter().any(|(it, _)| part(it).as_deref() == Some("3")));
    let sql = "SELECT COUNT(DISTINCT token) FROM t SETTINGS exact = true";
    assert_eq!(up.rows(sql), json!([[50_000]]));
}

#[test]
fn a_shard_server_that_loses_the_store_says_so_and_one_that_waits_for_it_stops_cleanly() {
    let mock = Mock::start();
    let up = Up::on(&mock);
    let problem = || {
        let status = up.server.request("GET", "/metrics", &[], "").body;
        status.contains("quadrat_shard_replicas{shard=\"0\"} 0")
    };
    assert!(!problem());
    mock.misbehave(|_| Some(Fault::Answer(503, String::new())));
    wait_for("the replica to count as lost", || problem().then_some(()));

    let mut command = doomed(&mock, STORE);
    let waiting = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let opening =
        || mock.state().requests.iter().filter(|(it, _)| it.key.ends_with("store.json")).count();
    let before = opening();
    wait_for("it to try the store", || (opening() > before).then_some(()));
    Output::of(Command::new("sh").args(["-c", &format!("kill {}", waiting.id())])).success();
    Output::from(waiting.wait_with_output().unwrap()).success();

    mock.misbehave(|_| None);
    wait_for("the replica to be back", || (!problem()).then_some(()));
}

#[test]
fn a_kms_key_alone_encrypts_every_write() {
    let mock = Mock::start();
    let variables =
        [&s3_variables(&mock.endpoint)[..], &[("AWS_SSE_KMS_KEY_ID", "our-key")]].concat();
    Up::with(&[], &variables).load("t", &users_csv(0..3)).success();
    let state = mock.state();
    let puts = state.requests.iter().filter(|(request, _)| request.method == "PUT");
    let keys = Vec::from_iter(
        puts.map(|(it, _)| it.headers.get("x-amz-server-side-encryption-aws-kms-key-id")),
    );
    assert!(
        keys.len() >= 3 && keys.iter().all(|key| key.is_some_and(|it| it == "our-key")),
        "{keys:?}"
    );
}

#[test]
fn a_full_bucket_refuses_loads_at_once_and_shows_in_the_status() {
    let mock = Mock::start();
    let up = Up::on(&mock);
    up.load("t", &users_csv(0..3)).success();
    mock.misbehave(|request| {
        request
            .key
            .contains("/data/")
            .then_some(Fault::Answer(507, String::new()))
            .filter(|_| request.method == "PUT")
    });
    assert!(up.load("t", &users_csv(3..5)).failure().contains("Insufficient Storage"));
    assert!(up.run(&["status"]).failure().contains("is full"));
    assert_eq!(up.rows("SELECT COUNT(*) FROM t"), json!([[3]]));
    up.run(&["drop", "t"]).success();
}

#[test]
fn idle_tables_are_not_asked_about() {
    const TABLES: usize = 20;
    let mock = Mock::start();
    let up = Up::on(&mock);
    (0..TABLES).for_each(|n| _ = up.load(&format!("t{n}"), &users_csv(0..2)).success());
    // Polling would ask about each table between any two requests for the store's id.
    let pings = |count: usize| {
        mock.state().requests.clear();
        wait_for("a few signs of life", || {
            let requests = &mock.state().requests;
            (requests.iter().filter(|(it, _)| it.key.ends_with("store.json")).count() >= count)
                .then_some(requests.len())
        })
    };
    pings(1);
    wait_for("a quiet spell", || (pings(2) < TABLES).then_some(()));
}
