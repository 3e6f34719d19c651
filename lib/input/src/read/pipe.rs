//! Cuts flowing JSON Lines or CSV between its rows, into pieces that can each be read as a file.

use quadrat_core::{LoadOption, Result, invalid, misread};

use crate::formats::csv::dialect::Layout;
use crate::formats::csv::records::Separator;
use crate::{Lines, MAX_LINE_BYTES};

const BOM: &[u8] = "\u{feff}".as_bytes();
/// Enough to tell compressed data, or UTF-16, from text.
const SNIFFED_BYTES: usize = 16;
/// How long a header is waited for. With more, a misspelt actor would go unreported on a slow pipe.
const MAX_TITLE_LINES: u64 = 10;

/// Some rows, below the header if they are CSV.
pub struct Piece {
    pub text: Vec<u8>,
    pub is_json: bool,
    /// How many lines of the stream are left out before its rows.
    pub skipped_lines: u64,
}

#[derive(Default)]
pub struct Pipe {
    actor: Option<String>,
    /// Known once the first line has come.
    kind: Option<Kind>,
    /// With the lines above it.
    header: Vec<u8>,
    pending: Vec<u8>,
    /// Where the last whole row ends in `pending`, and how far the search for one has got.
    whole: usize,
    searched: usize,
    field: Field,
    skipped_lines: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    JsonLines,
    Delimited { separator: u8, header_line: u64 },
}

/// Where in a CSV field the search is. Only a quote at its start protects line ends.
#[derive(Clone, Copy, Default)]
enum Field {
    #[default]
    Start,
    Bare,
    Quoted,
    AfterQuote,
}

impl Pipe {
    pub fn new(actor: Option<String>) -> Self {
        Self { actor, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// The size of the whole rows that wait.
    pub fn whole_bytes(&mut self) -> Result<usize> {
        if self.kind.is_none() {
            self.kind = self.find_kind()?;
        }
        match self.kind {
            None => {}
            Some(Kind::JsonLines) => {
                let end = memchr::memrchr(b'\n', &self.pending[self.searched..]);
                self.whole = end.map_or(self.whole, |end| self.searched + end + 1);
                self.searched = self.pending.len();
            }
            Some(Kind::Delimited { separator, header_line }) => {
                self.search_delimited(separator, header_line);
            }
        }
        if self.pending.len() - self.whole > MAX_LINE_BYTES {
            return Err(invalid!(
                "a row is longer than the limit of {} MiB; end each with LF, and close every quote",
                MAX_LINE_BYTES >> 20
            ));
        }
        Ok(self.whole)
    }

    /// The whole rows that [`Self::whole_bytes`] found, unless they are blank.
    pub fn take_whole(&mut self) -> Option<Piece> {
        self.take(self.whole)
    }

    /// Everything, even if it ends within a row.
    pub fn take_rest(&mut self) -> Option<Piece> {
        self.take(self.pending.len())
    }

    /// The number of the last line that was taken whole.
    pub fn lines_taken(&self) -> u64 {
        self.skipped_lines + count_lines(&self.header)
    }

    fn take(&mut self, bytes: usize) -> Option<Piece> {
        let rows = &self.pending[..bytes];
        let piece = (!unpadded(rows).is_empty()).then(|| Piece {
            text: [&self.header, rows].concat(),
            is_json: self.kind.map_or(unpadded(rows).starts_with(b"{"), |k| k == Kind::JsonLines),
            skipped_lines: self.skipped_lines,
        });
        self.skipped_lines += count_lines(rows);
        self.pending.drain(..bytes);
        (self.whole, self.searched) = (0, self.searched.saturating_sub(bytes));
        piece
    }

    fn find_kind(&self) -> Result<Option<Kind>> {
        let text = unpadded(&self.pending);
        let end = memchr::memchr(b'\n', text);
        let line = &text[..end.unwrap_or(text.len())];
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        if line.iter().take(SNIFFED_BYTES).any(is_binary) {
            return Err(misread!(
                "{} reads JSON Lines or CSV, plain or under gzip or zstd; decompress this, \
                 or turn it into UTF-8, on its way in",
                LoadOption::Follow
            ));
        }
        let line = line.trim_ascii_end();
        let in_array = line.strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
        if matches!(in_array, Some([b'{', ..])) || end.is_some() && matches!(line, b"{" | b"[") {
            return Err(misread!(
                "{} needs each JSON object on one line of its own, as `jq -c` writes them",
                LoadOption::Follow
            ));
        }
        if end.is_none() {
            return Ok(None);
        } else if line.starts_with(b"{") {
            return Ok(Some(Kind::JsonLines));
        }
        let whole = memchr::memrchr(b'\n', &self.pending).unwrap_or_default();
        let sample = String::from_utf8_lossy(&self.pending[..=whole]);
        let Layout { separator, header_line, names_actor, .. } =
            Layout::find(Lines::new(sample.as_bytes()), self.actor.as_deref())?;
        if self.actor.is_some() && !names_actor && count_lines(&self.pending) < MAX_TITLE_LINES {
            return Ok(None);
        }
        let separator = if let Separator::Byte(byte) = separator { byte } else { b' ' };
        Ok(Some(Kind::Delimited { separator, header_line }))
    }

    fn search_delimited(&mut self, separator: u8, header_line: u64) {
        if self.header.is_empty() && self.searched == 0 && self.pending.starts_with(BOM) {
            self.searched = BOM.len();
        }
        while let Some(&byte) = self.pending.get(self.searched) {
            self.searched += 1;
            self.field = match (self.field, byte) {
                (Field::Quoted, b'"') => Field::AfterQuote,
                (Field::Quoted, _) | (Field::Start | Field::AfterQuote, b'"') => Field::Quoted,
                (_, b'\n') => {
                    self.end_row(header_line);
                    Field::Start
                }
                _ if byte == separator => Field::Start,
                (Field::Start, b' ' | b'\t') => Field::Start,
                _ => Field::Bare,
            };
        }
    }

    fn end_row(&mut self, header_line: u64) {
        if !self.header.is_empty() {
            self.whole = self.searched;
        } else if count_lines(&self.pending[..self.searched]) >= header_line {
            self.header = self.pending.drain(..std::mem::take(&mut self.searched)).collect();
        }
    }
}

fn unpadded(text: &[u8]) -> &[u8] {
    text.strip_prefix(BOM).unwrap_or(text).trim_ascii_start()
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds a byte at a time, and takes a piece whenever there is one.
    fn pieces(stream: &str) -> Vec<(u64, String)> {
        let (mut pipe, mut pieces) = (Pipe::default(), Vec::new());
        for byte in stream.bytes() {
            pipe.push(&[byte]);
            pipe.whole_bytes().unwrap();
            pieces.extend(pipe.take_whole());
        }
        pieces.extend(pipe.take_rest());
        let shown = |piece: Piece| (piece.skipped_lines, String::from_utf8(piece.text).unwrap());
        pieces.into_iter().map(shown).collect()
    }

    #[test]
    fn json_is_cut_at_line_ends() {
        let expected = [(0, "\n{\"a\":\"\\\"\"}\n"), (3, "{}\r\n"), (4, "{\"a\"")];
        assert_eq!(
            pieces("\n{\"a\":\"\\\"\"}\n\n{}\r\n{\"a\""),
            expected.map(|(n, t)| (n, t.into()))
        );
    }

    #[test]
    fn csv_is_cut_outside_quotes_and_keeps_its_header() {
        let header = "\u{feff}\"id\";note\r\n";
        let rows =
            [(0, "1; \"a\n\"\"b\"\"\n\"\r\n"), (3, "2;5\" nail,\"x\n"), (4, "3;\"\"\n"), (5, "4;")];
        let stream = header.to_owned() + &rows.map(|(_, row)| row).concat();
        assert_eq!(pieces(&stream), rows.map(|(skipped, row)| (skipped, header.to_owned() + row)));
    }

    #[test]
    fn each_piece_has_the_header_below_a_title() {
        let (mut pipe, top) = (Pipe::new(Some("id".into())), "sep=;\nReport\n\nid;v\n");
        for (bytes, row) in [(&*format!("{top}1;a\n"), "1;a\n"), ("2;b\n", "2;b\n")] {
            pipe.push(bytes.as_bytes());
            pipe.whole_bytes().unwrap();
            assert_eq!(pipe.take_whole().unwrap().text, [top, row].concat().as_bytes());
        }
    }

    #[test]
    fn a_title_that_comes_alone_is_no_header() {
        let (mut pipe, top) = (Pipe::new(Some("id".into())), ["sep=;\n", "Report\n", "id;v\n"]);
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
