//! Which uses of the time column can go with periods, apart from the range and the bucket.
//!
//! The hour and the weekday come round again, so they mean the same in every period, and apply to each
//! row's own time. A date doesn't: it is unclear whether it should move back with the period.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::time::{Field, Interval};

use super::frames::{Frame, Reach};

/// Whether `expr` reads the column `time` only through fields that come round again in `frames`.
pub fn is_cyclic(expr: &Expr, time: usize, frames: &[Frame]) -> bool {
    match &expr.node {
        Node::Column(column) => *column != time,
        Node::Literal(_) => true,
        Node::Call(function, arguments) => match fields_shown(function) {
            Some(fields) if follows(&arguments[0], time) => {
                fields.into_iter().all(|field| comes_round(field, frames))
            }
            _ => arguments.iter().all(|it| is_cyclic(it, time, frames)),
        },
    }
}

/// The fields of its first argument that a function gives, if it gives nothing else.
fn fields_shown(function: &Function) -> Option<Vec<Field>> {
    match function {
        Function::Extract(field) => Some(vec![*field]),
        Function::Scalar(function) => function.fields_written(),
        _ => None,
    }
}

/// Whether `expr` is the column `time`, perhaps cut or moved.
fn follows(expr: &Expr, time: usize) -> bool {
    match &expr.node {
        Node::Column(column) => *column == time,
        Node::Call(Function::Cast | Function::Bucket(_) | Function::AddInterval(_), of) => {
            of[0].data_type.is_time() && follows(&of[0], time)
        }
        Node::Call(Function::Scalar(it), of) => it.zone().is_some() && follows(&of[0], time),
        _ => false,
    }
}

/// People use the month or its day to name a date. With a week's offset, `extract(day FROM ts) = 15`
/// would then find nothing to compare with. So those fields need offsets that keep them.
fn comes_round(field: Field, frames: &[Frame]) -> bool {
    let months = match field {
        Field::Second | Field::Minute | Field::Hour | Field::DayOfWeek | Field::IsoDayOfWeek => {
            return true;
        }
        Field::Day => 1,
        Field::Week | Field::Month | Field::Quarter | Field::DayOfYear => 12,
        Field::Year | Field::IsoYear | Field::Epoch => return false,
    };
    let keeps = |by: &Interval| by.months % months == 0 && by.days == 0 && by.micros == 0;
    let mut spans = frames.iter().flat_map(|it| [it.offset, it.before]).flatten().peekable();
    let has_window = frames.iter().any(|frame| matches!(frame.reach, Reach::Rolling(_)));
    !has_window && spans.peek().is_some() && spans.all(|by| keeps(&by))
}
