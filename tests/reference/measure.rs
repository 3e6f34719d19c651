//! Measures as structures, and their SQL.

use std::fmt;

use super::{Expr, Percentile, Span};

#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    Aggregate(Aggregate),
    /// Compares the values in a period with those in the period that span earlier.
    Change(Change, Expr, Span),
    /// The values that have a row under each of the two conditions.
    Overlap(Expr, [Expr; 2]),
    Arithmetic(Box<Measure>, char, Box<Measure>),
    Over(Window, Box<Measure>),
    /// Only for SQL: the reference is given what the name stands for.
    Name(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub kind: Kind,
    /// `None` in `COUNT(*)`.
    pub argument: Option<Expr>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Count,
    CountUnique,
    Sum,
    Avg,
    Min,
    Max,
    Quantile(f64),
    Percentile(Percentile),
    /// By its name in SQL.
    Variance(&'static str),
    /// Its argument is a tuple of two numbers.
    Corr,
    Mode,
    SumDistinct,
    /// Of text, with its distinct values or all, and without an order.
    StringAgg {
        is_distinct: bool,
    },
    ThetaSketch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Retained,
    Entered,
    Exited,
}

/// Gives a measure other rows than its group's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    Offset(Span),
    Rolling(Span),
    Cumulative,
    Total,
}

/// The rows that some windows lead to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// Those that change the period. However they nest, an offset comes before a widening.
    pub moves: Vec<Window>,
    pub drops_keys: bool,
}

impl Scope {
    pub fn within(&self, window: Window) -> Self {
        match window {
            Window::Total => Self { drops_keys: true, ..self.clone() },
            Window::Offset(_) => Self { moves: [&[window], &self.moves[..]].concat(), ..*self },
            _ => Self { moves: [&self.moves[..], &[window]].concat(), ..*self },
        }
    }

    /// The second period of a set operation.
    pub fn earlier(&self, span: Span) -> Self {
        Self { moves: [&self.moves[..], &[Window::Offset(span)]].concat(), ..*self }
    }
}

impl Measure {
    pub fn of(kind: Kind, argument: Option<Expr>) -> Self {
        Self::Aggregate(Aggregate { kind, argument, filter: None })
    }

    pub fn count_unique(argument: Expr) -> Self {
        Self::of(Kind::CountUnique, Some(argument))
    }

    pub fn over(self, window: Window) -> Self {
        Self::Over(window, self.into())
    }

    /// Its aggregates and set operations, each with its scope.
    pub fn leaves(&self, scope: &Scope) -> Vec<(&Self, Scope)> {
        match self {
            Self::Arithmetic(left, _, right) => [left.leaves(scope), right.leaves(scope)].concat(),
            Self::Over(window, measure) => measure.leaves(&scope.within(*window)),
            _ => vec![(self, scope.clone())],
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Aggregate(aggregate) => aggregate.fmt(f),
            Self::Change(change, of, span) => {
                write!(f, "{}({of}, {span})", format!("{change:?}").to_lowercase())
            }
            Self::Overlap(of, [first, second]) => write!(f, "overlap({of}, {first}, {second})"),
            Self::Arithmetic(left, operator, right) => write!(f, "({left} {operator} {right})"),
            Self::Over(Window::Offset(span), measure) => {
                write!(f, "time_offset({measure}, {span})")
            }
            Self::Over(Window::Rolling(span), measure) => write!(f, "rolling({measure}, {span})"),
            Self::Over(Window::Cumulative, measure) => write!(f, "cumulative({measure})"),
            Self::Over(Window::Total, measure) => write!(f, "total({measure})"),
            Self::Name(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let argument = self.argument.as_ref().map_or("*".into(), Expr::to_string);
        match self.kind {
            Kind::CountUnique => write!(f, "COUNT(DISTINCT {argument})"),
            Kind::Quantile(share) => write!(f, "quantile({argument}, {share:?})"),
            Kind::Percentile(percentile) => f.write_str(&percentile.sql(&argument)),
            Kind::Variance(name) => write!(f, "{name}({argument})"),
            Kind::Corr => write!(f, "corr{argument}"),
            Kind::SumDistinct => write!(f, "SUM(DISTINCT {argument})"),
            Kind::StringAgg { is_distinct: true } => write!(f, "string_agg(DISTINCT {argument})"),
            Kind::StringAgg { .. } => write!(f, "string_agg({argument})"),
            Kind::ThetaSketch => write!(f, "theta_sketch({argument})"),
            kind => write!(f, "{kind:?}({argument})"),
        }?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {filter})"))
    }
}
