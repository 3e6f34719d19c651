//! Expressions, prepared for one segment. Each part that reads a single column runs once per code
//! of that column, and rows then look their result up.

use quadrat_core::expr::{Expr, Node, Vector, evaluate};
use quadrat_core::{DataType, Result, Value};
use quadrat_service::resources::Reservation;

use super::table::Table;
use super::view::View;
use crate::index::{Column, RowIds};

pub enum Operand<'a> {
    Column { position: usize, column: Column<'a>, data_type: DataType },
    Table(Table<'a>),
}

pub struct Computed<'a> {
    view: View<'a>,
    original: &'a Expr,
    /// The same, but its columns are positions in `operands`.
    rewritten: Expr,
    pub operands: Vec<Operand<'a>>,
    /// Whether some row might fail. Then no row may be skipped, or an error would come and go
    /// with the order of the loads.
    pub may_fail: bool,
    memory: Reservation,
}

impl<'a> Computed<'a> {
    pub fn new(view: View<'a>, expr: &'a Expr) -> Result<Self> {
        Self::with_tables_up_to(view, expr, usize::MAX)
    }

    /// A part that has more codes, or more than the scan has rows, is computed for each row.
    pub fn with_tables_up_to(view: View<'a>, expr: &'a Expr, max_codes: usize) -> Result<Self> {
        let mut computed = Self {
            view,
            original: expr,
            rewritten: Expr::literal(Value::Null, expr.data_type),
            operands: Vec::new(),
            may_fail: false,
            memory: view.context.memory.sibling(),
        };
        computed.rewritten = computed.rewrite(expr, max_codes)?;
        Ok(computed)
    }

    fn rewrite(&mut self, expr: &Expr, max_codes: usize) -> Result<Expr> {
        let data_type = expr.data_type;
        let input = match &expr.node {
            Node::Literal(_) => return Ok(expr.clone()),
            Node::Column(position) => match self.view.column(*position) {
                Some(column) => Operand::Column { position: *position, column, data_type },
                None => return Ok(Expr::literal(Value::Null, data_type)),
            },
            Node::Call(function, arguments) => {
                match Table::new(self.view, expr, max_codes, &self.memory)? {
                    Some(table) => {
                        self.may_fail |= table.values.first_failed().is_some();
                        Operand::Table(table)
                    }
                    None => {
                        self.may_fail |= function.can_fail();
                        let each =
                            arguments.iter().map(|argument| self.rewrite(argument, max_codes));
                        return Ok(Expr::call(
                            function.clone(),
                            each.collect::<Result<_>>()?,
                            data_type,
                        ));
                    }
                }
            }
        };
        self.operands.push(input);
        Ok(Expr::column(self.operands.len() - 1, data_type))
    }

    pub fn new_reservation(&self) -> Reservation {
        self.memory.sibling()
    }

    pub fn expr(&self) -> &'a Expr {
        self.original
    }

    /// The table that holds the whole expression's values, if one does.
    pub fn table(&self) -> Option<&Table<'a>> {
        match (&self.rewritten.node, &self.operands[..]) {
            (Node::Column(_), [Operand::Table(table)]) => Some(table),
            _ => None,
        }
    }

    /// Fails if any of the rows does.
    pub fn evaluate(&self, rows: RowIds) -> Result<Vector> {
        let values = self.evaluate_unchecked(rows);
        if let Some(place) = values.first_failed() {
            self.explain(rows.get(place))?;
        }
        values.check().map(|()| values)
    }

    pub fn evaluate_unchecked(&self, rows: RowIds) -> Vector {
        let input = |position: usize| match &self.operands[position] {
            Operand::Column { column, data_type, .. } => column.read(rows, *data_type),
            Operand::Table(table) => table.of_rows(rows),
        };
        evaluate(&self.rewritten, &input, rows.len(), &self.view.context.scan.zone)
    }

    /// Raises the failure of one row, with that row's own values in the message.
    pub fn explain(&self, row: u32) -> Result<()> {
        let input = |position: usize| {
            let data_type = self.view.context.schema.columns[position].data_type;
            match self.view.column(position) {
                Some(column) => column.read(RowIds::Picked(&[row]), data_type),
                None => Vector::repeat(data_type, &Value::Null, 1),
            }
        };
        evaluate(self.original, &input, 1, &self.view.context.scan.zone).check()
    }
}
