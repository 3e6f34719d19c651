//! The digests that make loading a file twice harmless. They are part of the store's format.
//!
//! Only options that were given count, so adding an option to Quadrat changes no existing digest.

use std::collections::BTreeSet;

use blake3::{Hash, Hasher};
use quadrat_core::Column;

use crate::bytes::file::InputFile;
use crate::values::options::{Choice, Options};

pub fn digest_of_file(file: &InputFile, options: &Options) -> Hash {
    Meanings::of(file, options).digest(file.content)
}

/// The options that change what a file means, each as its name and its value.
pub struct Meanings(BTreeSet<(&'static str, String)>);

const FOLDERS: &str = "folder-columns";

impl Meanings {
    pub fn of(file: &InputFile, options: &Options) -> Self {
        Self(meanings(file, options))
    }

    /// With no options, `content`, which is the hash of a file's bytes. Otherwise a hash keyed by
    /// it, over each name and value in byte order, each after its length as 8 bytes little-endian.
    pub fn digest(&self, content: Hash) -> Hash {
        if self.0.is_empty() {
            return content;
        }
        let mut hasher = Hasher::new_keyed(content.as_bytes());
        for part in self.0.iter().flat_map(|(name, value)| [*name, value]) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        hasher.finalize()
    }

    /// What a first try at the file may have had: no options, or all but one. The folders go
    /// together, since some of them alone would be another file's.
    pub fn fewer(&self) -> impl Iterator<Item = Self> {
        let without = |left_out: &(&str, String)| {
            let mut rest = self.0.clone();
            rest.retain(|it| it != left_out && (it.0, left_out.0) != (FOLDERS, FOLDERS));
            Self(rest)
        };
        self.0.iter().map(without).chain((self.0.len() > 1).then(|| Self(BTreeSet::new())))
    }
}

fn meanings(file: &InputFile, options: &Options) -> BTreeSet<(&'static str, String)> {
    // The actor and the time belong to the table, so a retry may leave them out.
    let Options { nulls, types, time_format, zone, encoding, decimal_mark, .. } = options;
    let folders = file.partitions.iter().filter(|_| options.reads_folders);
    let typed = |column: &Column| format!("{}={}", column.name.to_lowercase(), column.data_type);
    (nulls.iter().map(|null| ("null", null.clone())))
        .chain(types.iter().map(|column| ("type", typed(column))))
        .chain(time_format.iter().map(|format| ("time-format", format.to_string())))
        .chain(zone.iter().map(|zone| ("time-zone", zone.name().to_lowercase())))
        .chain(encoding.iter().map(|encoding| ("encoding", encoding.name().to_lowercase())))
        .chain(decimal_mark.iter().map(|mark| ("decimal-mark", mark.name().to_owned())))
        .chain(options.separator.map(|separator| ("separator", separator.name().to_owned())))
        .chain(options.quotes.map(|quotes| ("quotes", quotes.name().to_owned())))
        .chain(folders.map(|folder| (FOLDERS, folder.name.clone())))
        .collect()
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
