//! Reads a segment as *blocks*: a few thousand rows that passed the scan's conditions, each with
//! the number of its group. Every aggregate is computed from these.

mod block;
mod by_code;
mod computed;
mod context;
mod cursor;
mod filter;
mod groups;
mod narrowing;
mod periods;
mod prepared;
mod source;
mod stretches;
mod table;
mod view;

pub use block::{BLOCK_ROWS, Block, Picker, flag};
pub use computed::Computed;
pub use context::ScanContext;
pub use cursor::Cursor;
pub use filter::Filter;
pub use groups::RowKeys;
pub use narrowing::common;
pub use prepared::{Prepared, Skip, Task, tasks_of};
pub use table::{Places, Table};
pub use view::View;
