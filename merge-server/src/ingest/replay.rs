//! What one shard has been sent of a load, kept so that another replica can be sent it again.

use std::io::{self, Read, Seek, SeekFrom, Write};

use quadrat_core::Result;
use quadrat_proto::internal::WriteBatch;
use tempfile::SpooledTempFile;

use super::blocking;

/// Of one load, over all its shards: what is kept in memory, and in the temporary folder.
const MEMORY_BYTES: usize = 8 << 20;
const MAX_BYTES: u64 = 16 << 30;

pub struct Replay {
    file: SpooledTempFile,
    batches: Vec<Kept>,
    bytes: u64,
    max_bytes: u64,
}

#[derive(Clone, Copy)]
struct Kept {
    offset: u64,
    bytes: usize,
    load_tag: u64,
}

impl Replay {
    pub fn for_one_of(shards: usize) -> Self {
        let file = SpooledTempFile::new(MEMORY_BYTES / shards);
        Self { file, batches: Vec::new(), bytes: 0, max_bytes: MAX_BYTES / shards as u64 }
    }

    pub fn batches(&self) -> usize {
        self.batches.len()
    }

    pub async fn push(mut self, WriteBatch { arrow_ipc, load_tag }: WriteBatch) -> Result<Self> {
        self.batches.push(Kept { offset: self.bytes, bytes: arrow_ipc.len(), load_tag });
        let offset = self.bytes;
        self.bytes += arrow_ipc.len() as u64;
        if self.bytes > self.max_bytes {
            return Err(io::Error::from(io::ErrorKind::FileTooLarge).into());
        }
        blocking(move || {
            self.file.seek(SeekFrom::Start(offset))?;
            self.file.write_all(&arrow_ipc)?;
            Ok(self)
        })
        .await
    }

    pub async fn read(mut self, position: usize) -> Result<(Self, WriteBatch)> {
        let Kept { offset, bytes, load_tag } = self.batches[position];
        blocking(move || {
            let mut arrow_ipc = vec![0; bytes];
            self.file.seek(SeekFrom::Start(offset))?;
            self.file.read_exact(&mut arrow_ipc)?;
            Ok((self, WriteBatch { arrow_ipc: arrow_ipc.into(), load_tag }))
        })
        .await
    }
}
