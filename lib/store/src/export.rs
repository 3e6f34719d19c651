//! A table at one version as plain Parquet: every file has all of its columns, and nothing else.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use quadrat_core::Result;

use crate::objects::blocking;
use crate::reader::{FileReader, arrow_schema};
use crate::writer::{FULL_BYTES, ROW_GROUP_BYTES, compression, unencodable};
use crate::{Lease, Store, Table};

/// Gives the files a chunk at a time. There is at least one, even without rows.
pub struct Export {
    store: Store,
    pub table: Arc<Table>,
    _lease: Lease,
    /// How many of the stored files have been opened.
    opened: usize,
    reader: Option<FileReader>,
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
        let (store, _lease) = (self.clone(), self.lease(&table));
        Ok(Export { store, table, _lease, opened: 0, reader: None, writer: None, finished: 0 })
    }
}

impl Export {
    /// A chunk may be empty. After an error, the export can't go on.
    pub async fn next(&mut self) -> Result<Option<ExportChunk>> {
        let rows = self.next_rows().await?;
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

    async fn next_rows(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(reader) = &mut self.reader
                && let Some(batch) = reader.next().await?
            {
                return Ok(Some(batch.rows));
            }
            self.reader = None;
            let Some(file) = self.table.files.get(self.opened) else { return Ok(None) };
            let fetched = self.store.fetch(&self.table.name, file, &std::env::temp_dir()).await?;
            self.reader = Some(fetched.read(&self.table.schema.columns)?);
            self.opened += 1;
        }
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
