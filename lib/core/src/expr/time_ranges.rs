//! Turns a comparison of a day or a bucket with a constant into a range of the time itself.

use std::ops::Range;

use super::{Comparison, Expr, Function, Node};
use crate::DataType;
use crate::time::{DATES, DAY_MICROS, Field, Zone, date_of_parts};

impl Expr {
    /// The values of `time` that pass, if this compares it, or its date, bucket or year, with a
    /// constant. An open end is the least or the greatest integer.
    ///
    /// Where a clock goes back across midnight, the repeated minutes count as the later day's.
    pub fn range_of(&self, time: &Self, zone: &Zone) -> Option<Range<i64>> {
        let (subject, how, value) = self.comparison().filter(|_| time.data_type.is_time())?;
        let value = value.as_i64().filter(|_| value.data_type() == Some(subject.data_type))?;
        let from = first_reaching(subject, value, time, zone)?;
        let after = first_reaching(subject, value.saturating_add(1), time, zone)?;
        Some(match how {
            Comparison::Equal => from..after,
            Comparison::Less => i64::MIN..from,
            Comparison::LessOrEqual => i64::MIN..after,
            Comparison::Greater => after..i64::MAX,
            Comparison::GreaterOrEqual => from..i64::MAX,
            Comparison::NotEqual => return None,
        })
    }
}

/// The first value of `time` at which `expr` is `least` or more.
fn first_reaching(expr: &Expr, least: i64, time: &Expr, zone: &Zone) -> Option<i64> {
    use DataType::{Date, Timestamp};
    if expr == time {
        return Some(least);
    }
    let Node::Call(function, arguments) = &expr.node else { return None };
    let [argument] = &arguments[..] else { return None };
    let start_of = |day: i64| zone.first_instant(day * DAY_MICROS);
    let least = match (function, argument.data_type, expr.data_type) {
        (Function::Cast, Timestamp, Date) => start_of(least),
        (Function::Cast, Date, Timestamp) => {
            (zone.local(least).div_euclid(DAY_MICROS)..).find(|day| start_of(*day) >= least)?
        }
        (Function::Bucket(bucket), Date, _) => bucket.next_date(least as i32 - 1).into(),
        (Function::Bucket(bucket), Timestamp, _) => {
            let mut instant = least;
            while bucket.around(instant, zone).start < least {
                instant = bucket.next_start(instant, zone);
            }
            instant
        }
        (Function::Extract(Field::Year), from @ (Date | Timestamp), _) => {
            let day = date_of_parts(least.max(1), 1, 1).unwrap_or(i64::from(*DATES.end()) + 1);
            if from == Date { day } else { start_of(day) }
        }
        _ => return None,
    };
    first_reaching(argument, least, time, zone)
}
