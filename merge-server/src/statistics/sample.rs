//! The part of a table's sample of rows that one estimate reads.

use quadrat_core::Value;
use quadrat_core::expr::{Expr, Function, Node, State, Vector, evaluate};
use quadrat_core::time::Zone;

use super::predicate::Predicate;
use super::{Statistics, keys};

/// An estimate with more terms than this reads fewer rows, so that its work is bounded.
const FULL_TERMS: usize = 64;
/// Text counts as one more term for every so many bytes.
const TERM_BYTES: usize = 64;
const BLOCK_ROWS: usize = 2048;

pub struct SampledRows<'a> {
    pub statistics: &'a Statistics,
    pub zone: &'a Zone,
    /// Positions in the columns' samples, evenly spread.
    pub rows: Vec<usize>,
    /// How many opaque expressions the predicate has.
    pub expressions: usize,
}

impl<'a> SampledRows<'a> {
    /// As many rows as `predicate` and `others` can afford.
    pub fn new(
        statistics: &'a Statistics,
        predicate: &Predicate,
        others: &[Expr],
        zone: &'a Zone,
    ) -> Self {
        let (mut terms, mut expressions) = (others.iter().map(terms_of).sum::<usize>(), 0);
        for leaf in predicate.leaves() {
            terms += if let Predicate::Opaque(expr, ..) = leaf { terms_of(expr) } else { 1 };
            expressions += usize::from(matches!(leaf, Predicate::Opaque(..)));
        }
        let held = statistics.columns.values().map(|it| it.sample.len()).min().unwrap_or(0);
        let count = held.min(statistics.sample_rows / terms.div_ceil(FULL_TERMS).max(1));
        let rows = (0..count).map(|at| at * held / count).collect();
        Self { statistics, zone, rows, expressions }
    }

    pub fn is_whole_table(&self) -> bool {
        self.rows.len() as u64 == self.statistics.rows
    }

    /// The values of `expr` on the rows, a block at a time.
    pub fn evaluate(&self, expr: &Expr) -> impl Iterator<Item = Vector> {
        self.rows.chunks(BLOCK_ROWS).map(|rows| {
            let input = |position| {
                let column = &self.statistics.columns[&position];
                keys::vector(rows.iter().map(|row| column.sample.get(*row)), column.data_type)
            };
            evaluate(expr, &input, rows.len(), self.zone)
        })
    }
}

/// Whether each of some booleans is `truth`. One that is NULL is not.
pub fn giving(values: &Vector, truth: bool, if_failed: bool) -> Vec<bool> {
    let gives = |(state, value): (&State, &i64)| match state {
        State::Valid => (*value != 0) == truth,
        State::Null => false,
        State::Failed => if_failed,
    };
    values.states.iter().zip(values.integers()).map(gives).collect()
}

fn terms_of(expr: &Expr) -> usize {
    match &expr.node {
        Node::Literal(Value::Text(text)) => 1 + text.len() / TERM_BYTES,
        Node::Literal(_) | Node::Column(_) => 1,
        Node::Call(Function::In(list), arguments) => {
            list.len().div_ceil(FULL_TERMS) + arguments.iter().map(terms_of).sum::<usize>()
        }
        Node::Call(_, arguments) => 1 + arguments.iter().map(terms_of).sum::<usize>(),
    }
}
