//! Bytes that are kept to be read again: in memory while they are few, and then in a temporary
//! file. The file has no name, so it goes even if the server is killed.

use std::io::{self, Read, Seek, SeekFrom, Write};

use bytes::Bytes;
use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use tempfile::SpooledTempFile;

/// What a message takes beyond its own bytes.
pub const LENGTH_BYTES: usize = size_of::<u64>();

pub struct Spool {
    file: Mutex<SpooledTempFile>,
    pub bytes: u64,
}

impl Spool {
    pub fn new(memory_bytes: usize) -> Self {
        Self { file: Mutex::new(SpooledTempFile::new(memory_bytes)), bytes: 0 }
    }

    pub fn append(&mut self, data: &[u8]) -> Result<()> {
        let file = self.file.get_mut();
        file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(data)).map_err(unusable)?;
        self.bytes += data.len() as u64;
        Ok(())
    }

    /// Moves what it has, and all that follows, to the temporary file.
    pub fn spill(&mut self) -> Result<()> {
        if self.bytes == 0 {
            *self = Self::new(0);
            return Ok(());
        }
        self.file.get_mut().roll().map_err(unusable)
    }

    /// Appends `message` after its length, so that it can be read back on its own.
    pub fn append_message(&mut self, message: &[u8]) -> Result<()> {
        self.append(&(message.len() as u64).to_le_bytes())?;
        self.append(message)
    }

    /// The message that begins at `position`, and the position after it.
    pub fn message_at(&self, position: u64) -> Result<(Bytes, u64)> {
        let mut reader = SpoolReader { spool: self, position, is_abandoned: &|| false };
        let mut length = [0; LENGTH_BYTES];
        reader.read_exact(&mut length).map_err(unusable)?;
        let mut message = vec![0; u64::from_le_bytes(length) as usize];
        reader.read_exact(&mut message).map_err(unusable)?;
        Ok((message.into(), reader.position))
    }

    /// Reads from the start, and fails once `is_abandoned` says that nobody waits for the outcome.
    pub fn reader<'a>(&'a self, is_abandoned: &'a (dyn Fn() -> bool + Sync)) -> impl Read + 'a {
        SpoolReader { spool: self, position: 0, is_abandoned }
    }
}

struct SpoolReader<'a> {
    spool: &'a Spool,
    position: u64,
    is_abandoned: &'a (dyn Fn() -> bool + Sync),
}

impl Read for SpoolReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if (self.is_abandoned)() {
            return Err(io::Error::other("the load was cancelled"));
        }
        let mut file = self.spool.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        let read = file.read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

fn unusable(error: io::Error) -> Error {
    Error::from(error).context(format_args!(
        "can't keep the input in the server's temporary folder `{}` (TMPDIR)",
        std::env::temp_dir().display()
    ))
}
