//! `define`, `undefine` and `estimate-rows`.

use serde_json::json;

use crate::harness::{Cluster, run};

fn shop() -> Cluster {
    let cluster = Cluster::up_on_folder(2);
    cluster.load("shop", "shop.csv", "user,amount\n1,0\n1,5\n2,7\n3,0\n", &["--actor", "user"]);
    cluster
}

#[test]
fn names_are_listed_used_and_kept_in_the_store() {
    let cluster = shop();
    let buyers = "COUNT(DISTINCT user) FILTER (WHERE paid)";
    cluster.run(&["define", "shop", "paid", "amount > 0"]).success();
    cluster.run(&["define", "shop", "buyers", buyers]).success();
    assert_eq!(cluster.rows("SELECT buyers FROM shop"), json!([[2]]));
    let again = cluster.run(&["define", "shop", "paid", "-amount < -5", "--format", "json"]).json();
    assert_eq!(again, json!({"table": "shop", "name": "paid", "replaced": true, "version": 4}));
    assert_eq!(cluster.rows("SELECT buyers FROM shop"), json!([[1]]));
    assert_eq!(
        cluster.run(&["estimate", "shop", "NOT paid", "--format", "json"]).json()["rows"],
        3
    );

    // Another cluster has only the store to go by.
    let folder = cluster.path("");
    let listed = || {
        let args = ["describe", "shop", "--format", "json", "--data", folder.to_str().unwrap()];
        run(&args).json()["definitions"].take()
    };
    let paid = json!({"name": "paid", "expression": "-amount < -5"});
    assert_eq!(listed(), json!([{"name": "buyers", "expression": buyers}, paid]));
    cluster.run(&["undefine", "shop", "BUYERS"]).success();
    assert_eq!(listed(), json!([paid]));
    assert!(cluster.try_query("SELECT buyers FROM shop").is_err());
}

#[test]
fn a_change_that_would_break_a_name_is_refused_and_commits_nothing() {
    let cluster = shop();
    cluster.run(&["define", "shop", "cents", "amount * 100"]).success();
    cluster.run(&["define", "shop", "revenue", "SUM(cents)"]).success();
    let clashing = cluster.write("clash.csv", "user,Cents\n1,2\n");
    for (args, cause) in [
        (&["define", "shop", "Amount", "1"][..], "is a column"),
        (&["define", "shop", "cents", "revenue + 1"], "revenue"),
        (&["define", "shop", "cents", "user > 1"], "revenue"),
        (&["define", "shop", "x", "amonut"], "did you mean `amount`?"),
        (&["define", "shoe", "x", "1"], "no table `shoe`"),
        (&["undefine", "shop", "cents"], "revenue"),
        (&["undefine", "shop", "cent"], "did you mean `cents`?"),
        (&["load", "shop", &clashing], "named expression"),
    ] {
        let error = cluster.run(args).failure();
        assert!(error.contains(cause), "{args:?}: {error}");
    }
    assert_eq!(cluster.run(&["describe", "shop", "--format", "json"]).json()["version"], 3);
}

#[test]
fn estimate_rows_scales_the_count_of_some_hash_codes() {
    let cluster = Cluster::up(2);
    let rows: String = (0..60_000).map(|row| format!("{}\n", row / 3)).collect();
    cluster.load("t", "t.csv", format!("a\n{rows}"), &["--actor", "a"]);
    let estimate = |flags: &[&str]| {
        let report =
            cluster.run(&[&["estimate-rows", "t", "--format", "json"], flags].concat()).json();
        ["estimate", "low", "high", "hash_codes"].map(|field| report[field].as_u64().unwrap())
    };
    let code_of = |actor| quadrat_sketch::Hashed::integer(actor).code();
    let actors_below =
        |codes: u64| (0..20_000).filter(|it| u64::from(code_of(*it)) < codes).count() as u64;

    let [rows, low, high, codes] = estimate(&["--percent", "25"]);
    assert_eq!((rows, codes), (4 * 3 * actors_below(16_384), 16_384));
    assert!((57_000..60_000).contains(&low) && (60_000..63_000).contains(&high), "{low} to {high}");
    assert_eq!(estimate(&["--percent", "100"]), [60_000, 60_000, 60_000, 65_536]);
    let [.., codes] = estimate(&[]);
    assert!(actors_below(codes) >= 1000 && codes < 65_536, "{codes}");
    for percent in ["0", "-1", "100.5", "NaN"] {
        let error = cluster.run(&["estimate-rows", "t", "--percent", percent]).failure();
        assert!(error.contains("percent"), "{error}");
    }
}
