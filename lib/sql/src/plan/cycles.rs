//! Which uses of the time column can go with periods, apart from the range and the bucket.
//!
//! The hour and the weekday come round again, so they mean the same in every period, and apply to each
//! row's own time. A date doesn't: it is unclear whether it should move back with the period.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::time::{Bucket, DAY_MICROS, Field, HOUR_MICROS, Interval, MINUTE_MICROS};
use quadrat_core::{Result, invalid};

use super::bind::Binder;
use super::clauses::Block;
use super::frames::{Frame, Reach};
use super::grouping::over_groups;
use super::operand::Operand;
use super::periods::bucket_of;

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

impl Binder<'_> {
    /// A key that the bucket decides, as a day does its weekday, only labels the row. As a key of each
    /// event's own time, it would part a period from the one that it is compared with.
    pub fn follow_bucket(&self, block: &mut Block) -> Result<()> {
        let Some(time) = self.source.schema.time.filter(|_| self.has_periods()) else {
            return Ok(());
        };
        let as_bucket = |key: &Expr| Some((key.clone(), bucket_of(key, time)?));
        let Some((key, bucket)) = block.keys.iter().find_map(as_bucket) else { return Ok(()) };
        let start =
            self.types.cast(Operand::Typed(key.clone()), self.source.column(time).data_type)?;
        let (others, timed): (Vec<_>, Vec<_>) =
            block.keys.iter().cloned().partition(|it| *it == key || !it.columns().contains(&time));
        let mut labels = Vec::new();
        for own in timed {
            let mut label = own.clone();
            let reads_bucket = read_from(&mut label, time, bucket, &start);
            if over_groups(&label, &others, &self.source.schema).is_ok() {
                labels.push([own, label]);
            } else if reads_bucket {
                return Err(invalid!(
                    "with periods, a key can't mix a part of the bucket with anything else; group by each on its own"
                ));
            }
        }
        block.keys.retain(|it| labels.iter().all(|[own, _]| own != it));
        block.results_mut().for_each(|expr| relabel(expr, &labels));
        Ok(())
    }
}

/// Takes from `start` each field of the column `time` that is the same all through a bucket. True if
/// there is one.
fn read_from(expr: &mut Expr, time: usize, bucket: Bucket, start: &Expr) -> bool {
    let Node::Call(function, arguments) = &mut expr.node else { return false };
    let is_decided =
        fields_shown(function).is_some_and(|it| it.iter().all(|it| decides(bucket, *it)));
    let is_own = |it: &Expr| it.node == Node::Column(time);
    match arguments.first_mut() {
        Some(own) if is_decided && is_own(own) => *own = start.clone(),
        Some(Expr { node: Node::Call(Function::Cast, of), .. }) if is_decided && is_own(&of[0]) => {
            of[0] = start.clone()
        }
        _ => {
            return arguments
                .iter_mut()
                .fold(false, |any, it| any | read_from(it, time, bucket, start));
        }
    }
    true
}

fn relabel(expr: &mut Expr, labels: &[[Expr; 2]]) {
    if let Some([_, label]) = labels.iter().find(|[own, _]| own == expr) {
        *expr = label.clone();
    } else if let Node::Call(_, arguments) = &mut expr.node {
        arguments.iter_mut().for_each(|it| relabel(it, labels));
    }
}

fn decides(bucket: Bucket, field: Field) -> bool {
    let width = match (bucket, field) {
        (Bucket::Months(count), Field::Month) => return count == 1,
        (Bucket::Months(count), Field::Quarter) => return 3 % count == 0,
        (Bucket::Months(count), Field::Year) => return 12 % count == 0,
        (Bucket::Micros(width), _) => width,
        (Bucket::Days { count: 1, .. }, _) => DAY_MICROS,
        _ => return false,
    };
    match field {
        Field::Second | Field::Epoch => false,
        Field::Minute => MINUTE_MICROS % width == 0,
        Field::Hour => HOUR_MICROS % width == 0,
        _ => DAY_MICROS % width == 0,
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
