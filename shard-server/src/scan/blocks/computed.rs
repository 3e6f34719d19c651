//! Expressions, prepared for one segment. Each part that reads a single column runs once per code
//! of that column, and rows then look their result up.

use quadrat_core::expr::{Comparison, Data, Expr, Function, Node, State, Vector, evaluate};
use quadrat_core::time::{Bucket, DAY_MICROS};
use quadrat_core::{DataType, Result, Value};
use quadrat_service::resources::Reservation;

use super::{BLOCK_ROWS, ScanContext};
use crate::index::{Cells, Codes, Column, Dictionary, Plain, RowIds, Segment};

/// One segment, as one query sees it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub context: &'a ScanContext<'a>,
    pub segment: &'a Segment,
}

impl<'a> View<'a> {
    /// `None` if the column at this position of the schema is NULL in every row.
    pub fn column(self, position: usize) -> Option<Column<'a>> {
        self.segment.column(&self.context.schema.columns.get(position)?.name)
    }

    /// The dictionary of `expr`, if it is a bare column that has one.
    pub fn dictionary(self, expr: &Expr) -> Option<Dictionary<'a>> {
        let Node::Column(position) = expr.node else { return None };
        match self.column(position)? {
            Column::Dictionary(dictionary) => Some(dictionary),
            Column::Plain(_) => None,
        }
    }

    /// The codes of the one column that `expr` reads, if a code is enough to decide its value.
    pub fn coded(self, expr: &Expr) -> Option<Coded<'a>> {
        let [column] = expr.columns()[..] else { return None };
        let entries = match self.column(column)? {
            Column::Dictionary(dictionary) => Entries::Values(dictionary),
            Column::Plain(Plain { cells, .. }) => {
                Entries::Cells(cells.filter(|cells| self.is_constant_within(cells, expr))?)
            }
        };
        Some(Coded { column, entries })
    }

    /// Whether `expr` has one value for all the times in a cell.
    fn is_constant_within(self, cells: &Cells, expr: &Expr) -> bool {
        let Node::Call(function, arguments) = &expr.node else {
            return matches!(expr.node, Node::Literal(_));
        };
        let local = |step: i64| {
            step % cells.width == 0 && self.context.scan.zone.is_aligned(cells.span(), cells.width)
        };
        let nodes: Vec<_> = arguments.iter().map(|argument| &argument.node).collect();
        match (function, &nodes[..]) {
            (Function::Bucket(Bucket::Micros(width)), [Node::Column(_)]) => {
                local(*width) && DAY_MICROS % cells.width == 0
            }
            (Function::Bucket(_), [Node::Column(_)]) => local(DAY_MICROS),
            (Function::Cast, [Node::Column(_)]) => {
                expr.data_type == DataType::Date && local(DAY_MICROS)
            }
            (Function::Extract(field), [Node::Column(_)]) => local(field.step_micros()),
            (Function::IsNull, [Node::Column(_)]) => true,
            (
                Function::Compare(Comparison::Less | Comparison::GreaterOrEqual),
                [Node::Column(_), Node::Literal(Value::Timestamp(time))],
            ) => time % cells.width == 0,
            _ => arguments.iter().all(|argument| self.is_constant_within(cells, argument)),
        }
    }

    /// The value of an expression of one column, for each of `codes`.
    pub fn evaluate_codes(self, expr: &Expr, coded: &Coded, codes: &[u32]) -> Vector {
        let data_type = self.context.schema.columns[coded.column].data_type;
        evaluate(expr, &|_| coded.values(codes, data_type), codes.len(), &self.context.scan.zone)
    }

    /// The value of an expression of one column, for every code in order.
    pub fn tabulate(self, expr: &Expr, coded: &Coded, memory: &Reservation) -> Result<Vector> {
        let mut table = Vector::from_values(expr.data_type, []);
        for first in (0..coded.count()).step_by(BLOCK_ROWS) {
            self.context.job.check()?;
            let codes: Vec<u32> = (first..coded.count()).take(BLOCK_ROWS).collect();
            let values = self.evaluate_codes(expr, coded, &codes);
            memory.grow(values.memory_bytes())?;
            table.append(values);
        }
        Ok(table)
    }
}

/// A column's codes, and what they stand for.
#[derive(Clone, Copy)]
pub struct Coded<'a> {
    pub column: usize,
    pub entries: Entries<'a>,
}

#[derive(Clone, Copy)]
pub enum Entries<'a> {
    Values(Dictionary<'a>),
    Cells(Cells<'a>),
}

impl<'a> Coded<'a> {
    pub fn codes(&self) -> Codes<'a> {
        match self.entries {
            Entries::Values(dictionary) => dictionary.codes,
            Entries::Cells(cells) => cells.codes,
        }
    }

    pub fn count(&self) -> u32 {
        match self.entries {
            Entries::Values(dictionary) => dictionary.code_count(),
            Entries::Cells(cells) => cells.null_code() + 1,
        }
    }

    /// Whether some row has this code.
    pub fn is_used(&self, code: u32) -> bool {
        match self.entries {
            Entries::Values(_) => true,
            Entries::Cells(cells) => cells.occupied[code as usize] != 0,
        }
    }

    fn values(&self, codes: &[u32], data_type: DataType) -> Vector {
        match self.entries {
            Entries::Values(dictionary) => dictionary.values(codes, data_type),
            Entries::Cells(cells) => {
                let starts = codes.iter().map(|code| cells.start_of(*code)).collect();
                let state = |code: &u32| {
                    if *code == cells.null_code() { State::Null } else { State::Valid }
                };
                Vector::new(data_type, Data::Integers(starts), codes.iter().map(state).collect())
            }
        }
    }
}

pub enum Operand<'a> {
    Column {
        position: usize,
        column: Column<'a>,
        data_type: DataType,
    },
    /// A result for each code.
    Table(Coded<'a>, Vector),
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
        Self::with_tables_up_to(view, expr, u32::MAX)
    }

    pub fn with_tables_up_to(view: View<'a>, expr: &'a Expr, max_codes: u32) -> Result<Self> {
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

    fn rewrite(&mut self, expr: &Expr, max_codes: u32) -> Result<Expr> {
        let data_type = expr.data_type;
        let input = match &expr.node {
            Node::Literal(_) => return Ok(expr.clone()),
            Node::Column(position) => match self.view.column(*position) {
                Some(column) => Operand::Column { position: *position, column, data_type },
                None => return Ok(Expr::literal(Value::Null, data_type)),
            },
            Node::Call(function, arguments) => match self.view.coded(expr) {
                Some(coded) if coded.count() <= max_codes => {
                    let table = self.view.tabulate(expr, &coded, &self.memory)?;
                    self.may_fail |= table.first_failed().is_some();
                    Operand::Table(coded, table)
                }
                _ => {
                    self.may_fail |= function.can_fail();
                    let each = arguments.iter().map(|argument| self.rewrite(argument, max_codes));
                    return Ok(Expr::call(
                        function.clone(),
                        each.collect::<Result<_>>()?,
                        data_type,
                    ));
                }
            },
        };
        self.operands.push(input);
        Ok(Expr::column(self.operands.len() - 1, data_type))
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
            Operand::Table(coded, table) => table.take(&coded.codes().collect(rows, |code| code)),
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
