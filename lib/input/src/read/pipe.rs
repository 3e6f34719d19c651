//! Cuts flowing JSON Lines or CSV between its rows, into portions that are each read as a file.

use quadrat_core::{LoadOption, Result, invalid, misread};

use crate::bytes::file::InputFile;
use crate::bytes::lines::{Lines, MAX_LINE_BYTES, count_lines, line_ends};
use crate::formats::csv::dialect::CsvDialect;
use crate::formats::csv::records::Records;
use crate::formats::json::shape::JsonShape;
use crate::formats::{TextFormat, text_of};
use crate::values::options::{Options, Separator};

/// How long a header is waited for. With more, a misspelt actor would go unreported on a slow pipe.
const MAX_TITLE_LINES: u64 = 10;

/// Some rows of a pipe as they were written, below the header if they are CSV.
pub struct Portion {
    pub text: Vec<u8>,
    pub is_json: bool,
    /// How many lines of the pipe are left out before its rows.
    skipped_lines: u64,
}

impl Portion {
    pub fn to_file(&self) -> Result<InputFile> {
        let mut file = InputFile::of_standard_input(&self.text[..], &|_| {})?;
        (file.is_json, file.skipped_lines) = (Some(self.is_json), self.skipped_lines);
        Ok(file)
    }
}

#[derive(Default)]
pub struct Pipe {
    options: Options,
    /// Known once the first lines have come.
    format: Option<TextFormat>,
    /// With the lines above it.
    header: Vec<u8>,
    pending: Vec<u8>,
    /// Where the last whole row ends in `pending`.
    whole: usize,
    skipped_lines: u64,
}

impl Pipe {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// The size of the whole rows that wait.
    pub fn whole_bytes(&mut self) -> Result<usize> {
        if self.format.is_none() {
            self.format = self.find_format()?;
        }
        let lines = whole_lines(&self.pending[self.whole..]);
        let (bytes, is_broken) = match &self.format {
            None => (0, false),
            Some(TextFormat::Json(_)) => (lines.len(), false),
            Some(TextFormat::Csv(dialect)) => self.whole_records(lines, dialect.separator),
        };
        if self.pending.len() - self.whole - bytes > MAX_LINE_BYTES {
            return Err(invalid!(
                "a row is longer than the limit of {} MiB; end each with LF, and close every quote",
                MAX_LINE_BYTES >> 20
            ));
        }
        // Reading the portion will say what is wrong with a broken row.
        self.whole += if is_broken { lines.len() } else { bytes };
        Ok(self.whole)
    }

    /// The whole rows that [`Self::whole_bytes`] found, unless they are blank.
    pub fn take_whole(&mut self) -> Option<Portion> {
        self.take(self.whole)
    }

    /// Everything, even if it ends within a row.
    pub fn take_rest(&mut self) -> Option<Portion> {
        self.take(self.pending.len())
    }

    /// The number of the last line that was taken whole.
    pub fn lines_taken(&self) -> u64 {
        self.skipped_lines + count_lines(&self.header)
    }

    fn take(&mut self, bytes: usize) -> Option<Portion> {
        let rows = &self.pending[..bytes];
        let text = self.options.text_encoding().decode(rows).0;
        let is_json = match &self.format {
            Some(format) => matches!(format, TextFormat::Json(_)),
            None => JsonShape::of(&text).is_some(),
        };
        let portion = (!text.trim_ascii().is_empty()).then(|| Portion {
            text: [&self.header, rows].concat(),
            is_json,
            skipped_lines: self.skipped_lines,
        });
        self.skipped_lines += count_lines(rows);
        self.pending.drain(..bytes);
        self.whole = 0;
        portion
    }

    /// Gives none until enough has come to tell. For CSV, it also takes the header.
    fn find_format(&mut self) -> Result<Option<TextFormat>> {
        // Lines are cut before they are decoded, which UTF-16 doesn't allow.
        let has_nul = self.pending.iter().take(16).any(|byte| *byte == 0);
        let Some(text) = text_of(&self.pending, &self.options).ok().filter(|_| !has_nul) else {
            return Err(misread!(
                "{} reads JSON Lines or CSV, plain or under gzip or zstd; decompress this, or \
                 turn it into UTF-8, on its way in",
                LoadOption::Follow
            ));
        };
        let lines = &text[..whole_lines(text.as_bytes()).len()];
        let has_line = !lines.trim_ascii().is_empty();
        match JsonShape::of(&text) {
            // A lone bracket says nothing until its line has ended.
            Some(JsonShape::Items) if has_line || text.trim_ascii().len() > 1 => Err(misread!(
                "{} needs each JSON object on one line of its own, as `jq -c` writes them",
                LoadOption::Follow
            )),
            Some(JsonShape::Lines) if has_line => Ok(Some(TextFormat::Json(JsonShape::Lines))),
            None if has_line => Ok(self.take_header(lines)?.map(TextFormat::Csv)),
            _ => Ok(None),
        }
    }

    fn take_header(&mut self, lines: &str) -> Result<Option<CsvDialect>> {
        let dialect = CsvDialect::find(Lines::of_text(lines), &self.options)?;
        let may_be_title = self.options.actor.is_some() && !dialect.is_settled;
        if may_be_title && count_lines(&self.pending) < MAX_TITLE_LINES {
            return Ok(None);
        }
        let header_lines = dialect.header_line + count_lines(dialect.header.as_bytes());
        self.header = self.pending.drain(..bytes_of(&self.pending, header_lines)).collect();
        Ok(Some(dialect))
    }

    /// How many bytes of `lines` are whole records, and whether a broken one follows them.
    fn whole_records(&self, lines: &[u8], separator: Separator) -> (usize, bool) {
        let mut text = Lines::of_text(&self.options.text_encoding().decode(lines).0);
        let (mut records, mut whole) = (Records::new(&mut text, separator, &self.options), 0);
        loop {
            match records.next_record() {
                Ok(Some(_)) => whole = records.lines.number,
                Ok(None) => return (lines.len(), false),
                Err(_) => return (bytes_of(lines, whole), !records.ends_in_quotes),
            }
        }
    }
}

/// The text up to its last LF.
fn whole_lines(text: &[u8]) -> &[u8] {
    &text[..memchr::memrchr(b'\n', text).map_or(0, |end| end + 1)]
}

/// The size of the first `lines` of the text.
fn bytes_of(text: &[u8], lines: u64) -> usize {
    line_ends(text).take(lines as usize).last().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pipe_of_id() -> Pipe {
        Pipe::new(Options { actor: Some("id".into()), ..Options::default() })
    }

    /// Feeds a byte at a time, and takes a portion whenever there is one.
    fn portions(stream: &str) -> Vec<(u64, String)> {
        let (mut pipe, mut portions) = (Pipe::default(), Vec::new());
        for byte in stream.bytes() {
            pipe.push(&[byte]);
            pipe.whole_bytes().unwrap();
            portions.extend(pipe.take_whole());
        }
        portions.extend(pipe.take_rest());
        let shown =
            |portion: Portion| (portion.skipped_lines, String::from_utf8(portion.text).unwrap());
        portions.into_iter().map(shown).collect()
    }

    #[test]
    fn json_is_cut_at_line_ends() {
        let expected = [(0, "\n{\"a\":\"\\\"\"}\n"), (3, "{}\r\n"), (4, "{\"a\"")];
        assert_eq!(
            portions("\n{\"a\":\"\\\"\"}\n\n{}\r\n{\"a\""),
            expected.map(|(n, t)| (n, t.into()))
        );
    }

    #[test]
    fn csv_is_cut_outside_quotes_and_keeps_its_header() {
        let header = "\u{feff}\"id\";note\r\n";
        let rows =
            [(0, "1; \"a\n\"\"b\"\"\n\"\r\n"), (3, "2;5\" nail,\"x\n"), (4, "3;\"\"\n"), (5, "4;")];
        let stream = header.to_owned() + &rows.map(|(_, row)| row).concat();
        assert_eq!(
            portions(&stream),
            rows.map(|(skipped, row)| (skipped, header.to_owned() + row))
        );
    }

    #[test]
    fn each_portion_has_the_header_below_a_title() {
        let (mut pipe, top) = (pipe_of_id(), "sep=;\nReport\n\nid;v\n");
        for (bytes, row) in [(&*format!("{top}1;a\n"), "1;a\n"), ("2;b\n", "2;b\n")] {
            pipe.push(bytes.as_bytes());
            pipe.whole_bytes().unwrap();
            assert_eq!(pipe.take_whole().unwrap().text, [top, row].concat().as_bytes());
        }
    }

    #[test]
    fn a_title_that_comes_alone_is_no_header() {
        let (mut pipe, top) = (pipe_of_id(), ["sep=;\n", "Report\n", "id;v\n"]);
        for line in [&top[..], &["1;a\n"]].concat() {
            assert!(pipe.take_whole().is_none());
            pipe.push(line.as_bytes());
            pipe.whole_bytes().unwrap();
        }
        assert_eq!(pipe.take_whole().unwrap().text, (top.concat() + "1;a\n").as_bytes());
    }

    #[test]
    fn what_cannot_be_cut_is_refused() {
        let endless = [b"a,b\n1,\"", &vec![b'\n'; MAX_LINE_BYTES][..]].concat();
        for (stream, words) in [
            (&b"\xfd7zXZ\0"[..], "decompress"),
            (b"[{\"a\":1},\n", "jq -c"),
            (b"{\n", "jq -c"),
            (&endless, "16 MiB"),
        ] {
            let mut pipe = Pipe::default();
            pipe.push(stream);
            assert!(pipe.whole_bytes().unwrap_err().to_string().contains(words), "{words}");
        }
    }
}
