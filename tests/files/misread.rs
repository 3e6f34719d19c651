//! Rows and values that could be misread load rightly, are refused, or come with a note.

use std::process::Command;

use arrow_array::{DurationNanosecondArray, StringArray};
use serde_json::{Value, json};

use super::ways::{Way, arrow, csv, json_lines, new_table};
use super::{assert_has, load};
use crate::harness::{Cluster, Output};

fn values(cluster: &Cluster, table: &str) -> Value {
    let rows = cluster.rows(&format!("SELECT v FROM {table} ORDER BY v LIMIT 9"));
    rows.as_array().unwrap().iter().map(|row| row[0].clone()).collect()
}

#[test]
fn what_is_certain_is_read() {
    let cluster = Cluster::up(2);
    for (rows, expected) in [
        (csv("u;v\n1;9,99\n2;1 234,50\n"), json!([9.99, 1234.5])),
        (csv("u;v\n1;9,99\n2;2.2e-16\n"), json!([2.2e-16, 9.99])),
        (csv("# columns: ts, u, v\nts,u,v\n5,1,20\n6,2,10\n"), json!([10, 20])),
        (csv("#Version: 1.0\n#Fields: v u\n20\t10.0.0.1\n-\t10.0.0.2\n"), json!([20, null])),
        (arrow("v", DurationNanosecondArray::from(vec![90_000_000_000])), json!([90.0])),
    ] {
        for &way in rows.ways() {
            let table = new_table();
            rows.load(&cluster, &table, way, &[]).unwrap();
            assert_eq!(values(&cluster, &table), expected, "{way:?} {rows:?}");
        }
    }
}

#[test]
fn a_refusal_names_the_flag_that_reads_the_file() {
    let cluster = Cluster::up(2);
    for (text, flag, expected) in [
        (
            "u\tv\n1\t\"red shoes\n2\tsocks\n3\ttv 55\"\n4\that\n",
            "--quotes none",
            json!(["\"red shoes", "hat", "socks", "tv 55\""]),
        ),
        (
            "u,v\na1f3,\"red shoes\n9bc2,socks\nc3d4,tv 55\"\nd5e6,hat\n",
            "--quotes none",
            json!(["\"red shoes", "hat", "socks", "tv 55\""]),
        ),
        (
            "u,v\n1,\"say \\\"hi\\\", then go\"\n",
            "--quotes backslash",
            json!(["say \"hi\", then go"]),
        ),
        ("u;v\n1;1.234\n2;12\n", "--decimal-mark comma", json!([12, 1234])),
        ("u  v w\n1  3 10\n2  4 20\n", "--separator space", json!([3, 4])),
    ] {
        let rows = csv(text);
        for &way in rows.ways() {
            let table = new_table();
            assert_has(&rows.load(&cluster, &table, way, &[]).unwrap_err(), &[flag]);
            rows.load(&cluster, &table, way, &Vec::from_iter(flag.split(' '))).unwrap();
            assert_eq!(values(&cluster, &table), expected, "{way:?} {text}");
        }
    }
}

#[test]
fn a_note_names_the_column_the_value_and_a_flag_that_works() {
    let cluster = Cluster::up(1);
    let (december, pattern) = (json!(["2025-12-15T09:00:00+00:00"]), "%m/%d/%y %H:%M");
    for (rows, value, flag, expected) in [
        (csv("u,v\n1,$9.99\n"), "$9.99", ["--type", "v=float"], json!([9.99])),
        (csv("u,v\n1,\"1.1\"\n2,\"1.10\"\n"), "1.10", ["--type", "v=text"], json!(["1.1", "1.10"])),
        (
            csv("u,v\n1,12/15/25 9:00\n"),
            "12/15/25 9:00",
            ["--time-format", pattern],
            december.clone(),
        ),
        (
            json_lines("v", &[r#""12/15/25 9:00""#]),
            "12/15/25 9:00",
            ["--time-format", pattern],
            december,
        ),
        (json_lines("v", &[r#""9""#, r#""58""#]), "9", ["--type", "v=integer"], json!([9, 58])),
        (json_lines("v", &["9", "58", r#""?""#]), "?", ["--null", "?"], json!([9, 58, null])),
        (json_lines("v", &["1.1", "1.10"]), "1.10", ["--type", "v=text"], json!(["1.1", "1.10"])),
        (
            arrow("v", StringArray::from(vec!["9", "58"])),
            "9",
            ["--type", "v=integer"],
            json!([9, 58]),
        ),
    ] {
        for &way in rows.ways() {
            let notes = rows.load(&cluster, &new_table(), way, &[]).unwrap();
            // Each way spells the option in its own words.
            let option = flag[0].rsplit('-').next().unwrap();
            assert_has(&notes, &["column `v`", &format!("`{value}`"), option]);
            assert_eq!(notes.matches(&format!("`{value}`")).count(), 1, "{way:?} {notes}");
        }
        let table = new_table();
        assert_eq!(rows.load(&cluster, &table, Way::File, &flag), Ok(String::new()));
        assert_eq!(values(&cluster, &table), expected);
    }
}

#[test]
fn a_pattern_for_one_column_leaves_the_time_column_its_own_spelling() {
    let cluster = Cluster::up(1);
    let rows = csv("u,ts,v\n1,2026-01-17T10:00:00Z,12/15/25\n");
    rows.load(&cluster, "t", Way::File, &["--time=ts", "--time-format=%m/%d/%y"]).unwrap();
    let expected = json!([["2026-01-17T10:00:00+00:00", "2025-12-15"]]);
    assert_eq!(cluster.rows("SELECT ts, v FROM t LIMIT 9"), expected);
}

#[test]
#[ignore = "needs Python with pyarrow"]
fn odd_files_of_pyarrow_are_read_or_refused_with_their_cause() {
    let cluster = Cluster::up(1);
    let mut writer = Command::new("python3");
    Output::of(writer.args(["-c", include_str!("write_odd.py")]).current_dir(cluster.path("")))
        .success();
    for (name, remark, expected) in [
        ("checksums.parquet", "", json!([1000, 2000])),
        ("old.arrows", "", json!([1000, 2000])),
        ("int96.parquet", "", json!(["2026-01-17T00:30:00+00:00"])),
        ("duration.parquet", "read as seconds", json!([90.0])),
        ("period.parquet", "pandas.period", json!([672])),
    ] {
        let table = new_table();
        let output = load(&cluster, &[&table, name, "--actor=u", "--time-zone=Europe/Berlin"]);
        assert_has(&output.stderr, &[remark]);
        output.success();
        assert_eq!(values(&cluster, &table), expected, "{name}");
    }
    for (name, cause) in [
        ("flipped.parquet", "checksum"),
        ("encrypted.parquet", "encrypted Parquet"),
        ("encrypted-column.parquet", "column `v` is encrypted"),
        ("v1.feather", "Feather in its first version"),
    ] {
        assert_has(&load(&cluster, &["t", name, "--actor=u"]).failure(), &[cause]);
    }
}
