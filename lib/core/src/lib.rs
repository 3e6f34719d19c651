//! The words that every other crate shares: types, values, schemas, row expressions, time, and
//! what a merge server asks of a shard. No I/O.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod error;
pub mod expr;
pub mod input;
pub mod ipc;
pub mod key;
pub mod resources;
pub mod result;
pub mod scan;
mod schema;
pub mod time;
mod value;

pub use error::{Error, Result};
pub use schema::{Column, Schema, did_you_mean, same_name};
pub use value::{DataType, Value};
