//! Arrow batches from any writer, in the six types.
//!
//! A column is cast directly where that provably changes no value. Otherwise its values are
//! written as text and read like a file's cells, so that both obey one set of rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, RecordBatch, StructArray, new_null_array,
};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{ArrowError, DataType as Arrow};
use arrow_select::filter::filter_record_batch;
use quadrat_core::time::{DATES, DAY_MICROS, TIMESTAMPS};
use quadrat_core::{DataType, Error, Result, invalid, shown};

use super::arrow_text::{nanos_in, texts, unreadable};
use super::batch::{ColumnBuilder, batch_of};
use super::column_survey::ColumnSurvey;
use super::names::{MAX_NESTING, Names};
use super::row_sink::{RawCell, Reject, check_length};
use super::survey::ColumnTypes;
use crate::values::moment::Spelling;
use crate::values::number::{Notation, POWERS_OF_TEN, SAFE_DIGITS, exact_float, exact_integer};
use crate::values::options::{Basis, Guide, Options};
use crate::values::syntax::{Flaw, Misfit, RowPlace, Syntax};

/// Converts the batches of one input, in order. They share one schema.
pub struct Converter<'a> {
    options: &'a Options,
    /// The types that the inputs loaded beside this one need.
    shared: &'a ColumnTypes,
    columns: Vec<ColumnState>,
    rows_before: u64,
}

struct ColumnState {
    name: String,
    guide: Guide,
    /// The type of the values so far.
    found: Option<DataType>,
    /// How the first text was read. Later batches must be spelled the same way.
    syntax: Option<Syntax>,
}

impl<'a> Converter<'a> {
    pub fn new(options: &'a Options, shared: &'a ColumnTypes) -> Self {
        Self { options, shared, columns: Vec::new(), rows_before: 0 }
    }

    /// The types of the batches so far.
    pub fn types(&self) -> ColumnTypes {
        let mut types = ColumnTypes::default();
        self.columns.iter().for_each(|column| types.add(&column.name, column.found));
        types
    }

    /// Converts the good rows. Under [`Options::has_rejects`], the others go to `reject`, as JSON.
    pub fn convert(&mut self, batch: &RecordBatch, reject: Reject<'_>) -> Result<RecordBatch> {
        let mut leaves = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            flatten(field.name().clone(), array, 1, &mut leaves)?;
        }
        if self.columns.is_empty() {
            let mut names = Names::default();
            for (name, _) in &leaves {
                names.add(name)?;
                let (name, guide) = (name.clone(), self.options.guide(name));
                self.columns.push(ColumnState { name, guide, found: None, syntax: None });
            }
        }
        let Self { rows_before, options, .. } = *self;
        let mut faults = Faults { rows_before, is_fatal: !options.has_rejects, by_row: [].into() };
        let mut columns = Vec::new();
        for (column, (name, array)) in self.columns.iter_mut().zip(&leaves) {
            let converted = column.convert(array, self.shared.of(name), &mut faults, options)?;
            columns.push((name.clone(), converted));
        }
        self.rows_before += batch.num_rows() as u64;
        let converted = batch_of(columns, batch.num_rows())?;
        if faults.by_row.is_empty() {
            return Ok(converted);
        }
        let filtered = |batch: &RecordBatch, keeps_bad: bool| {
            let kept =
                (0..batch.num_rows()).map(|row| faults.by_row.contains_key(&row) == keeps_bad);
            filter_record_batch(batch, &BooleanArray::new(kept.collect(), None))
                .map_err(|error| Error::Internal(format!("can't set rows aside: {error}")))
        };
        let bad = StructArray::from(filtered(&batch_of(leaves, batch.num_rows())?, true)?);
        for (cause, json) in faults.by_row.values().zip(&texts("", &bad)?) {
            reject(cause.clone(), json.unwrap_or_default())?;
        }
        filtered(&converted, false)
    }
}

/// The bad rows of one batch.
struct Faults {
    rows_before: u64,
    is_fatal: bool,
    by_row: BTreeMap<usize, Error>,
}

impl Faults {
    fn place(&self, row: usize) -> RowPlace {
        RowPlace::Row(self.rows_before + row as u64 + 1)
    }

    fn add(&mut self, row: usize, cause: Error) -> Result<()> {
        if self.is_fatal {
            return Err(cause);
        }
        self.by_row.entry(row).or_insert(cause);
        Ok(())
    }
}

/// Spreads structs into dotted columns, and spells out dictionaries and runs.
fn flatten(
    name: String,
    array: &ArrayRef,
    depth: usize,
    leaves: &mut Vec<(String, ArrayRef)>,
) -> Result<()> {
    let failed = |error| unreadable(&name, error);
    if depth > MAX_NESTING {
        let name = shown(&name);
        return Err(invalid!("column {name} is nested deeper than the limit of {MAX_NESTING}"));
    }
    // Repeated text is spelled out as views, which copy no bytes.
    let plain = |values: &Arrow| match values {
        Arrow::Utf8 | Arrow::LargeUtf8 => cast(array, &Arrow::Utf8View).map_err(failed),
        Arrow::Binary | Arrow::LargeBinary => cast(array, &Arrow::BinaryView).map_err(failed),
        other => cast(array, other).map_err(failed),
    };
    match array.data_type() {
        Arrow::Struct(fields) => {
            let parent = array.as_struct();
            let absent = parent.nulls().map(|nulls| BooleanArray::new(!nulls.inner(), None));
            for (field, child) in fields.iter().zip(parent.columns()) {
                let first = leaves.len();
                flatten(format!("{name}.{}", field.name()), child, depth + 1, leaves)?;
                // Under a NULL struct, a child may hold anything.
                for (_, leaf) in &mut leaves[first..] {
                    if let Some(absent) = absent.as_ref().filter(|_| !leaf.data_type().is_null()) {
                        *leaf = arrow_select::nullif::nullif(leaf, absent).map_err(failed)?;
                    }
                }
            }
        }
        Arrow::Dictionary(_, values) => flatten(name.clone(), &plain(values)?, depth + 1, leaves)?,
        Arrow::RunEndEncoded(_, values) => {
            flatten(name.clone(), &plain(values.data_type())?, depth + 1, leaves)?;
        }
        _ => leaves.push((name, array.clone())),
    }
    Ok(())
}

/// The type that an Arrow type stands for.
fn natural_type(arrow: &Arrow) -> DataType {
    match arrow {
        Arrow::Boolean => DataType::Boolean,
        Arrow::Date32 | Arrow::Date64 => DataType::Date,
        Arrow::Timestamp(..) => DataType::Timestamp,
        _ if arrow.is_integer() || decimal_scale(arrow).is_some_and(|scale| scale <= 0) => {
            DataType::Integer
        }
        _ if arrow.is_numeric() => DataType::Float,
        _ => DataType::Text,
    }
}

fn decimal_scale(arrow: &Arrow) -> Option<i8> {
    match *arrow {
        Arrow::Decimal32(_, scale)
        | Arrow::Decimal64(_, scale)
        | Arrow::Decimal128(_, scale)
        | Arrow::Decimal256(_, scale) => Some(scale),
        _ => None,
    }
}

impl ColumnState {
    fn convert(
        &mut self,
        array: &ArrayRef,
        shared: Option<DataType>,
        faults: &mut Faults,
        options: &Options,
    ) -> Result<ArrayRef> {
        let guide = self.guide;
        let natural = natural_type(array.data_type());
        // A time column of numbers or text has no type until its values are seen.
        let own = Some(natural).filter(|natural| !guide.is_time || natural.is_time());
        let wanted = shared.or(guide.data_type).or(self.found).or(own);
        if array.logical_null_count() == array.len() {
            let data_type = wanted.unwrap_or(guide.placeholder_type());
            return Ok(new_null_array(&data_type.to_arrow(), array.len()));
        }
        let widened = (guide.may_widen() && natural == DataType::Float).then_some(DataType::Float);
        let direct =
            [wanted, widened].into_iter().flatten().find_map(|to| exactly(array, to, options));
        let converted = match direct {
            Some(converted) => without_nulls(converted, array.data_type(), options)
                .map_err(|error| unreadable(&self.name, error))?,
            None => self.through_text(array, wanted, faults, options)?,
        };
        self.found = DataType::from_arrow(converted.data_type());
        if let Some(strings) = converted.as_string_opt::<i32>() {
            for (row, bytes) in strings.offsets().lengths().enumerate() {
                check_length(bytes, faults.place(row), &self.name)
                    .or_else(|it| faults.add(row, it))?;
            }
        }
        Ok(converted)
    }

    fn through_text(
        &mut self,
        array: &ArrayRef,
        wanted: Option<DataType>,
        faults: &mut Faults,
        options: &Options,
    ) -> Result<ArrayRef> {
        let texts = texts(&self.name, array)?;
        let cells = || texts.iter().enumerate().filter_map(|(row, text)| Some((row, text?)));
        let natural = natural_type(array.data_type());
        let mut guide = self.guide;
        if guide.basis == Basis::Inferred {
            guide.data_type = wanted;
        }
        let syntax = match wanted {
            Some(DataType::Text) => None,
            Some(DataType::Date) if natural.is_time() => Some(Syntax::Date(Spelling::Unmistakable)),
            Some(DataType::Timestamp) if natural.is_time() => {
                Some(Syntax::Timestamp(Spelling::Unmistakable))
            }
            _ if self.syntax.is_some_and(|syntax| syntax.spelling().is_some()) => self.syntax,
            _ => {
                let mut survey = ColumnSurvey::new(&self.name, guide, options, false);
                for (row, text) in cells().filter(|(_, text)| !options.is_null(text)) {
                    let place = faults.place(row);
                    if faults.is_fatal || survey.judge(text, place, options).is_ok() {
                        survey.see(RawCell { column: 0, text, is_string: false }, place, options);
                    }
                }
                let found = survey.data_type()?.unwrap_or(guide.placeholder_type());
                let is_widened = wanted == Some(DataType::Float) && found.is_number();
                let syntax = survey.syntax(if is_widened { DataType::Float } else { found })?;
                self.syntax = syntax.filter(|_| survey.has_values());
                syntax
            }
        };
        let mut builder = ColumnBuilder::new(&self.name, guide, syntax);
        for (row, text) in cells() {
            // A time beyond the calendar is written as its bare count.
            if let Some(syntax) = syntax
                && natural.is_time()
                && text.parse::<i64>().is_ok()
                && !options.is_null(text)
            {
                let (flaw, place, value) = (Flaw::OutOfRange, faults.place(row), shown(text));
                let misfit = Misfit { syntax, flaw, place, value, follows_others: true };
                faults.add(row, misfit.error(&self.name, guide))?;
            } else if let Err(cause) = builder.push(row, text, faults.place(row), options) {
                faults.add(row, cause)?;
            }
        }
        Ok(builder.finish(array.len()))
    }
}

/// The array as `wanted`, if a plain cast keeps every value.
fn exactly(array: &ArrayRef, wanted: DataType, options: &Options) -> Option<ArrayRef> {
    let arrow = array.data_type();
    let strictly = |to: &Arrow| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    };
    let is_string = matches!(arrow, Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View);
    match (arrow, wanted) {
        (Arrow::Boolean, DataType::Boolean) => Some(array.clone()),
        (Arrow::Utf8, DataType::Text) if options.nulls.is_empty() => Some(array.clone()),
        (_, DataType::Text) if is_string && options.nulls.is_empty() => {
            Some(Arc::new(texts("", array).ok()?))
        }
        (_, DataType::Integer) if arrow.is_integer() => strictly(&Arrow::Int64),
        (_, DataType::Float) if arrow.is_integer() => {
            each::<Int64Type, Float64Type>(&strictly(&Arrow::Int64)?, wanted, exact_float)
        }
        (_, DataType::Float) if arrow.is_floating() => strictly(&Arrow::Float64),
        (_, DataType::Integer) if arrow.is_floating() => {
            each::<Float64Type, Int64Type>(&strictly(&Arrow::Float64)?, wanted, exact_integer)
        }
        (_, DataType::Integer | DataType::Float) => {
            let scale = decimal_scale(arrow)?;
            let unscaled = strictly(&Arrow::Decimal128(38, scale))?;
            let divisor = *POWERS_OF_TEN.get(usize::try_from(scale).ok()?)?;
            if wanted == DataType::Integer {
                let whole = |digits: i128| digits.try_into().ok().filter(|_| scale == 0);
                return each::<Decimal128Type, Int64Type>(&unscaled, wanted, whole);
            }
            each::<Decimal128Type, Float64Type>(&unscaled, wanted, |digits| {
                let is_short = digits.unsigned_abs() < 10_u128.pow(SAFE_DIGITS as u32);
                is_short.then(|| digits as i64 as f64 / divisor)
            })
        }
        (Arrow::Date32 | Arrow::Date64, DataType::Date) => {
            let per_day = if *arrow == Arrow::Date32 { 1 } else { DAY_MICROS / 1000 };
            each::<Int64Type, Date32Type>(&strictly(&Arrow::Int64)?, wanted, |count| {
                let days = i32::try_from(count / per_day).ok()?;
                (count % per_day == 0 && DATES.contains(&days)).then_some(days)
            })
        }
        (Arrow::Timestamp(unit, zone), DataType::Timestamp) => {
            let local_zone = options.zone.as_ref().filter(|_| zone.is_none());
            let in_range = |micros: &i64| TIMESTAMPS.contains(micros);
            let instant = |count: i64| {
                let micros = match nanos_in(*unit) {
                    1 => (count % 1000 == 0).then_some(count / 1000),
                    nanos => count.checked_mul(nanos / 1000),
                };
                let micros = micros.filter(in_range)?;
                Some(local_zone.map_or(micros, |zone| zone.instant(micros))).filter(in_range)
            };
            each::<Int64Type, TimestampMicrosecondType>(&strictly(&Arrow::Int64)?, wanted, instant)
        }
        _ => None,
    }
}

/// Applies [`Options::nulls`] to numbers and times that were never text, by their value.
fn without_nulls(
    array: ArrayRef,
    stored_as: &Arrow,
    options: &Options,
) -> Result<ArrayRef, ArrowError> {
    let syntax = match DataType::from_arrow(array.data_type()) {
        Some(DataType::Integer) => Syntax::Integer(Notation::Plain),
        Some(DataType::Float) => Syntax::Float(Notation::Plain),
        Some(DataType::Date) => Syntax::Date(Spelling::Unmistakable),
        Some(DataType::Timestamp) => Syntax::Timestamp(Spelling::Unmistakable),
        _ => return Ok(array),
    };
    let parse = |text: &String| syntax.parse(text, Basis::Existing, options, &mut String::new());
    let words = Vec::from_iter(options.nulls.iter().flat_map(parse));
    if words.is_empty() {
        return Ok(array);
    }
    let is_null = match array.as_primitive_opt::<Float64Type>() {
        Some(floats) => BooleanArray::from_unary(floats, |float| {
            let stored = |null: f64| {
                if *stored_as == Arrow::Float32 { f64::from(null as f32) } else { null }
            };
            let mut nulls = words.iter().map(|word| stored(f64::from_bits(word.cast_unsigned())));
            nulls.any(|null| null == float || null.is_nan() && float.is_nan())
        }),
        None => {
            let counts = cast(&array, &Arrow::Int64)?;
            BooleanArray::from_unary(counts.as_primitive::<Int64Type>(), |n| words.contains(&n))
        }
    };
    arrow_select::nullif::nullif(&array, &is_null)
}

/// Maps every value that isn't NULL, unless `map` refuses one.
fn each<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    wanted: DataType,
    map: impl Fn(From::Native) -> Option<To::Native>,
) -> Option<ArrayRef> {
    let mapped = array.as_primitive::<From>().try_unary::<_, To, ()>(|value| map(value).ok_or(()));
    Some(Arc::new(mapped.ok()?.with_data_type(wanted.to_arrow())))
}
