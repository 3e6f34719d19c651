//! Reads a segment as *blocks*: a few thousand rows that passed the scan's conditions, each with
//! the number of its group. Every aggregate is computed from these.

mod computed;
mod context;
mod filter;
mod groups;
mod periods;
mod prepared;
mod select;
pub mod workers;

pub use computed::Computed;
pub use context::{BLOCK_ROWS, ScanContext};
pub use filter::Filter;
pub use prepared::{Block, Prepared, Task, common, tasks_of};
pub use select::{Picker, Selection};
