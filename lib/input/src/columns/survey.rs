//! The first pass over text: what columns there are, and which types hold all their values.

use arrow_array::RecordBatch;
use quadrat_core::{DataType, Error, MAX_VALUE_BYTES, Message, Result, invalid};

use super::batch::{Batcher, ColumnBuilder};
use super::column_survey::ColumnSurvey;
use super::names::folded;
use crate::values::number::Notation;
use crate::values::reading::{Place, Reading};
use crate::{Cell, Judge, Options, Rows};

/// The columns of one or more inputs, each with the type that holds its values in all of them.
#[derive(Clone, Debug, Default)]
pub struct Types {
    /// The type is absent while a column has only NULLs.
    columns: Vec<(String, Option<DataType>)>,
    by_folded_name: std::collections::HashMap<String, usize>,
}

impl Types {
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|(name, _)| name.as_str())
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

/// The type in which a column of NULLs travels.
pub(crate) fn placeholder_type(is_time: bool) -> DataType {
    if is_time { DataType::Timestamp } else { DataType::Text }
}

pub(crate) fn value_too_long(place: Place, name: &str) -> Error {
    let limit_mib = MAX_VALUE_BYTES >> 20;
    invalid!(
        "{}: the value is longer than the limit of {limit_mib} MiB; shorten it",
        place.in_column(name)
    )
}

#[derive(Clone)]
pub struct Survey<'a> {
    options: &'a Options,
    is_delimited: bool,
    columns: Vec<ColumnSurvey>,
}

impl<'a> Survey<'a> {
    /// For text that people and spreadsheets write, where numbers may have commas.
    pub fn of_delimited(options: &'a Options) -> Self {
        Self { options, is_delimited: true, columns: Vec::new() }
    }

    pub fn of_json(options: &'a Options) -> Self {
        Self { options, is_delimited: false, columns: Vec::new() }
    }

    /// The types that this input asks for on its own.
    pub fn types(&self) -> Result<Types> {
        let mut types = Types::default();
        for column in &self.columns {
            types.add(&column.name, column.data_type()?);
        }
        Ok(types)
    }

    /// What the user should know about reading this input as `types`.
    pub fn notes(&self, types: &Types) -> Vec<Message> {
        self.columns.iter().filter_map(|column| column.note(types.of(&column.name))).collect()
    }

    /// Warns of numbers such as `1.234` that are read with decimals, but may have thousands.
    pub fn notes_on_points(&self, types: &Types) -> Vec<Message> {
        let floats = self.columns.iter().filter(|c| types.of(&c.name) == Some(DataType::Float));
        floats.filter_map(ColumnSurvey::note_on_points).collect()
    }

    /// Whether `read` succeeds on a copy of the survey, and leaves it as it was.
    pub fn is_unchanged_by(&self, read: impl FnOnce(&mut Self) -> bool) -> bool {
        let mut copy = self.clone();
        read(&mut copy) && copy.columns == self.columns
    }

    /// Begins the second pass. `types` are this input's, merged with those loaded beside it.
    pub fn batcher<S>(&self, types: &Types, sink: S) -> Result<Batcher<'a, S>>
    where
        S: FnMut(RecordBatch) -> Result<()>,
    {
        let builder = |column: &ColumnSurvey| {
            let (name, guide) = (&column.name, column.guide);
            let mut builder = match types.of(name) {
                Some(data_type) => ColumnBuilder::new(name, guide, column.reading(data_type)?),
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
                    return Err(Error::Misread(column.ambiguity(Reading::Float(Notation::Comma))));
                }
            }
        }
        Ok(Batcher::new(self.options, builders, sink))
    }
}

impl Rows for Survey<'_> {
    fn column(&mut self, name: &str) -> Result<()> {
        let guide = self.options.guide(name);
        self.columns.push(ColumnSurvey::new(name, guide, self.options, self.is_delimited));
        Ok(())
    }

    #[inline]
    fn cell(&mut self, column: usize, cell: Cell<'_>, place: Place) -> Result<()> {
        let column = &mut self.columns[column];
        if cell.text().len() > MAX_VALUE_BYTES {
            return Err(value_too_long(place, &column.name));
        }
        if !self.options.is_null(cell.text()) {
            column.see(cell, place, self.options);
        }
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        Ok(())
    }

    fn survey(&self) -> Option<&Survey<'_>> {
        Some(self)
    }
}

impl Judge for Survey<'_> {
    fn judge(&mut self, cells: &[(usize, Cell<'_>)], place: Place) -> Result<()> {
        for &(column, cell) in cells {
            let (column, text) = (&mut self.columns[column], cell.text());
            if text.len() > MAX_VALUE_BYTES {
                return Err(value_too_long(place, &column.name));
            }
            if !self.options.is_null(text) {
                column.judge(text, place, self.options)?;
            }
        }
        Ok(())
    }
}
