//! Each query of `docs/recipes.md` gives what its words promise, worked out here without SQL.

mod counts;
mod events;
mod journeys;

use serde_json::{Value, json};

use crate::harness::{Cluster, Server};

/// The one recipe that reads up to the end of the data on purpose.
const WITH_OPEN_ATTEMPTS: &str = "Lost, or still inside the window";

/// Each heading, with its query.
fn recipes() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../../docs/recipes.md").split("\n## ").skip(1).map(|section| {
        let sql = section.split("```").nth(1).unwrap().strip_prefix("sql\n").unwrap();
        (section.lines().next().unwrap(), sql)
    })
}

/// Of an interval such as `1 day 02:03:04.5`.
fn seconds(interval: &Value) -> f64 {
    let of_word = |word: &str| match word {
        "day" | "days" => 0.0,
        _ if word.contains(':') => {
            word.split(':').fold(0.0, |sum, part| sum * 60.0 + part.parse::<f64>().unwrap())
        }
        days => days.parse::<f64>().unwrap() * 86_400.0,
    };
    interval.as_str().unwrap().split(' ').map(of_word).sum()
}

/// The result's rows, with each interval replaced by the expected seconds if it stands for them: a mean to
/// the microsecond, and a quantile within its bounds.
fn rows_to_compare(result: &Value, expected: &Value) -> Value {
    let mut rows = result["rows"].clone();
    let columns = result["columns"].as_array().unwrap().iter().enumerate();
    for (column, _) in columns.filter(|(_, column)| column["type"] == "interval") {
        for (row, cells) in rows.as_array_mut().unwrap().iter_mut().enumerate() {
            let bound = |end| result["accuracy"][row][column].get(end).unwrap_or(&cells[column]);
            let bounds = seconds(bound("low")) - 1e-6..=seconds(bound("high")) + 1e-6;
            if expected[row][column].as_f64().is_some_and(|it| bounds.contains(&it)) {
                cells[column] = expected[row][column].clone();
            }
        }
    }
    rows
}

#[test]
fn every_recipe_gives_what_it_promises() {
    let (cluster, mut events) = (Cluster::up(3), events::generate());
    let flags = ["--actor", "user_id", "--time", "ts"];
    cluster.load("events", "events.csv", events::csv(&events), &flags);
    events.sort();
    for (heading, sql) in recipes() {
        let expected = counts::expected(&events, heading)
            .or_else(|| journeys::expected(&events, heading))
            .unwrap_or_else(|| panic!("the recipe {heading:?} has no expected answer"));
        let expected = Value::Array(expected);
        assert_eq!(rows_to_compare(&cluster.query(sql), &expected), expected, "{heading}");
    }
}

#[test]
fn every_recipe_runs_on_the_demo_table_with_no_warning_but_the_one_it_explains() {
    let demo = Server::start(&["demo", "--rows", "20000", "--shards", "2"]);
    for (heading, sql) in recipes() {
        let result =
            demo.request("POST", "/v1/query", &[], &json!({ "sql": sql }).to_string()).json();
        assert!(
            result["rows"][0].as_array().is_some_and(|row| !row.contains(&Value::Null)),
            "{heading}: {result}"
        );
        let warnings = result["warnings"].as_array().unwrap();
        let open = warnings.iter().filter(|it| it.as_str().unwrap().contains("still open"));
        let expected = usize::from(heading == WITH_OPEN_ATTEMPTS);
        assert_eq!((warnings.len(), open.count()), (expected, expected), "{heading}: {warnings:?}");
    }
}
