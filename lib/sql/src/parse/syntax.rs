//! The part of SQL that Quadrat speaks, before names and types are known.
//!
//! Whatever is in this tree is supported, and the tree is shallow enough to walk by recursion.

use quadrat_core::expr::{Comparison, Operator};
use quadrat_core::{DataType, Value};

#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub explain: bool,
    pub distinct: bool,
    pub outputs: Vec<Output>,
    pub table: String,
    pub table_alias: Option<String>,
    pub filter: Option<Syntax>,
    pub group_by: Vec<Syntax>,
    pub having: Option<Syntax>,
    pub order_by: Vec<OrderTerm>,
    pub limit: Option<Syntax>,
    pub offset: Option<Syntax>,
    pub settings: Vec<(String, Syntax)>,
    /// The highest `$n` used.
    pub parameters: usize,
}

impl Statement {
    /// A statement with nothing but its FROM.
    pub fn on(table: &str) -> Self {
        Self { table: table.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    pub syntax: Syntax,
    pub label: Label,
}

impl Output {
    pub fn unnamed(syntax: Syntax) -> Self {
        Self { syntax, label: Label::Text(String::new()) }
    }
}

#[derive(Clone, Debug)]
pub enum Label {
    Alias(String),
    /// The expression as SQL, for an output without an alias.
    Text(String),
}

#[derive(Clone, Debug)]
pub struct OrderTerm {
    pub syntax: Syntax,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Syntax {
    /// The parts between the dots.
    Name(Vec<String>),
    /// Whichever column holds the table's time. Only the typed call makes this.
    TimeColumn,
    /// Whichever column holds the actor. Only an estimate of rows makes this.
    ActorColumn,
    /// `*` in the SELECT list.
    AllColumns,
    Tuple(Vec<Syntax>),
    /// Text has no type yet: it takes the one that its place calls for.
    Literal(Value),
    /// Counted from 0.
    Parameter(usize),
    /// A span, or a number of the given unit.
    Interval(Box<Syntax>, Option<String>),
    Cast(Box<Syntax>, DataType),
    And(Vec<Syntax>),
    Or(Vec<Syntax>),
    Not(Box<Syntax>),
    IsNull(Box<Syntax>),
    IsTruth(Box<Syntax>, bool),
    IsSame(Box<[Syntax; 2]>),
    Compare(Comparison, Box<[Syntax; 2]>),
    /// The subject, the low end and the high end.
    Between(Box<[Syntax; 3]>),
    In(Box<Syntax>, Vec<Syntax>),
    Like {
        operands: Box<[Syntax; 2]>,
        ignore_case: bool,
        escape: Option<char>,
    },
    Negate(Box<Syntax>),
    Arithmetic(Operator, Box<[Syntax; 2]>),
    Concat(Vec<Syntax>),
    Case {
        subject: Option<Box<Syntax>>,
        branches: Vec<[Syntax; 2]>,
        otherwise: Box<Syntax>,
    },
    Call(Call),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<Syntax>,
    /// Whether `*` stands in place of arguments.
    pub star: bool,
    pub distinct: bool,
    pub filter: Option<Box<Syntax>>,
}

impl Syntax {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Literal(Value::Text(text.into()))
    }

    pub fn call(name: &str, arguments: Vec<Self>) -> Self {
        Self::Call(Call { name: name.into(), arguments, ..Call::default() })
    }

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { Self::Not(Box::new(self)) } else { self }
    }
}
