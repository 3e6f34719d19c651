//! Random row expressions that are well typed, read a column, and can't overflow.

use super::dataset::{Dataset, KINDS};
use super::random::Random;
use crate::reference::{
    Bucket, Calendar, Comparison, Expr, Function, HOUR, MINUTE, SECOND, Span, Type, Value, Width,
};

pub const COMPARISONS: [Comparison; 6] = [
    Comparison::Equal,
    Comparison::NotEqual,
    Comparison::Less,
    Comparison::AtMost,
    Comparison::Greater,
    Comparison::AtLeast,
];

const PATTERNS: [&str; 12] =
    ["%", "", "v%", "%I%", "_", "a_b", "a\\_b", "%\\%", "_t_", "É%", "/p/1%", "%1_"];
const DATE_FIELDS: [&str; 8] = ["year", "quarter", "month", "week", "day", "doy", "dow", "isodow"];

const TRUNCATIONS: [(&str, Width); 8] = [
    ("second", Width::Micros(SECOND)),
    ("minute", Width::Micros(MINUTE)),
    ("hour", Width::Micros(HOUR)),
    ("day", Width::Days(1)),
    ("week", Width::Week),
    ("month", Width::Months(1)),
    ("quarter", Width::Months(3)),
    ("year", Width::Months(12)),
];

const INTERVALS: [(&str, Width); 9] = [
    ("7 minutes", Width::Micros(7 * MINUTE)),
    ("30 minutes", Width::Micros(30 * MINUTE)),
    ("45 minutes", Width::Micros(45 * MINUTE)),
    ("2 hours", Width::Micros(2 * HOUR)),
    ("5 hours", Width::Micros(5 * HOUR)),
    ("1 day", Width::Days(1)),
    ("3 days", Width::Days(3)),
    ("1 week", Width::Week),
    ("2 months", Width::Months(2)),
];

#[derive(Clone, Copy)]
pub struct Expressions<'a> {
    pub random: &'a Random,
    pub dataset: &'a Dataset,
    pub calendar: &'a Calendar,
    /// False where periods matter, since they allow no other use of the time column in keys and conditions.
    pub may_read_time: bool,
}

fn integer(value: i64) -> Expr {
    Expr::Literal(Value::Integer(value))
}

fn text(value: &str) -> Expr {
    Expr::Literal(Value::Text(value.into()))
}

impl Expressions<'_> {
    /// One of the columns in `names`.
    pub fn column(self, names: &[&'static str]) -> Expr {
        let name = self.random.pick(names);
        let position = self.dataset.table.columns.iter().position(|column| column.0 == name);
        Expr::Column(position.unwrap(), name)
    }

    fn column_where(self, accepts: impl Fn(Type) -> bool) -> Expr {
        let columns = self.dataset.table.columns.iter();
        let usable = columns.filter(|(name, column_type)| {
            accepts(*column_type) && (self.may_read_time || *name != "ts")
        });
        self.column(&usable.map(|column| column.0).collect::<Vec<_>>())
    }

    pub fn of_any_type(self, depth: u32) -> Expr {
        match self.random.range(0..4) {
            0 => self.of(Type::Boolean, depth),
            _ => self.ordered(depth),
        }
    }

    /// Of a type that `MIN` takes.
    pub fn ordered(self, depth: u32) -> Expr {
        if self.random.one_in(3) {
            return self.column_where(|column_type| column_type != Type::Boolean);
        }
        self.of(
            self.random.pick(&[
                Type::Integer,
                Type::Float,
                Type::Text,
                Type::Date,
                Type::Timestamp,
            ]),
            depth,
        )
    }

    pub fn number(self, depth: u32) -> Expr {
        self.of(self.random.pick(&[Type::Integer, Type::Float]), depth)
    }

    pub fn of(self, result: Type, depth: u32) -> Expr {
        if depth == 0 || (result != Type::Boolean && self.random.one_in(4)) {
            return match result {
                Type::Integer => self.column(&["small", "small", "late", "seq"]),
                Type::Boolean if !self.random.one_in(8) => self.column_condition(),
                _ => self.column_where(|column_type| column_type == result),
            };
        }
        let depth = depth - 1;
        match result {
            _ if self.random.one_in(5) => self.choice(result, depth),
            Type::Integer => self.integer(depth),
            Type::Float => self.float(depth),
            Type::Text => self.text(depth),
            Type::Boolean => self.condition(depth),
            Type::Date | Type::Timestamp => self.time(result, depth),
        }
    }

    fn choice(self, result: Type, depth: u32) -> Expr {
        let first = self.of(result, depth);
        let other = || match result {
            Type::Integer if self.random.one_in(2) => integer(self.random.range(-1..4)),
            Type::Float if self.random.one_in(2) => {
                Function::Widen.of([self.of(Type::Integer, depth)])
            }
            Type::Text if self.random.one_in(2) => text(self.random.pick(&KINDS)),
            _ => self.of(result, depth),
        };
        let condition = || self.of(Type::Boolean, depth);
        match self.random.range(0..5) {
            0 => Function::Case.of([condition(), first]),
            1 => Function::Case.of([condition(), other(), first]),
            2 => Function::Case.of([
                condition(),
                first,
                condition(),
                Expr::Literal(Value::Null),
                other(),
            ]),
            3 => Function::Coalesce.of([first, other(), other()]),
            _ => Function::NullIf.of([first, other()]),
        }
    }

    fn integer(self, depth: u32) -> Expr {
        let random = self.random;
        let operand = || self.of(Type::Integer, depth);
        match random.range(0..10) {
            0 => Function::Arithmetic(random.pick(&['+', '-'])).of([operand(), operand()]),
            1 => Function::Arithmetic(random.pick(&['*', '%']))
                .of([operand(), self.column(&["small"])]),
            2 => Function::Arithmetic(random.pick(&['%', '*', '-']))
                .of([operand(), integer(random.pick(&[-3, 2, 7]))]),
            3 => random.pick(&[Function::Abs, Function::Negate]).of([operand()]),
            4 => Function::Cast(Type::Integer).of([self.column(&["price", "widened", "flag"])]),
            5 => Function::Cast(Type::Integer).of([Function::Cast(Type::Text).of([operand()])]),
            6 => Function::HashCode.of([self.of_any_type(depth)]),
            7 => Function::Extract(random.pick(&["hour", "minute"]))
                .of([self.of(Type::Timestamp, depth)]),
            8 => Function::Arithmetic('-')
                .of([self.of(Type::Date, depth), self.of(Type::Date, depth)]),
            _ => Function::Extract(random.pick(&DATE_FIELDS))
                .of([self.of(random.pick(&[Type::Date, Type::Timestamp]), depth)]),
        }
    }

    fn float(self, depth: u32) -> Expr {
        let random = self.random;
        let operand = || self.of(Type::Float, depth);
        let literal = || Expr::Literal(Value::Float(random.pick(&[0.5, -2.0, 0.0, 1.25])));
        match random.range(0..7) {
            0 => Function::Arithmetic(random.pick(&['+', '-'])).of([operand(), self.number(depth)]),
            1 => Function::Arithmetic(random.pick(&['+', '*', '/']))
                .of([self.number(depth), literal()]),
            2 => Function::Arithmetic('*').of([self.column(&["small", "x"]), operand()]),
            3 => Function::Arithmetic('/')
                .of([self.number(depth), self.column(&["small", "x", "late"])]),
            4 => Function::Cast(Type::Float).of([self.of(Type::Integer, depth)]),
            5 if random.one_in(2) => {
                Function::Extract("second").of([self.of(Type::Timestamp, depth)])
            }
            _ => random
                .pick(&[
                    Function::Round,
                    Function::Floor,
                    Function::Ceil,
                    Function::Abs,
                    Function::Negate,
                ])
                .of([operand()]),
        }
    }

    fn text(self, depth: u32) -> Expr {
        let operand = || self.of(Type::Text, depth);
        match self.random.range(0..4) {
            0 => Function::Concatenate.of([operand(), operand()]),
            1 => Function::Concatenate.of([text(self.random.pick(&KINDS)), operand()]),
            2 => self.random.pick(&[Function::Lower, Function::Upper]).of([operand()]),
            _ if self.random.one_in(2) => {
                Function::Cast(Type::Text).of([self.column(&["born", "flag", "huge"])])
            }
            _ => Function::Cast(Type::Text).of([self.of(Type::Integer, depth)]),
        }
    }

    fn time(self, result: Type, depth: u32) -> Expr {
        let operand = || self.of(result, depth);
        match (self.random.range(0..4), result) {
            (0, Type::Date) => Function::Cast(result).of([self.of(Type::Timestamp, depth)]),
            (0, _) => Function::Cast(result).of([self.of(Type::Date, depth)]),
            (1, Type::Timestamp) => {
                Function::Step(self.span(result), self.random.pick(&[1, -1])).of([operand()])
            }
            (1, _) => Function::Arithmetic('+').of([operand(), self.column(&["small"])]),
            _ => Function::Bucket(self.bucket(result)).of([operand()]),
        }
    }

    fn condition(self, depth: u32) -> Expr {
        let random = self.random;
        let operand = || self.of(Type::Boolean, depth);
        let compare = Function::Compare(random.pick(&COMPARISONS));
        let negated = random.one_in(3);
        match random.range(0..10) {
            0 => Function::And.of([operand(), operand()]),
            1 | 2 => Function::Or.of([operand(), operand()]),
            3 => Function::Not.of([operand()]),
            4 => Function::IsNull { negated: !negated }.of([self.of_any_type(depth)]),
            5 => Function::Like { negated, any_case: random.one_in(2) }
                .of([self.of(Type::Text, depth), text(random.pick(&PATTERNS))]),
            6 => random
                .pick(&[compare, compare, Function::IsDistinctFrom])
                .of([self.number(depth), self.number(depth)]),
            7 => {
                let compared =
                    random.pick(&[Type::Text, Type::Date, Type::Timestamp, Type::Boolean]);
                compare.of([self.of(compared, depth), self.of(compared, depth)])
            }
            _ => self.against_literals(self.ordered(depth)),
        }
    }

    fn column_condition(self) -> Expr {
        self.against_literals(self.column_where(|_| true))
    }

    /// Compares `tested` with values that it takes, so that equality is met.
    pub fn against_literals(self, tested: Expr) -> Expr {
        let (random, rows) = (self.random, &self.dataset.table.rows);
        let value = || tested.evaluate(&rows[random.range(0..rows.len())], self.calendar);
        let mut values = [value(), value(), value()];
        values.sort();
        let [low, middle, high] = values.map(|value| self.literal(value));
        let negated = random.one_in(3);
        let compare = Function::Compare(random.pick(&COMPARISONS));
        match random.range(0..5) {
            0 => Function::In { negated }.of([tested, middle, high, low]),
            1 => Function::Between { negated }.of([tested, low, high]),
            2 => compare.of([middle, tested]),
            _ => compare.of([tested, middle]),
        }
    }

    /// A timestamp is sometimes given by the wall clock, and then at times inside a gap.
    pub fn literal(self, value: Value) -> Expr {
        match value {
            Value::Timestamp(at) if self.random.one_in(2) => {
                Expr::WallClock(self.calendar.wall(at) + self.random.pick(&[0, 0, HOUR]))
            }
            _ => Expr::Literal(value),
        }
    }

    pub fn bucket(self, time: Type) -> Bucket {
        let (function, choices) =
            self.random.pick(&[("date_trunc", &TRUNCATIONS[..]), ("time_bucket", &INTERVALS[..])]);
        match self.random.pick(choices) {
            (_, Width::Micros(_)) if time == Type::Date => self.bucket(time),
            (argument, width) => Bucket { function, argument, width },
        }
    }

    pub fn span(self, time: Type) -> Span {
        let spans = [
            Span::Days(1),
            Span::Days(30),
            Span::Weeks(1),
            Span::Months(1),
            Span::Hours(1),
            Span::Hours(168),
        ];
        self.random.pick(if time == Type::Date { &spans[..4] } else { &spans })
    }
}
