//! The store: each table is immutable Parquet files and a numbered log of commits.
//!
//! A commit is one create-if-absent put, so the store itself orders writers, and a load is whole
//! or absent. `docs/storage.md` describes the format, which later releases must keep reading.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod alteration;
mod batches;
mod boards;
mod checkpoints;
mod clean_up;
mod columns;
mod compaction;
mod definitions;
mod expiry;
mod export;
mod filter;
mod floor;
mod folder;
mod format;
mod lease;
mod load;
mod loads;
mod log;
mod news;
mod objects;
mod overlap;
mod reader;
mod removal;
mod replacing;
mod rewrite;
mod room;
mod s3;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod trim;
mod unreported;
mod upload;
mod verify;
mod writer;

pub use alteration::Alteration;
pub use batches::{FORGOTTEN_TAG, KeptBatches};
pub use boards::Board;
pub use clean_up::{Cleaned, WaitingFile};
pub use columns::{Columns, LOAD_TAG_COLUMN};
pub use compaction::{Eagerness, rows_by_tag};
pub use definitions::Redefinition;
pub use expiry::Expiry;
pub use export::{Export, ExportChunk};
pub use filter::{Condition, Filter};
pub use folder::create_private_folder;
pub use format::{DataFile, FileColumn, FileLoad, Load, SourceFile};
pub use lease::{GRACE, Lease, Leases};
pub use load::{Draft, Loaded};
pub use loads::HeldLoads;
pub use objects::blocking;
pub use removal::{Removal, Removed};
pub use replacing::Replacement;
pub use rewrite::{Filtered, Rewrite};
pub use s3::Credentials;
pub use store::Store;
pub use table::Table;
pub use unreported::Unreported;
pub use verify::{Damage, Verified, verify};
pub use writer::{FULL_TEXT_BYTES, FileWriter, NewFile, bytes_to_index};
