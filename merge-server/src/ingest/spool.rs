//! A source's data, kept in a temporary file until all of it has come.
//!
//! JSON Lines waits because its types come from the whole input. So does any source without a
//! digest: no row may reach a shard before it is known to be new.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use quadrat_core::{Error, Result, invalid, ipc};
use quadrat_input::Options;
use quadrat_store::Digest;

use super::route::Router;

/// The most that one source may put in the server's temporary folder.
const MAX_SPOOL_BYTES: u64 = 16 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    ArrowIpc,
    JsonLines,
}

impl Encoding {
    /// The names are part of the store's format.
    pub fn digest(self) -> Digest {
        Digest::new(match self {
            Self::ArrowIpc => "arrow_ipc",
            Self::JsonLines => "json_lines",
        })
    }
}

pub struct Spool {
    encoding: Encoding,
    /// It has no name, so it goes even if the server is killed.
    file: File,
    bytes: u64,
    digest: Digest,
}

impl Spool {
    pub fn new(encoding: Encoding) -> Result<Self> {
        let file = tempfile::tempfile().map_err(unusable)?;
        Ok(Self { encoding, file, bytes: 0, digest: encoding.digest() })
    }

    /// The digest of a source that sent no data.
    pub fn empty_digest() -> String {
        Encoding::JsonLines.digest().finish()
    }

    pub fn digest(&self) -> String {
        self.digest.finish()
    }

    pub fn append(&mut self, data: &[u8]) -> Result<()> {
        if self.encoding == Encoding::ArrowIpc {
            self.write(&(data.len() as u64).to_le_bytes())?;
        }
        self.digest.update(data);
        self.write(data)
    }

    fn write(&mut self, data: &[u8]) -> Result<()> {
        self.bytes += data.len() as u64;
        if self.bytes > MAX_SPOOL_BYTES {
            return Err(invalid!(
                "a source of JSON Lines, or one without a digest, may have {} GiB; split it into \
                 several sources, or send Arrow IPC with a digest",
                MAX_SPOOL_BYTES >> 30
            ));
        }
        self.file.write_all(data).map_err(unusable)
    }

    /// Gives the router all the rows.
    pub fn replay(self, reading: Options, router: &mut Router) -> Result<()> {
        match self.encoding {
            Encoding::ArrowIpc => self.replay_arrow(router),
            Encoding::JsonLines => self.replay_json(reading, router),
        }
    }

    fn replay_arrow(mut self, router: &mut Router) -> Result<()> {
        self.file.rewind().map_err(unusable)?;
        while self.file.stream_position().map_err(unusable)? < self.bytes {
            let mut length = [0; 8];
            self.file.read_exact(&mut length).map_err(unusable)?;
            let mut message = vec![0; u64::from_le_bytes(length) as usize];
            self.file.read_exact(&mut message).map_err(unusable)?;
            ipc::decode(message.into())?.iter().try_for_each(|batch| router.route(batch))?;
        }
        Ok(())
    }

    fn replay_json(self, reading: Options, router: &mut Router) -> Result<()> {
        let sender = router.sender.clone();
        let is_abandoned = || sender.is_closed();
        let open = || Ok(Pass { file: &self.file, position: 0, is_abandoned: &is_abandoned });
        let (existing, time) = (router.columns.filled(), router.columns.time().map(str::to_owned));
        quadrat_input::json_rows(open, &Options { existing, time, ..reading }, |batch| {
            router.route(&batch)
        })
    }
}

/// One reading of the file, which stops once nobody waits for it.
struct Pass<'a> {
    file: &'a File,
    position: u64,
    is_abandoned: &'a (dyn Fn() -> bool + Sync),
}

impl Read for Pass<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if (self.is_abandoned)() {
            return Err(io::Error::other("the load was cancelled"));
        }
        self.file.seek(io::SeekFrom::Start(self.position))?;
        let read = self.file.read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

fn unusable(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::from(error).context(format_args!(
        "can't keep the input in the server's temporary folder `{}` (TMPDIR)",
        folder.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(encoding: Encoding, messages: &[&str]) -> String {
        let mut spool = Spool::new(encoding).unwrap();
        messages.iter().for_each(|data| spool.append(data.as_bytes()).unwrap());
        spool.digest()
    }

    /// The expected values are from Python's `blake3`.
    #[test]
    fn digests_never_change() {
        let lines = "729a151d92a1388fa6ef69d3ccd5948896be49fba9069dac90c0d7a440058ee7";
        assert_eq!(digest(Encoding::JsonLines, &["{\"user\":1}\n{\"user\":2}\n"]), lines);
        assert_eq!(digest(Encoding::JsonLines, &["{\"us", "er\":1}\n{\"user\":2}\n"]), lines);
        assert_eq!(
            digest(Encoding::ArrowIpc, &["abc", "def"]),
            "9754ff1c5db23675c22cf9db4a7b215bd0d80db8ebd57517817f602a337e1a70"
        );
        assert_eq!(
            Spool::empty_digest(),
            "dff4d272f9b148a1a5a969a0948f0b01dc12fa7845b2f7a33fe30e494265cb60"
        );
    }

    #[test]
    fn a_source_has_a_limit() {
        let mut spool = Spool::new(Encoding::JsonLines).unwrap();
        spool.bytes = MAX_SPOOL_BYTES - 2;
        spool.append(b"{}").unwrap();
        assert!(spool.append(b"\n").unwrap_err().to_string().contains("may have 16 GiB"));
    }
}
