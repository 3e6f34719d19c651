//! A stored column in another type. No value is rounded, cut or made NULL.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use quadrat_core::{DataType, Result, invalid, plain_id, shown};

use super::arrow_cast::exactly;
use super::arrow_text::texts;
use super::batch::ColumnBuilder;
use super::row_sink::RawCell;
use crate::values::moment::Spelling;
use crate::values::number::Notation;
use crate::values::options::{Basis, Guide, Options};
use crate::values::syntax::{RowPlace, Syntax, is_null_word};

/// `values` are those of the column `name`. One that `data_type` can't hold is an error that shows it.
pub fn retyped(
    name: &str,
    values: &ArrayRef,
    data_type: DataType,
    is_actor: bool,
) -> Result<ArrayRef> {
    let options = &Options::default();
    if let Some(cast) = exactly(values, data_type, options) {
        return Ok(cast);
    }
    let mut written = texts(name, values)?;
    if values.data_type().is_floating() {
        // A whole number is likelier to come again as `5` than as `5.0`.
        written = StringArray::from_iter(written.iter().map(|text| text.map(plain_id)));
    }
    let syntax = match data_type {
        DataType::Text | DataType::Interval => return Ok(Arc::new(written)),
        DataType::Boolean => Syntax::Boolean,
        DataType::Integer if is_actor => Syntax::Id,
        DataType::Integer => Syntax::Integer(Notation::Plain),
        DataType::Float => Syntax::Float(Notation::Plain),
        DataType::Date => Syntax::Date(Spelling::Unmistakable),
        DataType::Timestamp => Syntax::Timestamp(Spelling::Unmistakable),
    };
    let guide = Guide { data_type: Some(data_type), basis: Basis::Existing, ..Guide::default() };
    let mut column = ColumnBuilder::new(name, guide, Some(syntax));
    for (row, text) in written.iter().enumerate().filter_map(|(row, text)| Some((row, text?))) {
        let cell = RawCell { column: 0, text, is_string: true };
        if is_null_word(text) || column.push(row, cell, RowPlace::default(), options).is_err() {
            let (name, value) = (shown(name), shown(text));
            return Err(invalid!(
                "column {name} has the value {value}, which the type {data_type} can't hold"
            ));
        }
    }
    Ok(column.finish(values.len()))
}
