//! Parquet files, a batch at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow_schema::{DataType as Arrow, FieldRef, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{FixedLenByteArray, FixedLenByteArrayType, Int96, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use quadrat_core::{DataType, Result, invalid, misread, shown};

use super::columnar::{Batches, guarded};
use crate::bytes::file::{InputFile, OnRead};
use crate::columns::batch::{BATCH_BYTES, BATCH_ROWS};
use crate::values::options::{Basis, Options};
use crate::values::syntax::type_option;

const FORMAT: &str = "Parquet";

pub fn file<'a>(
    input: &'a InputFile,
    options: &'a Options,
    on_read: OnRead<'a>,
) -> Result<Batches<'a>> {
    let file = input.seekable()?;
    let footer = guarded(FORMAT, || read_footer(&file))?;
    let (schema, metadata) = (footer.schema().clone(), footer.metadata().clone());
    guarded(FORMAT, || check_counts(&metadata))?;
    let mut first_chunks = metadata.row_groups().iter().take(1).flat_map(|group| group.columns());
    if let Some(chunk) = first_chunks.find(|chunk| is_encrypted(&file, chunk)) {
        let column = shown(&chunk.column_path().string());
        return Err(invalid!("it is Parquet whose column {column} is encrypted; decrypt it"));
    }
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, footer);
    let mut reader = guarded(FORMAT, || builder.with_batch_size(batch_rows(&metadata)).build())?;
    let (listed_rows, mut rows) = (metadata.file_metadata().num_rows(), 0);
    Ok(Batches::new(schema, move || {
        let Some(batch) = guarded(FORMAT, || reader.next().transpose())? else {
            let mut chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
            chunks.try_for_each(|chunk| check_nothing_is_cut(&file, chunk, options))?;
            let miscount = format!("it lists {listed_rows} rows, and holds {rows}");
            return guarded(FORMAT, || (rows == listed_rows).then_some(None).ok_or(miscount));
        };
        rows += batch.num_rows() as i64;
        on_read(input.bytes * batch.num_rows() as u64 / listed_rows.max(rows).max(1) as u64);
        Ok(Some(batch))
    }))
}

fn read_footer(file: &File) -> Result<ArrowReaderMetadata, ParquetError> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(file, options.clone())?;
    // Parquet's own types say all that we need, but for the units of some integers. Those are in
    // the Arrow schema that some writers add. If it can't be read, the file still can.
    let added = plain.metadata().file_metadata().key_value_metadata();
    let mut written = Vec::new();
    for schema in parquet_to_arrow_schema(plain.parquet_schema(), added).iter() {
        schema.fields().iter().for_each(|field| collect_leaves(field, &mut written));
    }
    let columns = plain.parquet_schema().columns().iter().enumerate();
    let mut leaves = columns.map(|(at, column)| (column.physical_type(), written.get(at)));
    let fields = Vec::from_iter(plain.schema().fields().iter().map(|it| adapted(it, &mut leaves)));
    let options = options.with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options)
}

fn collect_leaves(field: &FieldRef, leaves: &mut Vec<FieldRef>) {
    match field.data_type() {
        Arrow::Struct(fields) => fields.iter().for_each(|field| collect_leaves(field, leaves)),
        Arrow::List(inner)
        | Arrow::LargeList(inner)
        | Arrow::ListView(inner)
        | Arrow::LargeListView(inner)
        | Arrow::FixedSizeList(inner, _)
        | Arrow::Map(inner, _) => collect_leaves(inner, leaves),
        _ => leaves.push(field.clone()),
    }
}

/// The field as it is to be read. `leaves` tells how each is stored, and what its writer had.
fn adapted(
    field: &FieldRef,
    leaves: &mut dyn Iterator<Item = (Physical, Option<&FieldRef>)>,
) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|it| adapted(it, leaves)).collect())
        }
        Arrow::List(item) => Arrow::List(adapted(item, leaves)),
        Arrow::Map(entries, sorted) => Arrow::Map(adapted(entries, leaves), *sorted),
        leaf => match (leaves.next(), leaf) {
            // These are instants, whatever the zone. Nanoseconds would wrap after the year 2262.
            (Some((Physical::INT96, _)), Arrow::Timestamp(..)) => DataType::Timestamp.to_arrow(),
            (Some((_, Some(written))), Arrow::Int32 | Arrow::Int64)
                if written.data_type().is_temporal() =>
            {
                written.data_type().clone()
            }
            (Some((_, Some(written))), Arrow::Int32 | Arrow::Int64) => {
                return Arc::new(field.as_ref().clone().with_metadata(written.metadata().clone()));
            }
            // As views, a dictionary of long strings isn't spelled out all at once.
            (_, Arrow::Utf8) => Arrow::Utf8View,
            (_, Arrow::Binary) => Arrow::BinaryView,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// The crate believes the smallest of these counts, and would leave the other rows out.
fn check_counts(metadata: &ParquetMetaData) -> Result<(), String> {
    let groups = metadata.row_groups().iter();
    let listed = metadata.file_metadata().num_rows();
    let held: i128 = groups.clone().map(|group| i128::from(group.num_rows())).sum();
    if held != listed.into() {
        return Err(format!("it lists {listed} rows, and its row groups {held}"));
    }
    for group in groups {
        let mut flat = group.columns().iter().filter(|it| it.column_descr().max_rep_level() == 0);
        if let Some(chunk) = flat.find(|chunk| chunk.num_values() != group.num_rows()) {
            let (rows, values) = (group.num_rows(), chunk.num_values());
            return Err(format!("a row group lists {rows} rows, and a column of it {values}"));
        }
    }
    Ok(())
}

/// The crate doesn't tell. An encrypted chunk is a chain of parts, each after its length in four
/// bytes, that ends just where the chunk does.
fn is_encrypted(mut file: &File, chunk: &ColumnChunkMetaData) -> bool {
    const NONCE_BYTES: u32 = 12;
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let (mut at, end) = (start as u64, start.saturating_add(chunk.compressed_size()) as u64);
    while at < end {
        let mut length = [0; 4];
        let read = file.seek(SeekFrom::Start(at)).and_then(|_| file.read_exact(&mut length));
        if read.is_err() || u32::from_le_bytes(length) < NONCE_BYTES {
            return false;
        }
        at += 4 + u64::from(u32::from_le_bytes(length));
    }
    at == end && chunk.compressed_size() > 0
}

/// How many rows make about [`BATCH_BYTES`].
fn batch_rows(metadata: &ParquetMetaData) -> usize {
    let groups = metadata.row_groups().iter();
    let stored_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    let decoded_bytes = metadata.file_metadata().schema_descr().num_columns() * size_of::<i64>();
    let row_bytes = usize::try_from(stored_bytes.unwrap_or(0)).unwrap_or(0).max(decoded_bytes);
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS)
}

/// Two of Parquet's types are wider than those that they are read into: the 96-bit times of Spark
/// and Hive lose their nanoseconds, and intervals their months. Refuses values that have any.
fn check_nothing_is_cut(file: &File, chunk: &ColumnChunkMetaData, options: &Options) -> Result<()> {
    let name = chunk.column_path().string();
    let has_nanos = |time: &Int96| time.to_nanos() != time.to_micros().wrapping_mul(1000);
    let has_months = |interval: &FixedLenByteArray| !interval.data().starts_with(&[0; 4]);
    if chunk.column_type() == Physical::INT96 {
        let guide = options.guide(&name);
        let consents =
            guide.basis == Basis::Named && guide.data_type.is_some_and(DataType::is_time);
        if !consents && guarded(FORMAT, || has_any::<Int96Type>(file, chunk, has_nanos))? {
            return Err(misread!(
                "column {} has times finer than a microsecond; {} cuts them to one",
                shown(&name),
                type_option(&name, DataType::Timestamp)
            ));
        }
    } else if chunk.column_descr().converted_type() == ConvertedType::INTERVAL
        && guarded(FORMAT, || has_any::<FixedLenByteArrayType>(file, chunk, has_months))?
    {
        return Err(invalid!(
            "column {} has intervals with months, which can't be read; write them as strings",
            shown(&name)
        ));
    }
    Ok(())
}

/// Whether any of the chunk's values, as they are stored, passes the test.
fn has_any<T: parquet::data_type::DataType>(
    file: &File,
    chunk: &ColumnChunkMetaData,
    test: impl Fn(&T::T) -> bool,
) -> Result<bool, ParquetError> {
    // The count of rows matters only with an index of the pages.
    let pages = SerializedPageReader::new(Arc::new(file.try_clone()?), chunk, 0, None)?;
    let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), Box::new(pages));
    loop {
        let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
        let (_, _, levels) = reader.read_records(
            BATCH_ROWS,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        if levels == 0 || values.iter().any(&test) {
            return Ok(levels > 0);
        }
    }
}
