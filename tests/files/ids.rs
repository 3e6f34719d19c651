//! An actor is a name: no format, way of loading or order of loads splits or merges ids.

use arrow_array::{Decimal128Array, Float64Array, StringArray, UInt64Array};
use quadrat_store::{Load, Store};
use serde_json::{Value, json};

use super::assert_has;
use super::ways::{Rows, Way, arrow, csv, json_lines, new_table};
use crate::harness::Cluster;

/// The distinct actors, as text and in its order.
fn actors(cluster: &Cluster, table: &str) -> Vec<String> {
    let rows = cluster.rows(&format!("SELECT u FROM {table} WHERE u IS NOT NULL GROUP BY u"));
    let spelled = |row: &Value| row[0].as_str().map_or_else(|| row[0].to_string(), str::to_owned);
    let mut actors = Vec::from_iter(rows.as_array().unwrap().iter().map(spelled));
    actors.sort();
    actors
}

/// The same ids as CSV and as JSON numbers.
fn written(ids: &[&str]) -> [Rows; 2] {
    [csv(&format!("u\n{}\n", ids.join("\n"))), json_lines("u", ids)]
}

#[test]
fn ids_stay_apart_and_whole_numbers_stay_together() {
    let cluster = Cluster::up(2);
    let (dotted, huge) =
        (["1234567890.1767603601", "1234567890.1767603602"], ["7", "9223372036854775813"]);
    let decimals = Decimal128Array::from(vec![1230, 15]).with_precision_and_scale(20, 1).unwrap();
    let mut cases = Vec::from_iter(written(&dotted).map(|rows| (vec![rows], dotted)));
    for (float, long) in written(&["123.0"]).into_iter().zip(written(&["9007199254740993", "123"]))
    {
        cases.push((vec![float.clone(), long.clone()], ["123", "9007199254740993"]));
        cases.push((vec![long, float], ["123", "9007199254740993"]));
    }
    cases.extend([
        (
            vec![json_lines("u", &[r#""ab""#, r#""123.0""#]), json_lines("u", &["123"])],
            ["123", "ab"],
        ),
        (vec![json_lines("u", &["null"]), json_lines("u", &["1.1", "1.10"])], ["1.1", "1.10"]),
        (vec![arrow("u", UInt64Array::from(vec![9_223_372_036_854_775_813, 7]))], huge),
        (
            vec![arrow("u", decimals), arrow("u", Float64Array::from(vec![1.5, 123.0]))],
            ["1.5", "123"],
        ),
        (
            vec![
                arrow("u", Float64Array::from(vec![None])),
                arrow("u", Float64Array::from(vec![123.0, f64::NAN])),
                arrow("u", StringArray::from(vec!["9007199254740993", "123.0"])),
            ],
            ["123", "9007199254740993"],
        ),
    ]);
    for (loads, expected) in cases {
        for &way in loads[0].ways() {
            let table = new_table();
            loads.iter().for_each(|rows| _ = rows.load(&cluster, &table, way, &[]).unwrap());
            assert_eq!(actors(&cluster, &table), expected, "{way:?} {loads:?}");
            for id in expected {
                let found = cluster
                    .rows(&format!("SELECT COUNT(DISTINCT u) FROM {table} WHERE u = '{id}'"));
                assert_eq!(found, json!([[1]]), "{id}");
            }
        }
    }
}

#[test]
fn an_id_that_has_lost_digits_is_refused_in_any_order() {
    let cluster = Cluster::up(1);
    csv("u\n1234571111111111\n").load(&cluster, "held", Way::File, &[]).unwrap();
    let floats = arrow("u", Float64Array::from(vec![1.234_571_111_111_111e17]));
    for rows in written(&["1.23457E+15"]).into_iter().chain([floats]) {
        for (&way, table) in rows.ways().iter().flat_map(|way| [(way, "held"), (way, "new")]) {
            assert_has(&rows.load(&cluster, table, way, &[]).unwrap_err(), &["digits may be lost"]);
        }
    }
    assert_eq!(actors(&cluster, "held"), ["1234571111111111"]);
    let spreadsheet = csv("u\n1.23457E+15\n");
    assert_has(
        &spreadsheet.load(&cluster, "new", Way::File, &["--type=u=float"]).unwrap_err(),
        &["merge"],
    );
    spreadsheet.load(&cluster, "new", Way::File, &["--type=u=text"]).unwrap();
    assert_eq!(actors(&cluster, "new"), ["1.23457E+15"]);
}

#[test]
fn a_word_for_null_is_no_actor() {
    let cluster = Cluster::up(2);
    let rows = csv("u\n\"ab\"\n\\N\n\"cd\"\nNA\n");
    for &way in rows.ways() {
        let table = new_table();
        let notes = rows.load(&cluster, &table, way, &[]).unwrap();
        assert_has(&notes, &["line 3, column `u`: `\\N` is read as no actor", "--type u=text"]);
        let counts = cluster.rows(&format!("SELECT COUNT(*), COUNT(u) FROM {table}"));
        assert_eq!(counts, json!([[4, 2]]));
    }
    rows.load(&cluster, "kept", Way::File, &["--type=u=text"]).unwrap();
    assert_eq!(actors(&cluster, "kept"), ["NA", "\\N", "ab", "cd"]);
}

#[test]
fn an_actor_is_deleted_as_it_was_written() {
    let cluster = Cluster::up(2);
    for (rows, id, left) in [
        ("u\n123.0\n7\n", "123.0", "7"),
        ("u\n123.0\nab\n", "123.0", "ab"),
        ("u\n1.1\n1.10\n", "1.10", "1.1"),
    ] {
        let table = new_table();
        csv(rows).load(&cluster, &table, Way::File, &[]).unwrap();
        cluster.run(&["delete", &table, "--actor", id]).success();
        assert_eq!(actors(&cluster, &table), [left]);
    }
}

#[test]
fn a_table_with_a_float_actor_takes_loads_as_before() {
    let cluster = Cluster::up_on_folder(2);
    let Rows::Arrow(stored) = arrow("u", Float64Array::from(vec![1.5])) else { unreachable!() };
    // No load makes such a table any more, so it is written to the store directly.
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::open(&cluster.store_url).await.unwrap();
        let mut draft = store.begin_load("old", Some("u"), None).await.unwrap();
        let load = Load { rows: 1, ..Load::new("first".into(), "first".into(), String::new()) };
        draft.columns.admit(&stored).unwrap();
        let mut writer = store.file_writer(draft.new_file(0..1 << 16), stored.schema()).unwrap();
        writer.write(&stored, load.tag).await.unwrap();
        draft.files.push(writer.finish().await.unwrap());
        draft.loads.push(load);
        store.commit_load(draft).await.unwrap();
    });
    csv("u\n1.50\n1e3\n").load(&cluster, "old", Way::File, &["--type=u=float"]).unwrap();
    json_lines("u", &["1000", "0.25"]).load(&cluster, "old", Way::Http, &[]).unwrap();
    let rows = cluster.rows("SELECT u, COUNT(*) FROM old GROUP BY u ORDER BY u");
    assert_eq!(rows, json!([[0.25, 1], [1.5, 2], [1000.0, 2]]));
    cluster.run(&["delete", "old", "--actor", "1.50"]).success();
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM old"), json!([[3]]));
}
