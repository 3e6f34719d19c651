//! Holds the tree to ARCHITECTURE.md: its table of folders, and the paths that it names.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;

use self::imports::{Sources, paths};
use crate::manual::checkout;

const PAGE: &str = include_str!("../../ARCHITECTURE.md");

struct Package {
    /// From the checkout's root, with a final slash.
    folder: String,
    /// Without those of its tests and build script.
    dependencies: Vec<String>,
}

/// The workspace's crates, by name.
fn packages() -> BTreeMap<String, Package> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo.current_dir(checkout()).output().unwrap();
    let metadata: Json = serde_json::from_slice(&output.stdout).unwrap();
    let text = |value: &Json| value.as_str().unwrap().to_owned();
    let package = |package: &Json| {
        let manifest = text(&package["manifest_path"]);
        let folder = Path::new(&manifest).parent().unwrap().strip_prefix(checkout()).unwrap();
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let dependencies = dependencies.filter(|it| it["kind"].is_null());
        let dependencies = dependencies.map(|it| text(&it["name"])).collect();
        (text(&package["name"]), Package { folder: format!("{}/", folder.display()), dependencies })
    };
    let all = metadata["packages"].as_array().unwrap().iter().map(package);
    all.filter(|(_, package)| !package.folder.starts_with("examples/")).collect()
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Each folder of the page's tables that have a "Must not use" column, with the names in that column.
fn bans() -> BTreeMap<&'static str, Vec<&'static str>> {
    let tables = PAGE.split("| Must not use |\n").skip(1);
    let rows = tables.flat_map(|table| table.lines().skip(1).take_while(|row| !row.is_empty()));
    rows.flat_map(|row| {
        let cells: Vec<_> = row.trim_matches('|').split('|').collect();
        let banned: Vec<_> = quoted(cells[cells.len() - 1]).collect();
        quoted(cells[0]).map(move |folder| (folder, banned.clone()))
    })
    .collect()
}

/// What a crate depends on, itself or through the libraries below it. The parsers of SQL and of JSON
/// are exceptions: every caller of the planner has the one below, and every caller of the core the other.
fn reached<'a>(name: &str, packages: &'a BTreeMap<String, Package>) -> BTreeSet<&'a str> {
    let direct = packages.get(name).into_iter().flat_map(|package| &package.dependencies);
    let below = direct.clone().flat_map(|it| reached(it, packages));
    let below = below.filter(|it| !["sqlparser", "serde_json"].contains(it));
    direct.map(String::as_str).chain(below).collect()
}

#[test]
fn no_folder_uses_what_it_must_not() {
    let (packages, bans) = (packages(), bans());
    let mut faults = Vec::new();
    for (name, package) in &packages {
        let banned = bans.get(&*package.folder).unwrap_or_else(|| panic!("{name} has no row"));
        let used = reached(name, &packages);
        let banned = banned.iter().filter(|it| used.contains(*it));
        faults.extend(banned.map(|banned| format!("{name} depends on {banned}")));
    }
    let lock = include_str!("../../Cargo.lock");
    for (folder, banned) in bans.iter().filter(|(_, banned)| !banned.is_empty()) {
        let sources = Sources::read(&checkout().join(folder));
        assert!(!sources.0.is_empty(), "{folder} has no code");
        for banned in banned {
            let is_known = banned.contains("::") || lock.contains(&format!("name = \"{banned}\""));
            assert!(is_known, "{banned} is neither a crate nor a path");
            let start = format!("{}::", banned.replace('-', "_"));
            let uses_it = |code| paths(code).iter().any(|it| format!("{it}::").starts_with(&start));
            let files = sources.0.iter().filter(|(_, code)| uses_it(code));
            faults.extend(files.map(|(file, _)| format!("{folder}{file} uses {banned}")));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(reached("quadrat", &packages).contains("object_store"));
}

#[test]
fn no_two_folders_import_each_other() {
    for Package { folder, .. } in packages().values() {
        let imports = Sources::read(&checkout().join(folder).join("src")).circular_imports();
        assert!(imports.is_empty(), "in {folder}: {imports:#?}");
    }
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let circle_with = |code: &str| {
        let files = [
            ("lib.rs", "pub use plan::Plan; pub struct Error;"),
            ("plan/mod.rs", "use crate::merge::{self, keys::{Key, Keys}};"),
            ("merge/mod.rs", ""),
            ("merge/keys.rs", code),
        ];
        !Sources::of(files.map(|(file, code)| (file.into(), code.into())))
            .circular_imports()
            .is_empty()
    };
    for closing in [
        "use crate::plan::Plan;",
        "use crate::{merge::{Groups}, plan};",
        "fn of(plan: &super::super::plan::Plan) {}",
        "use crate::Plan;",
    ] {
        assert!(circle_with(closing), "{closing}");
    }
    for harmless in ["use super::Groups;", "use other::plan::Plan;", "// See crate::plan."] {
        assert!(!circle_with(harmless), "{harmless}");
    }
}

#[test]
fn every_path_that_the_architecture_names_exists() {
    let prose = PAGE.split("```").step_by(2);
    let named: Vec<_> = prose.flat_map(quoted).filter(|it| it.contains('/')).collect();
    let missing: Vec<_> = named.iter().filter(|path| !checkout().join(path).exists()).collect();
    assert!(missing.is_empty() && !named.is_empty(), "{missing:?}");
}
