//! A condition, as statistics can judge it: sets of one column's values, joined by AND and OR.
//!
//! NOT is pushed down to the sets, so that NULL stays out of both a condition and its negation.
//! All that one AND or OR says of a column becomes one set, so nothing is counted twice.

use std::collections::BTreeMap;

use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::{DataType, Value};
use quadrat_sketch::statistics::{Key, ValueSet, integer_key, text_key};

use super::keys;

pub enum Predicate<'a> {
    Always(bool),
    /// The column at a position has a value in the set.
    Values(usize, ValueSet),
    /// At least two.
    All(Vec<Self>),
    /// At least two.
    Any(Vec<Self>),
    /// An expression that can only be tried on values, and the result that is wanted of it.
    Opaque(&'a Expr, bool),
}

impl<'a> Predicate<'a> {
    /// Every one of `conditions` is true.
    pub fn of(conditions: impl IntoIterator<Item = &'a Expr>) -> Self {
        Self::joined(true, conditions.into_iter().map(|it| Self::giving(it, true)).collect())
    }

    /// `expr` is `truth`, rather than its opposite or NULL.
    fn giving(expr: &'a Expr, truth: bool) -> Self {
        let (function, arguments) = match &expr.node {
            Node::Literal(value) => return Self::Always(*value == Value::Boolean(truth)),
            Node::Column(at) => {
                return Self::Values(*at, ValueSet::point(integer_key(truth.into())));
            }
            Node::Call(function, arguments) => (function, &**arguments),
        };
        let values = match (function, arguments) {
            (Function::Not, [inner]) => return Self::giving(inner, !truth),
            (Function::And | Function::Or, _) => {
                let parts = arguments.iter().map(|part| Self::giving(part, truth));
                return Self::joined((*function == Function::And) == truth, parts.collect());
            }
            (_, [Expr { node: Node::Column(at), data_type }, others @ ..]) => {
                values_giving(truth, function, *data_type, others).map(|set| Self::Values(*at, set))
            }
            _ => None,
        };
        values.unwrap_or(Self::Opaque(expr, truth))
    }

    fn joined(is_all: bool, mut pending: Vec<Self>) -> Self {
        let (mut sets, mut parts) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        while let Some(part) = pending.pop() {
            match (part, is_all) {
                (Self::Always(truth), _) if truth == is_all => {}
                (settled @ Self::Always(_), _) => return settled,
                (Self::All(inner), true) | (Self::Any(inner), false) => pending.extend(inner),
                (Self::Values(column, set), _) => sets.entry(column).or_default().push(set),
                (other, _) => parts.push(other),
            }
        }
        let combine = if is_all { ValueSet::intersection } else { ValueSet::union };
        parts.extend(sets.into_iter().map(|(column, sets)| Self::Values(column, combine(sets))));
        match parts.len() {
            0 | 1 => parts.pop().unwrap_or(Self::Always(is_all)),
            _ if is_all => Self::All(parts),
            _ => Self::Any(parts),
        }
    }
}

/// The values of a column for which a call on it and on `others` gives `truth`.
fn values_giving(
    truth: bool,
    function: &Function,
    data_type: DataType,
    others: &[Expr],
) -> Option<ValueSet> {
    let constant = match others {
        [Expr { node: Node::Literal(value), .. }] => Some(value),
        _ => None,
    };
    let set = match (function, constant) {
        (Function::IsNull, _) => ValueSet::null(),
        (Function::Compare(_) | Function::Like { .. }, Some(Value::Null)) => {
            return Some(ValueSet::default());
        }
        (Function::In(list), _) if !truth && list.contains(&Value::Null) => {
            return Some(ValueSet::default());
        }
        (Function::In(list), _) => {
            let each = list.iter().filter_map(|it| compared(Comparison::Equal, it, data_type));
            ValueSet::union(each.collect())
        }
        (Function::Compare(how), Some(value)) => compared(*how, value, data_type)?,
        (Function::Like { ignore_case: false, escape }, Some(Value::Text(pattern))) => {
            like(pattern, *escape)?
        }
        _ => return None,
    };
    Some(if truth { set } else { set.others() })
}

fn compared(how: Comparison, value: &Value, data_type: DataType) -> Option<ValueSet> {
    let equal = keys::equal_to(value, data_type)?;
    Some(match how {
        Comparison::Equal => ValueSet::span(equal.start, Some(equal.end)),
        Comparison::NotEqual => ValueSet::span(equal.start, Some(equal.end)).others(),
        Comparison::Less => ValueSet::span(Key::new(), Some(equal.start)),
        Comparison::LessOrEqual => ValueSet::span(Key::new(), Some(equal.end)),
        Comparison::Greater => ValueSet::span(equal.end, None),
        Comparison::GreaterOrEqual => ValueSet::span(equal.start, None),
    })
}

/// `None` unless the pattern is plain text, or a prefix.
fn like(pattern: &str, escape: Option<char>) -> Option<ValueSet> {
    let (mut text, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            _ if Some(character) == escape => text.push(rest.next()?),
            '%' => return rest.all(|it| it == '%').then(|| ValueSet::starting_with(&text)),
            '_' => return None,
            _ => text.push(character),
        }
    }
    Some(ValueSet::point(text_key(text.as_bytes())))
}
