//! A delimited file's header, and how the rows below it must agree with it.

use quadrat_core::{Error, LoadOption, Result, invalid, misread, same_name, shown};

use super::records::CsvRecord;
use crate::columns::names::{Names, is_like_name};
use crate::columns::row_sink::RowSink;
use crate::values::options::{Options, Separator};

pub struct Header {
    /// As written, up to the last that isn't empty.
    names: Vec<String>,
    /// With the empty fields that a trailing separator adds.
    width: usize,
    separator: Separator,
    /// Which bytes may begin a name, so that most rows are told from a header at a glance.
    initials: [bool; 256],
    /// The actor's position, once the columns are announced.
    pub actor: Option<usize>,
}

impl Header {
    pub fn new(mut names: Vec<String>, separator: Separator) -> Self {
        let width = names.len();
        let mut initials = [false; 256];
        for name in &names {
            initials[initial(&name.to_lowercase())] = true;
            initials[initial(&name.to_uppercase())] = true;
        }
        while names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        Self { names, width, separator, initials, actor: None }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Announces the columns. Returns notes on those that take another spelling.
    pub fn announce(&mut self, options: &Options, rows: &mut impl RowSink) -> Result<Vec<String>> {
        // pandas and R leave the name of their index empty.
        let named = |(position, name): (usize, &String)| match name.trim() {
            "" => format!("column_{}", position + 1),
            name => name.to_owned(),
        };
        let mut names = Vec::from_iter(self.names.iter().enumerate().map(named));
        let mut notes = Vec::new();
        for wanted in options.actor.iter().chain(&options.time) {
            let mut alike = names.iter_mut().filter(|name| is_like_name(name, wanted));
            if let (Some(only), None) = (alike.next(), alike.next())
                && !same_name(only, wanted)
            {
                notes.push(format!("column {} is read as {}", shown(only), shown(wanted)));
                only.clone_from(wanted);
            }
        }
        let is_actor = |name: &String| options.actor.as_ref().is_some_and(|it| same_name(it, name));
        self.actor = names.iter().position(is_actor);
        let mut taken = Names::default();
        for name in &names {
            taken.add(name)?;
            rows.column(name)?;
        }
        Ok(notes)
    }

    /// Says why a row is wider or narrower than the header, if it is.
    ///
    /// Empty fields past the last name are trailing separators. Where the header has none, they
    /// could as well come of a stray separator that has shifted the row.
    #[inline]
    pub fn ragged(&self, record: &CsvRecord<'_>) -> Option<Error> {
        let (line, found, named) = (record.line, record.width(), self.names.len());
        if found == named || found == self.width && record.fields().skip(named).all(str::is_empty) {
            return None;
        }
        let count = format!(
            "line {line}: the header names {named} columns, separated by {}, but this row has {found}",
            self.separator.described()
        );
        let escapes = ["\\\"".to_owned(), format!("\\{}", self.separator.written())];
        Some(match self.names.get(found) {
            _ if escapes.iter().any(|escape| record.written.contains(escape)) => misread!(
                "{}; if its backslashes protect what follows them, give {}",
                count,
                LoadOption::Quotes.with("backslash")
            ),
            Some(_) if self.has_a_row_on_each_line(record) => misread!(
                "{}; if quotes enclose nothing in this file, give {}",
                count,
                LoadOption::Quotes.with("none")
            ),
            Some(missing) => {
                invalid!("{count}; it ends before column {}; complete or remove it", shown(missing))
            }
            None => invalid!(
                "{count}; put quotes around a value with the separator in it, or name every column"
            ),
        })
    }

    /// Whether each line of the record would be a row, if its quotes were mere text.
    pub fn has_a_row_on_each_line(&self, record: &CsvRecord<'_>) -> bool {
        let Separator::Byte(separator) = self.separator else { return false };
        let lines = record.written.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
        let mut rows = lines.map(|line| Vec::from_iter(line.split(char::from(separator))));
        let Some(first) = rows.next().filter(|first| first.len() == self.width) else {
            return false;
        };
        let quoted = first.iter().position(|cell| cell.trim_start().starts_with('"'));
        // Prose has commas and semicolons too, but a space follows them, and it has other words
        // where the rows have numbers.
        let is_alike = |(column, (cell, above)): (usize, (&&str, &&str))| {
            let [is_spaced, is_number] = [u8::is_ascii_whitespace, u8::is_ascii_digit]
                .map(|is| [cell, above].map(|text| text.as_bytes().first().is_some_and(is)));
            let may_differ = Some(column) == quoted || cell.is_empty() || above.is_empty();
            let are_words = ![cell, above].iter().any(|text| text.contains(' '));
            !b",;".contains(&separator)
                || is_spaced != [true, false]
                    && (may_differ || are_words || is_number[0] == is_number[1])
        };
        // The lines of a stack trace start with a tab, and so have no actor.
        let has_actor = |row: &[&str]| self.actor.is_none_or(|at| !row[at].is_empty());
        self.width > 1
            && rows.all(|row| {
                row.len() == self.width
                    && has_actor(&row)
                    && row.iter().zip(&first).enumerate().all(is_alike)
            })
    }

    /// Files that are joined end to end repeat the header. A repeat in another order is an error.
    #[inline]
    pub fn is_repeated_by(&self, record: &CsvRecord<'_>) -> Result<bool> {
        if self.names.len() < 2 || !record.fields().all(|field| self.initials[initial(field)]) {
            return Ok(false);
        }
        let fields = record.fields();
        // Values may well look like names such as `a` or `0`.
        let letters = |name: &String| name.chars().filter(|c| c.is_alphabetic()).count();
        match self.names.iter().map(letters).max() {
            None | Some(0) => return Ok(false),
            Some(1) => return Ok(fields.zip(&self.names).all(|(field, name)| field == name)),
            Some(_) => {}
        }
        if fields.clone().zip(&self.names).all(|(field, name)| is_like_name(field, name)) {
            return Ok(true);
        }
        if self.names.iter().all(|name| fields.clone().any(|field| is_like_name(field, name))) {
            return Err(invalid!(
                "line {} repeats the header with its columns in another order; put the rows from \
                 there on in a file of their own",
                record.line
            ));
        }
        Ok(false)
    }
}

#[inline]
fn initial(text: &str) -> usize {
    text.bytes().next().map_or(0, usize::from)
}
