//! `COUNT(*)` and `COUNT(x)`.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{DataType, Result, Value};

use super::scaling::{Scaling, in_integers};
use super::{Arguments, Definition, Merged, Nature, Reading, Takes};

pub static COUNT: Definition = Definition {
    name: "count",
    distinct: false,
    takes: Takes::ValueOrStar,
    nature: Nature::Count,
    result_type: |_| Some(DataType::Integer),
    plan: |arguments, _| of_values(arguments),
    ceilings: |_| Vec::new(),
    merge: |partials| {
        Ok(Box::new(Counts { read: partials.total_counts()?, scaling: Scaling::merge(partials)? }))
    },
};

/// How often a listed row occurs, which no sample scales.
pub static ROWS_READ: Definition = Definition {
    name: "rows read",
    merge: |partials| Ok(Box::new(Counts { read: partials.total_counts()?, scaling: None })),
    ..COUNT
};

/// `COUNT(*)` under the same FILTER.
pub fn of_rows(arguments: &Arguments) -> Aggregate {
    Aggregate { kind: AggregateKind::Count, conditions: arguments.conditions.clone() }
}

/// `COUNT(x)` under the same FILTER.
pub fn of_values(arguments: &Arguments) -> Aggregate {
    let mut count = of_rows(arguments);
    if !matches!(&arguments.argument.node, Node::Literal(value) if !value.is_null()) {
        let is_null =
            Expr::call(Function::IsNull, vec![arguments.argument.clone()], DataType::Boolean);
        count.conditions.push(Expr::call(Function::Not, vec![is_null], DataType::Boolean));
    }
    count
}

struct Counts {
    read: Vec<u64>,
    scaling: Option<Scaling>,
}

impl Merged for Counts {
    fn read(&self, group: usize) -> Result<Reading> {
        let read = self.read[group];
        let Some(scaling) = &self.scaling else {
            return Ok(Reading::exact(Value::Integer(read as i64)));
        };
        let scaled = i64::try_from(scaling.integer(read.into())).unwrap_or(i64::MAX);
        let accuracy = in_integers(scaling.around_total(group, scaled as f64), read as f64);
        Ok(Reading::new(Value::Integer(scaled), accuracy))
    }
}
