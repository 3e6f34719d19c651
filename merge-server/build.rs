//! Lists the dashboard's files, for `api/page.rs` to embed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../dashboard");
    let mut entries = String::new();
    for entry in WalkDir::new("../dashboard").sort_by_file_name() {
        let path = entry?.into_path().display().to_string();
        let (route, media_type) = match (&path["../dashboard".len()..], path.rsplit('.').next()) {
            ("/index.html", _) => ("/", "text/html; charset=utf-8"),
            (route, _) if !route.starts_with("/static/") => continue,
            (route, Some("js")) => (route, "text/javascript; charset=utf-8"),
            (route, Some("css")) => (route, "text/css; charset=utf-8"),
            (route, Some("svg")) => (route, "image/svg+xml"),
            // Such as an editor's backup.
            _ => continue,
        };
        let text = fs::read_to_string(&path)?;
        let etag = format!("\"{:x}\"", BuildHasherDefault::<DefaultHasher>::new().hash_one(&text));
        entries += &format!(
            "File {{ route: {route:?}, media_type: {media_type:?}, etag: {etag:?}, text: {text:?} }},"
        );
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("page_files.rs"), format!("&[{entries}]"))?)
}
