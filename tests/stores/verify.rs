//! A damaged or missing file of the store is named, by `verify` and by whatever needs it.

use std::fs;

use serde_json::{Value, json};

use super::{entry, users_csv, verify};
use crate::harness::{Cluster, run};

/// What can befall a file: it is gone, or has these bytes.
fn harms(bytes: &[u8]) -> [Option<Vec<u8>>; 5] {
    let mut flipped = bytes.to_vec();
    flipped[bytes.len() / 2] ^= 1;
    let cut = bytes[..bytes.len() / 2].to_vec();
    [None, Some(flipped), Some(cut), Some(Vec::new()), Some([bytes, b"more"].concat())]
}

fn harm(cluster: &Cluster, path: &str, bytes: Option<Vec<u8>>) {
    match bytes {
        Some(bytes) => cluster.store().write(path, bytes),
        None => cluster.store().delete(path),
    }
}

#[track_caller]
fn damaged_paths(cluster: &Cluster) -> Vec<String> {
    let named = |damage: &Value| {
        let path = damage["path"].as_str().unwrap();
        let place = format!("`{}/{path}`", cluster.store_url);
        assert!(damage["message"].as_str().unwrap().contains(&place), "{damage}");
        path.to_owned()
    };
    verify(&cluster.store_url)["damage"].as_array().unwrap().iter().map(named).collect()
}

/// Table `t` has three loads and three files, and table `sound` one of each.
fn loaded() -> Cluster {
    let cluster = Cluster::up(1);
    for first in [0, 100, 200] {
        cluster.load("t", "t.csv", users_csv(first..first + 100), &["--actor=user"]);
    }
    cluster.load("sound", "t.csv", users_csv(0..5), &["--actor=user"]);
    cluster
}

#[test]
fn verify_names_each_harm_to_each_kind_of_file_and_writes_nothing() {
    let mut cluster = loaded();
    cluster.merge.kill();
    let (store, data) = (cluster.store(), cluster.store().list("tables/t/data"));
    let bytes: usize = data.iter().map(|path| store.read(path).unwrap().len()).sum();
    let report = verify(&cluster.store_url);
    let table = json!({"table": "t", "version": 3, "files": 3, "rows": 300, "bytes": bytes});
    assert_eq!((&report["ok"], &report["tables"][1]), (&json!(true), &table));

    for path in ["store.json", &entry("t", 1), &entry("t", 2), &data[1]] {
        let sound = store.read(path).unwrap();
        for bytes in harms(&sound) {
            harm(&cluster, path, bytes);
            let before = store.list("");
            assert_eq!(damaged_paths(&cluster), [path]);
            assert_eq!(store.list(""), before);
        }
        store.write(path, sound);
    }
    // It goes on past the first.
    data.iter().for_each(|path| store.delete(path));
    assert_eq!(damaged_paths(&cluster), data);
    let error = run(&["verify", "--store", &cluster.store_url]).failure();
    assert!(error.contains(&data[2]) && error.contains("damaged in 3 places"), "{error}");
}

#[test]
fn verify_warns_of_files_that_are_later_than_the_log() {
    let mut cluster = loaded();
    cluster.merge.kill();
    [3, 2].iter().for_each(|version| cluster.store().delete(&entry("t", *version)));
    let warnings = verify(&cluster.store_url)["warnings"].to_string();
    assert!(warnings.contains("1 of the data files of `t` are later than its log"), "{warnings}");
}

#[test]
fn verify_takes_a_data_folder_and_makes_no_store() {
    let cluster = Cluster::up_on_folder(1);
    cluster.load("t", "t.csv", users_csv(0..5), &["--actor=user"]);
    let verify_data = |name| run(&["verify", "--data", cluster.path(name).to_str().unwrap()]);
    assert!(verify_data("").stderr.contains("no damage found"));
    assert!(verify_data("absent").failure().contains("absent"));
    assert!(!cluster.path("absent").exists());
    fs::create_dir_all(cluster.path("empty/store")).unwrap();
    assert!(verify_data("empty").failure().contains("there is no store"));
    assert_eq!(run(&["verify"]).code, Some(2));
    assert_eq!(run(&["verify", "--store=a", "--data=b"]).code, Some(2));
}

#[test]
fn a_query_that_needs_a_damaged_file_names_it_and_other_tables_still_answer() {
    let mut cluster = loaded();
    let store = cluster.store();
    for path in [entry("t", 2), store.list("tables/t/data").remove(1)] {
        let sound = store.read(&path).unwrap();
        for bytes in harms(&sound) {
            cluster.merge.kill();
            fs::remove_dir_all(cluster.path("cache")).unwrap();
            harm(&cluster, &path, bytes);
            cluster.merge.restart();
            let error = cluster.try_query("SELECT SUM(user) FROM t").unwrap_err();
            let message = error["message"].as_str().unwrap();
            assert!(message.contains("damaged") && message.contains(&path), "{error}");
            assert_eq!(cluster.rows("SELECT SUM(user) FROM sound"), json!([[10]]));
            let listing = cluster.run(&["tables"]);
            assert_eq!(listing.stderr.contains("`t` is not listed"), path.contains("/log/"));
            assert!(listing.success().contains("sound"));
        }
        // Putting the file back is all that it takes.
        store.write(&path, sound);
        assert_eq!(cluster.rows("SELECT SUM(user) FROM t"), json!([[299 * 150]]));
    }
}
