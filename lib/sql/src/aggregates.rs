//! The aggregates: how each is called, and what it asks of the shards.
//!
//! The merge server matches on [`AggregateFunction`] to merge what the shards send back.

use quadrat_core::DataType::{self, Date, Float, Integer, Interval, Text, Timestamp};
use quadrat_core::deviations::Formula;
use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::percentile::Percentile;
use quadrat_core::scan::{Aggregate, AggregateKind, Sampling};

use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AggregateFunction {
    Count,
    CountDistinct,
    Sum,
    Avg,
    SumDistinct,
    AvgDistinct,
    Min,
    Max,
    /// `first`, `last`, `min_by` and `max_by`: the last part of the least of some packed values.
    First,
    Quantile,
    /// Exact, as `Quantile` is not.
    Percentile {
        is_continuous: bool,
        descending: bool,
    },
    Mode {
        descending: bool,
    },
    /// `string_agg`: the last parts of some packed values, in their order.
    Joined {
        is_distinct: bool,
    },
    Deviations(Formula),
    ThetaSketch,
    /// How often a listed row occurs, which no sample scales. Only the planner asks for it.
    RowsRead,
}

const COUNT: Signature = Signature {
    function: AggregateFunction::Count,
    name: "count",
    takes: Takes::ValueOrStar,
    nature: Nature::Count,
    result_type: |_| Some(Integer),
    asks: |_, _| AggregateKind::Count,
};
const MIN: Signature = Signature {
    function: AggregateFunction::Min,
    name: "min",
    takes: Takes::Value,
    nature: Nature::Other,
    result_type: Some,
    asks: |value, _| AggregateKind::Min(value),
};
const MAX: Signature = Signature {
    function: AggregateFunction::Max,
    name: "max",
    takes: Takes::Value,
    nature: Nature::Other,
    result_type: Some,
    asks: |value, _| AggregateKind::Max(value),
};
const MODE: Signature = Signature {
    function: AggregateFunction::Mode { descending: false },
    name: "mode",
    takes: Takes::Value,
    nature: Nature::Other,
    result_type: Some,
    asks: |value, _| AggregateKind::Frequencies(value),
};

/// What `quantile` estimates, given floats.
pub static EXACT_QUANTILE: Signature = percentile("percentile_disc", false, false);

pub static AGGREGATES: [Signature; 43] = [
    COUNT,
    Signature {
        function: AggregateFunction::CountDistinct,
        name: "count",
        takes: Takes::DistinctValueOrTuple,
        nature: Nature::Count,
        result_type: |_| Some(Integer),
        asks: |value, context| match context.is_actor(&value) {
            true => AggregateKind::UniqueActors(
                context.sampling(&value, context.exact || context.is_one_total),
            ),
            false => context.hashes(value, context.exact),
        },
    },
    Signature {
        function: AggregateFunction::Sum,
        name: "sum",
        takes: Takes::Value,
        nature: Nature::Sum,
        result_type: |argument| argument.is_number().then_some(argument),
        asks: |value, _| AggregateKind::Sum(value),
    },
    Signature {
        function: AggregateFunction::Avg,
        name: "avg",
        takes: Takes::Value,
        nature: Nature::Mean,
        result_type: |argument| argument.is_number().then_some(Float),
        asks: |value, _| AggregateKind::Sum(value),
    },
    Signature {
        function: AggregateFunction::SumDistinct,
        name: "sum",
        takes: Takes::DistinctValue,
        result_type: |argument| argument.is_number().then_some(argument),
        ..MODE
    },
    Signature {
        function: AggregateFunction::AvgDistinct,
        name: "avg",
        takes: Takes::DistinctValue,
        result_type: |argument| argument.is_number().then_some(Float),
        ..MODE
    },
    MIN,
    MAX,
    MODE,
    Signature { function: AggregateFunction::Mode { descending: true }, ..MODE },
    string_agg(false),
    string_agg(true),
    Signature {
        function: AggregateFunction::Quantile,
        name: "quantile",
        takes: Takes::ValueAndShare,
        nature: Nature::Other,
        result_type: |argument| argument.is_number().then_some(Float),
        asks: |value, _| AggregateKind::Quantiles(value),
    },
    Signature {
        function: AggregateFunction::ThetaSketch,
        name: "theta_sketch",
        takes: Takes::Value,
        nature: Nature::Sketch,
        // DataSketches hashes other types in its own ways.
        result_type: |argument| matches!(argument, Text | Integer).then_some(Text),
        asks: |value, context| context.hashes(value, false),
    },
    Signature { name: "count_if", takes: Takes::Condition, ..COUNT },
    Signature { name: "any_value", ..MIN },
    Signature { name: "bool_and", result_type: only_boolean, ..MIN },
    Signature { name: "bool_or", result_type: only_boolean, ..MAX },
    first("min_by", Takes::ValueAndKey { descending: false }),
    first("arg_min", Takes::ValueAndKey { descending: false }),
    first("max_by", Takes::ValueAndKey { descending: true }),
    first("arg_max", Takes::ValueAndKey { descending: true }),
    first("first", Takes::OrderedValue { is_reversed: false }),
    first("last", Takes::OrderedValue { is_reversed: true }),
    percentile("percentile_cont", true, false),
    percentile("percentile_cont", true, true),
    percentile("percentile_disc", false, false),
    percentile("percentile_disc", false, true),
    percentile("quantile_cont", true, false),
    percentile("quantile_disc", false, false),
    Signature {
        takes: Takes::ValueAtHalf,
        result_type: |argument| continuous_type(argument).or(Some(argument)),
        ..percentile("median", true, false)
    },
    deviations(Formula::VarSamp),
    deviations(Formula::VarPop),
    deviations(Formula::StddevSamp),
    deviations(Formula::StddevPop),
    Signature { name: "variance", ..deviations(Formula::VarSamp) },
    Signature { name: "stddev", ..deviations(Formula::StddevSamp) },
    of_pairs(Formula::Corr),
    of_pairs(Formula::CovarSamp),
    of_pairs(Formula::CovarPop),
    of_pairs(Formula::RegrSlope),
    of_pairs(Formula::RegrIntercept),
    of_pairs(Formula::RegrR2),
];

const fn string_agg(is_distinct: bool) -> Signature {
    Signature {
        function: AggregateFunction::Joined { is_distinct },
        name: "string_agg",
        takes: Takes::ValueAndSeparator,
        ..MODE
    }
}

const fn percentile(name: &'static str, is_continuous: bool, descending: bool) -> Signature {
    Signature {
        function: AggregateFunction::Percentile { is_continuous, descending },
        name,
        takes: Takes::ValueAndShare,
        nature: Nature::Other,
        result_type: if is_continuous { continuous_type } else { Some },
        asks: |value, _| AggregateKind::Frequencies(value),
    }
}

/// The type of what lies between two values.
fn continuous_type(argument: DataType) -> Option<DataType> {
    match argument {
        Integer | Float => Some(Float),
        Date | Timestamp => Some(Timestamp),
        other => (other == Interval).then_some(other),
    }
}

const fn deviations(formula: Formula) -> Signature {
    Signature {
        function: AggregateFunction::Deviations(formula),
        name: formula.name(),
        takes: Takes::Value,
        nature: Nature::Other,
        result_type: |argument| argument.is_number().then_some(Float),
        asks: |numbers, _| AggregateKind::Deviations(floats_of(numbers)),
    }
}

const fn of_pairs(formula: Formula) -> Signature {
    Signature { takes: Takes::TwoNumbers, ..deviations(formula) }
}

/// A number, or each of [two](Takes::TwoNumbers), as a float.
pub fn floats_of(argument: Expr) -> Vec<Expr> {
    match argument.node {
        Node::Call(Function::Tuple, both) => both.into_iter().flat_map(floats_of).collect(),
        _ if argument.data_type == Float => vec![argument],
        _ => vec![Expr::call(Function::Cast, vec![argument], Float)],
    }
}

const fn first(name: &'static str, takes: Takes) -> Signature {
    Signature { function: AggregateFunction::First, name, takes, ..MIN }
}

fn only_boolean(argument: DataType) -> Option<DataType> {
    (argument == DataType::Boolean).then_some(argument)
}

pub struct Signature {
    pub function: AggregateFunction,
    /// In lower case.
    pub name: &'static str,
    pub takes: Takes,
    pub nature: Nature,
    /// The type of the result for an argument's type, if it takes that type.
    pub result_type: fn(DataType) -> Option<DataType>,
    /// What the shards compute from the argument.
    pub asks: fn(Expr, &Context) -> AggregateKind,
}

impl PartialEq for Signature {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Signature {
    pub fn is_distinct(&self) -> bool {
        matches!(self.takes, Takes::DistinctValue | Takes::DistinctValueOrTuple)
            || self.function == AggregateFunction::Joined { is_distinct: true }
    }

    /// Whether its WITHIN GROUP says `DESC`.
    pub fn is_descending(&self) -> bool {
        use AggregateFunction::{Mode, Percentile};
        matches!(self.function, Percentile { descending: true, .. } | Mode { descending: true })
    }

    /// As SQL, given the text of [`Arguments::argument`].
    pub fn call(&self, argument: &str, share: Option<f64>) -> String {
        let name = self.name;
        match (self.takes, self.function, share) {
            _ if self.is_distinct() => format!("{name}(DISTINCT {argument})"),
            (_, AggregateFunction::Mode { descending: true }, _) => {
                format!("{name}() WITHIN GROUP (ORDER BY {argument} DESC)")
            }
            // The argument's order is already reversed.
            (Takes::OrderedValue { .. }, ..) => format!("first({argument})"),
            (Takes::TwoNumbers, ..) => format!("{name}{argument}"),
            (Takes::ValueAtHalf, ..) | (.., None) => format!("{name}({argument})"),
            (_, AggregateFunction::Percentile { is_continuous, descending }, Some(share)) => {
                Percentile { share, is_continuous, descending }.call(argument)
            }
            (.., Some(share)) => format!("{name}({argument}, {share})"),
        }
    }
}

/// What stands between an aggregate's parentheses.
#[derive(Clone, Copy)]
pub enum Takes {
    Value,
    ValueOrStar,
    DistinctValue,
    DistinctValueOrTuple,
    ValueAndShare,
    /// One value, whose share is a half.
    ValueAtHalf,
    /// The planner holds them as one argument, which is a tuple.
    TwoNumbers,
    Condition,
    ValueAndKey {
        descending: bool,
    },
    /// One value, and an ORDER BY.
    OrderedValue {
        is_reversed: bool,
    },
    /// The separator may be left out, and an ORDER BY may follow.
    ValueAndSeparator,
}

impl Takes {
    pub fn usage(self) -> &'static str {
        match self {
            Self::Value | Self::DistinctValue | Self::ValueAtHalf => "one argument",
            Self::OrderedValue { .. } => {
                "a value and an order, as in (x ORDER BY y); for any one value, write any_value(x)"
            }
            Self::ValueAndSeparator => {
                "a value and a constant separator, as in (x, ', ' ORDER BY y)"
            }
            Self::TwoNumbers => "two numbers",
            Self::ValueOrStar => "one argument, or `*`",
            Self::DistinctValueOrTuple => {
                "one argument; to count several together, write them as (a, b)"
            }
            Self::Condition => "one condition",
            Self::ValueAndKey { .. } => "a value, and what to order the rows by",
            Self::ValueAndShare => "a value, and a constant share from 0 to 1, such as 0.95",
        }
    }
}

/// What a sample of the actors can say of a measure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// It is scaled up, and the truth is at least what the sample holds.
    Count,
    /// It is scaled up.
    Sum,
    /// It has an interval, but is not scaled.
    Mean,
    /// A sample can't answer it.
    Sketch,
    /// It has no interval.
    Other,
}

impl Nature {
    pub fn has_interval(self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::Mean)
    }
}

#[derive(PartialEq)]
pub struct Arguments {
    pub argument: Expr,
    /// The conjuncts of FILTER.
    pub conditions: Vec<Expr>,
    /// Which quantile or percentile.
    pub share: Option<f64>,
    /// What `string_agg` puts between its values.
    pub separator: Option<String>,
}

impl Arguments {
    pub fn new(argument: Expr, conditions: Vec<Expr>) -> Self {
        Self { argument, conditions, share: None, separator: None }
    }

    /// `kind` under this FILTER. A shard's count has no argument, so a condition skips the NULLs.
    pub fn aggregate(&self, kind: AggregateKind) -> Aggregate {
        let mut conditions = self.conditions.clone();
        let is_never_null = matches!(&self.argument.node, Node::Literal(value) if !value.is_null());
        if kind == AggregateKind::Count && !is_never_null {
            conditions.push(is_not_null(self.argument.clone()));
        }
        Aggregate { kind, conditions }
    }
}

pub fn is_not_null(expr: Expr) -> Expr {
    let is_null = Expr::call(Function::IsNull, vec![expr], DataType::Boolean);
    Expr::call(Function::Not, vec![is_null], DataType::Boolean)
}

/// What an aggregate may know of the query around it.
pub struct Context<'a> {
    /// The position of the actor column.
    pub actor: usize,
    pub settings: &'a Settings,
    /// Whether a count must keep every hash.
    pub exact: bool,
    /// Whether the query has no GROUP BY, no offset and no set operation.
    pub is_one_total: bool,
}

impl Context<'_> {
    pub fn is_actor(&self, expr: &Expr) -> bool {
        expr.node == Node::Column(self.actor)
    }

    /// A sample of `value` that travels as hashes.
    pub fn hashes(&self, value: Expr, keeps_all: bool) -> AggregateKind {
        let sampling = self.sampling(&value, keeps_all);
        AggregateKind::UniqueValues(value, sampling)
    }

    /// How many hashes of `value` a shard keeps.
    fn sampling(&self, value: &Expr, keeps_all: bool) -> Sampling {
        let Settings { actor_unique_limit, unique_limit, halving, .. } = *self.settings;
        let limit = if self.is_actor(value) { actor_unique_limit } else { unique_limit };
        Sampling { limit: (!keeps_all).then_some(limit), halving }
    }
}
