//! Lists the dashboard's files, for `api/page.rs` to embed.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../dashboard");
    let mut routes = vec![("/".to_owned(), "/index.html".to_owned())];
    list("/static", &mut routes)?;
    routes.sort();

    let mut entries = String::new();
    for (route, file) in routes {
        let media_type = match file.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            // Such as an editor's backup.
            _ => continue,
        };
        let path = format!("/../dashboard{file}");
        let mut digest = DefaultHasher::new();
        fs::read(&path[1..])?.hash(&mut digest);
        let etag = format!("\"{:x}\"", digest.finish());
        _ = writeln!(
            entries,
            "File {{ route: {route:?}, media_type: {media_type:?}, etag: {etag:?}, \
             text: include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?})) }},"
        );
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("page_files.rs"), format!("&[{entries}]"))
}

/// Adds each file under `folder`, which is served at its own path.
fn list(folder: &str, routes: &mut Vec<(String, String)>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new("../dashboard").join(&folder[1..]))? {
        let entry = entry?;
        let path = format!("{folder}/{}", entry.file_name().display());
        match entry.file_type()?.is_dir() {
            true => list(&path, routes)?,
            false => routes.push((path.clone(), path)),
        }
    }
    Ok(())
}
