//! The flights' statistics, against DuckDB's.

use std::process::Command;

use serde_json::{Value as Json, json};

use super::{fields, stats};
use crate::harness::{Cluster, Output};

const ROWS: usize = 336_776;
const FIELDS: &str = "name nulls distinct min max size_bytes max_length";

fn from_duckdb() -> Json {
    json!([
        ["year", 0, 1, 2013, 2013, 2694208, 8],
        ["month", 0, 12, 1, 12, 2694208, 8],
        ["day", 0, 31, 1, 31, 2694208, 8],
        ["dep_time", 8255, 1318, 1, 2400, 2628168, 8],
        ["sched_dep_time", 0, 1021, 106, 2359, 2694208, 8],
        ["dep_delay", 8255, 527, -43, 1301, 2628168, 8],
        ["arr_time", 8713, 1411, 1, 2400, 2624504, 8],
        ["sched_arr_time", 0, 1163, 1, 2359, 2694208, 8],
        ["arr_delay", 9430, 577, -86, 1272, 2618768, 8],
        ["carrier", 0, 16, "9E", "YV", 673552, 2],
        ["flight", 0, 3844, 1, 8500, 2694208, 8],
        ["tailnum", 2512, 4043, "D942DN", "N9EAMQ", 2003987, 6],
        ["origin", 0, 3, "EWR", "LGA", 1010328, 3],
        ["dest", 0, 105, "ABQ", "XNA", 1010328, 3],
        ["air_time", 9430, 509, 20, 695, 2618768, 8],
        ["distance", 0, 214, 17, 4983, 2694208, 8],
        ["hour", 0, 20, 1, 23, 2694208, 8],
        ["minute", 0, 60, 0, 59, 2694208, 8],
        [
            "time_hour",
            0,
            6936,
            "2013-01-01T10:00:00+00:00",
            "2014-01-01T04:00:00+00:00",
            2694208,
            8
        ],
    ])
}

#[test]
#[ignore = "needs QUADRAT_TEST_DATA"]
fn the_flights_have_duckdbs_statistics_in_one_load_or_in_fifty() {
    let folder =
        std::env::var("QUADRAT_TEST_DATA").expect("QUADRAT_TEST_DATA names the data's folder");
    let unzipped =
        Output::of(Command::new("gzip").args(["-dc", &format!("{folder}/flights.csv.gz")]));
    let text = unzipped.success();
    let lines: Vec<_> = text.lines().collect();
    let cluster = Cluster::up(4);
    for (table, loads) in [("whole", 1), ("pieces", 50)] {
        for some in lines[1..].chunks(ROWS.div_ceil(loads)) {
            let flags = ["--actor", "tailnum", "--time", "time_hour", "--null", "NA"];
            cluster.load(table, "some.csv", format!("{}\n{}\n", lines[0], some.join("\n")), &flags);
        }
        let columns = stats(&cluster, &[table]);
        assert_eq!(Json::from_iter(columns.iter().map(|it| fields(it, FIELDS))), from_duckdb());
        assert!(columns.iter().all(|it| it["rows"] == ROWS && it["distinct_accuracy"].is_null()));
        assert_eq!(columns[11]["avg_length"], 2_003_987.0 / 334_264.0);
    }
}
