//! Windows, set operations, shares and listings, on a table small enough to answer by eye.

use serde_json::json;

use crate::harness::Cluster;

/// Nobody comes on the 3rd.
const VISITS: &str = "\
day,who,place,spent
2026-03-01,1,a,10
2026-03-01,2,a,20
2026-03-01,2,b,
2026-03-02,2,b,5
2026-03-02,3,All others,1
2026-03-02,3,All others,1
2026-03-04,1,,7
2026-03-04,4,a,3
";

fn visits() -> Cluster {
    let cluster = Cluster::up(3);
    cluster.load("visits", "visits.csv", VISITS, &["--actor", "who", "--time", "day"]);
    cluster
}

#[test]
fn measures_cover_the_periods_that_the_page_gives_them() {
    let cluster = visits();
    let by_day = |measure: &str| {
        let sql = format!("SELECT {measure} FROM visits GROUP BY day SETTINGS fill_gaps = true");
        json!(Vec::from_iter(cluster.rows(&sql).as_array().unwrap().iter().map(|row| &row[0])))
    };
    for (measure, expected) in [
        ("SUM(spent)", json!([30, 7, null, 10])),
        ("rolling(COUNT(DISTINCT who), '2 days')", json!([2, 3, 2, 2])),
        ("cumulative(COUNT(DISTINCT place))", json!([2, 3, 3, 3])),
        ("time_offset(cumulative(SUM(spent)), '1 day')", json!([null, 30, 37, 37])),
        ("rolling(time_offset(COUNT(*), '1 day'), '2 days')", json!([null, 3, 6, 3])),
        ("retained(who, '1 day')", json!([null, 1, 0, 0])),
        ("entered(who, '1 day')", json!([null, 1, 0, 2])),
        ("exited(who, '1 day')", json!([null, 1, 2, 0])),
        ("retained(place, '3 days')", json!([null, null, null, 1])),
        ("retained((who, place), '1 day')", json!([null, 1, 0, 0])),
        ("rolling(retained(who, '2 days'), '2 days')", json!([null, null, 1, 1])),
        ("overlap(who, place = 'a', place = 'b')", json!([1, 0, 0, 0])),
        ("cumulative(overlap(place, who = 1, who = 4))", json!([0, 0, 0, 1])),
    ] {
        assert_eq!(by_day(measure), expected, "{measure}");
    }
}

#[test]
fn only_the_periods_that_a_measure_counts_give_a_group_its_rows() {
    let cluster = visits();
    for measure in ["COUNT(*)", "COUNT(*) + 0"] {
        let sql = format!(
            "SELECT day, cumulative(time_offset({measure}, '2 days')) FROM visits WHERE place = 'All others' GROUP BY day"
        );
        assert_eq!(cluster.rows(&sql), json!([["2026-03-04", 2]]), "{measure}");
    }
}

#[test]
fn buckets_that_a_condition_on_time_only_empties_come_with_a_warning() {
    let cluster = visits();
    let ask = |condition: &str| {
        let sql = format!(
            "SELECT COUNT(*) FROM visits WHERE {condition} GROUP BY day SETTINGS fill_gaps = true"
        );
        cluster.query(&sql)
    };
    let narrowed = ask("day = '2026-03-02'");
    assert_eq!((&narrowed["rows"], &narrowed["warnings"]), (&json!([[3]]), &json!([])));
    let emptied = ask("extract(day FROM day) = 2");
    assert_eq!(emptied["rows"], json!([[0], [3], [0], [0]]));
    assert!(emptied["warnings"][0].as_str().unwrap().contains("not buckets"), "{emptied}");

    let overlapping = cluster.try_query("SELECT retained(who, '3 days') FROM visits").unwrap_err();
    assert!(overlapping.to_string().contains("from 2026-03-01 until 2026-03-05"), "{overlapping}");
}

#[test]
fn totals_rankings_and_listings_mean_what_the_page_says() {
    let cluster = visits();
    for (sql, expected) in [
        (
            "SELECT place, COUNT(DISTINCT who), total(COUNT(DISTINCT who)) FROM visits GROUP BY 1 HAVING COUNT(*) > 1",
            json!([["All others", 1, 4], ["a", 3, 4], ["b", 1, 4]]),
        ),
        (
            "SELECT who, day, total(COUNT(*)) FROM visits WHERE who < 3 GROUP BY 1, 2",
            json!([[1, "2026-03-01", 3], [1, "2026-03-04", 1], [2, "2026-03-01", 3], [2, "2026-03-02", 1]]),
        ),
        (
            "SELECT who, COUNT(*), total(cumulative(COUNT(*))) FROM visits WHERE who > 2 AND day > '2026-03-02'
             GROUP BY who, day SETTINGS fill_gaps = true",
            json!([[4, 0, 0], [4, 1, 1]]),
        ),
        // The value `All others` ties with `b`, and is the lesser.
        (
            "SELECT top_values(place, 2) AS top, COUNT(*), COUNT(DISTINCT who) FROM visits GROUP BY top ORDER BY top DESC",
            json!([["a", 3, 3], ["All others", 2, 1], ["All others", 3, 2]]),
        ),
        (
            "SELECT top_values(place, 2, SUM(spent)), SUM(spent) FROM visits GROUP BY 1",
            json!([["a", 33], [null, 7], ["All others", 7]]),
        ),
        ("SELECT top_values(who, 1), COUNT(*) FROM visits GROUP BY 1", json!([["2", 3], ["All others", 5]])),
        ("SELECT top_values(who, 1), COUNT(*) FROM visits WHERE who > 9 GROUP BY 1", json!([])),
        ("SELECT COUNT(DISTINCT (who, place)), COUNT(DISTINCT (place, NULL)) FROM visits", json!([[6, 4]])),
        ("SELECT quantile(spent, 0), quantile(spent, 0.5), quantile(spent, 1) FROM visits", json!([[1.0, 5.0, 20.0]])),
        ("SELECT DISTINCT place FROM visits", json!([["All others"], ["a"], ["b"], [null]])),
        ("SELECT DISTINCT COUNT(*) AS n FROM visits GROUP BY who ORDER BY n DESC OFFSET 1", json!([[2], [1]])),
        ("SELECT * FROM visits ORDER BY spent DESC LIMIT 2", json!([["2026-03-01", 2, "b", null], ["2026-03-01", 2, "a", 20]])),
        ("SELECT who FROM visits LIMIT 4 OFFSET 3", json!([[2], [2], [3], [3]])),
        ("SELECT who FROM visits ORDER BY spent NULLS LAST LIMIT 3", json!([[3], [3], [4]])),
        ("SELECT 'x' FROM visits WHERE who = 1 LIMIT 9", json!([["x"], ["x"]])),
        ("SELECT who FROM visits LIMIT 0", json!([])),
    ] {
        assert_eq!(cluster.rows(sql), expected, "{sql}");
    }
}

#[test]
fn explain_names_the_periods_and_says_why_a_measure_is_exact_or_not() {
    let cluster = visits();
    let check = |sql: &str, expected: &[[&str; 3]]| {
        let result = cluster.query(&format!("EXPLAIN {sql}"));
        assert_eq!(result["stats"]["rows_scanned"], 0);
        for [step, subject, detail] in expected {
            let is_it = |row: &serde_json::Value| {
                row[0] == *step && row[1] == *subject && row[2].as_str().unwrap().contains(detail)
            };
            let rows = result["rows"].as_array().unwrap();
            assert!(rows.iter().any(is_it), "no {step} {subject} {detail} in {:#}", result["rows"]);
        }
    };
    check(
        "SELECT COUNT(*), rolling(COUNT(DISTINCT who), '2 days'), retained(place, '1 day')
         FROM visits WHERE day >= '2026-03-03' AND spent + 1 > 2 GROUP BY day SETTINGS unique_limit = 3",
        &[
            ["periods", "current", "2 from '2026-03-03' until '2026-03-05'"],
            ["periods", "rolling 2 days", "2 from '2026-03-02' until '2026-03-05'"],
            ["periods", "1 day earlier", "2 from '2026-03-02' until '2026-03-04'"],
            ["filter", "(spent + 1) > 2", ""],
            ["measure", "count(*)", "exact"],
            ["measure", "rolling(count(DISTINCT who), '2 days')", "may be sampled"],
            ["measure", "retained(place, '1 day')", "over 3 values"],
        ],
    );
    check(
        "SELECT COUNT(DISTINCT who) FROM visits WHERE day < '2026-03-03'",
        &[
            ["periods", "current", "from '2026-03-01' until '2026-03-03'"],
            ["measure", "count(DISTINCT who)", "exact: shards share no actor"],
        ],
    );
    check(
        "SELECT SUM(spent), COUNT(DISTINCT place) FROM visits SETTINGS sample = 0.5",
        &[
            ["actors", "who", "32768 of the 65536"],
            ["measure", "sum(spent)", "scaled up"],
            ["measure", "count(DISTINCT place)", "a lower bound"],
        ],
    );
}
