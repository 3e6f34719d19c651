//! The first pass over text: what columns there are, and which types hold all their values.

use arrow_array::RecordBatch;
use indexmap::IndexMap;
use quadrat_core::{DataType, Error, Message, Result};

use super::batch::{Batcher, ColumnBuilder};
use super::column_survey::ColumnSurvey;
use super::names::folded;
use super::notes::note_on_respellings;
use super::respellings::Respellings;
use super::row_sink::{RawCell, RawRow, RowSink, check_length};
use crate::values::number::Notation;
use crate::values::options::{Options, Separator};
use crate::values::syntax::{RowPlace, Syntax};

/// The columns of one or more inputs, each with the type that holds its values in all of them.
/// The keys are the folded names.
#[derive(Clone, Debug, Default)]
pub struct ColumnTypes(IndexMap<String, TypedColumn>);

#[derive(Clone, Debug, Default)]
struct TypedColumn {
    name: String,
    /// Absent while the column has only NULLs.
    data_type: Option<DataType>,
    respellings: Respellings,
}

impl ColumnTypes {
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.values().map(|column| column.name.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(&folded(name))
    }

    pub fn of(&self, name: &str) -> Option<DataType> {
        self.0.get(&folded(name))?.data_type
    }

    pub fn merge(&mut self, other: &Self) {
        for TypedColumn { name, data_type, respellings } in other.0.values() {
            self.add(name, *data_type);
            self.column(name).respellings.merge(respellings);
        }
    }

    /// What the user may not expect of the inputs together.
    pub(crate) fn notes(&self) -> impl Iterator<Item = Message> {
        let numbers = self.0.values().filter(|it| it.data_type.is_some_and(DataType::is_number));
        numbers.filter_map(|column| note_on_respellings(&column.name, &column.respellings))
    }

    fn column(&mut self, name: &str) -> &mut TypedColumn {
        let new = || TypedColumn { name: name.to_owned(), ..TypedColumn::default() };
        self.0.entry(folded(name)).or_insert_with(new)
    }

    pub fn add(&mut self, name: &str, data_type: Option<DataType>) {
        let held = &mut self.column(name).data_type;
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
    /// Only CSV has one.
    separator: Option<Separator>,
    columns: Vec<ColumnSurvey>,
}

impl<'a> Survey<'a> {
    /// People and spreadsheets write CSV, so only its numbers may have commas.
    pub fn new(options: &'a Options, separator: Option<Separator>) -> Self {
        Self { options, separator, columns: Vec::new() }
    }

    /// For the notes on columns that were surveyed one by one.
    pub(super) fn of_columns(options: &'a Options, columns: Vec<ColumnSurvey>) -> Self {
        Self { options, separator: None, columns }
    }

    /// The types that this input asks for on its own.
    pub fn types(&self) -> Result<ColumnTypes> {
        self.options.check_actor()?;
        let mut types = ColumnTypes::default();
        for column in &self.columns {
            types.add(&column.name, column.data_type()?);
            // Numbers with commas have a note of their own.
            if column.fits(Notation::Plain) {
                types.column(&column.name).respellings.clone_from(&column.respellings);
            }
        }
        Ok(types)
    }

    /// What the user should know about reading this input as `types`.
    pub fn notes(&self, types: &ColumnTypes) -> Vec<Message> {
        self.columns.iter().filter_map(|column| column.note(types.of(&column.name))).collect()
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
        let mut builders = Vec::new();
        for column in &self.columns {
            let (name, guide) = (&column.name, column.guide);
            let mut builder = match types.of(name) {
                Some(data_type) => ColumnBuilder::new(name, guide, column.syntax(data_type)?),
                None => ColumnBuilder::of_nulls(name, guide, self.options),
            };
            builder.has_precedent = column.has_values();
            builders.push(builder);
        }
        let written_in = |notation| {
            let columns = self.columns.iter().zip(&builders);
            columns.filter(move |(_, builder)| builder.notation() == Some(notation))
        };
        // Spreadsheets separate by semicolons where the comma marks decimals.
        let may_have_commas = self.separator == Some(Separator::Byte(b';'))
            && !written_in(Notation::Plain).any(|(column, _)| column.has_sure_points());
        if (may_have_commas || written_in(Notation::Comma).next().is_some())
            && let Some((column, _)) =
                written_in(Notation::Plain).find(|it| it.0.has_doubtful_points())
        {
            return Err(Error::Misread(column.ambiguity(Syntax::Float(Notation::Comma))));
        }
        Ok(Batcher::new(self.options, builders, sink))
    }
}

impl RowSink for Survey<'_> {
    fn column(&mut self, name: &str) -> Result<()> {
        let guide = self.options.guide(name);
        self.columns.push(ColumnSurvey::new(name, guide, self.options, self.separator.is_some()));
        Ok(())
    }

    #[inline]
    fn row<'a>(&mut self, cells: impl RawRow<'a>, place: RowPlace) -> Result<Option<Error>> {
        let Self { options, columns, .. } = self;
        let judge = |cell @ RawCell { column, text, .. }| {
            check_length(text.len(), place, &columns[column].name)?;
            if options.is_null(text) { Ok(()) } else { columns[column].judge(cell, place, options) }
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
