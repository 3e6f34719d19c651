//! A condition, as statistics can judge it: sets of one column's values, joined by AND and OR.
//!
//! NOT is pushed down to the sets, so that NULL stays out of both a condition and its negation.
//! All that one AND or OR says of a column becomes one set, so nothing is counted twice.

use std::collections::BTreeMap;

use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::{DataType, Value};
use quadrat_sketch::statistics::{Key, ValueSet, integer_key, text_key};

use super::keys;

/// How to count a row whose text was cut too short to judge. The truth lies between the two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CutText {
    Kept,
    Dropped,
}

pub enum Predicate<'a> {
    Always(bool),
    /// The column at a position has a value in the set.
    Values(usize, ValueSet),
    /// At least two.
    All(Vec<Self>),
    /// At least two.
    Any(Vec<Self>),
    /// An expression that can only be tried on values, and the result that is wanted of it.
    Opaque(&'a Expr, bool, CutText),
}

impl<'a> Predicate<'a> {
    /// Every one of `conditions` is true.
    pub fn of(conditions: impl IntoIterator<Item = &'a Expr>, doubt: CutText) -> Self {
        Self::joined(true, conditions.into_iter().map(|it| Self::giving(it, true, doubt)).collect())
    }

    /// A set that a column's value is in wherever this holds, if there is one.
    pub fn allowed(&self, column: usize) -> Option<ValueSet> {
        let allowed = |part: &Self| part.allowed(column);
        match self {
            Self::Values(at, set) if *at == column => Some(set.clone()),
            Self::All(parts) => {
                let sets: Vec<_> = parts.iter().filter_map(allowed).collect();
                (!sets.is_empty()).then(|| ValueSet::intersection(sets))
            }
            Self::Any(parts) => {
                parts.iter().map(allowed).collect::<Option<_>>().map(ValueSet::union)
            }
            _ => None,
        }
    }

    /// Whether it may ask more of a column than to be in the [allowed](Self::allowed) set.
    pub fn asks_more_of(&self, column: usize) -> bool {
        match self {
            Self::Values(..) => false,
            Self::All(parts) => parts.iter().any(|part| part.asks_more_of(column)),
            other => other.leaves().iter().any(|leaf| match leaf {
                Self::Values(at, _) => *at == column,
                Self::Opaque(expr, ..) => expr.columns().contains(&column),
                _ => false,
            }),
        }
    }

    /// The parts that are not an AND or an OR.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    /// `expr` is `truth`, rather than its opposite or NULL.
    fn giving(expr: &'a Expr, truth: bool, doubt: CutText) -> Self {
        let (function, arguments) = match &expr.node {
            Node::Literal(value) => return Self::Always(*value == Value::Boolean(truth)),
            Node::Column(at) => {
                return Self::Values(*at, ValueSet::point(integer_key(truth.into())));
            }
            Node::Call(function, arguments) => (function, &**arguments),
        };
        let values = match (function, arguments) {
            (Function::Not, [inner]) => return Self::giving(inner, !truth, doubt),
            (Function::And | Function::Or, _) => {
                let parts = arguments.iter().map(|part| Self::giving(part, truth, doubt));
                return Self::joined((*function == Function::And) == truth, parts.collect());
            }
            (_, [Expr { node: Node::Column(at), data_type }, others @ ..]) => {
                values_giving(truth, doubt, function, *data_type, others)
                    .map(|set| Self::Values(*at, set))
            }
            _ => None,
        };
        values.unwrap_or(Self::Opaque(expr, truth, doubt))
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
    doubt: CutText,
    function: &Function,
    data_type: DataType,
    others: &[Expr],
) -> Option<ValueSet> {
    let constant = match others {
        [Expr { node: Node::Literal(value), .. }] => Some(value),
        _ => None,
    };
    let (set, doubtful) = match (function, constant) {
        (Function::IsNull, _) => (ValueSet::null(), None),
        (Function::Compare(_) | Function::Like { .. }, Some(Value::Null)) => {
            return Some(ValueSet::default());
        }
        (Function::In(list), _) if !truth && list.contains(&Value::Null) => {
            return Some(ValueSet::default());
        }
        (Function::In(list), _) => {
            let each = list.iter().filter_map(|it| compared(Comparison::Equal, it, data_type));
            (ValueSet::union(each.collect()), None)
        }
        (Function::Compare(how), Some(value)) => {
            let doubtful = match (how, value) {
                (Comparison::Equal | Comparison::NotEqual, _) => None,
                (_, Value::Text(text)) => ValueSet::cut_like(text),
                _ => None,
            };
            (compared(*how, value, data_type)?, doubtful)
        }
        (Function::Like { ignore_case: false, escape }, Some(Value::Text(pattern))) => {
            like(pattern, *escape)?
        }
        _ => return None,
    };
    let set = if truth { set } else { set.others() };
    Some(match (doubtful, doubt) {
        (None, _) => set,
        (Some(doubtful), CutText::Kept) => ValueSet::union(vec![set, doubtful]),
        (Some(doubtful), CutText::Dropped) => ValueSet::intersection(vec![set, doubtful.others()]),
    })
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

/// The values that match, and those that may. `None` unless the pattern is plain text, or a prefix.
fn like(pattern: &str, escape: Option<char>) -> Option<(ValueSet, Option<ValueSet>)> {
    let (mut text, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            _ if Some(character) == escape => text.push(rest.next()?),
            '%' => {
                let matching = ValueSet::starting_with(&text).unwrap_or_default();
                return rest.all(|it| it == '%').then(|| (matching, ValueSet::cut_like(&text)));
            }
            '_' => return None,
            _ => text.push(character),
        }
    }
    Some((ValueSet::point(text_key(text.as_bytes())), None))
}
