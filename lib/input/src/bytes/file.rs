//! A file's bytes, for several passes: a pipe is spooled, and a file that changes is caught.

use std::env::temp_dir;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs::Encoding;
use quadrat_core::{Error, Result, invalid};

use super::compression::decompressed;
use super::folder::{Partition, partitions_of};
use super::lines::Lines;
use super::{head, printable};

const READ_BYTES: usize = 128 << 10;

/// Is told how many more of a file's bytes have been read. Each pass adds up to the file's size.
pub type OnRead<'a> = &'a dyn Fn(u64);

#[derive(Clone)]
pub struct InputFile {
    pub name: String,
    pub bytes: u64,
    /// The BLAKE3 hash of the bytes, as they are on disk.
    pub content: blake3::Hash,
    pub(crate) partitions: Vec<Partition>,
    /// A portion of a pipe has the pipe's format, and its line numbers.
    pub(crate) is_json: Option<bool>,
    pub(crate) skipped_lines: u64,
    /// Which of its decompressed bytes are to be loaded. Both ends are between rows.
    pub part: Range<u64>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    /// Opened anew for each pass, so that a load may have more files than a process may hold open.
    Path { path: PathBuf, modified: Option<SystemTime> },
    /// Has no name on disk, so it is gone however the process ends.
    Spool(Arc<File>),
}

impl InputFile {
    /// Reads the file once, for its digest. `-` is standard input.
    pub fn open(path: &Path, on_read: OnRead) -> Result<Self> {
        if path == Path::new("-") {
            return Self::of_standard_input(io::stdin().lock(), on_read);
        }
        let name = printable(path);
        let file = Origin::at(path, on_read).and_then(|origin| Self::new(&name, origin, on_read));
        Ok(Self { partitions: partitions_of(path), ..file.map_err(|error| error.context(name))? })
    }

    pub(crate) fn of_standard_input(bytes: impl Read, on_read: OnRead) -> Result<Self> {
        const NAME: &str = "standard input";
        let origin = spool(Counted(bytes, on_read));
        origin.and_then(|origin| Self::new(NAME, origin, &|_| {})).map_err(|it| it.context(NAME))
    }

    fn new(name: &str, origin: Origin, on_read: OnRead) -> Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(Counted(origin.open()?, on_read))?;
        let (name, bytes, content) = (name.to_owned(), hasher.count(), hasher.finalize());
        Ok(Self {
            name,
            bytes,
            content,
            partitions: vec![],
            is_json: None,
            skipped_lines: 0,
            part: 0..u64::MAX,
            origin,
        })
    }

    /// Its name without its folder. A pipe has none.
    pub fn base_name(&self) -> String {
        let Origin::Path { path, .. } = &self.origin else { return String::new() };
        printable(path.file_name().unwrap_or_default().as_ref())
    }

    /// The bytes from the file's start to its part's end, decompressed. Passes must not overlap.
    pub(crate) fn reader<'a>(&self, on_read: OnRead<'a>) -> Result<Box<dyn Read + 'a>> {
        let file = Counted(self.origin.open()?, on_read);
        Ok(Box::new(decompressed(BufReader::with_capacity(READ_BYTES, file))?.take(self.part.end)))
    }

    pub(crate) fn lines<'a>(
        &self,
        encoding: &'static Encoding,
        on_read: OnRead<'a>,
    ) -> Result<Lines<'a>> {
        let mut lines = Lines::new(self.reader(on_read)?, encoding);
        lines.number = self.skipped_lines;
        Ok(lines)
    }

    /// The decompressed bytes, for a format that is read from its end.
    pub(crate) fn seekable(&self) -> Result<File> {
        if self.is_plain()? { self.origin.open() } else { spool(self.reader(&|_| {})?)?.open() }
    }

    /// Whether it is not compressed.
    pub(crate) fn is_plain(&self) -> Result<bool> {
        Ok(head(self.origin.open()?, 4)? == head(self.reader(&|_| {})?, 4)?)
    }

    /// The digest catches any lasting change, and the time of the last write one that was undone.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let Origin::Path { path, .. } = &self.origin else { return Ok(()) };
        let content = blake3::Hasher::new().update_reader(open(path)?)?.finalize();
        if content != self.content || self.was_written() { Err(changed()) } else { Ok(()) }
    }

    /// Names the file in an error. If the file is being written, that is the real cause.
    pub fn blame(&self, error: Error) -> Error {
        if self.was_written() { changed() } else { error }.context(&self.name)
    }

    fn was_written(&self) -> bool {
        let Origin::Path { path, modified } = &self.origin else { return false };
        !fs::metadata(path)
            .is_ok_and(|now| now.len() == self.bytes && now.modified().ok() == *modified)
    }
}

impl Origin {
    fn at(path: &Path, on_read: OnRead) -> Result<Self> {
        let file = open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return spool(Counted(file, on_read));
        }
        Ok(Self::Path { path: path.to_owned(), modified: metadata.modified().ok() })
    }

    fn open(&self) -> Result<File> {
        let mut file = match self {
            Self::Path { path, .. } => open(path)?,
            Self::Spool(file) => file.try_clone()?,
        };
        // Clones share a position, and so does `/dev/stdin` on some systems.
        file.rewind()?;
        Ok(file)
    }
}

struct Counted<'a, R>(R, OnRead<'a>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1(bytes as u64))
    }
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => invalid!("no such file"),
        _ => invalid!("can't open it: {error}"),
    })
}

fn spool(pipe: impl Read) -> Result<Origin> {
    let copied = tempfile::tempfile().and_then(|mut file| {
        io::copy(&mut BufReader::with_capacity(READ_BYTES, pipe), &mut file).map(|_| Arc::new(file))
    });
    copied.map(Origin::Spool).map_err(|error| match Error::from(error) {
        damaged @ Error::Invalid(_) => damaged,
        other => other.context(format!("can't copy it to {} (see TMPDIR)", temp_dir().display())),
    })
}

fn changed() -> Error {
    Error::Conflict("it changed while it was read; load it again once it is complete".to_owned())
}
