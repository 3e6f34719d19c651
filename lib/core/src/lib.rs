//! What the other crates share: types, values, schemas, row expressions, time, group keys, errors,
//! the description of a scan, and Arrow batches as bytes. It does no I/O and starts no threads.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

pub mod deviations;
mod error;
pub mod expr;
mod id_table;
pub mod ipc;
pub mod joining;
pub mod key;
mod message;
pub mod percentile;
pub mod placement;
pub mod relation;
pub mod result;
pub mod scan;
mod schema;
pub mod sub_result;
pub mod time;
mod value;

pub use error::{Error, Flaw, Result, shown};
pub use message::{LoadOption, Message, Phrase};
pub use schema::{
    Column, MAX_COLUMNS, MAX_NAME_BYTES, MAX_VALUE_BYTES, Schema, cut_short, did_you_mean,
    plain_id, same_name,
};
pub use value::{DataType, Value};
