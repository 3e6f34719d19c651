//! What a query should answer, worked out a row at a time in the plainest way.
//!
//! It shares no code with the servers and parses no SQL: a [`Query`] is a structure that prints
//! itself as SQL. Keep it that way, or the two would share their faults.

mod answer;
mod calendar;
mod comparison;
mod expr;
mod periods;
mod query;
mod unique;
mod value;

pub use answer::{Cell, answer};
pub use calendar::{Bucket, Calendar, DAY, HOUR, MINUTE, SECOND, Span, Width};
pub use comparison::differences;
pub use expr::{Comparison, Expr, Function};
pub use query::{Aggregate, Grouping, Measure, Order, Output, Query};
pub use value::{Row, Table, Type, Value};
