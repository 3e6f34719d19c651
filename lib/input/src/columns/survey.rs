//! The first pass over text: what columns there are, and which types hold all their values.

use arrow_array::RecordBatch;
use quadrat_core::{DataType, Error, Message, Result};

use super::batch::{Batcher, ColumnBuilder};
use super::column_survey::ColumnSurvey;
use super::names::folded;
use super::row_sink::{RawCell, RawRow, RowSink, check_length};
use crate::values::number::Notation;
use crate::values::options::Options;
use crate::values::syntax::{RowPlace, Syntax};

/// The columns of one or more inputs, each with the type that holds its values in all of them.
#[derive(Clone, Debug, Default)]
pub struct ColumnTypes {
    /// The type is absent while a column has only NULLs.
    columns: Vec<(String, Option<DataType>)>,
    by_folded_name: std::collections::HashMap<String, usize>,
}

impl ColumnTypes {
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_folded_name.contains_key(&folded(name))
    }

    pub fn of(&self, name: &str) -> Option<DataType> {
        self.columns[*self.by_folded_name.get(&folded(name))?].1
    }

    pub fn merge(&mut self, other: &Self) {
        for (name, data_type) in &other.columns {
            self.add(name, *data_type);
        }
    }

    pub fn add(&mut self, name: &str, data_type: Option<DataType>) {
        let position = *self.by_folded_name.entry(folded(name)).or_insert_with(|| {
            self.columns.push((name.to_owned(), None));
            self.columns.len() - 1
        });
        let held = &mut self.columns[position].1;
        *held = match (*held, data_type) {
            (None, only) | (only, None) => only,
            (Some(left), Some(right)) if left == right => Some(left),
            (Some(left), Some(right)) if left.is_number() && right.is_number() => {
                Some(DataType::Float)
            }
            (Some(left), Some(right)) if left.is_time() && right.is_time() => {
                Some(DataType::Timestamp)
            }
            _ => Some(DataType::Text),
        };
    }
}

#[derive(Clone)]
pub struct Survey<'a> {
    options: &'a Options,
    is_csv: bool,
    columns: Vec<ColumnSurvey>,
}

impl<'a> Survey<'a> {
    /// People and spreadsheets write CSV, so only its numbers may have commas.
    pub fn new(options: &'a Options, is_csv: bool) -> Self {
        Self { options, is_csv, columns: Vec::new() }
    }

    /// The types that this input asks for on its own.
    pub fn types(&self) -> Result<ColumnTypes> {
        let mut types = ColumnTypes::default();
        for column in &self.columns {
            types.add(&column.name, column.data_type()?);
        }
        Ok(types)
    }

    /// What the user should know about reading this input as `types`.
    pub fn notes(&self, types: &ColumnTypes) -> Vec<Message> {
        self.columns.iter().filter_map(|column| column.note(types.of(&column.name))).collect()
    }

    /// Warns of numbers such as `1.234` that are read with decimals, but may have thousands.
    pub fn notes_on_points(&self, types: &ColumnTypes) -> Vec<Message> {
        let floats = self.columns.iter().filter(|c| types.of(&c.name) == Some(DataType::Float));
        floats.filter_map(ColumnSurvey::note_on_points).collect()
    }

    /// Whether `read` succeeds on a copy of the survey, and leaves it as it was.
    pub fn is_unchanged_by(&self, read: impl FnOnce(&mut Self) -> bool) -> bool {
        let mut copy = self.clone();
        read(&mut copy) && copy.columns == self.columns
    }

    /// Begins the second pass. `types` are this input's, merged with those loaded beside it.
    pub fn batcher<S>(&self, types: &ColumnTypes, sink: S) -> Result<Batcher<'a, S>>
    where
        S: FnMut(RecordBatch) -> Result<()>,
    {
        let builder = |column: &ColumnSurvey| {
            let (name, guide) = (&column.name, column.guide);
            let mut builder = match types.of(name) {
                Some(data_type) => ColumnBuilder::new(name, guide, column.syntax(data_type)?),
                None => ColumnBuilder::of_nulls(name, guide),
            };
            builder.has_precedent = column.has_values();
            Ok(builder)
        };
        let builders = self.columns.iter().map(builder).collect::<Result<Vec<_>>>()?;
        let is_in = |builder: &ColumnBuilder, notation| builder.notation() == Some(notation);
        if builders.iter().any(|builder| is_in(builder, Notation::Comma)) {
            for (column, builder) in self.columns.iter().zip(&builders) {
                if is_in(builder, Notation::Plain) && column.has_doubtful_points() {
                    return Err(Error::Misread(column.ambiguity(Syntax::Float(Notation::Comma))));
                }
            }
        }
        Ok(Batcher::new(self.options, builders, sink))
    }
}

impl RowSink for Survey<'_> {
    fn column(&mut self, name: &str) -> Result<()> {
        let guide = self.options.guide(name);
        self.columns.push(ColumnSurvey::new(name, guide, self.options, self.is_csv));
        Ok(())
    }

    #[inline]
    fn row<'a>(&mut self, cells: impl RawRow<'a>, place: RowPlace) -> Result<Option<Error>> {
        let Self { options, columns, .. } = self;
        let judge = |RawCell { column, text, .. }| {
            check_length(text.len(), place, &columns[column].name)?;
            if options.is_null(text) { Ok(()) } else { columns[column].judge(text, place, options) }
        };
        if options.has_rejects
            && let Err(cause) = cells.clone().try_for_each(judge)
        {
            return Ok(Some(cause));
        }
        for cell in cells {
            let column = &mut columns[cell.column];
            check_length(cell.text.len(), place, &column.name)?;
            if !options.is_null(cell.text) {
                column.see(cell, place, options);
            }
        }
        Ok(None)
    }

    fn survey(&self) -> Option<&Survey<'_>> {
        Some(self)
    }
}
