//! The stored records. Every serialized name here is promised to later releases.
//!
//! A record is JSON in an envelope that gives its format version and its checksum. Unknown fields
//! are refused, so whatever an older release would misread needs a new format version. A record
//! has the oldest format that can hold it, so an upgrade alone shuts no older release out.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use quadrat_core::{DataType, Error, Result, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

/// The newest format that this release reads and writes.
pub const FORMAT: u32 = 2;

/// What tells one store from another.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub id: Uuid,
}

/// One entry of a table's log.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub version: u64,
    pub uuid: Uuid,
    /// The commit before it, so that entries of two histories can't pass for one.
    pub parent: Option<Uuid>,
    pub committed_micros: i64,
    pub changes: Vec<Change>,
}

/// The mark of a floor: the entries before `version` may be gone.
#[derive(Serialize)]
pub struct FloorMark {
    pub version: u64,
}

/// The log up to `version`, as the fewest changes that give the same state.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    pub version: u64,
    pub commit: Option<Uuid>,
    pub dropped_version: u64,
    pub changes: Vec<Change>,
}

/// One step of a commit. Steps apply in order.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Change {
    CreateTable {
        name: String,
        uuid: Uuid,
        schema: Schema,
    },
    /// Removes the table's files, and frees its load ids.
    DropTable,
    SetSchema(Schema),
    AddLoads(Vec<Arc<Load>>),
    /// By load id.
    FreeLoads(Vec<String>),
    /// By load id. Their rows stay, under [`crate::FORGOTTEN_TAG`].
    ForgetLoads(Vec<String>),
    AddFiles(Vec<Arc<DataFile>>),
    /// By file name.
    RemoveFiles(Vec<String>),
    Define {
        name: String,
        expression: String,
    },
    Undefine(String),
    /// How long rows are kept, as an interval; none for ever.
    SetExpiry(Option<String>),
    /// Expiry has accepted that this time has come.
    AcceptTime {
        committed_micros: i64,
    },
    /// No load that began at an earlier version than this may commit.
    Fence(u64),
    /// The entries before this version may be deleted.
    Trim(u64),
}

impl Change {
    /// The oldest format that has it.
    fn format(&self) -> u32 {
        match self {
            Self::AddLoads(loads) if loads.iter().any(|load| !load.files.is_empty()) => 2,
            Self::AddLoads(loads) if loads.iter().any(|load| !load.rejected.is_empty()) => 2,
            Self::AcceptTime { .. } | Self::ForgetLoads(_) | Self::Trim(_) => 2,
            Self::CreateTable { .. }
            | Self::DropTable
            | Self::SetSchema(_)
            | Self::AddLoads(_)
            | Self::FreeLoads(_)
            | Self::AddFiles(_)
            | Self::RemoveFiles(_)
            | Self::Define { .. }
            | Self::Undefine(_)
            | Self::SetExpiry(_)
            | Self::Fence(_) => 1,
        }
    }
}

/// One input that a table holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Load {
    pub id: String,
    pub digest: String,
    /// For people: a file's name, say.
    pub name: String,
    pub rows: u64,
    /// What its rows hold in [`crate::LOAD_TAG_COLUMN`]. Random, and 2^63 or more for a batch.
    pub tag: u64,
    pub committed_micros: i64,
    /// The files that it was read from, if its client described them. New in format 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<SourceFile>,
    /// The commit that added it, if it has `files`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    /// The rows that it left out, by their number among the input's rows. New in format 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Range<u64>>,
    /// Before its commit: the version up to which its client found no load with the same rows.
    #[serde(skip)]
    pub compared_version: Option<u64>,
}

/// The bytes of a user's file that one load brought. They are counted once decompressed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceFile {
    /// Without its folder. A pipe has none.
    pub name: String,
    /// Above zero if the file has grown, and other loads brought the rows before this byte.
    pub start: u64,
    pub end: u64,
    /// Of all the bytes before `end`.
    pub hash: String,
    /// Text that only gets longer as the file grows, and so finds the loads worth comparing.
    pub opening: String,
    /// A digest of the options that it was read with.
    pub options: String,
    /// The folders that gave it columns, if it was read so.
    pub folders: Option<String>,
}

/// One Parquet file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataFile {
    /// One path component, unique, that starts with the version at which its writer began.
    pub name: String,
    /// Every row's slot is in this range.
    pub slots: Range<u32>,
    pub rows: u64,
    pub bytes: u64,
    /// XXH3-64 of the whole file, in hexadecimal.
    pub checksum: String,
    /// Its first and last time: days for a date column, microseconds for a timestamp.
    pub time_range: Option<RangeInclusive<i64>>,
    /// The columns in which it has values. Every other column is NULL, whatever the Parquet
    /// schema says of it.
    pub columns: Vec<FileColumn>,
    pub loads: Vec<FileLoad>,
}

/// A column as one file holds it, which may be as integers where the table now has floats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileColumn {
    /// As the Parquet schema spells it.
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// Whether it holds an integer that no float equals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exceeds_float: bool,
}

/// How many of a file's rows one load brought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileLoad {
    pub tag: u64,
    pub rows: u64,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    checksum: String,
    #[serde(borrow)]
    body: &'a RawValue,
}

pub fn hex(checksum: u64) -> String {
    format!("{checksum:016x}")
}

/// Puts a record in its envelope. `changes` are those that it holds, which decide its format.
pub fn seal(record: &impl Serialize, changes: &[Change]) -> Result<Vec<u8>> {
    let body = serde_json::to_string(record)
        .map_err(|error| Error::Internal(format!("can't encode a record: {error}")))?;
    let format = changes.iter().map(Change::format).max().unwrap_or(1);
    let checksum = hex(xxh3_64(body.as_bytes()));
    Ok(format!("{{\"format\":{format},\"checksum\":\"{checksum}\",\"body\":{body}}}\n").into())
}

/// Takes a record out of its envelope. `place` names it in errors.
pub fn unseal<T: DeserializeOwned>(bytes: &[u8], place: &str) -> Result<T> {
    let unreadable = |error: serde_json::Error| damaged(place, error);
    let Versioned { format } = serde_json::from_slice(bytes).map_err(unreadable)?;
    if format > FORMAT {
        return Err(Error::Conflict(format!(
            "`{place}` is in store format {format}, and this release reads formats up to \
             {FORMAT}; upgrade Quadrat"
        )));
    }
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(unreadable)?;
    let body = envelope.body.get();
    if format == 0 || envelope.checksum != hex(xxh3_64(body.as_bytes())) {
        return Err(damaged(place, "it fails its checksum"));
    }
    serde_json::from_str(body).map_err(unreadable)
}

pub fn damaged(place: &str, cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!(
        "the store is damaged at `{place}`: {cause}; restore that file from a backup"
    ))
}
