//! The options of `COPY ... TO STDOUT`, and rows in its three formats.

use quadrat_core::shown;
use quadrat_core::time::Zone;

use crate::tokens::Tokens;
use crate::{Datum, Field, Result, binary, refusal, text};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Text,
    Csv,
    Binary,
}

#[derive(Clone, Debug)]
pub struct CopyFormat {
    kind: Kind,
    has_header: bool,
    delimiter: char,
    pub(crate) null: String,
    quote: char,
    escape: char,
    quotes_all: bool,
}

impl CopyFormat {
    /// Reads what follows `STDOUT`, in the form with parentheses or in the older one without.
    pub(crate) fn read(tokens: &mut Tokens) -> Result<Self> {
        let (mut kind, mut has_header, mut quotes_all) = (Kind::Text, false, false);
        let (mut delimiter, mut null, mut quote, mut escape) = (None, None, None, None);
        tokens.skip("with");
        let is_listed = tokens.skip("(");
        while !if is_listed { tokens.skip(")") } else { tokens.is_over() } {
            let option = tokens.name()?;
            tokens.skip("as");
            let name = if option == "format" { tokens.value()? } else { option };
            match name.to_lowercase().as_str() {
                "text" => kind = Kind::Text,
                "csv" => kind = Kind::Csv,
                "binary" => kind = Kind::Binary,
                "header" => {
                    has_header = !["false", "off", "0"].iter().any(|it| tokens.skip(it));
                    _ = ["true", "on", "1"].iter().any(|it| tokens.skip(it));
                }
                "delimiter" => delimiter = Some(character(tokens)?),
                "quote" => quote = Some(character(tokens)?),
                "escape" => escape = Some(character(tokens)?),
                "null" => null = Some(tokens.value()?),
                "force_quote" if tokens.skip("*") => quotes_all = true,
                "force" if tokens.skip("quote *") => quotes_all = true,
                "encoding" if crate::known_settings::encoding(&tokens.value()?).is_ok() => {}
                _ => {
                    let name = shown(&name);
                    return Err(refusal!(NOT_SUPPORTED, "COPY with this {name} is not supported"));
                }
            }
            tokens.skip(",");
        }
        let is_csv = kind == Kind::Csv;
        let format = Self {
            kind,
            has_header,
            delimiter: delimiter.unwrap_or(if is_csv { ',' } else { '\t' }),
            null: null.unwrap_or(if is_csv { "" } else { "\\N" }.into()),
            quote: quote.unwrap_or('"'),
            escape: escape.or(quote).unwrap_or('"'),
            quotes_all,
        };
        let is_clear = match kind {
            Kind::Binary => !has_header && delimiter.is_none(),
            Kind::Csv => format.delimiter != format.quote,
            Kind::Text => !matches!(format.delimiter, 'a'..='z' | '0'..='9' | '\\' | '.'),
        };
        match is_clear && !format.null.contains([format.delimiter, '\n', '\r']) {
            true => Ok(format),
            false => Err(refusal!(BAD_SETTING, "these options of COPY can't go together")),
        }
    }

    pub fn is_binary(&self) -> bool {
        self.kind == Kind::Binary
    }

    /// What comes before the rows.
    pub fn head(&self, fields: &[Field], out: &mut Vec<u8>) {
        if self.is_binary() {
            out.extend(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
        } else if self.has_header {
            let names = Vec::from_iter(fields.iter().map(|field| field.name.as_str().into()));
            Self { quotes_all: false, ..self.clone() }.row(&names, fields, &Zone::utc(), out);
        }
    }

    pub fn tail(&self) -> &'static [u8] {
        if self.is_binary() { b"\xff\xff" } else { b"" }
    }

    pub fn row(&self, row: &[Datum], fields: &[Field], zone: &Zone, out: &mut Vec<u8>) {
        if self.is_binary() {
            out.extend((row.len() as i16).to_be_bytes());
            return row
                .iter()
                .zip(fields)
                .for_each(|(it, field)| binary::write(it, field.of.base, out));
        }
        let (mut line, mut cell) = (String::new(), String::new());
        for (position, datum) in row.iter().enumerate() {
            line.extend((position > 0).then_some(self.delimiter));
            cell.clear();
            text::write(datum, zone, &mut cell);
            match self.kind {
                _ if datum.is_null() => line += &self.null,
                Kind::Csv => self.add_quoted(&cell, &mut line),
                _ => self.add_escaped(&cell, &mut line),
            }
        }
        out.extend(line.as_bytes());
        out.push(b'\n');
    }

    fn add_quoted(&self, cell: &str, line: &mut String) {
        // `\.` alone on a line would end the data.
        let needs_quotes = self.quotes_all
            || [self.null.as_str(), "\\."].contains(&cell)
            || cell.contains([self.delimiter, self.quote, '\n', '\r']);
        line.extend(needs_quotes.then_some(self.quote));
        for character in cell.chars() {
            let is_special = needs_quotes && [self.quote, self.escape].contains(&character);
            line.extend(is_special.then_some(self.escape).into_iter().chain([character]));
        }
        line.extend(needs_quotes.then_some(self.quote));
    }

    fn add_escaped(&self, cell: &str, line: &mut String) {
        for character in cell.chars() {
            match character {
                '\x08'..='\r' => line.extend(['\\', b"btnvfr"[character as usize - 8].into()]),
                _ if character == '\\' || character == self.delimiter => {
                    line.extend(['\\', character])
                }
                _ => line.push(character),
            }
        }
    }
}

fn character(tokens: &mut Tokens) -> Result<char> {
    match tokens.value()?.as_bytes() {
        [only] if !b"\r\n".contains(only) => Ok(char::from(*only)),
        _ => Err(refusal!(BAD_SETTING, "COPY takes one ASCII character here, and no line's end")),
    }
}
