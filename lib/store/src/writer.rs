//! Writing one Parquet file to the store, a row group at a time, and noting what a commit must
//! say of it.
//!
//! Files are read whole, once, to be indexed. So encodings are chosen for speed, and there are no
//! page statistics or indexes.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{Array, Int64Array, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use quadrat_core::{DataType, Error, Result, invalid, same_name};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3Default;

use crate::columns::{type_of, values_in};
use crate::format::hex;
use crate::objects::{Folder, blocking};
use crate::reader::Tagged;
use crate::table::spanning;
use crate::upload::ObjectWriter;
use crate::{DataFile, FileColumn, FileLoad, LOAD_TAG_COLUMN, Store};

// A file becomes one segment of the index, which these keep within 32-bit offsets.
pub const FULL_ROWS: u64 = 1 << 24;
pub const FULL_BYTES: usize = 1 << 30;
pub const FULL_TEXT_BYTES: usize = 1 << 30;

// A row group is in memory until it ends.
const ROW_GROUP_ROWS: usize = 1 << 19;
pub const ROW_GROUP_BYTES: usize = 32 << 20;
const MIN_PAGE_BYTES: usize = 4 << 10;
/// A dictionary that outgrows the CPU's cache costs more time than it saves.
const PAGE_BYTES: usize = 256 << 10;
/// Every column has its own compressor, and zstd's are large.
const MAX_ZSTD_COLUMNS: usize = 128;
/// Above the 5 MiB that S3 asks of a part.
const PART_BYTES: usize = 8 << 20;

/// What indexing takes for each row, whatever the row holds.
const INDEXING_ROW_BYTES: usize = 40;

/// The memory that it takes to index a file whose largest column has `column_bytes`, uncompressed.
pub fn bytes_to_index(rows: usize, column_bytes: usize) -> usize {
    rows * INDEXING_ROW_BYTES + 3 * column_bytes
}

/// Where a new file belongs.
#[derive(Clone, Debug)]
pub struct NewFile {
    pub table_name: String,
    pub table_uuid: Uuid,
    /// The log's latest version when the load began.
    pub start_version: u64,
    pub slots: Range<u32>,
    /// The table's time column.
    pub time: Option<String>,
}

/// How many loads a file may hold. Deltas encode the tags of few faster, and a dictionary those
/// of many smaller.
#[derive(Clone, Copy, PartialEq)]
pub enum Tags {
    Few,
    Many,
}

/// A file being written. Nothing is visible in the store before [`Self::finish`].
pub struct FileWriter {
    object: ObjectWriter,
    /// `None` while it works on another thread, and for good if that or an upload failed.
    encoder: Option<Box<Encoder>>,
}

impl FileWriter {
    pub(crate) fn new(store: &Store, file: NewFile, schema: &Schema, tags: Tags) -> Result<Self> {
        let name = format!("{:020}-{}.parquet", file.start_version, Uuid::new_v4().simple());
        let path = Folder::of(&file.table_name)?.data_file(&name);
        Ok(Self {
            object: ObjectWriter::new(store.objects.clone(), path),
            encoder: Some(Box::new(Encoder::new(name, file, schema, tags, store.max_index_bytes)?)),
        })
    }

    /// Adds rows, with the file's columns, that the load tagged `load_tag` brought.
    pub async fn write(&mut self, batch: &RecordBatch, load_tag: u64) -> Result<()> {
        let tags = Int64Array::from_value(load_tag as i64, batch.num_rows());
        self.write_tagged(Tagged { rows: batch.clone(), tags }).await
    }

    pub(crate) async fn write_tagged(&mut self, Tagged { rows, tags }: Tagged) -> Result<()> {
        self.encode(move |encoder| encoder.write(&rows, &tags)).await
    }

    /// Frees most of its memory, at some cost in compression.
    pub async fn end_row_group(&mut self) -> Result<()> {
        self.encode(|encoder| encoder.parquet.flush().map_err(unencodable)).await
    }

    async fn encode(
        &mut self,
        work: impl FnOnce(&mut Encoder) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut encoder = self.take_encoder()?;
        let encode = move || {
            work(&mut encoder)?;
            Ok((
                (encoder.parquet.inner().len() >= PART_BYTES).then(|| encoder.take_part()),
                encoder,
            ))
        };
        let (part, encoder) = blocking(encode).await?;
        if let Some(part) = part {
            self.object.write(part.into(), false).await?;
        }
        self.encoder = Some(encoder);
        Ok(())
    }

    /// Whether further rows belong in another file. The last batch may overshoot the limits.
    pub fn is_full(&self) -> bool {
        self.encoder.as_ref().is_some_and(|encoder| encoder.is_full())
    }

    /// What it holds in memory. Compressors take about as much as the pages that they work on.
    pub fn memory_bytes(&self) -> usize {
        let held = |it: &Encoder| 2 * it.parquet.memory_size() + it.parquet.inner().capacity();
        self.encoder.as_deref().map_or(0, held) + self.object.memory_bytes()
    }

    /// Makes the file durable. It is part of no table until a commit lists it.
    pub async fn finish(mut self) -> Result<DataFile> {
        let encoder = self.take_encoder()?;
        let (part, file) = blocking(move || encoder.finish()).await?;
        self.object.write(part.into(), true).await?;
        Ok(file)
    }

    fn take_encoder(&mut self) -> Result<Box<Encoder>> {
        let failed = || Error::Internal("a file was written to after it had failed".into());
        self.encoder.take().ok_or_else(failed)
    }
}

/// The part of writing that takes CPU.
struct Encoder {
    parquet: ArrowWriter<Vec<u8>>,
    /// The batches' columns, then the load tag.
    schema: SchemaRef,
    time: Option<usize>,
    /// For each of the batches' columns.
    values: Vec<Option<FileColumn>>,
    text_bytes: Vec<usize>,
    /// In `file.loads`, by tag.
    load_positions: HashMap<u64, usize>,
    checksum: Xxh3Default,
    max_index_bytes: usize,
    file: DataFile,
}

impl Encoder {
    fn new(
        name: String,
        file: NewFile,
        given: &Schema,
        tags: Tags,
        max_index_bytes: usize,
    ) -> Result<Self> {
        let given = given.fields();
        if given.iter().any(|field| same_name(field.name(), LOAD_TAG_COLUMN)) {
            return Err(invalid!("the column name `{LOAD_TAG_COLUMN}` is reserved"));
        }
        let nullable =
            |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
        let tag = Field::new(LOAD_TAG_COLUMN, DataType::Integer.to_arrow(), false);
        let fields: Vec<_> = given.iter().map(nullable).chain([tag]).collect();
        let schema = Arc::new(Schema::new(fields));
        let properties = properties(&schema, file.table_uuid, tags, max_index_bytes)?;
        let position = |time: String| given.iter().position(|f| same_name(f.name(), &time));
        Ok(Self {
            parquet: ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))
                .map_err(unencodable)?,
            schema,
            time: file.time.and_then(position),
            values: vec![None; given.len()],
            text_bytes: vec![0; given.len()],
            load_positions: HashMap::new(),
            checksum: Xxh3Default::new(),
            max_index_bytes,
            file: DataFile { name, slots: file.slots, ..DataFile::default() },
        })
    }

    fn write(&mut self, batch: &RecordBatch, tags: &Int64Array) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        if !names.eq(self.schema.fields()[..self.values.len()].iter().map(|field| field.name())) {
            return Err(unencodable("a batch has other columns than its file"));
        }
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(tags.clone()));
        let tagged = RecordBatch::try_new(self.schema.clone(), columns).map_err(unencodable)?;
        self.parquet.write(&tagged).map_err(unencodable)?;
        self.note(batch, tags)
    }

    fn note(&mut self, batch: &RecordBatch, tags: &Int64Array) -> Result<()> {
        let rows = batch.num_rows();
        self.file.rows += rows as u64;
        for run in tags.values().chunk_by(i64::eq) {
            let (tag, loads) = (run[0] as u64, &mut self.file.loads);
            let position = *self.load_positions.entry(tag).or_insert_with(|| {
                loads.push(FileLoad { tag, rows: 0 });
                loads.len() - 1
            });
            loads[position].rows += run.len() as u64;
        }
        for (position, array) in batch.columns().iter().enumerate() {
            if let Some(values) = values_in(self.schema.field(position), array)? {
                let exceeds_float = values.exceeds_float;
                self.values[position].get_or_insert(values).exceeds_float |= exceeds_float;
            }
            if let Some(text) = array.as_string_opt::<i32>() {
                let offsets = text.value_offsets();
                self.text_bytes[position] += (offsets[rows] - offsets[0]) as usize;
            }
        }
        let times = self.time.and_then(|time| time_range(batch.column(time)));
        self.file.time_range = spanning(self.file.time_range.take(), times);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.file.rows >= FULL_ROWS
            || self.parquet.bytes_written() >= FULL_BYTES
            || self.text_bytes.iter().any(|bytes| *bytes >= FULL_TEXT_BYTES)
            || bytes_to_index(self.file.rows as usize, self.largest_column_bytes())
                >= self.max_index_bytes
    }

    fn largest_column_bytes(&self) -> usize {
        let groups = self.parquet.flushed_row_groups();
        let bytes = |at| groups.iter().map(|it| it.column(at).uncompressed_size() as usize).sum();
        (0..self.values.len()).map(bytes).max().unwrap_or(0)
    }

    /// The writer counts its own offsets, so it doesn't miss the bytes taken from under it.
    fn take_part(&mut self) -> Vec<u8> {
        let part = std::mem::take(self.parquet.inner_mut());
        self.checksum.update(&part);
        self.file.bytes += part.len() as u64;
        part
    }

    fn finish(mut self: Box<Self>) -> Result<(Vec<u8>, DataFile)> {
        self.parquet.finish().map_err(unencodable)?;
        let part = self.take_part();
        self.file.checksum = hex(self.checksum.digest());
        self.file.columns = self.values.into_iter().flatten().collect();
        Ok((part, self.file))
    }
}

fn properties(
    schema: &Schema,
    table_uuid: Uuid,
    tags: Tags,
    max_index_bytes: usize,
) -> Result<WriterProperties> {
    let columns = schema.fields().len();
    // Several files are written at once, so a server with little memory keeps less of each.
    let group_bytes = ROW_GROUP_BYTES.min(max_index_bytes / 32);
    // All columns' open pages may hold half as much, and likewise their dictionaries.
    let page_bytes = (group_bytes / 2 / columns).clamp(MIN_PAGE_BYTES, PAGE_BYTES);
    let table = KeyValue::new("quadrat.table_uuid".into(), table_uuid.to_string());
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(Some(vec![table]))
        .set_compression(compression(columns))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_max_row_group_bytes(Some(group_bytes))
        .set_data_page_size_limit(page_bytes)
        // A dictionary's codes wait at eight bytes each until their page ends.
        .set_data_page_row_count_limit(page_bytes / 8)
        .set_dictionary_page_size_limit(page_bytes);
    for field in schema.fields() {
        let path = ColumnPath::from(field.name().as_str());
        let data_type = type_of(field)?;
        if data_type == DataType::Timestamp
            || (field.name() == LOAD_TAG_COLUMN && tags == Tags::Few)
        {
            properties = properties.set_column_dictionary_enabled(path.clone(), false);
        }
        if data_type == DataType::Integer || data_type.is_time() {
            properties = properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
        }
    }
    Ok(properties.build())
}

pub fn compression(columns: usize) -> Compression {
    // The default level of zstd is its fastest, 1.
    if columns <= MAX_ZSTD_COLUMNS {
        Compression::ZSTD(ZstdLevel::default())
    } else {
        Compression::SNAPPY
    }
}

fn time_range(times: &dyn Array) -> Option<RangeInclusive<i64>> {
    let widen = |(first, last): (i64, i64), time: i64| (first.min(time), last.max(time));
    let none = (i64::MAX, i64::MIN);
    let (first, last) = match times.as_primitive_opt::<Date32Type>() {
        Some(days) => days.iter().flatten().map(i64::from).fold(none, widen),
        None => {
            let micros = times.as_primitive_opt::<TimestampMicrosecondType>()?;
            micros.iter().flatten().fold(none, widen)
        }
    };
    (first <= last).then_some(first..=last)
}

pub fn unencodable(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("can't encode Parquet: {cause}"))
}
