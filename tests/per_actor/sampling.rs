//! The block above derived rows is sampled just as a table is.

use std::fmt::Write;

use super::*;

const ACTORS: usize = 30_000;

/// Each actor views, and every third one buys an hour later. The last to be met may be the only one
/// on `tv`. The table `flat` has what a funnel makes of those rows.
fn loaded() -> Cluster {
    let cluster = Cluster::up(2);
    let mut loads = [(); 3].map(|()| "who,ts,event,platform\n".to_owned());
    let mut flat = "who,ts,platform,depth\n".to_owned();
    for who in 0..ACTORS {
        let (day, platform) =
            (1 + who % 14, if who == 777 { "tv" } else { ["web", "ios"][who % 5 / 3] });
        for (hour, event, depth) in
            [(1, "view", 1 + usize::from(who % 3 == 0)), (2, ["buy", "leave"][(who % 3).min(1)], 0)]
        {
            let ts = format!("2026-01-{day:02} 0{hour}:00:00");
            _ = writeln!(loads[(who / 7 + hour) % 3], "{who},{ts},{event},{platform}");
            _ = writeln!(flat, "{who},{ts},{platform},{depth}");
        }
    }
    loads.iter().for_each(|rows| _ = cluster.load("t", "t.csv", rows, &KEYS));
    cluster.load("flat", "flat.csv", flat, &KEYS);
    cluster
}

const ATTEMPTS: &str = "(SELECT *, funnel('1 hour', event = 'view', event = 'buy') OVER (PARTITION BY who ORDER BY ts) AS depth FROM t)";
const STEPS: &str =
    "COUNT(DISTINCT who) FILTER (WHERE depth >= 1), COUNT(DISTINCT who) FILTER (WHERE depth >= 2)";

#[test]
fn estimates_are_those_of_a_table_of_the_same_rows_and_stop_as_early() {
    let cluster = loaded();
    let week = "ts >= '2026-01-08' AND platform <> 'tv'";
    for (outputs, rest, stops) in [
        (
            format!("platform, {STEPS}"),
            "WHERE platform <> 'tv' GROUP BY 1 SETTINGS unique_limit = 50".to_owned(),
            true,
        ),
        (format!("platform, {STEPS}"), "GROUP BY 1 SETTINGS unique_limit = 50".into(), false),
        (
            format!("depth, {STEPS}"),
            "GROUP BY 1 SETTINGS unique_limit = 50, sampler = 'halving'".into(),
            false,
        ),
        (
            "ts::date, time_offset(COUNT(DISTINCT who), '1 week')".into(),
            format!("WHERE {week} GROUP BY 1 SETTINGS unique_limit = 20"),
            true,
        ),
        (
            "ts::date, rolling(COUNT(DISTINCT who), '3 days')".into(),
            format!("WHERE {week} GROUP BY 1 SETTINGS unique_limit = 20"),
            true,
        ),
        (
            "depth, retained(who, '1 week'), COUNT(DISTINCT who % 999), total(COUNT(*))".into(),
            format!("WHERE {week} GROUP BY 1 SETTINGS unique_limit = 50"),
            false,
        ),
        (
            "top_values(depth, 1), COUNT(DISTINCT who % 999), quantile(depth, 0.9)".into(),
            "GROUP BY 1 SETTINGS exact = true".into(),
            false,
        ),
        (
            format!("COUNT(*), SUM(depth), MAX(depth), {STEPS}"),
            "SETTINGS sample = 0.1".into(),
            true,
        ),
        ("COUNT(*)".into(), "WHERE depth = 1 SETTINGS mode = 'fast', max_error = 0.1".into(), true),
    ] {
        let [derived, flat] = [ATTEMPTS, "flat"]
            .map(|from| cluster.query(&format!("SELECT {outputs} FROM {from} {rest}")));
        assert_eq!(
            (&derived["rows"], &derived["accuracy"]),
            (&flat["rows"], &flat["accuracy"]),
            "{outputs} {rest}"
        );
        let scanned = derived["stats"]["rows_scanned"].as_u64().unwrap() as usize;
        assert!(!stops || scanned < ACTORS, "{scanned} rows for {outputs} {rest}");
    }
}

#[test]
fn a_sample_does_not_gamble_on_the_one_group_of_rows_without_an_actor() {
    let cluster = loaded();
    cluster.load(
        "t",
        "none.csv",
        format!("who,ts\n{}", ",2026-01-01 00:00:00\n".repeat(50_000)),
        &[],
    );
    let sql = "SELECT SUM(n) FROM (SELECT COUNT(*) AS n FROM t GROUP BY who)";
    assert!(refusal(&cluster, &format!("{sql} SETTINGS sample = 0.1")).contains("who IS NOT NULL"));
    let fast = cluster.query(&format!("{sql} SETTINGS mode = 'fast', max_error = 0.1"));
    assert_eq!(
        (&fast["rows"], &fast["accuracy"]),
        (&json!([[2 * ACTORS + 50_000]]), &json!([[null]]))
    );
}
