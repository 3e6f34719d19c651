//! One segment as one scan sees it, and its columns' codes.

use std::ops::Range;

use quadrat_core::DataType;
use quadrat_core::expr::{Data, Expr, Node, Vector, evaluate};

use super::ScanContext;
use crate::index::{Codes, Column, Dictionary, RowIndex, Segment, Times, states_of};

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

    /// The codes of the one column that `expr` reads.
    pub fn coded(self, expr: &Expr) -> Option<Coded<'a>> {
        let [column] = expr.columns()[..] else { return None };
        self.codes_of(column)
    }

    /// The value of an expression of one column, for each of `codes`.
    pub fn evaluate_codes(self, expr: &Expr, coded: &Coded, codes: &[u32]) -> Vector {
        let data_type = self.context.schema.columns[coded.column].data_type;
        evaluate(expr, &|_| coded.values(codes, data_type), codes.len(), &self.context.scan.zone)
    }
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
