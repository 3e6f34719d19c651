//! The index: each stored file becomes one segment, a memory-mapped file of columns.
//!
//! Two orders make sampling cheap. Dictionaries are sorted by hash, so "below the threshold" is
//! "code below a cutoff". Rows are sorted by the actor's hash, so the first rows hold the actors'
//! sample. The format is a cache's: change it freely, and raise [`layout::VERSION`].

mod codes;
mod column;
pub(crate) mod layout;
mod lists;
mod mapping;
mod order;
mod segment;
mod sparse;
mod times;

pub(crate) use codes::{Codes, RowIds, rising_code, steps_of, wide, with_codes};
pub(crate) use column::{Column, Dictionary, states_of};
pub(crate) use lists::{CHUNK_ROWS, RowIndex, RowLists, RowListsBuilder};
pub(crate) use order::RowOrder;
pub(crate) use segment::Segment;
pub(crate) use sparse::SparseCodes;
pub(crate) use times::Times;
