//! Walks an expression, and hands each call to its kernel.

use quadrat_sketch::Hashed;

use super::vector::{Data, State, Vector};
use super::{Expr, Function, Node, cast, compare, logic, number, packed, text};
use crate::time::{Bucket, DAY_MICROS, Field, Interval, SECOND_MICROS, Span, Zone};
use crate::{DataType, Result, Value};

/// Evaluates `expr` on `rows` rows. `input` gives those rows of the column at a position.
pub fn evaluate(expr: &Expr, input: &dyn Fn(usize) -> Vector, rows: usize, zone: &Zone) -> Vector {
    let (function, arguments) = match &expr.node {
        Node::Column(position) => return input(*position),
        Node::Literal(value) => return Vector::repeat(expr.data_type, value, rows),
        Node::Call(function, arguments) => (function, arguments),
    };
    // Lazily, so that a chain of thousands of conditions holds only a few vectors at a time.
    let each = arguments.iter().map(|argument| evaluate(argument, input, rows, zone));
    match function {
        Function::And => logic::connect(each, rows, false),
        Function::Or => logic::connect(each, rows, true),
        Function::Case => logic::case(each, expr.data_type, rows),
        Function::Coalesce => logic::coalesce(each, expr.data_type, rows),
        Function::Concat => text::concat(each, rows),
        Function::Flags => logic::flags(each, rows),
        Function::Marked(_) | Function::End { .. } if !arguments.is_empty() => {
            evaluate(&arguments[0], input, rows, zone)
        }
        _ => strict(function, &each.collect::<Vec<_>>(), expr.data_type, rows, zone),
    }
}

impl Expr {
    /// The value of an expression that reads no column.
    pub fn constant(&self, zone: &Zone) -> Result<Value> {
        let no_column = |_| Vector::repeat(DataType::Integer, &Value::Null, 1);
        let vector = evaluate(self, &no_column, 1, zone);
        vector.check()?;
        Ok(vector.value(0))
    }
}

/// The states of a result while its kernel runs.
pub(super) struct RowStates {
    pub states: Vec<State>,
    pub failure: Option<String>,
}

impl RowStates {
    pub fn valid(rows: usize) -> Self {
        Self { states: vec![State::Valid; rows], failure: None }
    }

    /// Makes each row NULL where `argument` is, and fails it where that does.
    pub fn inherit(&mut self, argument: &Vector) {
        for (state, theirs) in self.states.iter_mut().zip(&argument.states) {
            *state = (*state).max(*theirs);
        }
        if self.failure.is_none() && argument.first_failed().is_some() {
            self.failure.clone_from(&argument.failure);
        }
    }

    pub fn finish(self, data_type: DataType, data: Data) -> Vector {
        Vector { data_type, data, states: self.states, failure: self.failure }
    }

    /// Fails a row, unless it is NULL or has failed already.
    #[cold]
    pub fn fail(&mut self, row: usize, cause: impl FnOnce() -> String) {
        if self.states[row] == State::Valid {
            self.states[row] = State::Failed;
            self.failure.get_or_insert_with(cause);
        }
    }

    /// For a function that takes NULL as a value like any other.
    pub fn ignore_nulls(&mut self) {
        self.states.iter_mut().filter(|it| **it == State::Null).for_each(|it| *it = State::Valid);
    }

    pub fn set_null(&mut self, row: usize) {
        self.states[row] = self.states[row].max(State::Null);
    }

    /// Computes every row, and fails those for which `compute` has no answer.
    #[inline]
    pub fn try_each<T: Default>(
        &mut self,
        mut compute: impl FnMut(usize) -> Option<T>,
        cause: impl Fn(usize) -> String,
    ) -> Vec<T> {
        let rows = 0..self.states.len();
        let answer = |row| {
            compute(row).unwrap_or_else(|| {
                self.fail(row, || cause(row));
                T::default()
            })
        };
        rows.map(answer).collect()
    }
}

/// A function that is NULL where an argument is (but for `IS NULL`, tuples, `Pack` and an entry that
/// sees NULLs), and fails where one does.
fn strict(
    function: &Function,
    arguments: &[Vector],
    data_type: DataType,
    rows: usize,
    zone: &Zone,
) -> Vector {
    let mut states = RowStates::valid(rows);
    arguments.iter().for_each(|argument| states.inherit(argument));
    let out = &mut states;
    let data = match (function, arguments) {
        (Function::Compare(how), [left, right]) => compare::compare(*how, left, right),
        (Function::In(list), [value]) => Some(compare::is_in(value, list, out)),
        (Function::Not, [truth]) => Some(map_integers(truth, |truth| 1 - truth)),
        (Function::IsNull, [_]) => Some(logic::is_null(out)),
        (Function::Like { ignore_case, escape }, [text, pattern]) => {
            text::like(text, pattern, *ignore_case, *escape, out)
        }
        (Function::Arithmetic(operator), [left, right]) => {
            number::arithmetic(*operator, left, right, data_type, out)
        }
        (Function::Negate, [value]) => number::unary(value, i64::checked_neg, |x| -x, out),
        (Function::Scalar(function), _) => function.run(arguments, data_type, zone, out),
        (Function::Cast, [value]) => cast::cast(value, data_type, zone, out),
        (Function::Extract(field), [time]) => Some(extract(*field, time, zone)),
        (Function::AddInterval(interval), [time]) => Some(add_interval(*interval, time, zone, out)),
        (Function::Bucket(bucket), [time]) => Some(cut(*bucket, time, zone)),
        (Function::HashCode, [value]) => {
            Some(Data::Integers((0..rows).map(|row| value.hashed(row).code().into()).collect()))
        }
        (Function::DateDiff(bucket), [from, to]) => Some(count_buckets(*bucket, from, to, zone)),
        (Function::Tuple, parts) => Some(tuples(parts, out)),
        (Function::Pack { order }, parts) => Some(packed::pack(parts, order, out)),
        (Function::Unpack, [text]) => packed::unpack(text, data_type, out),
        (Function::Find(lookup), keys) => lookup.find(keys, out),
        (Function::Pick(lookup) | Function::Label(lookup), [positions]) => {
            lookup.pick(positions, out)
        }
        _ => None,
    };
    let data = data.unwrap_or_else(|| {
        (0..rows).for_each(|row| out.fail(row, || format!("{function:?} got the wrong types")));
        Vector::repeat(data_type, &Value::Null, rows).data
    });
    states.finish(data_type, data)
}

/// Tuples are only ever told apart, so they are kept as their hashes.
fn tuples(parts: &[Vector], out: &mut RowStates) -> Data {
    out.ignore_nulls();
    let mut key = Vec::new();
    let hashes = (0..out.states.len()).map(|row| {
        key.clear();
        parts.iter().for_each(|part| part.encode(row, &mut key));
        Hashed::bytes(&key).hash as i64
    });
    Data::Integers(hashes.collect())
}

pub(super) fn map_integers(vector: &Vector, mut map: impl FnMut(i64) -> i64) -> Data {
    Data::Integers(vector.integers().iter().map(|number| map(*number)).collect())
}

fn extract(field: Field, time: &Vector, zone: &Zone) -> Data {
    let of = |number: i64| match time.data_type {
        DataType::Date => field.of(number * DAY_MICROS, number * DAY_MICROS),
        _ if field == Field::Epoch => number,
        _ => field.of(number, zone.local(number)),
    };
    if field.data_type() == DataType::Integer {
        return map_integers(time, of);
    }
    let seconds = |number: &i64| match of(*number) {
        // A float can't hold so many microseconds, and they would be rounded twice.
        micros if micros.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => {
            (micros / SECOND_MICROS) as f64 + (micros % SECOND_MICROS) as f64 / SECOND_MICROS as f64
        }
        micros => micros as f64 / SECOND_MICROS as f64,
    };
    Data::Floats(time.integers().iter().map(seconds).collect())
}

fn add_interval(interval: Interval, time: &Vector, zone: &Zone, out: &mut RowStates) -> Data {
    let numbers = time.integers();
    Data::Integers(out.try_each(
        |row| match time.data_type {
            DataType::Date => interval.add_to_date(numbers[row] as i32).map(i64::from),
            _ => interval.add_to(numbers[row], zone),
        },
        |_| format!("adding the interval moves a {} outside the years 1 to 9999", time.data_type),
    ))
}

fn cut(bucket: Bucket, time: &Vector, zone: &Zone) -> Data {
    if time.data_type == DataType::Date {
        return map_integers(time, |days| bucket.of_date(days as i32).into());
    }
    let (mut from, mut span) = (0, Span { start: 0, until: 0 });
    map_integers(time, |instant| {
        if !(from..span.until).contains(&instant) {
            (from, span) = (instant, bucket.around(instant, zone));
        }
        span.start
    })
}

fn count_buckets(bucket: Bucket, from: &Vector, to: &Vector, zone: &Zone) -> Data {
    let count = |(start, end): (&i64, &i64)| match from.data_type {
        DataType::Date => bucket.count_between_dates(*start, *end),
        _ => bucket.count_between(*start, *end, zone),
    };
    Data::Integers(from.integers().iter().zip(to.integers()).map(count).collect())
}
