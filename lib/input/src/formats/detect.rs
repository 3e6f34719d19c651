//! Tells a file's format by its content, since pipes have no name and names lie.

use encoding_rs::Encoding;
use indicatif::ProgressBar;
use quadrat_core::{LoadOption, Result, invalid, misread};

use crate::bytes::file::{Source, head};
use crate::is_reject_note;

const SAMPLE_BYTES: u64 = 64 << 10;
/// Formats that users may bring, which would otherwise fail as text with a puzzling message, and
/// where in the file each one's mark is.
const UNSUPPORTED: [(usize, &[u8], &str); 13] = [
    (0, b"PK\x03\x04", "a zip archive or a workbook"),
    (0, b"\xd0\xcf\x11\xe0", "a workbook"),
    (0, b"\xfd7zX", "compressed with xz"),
    (4, b"1AY&SY", "compressed with bzip2"),
    (0, b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (0, b"\xff\x06\0\0sNaPpY", "compressed with Snappy"),
    (0, b"7z\xbc\xaf", "a 7-Zip archive"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (8, b"DUCK\x40\0", "a DuckDB database"),
    (0, b"FEA1\0", "Feather in its first version"),
    (0, b"Obj\x01", "an Avro file"),
    (257, b"ustar\0", "a tar archive"),
    (257, b"ustar  \0", "a tar archive"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Delimited,
    JsonLines,
    /// An array, or objects that are spread over lines.
    JsonItems,
    Parquet,
    ArrowFile,
    ArrowStream,
}

impl Format {
    pub fn of(source: &Source, encoding: Option<&'static Encoding>) -> Result<Self> {
        if let Some(format) = source.known_format {
            return Ok(format);
        }
        let hidden = ProgressBar::hidden();
        let magic = head(&mut source.unpacked(&hidden)?, 512)?;
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        // A header may begin with these letters too, but then text follows them.
        if magic.strip_prefix(b"PAR1").is_some_and(|rest| rest.iter().any(is_binary)) {
            return Ok(Self::Parquet);
        } else if magic.starts_with(b"ARROW1\0") {
            return Ok(Self::ArrowFile);
        } else if magic.starts_with(&[0xff; 4]) {
            return Ok(Self::ArrowStream);
        }
        let has = |at: usize, mark| magic.get(at..).is_some_and(|rest| rest.starts_with(mark));
        if let Some((.., what)) = UNSUPPORTED.iter().find(|(at, mark, _)| has(*at, mark)) {
            return Err(invalid!(
                "it is {what}; give CSV, JSON, Parquet or Arrow, plain or under gzip or zstd"
            ));
        }
        let sample = head(&mut source.text(encoding, &hidden)?.0, SAMPLE_BYTES)?;
        let is_whole = (sample.len() as u64) < SAMPLE_BYTES;
        Self::of_text(String::from_utf8_lossy(&sample).trim_start_matches('\u{feff}'), is_whole)
    }

    fn of_text(text: &str, is_whole: bool) -> Result<Self> {
        let mut lines = text.split(['\n', '\r']).map(str::trim_ascii).filter(|l| !l.is_empty());
        // An empty file is valid JSON Lines, whereas CSV needs a header.
        let Some(first) = lines.clone().next() else {
            return Ok(if is_whole { Self::JsonLines } else { Self::Delimited });
        };
        if first.contains('\0') {
            return Err(misread!(
                "it starts with NUL bytes, so it is not text in this encoding; if it is UTF-16, \
                 give {}",
                LoadOption::Encoding.with("utf-16le")
            ));
        }
        // Rejected CSV starts with its header.
        if is_reject_note(first) {
            return Ok(Self::JsonLines);
        }
        // A comment says nothing about the format below it.
        let line = lines.find(|line| !line.starts_with(['#', '/', '`'])).unwrap_or_default();
        Ok(match line.strip_prefix('[').map(str::trim_ascii) {
            Some(rest) if rest.is_empty() || rest.starts_with(['{', ']']) => Self::JsonItems,
            None if line == "{" => Self::JsonItems,
            None if line.starts_with('{') => Self::JsonLines,
            _ => Self::Delimited,
        })
    }
}
