//! The file formats. The content tells which one a file has, since pipes have no name and names lie.

mod arrow;
mod columnar;
pub mod csv;
pub mod json;
mod parquet;

use quadrat_core::{LoadOption, Message, Result, invalid, misread};

use self::csv::dialect::CsvDialect;
use self::json::shape::JsonShape;
use crate::bytes::file::InputFile;
use crate::bytes::head;
use crate::bytes::lines::Lines;
use crate::columns::row_sink::{Reject, RowSink};
use crate::values::options::Options;

/// How much of a file's start tells its format.
pub const SAMPLE_BYTES: u64 = 64 << 10;

pub enum FileFormat {
    Text(TextFormat),
    /// The formats that have types of their own.
    Columnar(columnar::Open),
}

/// The formats whose values are text, so that a survey must find their types.
pub enum TextFormat {
    Csv(CsvDialect),
    Json(JsonShape),
}

impl FileFormat {
    pub fn of_file(file: &InputFile, options: &Options) -> Result<Self> {
        let shape = match file.is_json {
            Some(is_json) => is_json.then_some(JsonShape::Lines),
            None => {
                let sample = head(file.reader(&|_| {})?, SAMPLE_BYTES)?;
                if let Some(open) = columnar_format(&sample) {
                    return Ok(Self::Columnar(open));
                }
                JsonShape::of(&text_of(&sample, options)?)
            }
        };
        Ok(Self::Text(match shape {
            Some(shape) => TextFormat::Json(shape),
            None => {
                let lines = file.lines(options.text_encoding(), &|_| {})?;
                TextFormat::Csv(CsvDialect::find(lines, options)?)
            }
        }))
    }

    pub fn dialect(&self) -> Option<&CsvDialect> {
        if let Self::Text(TextFormat::Csv(dialect)) = self { Some(dialect) } else { None }
    }
}

impl TextFormat {
    /// Returns what the user should know about lines that are not plain rows.
    pub fn read(
        &self,
        lines: Lines<'_>,
        options: &Options,
        rows: &mut impl RowSink,
        reject: Reject<'_>,
    ) -> Result<Vec<Message>> {
        match self {
            Self::Csv(dialect) => csv::read(lines, dialect, options, rows, reject),
            Self::Json(shape) => json::read(lines, *shape, rows, reject).map(|()| Vec::new()),
        }
    }
}

/// To add a columnar format, write its file and tell it here by its start.
fn columnar_format(start: &[u8]) -> Option<columnar::Open> {
    // A CSV header may begin with the same letters, but then text follows them.
    let is_marked = |mark: &[u8]| start.starts_with(mark) && start.iter().take(512).any(is_binary);
    match start {
        _ if is_marked(b"PAR1") => Some(parquet::file),
        _ if is_marked(b"PARE") => {
            Some(|_, _, _| Err(invalid!("it is encrypted Parquet; decrypt it")))
        }
        _ if is_marked(b"FEA1") => Some(|_, _, _| {
            Err(invalid!("it is Feather in its first version; write it as version 2"))
        }),
        _ if start.starts_with(b"ARROW1\0") => Some(arrow::file),
        _ if arrow::is_stream(start) => Some(arrow::stream),
        _ => None,
    }
}

/// Whether the byte is a control character other than white space, or the escape of a colour.
fn is_binary(byte: &u8) -> bool {
    byte.is_ascii_control() && !byte.is_ascii_whitespace() && *byte != 0x1b
}

/// Decodes the start of a file, only to look at it. Refuses what is plainly not text.
pub fn text_of(sample: &[u8], options: &Options) -> Result<String> {
    let (text, _, is_malformed) = options.text_encoding().decode(sample);
    let first_line = text.trim_ascii_start().split(['\r', '\n']).next().unwrap_or_default();
    // Text in a wrong encoding is malformed too, but has hardly any control characters.
    let is_noise = is_malformed && text.bytes().filter(is_binary).count() * 20 > sample.len();
    let controls = first_line.bytes().filter(is_binary).count();
    let starts_as_text = !first_line.contains('\0') && controls * 3 <= first_line.len();
    match sample {
        _ if starts_as_text && !is_noise => Ok(text.into_owned()),
        [1..=0xff, 0, 1..=0xff, 0, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => Err(misread!(
            "it looks like UTF-16 without a byte-order mark; give {}",
            LoadOption::Encoding.with(if sample[0] == 0 { "utf-16be" } else { "utf-16le" })
        )),
        _ => Err(misread!(
            "it is not CSV, JSON, Parquet or Arrow, plain or under gzip or zstd; unpack an \
             archive, save a workbook or a database as CSV, or give the {} of text",
            LoadOption::Encoding
        )),
    }
}
