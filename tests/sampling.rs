//! Population samples, row estimates and fast mode, against the whole table's truth.

use std::fmt::Display;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use crate::harness::Cluster;
use crate::reference::{Value, digest};

/// Replaces the table `t`, whose actor is `who`.
fn load(cluster: &Cluster, header: &str, lines: impl IntoIterator<Item: Display>) {
    let csv =
        lines.into_iter().fold(format!("{header}\n"), |text, line| text + &format!("{line}\n"));
    // This fails the first time, for want of a table.
    cluster.run(&["drop", "t"]);
    cluster.load("t", "t.csv", csv, &["--actor", "who"]);
}

fn hash_code(actor: i64) -> u64 {
    digest(&Value::Integer(actor)).0 >> 48
}

fn number(json: &Json) -> f64 {
    json.as_f64().unwrap_or_else(|| panic!("{json} is no number"))
}

/// Whether `interval` has `low` and `high` around `truth`.
fn holds(interval: &Json, truth: f64) -> bool {
    (number(&interval["low"])..=number(&interval["high"])).contains(&truth)
}

fn refusal(cluster: &Cluster, sql: &str) -> String {
    cluster.try_query(sql).expect_err(sql)["message"].to_string()
}

fn estimate_rows(cluster: &Cluster, flags: &[&str]) -> Json {
    cluster.run(&[&["estimate-rows", "t", "--format", "json"], flags].concat()).json()
}

#[test]
fn only_counts_and_sums_are_scaled_whatever_pattern_the_ids_have() {
    let cluster = Cluster::up(3);
    for step in [1, 65_536] {
        load(&cluster, "who,amount", (1..=200_000_i64).map(|n| format!("{},7", n * step)));
        let result = cluster.query(
            "SELECT COUNT(*), COUNT(DISTINCT who), SUM(amount), AVG(amount), MAX(amount),
                    COUNT(DISTINCT amount), quantile(amount, 0.5)
             FROM t SETTINGS sample = 0.1",
        );
        let row: Vec<f64> = result["rows"][0].as_array().unwrap().iter().map(number).collect();
        assert!(
            (row[0] / 200_000.0 - 1.0).abs() < 0.03 && row[1] == row[0].min(200_000.0),
            "{result}"
        );
        // Each is rounded on its own.
        assert!((row[2] - 7.0 * row[0]).abs() <= 4.0, "{result}");
        assert_eq!(row[3..], [7.0, 7.0, 1.0, 7.0]);
        let kinds: Vec<_> = (0..6).map(|column| &result["accuracy"][0][column]["kind"]).collect();
        assert_eq!(
            json!(kinds),
            // No sample can tell a constant from a value with rare exceptions.
            json!(["estimate", "estimate", "estimate", "unknown", "lower_bound", "lower_bound"])
        );
        assert!(
            (19_000.0..21_000.0).contains(&number(&result["stats"]["rows_scanned"])),
            "{result}"
        );
    }
}

#[test]
fn a_row_estimate_scales_the_rows_of_its_codes_and_is_unbiased() {
    const TRIALS: i64 = 40;
    const ROWS: i64 = 30_000;
    let cluster = Cluster::up(2);
    let (mut errors, mut rows_read) = (Vec::new(), 0.0);
    for trial in 0..TRIALS {
        let actors = (0..ROWS).map(|row| (trial << 32) + row / 2);
        load(&cluster, "who", actors.clone());
        let result = estimate_rows(&cluster, &["--percent", "0.1"]);
        // 0.1% is 65.5 codes, and a scale of 1,000 would be 0.7% high.
        let read = actors.filter(|&actor| hash_code(actor) < 66).count() as f64;
        assert_eq!(
            (&result["hash_codes"], number(&result["estimate"])),
            (&json!(66), (read * 65_536.0 / 66.0).round())
        );
        errors.push(number(&result["estimate"]) / ROWS as f64 - 1.0);
        rows_read += number(&result["rows_scanned"]);
    }
    let bias = errors.iter().sum::<f64>() / TRIALS as f64;
    let standard_error =
        errors.iter().map(|error| error * error).sum::<f64>().sqrt() / TRIALS as f64;
    let share_read = rows_read / (TRIALS * ROWS) as f64;
    println!("bias {bias:+.3}, standard error {standard_error:.3}, share read {share_read:.5}");
    assert!(bias.abs() < 3.0 * standard_error && (0.0008..0.0012).contains(&share_read));
}

#[test]
fn a_row_estimate_widens_to_a_thousand_actors_or_the_whole_table() {
    let cluster = Cluster::up(2);
    load(&cluster, "who", (0..5000).map(|row| row / 10));
    let whole = estimate_rows(&cluster, &[]);
    let fields = ["estimate", "low", "high", "hash_codes"].map(|field| number(&whole[field]));
    assert_eq!(fields, [5000.0, 5000.0, 5000.0, 65_536.0]);

    load(&cluster, "who", 0..100_000);
    let part = estimate_rows(&cluster, &[]);
    let codes = part["hash_codes"].as_u64().unwrap();
    let actors = (0..100_000).filter(|&actor| hash_code(actor) < codes).count();
    assert!((1000..10_000).contains(&actors) && holds(&part, 100_000.0), "{part}");
}

#[test]
fn fast_mode_stops_at_a_sample_that_is_good_enough_and_warns_of_lost_groups() {
    let cluster = Cluster::up(2);
    let unread = (0..).find(|&actor| hash_code(actor) >= 4096).unwrap();
    let platform =
        |who: i64| if who == unread { "watch" } else { ["ios", "web"][who as usize % 2] };
    load(&cluster, "who,platform", (0..120_000).map(|who| format!("{who},{}", platform(who))));

    let by_platform = "SELECT platform, COUNT(*) FROM t GROUP BY 1 SETTINGS mode = 'fast'";
    let sampled = cluster.query(&format!("{by_platform}, max_error = 0.05"));
    assert_eq!(sampled["stats"]["sample"], 0.0625, "{sampled}");
    assert_eq!(sampled["rows"].as_array().unwrap().len(), 2);
    assert!(sampled["warnings"].to_string().contains("may be missing"), "{sampled}");
    for row in 0..2 {
        let (count, interval) = (number(&sampled["rows"][row][1]), &sampled["accuracy"][row][1]);
        assert!(holds(interval, 60_000.0), "{sampled}");
        assert!(
            0.95 * count <= number(&interval["low"]) && number(&interval["high"]) <= 1.05 * count
        );
    }

    let ends_exact = |sql: &str| {
        let (fast, complete) =
            (cluster.query(sql), cluster.query(&sql.replace("'fast'", "'complete'")));
        assert_eq!(fast["stats"]["sample"], 1.0, "{sql}");
        for field in ["rows", "accuracy", "warnings"] {
            assert_eq!(fast[field], complete[field], "{sql}");
        }
        assert!(!fast["accuracy"].to_string().contains("kind"), "{sql}");
        fast["rows"].clone()
    };
    // A sixteenth of these actors is within 5%, but not within 2%.
    assert_eq!(ends_exact(by_platform)[1], json!(["watch", 1]));
    for (condition, rows) in [("platform = 'watch'", 1), ("who < 300", 300), ("who < 0", 0)] {
        let sql = format!("SELECT COUNT(*) FROM t WHERE {condition} SETTINGS mode = 'fast'");
        assert_eq!(ends_exact(&sql), json!([[rows]]));
    }
    let rare =
        "SELECT who, COUNT(*) FROM t WHERE platform = 'watch' GROUP BY 1 SETTINGS mode = 'fast'";
    assert_eq!(ends_exact(rare), json!([[unread, 1]]));

    load(&cluster, "who,platform", (0..500).map(|who| format!("{who},web")));
    assert_eq!(ends_exact(by_platform), json!([["web", 500]]));
}

#[test]
fn an_interval_reaches_the_rows_of_a_heavy_actor_that_was_not_read() {
    let cluster = Cluster::up(2);
    let robot = (-100..0).find(|&actor| hash_code(actor) >= 32_768).unwrap();
    let actors = (0..60_000).chain(std::iter::repeat_n(robot, 40_000));
    load(&cluster, "who,amount", actors.map(|who| format!("{who},3")));

    let result = cluster.query("SELECT COUNT(*), SUM(amount) FROM t SETTINGS sample = 0.1");
    // The estimate is still the sample's alone.
    assert!((57_000.0..63_000.0).contains(&number(&result["rows"][0][0])), "{result}");
    assert!(holds(&result["accuracy"][0][0], 100_000.0), "{result}");
    assert!(holds(&result["accuracy"][0][1], 300_000.0), "{result}");
    assert!(holds(&estimate_rows(&cluster, &["--percent", "10"]), 100_000.0));
    let fast = "SELECT COUNT(*) FROM t SETTINGS mode = 'fast', max_error = 0.1";
    assert_eq!(cluster.rows(fast), json!([[100_000]]));
}

#[test]
fn an_interval_reaches_unread_rows_without_an_actor() {
    let cluster = Cluster::up(2);
    // Such rows are sampled together: by their date, or all at once in a table without time.
    let date = (1..=9).find(|day| hash_code(20_453 + day) >= 32_768).unwrap();
    assert!(hash_code(0) >= 6554);
    let line = |row| {
        if row < 60_000 {
            format!("{row},2026-01-0{date}\n")
        } else {
            format!(",2026-01-0{date}\n")
        }
    };
    let csv = format!("who,day\n{}", (0..100_000).map(line).collect::<String>());
    for (table, flags) in
        [("timeless", &["--actor", "who"][..]), ("dated", &["--actor", "who", "--time", "day"])]
    {
        cluster.load(table, "t.csv", &csv, flags);
        let result = cluster.query(&format!("SELECT COUNT(*) FROM {table} SETTINGS sample = 0.1"));
        assert!(number(&result["rows"][0][0]) < 63_000.0, "{result}");
        assert!(holds(&result["accuracy"][0][0], 100_000.0), "{result}");
    }
}

#[test]
fn what_hash_code_picks_is_counted_exactly_or_refused() {
    let cluster = Cluster::up(2);
    load(&cluster, "who,copy,name,odd", (0..60_000).map(|n| format!("{n},{n},n{n},{}", n % 2)));
    let count = |picks: &dyn Fn(i64) -> bool| (0..60_000).filter(|n| picks(*n)).count();
    let low = count(&|n| hash_code(n) < 32_768);
    let low_odd = count(&|n| hash_code(n) < 32_768 && n % 2 == 1);
    let names = count(&|n| digest(&Value::Text(format!("n{n}"))).0 >> 48 < 20_000);
    let is_low = "hash_code(who) < 32768";
    for (select, truth) in [
        (format!("COUNT(DISTINCT who) FROM t WHERE {is_low} AND odd = 1 GROUP BY odd"), low_odd),
        (format!("COUNT(DISTINCT who) FROM t GROUP BY {is_low} LIMIT 1"), 60_000 - low),
        (format!("COUNT(DISTINCT copy) FILTER (WHERE {is_low}) FROM t"), low),
        (format!("COUNT(DISTINCT who::float) FROM t WHERE {is_low}"), low),
        (format!("COUNT(DISTINCT CASE WHEN {is_low} THEN who END) FROM t"), low),
        (format!("overlap(who, odd = 1, {is_low}) FROM t"), low_odd),
        (format!("COUNT(*) FROM t WHERE {is_low}"), low),
        (format!("SUM(CASE WHEN {is_low} THEN 1 END) FROM t"), low),
        ("COUNT(*) FROM t WHERE hash_code(copy) < 32768".into(), low),
        ("COUNT(DISTINCT lower(name)) FROM t WHERE hash_code(name) < 20000".into(), names),
    ] {
        for settings in ["", "SETTINGS mode = 'fast', max_error = 0.2"] {
            let result = cluster.query(&format!("SELECT {select} {settings}"));
            let found = (&result["rows"][0][0], &result["accuracy"][0][0]);
            assert_eq!(found, (&json!(truth), &Json::Null), "{select} {settings}");
        }
        let error = refusal(&cluster, &format!("SELECT {select} SETTINGS sample = 0.1"));
        assert!(error.contains("`sample` can't go with this hash_code"), "{error}");
    }
    let error = refusal(&cluster, &format!("SELECT theta_sketch(who) FROM t WHERE {is_low}"));
    assert!(error.contains("theta_sketch can't go with this hash_code"), "{error}");

    // Text and integers share no hashes, so these are still sampled.
    for (select, truth) in [
        (format!("COUNT(DISTINCT name) FROM t WHERE {is_low}"), low),
        ("COUNT(*) FROM t WHERE hash_code(name) < 20000 SETTINGS sample = 0.5".into(), names),
    ] {
        let result = cluster.query(&format!("SELECT {select}"));
        assert!(holds(&result["accuracy"][0][0], truth as f64), "{result}");
    }
    let sql =
        format!("EXPLAIN SELECT COUNT(DISTINCT who) FROM t WHERE {is_low} SETTINGS mode = 'fast'");
    let explained = cluster.rows(&sql).to_string();
    for words in ["even in fast mode: hash_code may pick", "exact: hash_code may pick"] {
        assert!(explained.contains(words), "{explained}");
    }
}

#[test]
fn an_actors_own_numbers_are_never_scaled() {
    let cluster = Cluster::up(2);
    load(&cluster, "who,amount", (0..3000).map(|row| format!("{},5", row / 3)));
    for select in [
        "COUNT(*) FROM t GROUP BY who",
        "SUM(amount) FROM t GROUP BY amount, who",
        "COUNT(*) FROM t GROUP BY top_values(who, 2, MAX(amount))",
    ] {
        let error = refusal(&cluster, &format!("SELECT {select} SETTINGS sample = 0.1"));
        assert!(error.contains("by the actor `who`"), "{error}");
        let fast =
            cluster.rows(&format!("SELECT {select} SETTINGS mode = 'fast', max_error = 0.9"));
        assert_eq!(fast[0][0], if select.starts_with("SUM") { 15 } else { 3 });
    }
    let unscaled = "SELECT MAX(amount), AVG(amount) FROM t GROUP BY who SETTINGS sample = 0.1";
    assert_eq!(cluster.rows(unscaled)[0], json!([5, 5.0]));
}

#[test]
fn a_rare_event_has_no_interval_and_fast_mode_reads_on() {
    let cluster = Cluster::up(2);
    // None of the hundred buyers is in a 256th, and a handful are in a 16th.
    let buyers: Vec<_> = (0..).filter(|who| hash_code(*who) >= 256).take(100).collect();
    let line = |who| format!("{who},{}", if buyers.contains(&who) { 50 } else { 0 });
    load(&cluster, "who,amount", (0..100_000).map(line));
    for (measure, truth) in
        [("SUM(amount)", 5000.0), ("AVG(amount)", 0.05), ("AVG(amount + 7)", 7.05)]
    {
        for sample in [1.0 / 256.0, 1.0 / 16.0] {
            let result =
                cluster.query(&format!("SELECT {measure} FROM t SETTINGS sample = {sample}"));
            assert_eq!(result["accuracy"][0][0]["kind"], "unknown", "{result}");
        }
        let fast = format!("SELECT {measure} FROM t SETTINGS mode = 'fast', max_error = 0.2");
        assert_eq!(number(&cluster.rows(&fast)[0][0]), truth);
    }
}

#[test]
fn a_mean_is_not_trusted_while_a_robot_or_the_rows_without_an_actor_are_unread() {
    let cluster = Cluster::up(2);
    let robot = (-100..0).find(|&actor| hash_code(actor) >= 32_768).unwrap();
    for unread in [robot.to_string(), String::new()] {
        let people = (0..80_000).map(|who| format!("{who},{}", 100 + who % 10));
        load(
            &cluster,
            "who,ms",
            people.chain(std::iter::repeat_n(format!("{unread},1000"), 20_000)),
        );
        let sampled = cluster.query("SELECT AVG(ms) FROM t SETTINGS sample = 0.1");
        assert_eq!(sampled["accuracy"][0][0]["kind"], "unknown", "{sampled}");
        assert_eq!(cluster.rows("SELECT AVG(ms) FROM t SETTINGS mode = 'fast'"), json!([[283.6]]));
    }
    load(&cluster, "who,ms", (0..80_000).map(|who| format!("{who},{}", 100 + who % 10)));
    let fast = cluster.query("SELECT AVG(ms) FROM t SETTINGS mode = 'fast'");
    assert!(holds(&fast["accuracy"][0][0], 104.5) && fast["stats"]["sample"] != 1.0, "{fast}");
}

#[test]
fn each_days_interval_reaches_its_own_rows_without_an_actor() {
    let cluster = Cluster::up(2);
    let line = |row: i32| {
        let who = if row % 2 == 0 { String::new() } else { row.to_string() };
        format!("{who},2026-01-0{},3\n", 1 + row % 7)
    };
    let csv = format!("who,day,amount\n{}", (0..70_000).map(line).collect::<String>());
    cluster.load("t", "t.csv", &csv, &["--actor", "who", "--time", "day"]);
    for sample in [0.1, 0.5, 0.8] {
        let sql =
            format!("SELECT COUNT(*), SUM(amount) FROM t GROUP BY day SETTINGS sample = {sample}");
        let result = cluster.query(&sql);
        for day in (0..7).map(|day| &result["accuracy"][day]) {
            assert!(holds(&day[0], 10_000.0) && holds(&day[1], 30_000.0), "{result}");
        }
    }
}

/// The sketch crate's trials again, with the statistics that real servers build.
#[test]
#[ignore = "takes minutes: it loads a table for each trial"]
fn intervals_hold_on_pareto_totals() {
    const TRIALS: u64 = 300;
    const ACTORS: u64 = 50_000;
    let cluster = Cluster::up(2);
    let mut held = [0; 3];
    for trial in 0..TRIALS {
        let (mut random, mut rows) = (StdRng::seed_from_u64(trial), Vec::new());
        for who in (trial << 32..).take(ACTORS as usize) {
            let total = (1.0 - random.random::<f64>()).powf(-1.0 / 1.5) as usize;
            rows.extend((0..total).map(|_| (who, random.random_range(0..100))));
        }
        load(&cluster, "who,amount", rows.iter().map(|(who, amount)| format!("{who},{amount}")));
        let result = cluster.query(
            "SELECT COUNT(*), SUM(amount), COUNT(*) FILTER (WHERE who % 4 = 0) FROM t SETTINGS sample = 0.01",
        );
        let truths = [
            rows.len(),
            rows.iter().map(|row| row.1).sum(),
            rows.iter().filter(|row| row.0 % 4 == 0).count(),
        ];
        for (column, truth) in truths.into_iter().enumerate() {
            held[column] += u64::from(holds(&result["accuracy"][0][column], truth as f64));
        }
    }
    println!(
        "of {TRIALS} trials, the count, the sum and the count of a quarter of the actors held in {held:?}"
    );
    assert!(held.iter().all(|held| *held * 10 >= TRIALS * 9));
}
