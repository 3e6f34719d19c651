//! A result for a data frame: the server's Arrow stream as it came, or the same rows as Parquet.

use arrow_ipc::reader::StreamReader;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use quadrat_core::{Error, Result};
use quadrat_proto::v1::ResultSummary;

use super::{note_warnings, print_bytes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameFormat {
    Arrow,
    Parquet,
}

/// `stream` is a whole Arrow IPC stream.
pub fn print_frame(stream: &[u8], summary: &ResultSummary, format: FrameFormat) -> Result<()> {
    match format {
        FrameFormat::Arrow => print_bytes(stream)?,
        FrameFormat::Parquet => print_bytes(&parquet_of(stream).map_err(|error| {
            Error::Internal(format!("can't write the result as Parquet: {error}"))
        })?)?,
    }
    note_warnings(&summary.warnings);
    Ok(())
}

fn parquet_of(stream: &[u8]) -> parquet::errors::Result<Vec<u8>> {
    let batches = StreamReader::try_new(stream, None)?;
    let schema = batches.schema();
    // Readers that know nothing of Arrow's schema, such as DuckDB, look for the metadata here.
    let facts = schema.metadata().iter().map(|(key, fact)| KeyValue::new(key.into(), fact.clone()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(facts.collect()));
    let mut writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()))?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.into_inner()
}
