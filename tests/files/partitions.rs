//! Folders named `key=value`, and those that hold a table of another program.

use std::fs;

use serde_json::json;

use super::{assert_has, load};
use crate::harness::Cluster;

fn write(cluster: &Cluster, folder: &str, text: &str) {
    fs::create_dir_all(cluster.path(folder)).unwrap();
    cluster.write(&format!("{folder}/data"), text);
}

#[test]
fn their_values_are_columns_and_tell_equal_files_apart() {
    let cluster = Cluster::up(2);
    write(&cluster, "in/day=2026-01-17/city=S%C3%A3o%2FPaulo", "id\n1\n");
    write(&cluster, "in/day=2026-01-18/city=__HIVE_DEFAULT_PARTITION__", "id\n1\n");
    write(&cluster, "in/day=2026-01-19/city=12", r#"{"id":2}"#);
    write(&cluster, "in/day=2026-01-20/city=x", "id,city\n3,own\n");
    let flags = ["t", "in", "--actor=id", "--time=day", "--folder-columns"];
    assert_has(&load(&cluster, &flags[..4]).failure(), &["has the bytes of", "--folder-columns"]);

    assert_has(&load(&cluster, &flags).stderr, &["column `city` is read from the file"]);
    assert_eq!(
        cluster.rows("SELECT id, day, city FROM t ORDER BY day LIMIT 9"),
        json!([
            [1, "2026-01-17", "São/Paulo"],
            [1, "2026-01-18", null],
            [2, "2026-01-19", "12"],
            [3, "2026-01-20", "own"],
        ])
    );
    let part = "in/day=2026-01-17/../day=2026-01-18";
    assert_eq!(load(&cluster, &["t", part, "--folder-columns"]).json()["already_loaded"], true);

    write(&cluster, "in/day=soon", "id\n4\n");
    assert_has(&load(&cluster, &flags).failure(), &["its folder's name, column `day`: `soon`"]);
}

#[test]
fn a_rejected_row_takes_them_along() {
    let cluster = Cluster::up(1);
    write(&cluster, "in/year=2025", "id;n\n1;1\n2;oops\n");
    write(&cluster, "in/year=2026", "{\"id\":3,\"n\":oops}\n{\"id\":4}\n");
    let flags = ["t", "in", "--actor=id", "--type=n=integer", "--folder-columns", "--rejects=bad"];
    assert_eq!(load(&cluster, &flags).json()["rejected"], 2);
    for name in ["bad", "bad.2"] {
        cluster.write(name, fs::read_to_string(cluster.path(name)).unwrap().replace("oops", "0"));
    }
    load(&cluster, &["t", "bad", "bad.2"]).success();
    assert_eq!(
        cluster.rows("SELECT id, year FROM t ORDER BY id LIMIT 9"),
        json!([[1, 2025], [2, 2025], [3, 2026], [4, 2026]])
    );
}

#[test]
fn a_folder_with_a_table_s_log_is_refused() {
    let cluster = Cluster::up(1);
    write(&cluster, "lake/in/day=1", "id\n1\n");
    write(&cluster, "lake/in/_delta_log", "{}");
    for folder in ["lake", "lake/in", "lake/in/day=1"] {
        assert_has(&load(&cluster, &["t", folder, "--actor=id"]).failure(), &["Delta Lake"]);
    }
    assert_eq!(load(&cluster, &["t", "lake/in/day=1/data", "--actor=id"]).json()["rows"], 1);
}

#[test]
fn empty_text_is_a_value_and_an_empty_file_replaces_nothing() {
    let cluster = Cluster::up(1);
    write(&cluster, "in/k=", "id\n1\n");
    write(&cluster, "blank/k=x", "");
    load(&cluster, &["t", "in", "--actor=id", "--folder-columns"]).success();
    let refusal = load(&cluster, &["t", "blank", "--replace", "--folder-columns"]).failure();
    assert_has(&refusal, &["nothing was replaced"]);
    assert_eq!(cluster.rows("SELECT id, k FROM t LIMIT 9"), json!([[1, ""]]));
}
