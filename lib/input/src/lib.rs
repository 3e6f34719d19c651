//! Turns what users bring into batches of the six types, and loses nothing on the way.
//!
//! Each folder uses only those below it:
//!
//! - `read/` reads a load's files, a flowing pipe or a request, and sets bad rows aside.
//! - `formats/` tells the format, and splits it into rows of cells or into Arrow batches.
//! - `columns/` finds each column's type, and builds batches.
//! - `values/` parses one number or time, under the user's [`Options`].
//! - `bytes/` opens, decompresses and decodes.
//!
//! A value that its column can't hold exactly is an error. Naming the type in [`Options::types`]
//! is the one way to consent to rounding. Under [`Options::has_rejects`], the row is set aside.

mod bytes;
mod columns;
mod formats;
mod read;
#[cfg(test)]
mod tests;
mod values;

pub use bytes::compression::decompressed;
pub use bytes::file::InputFile;
pub use bytes::folder::files_in;
pub use bytes::prefix::{OPENING_STEP, Prefix};
pub use columns::retype::retyped;
pub use columns::survey::ColumnTypes;
pub use read::digest::{Meanings, digest_of_file, digest_of_files};
pub use read::file_set::FileSet;
pub use read::keys::KeyTally;
pub use read::pipe::{Pipe, Portion};
pub use read::rejects::{RejectFiles, Rejects};
pub use read::request::{RejectedRow, json_rows, normalize, rejected_before};
pub use values::options::{Choice, DecimalMark, Options, Quotes, Separator};
pub use values::time_format::TimeFormat;
