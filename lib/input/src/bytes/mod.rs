//! From a path or a pipe to bytes, and from bytes to lines of text.

pub mod compression;
pub mod file;
pub mod folder;
pub mod lines;
pub mod prefix;

use std::io::{self, Read};
use std::path::Path;

/// The next `count` bytes, or all that are left.
pub fn head(bytes: impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(count).read_to_end(&mut head).map(|_| head)
}

pub fn printable(path: &Path) -> String {
    path.display().to_string().replace(char::is_control, "?")
}
