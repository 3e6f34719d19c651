//! Parquet files, a batch at a time.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    IntervalYearMonthType, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType as Arrow, FieldRef, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use quadrat_core::{Column, DataType, Result, invalid, misread, same_name, shown};

use super::columnar::{Batches, ColumnarFormat, guarded, is_binary};
use crate::bytes::file::{InputFile, OnRead};
use crate::columns::batch::{BATCH_BYTES, BATCH_ROWS};
use crate::values::options::Options;
use crate::values::syntax::type_option;

const FORMAT: &str = "Parquet";

pub const FILE: ColumnarFormat = ColumnarFormat {
    // A CSV header may begin with these letters too, but then text follows them.
    is_start: |start| start.starts_with(b"PAR1") && start.iter().take(512).any(is_binary),
    open: batches,
};

fn batches<'a>(
    input: &'a InputFile,
    options: &'a Options,
    on_read: OnRead<'a>,
) -> Result<Batches<'a>> {
    let file = ParquetFile::open(input)?;
    let mut reader = file.reader(&file.metadata, ProjectionMask::all())?;
    let listed_rows = file.metadata.metadata().file_metadata().num_rows();
    let (schema, mut rows) = (file.metadata.schema().clone(), 0);
    let next = move || {
        let Some(batch) = next_batch(&mut reader)? else {
            file.check_nothing_is_cut(options)?;
            let miscount = format!("it lists {listed_rows} rows, and holds {rows}");
            return guarded(FORMAT, || (rows == listed_rows).then_some(None).ok_or(miscount));
        };
        rows += batch.num_rows() as i64;
        on_read(input.bytes * batch.num_rows() as u64 / listed_rows.max(rows).max(1) as u64);
        Ok(Some(batch))
    };
    Ok(Batches { schema, next: Box::new(next) })
}

/// Two of Parquet's types are wider than any that the crate reads them into: the 96-bit times of
/// Spark and Hive, and intervals. We load one part of them, and check that the rest is empty.
#[derive(Clone, Copy)]
enum WidePart {
    /// Microseconds, since nanoseconds wrap after the year 2262; an interval's days and time.
    Loaded,
    /// Nanoseconds; an interval's months.
    Rest,
}

struct ParquetFile {
    file: File,
    metadata: ArrowReaderMetadata,
    rest: ArrowReaderMetadata,
}

impl ParquetFile {
    fn open(input: &InputFile) -> Result<Self> {
        let file = input.seekable()?;
        // Parquet's own types say all that we need, whoever wrote the file.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = guarded(FORMAT, || ArrowReaderMetadata::load(&file, options.clone()))?;
        let metadata_for = |part| {
            let leaves = plain.parquet_schema().columns().iter();
            let mut is_int96 = leaves.map(|leaf| leaf.physical_type() == Physical::INT96);
            let fields = plain.schema().fields().iter().map(|f| adapted(f, part, &mut is_int96));
            let options =
                options.clone().with_schema(Arc::new(Schema::new(Vec::from_iter(fields))));
            guarded(FORMAT, || ArrowReaderMetadata::try_new(plain.metadata().clone(), options))
        };
        Ok(Self {
            file,
            metadata: metadata_for(WidePart::Loaded)?,
            rest: metadata_for(WidePart::Rest)?,
        })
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
            self.file.try_clone()?,
            metadata.clone(),
        )
        .with_projection(columns)
        .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS));
        guarded(FORMAT, || builder.build())
    }

    /// Refuses values that have more to them than [`WidePart::Loaded`].
    fn check_nothing_is_cut(&self, options: &Options) -> Result<()> {
        let schema = self.metadata.parquet_schema();
        let roots = self.metadata.schema().fields().iter().zip(self.rest.schema().fields());
        for (root, _) in roots.enumerate().filter(|(_, (loaded, rest))| loaded != rest) {
            let only = ProjectionMask::roots(schema, [root]);
            let mut loaded = self.reader(&self.metadata, only.clone())?;
            let mut rest = self.reader(&self.rest, only)?;
            while let Some((loaded, rest)) = next_batch(&mut loaded)?.zip(next_batch(&mut rest)?) {
                let name = loaded.schema_ref().field(0).name();
                compare(name, loaded.column(0), rest.column(0), options)?;
            }
        }
        Ok(())
    }
}

/// Compares the two parts of one column.
fn compare(name: &str, loaded: &dyn Array, rest: &dyn Array, options: &Options) -> Result<()> {
    let within = |loaded: &dyn Array, rest: &dyn Array| compare(name, loaded, rest, options);
    let has_months = |rest: &dyn Array| {
        rest.as_primitive::<IntervalYearMonthType>().iter().flatten().any(|months| months != 0)
    };
    match (loaded.data_type(), rest.data_type()) {
        (Arrow::Struct(fields), _) => {
            let pairs = loaded.as_struct().columns().iter().zip(rest.as_struct().columns());
            fields.iter().zip(pairs).try_for_each(|(field, (loaded, rest))| {
                compare(&format!("{name}.{}", field.name()), loaded, rest, options)
            })
        }
        (Arrow::List(_), _) => {
            within(loaded.as_list::<i32>().values(), rest.as_list::<i32>().values())
        }
        (Arrow::Map(..), _) => within(loaded.as_map().entries(), rest.as_map().entries()),
        (Arrow::Timestamp(TimeUnit::Microsecond, _), Arrow::Timestamp(TimeUnit::Nanosecond, _)) => {
            let micros = loaded.as_primitive::<TimestampMicrosecondType>().iter();
            let nanos = rest.as_primitive::<TimestampNanosecondType>().iter();
            let consents =
                |named: &Column| same_name(&named.name, name) && named.data_type.is_time();
            if options.types.iter().any(consents)
                || nanos.eq(micros.map(|micros| Some(micros?.wrapping_mul(1000))))
            {
                return Ok(());
            }
            Err(misread!(
                "column {} has times finer than a microsecond; {} cuts them to one",
                shown(name),
                type_option(name, DataType::Timestamp)
            ))
        }
        (_, Arrow::Interval(_)) if has_months(rest) => Err(invalid!(
            "column {} has intervals with months, which can't be read; write them as strings",
            shown(name)
        )),
        _ => Ok(()),
    }
}

/// Also asks for strings as views, so that a dictionary of long ones isn't spelled out all at
/// once. `is_int96` has an entry for each leaf, in order.
fn adapted(field: &FieldRef, part: WidePart, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|f| adapted(f, part, is_int96)).collect())
        }
        Arrow::List(item) => Arrow::List(adapted(item, part, is_int96)),
        Arrow::Map(entries, sorted) => Arrow::Map(adapted(entries, part, is_int96), *sorted),
        leaf => match (is_int96.next(), leaf, part) {
            (Some(true), Arrow::Timestamp(..), WidePart::Loaded) => {
                Arrow::Timestamp(TimeUnit::Microsecond, None)
            }
            (_, Arrow::Interval(_), WidePart::Rest) => Arrow::Interval(IntervalUnit::YearMonth),
            (_, Arrow::Utf8, _) => Arrow::Utf8View,
            (_, Arrow::Binary, _) => Arrow::BinaryView,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn next_batch(reader: &mut ParquetRecordBatchReader) -> Result<Option<RecordBatch>> {
    guarded(FORMAT, || reader.next().transpose())
}
