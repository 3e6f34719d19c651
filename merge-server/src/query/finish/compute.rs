//! Expressions of keys and measures, over one block of rows.

use std::collections::BTreeMap;

use quadrat_core::expr::{Expr, Node, Vector, evaluate};
use quadrat_core::result::{Accuracy, Cell, MarkedValues};
use quadrat_core::{DataType, Result};

use super::accuracy;
use super::rows::MergedRows;

/// The columns that one expression reads.
pub struct Inputs {
    /// By position.
    pub columns: BTreeMap<usize, MarkedValues>,
    /// The positions of those that are counts.
    pub counts: Vec<usize>,
}

impl Inputs {
    /// The text that goes into `expr`, which bounds what comes out: a long constant or a repeated
    /// key can make a block far larger than the groups that it is computed from.
    fn text_bytes(&self, expr: &Expr, rows: usize) -> usize {
        match &expr.node {
            Node::Call(_, arguments) => {
                arguments.iter().map(|argument| self.text_bytes(argument, rows)).sum()
            }
            _ if expr.data_type != DataType::Text => 0,
            Node::Literal(value) => rows * value.text_bytes(),
            Node::Column(position) => self.columns[position].text_bytes(),
        }
    }
}

/// An expression's cells.
pub struct Computed {
    pub cells: MarkedValues,
    /// Whether any of them was computed from an estimate.
    pub read_estimates: bool,
}

pub fn compute(expr: &Expr, all: &MergedRows, rows: &[u32]) -> Result<Computed> {
    all.job.check()?;
    if let Node::Column(position) = expr.node {
        let cells = all.read(position, rows)?;
        return Ok(Computed { read_estimates: !cells.is_exact(), cells });
    }
    let read = |position| Ok((position, all.read(position, rows)?));
    let columns: BTreeMap<_, _> = expr.columns().into_iter().map(read).collect::<Result<_>>()?;
    let counts = columns.keys().copied().filter(|position| all.is_count(*position)).collect();
    let inputs = Inputs { columns, counts };
    // Once in the vector, and once in the cells.
    let memory = all.memory.sibling();
    memory.grow(2 * inputs.text_bytes(expr, rows.len()))?;
    let zone = &all.plan.main.scan.zone;
    let read_estimates = expr.is_marked() || !inputs.columns.values().all(MarkedValues::is_exact);
    let (values, accuracies) = if read_estimates {
        accuracy::evaluate(expr, &inputs, rows.len(), zone)
    } else {
        let input = |at| Vector::from_values(all.data_type(at), &inputs.columns[&at].values);
        (evaluate(expr, &input, rows.len(), zone), Vec::new())
    };
    values.check()?;
    let mut cells = MarkedValues::with_capacity(rows.len());
    for row in 0..rows.len() {
        let accuracy = accuracies.get(row).copied().unwrap_or(Accuracy::Exact);
        cells.push(Cell { value: values.value(row), accuracy });
    }
    Ok(Computed { cells, read_estimates })
}
