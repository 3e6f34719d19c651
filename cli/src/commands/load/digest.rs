//! The digests that make loading a file twice harmless. They are part of the store's format.
//!
//! Only options that were given count, so adding a flag to Quadrat changes no existing digest.

use std::collections::BTreeSet;

use blake3::{Hash, Hasher};

/// With no options, the hash of the file's bytes. Otherwise a hash keyed by that one, over each
/// option's flag and value in byte order, each after its length as 8 bytes little-endian.
pub fn of_file(content: Hash, meanings: &BTreeSet<(&str, String)>) -> Hash {
    if meanings.is_empty() {
        return content;
    }
    let mut hasher = Hasher::new_keyed(content.as_bytes());
    for part in meanings.iter().flat_map(|(flag, value)| [*flag, value]) {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize()
}

/// The digest of files loaded under one id, in any order. For one file it is that file's.
pub fn of_files(digests: impl IntoIterator<Item = Hash>) -> Hash {
    let digests: BTreeSet<[u8; 32]> = digests.into_iter().map(Hash::into).collect();
    if let (Some(only), 1) = (digests.first(), digests.len()) {
        return Hash::from(*only);
    }
    let mut hasher = Hasher::new_derive_key("quadrat load of several files");
    for digest in &digests {
        hasher.update(digest);
    }
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::super::ReadOptions;
    use super::*;

    // Computed from the description in docs/loading.md, with Python's `blake3` package.
    const BARE: &str = "909cfc448e2fc8c757a93b58ccfa1be5c515ca9fa5a31fd351676526eee4b2fa";
    const WITH_OPTIONS: &str = "a26731dcbcf459adae3dba6abccd6a370e1f4f2202dbe9b3d2b961b09ec7b693";
    const BOTH: &str = "c6987388084f58b00c8e999c4c85868cad137cb23566ad43102cb592080446cf";

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        options: ReadOptions,
    }

    fn digest(flags: &str) -> Hash {
        let flags = Flags::parse_from(["load"].into_iter().chain(flags.split_whitespace()));
        of_file(blake3::hash(b"id,v\n1,2\n"), &flags.options.meanings())
    }

    #[test]
    fn digests_never_change() {
        let bare = digest("");
        let with_options = digest(
            "--null NA --null - --null NA --type V=Text --time-format %d/%m/%Y \
             --time-zone Europe/Paris --encoding latin1 --decimal-mark comma",
        );
        assert_eq!(bare.to_string(), BARE);
        assert_eq!(digest("--actor id --time v --load-id x --rejects r"), bare);
        assert_eq!(with_options.to_string(), WITH_OPTIONS);
        assert_eq!(of_files([bare]), bare);
        assert_eq!(of_files([bare, with_options]).to_string(), BOTH);
        assert_eq!(of_files([with_options, bare]).to_string(), BOTH);
    }
}
