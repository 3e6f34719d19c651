//! The digests that make loading a file twice harmless. They are part of the store's format.
//!
//! Only options that were given count, so adding an option to Quadrat changes no existing digest.

use std::collections::BTreeSet;

use blake3::{Hash, Hasher};
use quadrat_core::Column;

use crate::bytes::file::InputFile;
use crate::values::options::Options;

/// With no options, the hash of the file's bytes. Otherwise a hash keyed by that one, over each
/// option's name and value in byte order, each after its length as 8 bytes little-endian.
pub fn digest_of_file(file: &InputFile, options: &Options) -> Hash {
    // The actor and the time belong to the table, so a retry may leave them out.
    let Options { nulls, types, time_format, zone, encoding, decimal_mark, .. } = options;
    let folders = file.partitions.iter().filter(|_| options.reads_folders);
    let typed = |column: &Column| format!("{}={}", column.name.to_lowercase(), column.data_type);
    let meanings: BTreeSet<_> = (nulls.iter().map(|null| ("null", null.clone())))
        .chain(types.iter().map(|column| ("type", typed(column))))
        .chain(time_format.iter().map(|format| ("time-format", format.to_string())))
        .chain(zone.iter().map(|zone| ("time-zone", zone.name().to_lowercase())))
        .chain(encoding.iter().map(|encoding| ("encoding", encoding.name().to_lowercase())))
        .chain(decimal_mark.iter().map(|mark| ("decimal-mark", mark.name().to_owned())))
        .chain(folders.map(|folder| ("folder-columns", folder.name.clone())))
        .collect();
    if meanings.is_empty() {
        return file.content;
    }
    let mut hasher = Hasher::new_keyed(file.content.as_bytes());
    for part in meanings.iter().flat_map(|(name, value)| [*name, value]) {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize()
}

/// The digest of files loaded under one id, in any order. For one file it is that file's.
pub fn digest_of_files(digests: impl IntoIterator<Item = Hash>) -> Hash {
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
