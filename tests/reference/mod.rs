//! What a query should answer, worked out a row at a time in the plainest way.
//!
//! It shares no code with the servers and parses no SQL: a [`Query`] is a structure that prints
//! itself as SQL. Keep it that way, or the two would share their faults.

mod answer;
mod calendar;
mod cell;
mod comparison;
mod distribution;
mod expr;
mod measure;
mod measuring;
mod periods;
mod query;
mod refusal;
mod unique;
mod value;

pub use answer::{answer, refusals};
pub use calendar::{Bucket, Calendar, DAY, HOUR, MINUTE, SECOND, Span, Width};
pub use cell::Cell;
pub use comparison::differences;
pub use distribution::{Percentile, VARIANCES};
pub use expr::{Comparison, Expr, Function};
pub use measure::{Aggregate, Change, Kind, Measure, Window};
pub use query::{Grouping, Order, Query, TopValues};
pub use unique::digest;
pub use value::{Row, Table, Type, Value};
