//! The store: each table is immutable Parquet files and a numbered log of commits.
//!
//! A commit is one create-if-absent put, so the store itself orders writers, and a load is whole
//! or absent. `docs/storage.md` describes the format, which later releases must keep reading.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod columns;
mod definitions;
mod digest;
mod format;
mod load;
mod log;
mod objects;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod unreported;
mod writer;

pub use columns::{Columns, LOAD_TAG_COLUMN};
pub use definitions::Redefinition;
pub use digest::Digest;
pub use format::{DataFile, FileColumn, FileLoad, Load};
pub use load::{Draft, Loaded};
pub use store::Store;
pub use table::Table;
pub use unreported::Unreported;
pub use writer::{FileWriter, NewFile};
