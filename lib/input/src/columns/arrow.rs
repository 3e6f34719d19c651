//! Arrow batches from any writer, in the six types.
//!
//! A column is cast directly where that provably changes no value. Otherwise its values are
//! written as text and read like a file's cells, so that both obey one set of rules.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StructArray, new_null_array};
use arrow_cast::cast;
use arrow_schema::{DataType as Arrow, Field, TimeUnit};
use arrow_select::filter::filter_record_batch;
use arrow_select::nullif::nullif;
use quadrat_core::{DataType, Error, Message, Result, invalid, message, misread, shown};

use super::arrow_cast::{
    are_plain_ids, exactly, is_string, is_sure_id, natural_type, seconds, without_nulls,
};
use super::arrow_text::{texts, unreadable};
use super::batch::{ColumnBuilder, batch_of};
use super::column_survey::{ColumnSurvey, SAMPLED_VALUES};
use super::names::{MAX_NESTING, Names};
use super::row_sink::{RawCell, Reject, check_length, lost_digits};
use super::survey::{ColumnTypes, Survey};
use crate::values::moment::Spelling;
use crate::values::options::{Basis, Guide, Options};
use crate::values::syntax::{Flaw, Misfit, RowPlace, Syntax, type_option};

/// Converts the batches of one input, in order. They share one schema.
pub struct Converter<'a, 'b> {
    options: &'a Options,
    /// The types that the inputs loaded beside this one need.
    shared: &'b ColumnTypes,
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
    /// It is a new actor, whose ids so far are integers, but whose Arrow type holds others too.
    is_open: bool,
    /// The first values as text, for the notes on a column that ends as text.
    sample: Option<ColumnSurvey>,
    note: Option<Message>,
}

impl<'a, 'b> Converter<'a, 'b> {
    pub fn new(options: &'a Options, shared: &'b ColumnTypes) -> Self {
        Self { options, shared, columns: Vec::new(), rows_before: 0 }
    }

    /// The types of the batches so far.
    pub fn types(&self) -> ColumnTypes {
        let mut types = ColumnTypes::default();
        self.columns.iter().for_each(|column| types.add(&column.name, column.found));
        types
    }

    /// Whether later rows could change a column's type. See [`Self::look_further`].
    pub fn is_open(&self) -> bool {
        self.columns.iter().any(|column| column.is_open)
    }

    /// Finds the types that hold this batch too, and converts nothing else.
    pub fn look_further(&mut self, batch: &RecordBatch) -> Result<()> {
        let (leaves, mut faults) = self.begin(batch)?;
        let columns = self.columns.iter_mut().zip(&leaves);
        for (column, (_, array)) in columns.filter(|(column, _)| column.is_open) {
            column.convert(array, None, &mut faults, self.options)?;
        }
        Ok(())
    }

    /// What the user may not expect of the batches so far, whatever is loaded beside them.
    pub fn notes(&self) -> Vec<Message> {
        self.columns.iter().filter_map(|column| column.note.clone()).collect()
    }

    /// A survey of the first values, which has the notes on columns that end as text.
    pub fn into_samples(self) -> Survey<'a> {
        Survey::of_columns(
            self.options,
            self.columns.into_iter().filter_map(|it| it.sample).collect(),
        )
    }

    /// The batch's columns, flat, and a list for its bad rows.
    fn begin(&mut self, batch: &RecordBatch) -> Result<(Vec<(String, ArrayRef)>, Faults)> {
        let mut leaves = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            flatten(field.name().clone(), array, 1, &mut leaves)?;
        }
        let Self { rows_before, options, .. } = *self;
        if self.columns.is_empty() {
            options.check_actor()?;
            let mut names = Names::default();
            for (name, array) in &leaves {
                names.add(name)?;
                let field = batch.schema_ref().field_with_name(name).ok();
                self.columns.push(ColumnState::new(name, array, field, options));
            }
        }
        self.rows_before += batch.num_rows() as u64;
        Ok((leaves, Faults { rows_before, is_fatal: !options.has_rejects, by_row: [].into() }))
    }

    /// Converts the good rows. Under [`Options::has_rejects`], the others go to `reject`, as JSON.
    pub fn convert(&mut self, batch: &RecordBatch, reject: Reject<'_>) -> Result<RecordBatch> {
        let ((leaves, mut faults), options) = (self.begin(batch)?, self.options);
        let mut columns = Vec::new();
        for (column, (name, array)) in self.columns.iter_mut().zip(&leaves) {
            let converted = column.convert(array, self.shared.of(name), &mut faults, options)?;
            columns.push((name.clone(), converted));
        }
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
                        *leaf = nullif(leaf, absent).map_err(failed)?;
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

impl ColumnState {
    fn new(name: &str, first: &ArrayRef, field: Option<&Field>, options: &Options) -> Self {
        let (guide, arrow) = (options.guide(name), first.data_type());
        let is_new_actor = guide.holds_ids() && guide.data_type.is_none();
        let always_fits = arrow.is_integer() && *arrow != Arrow::UInt64;
        let is_open = is_new_actor && natural_type(arrow).is_number() && !always_fits;
        let may_surprise = match guide.basis {
            Basis::Inferred => !guide.is_actor && (is_string(arrow) || arrow.is_numeric()),
            Basis::Existing => !guide.is_actor && !guide.is_strict() && arrow.is_numeric(),
            Basis::Named => false,
        };
        let sample = may_surprise.then(|| sample_of(name, first, guide, options));
        // Such a number may count anything, as pandas' periods count days or months.
        let extension = field.and_then(Field::extension_type_name).filter(|_| arrow.is_numeric());
        let note = extension.map(|extension| {
            let details = field.and_then(Field::extension_type_metadata).unwrap_or_default();
            let kind = shown(format!("{extension} {details}").trim_end());
            message!(
                "column {} has the type {}, and is read as its bare numbers",
                shown(name),
                kind
            )
        });
        Self { name: name.to_owned(), guide, found: None, syntax: None, is_open, sample, note }
    }

    fn convert(
        &mut self,
        array: &ArrayRef,
        shared: Option<DataType>,
        faults: &mut Faults,
        options: &Options,
    ) -> Result<ArrayRef> {
        let guide = self.guide;
        let natural = natural_type(array.data_type());
        // A time column of numbers or text has no type until its values are seen, nor has an actor
        // whose numbers may not be integers.
        let own =
            Some(natural).filter(|natural| (!guide.is_time || natural.is_time()) && !self.is_open);
        let so_far = self.found.filter(|_| !self.is_open);
        let wanted = shared.or(guide.data_type).or(so_far).or(own);
        let array = &match *array.data_type() {
            Arrow::Duration(unit) if wanted != Some(DataType::Text) => {
                self.in_seconds(array, unit)?
            }
            ref arrow if arrow.is_floating() && guide.holds_ids() => {
                self.sure_ids(array, faults)?
            }
            _ => array.clone(),
        };
        if array.logical_null_count() == array.len() {
            let data_type = wanted.unwrap_or(guide.placeholder_type());
            return Ok(new_null_array(&data_type.to_arrow(), array.len()));
        }
        let widened = (guide.may_widen() && natural == DataType::Float).then_some(DataType::Float);
        let first_choice = wanted.or(self.is_open.then_some(DataType::Integer));
        let direct = [first_choice, widened]
            .into_iter()
            .flatten()
            .find_map(|to| exactly(array, to, options));
        let converted = match direct.filter(|ids| !guide.holds_ids() || are_plain_ids(ids)) {
            Some(converted) => without_nulls(converted, array.data_type(), options)
                .map_err(|error| unreadable(&self.name, error))?,
            None => self.through_text(array, wanted, faults, options)?,
        };
        if !self.is_open || converted.null_count() < converted.len() {
            self.found = DataType::from_arrow(converted.data_type());
            self.is_open &= self.found == Some(DataType::Integer);
        }
        if guide.may_widen() && self.found == Some(DataType::Float) {
            self.note = Some(message!(
                "column {} turns from integers into floats in the table; {} refuses fractions",
                shown(&self.name),
                type_option(&self.name, DataType::Integer)
            ));
        }
        if let Some(strings) = converted.as_string_opt::<i32>() {
            for (row, bytes) in strings.offsets().lengths().enumerate() {
                check_length(bytes, faults.place(row), &self.name)
                    .or_else(|it| faults.add(row, it))?;
            }
        }
        Ok(converted)
    }

    /// Files count durations in different units, so all are loaded as seconds.
    fn in_seconds(&mut self, durations: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
        let (column, as_float) = (shown(&self.name), type_option(&self.name, DataType::Float));
        if self.guide.may_widen() {
            return Err(misread!(
                "column {} holds durations, and the table's integers may count another unit; if \
                 they are seconds, give {}",
                column,
                as_float
            ));
        }
        self.note = Some(message!("column {} holds durations, which are read as seconds", column));
        seconds(durations, unit).map_err(|error| unreadable(&self.name, error))
    }

    /// Refuses the floats that may stand for several ids. NaN is how pandas writes no actor.
    fn sure_ids(&self, ids: &ArrayRef, faults: &mut Faults) -> Result<ArrayRef> {
        let failed = |error| unreadable(&self.name, error);
        let (floats, mut is_dropped) = (cast(ids, &Arrow::Float64).map_err(failed)?, Vec::new());
        for (row, id) in floats.as_primitive::<Float64Type>().iter().enumerate() {
            let unsure = id.filter(|id| {
                !id.is_nan() && !self.guide.is_named_text() && !is_sure_id(*id, ids.data_type())
            });
            if let Some(id) = unsure {
                let place = faults.place(row);
                faults.add(row, lost_digits(&format!("{id:?}"), place, &self.name, self.guide))?;
            }
            is_dropped.push(unsure.is_some() || id.is_some_and(f64::is_nan));
        }
        nullif(ids, &BooleanArray::from(is_dropped)).map_err(failed)
    }

    fn through_text(
        &mut self,
        array: &ArrayRef,
        wanted: Option<DataType>,
        faults: &mut Faults,
        options: &Options,
    ) -> Result<ArrayRef> {
        let texts = texts(&self.name, array)?;
        let is_string = self.guide.holds_ids() && !array.data_type().is_numeric();
        let cell = |text| RawCell { column: 0, text, is_string };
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
                    if faults.is_fatal || survey.judge(cell(text), place, options).is_ok() {
                        survey.see(cell(text), place, options);
                    }
                }
                let found = survey.data_type()?.unwrap_or(guide.placeholder_type());
                let is_widened = wanted == Some(DataType::Float) && found.is_number();
                let syntax = survey.syntax(if is_widened { DataType::Float } else { found })?;
                if guide.holds_ids() {
                    self.note = self.note.take().or_else(|| survey.note(Some(found)));
                }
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
            } else if let Err(cause) = builder.push(row, cell(text), faults.place(row), options) {
                faults.add(row, cause)?;
            }
        }
        Ok(builder.finish(array.len()))
    }
}

/// Surveys the first values, only to say what they look like.
fn sample_of(name: &str, array: &ArrayRef, guide: Guide, options: &Options) -> ColumnSurvey {
    let mut survey = ColumnSurvey::new(name, guide, options, false);
    let first = array.slice(0, array.len().min(SAMPLED_VALUES as usize));
    let is_string = is_string(array.data_type());
    // Converting the column will say why it can't be read.
    for (row, text) in (1..).zip(texts(name, &first).iter().flatten()) {
        if let Some(text) = text.filter(|text| !options.is_null(text)) {
            survey.see(RawCell { column: 0, text, is_string }, RowPlace::Row(row), options);
        }
    }
    survey
}
