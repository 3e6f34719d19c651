//! Parquet files, a batch at a time.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType as Arrow, FieldRef, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use quadrat_core::input::{BATCH_BYTES, BATCH_ROWS, Converter, Options, Types, shown};
use quadrat_core::{Error, Result, invalid, same_name};

use super::{Settings, Source};

/// The types of the first batch. Only a time column that is stored as text or as numbers needs it.
pub fn types(source: &Source, options: &Options) -> Result<Types> {
    let file = ParquetFile::open(source)?;
    let alone = Types::default();
    let mut converter = Converter::new(options, &alone);
    let first = next_batch(&mut file.reader(&file.metadata, ProjectionMask::all())?)?;
    let first = first.unwrap_or_else(|| file.empty_batch());
    converter.convert(&first.slice(0, rows_within_limit(&first, 0)))?;
    Ok(converter.types())
}

pub fn read(
    source: &Source,
    settings: &Settings,
    types: &Types,
    mut sink: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let file = ParquetFile::open(source)?;
    file.check_int96(&settings.options)?;
    let mut converter = Converter::new(&settings.options, types);
    let mut reader = file.reader(&file.metadata, ProjectionMask::all())?;
    let listed_rows = file.metadata.metadata().file_metadata().num_rows();
    let (start, mut rows) = (settings.progress.position(), 0);
    while let Some(batch) = next_batch(&mut reader)? {
        let mut done = 0;
        while done < batch.num_rows() {
            let count = rows_within_limit(&batch, done);
            sink(converter.convert(&batch.slice(done, count))?)?;
            done += count;
        }
        rows += done as i64;
        let share = rows as f64 / listed_rows.max(rows) as f64;
        settings.progress.set_position(start + (share * source.bytes() as f64) as u64);
    }
    if rows != listed_rows {
        return Err(damaged(format_args!("it lists {listed_rows} rows, and holds {rows}")));
    }
    if rows == 0 {
        sink(converter.convert(&file.empty_batch())?)?;
    }
    Ok(())
}

struct ParquetFile<'a> {
    source: &'a Source,
    /// With the Arrow types that the crate would choose.
    plain: ArrowReaderMetadata,
    metadata: ArrowReaderMetadata,
    /// The leaf columns that hold the 96-bit timestamps of Spark and Hive.
    int96: Vec<usize>,
}

impl<'a> ParquetFile<'a> {
    fn open(source: &'a Source) -> Result<Self> {
        let file = source.file()?;
        // Parquet's own types say all that we need, whoever wrote the file.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = guarded(|| ArrowReaderMetadata::load(&file, options.clone()))?;
        let leaves = plain.parquet_schema().columns().iter();
        let is_int96: Vec<_> = leaves.map(|leaf| leaf.physical_type() == Physical::INT96).collect();
        let int96 = (0..is_int96.len()).filter(|&leaf| is_int96[leaf]).collect();
        let mut is_int96 = is_int96.into_iter();
        let fields = plain.schema().fields().iter().map(|field| adapted(field, &mut is_int96));
        let options = options.with_schema(Arc::new(Schema::new(Vec::from_iter(fields))));
        let metadata = guarded(|| ArrowReaderMetadata::try_new(plain.metadata().clone(), options))?;
        Ok(Self { source, plain, metadata, int96 })
    }

    fn empty_batch(&self) -> RecordBatch {
        RecordBatch::new_empty(self.metadata.schema().clone())
    }

    fn reader(
        &self,
        metadata: &ArrowReaderMetadata,
        columns: ProjectionMask,
    ) -> Result<ParquetRecordBatchReader> {
        let groups = metadata.metadata().row_groups().iter();
        let stored_bytes =
            groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
        let decoded_bytes = metadata.parquet_schema().num_columns() * size_of::<i64>();
        let row_bytes = usize::try_from(stored_bytes.unwrap_or(0)).unwrap_or(0).max(decoded_bytes);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.source.file()?,
            metadata.clone(),
        )
        .with_projection(columns)
        .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS));
        guarded(|| builder.build())
    }

    /// A 96-bit time fits neither unit: as nanoseconds it wraps past the year 2262, and as
    /// microseconds it is cut. We read microseconds, and look here for what that would cut.
    fn check_int96(&self, options: &Options) -> Result<()> {
        for &leaf in &self.int96 {
            let schema = self.plain.parquet_schema();
            let name = schema.column(leaf).path().string();
            let is_named = |column: &quadrat_core::Column| same_name(&column.name, &name);
            if options.types.iter().any(|column| is_named(column) && column.data_type.is_time()) {
                continue;
            }
            let only = ProjectionMask::leaves(schema, [leaf]);
            let mut fine = self.reader(&self.plain, only.clone())?;
            let mut coarse = self.reader(&self.metadata, only)?;
            while let Some((fine, coarse)) = next_batch(&mut fine)?.zip(next_batch(&mut coarse)?) {
                let nanos = leaf_of(fine.column(0)).as_primitive::<TimestampNanosecondType>();
                let micros = leaf_of(coarse.column(0)).as_primitive::<TimestampMicrosecondType>();
                if !nanos.iter().eq(micros.iter().map(|micros| Some(micros?.wrapping_mul(1000)))) {
                    return Err(invalid!(
                        "column {} has times finer than a microsecond; --type {}=timestamp cuts \
                         them to one",
                        shown(&name),
                        name.escape_debug()
                    ));
                }
            }
        }
        Ok(())
    }
}

/// The values of an array that was read from one leaf column.
fn leaf_of(array: &dyn Array) -> &dyn Array {
    match array.data_type() {
        Arrow::Struct(_) => leaf_of(array.as_struct().column(0)),
        Arrow::List(_) => leaf_of(array.as_list::<i32>().values()),
        _ => array,
    }
}

/// Asks for strings as views, so that a dictionary of long ones isn't spelled out all at once, and
/// for 96-bit times in microseconds. `is_int96` has an entry for each leaf, in order.
fn adapted(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|f| adapted(f, is_int96)).collect())
        }
        Arrow::List(item) => Arrow::List(adapted(item, is_int96)),
        Arrow::Map(entries, sorted) => Arrow::Map(adapted(entries, is_int96), *sorted),
        leaf => match (is_int96.next(), leaf) {
            (Some(true), Arrow::Timestamp(..)) => Arrow::Timestamp(TimeUnit::Microsecond, None),
            (_, Arrow::Utf8) => Arrow::Utf8View,
            (_, Arrow::Binary) => Arrow::BinaryView,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// How many rows from `start` have about [`BATCH_BYTES`] of strings between them.
fn rows_within_limit(batch: &RecordBatch, start: usize) -> usize {
    fn string_bytes(array: &dyn Array) -> usize {
        match array.data_type() {
            Arrow::Utf8View => array.as_string_view().lengths().map(|bytes| bytes as usize).sum(),
            Arrow::BinaryView => array.as_binary_view().lengths().map(|bytes| bytes as usize).sum(),
            Arrow::Struct(_) => array.as_struct().columns().iter().map(|c| string_bytes(c)).sum(),
            _ => 0,
        }
    }
    let bytes =
        |rows| batch.columns().iter().map(|c| string_bytes(&c.slice(start, rows))).sum::<usize>();
    let mut rows = batch.num_rows() - start;
    while rows > 1 && bytes(rows) > 2 * BATCH_BYTES {
        rows /= 2;
    }
    rows
}

fn next_batch(reader: &mut ParquetRecordBatchReader) -> Result<Option<RecordBatch>> {
    guarded(|| reader.next().transpose())
}

/// The crate's decoders panic on some damaged pages.
fn guarded<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    outcome.map_err(|_| damaged("a page can't be decoded"))?.map_err(damaged)
}

fn damaged(cause: impl Display) -> Error {
    invalid!("it can't be read as Parquet ({cause}); if it is damaged or cut short, write it again")
}
