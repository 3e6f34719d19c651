//! Apache DataSketches' own library, through Python, reads and combines `theta_sketch`.

use std::fs::File;
use std::ops::Range;
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::harness::{Cluster, Output};
use crate::reference::{Value, digest};

fn value(column: &str, number: i64) -> Value {
    match column {
        "page" => Value::Text(format!("/été/{number}")),
        _ => Value::Integer(number * 7 - 1000),
    }
}

fn json_of(value: &Value) -> Json {
    if let Value::Text(text) = value { json!(text) } else { json!(value.whole()) }
}

#[test]
#[ignore = "needs Python's datasketches"]
fn datasketches_reads_unites_and_intersects_our_sketches() {
    let cluster = Cluster::up(3);
    let line = |n| {
        let [who, item, page] = ["who", "item", "page"].map(|column| json_of(&value(column, n)));
        format!("{}\n", json!({"n": n, "who": who, "item": item, "page": page}))
    };
    cluster.load("t", "t.jsonl", (0..60_000).map(line).collect::<String>(), &["--actor", "who"]);

    for column in ["who", "item", "page"] {
        for size in [0, 1, 900, 60_000] {
            let sql = format!("SELECT theta_sketch({column}) FROM t WHERE n < {size}");
            let theirs = size / 3..size * 2 + 5;
            let values: Vec<Json> = theirs.clone().map(|n| json_of(&value(column, n))).collect();
            let request = json!({"sketch": cluster.rows(&sql)[0][0], "values": values});
            let request = File::open(cluster.write("request.json", request.to_string())).unwrap();
            let mut python = Command::new("python3");
            let reply =
                Output::of(python.args(["-c", include_str!("combine.py")]).stdin(request)).json();

            let theta = reply["given"]["theta"].as_u64().unwrap();
            assert_eq!(theta < i64::MAX as u64, size == 60_000, "{sql}");
            let check = |name: &str, numbers: Range<i64>| {
                let hashes = numbers.clone().map(|n| digest(&value(column, n)).0 >> 1);
                let mut hashes: Vec<u64> = hashes.filter(|hash| *hash < theta).collect();
                hashes.sort_unstable();
                assert!(reply[name]["hashes"] == json!(hashes), "the {name} of {sql}");
                let (estimate, truth) =
                    (reply[name]["estimate"].as_f64().unwrap(), numbers.count() as f64);
                assert!(
                    (estimate - truth).abs() <= 0.03 * truth,
                    "the {name} of {sql}: {estimate}"
                );
            };
            check("given", 0..size);
            check("union", 0..theirs.end);
            check("intersection", theirs.start..size);
        }
    }
}
