//! A file's bytes, for several passes: a pipe is spooled, and a file that changes is caught.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use quadrat_core::{Error, Result, invalid};

use super::compression::{MARK_BYTES, Packing, unpacked};
use crate::Lines;
use crate::formats::detect::Format;
use crate::read::partition::{Partition, partitions_of};
use crate::read::pipe::Piece;

const READ_BYTES: usize = 128 << 10;

pub struct Source {
    name: String,
    origin: Origin,
    bytes: u64,
    content: blake3::Hash,
    /// A piece of a stream has the stream's format, and its line numbers.
    pub(crate) known_format: Option<Format>,
    skipped_lines: u64,
    pub partitions: Vec<Partition>,
}

enum Origin {
    /// Opened anew for each pass, so that a load may have more files than a process may hold open.
    Path { path: PathBuf, modified: Option<SystemTime> },
    /// Has no name on disk, so it is gone however the process ends.
    Spool(File),
}

impl Source {
    /// Reads the file once, for its digest. `-` is standard input.
    pub fn open(path: &Path, progress: &ProgressBar) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = match is_stdin {
            true => "standard input".to_owned(),
            false => printable(path),
        };
        let open = || {
            let origin = match is_stdin {
                true if io::stdin().is_terminal() => {
                    return Err(invalid!("it is a terminal; pipe rows in, or name a file"));
                }
                true => spool(io::stdin().lock(), progress)?,
                false => Origin::at(path, progress)?,
            };
            let mut hasher = blake3::Hasher::new();
            let file = origin.open()?;
            progress.inc_length(file.metadata()?.len());
            hasher.update_reader(progress.wrap_read(file))?;
            Ok(Self {
                name: name.clone(),
                origin,
                bytes: hasher.count(),
                content: hasher.finalize(),
                known_format: None,
                skipped_lines: 0,
                partitions: partitions_of(path),
            })
        };
        open().map_err(|error: Error| error.context(&name))
    }

    pub fn of_piece(piece: &Piece) -> Result<Self> {
        Ok(Self {
            name: "standard input".to_owned(),
            origin: spool(&piece.text[..], &ProgressBar::hidden())?,
            bytes: piece.text.len() as u64,
            content: blake3::hash(&piece.text),
            known_format: Some(if piece.is_json { Format::JsonLines } else { Format::Delimited }),
            skipped_lines: piece.skipped_lines,
            partitions: Vec::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The BLAKE3 hash of the bytes, as they are on disk.
    pub fn content(&self) -> blake3::Hash {
        self.content
    }

    /// The bytes from the start. Passes over one source must not overlap.
    fn file(&self) -> Result<File> {
        self.origin.open()
    }

    /// The bytes, decompressed.
    pub fn unpacked(&self, progress: &ProgressBar) -> Result<Box<dyn Read>> {
        Ok(unpacked(BufReader::with_capacity(READ_BYTES, progress.wrap_read(self.file()?)))?)
    }

    /// The same, for the formats that are read from their end.
    pub fn seekable(&self) -> Result<File> {
        if Packing::of(&head(&mut self.file()?, MARK_BYTES)?).is_none() {
            return self.file();
        }
        let hidden = ProgressBar::hidden();
        spool(self.unpacked(&hidden)?, &hidden)?.open()
    }

    /// The bytes, decompressed and decoded, and whether there was anything to decode.
    pub fn text(
        &self,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
    ) -> Result<(impl Read + use<>, bool)> {
        let mut bytes = self.unpacked(progress)?;
        let start = head(&mut bytes, 4)?;
        // UTF-8 passes through untouched, for `Lines` to check.
        let encoding = Encoding::for_bom(&start).map(|(marked, _)| marked).or(encoding);
        let encoding = encoding.filter(|encoding| *encoding != UTF_8);
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .build(io::Cursor::new(start).chain(bytes));
        Ok((text, encoding.is_some()))
    }

    pub fn lines(
        &self,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
    ) -> Result<Lines<impl Read + use<>>> {
        let (text, is_transcoded) = self.text(encoding, progress)?;
        let lines = if is_transcoded { Lines::of_transcoded(text) } else { Lines::new(text) };
        Ok(lines.numbered_after(self.skipped_lines))
    }

    /// The digest catches any lasting change, and the time of the last write one that was undone.
    pub fn check_unchanged(&self) -> Result<()> {
        if let Origin::Path { .. } = self.origin
            && (blake3::Hasher::new().update_reader(self.file()?)?.finalize() != self.content
                || self.was_written())
        {
            return Err(changed());
        }
        Ok(())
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
    fn at(path: &Path, progress: &ProgressBar) -> Result<Self> {
        let file = open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            Ok(Self::Path { path: path.to_owned(), modified: metadata.modified().ok() })
        } else {
            spool(file, progress)
        }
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

pub fn printable(path: &Path) -> String {
    path.display().to_string().replace(char::is_control, "?")
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => invalid!("no such file"),
        _ => invalid!("can't open it: {error}"),
    })
}

fn spool(pipe: impl Read, progress: &ProgressBar) -> Result<Origin> {
    let copy = || {
        let mut file = tempfile::tempfile()?;
        let mut pipe = BufReader::with_capacity(READ_BYTES, progress.wrap_read(pipe));
        progress.inc_length(io::copy(&mut pipe, &mut file)?);
        io::Result::Ok(Origin::Spool(file))
    };
    copy().map_err(|error| {
        error.downcast().unwrap_or_else(|error| {
            let folder = std::env::temp_dir();
            Error::from(error)
                .context(format_args!("can't copy it to {} (see TMPDIR)", folder.display()))
        })
    })
}

pub fn head(bytes: &mut impl Read, count: u64) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(count).read_to_end(&mut head).map_err(read_error)?;
    Ok(head)
}

fn read_error(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::from)
}

fn changed() -> Error {
    Error::Conflict("it changed while it was read; load it again once it is complete".to_owned())
}
