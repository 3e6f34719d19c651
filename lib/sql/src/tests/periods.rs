use quadrat_core::time::parse_date;

use super::*;

/// Checks the periods that `time_offset(count(*), span)` alone has the shards read, given in UTC.
#[track_caller]
fn assert_reads(span: &str, clauses: &str, expected: &[(&str, &str)]) {
    let plan = planned(&format!("SELECT time_offset(count(*), '{span}') FROM t {clauses}"));
    let expected: Vec<_> = expected.iter().map(|(start, end)| at(start)..at(end)).collect();
    assert_eq!(plan.main.scan.periods.unwrap(), expected);
    assert!(plan.main.scan.conditions.is_empty() && plan.main.scan.keys.is_empty());
}

#[test]
fn a_week_follows_the_clock_and_168_hours_do_not() {
    let range = "WHERE ts >= '2024-03-12 09:00' AND ts < '2024-03-12 10:00' SETTINGS time_zone = 'America/New_York'";
    assert_reads("1 week", range, &[("2024-03-05 14:00", "2024-03-05 15:00")]);
    assert_reads("168 hours", range, &[("2024-03-05 13:00", "2024-03-05 14:00")]);
}

#[test]
fn buckets_are_cut_to_the_range() {
    let clauses = "WHERE ts >= '2024-06-10 18:00' AND '2024-06-12 06:00' > ts AND ts > '2024-01-01' GROUP BY ts::date";
    let expected = [
        ("2024-06-03 18:00", "2024-06-04"),
        ("2024-06-04", "2024-06-05"),
        ("2024-06-05", "2024-06-05 06:00"),
    ];
    assert_reads("1 week", clauses, &expected);
}

#[test]
fn a_comparison_of_a_date_or_a_bucket_is_a_range() {
    #[rustfmt::skip]
    let ranges = [
        ("ts::date = '2024-05-02'", "2024-05-01", "2024-05-02"),
        ("ts::date BETWEEN '2024-05-02' AND '2024-05-04'", "2024-05-01", "2024-05-04"),
        ("'2024-05-02' < ts::date AND ts < '2024-05-04 09:00'", "2024-05-02", "2024-05-03 09:00"),
        ("ts::date::timestamptz BETWEEN '2024-05-02 09:00' AND '2024-05-04 09:00'", "2024-05-02", "2024-05-04"),
        ("date_trunc('month', ts) = '2024-05-01'", "2024-04-30", "2024-05-31"),
        ("date_trunc('month', ts) > '2024-05-01' AND date_trunc('week', ts)::date <= '2024-06-05'", "2024-05-31", "2024-06-09"),
        ("date_trunc('week', ts::date) >= '2024-05-07' AND time_bucket('6 hours', ts) < '2024-05-20 07:00'", "2024-05-12", "2024-05-19 12:00"),
        ("extract(year FROM ts) = 2024", "2023-12-31", "2024-12-31"),
        ("ts::date = '2024-03-11' SETTINGS time_zone = 'America/New_York'", "2024-03-10 05:00", "2024-03-11 04:00"),
    ];
    for (condition, start, end) in ranges {
        assert_reads("1 day", &format!("WHERE {condition}"), &[(start, end)]);
    }
    for never in [
        "date_trunc('day', ts) = '2024-05-02 09:00'",
        "ts::date = NULL",
        "extract(year FROM ts) > 99999",
    ] {
        assert_reads("1 day", &format!("WHERE {never}"), &[]);
    }
}

#[test]
fn a_missing_end_is_the_tables_own() {
    assert_reads("1 day", "", &[("2023-12-31", "2024-12-30 12:00:00.000001")]);
    let closed = "WHERE ts BETWEEN '2024-05-02' AND '2024-05-03'";
    assert_reads("1 day", closed, &[("2024-05-01", "2024-05-02 00:00:00.000001")]);
}

#[test]
fn a_month_keeps_the_length_of_a_day() {
    let clauses = "WHERE ts >= '2024-03-28' AND ts < '2024-04-02' GROUP BY date_trunc('day', ts)";
    let expected =
        [("2024-02-28", "2024-02-29"), ("2024-02-29", "2024-03-01"), ("2024-03-01", "2024-03-02")];
    assert_reads("1 month", clauses, &expected);
    assert_reads(
        "1 month",
        "WHERE ts >= '2024-03-30' AND ts < '2024-03-31'",
        &[("2024-02-29", "2024-03-01")],
    );
    // 10 March has 23 hours there.
    let clauses = "WHERE ts >= '2024-04-10' AND ts < '2024-04-11' GROUP BY ts::date SETTINGS time_zone = 'America/New_York'";
    assert_reads("1 month", clauses, &[("2024-03-10 05:00", "2024-03-11 04:00")]);
}

#[test]
fn a_month_moves_both_ends_of_a_longer_period() {
    let clauses = "WHERE ts >= '2024-03-01' AND ts < '2024-04-16' GROUP BY date_trunc('month', ts)";
    assert_reads("1 month", clauses, &[("2024-02-01", "2024-03-01"), ("2024-03-01", "2024-03-16")]);
}

#[test]
fn a_range_far_wider_than_the_table_costs_nothing() {
    let sql = "SELECT count(*), time_offset(count(*), '1 week') FROM t
               WHERE ts >= '0001-01-01' AND ts < '9999-01-01' GROUP BY date_trunc('day', ts)";
    assert_eq!(planned(sql).main.scan.periods.unwrap().len(), 366);
}

#[test]
fn an_empty_range_reads_nothing() {
    assert_reads("1 day", "WHERE ts >= '2024-05-02' AND ts < '2024-05-01'", &[]);
    assert_reads("1 day", "WHERE ts >= NULL GROUP BY ts::date", &[]);
}

#[test]
fn a_date_column_works_in_whole_days() {
    let day = |text| i64::from(parse_date(text).unwrap());
    let schema = Schema { time: Some(4), ..schema() };
    let periods = |sql: &str| {
        let statement = &parse::statement(sql)?;
        let settings = &Settings::of(statement, &[], Limits::default())?;
        let facts = &TableFacts {
            schema: &schema,
            definitions: &BTreeMap::new(),
            rows: 1,
            events: Some((day("2024-01-01")..=day("2024-03-31")).into()),
        };
        plan::plan(Question {
            statement,
            parameters: &[],
            settings,
            facts,
            other_tables: &[],
            now: 0,
            winners: &[],
            results: &[],
        })
        .map(|plan| plan.main.scan.periods.unwrap())
    };
    let found = periods(
        "SELECT time_offset(count(*), '1 week') FROM t WHERE day > '2024-03-29' GROUP BY day",
    );
    assert_eq!(
        found.unwrap(),
        [day("2024-03-23")..day("2024-03-24"), day("2024-03-24")..day("2024-03-25")]
    );
    let error = periods("SELECT time_offset(count(*), '36 hours') FROM t").unwrap_err();
    assert!(error.to_string().contains("whole days"), "{error}");
}
