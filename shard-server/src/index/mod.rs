//! The index: each stored file becomes one segment, a memory-mapped file of columns.
//!
//! Two orders make sampling cheap. Dictionaries are sorted by hash, so "below the threshold" is
//! "code below a cutoff". Rows are sorted by the actor's hash, so the first rows hold the actors'
//! sample. The format is a cache's: change it freely, and raise [`layout::VERSION`].

mod column;
pub(crate) mod layout;
mod order;
mod segment;

pub(crate) use column::{Cells, Codes, Column, Dictionary, Plain, RowIds, with_codes};
pub(crate) use order::RowOrder;
pub(crate) use segment::Segment;
