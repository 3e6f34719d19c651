//! Arrow IPC: files, which are also known as Feather, and streams.

use arrow_ipc::reader::{FileReader, StreamReader};
use indicatif::ProgressBar;
use quadrat_core::ipc::unpacked_bytes;
use quadrat_core::{Result, invalid};

use super::columnar::{Batches, Piece, guarded};
use super::source::{Source, head};

const FORMAT: &str = "Arrow";

pub fn file_batches(source: &Source) -> Result<Batches> {
    let file = source.seekable()?;
    let mut reader = guarded(FORMAT, || FileReader::try_new_buffered(file, None))?;
    let (schema, listed, mut read) = (reader.schema(), reader.num_batches(), 0.0);
    let next = move || {
        let batch = guarded(FORMAT, || reader.next().transpose())?;
        read += 1.0;
        Ok(batch.map(|batch| Piece { batch, share_read: read / listed as f64 }))
    };
    Ok(Batches { schema, next: Box::new(next), size: unpacked_bytes })
}

pub fn stream_batches(source: &Source) -> Result<Batches> {
    let (counter, total_bytes) = (ProgressBar::hidden(), source.bytes());
    let bytes = source.unpacked(&counter)?;
    let mut reader = guarded(FORMAT, || StreamReader::try_new(bytes, None))?;
    let schema = reader.schema();
    let next = move || {
        let batch = guarded(FORMAT, || reader.next().transpose())?;
        if batch.is_none() && !head(reader.get_mut(), 1)?.is_empty() {
            return Err(invalid!(
                "more follows the end of its Arrow stream; put each stream in a file of its own"
            ));
        }
        let share_read = counter.position() as f64 / total_bytes as f64;
        Ok(batch.map(|batch| Piece { batch, share_read }))
    };
    Ok(Batches { schema, next: Box::new(next), size: unpacked_bytes })
}
