//! `MIN` and `MAX`, and the aggregates that pick one row, such as `first` and `min_by`.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::result::Accuracy;
use quadrat_core::scan::AggregateKind;
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Error, Result, Value, key};

use super::{Merged, MergedValue, Partials};

/// `wins` says whether a value replaces the best so far. In a population sample, `bound` is what
/// the best value says of the rows that were not read.
pub fn merge(
    partials: &Partials,
    wins: fn(&Value, &Value) -> bool,
    bound: Accuracy,
) -> Result<Merged> {
    let (AggregateKind::Min(argument) | AggregateKind::Max(argument)) = partials.kind else {
        return Err(Error::Internal("MIN or MAX was planned as another aggregate".into()));
    };
    let mut extremes = partials.states(Value::Null)?;
    partials.each(|part| {
        let mut bytes = &part.partial.extremes[..];
        partials.memory.grow(bytes.len())?;
        for group in part.groups {
            let value =
                key::decode(argument.data_type, &mut bytes).map_err(|_| part.malformed())?;
            let best = &mut extremes[*group as usize];
            if !value.is_null() && (best.is_null() || wins(&value, best)) {
                *best = value;
            }
        }
        part.expect(bytes.is_empty())
    })?;
    let is_sample = partials.is_sample();
    Ok(Box::new(move |group| {
        let value = extremes[group].clone();
        let bound = if value.is_null() { Accuracy::Unknown } else { bound };
        Ok(MergedValue::new(value, if is_sample { bound } else { Accuracy::Exact }))
    }))
}

/// The shards send each group's least packed row, whose last part is the answer.
pub fn first(partials: &Partials) -> Result<Merged> {
    let AggregateKind::Min(Expr { node: Node::Call(_, parts), .. }) = partials.kind else {
        return Err(Error::Internal("min_by or max_by was planned as another aggregate".into()));
    };
    let data_type = parts.last().map_or(DataType::Text, |value| value.data_type);
    let least = merge(partials, Value::lt, Accuracy::Unknown)?;
    Ok(Box::new(move |group| {
        let mut merged = least(group)?;
        if let MergedValue::Cell(cell) = &mut merged {
            let packed = vec![Expr::literal(cell.value.clone(), DataType::Text)];
            cell.value = Expr::call(Function::Unpack, packed, data_type).constant(&Zone::utc())?;
        }
        Ok(merged)
    }))
}
