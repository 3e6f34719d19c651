//! Reading a stored file back, as batches of the table's present columns.
//!
//! A row may have a few bytes or many millions. So text is decoded as views, which copy nothing
//! however often a dictionary repeats a value, and is then copied out by its size.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, new_null_array};
use arrow_schema::{DataType as Arrow, Field, Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::ChunkReader;
use quadrat_core::{Column, DataType, Error, MAX_VALUE_BYTES, Result, ipc, same_name};

use crate::format::damaged;
use crate::objects::{Folder, blocking};
use crate::{DataFile, FORGOTTEN_TAG, LOAD_TAG_COLUMN, Store};

/// A larger file is copied to a temporary one.
const MAX_IN_MEMORY_BYTES: u64 = 8 << 20;
const MAX_DECODED_ROWS: usize = 1024;
/// The most that the pages under the rows decoded at once can hold, unless that is one row.
const MAX_DECODED_BYTES: usize = 128 << 20;
/// Decoded rows are joined until they take this much.
const BATCH_BYTES: usize = 2 << 20;

/// A stored file that has passed its checksum, and that clean-up can no longer take away.
pub struct Fetched {
    file: Arc<DataFile>,
    place: String,
    content: Content,
}

enum Content {
    Memory(Bytes),
    /// A copy has no name, so it goes even if the server is killed.
    Disk(std::fs::File),
}

/// Some rows, and the load that brought each.
pub struct Tagged {
    pub rows: RecordBatch,
    pub tags: Int64Array,
}

impl Store {
    /// A large file on S3 is copied into the folder `scratch`.
    pub(crate) async fn fetch(
        &self,
        table_name: &str,
        file: &Arc<DataFile>,
        scratch: &Path,
    ) -> Result<Fetched> {
        let content = if file.bytes <= MAX_IN_MEMORY_BYTES {
            let mut bytes = Vec::with_capacity(file.bytes as usize);
            self.copy(table_name, file, &mut bytes, scratch).await?;
            Content::Memory(bytes.into())
        } else if let Some(folder) = &self.local_folder {
            // It is read where it is, so that a full disk can still lose it.
            let path = Folder::of(table_name)?.data_file(&file.name);
            let opened = tokio::fs::File::open(folder.root.join(path.as_ref())).await;
            self.copy(table_name, file, &mut tokio::io::sink(), scratch).await?;
            Content::Disk(opened?.into_std().await)
        } else {
            let copy = tempfile::tempfile_in(scratch).map_err(|error| {
                Error::from(error).context(format_args!("can't write `{}`", scratch.display()))
            })?;
            let mut copy = tokio::fs::File::from_std(copy);
            self.copy(table_name, file, &mut copy, scratch).await?;
            Content::Disk(copy.into_std().await)
        };
        let place = self.objects.place(&Folder::of(table_name)?.data_file(&file.name));
        Ok(Fetched { file: file.clone(), place, content })
    }
}

impl Fetched {
    /// Its rows, with these of the table's columns. Other rows than the log says are an error.
    pub fn read(&self, columns: &[Column]) -> Result<BoxStream<'static, Result<Tagged>>> {
        let stored = |column: &Column| {
            let found = self.file.columns.iter().find(|it| same_name(&it.name, &column.name));
            found.map(|it| it.name.clone())
        };
        let mut names: Vec<_> = columns.iter().map(stored).collect();
        names.push(Some(LOAD_TAG_COLUMN.into()));
        let batches = match &self.content {
            Content::Memory(bytes) => open(bytes.clone(), &names),
            Content::Disk(file) => open(file.try_clone()?, &names),
        };
        let tag = Field::new(LOAD_TAG_COLUMN, DataType::Integer.to_arrow(), false);
        let mut fields = arrow_schema(columns).fields().to_vec();
        fields.push(tag.into());
        let listed: HashSet<_> = self.file.loads.iter().map(|part| part.tag).collect();
        let decoder = Box::new(Decoder {
            remembered_tags: listed.contains(&FORGOTTEN_TAG).then_some(listed),
            batches: batches.map_err(|error| damaged(&self.place, error))?,
            schema: Arc::new(Schema::new(fields)),
            names,
            decoded: None,
            rows_left: self.file.rows,
            place: self.place.clone(),
        });
        let decode = |mut decoder: Box<Decoder>| {
            blocking(move || Ok(decoder.next()?.map(|batch| (batch, decoder))))
        };
        Ok(stream::try_unfold(decoder, decode).boxed())
    }
}

/// The schema of batches with these columns.
pub fn arrow_schema(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| Field::new(&column.name, column.data_type.to_arrow(), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

fn open(
    content: impl ChunkReader + 'static,
    names: &[Option<String>],
) -> parquet::errors::Result<ParquetRecordBatchReader> {
    let stored = ArrowReaderMetadata::load(&content, ArrowReaderOptions::new())?;
    let viewed = |field: &Arc<Field>| match field.data_type() {
        Arrow::Utf8 => Field::clone(field).with_data_type(Arrow::Utf8View),
        _ => Field::clone(field),
    };
    let fields = Vec::from_iter(stored.schema().fields().iter().map(viewed));
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    let metadata = ArrowReaderMetadata::try_new(stored.metadata().clone(), options)?;
    let positions = names.iter().flatten().map(|name| metadata.schema().index_of(name));
    let positions = positions.collect::<Result<Vec<_>, _>>()?;
    let groups = metadata.metadata().row_groups().iter();
    let rows = groups.map(|group| rows_to_decode(group, &positions)).min().unwrap_or(1);
    let wanted = ProjectionMask::roots(metadata.parquet_schema(), positions);
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(content, metadata);
    builder.with_projection(wanted).with_batch_size(rows).build()
}

/// Only a column's whole size is known, and all of that may be in a few rows.
fn rows_to_decode(group: &RowGroupMetaData, positions: &[usize]) -> usize {
    let most_bytes = |rows: usize| -> usize {
        let columns = positions.iter().map(|position| group.column(*position));
        let texts = columns.filter(|column| column.column_type() == Type::BYTE_ARRAY);
        texts.map(|text| (text.uncompressed_size() as usize).min(rows * MAX_VALUE_BYTES)).sum()
    };
    let mut rows = MAX_DECODED_ROWS;
    while rows > 1 && most_bytes(rows) > MAX_DECODED_BYTES {
        rows /= 2;
    }
    rows
}

/// How many of the first rows it takes for their text to reach `bytes`; or all.
fn rows_filling(batch: &RecordBatch, bytes: usize) -> usize {
    let mut row_bytes = vec![0; batch.num_rows()];
    for text in batch.columns().iter().filter_map(|column| column.as_string_view_opt()) {
        row_bytes.iter_mut().zip(text.lengths()).for_each(|(sum, more)| *sum += more as usize);
    }
    let mut total = 0;
    let last = row_bytes.iter().position(|more| {
        total += more;
        total >= bytes
    });
    last.map_or(batch.num_rows(), |last| last + 1)
}

fn copied(views: &StringViewArray) -> ArrayRef {
    let bytes = views.lengths().map(|length| length as usize).sum();
    let mut text = StringBuilder::with_capacity(views.views().len(), bytes);
    text.extend(views);
    Arc::new(text.finish())
}

struct Decoder {
    batches: ParquetRecordBatchReader,
    /// What is left of the last of those.
    decoded: Option<RecordBatch>,
    /// The columns asked for, then the load tag.
    schema: SchemaRef,
    /// How the file spells each of those; none where it has no values.
    names: Vec<Option<String>>,
    /// Present if the file has rows of forgotten loads, whose stored tags are not among these.
    remembered_tags: Option<HashSet<u64>>,
    rows_left: u64,
    place: String,
}

impl Decoder {
    fn next(&mut self) -> Result<Option<Tagged>> {
        let miscounted = |place| damaged(place, "it has other rows than the log says");
        let (mut parts, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(stored) = self.decoded.take().map(Ok).or_else(|| self.batches.next())
        {
            let stored = stored.map_err(|error| damaged(&self.place, error))?;
            let rows = rows_filling(&stored, BATCH_BYTES - bytes);
            let rest = stored.num_rows() - rows;
            self.decoded = (rest > 0).then(|| stored.slice(rows, rest));
            let part = self.conform(&stored.slice(0, rows));
            let part = part.map_err(|error| damaged(&self.place, error))?;
            let left = self.rows_left.checked_sub(part.num_rows() as u64);
            self.rows_left = left.ok_or_else(|| miscounted(&self.place))?;
            bytes += ipc::unpacked_bytes(&part);
            parts.push(part);
        }
        if parts.is_empty() {
            return if self.rows_left == 0 { Ok(None) } else { Err(miscounted(&self.place)) };
        }
        let rows = concat_batches(&self.schema, &parts);
        let mut rows = rows.map_err(|error| damaged(&self.place, error))?;
        let mut tags: Int64Array =
            rows.remove_column(rows.num_columns() - 1).as_primitive().clone();
        if let Some(known) = &self.remembered_tags {
            tags =
                tags.unary(
                    |tag| if known.contains(&(tag as u64)) { tag } else { FORGOTTEN_TAG as i64 },
                );
        }
        Ok(Some(Tagged { rows, tags }))
    }

    fn conform(&self, stored: &RecordBatch) -> Result<RecordBatch, arrow_schema::ArrowError> {
        let column = |(field, name): (&Arc<Field>, &Option<String>)| -> ArrayRef {
            let Some(array) = name.as_ref().and_then(|name| stored.column_by_name(name)) else {
                return new_null_array(field.data_type(), stored.num_rows());
            };
            match array.as_primitive_opt::<Int64Type>() {
                // A column widens only if that changes none of its values.
                Some(integers) if field.data_type().is_floating() => {
                    Arc::new(integers.unary::<_, Float64Type>(|integer| integer as f64))
                }
                _ => array.as_string_view_opt().map_or_else(|| array.clone(), copied),
            }
        };
        let columns = self.schema.fields().iter().zip(&self.names).map(column).collect();
        RecordBatch::try_new(self.schema.clone(), columns)
    }
}
