//! Typed row expressions, evaluated a column at a time.
//!
//! The planner checks types and inserts casts, so each function sees only the argument types
//! that its comment lists. A row that fails (an overflow, a bad cast) is marked rather than
//! raised, and travels like a NULL: `CASE`, `COALESCE`, `AND` and `OR` can leave it behind. So an
//! expression can run over a whole dictionary, and only a row that a query uses can fail it.

mod cast;
mod compare;
mod evaluate;
mod like;
mod logic;
mod number;
mod text;
mod vector;

use serde::{Deserialize, Serialize};

pub use evaluate::evaluate;
pub use vector::{Data, State, Texts, Vector};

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
    /// date and an integer (giving a date), and `Subtract` two dates (giving an integer).
    Arithmetic(Operator),
    Negate,
    Abs,
    Floor,
    Ceil,
    /// A number, and an integer count of decimal places. Halves round away from zero.
    Round,
    /// Conditions and results in turn, then the result for no match.
    Case,
    Coalesce,
    /// To the expression's type, between the types that [`can_cast`] allows. A float becomes an
    /// integer as `Round` rounds it.
    Cast,
    /// Any number of texts.
    Concat,
    Lower,
    Upper,
    /// A date or a timestamp. `Second` and `Epoch` give floats, the other fields integers.
    Extract(Field),
    /// A timestamp, or a date when the interval is whole days. Gives the same type.
    AddInterval(Interval),
    /// A timestamp, or a date when the bucket is whole days. Gives the same type.
    Bucket(Bucket),
    /// Any value; gives the top 16 bits of its hash.
    HashCode,
    /// Any values; gives the hash of them as a group's key, so that NULL is a value like any other.
    Tuple,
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

    /// Whether sound arguments can fail it.
    pub fn can_fail(&self) -> bool {
        use Function::*;
        match self {
            Like { .. } | Arithmetic(_) | Negate | Abs | Round | Cast | Concat | AddInterval(_) => {
                true
            }
            Compare(_) | And | Or | Not | IsNull | In(_) | Floor | Ceil | Case | Coalesce
            | Lower | Upper | Extract(_) | Bucket(_) | HashCode | Tuple => false,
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
        matches!(&self.node, Node::Call(it, arguments) if it.can_fail() || arguments.iter().any(Self::can_fail))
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
