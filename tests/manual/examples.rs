//! The example clients, run as their page says, give HTTP's numbers and need the token.

use serde_json::{Value, json};

use super::blocks;
use super::tools::in_checkout;
use crate::harness::{Output, Server};

const READ_TOKEN: &str = "a-token-that-may-only-read";

#[test]
#[ignore = "needs grpcurl, and Python in a virtual environment"]
fn each_example_client_prints_the_estimates_and_their_intervals() {
    let tokens = ["--token", "a-token-that-may-do-anything", "--read-token", READ_TOKEN];
    let size = ["demo", "--rows", "20000", "--shards", "2", "--unique-limit", "16"];
    let demo = Server::start(&[&size[..], &tokens].concat());
    let sql =
        "SELECT platform, COUNT(DISTINCT user_id), time_offset(COUNT(DISTINCT user_id), '1 week')
        FROM events WHERE ts >= '2026-01-19' AND ts < '2026-01-26' AND platform = 'web' GROUP BY 1";
    let bearer = [("Authorization", &*format!("Bearer {READ_TOKEN}"))];
    let web = demo.request("POST", "/v1/query", &bearer, &json!({ "sql": sql }).to_string()).json();
    let (row, accuracy) = (&web["rows"][0], &web["accuracy"][0]);
    let figures = |at: usize| [&row[at], &accuracy[at]["low"], &accuracy[at]["high"]];
    let expected = [figures(1), figures(2)].concat();
    let expected: Vec<f64> = expected.into_iter().map(|it| Value::as_f64(it).unwrap()).collect();

    let scripts = blocks("examples/README.md", "sh");
    assert_eq!(scripts.len(), 3);
    for script in scripts {
        let run = |script: &str, token| {
            let variables = [("QUADRAT_SERVER", &*demo.url()), ("QUADRAT_TOKEN", token)];
            Output::of(in_checkout(script).envs(variables))
        };
        let printed = run(&script, READ_TOKEN).success();
        let words =
            printed.split_once("web").unwrap().1.split([' ', '\t', '\n', '"', ',', '(', ')']);
        let numbers = words.filter_map(|word| word.parse::<f64>().ok());
        assert_eq!(Vec::from_iter(numbers.take(expected.len())), expected, "{printed}");

        let refused = run(script.lines().last().unwrap(), "not-a-token-of-this-server");
        let is_named = refused.stderr.to_lowercase().contains("unauthenticated");
        assert!(refused.code != Some(0) && is_named, "{refused:?}");
    }
}
