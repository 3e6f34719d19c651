//! Column statistics, and estimates of how many rows a condition or a join keeps.
//!
//! A [`Summary`] puts each row in one of two places. Its *list* counts the commonest and the
//! outermost values one by one. Its *rest* holds sketches of all other rows. Merging adds the
//! lists, adds the rests, and moves what no longer fits from the list to the rest, so no row is
//! ever lost or counted twice. What each [`Method`] reads is derived from those two parts.

mod auto;
mod bloom;
mod build;
mod count_min;
mod counts;
mod histogram;
mod join;
mod key;
mod merge;
mod method;
mod rest;
mod row_sample;
mod summary;
#[cfg(test)]
mod tests;
mod value_set;
mod wire;

pub use count_min::CountMin;
pub use histogram::Bucket;
pub use key::{
    Key, Kind, WHOLE_TEXT_BYTES, after, float_key, float_of, integer_key, integer_of, text_key,
    text_of,
};
pub use merge::{Overlap, Size};
pub use method::{Judge, Method};
pub use row_sample::{RowSample, SAMPLE_ROWS, scattered};
pub use summary::{HeavyHitter, Summary};
pub use value_set::ValueSet;
