//! `COUNT(*)` and `COUNT(x)`.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{DataType, Result, Value};

use super::{Arguments, Definition, Merged, Reading};

pub static COUNT: Definition = Definition {
    name: "count",
    distinct: false,
    takes_star: true,
    result_type: |_| Some(DataType::Integer),
    plan: |arguments, _| of_values(arguments),
    ceilings: |_| Vec::new(),
    merge: |partials| Ok(Box::new(Counts(partials.total_counts()?))),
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

struct Counts(Vec<u64>);

impl Merged for Counts {
    fn read(&self, group: usize) -> Result<Reading> {
        Ok(Reading::Exact(Value::Integer(self.0[group] as i64)))
    }
}
