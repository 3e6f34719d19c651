//! `quadrat estimate` and `quadrat estimate-join`.

use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{METHODS, estimate, estimate_join};
use crate::harness::Cluster;

/// Each column's values. Conditions use them too, and the constants that follow.
const COLUMNS: [(&str, &[&str], &[&str]); 6] = [
    (
        "i",
        &["-9223372036854775807", "-1", "0", "2", "3", "9223372036854775807"],
        &["1", "2.5", "-0.5", "1e19", "-1e19", "'NaN'::float"],
    ),
    ("x", &["'-Infinity'", "-2.5", "-0.0", "0", "8.5", "'Infinity'", "'NaN'"], &["1", "8"]),
    ("s", &["'a'", "'a%'", "'ab'", "'abcdefgh'", "'b'", "'é'"], &["''", "'aa'", "'z'"]),
    ("b", &["true", "false"], &[]),
    ("d", &["'1969-12-31'", "'2026-01-01'", "'2026-01-03'"], &["'2026-01-02'"]),
    ("t", &["'2026-01-01T00:00:00Z'", "'2026-01-01T00:00:00.5Z'"], &["'2026-01-01'", "1000000000"]),
];

fn condition(random: &mut StdRng, columns: &[usize], depth: u32) -> String {
    let (name, values, others) = COLUMNS[*columns.choose(random).unwrap()];
    let constants = [values, others, &["NULL"]].concat();
    let [a, b] = [(); 2].map(|()| *constants.choose(random).unwrap());
    let not = *["", "NOT "].choose(random).unwrap();
    match random.random_range(if depth == 0 { 3..9 } else { 0..6 }) {
        0 => format!("NOT ({})", condition(random, columns, depth - 1)),
        connective @ (1 | 2) => {
            let [left, right] = [(); 2].map(|()| condition(random, columns, depth - 1));
            format!("({left} {} {right})", if connective == 1 { "AND" } else { "OR" })
        }
        3 => format!("{name} {not}BETWEEN {a} AND {b}"),
        4 => {
            let [a, b] = [(); 2].map(|()| *[values, &["NULL"]].concat().choose(random).unwrap());
            format!("{name} {not}IN ({a}, {b})")
        }
        5 if name == "s" => {
            format!(
                "s {not}LIKE '{}'",
                ["a%", "ab%%", "%", "a", "a\\%", "é%"].choose(random).unwrap()
            )
        }
        5 if name == "b" => format!("{not}b"),
        6 => format!("{name} IS {not}NULL"),
        _ => format!("{name} {} {a}", ["=", "<>", "<", "<=", ">", ">="].choose(random).unwrap()),
    }
}

/// With few values and few rows, nothing is left to guess. The scan gives the truth.
#[test]
fn predicates_mean_what_they_mean_in_where() {
    let (cluster, mut random) = (Cluster::up(2), StdRng::seed_from_u64(1));
    let mut rows = String::from("a,i,x,s,b,d,t\n");
    for actor in 0..400 {
        let cells =
            COLUMNS.map(|(_, values, _)| *[values, &[""]].concat().choose(&mut random).unwrap());
        rows += &format!("{actor},{}\n", cells.join(",").replace('\'', ""));
    }
    cluster.load("e", "e.csv", rows, &["--actor", "a"]);
    let truth = |predicate: &str| {
        cluster.rows(&format!("SELECT COUNT(*) FROM e WHERE {predicate}"))[0][0].as_f64().unwrap()
    };
    for case in 0..300 {
        let predicate = condition(&mut random, &[case % COLUMNS.len()], 2);
        let rows = truth(&predicate);
        for method in ["exact-or-histogram", "mcv-histogram", "auto"] {
            assert_eq!(estimate(&cluster, "e", &predicate, method), rows, "{method}: {predicate}");
        }
        let predicate = condition(&mut random, &[0, 1, 2, 3, 4, 5], 3);
        assert_eq!(estimate(&cluster, "e", &predicate, "auto"), truth(&predicate), "{predicate}");
    }
    for predicate in ["s LIKE '%b'", "NOT upper(s) = 'AB' OR b", "i < x", "extract(day FROM d) = 3"]
    {
        assert_eq!(estimate(&cluster, "e", predicate, "auto"), truth(predicate), "{predicate}");
    }
}

#[test]
fn text_that_was_cut_is_judged_only_where_its_start_is_enough() {
    let cluster = Cluster::up(2);
    let start = format!("https://{}/", "x".repeat(125));
    // Every `url` is long, and one `page` in a hundred is.
    let row = |n: usize| {
        let file = format!("{}.{}", n % 10, ["html", "png"][n % 2]);
        format!("{n},{start}{file},{}{file}\n", if n % 100 == 1 { &*start } else { "/" })
    };
    let rows = format!("a,url,page\n{}", String::from_iter((0..1000).map(row)));
    cluster.load("t", "t.csv", rows, &["--actor", "a"]);
    for (predicate, methods, truth) in [
        ("url LIKE '%.png'".to_owned(), &["auto"][..], 500),
        (format!("lower(url) = '{start}3.png'"), &["auto"], 100),
        ("CASE WHEN url LIKE '%.png' THEN 1 ELSE 0 END = 0".into(), &["auto"], 500),
        (format!("url LIKE '{start}3%'"), &METHODS, 100),
        (format!("url NOT LIKE '{start}3%'"), &METHODS, 900),
        (format!("url < '{start}3'"), &METHODS, 300),
    ] {
        for &method in methods {
            let error = cluster.run(&["estimate", "t", &predicate, "--method", method]).failure();
            let expected = format!("`{method}` can't judge this predicate: statistics hold only");
            assert!(error.contains(&expected) && error.contains("0 to 1000 rows"), "{error}");
        }
        let sql = format!("SELECT COUNT(*) FROM t WHERE {predicate}");
        assert_eq!(cluster.rows(&sql)[0][0], truth);
        assert_eq!(cluster.rows(&format!("{sql} SETTINGS mode = 'fast'"))[0][0], truth);
        cluster.query(&format!("EXPLAIN {sql}"));
    }
    for (predicate, truth, margin) in [
        (format!("url = '{start}3.png'"), 100.0, 0.0),
        (format!("url LIKE '{}%'", &start[..120]), 1000.0, 0.0),
        (format!("url NOT LIKE 'ftp{start}%'"), 1000.0, 0.0),
        (format!("url > 'ftp{start}'"), 1000.0, 0.0),
        ("a < 900 OR url LIKE '%.png'".into(), 950.0, 50.0),
        ("page LIKE '%.png'".into(), 500.0, 10.0),
    ] {
        let rows = estimate(&cluster, "t", &predicate, "auto");
        assert!((rows - truth).abs() <= margin, "{predicate}: {rows}");
    }
    let plan = cluster.rows("EXPLAIN SELECT COUNT(*) FROM t WHERE a < 500 GROUP BY url");
    assert!(plan.as_array().unwrap().contains(&json!(["estimate", "groups", "10"])), "{plan}");
}

#[derive(Clone, Copy)]
struct Order {
    user: u64,
    city: u64,
    cents: u64,
}

impl Order {
    fn region(self) -> u64 {
        self.city % 20
    }
}

/// Five times as many rows as the sample has, with more users than a summary can list.
fn orders() -> (Cluster, Vec<Order>) {
    let (cluster, mut random) = (Cluster::up(3), StdRng::seed_from_u64(2));
    let mut skewed = |most: f64| most.powf(random.random()) as u64;
    let order = |_| Order { user: skewed(1e6), city: skewed(2000.0), cents: skewed(1e9) };
    let orders: Vec<_> = (0..150_000).map(order).collect();
    for some in orders.chunks(75_000) {
        let line = |it: &Order| format!("{},c{},{},{}\n", it.user, it.city, it.region(), it.cents);
        let rows = format!("user,city,region,cents\n{}", String::from_iter(some.iter().map(line)));
        cluster.load("orders", "orders.csv", rows, &["--actor", "user"]);
    }
    (cluster, orders)
}

fn q_error(estimate: f64, truth: usize) -> f64 {
    let ratio = estimate.max(1.0) / truth.max(1) as f64;
    ratio.max(1.0 / ratio)
}

#[test]
fn auto_is_close_on_skewed_and_correlated_columns_and_on_joins() {
    let (cluster, orders) = orders();
    type Test = fn(&Order) -> bool;
    let cases: [(&str, Test); 12] = [
        ("user = 1", |it| it.user == 1),
        ("user > 999000", |it| it.user > 999_000),
        ("cents BETWEEN 1000000 AND 2000000", |it| (1_000_000..=2_000_000).contains(&it.cents)),
        ("city LIKE 'c19%'", |it| it.city.to_string().starts_with("19")),
        ("city LIKE '%77'", |it| it.city % 100 == 77),
        ("cents % 10 = 3", |it| it.cents % 10 == 3),
        ("city = 'c47' AND region = 7", |it| it.city == 47),
        ("city = 'c1907' AND region = 7", |it| it.city == 1907),
        ("city = 'c3' AND region = 7", |_| false),
        ("city = 'c1' OR region = 1", |it| it.region() == 1),
        ("region = 2 AND NOT city = 'c2'", |it| it.region() == 2 && it.city != 2),
        ("region = 5 AND cents < 1000 AND user > 9", |it| {
            it.region() == 5 && it.cents < 1000 && it.user > 9
        }),
    ];
    for (predicate, test) in cases {
        let truth = orders.iter().filter(|order| test(order)).count();
        let rows = estimate(&cluster, "orders", predicate, "auto");
        assert!(q_error(rows, truth) < 1.25, "{predicate}: {rows}, not {truth}");
    }

    // The other methods multiply, and so are far off here.
    let share = |test: Test| orders.iter().filter(|order| test(order)).count() as f64 / 150_000.0;
    let product = 150_000.0 * share(|it| it.city == 3) * share(|it| it.region() == 7);
    assert_eq!(estimate(&cluster, "orders", cases[8].0, "mcv-histogram"), product.round());

    let rows: String = (1000..41_000).map(|id| format!("{}.0\n", 2 * id)).collect();
    cluster.load("some", "some.csv", format!("id\n{rows}"), &["--actor", "id"]);
    let truth =
        orders.iter().filter(|it| it.user % 2 == 0 && (2000..82_000).contains(&it.user)).count();
    let rows = estimate_join(&cluster, "orders.user", "some.id", "auto");
    assert!(q_error(rows, truth) < 1.25, "{rows}, not {truth}");

    let mut counts = HashMap::<_, usize>::new();
    orders.iter().for_each(|order| *counts.entry(order.user).or_default() += 1);
    let truth = counts.values().map(|rows| rows * rows).sum();
    for method in METHODS.into_iter().filter(|method| *method != "exact-or-histogram") {
        let rows = estimate_join(&cluster, "orders.user", "orders.user", method);
        assert!(q_error(rows, truth) < 1.05, "{method}: {rows}, not {truth}");
    }
}

#[test]
fn what_cannot_be_estimated_is_refused_by_name() {
    let cluster = Cluster::up(2);
    cluster.load("t", "t.csv", "user,page,day\n1,a,2026-01-01\n", &["--actor", "user"]);
    let too_many = Vec::from_iter(["stats", "t"].into_iter().chain(["page"; 65]));
    for (args, cause) in [
        (&["stats", "u"][..], "no table `u`"),
        (&["stats", "t", "pgae"], "no column `pgae` in `t`; did you mean `page`?"),
        (&too_many, "at most 64 columns"),
        (&["estimate", "u", "user = 1"], "no table `u`"),
        (&["estimate", "t", "usr = 1"], "no column `usr`"),
        (&["estimate", "t", "page = 1"], "can't compare"),
        (&["estimate", "t", "user"], "boolean"),
        (
            &["estimate", "t", "user = 1", "--method", "best"],
            "no method `best`; the methods are cms-",
        ),
        (
            &["estimate", "t", "page LIKE '%a'", "--method", "cms-uniform"],
            "`cms-uniform` can't judge",
        ),
        (&["estimate-join", "t.user", "t.page"], "`t.user` (integer) with `t.page` (text)"),
        (&["estimate-join", "t.user", "t.day"], "(date)"),
        (&["estimate-join", "t.user", "u.user"], "no table `u`"),
        (&["estimate-join", "t.user", "t.id"], "no column `id`"),
        (&["estimate-join", "t", "t.user"], "TABLE.COLUMN"),
    ] {
        let error = cluster.run(args).failure();
        assert!(error.contains(cause), "{args:?}: {error}");
    }
}
