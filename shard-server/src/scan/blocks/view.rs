//! One segment as one scan sees it, and the expressions that a column's codes are enough to decide.

use std::ops::Range;

use quadrat_core::expr::{Comparison, Data, Expr, Function, Node, Vector, evaluate};
use quadrat_core::time::{Bucket, DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS};
use quadrat_core::{DataType, Result, Value};
use quadrat_service::resources::Reservation;

use super::{BLOCK_ROWS, ScanContext};
use crate::index::{Codes, Column, Dictionary, RowIndex, Segment, Times, states_of};

/// An expression with one value all through each day, or each hour and so on, is worked out once
/// for each of those, and not for each cell.
const STEPS: [i64; 5] = [DAY_MICROS, HOUR_MICROS, 15 * MINUTE_MICROS, MINUTE_MICROS, SECOND_MICROS];

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub context: &'a ScanContext<'a>,
    pub segment: &'a Segment,
    /// The scan keeps no row whose cell of the time column is outside these, so nothing is prepared
    /// for other cells.
    pub cells: (u32, u32),
    /// The most rows that it reads.
    pub rows: usize,
}

/// An expression's value for each code that is in use.
pub struct Table {
    pub values: Vector,
    /// By code, its place in `values`. `None` where the code is the place.
    pub places: Option<Vec<u32>>,
}

impl Table {
    /// What `by_place` has for each code.
    pub fn by_code<T: Copy>(&self, by_place: Vec<T>) -> Vec<T> {
        let Some(places) = &self.places else { return by_place };
        places.iter().map(|place| by_place[*place as usize]).collect()
    }
}

impl<'a> View<'a> {
    pub fn of(context: &'a ScanContext<'a>, segment: &'a Segment) -> Self {
        Self { context, segment, cells: (0, u32::MAX), rows: segment.rows() }
    }

    /// `None` if the column at this position of the schema is NULL in every row.
    pub fn column(self, position: usize) -> Option<Column<'a>> {
        self.segment.column(&self.context.schema.columns.get(position)?.name)
    }

    /// The dictionary of `expr`, if it is a bare column that has one.
    pub fn dictionary(self, expr: &Expr) -> Option<Dictionary<'a>> {
        let Node::Column(position) = expr.node else { return None };
        match self.column(position)? {
            Column::Dictionary(dictionary) => Some(dictionary),
            _ => None,
        }
    }

    /// A column's codes, if it has any.
    pub fn codes_of(self, column: usize) -> Option<Coded<'a>> {
        let (entries, used) = match self.column(column)? {
            Column::Dictionary(dictionary) => (Entries::Values(dictionary), (0, u32::MAX)),
            Column::Times(times) if self.context.schema.time == Some(column) => {
                (Entries::Cells(times), self.cells)
            }
            Column::Times(times) => (Entries::Cells(times), (0, u32::MAX)),
            Column::Plain(_) => return None,
        };
        Some(Coded { column, entries, used })
    }

    /// The codes of the one column that `expr` reads, if a code is enough to decide its value.
    pub fn coded(self, expr: &Expr) -> Option<Coded<'a>> {
        let [column] = expr.columns()[..] else { return None };
        self.codes_of(column).filter(|coded| match coded.entries {
            Entries::Cells(times) if times.width > 1 => {
                self.is_constant_within(times.width, &times.span_of(&coded.used()), expr)
            }
            _ => true,
        })
    }

    /// Whether, over `span`, `expr` has one value from each multiple of `width` up to the next.
    fn is_constant_within(self, width: i64, span: &Range<i64>, expr: &Expr) -> bool {
        let Node::Call(function, arguments) = &expr.node else {
            return matches!(expr.node, Node::Literal(_));
        };
        let local =
            |step: i64| step % width == 0 && self.context.scan.zone.is_aligned(span.clone(), width);
        let nodes: Vec<_> = arguments.iter().map(|argument| &argument.node).collect();
        match (function, &nodes[..]) {
            (Function::Bucket(Bucket::Micros(step)), [Node::Column(_)]) => local(*step),
            (Function::Bucket(_), [Node::Column(_)]) => local(DAY_MICROS),
            (Function::Cast, [Node::Column(_)]) => {
                expr.data_type == DataType::Date && local(DAY_MICROS)
            }
            (Function::Extract(field), [Node::Column(_)]) => local(field.step_micros()),
            (Function::IsNull, [Node::Column(_)]) => true,
            (
                Function::Compare(Comparison::Less | Comparison::GreaterOrEqual),
                [Node::Column(_), Node::Literal(Value::Timestamp(time))],
            ) => time % width == 0,
            _ => arguments.iter().all(|argument| self.is_constant_within(width, span, argument)),
        }
    }

    /// The value of an expression of one column, for each of `codes`.
    pub fn evaluate_codes(self, expr: &Expr, coded: &Coded, codes: &[u32]) -> Vector {
        let data_type = self.context.schema.columns[coded.column].data_type;
        evaluate(expr, &|_| coded.values(codes, data_type), codes.len(), &self.context.scan.zone)
    }

    /// The value of an expression of one column, for every code in use.
    pub fn tabulate(self, expr: &Expr, coded: &Coded, memory: &Reservation) -> Result<Table> {
        let passing = memory.sibling();
        passing.grow(size_of::<u32>() * coded.used().len())?;
        let (codes, places) = match coded.entries {
            Entries::Values(_) => (coded.used().collect(), None),
            Entries::Cells(times) => {
                let mut places = memory.repeat(0, coded.count() as usize)?;
                (self.group_cells(expr, &times, coded.used(), &mut places), Some(places))
            }
        };
        let mut values = Vector::from_values(expr.data_type, []);
        for codes in codes.chunks(BLOCK_ROWS) {
            self.context.job.check()?;
            let more = self.evaluate_codes(expr, coded, codes);
            // Its lists double as they grow.
            memory.grow(2 * more.memory_bytes())?;
            values.append(more);
        }
        Ok(Table { values, places })
    }

    /// Finds the runs of `cells` in which `expr` has one value. Gives the first of each, and writes
    /// each cell's run in `runs`.
    fn group_cells(
        self,
        expr: &Expr,
        times: &Times,
        cells: Range<u32>,
        runs: &mut [u32],
    ) -> Vec<u32> {
        let span = times.span_of(&cells);
        let is_constant = |step: &i64| {
            times.data_type == DataType::Timestamp
                && *step > times.width
                && self.is_constant_within(*step, &span, expr)
        };
        let (step, mut firsts) = (STEPS.into_iter().find(is_constant).unwrap_or(1), Vec::new());
        let mut first = cells.start as usize;
        while first < cells.end as usize {
            // NULL's cell has no start, and is a run of its own.
            let later = times.starts.get(first + 1..cells.end.min(times.null_code()) as usize);
            let end = (times.start_of(first as u32).div_euclid(step) + 1) * step;
            let length = 1 + later.map_or(0, |later| count_below(later, end));
            runs[first..first + length].fill(firsts.len() as u32);
            firsts.push(first as u32);
            first += length;
        }
        firsts
    }
}

/// How many of the first of `ascending` are below `end`, in few steps if they are few.
fn count_below(ascending: &[i64], end: i64) -> usize {
    let mut reach = 1;
    while ascending.get(reach - 1).is_some_and(|start| *start < end) {
        reach *= 2;
    }
    ascending[..reach.min(ascending.len())].partition_point(|start| *start < end)
}

/// A column's codes, and what they stand for.
#[derive(Clone, Copy)]
pub struct Coded<'a> {
    pub column: usize,
    pub entries: Entries<'a>,
    used: (u32, u32),
}

#[derive(Clone, Copy)]
pub enum Entries<'a> {
    Values(Dictionary<'a>),
    Cells(Times<'a>),
}

impl<'a> Coded<'a> {
    pub fn codes(&self) -> Codes<'a> {
        match self.entries {
            Entries::Values(dictionary) => dictionary.codes,
            Entries::Cells(times) => times.codes,
        }
    }

    pub fn count(&self) -> u32 {
        match self.entries {
            Entries::Values(dictionary) => dictionary.code_count(),
            Entries::Cells(times) => times.code_count(),
        }
    }

    pub fn index(&self) -> Option<RowIndex<'a>> {
        match self.entries {
            Entries::Values(dictionary) => dictionary.index,
            Entries::Cells(times) => times.index,
        }
    }

    /// The codes of the rows that the scan may keep. Each is some row's.
    pub fn used(&self) -> Range<u32> {
        self.used.0..self.used.1.min(self.count())
    }

    pub fn values(&self, codes: &[u32], data_type: DataType) -> Vector {
        match self.entries {
            Entries::Values(dictionary) => dictionary.values(codes, data_type),
            Entries::Cells(times) => {
                let starts = codes.iter().map(|code| times.start_of(*code)).collect();
                Vector::new(data_type, Data::Integers(starts), states_of(codes, times.null_code()))
            }
        }
    }
}
