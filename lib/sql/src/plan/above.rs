//! A `SELECT` of results, as steps that the merge server runs.

use quadrat_core::relation::Relation;
use quadrat_core::scan::KeyOrder;
use quadrat_core::{Column, Result};

use super::bind::Binder;
use super::{Input, SortKey, check_depth};

pub struct Above {
    /// Gives the outputs, and then the keys of `order`. Each of its reads is of one of `inputs`.
    pub relation: Relation,
    pub inputs: Vec<Input>,
    pub outputs: usize,
    pub order: Vec<KeyOrder>,
    pub offset: usize,
    pub limit: Option<usize>,
}

impl Binder<'_> {
    pub fn above(&mut self) -> Result<(Above, Vec<Column>)> {
        let (statement, mut block) = (self.statement, self.block()?);
        let columns = block.columns();
        // Groups tie in the order of their keys, and rows in that of the results that they came from.
        let ties = match block.keys.is_empty() && self.requests.is_empty() {
            _ if statement.distinct => Vec::new(),
            true => self.source.places.iter().map(|at| self.source.column(*at)).collect(),
            false => block.keys.clone(),
        };
        block.order.extend(ties.into_iter().map(SortKey::ascending));
        self.run_per_actor(&mut block)?;
        self.drop_repeats(&mut block)?;

        let mut relation = self.source.take_step(block.conditions);
        relation.columns = block.outputs;
        let key = |SortKey { expr, descending, nulls_first }| {
            relation.columns.push(expr);
            KeyOrder { key: relation.columns.len() - 1, descending, nulls_first }
        };
        let order = block.order.into_iter().map(key).collect();
        relation.exprs().try_for_each(check_depth)?;
        let above = Above {
            relation,
            inputs: self.around.tally.inputs.take(),
            outputs: columns.len(),
            order,
            offset: self.row_count(statement.offset.as_ref(), "OFFSET")?.unwrap_or(0),
            limit: self.row_count(statement.limit.as_ref(), "LIMIT")?,
        };
        Ok((above, columns))
    }
}
