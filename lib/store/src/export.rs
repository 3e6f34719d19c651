//! A table at one version as plain Parquet: every file has all of its columns, and nothing else.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use quadrat_core::Result;

use crate::objects::blocking;
use crate::reader::{Tagged, arrow_schema};
use crate::writer::{FULL_BYTES, ROW_GROUP_BYTES, compression, unencodable};
use crate::{DataFile, Lease, Store, Table};

/// Gives the files a chunk at a time. There is at least one, even without rows.
pub struct Export {
    pub table: Arc<Table>,
    _lease: Lease,
    /// The rows of all the stored files, each of which is fetched when its turn comes.
    batches: BoxStream<'static, Result<Tagged>>,
    writer: Option<ArrowWriter<Vec<u8>>>,
    /// How many files have been finished.
    finished: u32,
}

/// The next bytes of the file with this number, which counts from 0.
pub struct ExportChunk {
    pub file: u32,
    pub bytes: Bytes,
}

impl Store {
    /// Begins to export a table's latest version.
    pub async fn export(&self, name: &str) -> Result<Export> {
        let table = self.table(name).await?;
        let (_lease, files) = (self.lease(&table), stream::iter(table.files.clone()));
        let read = |((store, table), file): ((Self, Arc<Table>), Arc<DataFile>)| async move {
            store
                .fetch(&table.name, &file, &std::env::temp_dir())
                .await?
                .read(&table.schema.columns)
        };
        let batches = stream::repeat((self.clone(), table.clone())).zip(files).then(read);
        let batches = batches.try_flatten().fuse().boxed();
        Ok(Export { table, _lease, batches, writer: None, finished: 0 })
    }
}

impl Export {
    /// A chunk may be empty. After an error, the export can't go on.
    pub async fn next(&mut self) -> Result<Option<ExportChunk>> {
        let rows = self.batches.try_next().await?.map(|batch| batch.rows);
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None if rows.is_none() && self.finished > 0 => return Ok(None),
            None => self.new_writer()?,
        };
        let encode = move || {
            rows.iter().try_for_each(|rows| writer.write(rows)).map_err(unencodable)?;
            let ends = rows.is_none() || writer.bytes_written() >= FULL_BYTES;
            if ends {
                writer.finish().map_err(unencodable)?;
            }
            Ok((std::mem::take(writer.inner_mut()), (!ends).then_some(writer)))
        };
        let (file, bytes);
        (file, (bytes, self.writer)) = (self.finished, blocking(encode).await?);
        self.finished += u32::from(self.writer.is_none());
        Ok(Some(ExportChunk { file, bytes: bytes.into() }))
    }

    fn new_writer(&self) -> Result<ArrowWriter<Vec<u8>>> {
        let columns = &self.table.schema.columns;
        let properties = WriterProperties::builder()
            .set_compression(compression(columns.len()))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .build();
        ArrowWriter::try_new(Vec::new(), arrow_schema(columns), Some(properties))
            .map_err(unencodable)
    }
}
