//! The events of a wrong clock change no other period's answer.

use quadrat_proto::v1::CountUniqueRequest;
use quadrat_proto::v1::query_service_client::QueryServiceClient;
use serde_json::{Value, json};
use tokio_stream::StreamExt;

use crate::harness::Cluster;

const FLAGS: [&str; 4] = ["--actor", "u", "--time", "ts"];
const AHEAD: &str = "over a day ahead of now";
const EARLY: &str = "years before the rest";

/// Each leaves the range open on both sides.
const QUERIES: [&str; 9] = [
    "SELECT COUNT(DISTINCT u), time_offset(COUNT(DISTINCT u), '1 week') FROM t",
    "SELECT date_trunc('week', ts), COUNT(*), time_offset(COUNT(*), '1 week') FROM t GROUP BY 1",
    "SELECT ts::date, kind, rolling(COUNT(DISTINCT u), '3 days') FROM t GROUP BY 1, 2",
    "SELECT ts::date, cumulative(COUNT(DISTINCT u)) FROM t GROUP BY 1",
    "SELECT date_trunc('week', ts), retained(u, '1 week'), entered(u, '1 week'), \
     exited(u, '1 week') FROM t GROUP BY 1",
    "SELECT exited(u, '1 month') FROM t",
    "SELECT ts::date, COUNT(*) FROM t GROUP BY 1 SETTINGS fill_gaps = true",
    "SELECT ts::date, top_values(kind, 1), COUNT(*) FROM t GROUP BY 1, 2 SETTINGS fill_gaps = true",
    "SELECT ts::date, time_offset(total(COUNT(*)), '1 day') FROM t GROUP BY 1, kind \
     SETTINGS mode = 'fast', time_zone = 'America/New_York'",
];

/// 60 events, out of order, from Monday 1 to Wednesday 17 January 2024. The 9th has none. The two
/// kinds tie, so one more row would decide a ranking.
fn sound_rows(clock: &str) -> Vec<String> {
    let row = |i: usize| {
        let day = Some(1 + i * 7 % 17).filter(|day| *day != 9).unwrap_or(10);
        format!("{},2024-01-{day:02}{clock},{}\n", i * i % 23, ["a", "b"][i % 2])
    };
    (0..60).map(row).collect()
}

fn stray_rows(dates: &[&str], clock: &str) -> Vec<String> {
    dates.iter().zip(100..).map(|(date, actor)| format!("{actor},{date}{clock},b\n")).collect()
}

fn load(cluster: &Cluster, table: &str, files: &[Vec<String>]) {
    for rows in files {
        cluster.load(table, "rows.csv", format!("u,ts,kind\n{}", rows.concat()), &FLAGS);
    }
}

fn ask(cluster: &Cluster, table: &str, sql: &str) -> Value {
    cluster.query(&sql.replace("FROM t", &format!("FROM {table}")))
}

fn warnings(result: &Value) -> Vec<&str> {
    result["warnings"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect()
}

fn range(cluster: &Cluster, table: &str) -> Value {
    let reply = cluster.merge.request("GET", &format!("/v1/tables/{table}/range"), &[], "").json();
    json!([reply["first_time"], reply["last_time"], reply["rows_before"], reply["rows_after"]])
}

#[test]
fn strays_change_no_other_period() {
    let cluster = Cluster::up(3);
    let cases: [&[&str]; 7] = [
        &["2136-01-10"],
        &["9999-12-31"],
        &["0001-01-01"],
        &["1970-01-01"],
        &["1970-01-01", "1970-01-01", "1970-01-03"],
        &["2000-01-01", "0001-01-01", "9999-12-31", "1970-01-01", "2136-01-10"],
        &["1899-12-30", "2106-02-07"],
    ];
    for (unit, clock) in [("dates", ""), ("times", "T12:00:00Z")] {
        let sound = sound_rows(clock);
        load(&cluster, unit, std::slice::from_ref(&sound));
        let expected = QUERIES.map(|sql| ask(&cluster, unit, sql));
        let periods = |table: &str| {
            let mut steps = ask(&cluster, table, &format!("EXPLAIN {}", QUERIES[4]))["rows"].take();
            steps.as_array_mut().unwrap().retain(|step| step[0] == "periods");
            steps
        };

        for (number, dates) in cases.into_iter().enumerate() {
            let (table, strays) = (format!("{unit}_{number}"), stray_rows(dates, clock));
            let files = match (number + clock.len()) % 3 {
                0 => vec![[&sound[..30], &strays, &sound[30..]].concat()],
                1 => vec![strays, sound.clone()],
                _ => vec![sound.clone(), strays],
            };
            load(&cluster, &table, &files);
            assert_eq!(periods(&table), periods(unit), "{dates:?}");

            let early = dates.iter().filter(|date| **date < "2024").count();
            let counts = [(EARLY, early), (AHEAD, dates.len() - early)];
            for (sql, expected) in QUERIES.iter().zip(&expected) {
                let result = ask(&cluster, &table, sql);
                assert_eq!(result["rows"], expected["rows"], "{table}: {sql}");
                let mut found = warnings(&result);
                for (cause, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
                    let warning = found.remove(0);
                    let counted = format!("leaves out {count} event");
                    assert!(warning.contains(cause) && warning.contains(&counted), "{warning}");
                }
                assert_eq!(found, warnings(expected), "{table}: {sql}");
            }

            let plain = ask(&cluster, &table, "SELECT COUNT(*) FROM t WHERE ts >= '0001-01-01'");
            assert_eq!((&plain["rows"], warnings(&plain)), (&json!([[60 + dates.len()]]), vec![]));
            ask(&cluster, &table, "EXPLAIN SELECT COUNT(*) FROM t");
            let [first, last] = ["01", "17"].map(|day| format!("2024-01-{day}{clock}"));
            let found = range(&cluster, &table).to_string().replace("+00:00", "Z");
            assert_eq!(found, json!([first, last, early, counts[1].1]).to_string());
        }
    }
}

#[test]
fn a_range_that_is_spelled_out_counts_strays_in_their_own_periods() {
    let cluster = Cluster::up(2);
    let days = ["2024-01-01", "2024-01-01", "2024-01-02", "2024-01-02", "2024-01-02", "2024-01-03"];
    let strays = ["0001-01-01", "1970-01-01", "9999-12-30"];
    let clock = "T00:00:00Z";
    load(&cluster, "t", &[stray_rows(&[&days[..], &strays].concat(), clock)]);

    let result = cluster.query(
        "SELECT ts::date, COUNT(*), time_offset(COUNT(*), '1 day') FROM t
         WHERE ts >= '0001-01-01' AND ts < '9999-12-31 12:00' GROUP BY 1",
    );
    let expected = json!([
        ["0001-01-01", 1, null],
        ["0001-01-02", 0, 1],
        ["1970-01-01", 1, null],
        ["1970-01-02", 0, 1],
        ["2024-01-01", 2, null],
        ["2024-01-02", 3, 2],
        ["2024-01-03", 1, 3],
        ["2024-01-04", 0, 1],
        ["9999-12-30", 1, 0],
        ["9999-12-31", 0, 1],
    ]);
    assert_eq!((&result["rows"], warnings(&result)), (&expected, vec![]));

    let before_year_1 =
        "SELECT time_offset(COUNT(*), '3000 years'), exited(u, '3000 years') FROM t";
    assert_eq!(cluster.rows(before_year_1), json!([[null, null]]));
    let first_days = "SELECT ts::date, rolling(COUNT(*), '1 week'), entered(u, '1 month') FROM t
                      WHERE ts >= '0001-01-01' AND ts < '0001-01-03' GROUP BY 1";
    assert_eq!(cluster.rows(first_days), json!([["0001-01-01", 1, null], ["0001-01-02", 1, null]]));
}

#[test]
fn history_and_forecasts_are_not_strays() {
    let cluster = Cluster::up(2);
    let tables: [(&str, &[&str]); 3] = [
        ("census", &["1990-04-01", "2000-04-01", "2010-04-01", "2020-04-01"]),
        ("halves", &["2001-01-01", "2001-01-02", "2024-01-01", "2024-01-02"]),
        ("forecast", &["2130-01-01", "2130-06-01", "2131-01-01", "2132-01-01"]),
    ];
    for (table, dates) in tables {
        load(&cluster, table, &[stray_rows(dates, "")]);
        let sql = "SELECT date_trunc('year', ts), cumulative(COUNT(*)) FROM t GROUP BY 1";
        let result = ask(&cluster, table, sql);
        assert_eq!(result["rows"].as_array().unwrap().last().unwrap()[1], 4, "{table}");
        assert_eq!(result["warnings"], json!([]));
        assert_eq!(range(&cluster, table), json!([dates[0], dates[3], 0, 0]));
    }
}

#[test]
fn the_range_follows_loads_and_removals_and_allows_a_day() {
    let cluster = Cluster::up(2);
    load(&cluster, "t", &[sound_rows(""), stray_rows(&["1970-01-01"], "")]);
    assert_eq!(range(&cluster, "t"), json!(["2024-01-01", "2024-01-17", 1, 0]));

    let in_hours = |hours| {
        let time = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours);
        time.strftime("%F").to_string()
    };
    let (tomorrow, later) = (in_hours(24), in_hours(72));
    load(&cluster, "t", &[stray_rows(&["1971-01-01", &tomorrow, &later], "")]);
    assert_eq!(range(&cluster, "t"), json!(["2024-01-01", tomorrow, 2, 1]));
    cluster.run(&["delete", "t", "--actor", "100", "--actor", "101"]).success();
    assert_eq!(range(&cluster, "t"), json!(["2024-01-01", "2024-01-17", 0, 1]));
}

#[tokio::test]
async fn count_unique_leaves_strays_out_of_an_open_range() {
    let cluster = Cluster::up(2);
    let dates = ["2024-01-01", "2024-01-08", "2024-01-08", "2136-01-01", "0001-01-01"];
    load(&cluster, "t", &[stray_rows(&dates, "")]);
    let request = CountUniqueRequest {
        table: "t".into(),
        column: "u".into(),
        bucket: "week".into(),
        time_offset: "1 week".into(),
        ..Default::default()
    };
    let mut client = QueryServiceClient::new(cluster.channel().await);
    let mut pages = client.count_unique(request).await.unwrap().into_inner();
    let page = pages.next().await.unwrap().unwrap();
    let counts = page.rows.into_iter().map(|row| {
        let counts = row.values.into_iter().skip(1);
        Vec::from_iter(counts.map(|count| quadrat_proto::to_cell(count).value.as_i64()))
    });
    assert_eq!(Vec::from_iter(counts), [[Some(1), None], [Some(2), Some(1)]]);
    assert_eq!(page.summary.unwrap().warnings.len(), 2);
}

#[test]
fn a_partial_answer_has_the_same_range_and_is_not_remembered() {
    let mut cluster = Cluster::separate(2);
    let dates = [["1970-01-01"; 10], ["9999-12-31"; 10]].concat();
    load(&cluster, "t", &[[sound_rows(""), stray_rows(&dates, "")].concat()]);
    let sql = "SELECT ts::date, COUNT(*) FROM t GROUP BY 1 SETTINGS fill_gaps = true";

    cluster.shards[1].kill();
    assert_eq!(cluster.try_query(sql).unwrap_err()["code"], "unavailable");
    assert_eq!(
        cluster.try_query(&format!("{sql}, nope = 1")).unwrap_err()["code"],
        "invalid_argument"
    );
    let partial = cluster.query(&format!("{sql}, allow_partial = true"));
    assert_eq!(partial["complete"], false);
    let days = partial["rows"].as_array().unwrap();
    assert!(!days.is_empty());
    assert!(days.iter().all(|day| day[0].as_str().unwrap().starts_with("2024-01")), "{partial}");

    cluster.shards[1].restart();
    let whole = crate::harness::wait_for("the shard", || cluster.try_query(sql).ok());
    assert_eq!(whole["rows"].as_array().unwrap().len(), 17);
    assert_eq!(range(&cluster, "t"), json!(["2024-01-01", "2024-01-17", 10, 10]));
}
