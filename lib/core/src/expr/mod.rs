//! Typed row expressions, evaluated a column at a time.
//!
//! The planner checks types and inserts casts, so each function sees only the argument types
//! that its comment lists. A row that fails (an overflow, a bad cast) is marked rather than
//! raised, and travels like a NULL: `CASE`, `COALESCE`, `AND` and `OR` can leave it behind. So an
//! expression can run over a whole dictionary, and only a row that a query uses can fail it.

mod cast;
mod cast_functions;
mod choice_functions;
mod compare;
mod evaluate;
mod json_functions;
mod json_path;
mod kernel;
mod like;
mod logic;
mod lookup;
mod number;
mod number_functions;
mod number_pattern;
mod packed;
mod printf;
mod regex;
mod regex_functions;
mod regex_syntax;
mod scalar;
mod steady;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod text_functions;
mod text_meter;
mod time_functions;
mod time_ranges;
mod url_functions;
mod vector;
mod wire;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use evaluate::evaluate;
pub use lookup::Lookup;
pub use packed::{Direction, last_packed};
pub use scalar::Scalar;
pub use table::{Body, Entry, MAX_ARGUMENTS, Takes};
pub use text_meter::metering_text;
pub use vector::{Data, State, Texts, Vector};

use crate::result::Marks;
use crate::time::{Bucket, Field, Interval};
use crate::{DataType, Value};

/// The planner refuses deeper expressions, so that walking one can't overflow a stack.
pub const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub node: Node,
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// A position among the inputs.
    Column(usize),
    /// NULL, or a value of the expression's type.
    Literal(Value),
    Call(Function, Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Function {
    /// Two values of one type, or an integer and a float, which are compared without rounding.
    Compare(Comparison),
    /// Any number of booleans.
    And,
    /// Any number of booleans.
    Or,
    Not,
    IsNull,
    /// One value, against literals of its type or NULL.
    In(Vec<Value>),
    /// Text and a pattern.
    Like {
        ignore_case: bool,
        escape: Option<char>,
    },
    /// Two integers or two floats; `Divide` takes floats only. `Add` and `Subtract` also take a
    /// date and an integer (giving a date), two intervals, and `Subtract` two dates (giving an
    /// integer) or two timestamps (giving an interval).
    Arithmetic(Operator),
    Negate,
    /// A function of the table, with the types that its [`Entry`] lists.
    Scalar(Scalar),
    /// Conditions and results in turn, then the result for no match.
    Case,
    Coalesce,
    /// To the expression's type, between the types that [`can_cast`] allows. A float becomes an
    /// integer as `round` rounds it. The planner also casts between an interval and its microseconds.
    Cast,
    /// Any number of texts.
    Concat,
    /// A date or a timestamp, or for `Epoch` an interval. `Second` and `Epoch` give floats, the other fields integers.
    Extract(Field),
    /// A timestamp, or a date when the interval is whole days. Gives the same type.
    AddInterval(Interval),
    /// A timestamp, or a date when the bucket is whole days. Gives the same type.
    Bucket(Bucket),
    /// Two dates or two timestamps; gives how many buckets start after the first, up to the second.
    DateDiff(Bucket),
    /// Any value; gives the top 16 bits of its hash.
    HashCode,
    /// Any values; gives the hash of them as a group's key, so that NULL is a value like any other.
    Tuple,
    /// Up to 63 booleans; gives an integer with a bit for each that is true, the first lowest.
    Flags,
    /// Any values; gives text that sorts as they do, by `order` and then ascending, NULL last.
    Pack {
        /// Of the first values, and never of the last.
        order: Vec<Direction>,
    },
    /// The last value of such a text, which has the expression's type.
    Unpack,
    /// The parts of a key; gives its position among the lookup's, or NULL.
    Find(Arc<Lookup>),
    /// A position; gives the lookup's value there.
    Pick(Arc<Lookup>),
    /// The same, where no two values are alike and none is NULL.
    Label(Arc<Lookup>),
    /// Any value, and the position of its mark; gives the value. Only the merge server heeds marks.
    Marked(#[serde(skip)] Arc<Marks>),
    /// Any value; gives an end of its interval, which is the value itself unless it is marked.
    End {
        is_high: bool,
    },
}

/// The comparisons and the steps of arithmetic, as they are written.
pub const OPERATORS: [(&str, Function); 11] = [
    ("=", Function::Compare(Comparison::Equal)),
    ("<>", Function::Compare(Comparison::NotEqual)),
    ("<", Function::Compare(Comparison::Less)),
    ("<=", Function::Compare(Comparison::LessOrEqual)),
    (">", Function::Compare(Comparison::Greater)),
    (">=", Function::Compare(Comparison::GreaterOrEqual)),
    ("+", Function::Arithmetic(Operator::Add)),
    ("-", Function::Arithmetic(Operator::Subtract)),
    ("*", Function::Arithmetic(Operator::Multiply)),
    ("/", Function::Arithmetic(Operator::Divide)),
    ("%", Function::Arithmetic(Operator::Remainder)),
];

impl Function {
    /// How it is written, if it is one of [`OPERATORS`].
    pub fn symbol(&self) -> &'static str {
        OPERATORS.iter().find(|(_, meaning)| meaning == self).map_or("", |(symbol, _)| symbol)
    }

    /// Whether it is the function of the table that has this name.
    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Scalar(function) if function.name() == name)
    }

    /// Whether sound arguments can fail it.
    pub fn can_fail(&self) -> bool {
        use Function::*;
        match self {
            Scalar(function) => function.can_fail(),
            Like { .. } | Arithmetic(_) | Negate | Cast | Concat | AddInterval(_) => true,
            Compare(_)
            | And
            | Or
            | Not
            | IsNull
            | In(_)
            | Case
            | Coalesce
            | Extract(_)
            | Bucket(_)
            | DateDiff(_)
            | HashCode
            | Tuple
            | Flags
            | Pack { .. }
            | Unpack
            | Find(_)
            | Pick(_)
            | Label(_)
            | Marked(_)
            | End { .. } => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The comparison that holds with the operands swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    #[inline]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// `Divide` and `Remainder` give NULL for a zero divisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Whether `CAST` converts between two types, as in PostgreSQL.
pub fn can_cast(from: DataType, to: DataType) -> bool {
    use DataType::{Boolean, Integer, Text};
    from == to
        || from == Text
        || to == Text
        || (from.is_number() && to.is_number())
        || (from.is_time() && to.is_time())
        || matches!((from, to), (Boolean, Integer) | (Integer, Boolean))
}

impl Expr {
    pub fn column(position: usize, data_type: DataType) -> Self {
        Self { node: Node::Column(position), data_type }
    }

    pub fn literal(value: Value, data_type: DataType) -> Self {
        Self { node: Node::Literal(value), data_type }
    }

    pub fn call(function: Function, arguments: Vec<Self>, data_type: DataType) -> Self {
        Self { node: Node::Call(function, arguments), data_type }
    }

    /// Whether some row could fail it.
    pub fn can_fail(&self) -> bool {
        use DataType::{Float, Text, Timestamp};
        let Node::Call(function, arguments) = &self.node else { return false };
        let from = arguments.first().map(|first| first.data_type);
        let is_sound = match function {
            Function::Cast => self.data_type == Text || !matches!(from, Some(Text | Float)),
            Function::Arithmetic(Operator::Subtract) => from == Some(Timestamp),
            Function::Like { escape, .. } => match &arguments[1].node {
                Node::Literal(Value::Text(pattern)) => pattern.chars().next_back() != *escape,
                _ => false,
            },
            _ => !function.can_fail(),
        };
        !is_sound || arguments.iter().any(Self::can_fail)
    }

    /// Visits each call in it.
    pub fn visit_calls<'e>(&'e self, visit: &mut impl FnMut(&'e Function, &'e [Self])) {
        if let Node::Call(function, arguments) = &self.node {
            visit(function, arguments);
            arguments.iter().for_each(|argument| argument.visit_calls(visit));
        }
    }

    /// Whether it holds something inexact that a subquery gave.
    pub fn is_marked(&self) -> bool {
        let mut found = false;
        self.visit_calls(&mut |function, _| found |= matches!(function, Function::Marked(_)));
        found
    }

    /// A condition, cut at each `AND` and without the parts that are always true.
    pub fn into_conjuncts(self) -> Vec<Self> {
        let (mut pending, mut conjuncts) = (vec![self], Vec::new());
        while let Some(expr) = pending.pop() {
            match expr.node {
                Node::Call(Function::And, parts) => pending.extend(parts.into_iter().rev()),
                Node::Literal(Value::Boolean(true)) => {}
                _ => conjuncts.push(expr),
            }
        }
        conjuncts
    }

    /// A comparison with a literal, turned so that the literal is on the right.
    pub fn comparison(&self) -> Option<(&Self, Comparison, &Value)> {
        let Node::Call(Function::Compare(how), arguments) = &self.node else { return None };
        match &arguments[..] {
            [other, Self { node: Node::Literal(value), .. }] => Some((other, *how, value)),
            [Self { node: Node::Literal(value), .. }, other] => Some((other, how.flipped(), value)),
            _ => None,
        }
    }

    /// What it compares with a time of the same type, and the times that pass.
    pub fn time_range(&self) -> Option<(&Self, Range<i64>)> {
        let (subject, how, value) = self.comparison()?;
        let is_time = subject.data_type.is_time() && value.data_type() == Some(subject.data_type);
        let time = value.as_i64().filter(|_| is_time)?;
        let after = time.saturating_add(1);
        let range = match how {
            Comparison::Equal => time..after,
            Comparison::Less => i64::MIN..time,
            Comparison::LessOrEqual => i64::MIN..after,
            Comparison::Greater => after..i64::MAX,
            Comparison::GreaterOrEqual => time..i64::MAX,
            Comparison::NotEqual => return None,
        };
        Some((subject, range))
    }

    /// The same with what `replace` gives in place of each column.
    pub fn with_columns(&self, replace: &mut impl FnMut(usize, DataType) -> Self) -> Self {
        match &self.node {
            Node::Column(position) => replace(*position, self.data_type),
            Node::Literal(_) => self.clone(),
            Node::Call(function, arguments) => {
                let arguments = arguments.iter().map(|it| it.with_columns(replace)).collect();
                Self::call(function.clone(), arguments, self.data_type)
            }
        }
    }

    /// The same where so many other columns come first.
    pub fn shifted(&self, by: usize) -> Self {
        self.with_columns(&mut |position, data_type| Self::column(position + by, data_type))
    }

    /// The same with each column's expression in its place.
    pub fn over(&self, columns: &[Self]) -> Self {
        self.with_columns(&mut |position, _| columns[position].clone())
    }

    /// The positions of the columns that this reads, ascending, each once.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = match &self.node {
            Node::Column(position) => vec![*position],
            Node::Literal(_) => Vec::new(),
            Node::Call(_, arguments) => arguments.iter().flat_map(Self::columns).collect(),
        };
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}
