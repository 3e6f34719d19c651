//! A file's bytes, for several passes: a pipe is spooled, and a file that changes is caught.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use quadrat_core::input::Lines;
use quadrat_core::{Error, Result, invalid};

use super::layout::SAMPLE_LINES;

const READ_BYTES: usize = 128 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const PARQUET_MAGIC: &[u8] = b"PAR1";
/// Formats that users may bring, which would otherwise fail as text with a puzzling message.
const UNSUPPORTED: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a zip archive or a workbook"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\xfd7zX", "compressed with xz"),
    (b"ARROW1\0", "an Arrow file"),
    (b"\xd0\xcf\x11\xe0", "a workbook"),
];

pub enum Format {
    Delimited,
    JsonLines,
    Parquet,
}

pub struct Source {
    name: String,
    origin: Origin,
    bytes: u64,
    content: blake3::Hash,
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
            false => path.display().to_string().replace(char::is_control, "?"),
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
            })
        };
        open().map_err(|error: Error| error.context(&name))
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
    pub fn file(&self) -> Result<File> {
        self.origin.open()
    }

    /// The format goes by content, since pipes have no name and names lie.
    pub fn format(&self, encoding: Option<&'static Encoding>) -> Result<Format> {
        let magic = head(&mut self.file()?)?;
        // A header may begin with these letters too, but then text follows them.
        if magic.strip_prefix(PARQUET_MAGIC).is_some_and(|rest| rest.iter().any(is_binary)) {
            return Ok(Format::Parquet);
        }
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(invalid!(
                "it is {what}; give CSV or JSON Lines (plain or gzipped), or Parquet"
            ));
        }
        let mut lines = self.lines(encoding, &ProgressBar::hidden())?;
        let mut has_text = false;
        while let Some((number, line)) = lines.next_line()? {
            if line.contains('\0') {
                return Err(invalid!(
                    "it starts with NUL bytes, so it is not text in this encoding; if it is \
                     UTF-16, give --encoding utf-16le"
                ));
            }
            let line = line.trim_ascii();
            let in_array = line.strip_prefix('[').map(str::trim_ascii);
            if in_array == Some("") || in_array.unwrap_or(line).starts_with('{') {
                return Ok(Format::JsonLines);
            }
            // A comment says nothing about the format below it.
            has_text |= !line.is_empty();
            if !(line.is_empty() || number < SAMPLE_LINES && line.starts_with(['#', '/', '`'])) {
                break;
            }
        }
        // An empty file is valid JSON Lines, whereas CSV needs a header.
        Ok(if has_text { Format::Delimited } else { Format::JsonLines })
    }

    /// The text, decompressed and decoded.
    pub fn lines(
        &self,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
    ) -> Result<Lines<impl Read + use<>>> {
        let is_gzip = head(&mut self.file()?)?.starts_with(GZIP_MAGIC);
        let file = BufReader::with_capacity(READ_BYTES, progress.wrap_read(self.file()?));
        let mut bytes: Box<dyn Read> =
            if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let start = head(&mut bytes).map_err(|error| invalid!("the data is damaged: {error}"))?;
        // UTF-8 passes through untouched, for `Lines` to check.
        let encoding = Encoding::for_bom(&start).map(|(marked, _)| marked).or(encoding);
        let encoding = encoding.filter(|encoding| *encoding != UTF_8);
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .build(io::Cursor::new(start).chain(bytes));
        Ok(if encoding.is_some() { Lines::of_transcoded(text) } else { Lines::new(text) })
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
        if metadata.is_dir() {
            Err(invalid!("it is a folder; name the files in it"))
        } else if metadata.is_file() {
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
        let folder = std::env::temp_dir();
        Error::from(error)
            .context(format_args!("can't copy it to {} (see TMPDIR)", folder.display()))
    })
}

/// Enough bytes to tell formats apart.
fn head(bytes: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(8).read_to_end(&mut head)?;
    Ok(head)
}

fn is_binary(byte: &u8) -> bool {
    byte.is_ascii_control() && !byte.is_ascii_whitespace()
}

fn changed() -> Error {
    Error::Conflict("it changed while it was read; load it again once it is complete".to_owned())
}
