//! The first phase of planning: binding a statement's clauses.

use quadrat_core::expr::Expr;
use quadrat_core::{Column, Result, invalid};

use super::bind::{Binder, ExprPlace};
use super::grouping::over_groups;
use super::lookups::as_code;
use super::{SELECT, Shape, SortKey, check_depth, position_or_push};
use crate::parse::{Label, Output, Syntax};

/// `conditions` and `keys` read the columns of FROM. The rest read a row's keys and measures.
pub struct Clauses {
    pub shape: Shape,
    pub conditions: Vec<Expr>,
    pub keys: Vec<Expr>,
    pub having: Option<Expr>,
    pub order: Vec<SortKey>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub columns: Vec<Column>,
    pub outputs: Vec<Expr>,
}

/// One `SELECT`, bound. Its expressions read FROM's columns, measures and window functions.
pub struct Block {
    pub names: Vec<String>,
    pub outputs: Vec<Expr>,
    /// Those of FROM, and then those of WHERE.
    pub conditions: Vec<Expr>,
    pub keys: Vec<Expr>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub order: Vec<SortKey>,
}

impl Block {
    pub fn columns(&self) -> Vec<Column> {
        let column = |(name, expr): (&String, &Expr)| Column {
            name: name.clone(),
            data_type: expr.data_type,
        };
        self.names.iter().zip(&self.outputs).map(column).collect()
    }

    /// All that is computed once the rows are grouped.
    pub fn results_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let sorted = self.order.iter_mut().map(|key| &mut key.expr);
        self.outputs.iter_mut().chain(&mut self.having).chain(&mut self.qualify).chain(sorted)
    }
}

impl Binder<'_> {
    pub fn block(&mut self) -> Result<Block> {
        let statement = self.statement;
        self.note_subtotal_keys()?;
        let outputs = statement.outputs.iter().map(|output| self.expr(&output.syntax, SELECT));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let mut conditions = std::mem::take(&mut self.source.conditions);
        conditions.extend(self.conjuncts(statement.filter.as_ref(), ExprPlace::of_rows("WHERE"))?);
        let mut condition = |syntax: &Option<Syntax>, place: ExprPlace| {
            syntax.as_ref().map(|syntax| self.condition(syntax, place, place.name)).transpose()
        };
        let having = condition(&statement.having, ExprPlace::of_groups("HAVING"))?;
        let qualify = condition(&statement.qualify, ExprPlace::of_results("QUALIFY"))?;
        let mut order = self.asked_order()?;
        if statement.distinct && order.iter().any(|key| !outputs.contains(&key.expr)) {
            return Err(invalid!("with SELECT DISTINCT, ORDER BY can only use what SELECT lists"));
        }
        let names = statement.outputs.iter().map(|output| self.name_of(output)).collect();
        let keys = self.keys(&outputs)?;
        let earlier = std::mem::take(&mut self.source.order);
        if keys.is_empty() && self.requests.is_empty() && !statement.distinct {
            order.extend(earlier);
        }
        let mut block = Block { names, outputs, conditions, keys, having, qualify, order };
        if block.keys.contains(&self.source.actor()) {
            // The actor decides each `IN`, so grouping by those too changes no group.
            let read = Vec::from_iter(block.results_mut().flat_map(|expr| expr.columns()));
            let tests = self
                .memberships
                .iter()
                .map(|(_, test)| test)
                .filter(|it| read.contains(&it.columns()[0]));
            tests.for_each(|test| _ = position_or_push(&mut block.keys, test.clone()));
        }
        Ok(block)
    }

    /// The outermost `SELECT`.
    pub fn clauses(&mut self) -> Result<Clauses> {
        let (statement, mut block) = (self.statement, self.block()?);
        if self.is_per_actor(&block) {
            // Groups come in the order of their keys, also where they are listed as rows.
            let keys = block.keys.iter().filter(|_| !statement.distinct);
            block.order.extend(keys.cloned().map(SortKey::ascending));
            self.run_per_actor(&mut block)?;
        }
        self.check_time_of_periods(&block)?;
        self.follow_bucket(&mut block)?;
        let (shape, keys) = self.shape(&block)?;
        let keys = self.without_marked(keys, shape, &block.order);
        let columns = block.columns();
        let Block { mut outputs, conditions, mut having, order, .. } = block;
        let mut order = self.whole_order(order, &keys);
        let mut keys = self.without_labels(keys)?;
        if shape != Shape::Listing {
            keys = keys.into_iter().map(as_code).collect();
        }
        let sorted = order.iter().map(|key| &key.expr);
        outputs.iter().chain(&conditions).chain(&having).chain(sorted).try_for_each(check_depth)?;

        let sorted = order.iter_mut().map(|key| &mut key.expr);
        for expr in outputs.iter_mut().chain(&mut having).chain(sorted) {
            *expr = over_groups(expr, &keys, &self.source.schema)?;
        }
        let offset = self.row_count(statement.offset.as_ref(), "OFFSET")?.unwrap_or(0);
        let limit = self.row_count(statement.limit.as_ref(), "LIMIT")?;
        Ok(Clauses { shape, conditions, keys, having, order, offset, limit, columns, outputs })
    }

    pub fn name_of(&self, Output { syntax, label }: &Output) -> String {
        if let (Label::Text(_), Syntax::Name(parts)) = (label, syntax) {
            let column = self
                .find_column(parts)
                .ok()
                .flatten()
                .map(|at| self.source.names[at].name.as_str());
            if let Some(name) = column.or_else(|| self.find_definition(parts)) {
                return name.into();
            }
        }
        let (Label::Alias(name) | Label::Text(name)) = label;
        name.clone()
    }
}
