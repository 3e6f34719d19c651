//! Stores on S3 and in folders: racing for them, damage to them, and getting them back.

mod backup;
mod mock;
mod race;
mod s3;
mod verify;

use std::ops::Range;

use serde_json::Value;

use crate::harness::{Output, run};

fn users_csv(users: Range<u64>) -> String {
    users.fold("user\n".to_owned(), |csv, user| csv + &format!("{user}\n"))
}

fn entry(table: &str, version: u64) -> String {
    format!("tables/{table}/log/{version:020}.json")
}

/// The report of `quadrat verify`, whose exit status must agree with it.
#[track_caller]
fn verify(store_url: &str) -> Value {
    let Output { code, stdout, stderr } = run(&["verify", "--store", store_url, "--format=json"]);
    let report: Value = serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("{stderr}"));
    assert_eq!(code, Some(i32::from(report["ok"] != true)), "{report}");
    report
}
