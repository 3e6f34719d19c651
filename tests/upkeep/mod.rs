//! Compaction and clean-up, and taking rows back and out.

mod background;
mod clocks;
mod erasure;
mod export;
mod interrupted;
mod removal;
mod replicas;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::Cluster;

/// What a command that must succeed prints as JSON.
#[track_caller]
fn report(cluster: &Cluster, args: &[&str]) -> Value {
    cluster.run(&[args, &["--format=json"]].concat()).json()
}

/// The files under a folder, at any depth. They may be going meanwhile.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn data_files(cluster: &Cluster, table: &str) -> Vec<String> {
    cluster.store().list(&format!("tables/{table}/data"))
}
