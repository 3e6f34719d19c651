//! Reads users' files into batches, in bounded memory.
//!
//! A [`Source`] is a file's bytes, which can be read again and again. [`Input::survey`] finds its
//! format, columns and types; [`Input::read`] then converts it, to types that all files share.

pub(crate) mod partition;
pub(crate) mod pipe;
mod rejects;
#[cfg(test)]
mod tests;

use crate::formats::columnar::Batches;
use arrow_array::RecordBatch;
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use quadrat_core::{Error, Message, Result, message, shown};

pub use crate::bytes::compression::unpacked;
pub use crate::bytes::file::Source;
pub use crate::bytes::folder::files_in;
use crate::formats::csv::dialect::Layout;
use crate::formats::csv::records::Separator;
use crate::formats::detect::Format;
use crate::formats::{arrow, csv as delimited, json, parquet};
use crate::{Judge, Options, Rows, Sieve, Survey, Types, with_constants};
use partition::FolderColumns;
pub use pipe::{Piece, Pipe};
pub use rejects::{RejectFiles, Rejects};

/// What applies to every file of a load.
pub struct Settings {
    pub options: Options,
    pub encoding: Option<&'static Encoding>,
    /// `--folder-columns`.
    pub reads_folders: bool,
    /// Advances by a file's size for each pass over it.
    pub progress: ProgressBar,
}

/// A file whose columns are known.
pub struct Input<'a> {
    pub source: &'a Source,
    /// What this file asks for on its own.
    pub types: Types,
    /// It has not even a header, whatever columns its folders give it.
    pub is_empty: bool,
    settings: &'a Settings,
    body: Body<'a>,
    folders: FolderColumns<'a>,
    notes: Vec<String>,
}

enum Body<'a> {
    Text(Text, Survey<'a>),
    /// Has types of its own, and so needs no survey.
    Columnar(Format),
}

enum Text {
    JsonLines,
    JsonItems,
    Delimited(Layout),
}

impl Text {
    /// Returns what the user should know about the rows.
    fn read(
        &self,
        source: &Source,
        settings: &Settings,
        rows: &mut impl Judge,
        reject: impl FnMut(Error, &str) -> Result<()>,
    ) -> Result<Vec<String>> {
        match settings.options.has_rejects {
            true => self.read_into(source, settings, &mut Sieve::new(rows, reject)),
            false => self.read_into(source, settings, rows),
        }
    }

    fn read_into(
        &self,
        source: &Source,
        settings: &Settings,
        rows: &mut impl Rows,
    ) -> Result<Vec<String>> {
        let lines = source.lines(settings.encoding, &settings.progress)?;
        match self {
            Self::JsonLines => json::read(lines, rows).map(|()| Vec::new()),
            Self::JsonItems => json::read_items(lines, rows).map(|()| Vec::new()),
            Self::Delimited(layout) => delimited::read(lines, layout, &settings.options, rows),
        }
    }
}

fn batches(format: Format, source: &Source, options: &Options, is_whole: bool) -> Result<Batches> {
    match format {
        Format::ArrowFile => arrow::file_batches(source),
        Format::ArrowStream => arrow::stream_batches(source),
        _ => parquet::batches(source, options, is_whole),
    }
}

impl<'a> Body<'a> {
    /// Also gives the types, and notes on the rows.
    fn survey(source: &Source, settings: &'a Settings) -> Result<(Self, Types, Vec<String>)> {
        let options = &settings.options;
        let (text, mut survey) = match Format::of(source, settings.encoding)? {
            Format::JsonLines => (Text::JsonLines, Survey::of_json(options)),
            Format::JsonItems => (Text::JsonItems, Survey::of_json(options)),
            Format::Delimited => {
                let lines = source.lines(settings.encoding, &ProgressBar::hidden())?;
                let layout = Layout::find(lines, options.actor.as_deref())?;
                (Text::Delimited(layout), Survey::of_delimited(options))
            }
            format @ (Format::Parquet | Format::ArrowFile | Format::ArrowStream) => {
                let types = batches(format, source, options, false)?.types(options)?;
                settings.progress.inc(source.bytes());
                return Ok((Self::Columnar(format), types, Vec::new()));
            }
        };
        // The second pass meets the same bad rows, and keeps them.
        let notes = text.read(source, settings, &mut survey, |_, _| Ok(()))?;
        let types = survey.types()?;
        Ok((Self::Text(text, survey), types, notes))
    }

    fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Text(Text::Delimited(layout), _) => Some(layout),
            _ => None,
        }
    }
}

impl<'a> Input<'a> {
    pub fn survey(source: &'a Source, settings: &'a Settings) -> Result<Self> {
        let survey = || {
            let (body, mut types, mut notes) = Body::survey(source, settings)?;
            let partitions = source.partitions.iter().filter(|_| settings.reads_folders);
            let (shadowed, added): (Vec<_>, _) = partitions.partition(|it| types.contains(&it.key));
            notes.extend(shadowed.iter().map(|it| {
                format!("column {} is read from the file, not its folder's name", shown(&it.key))
            }));
            let folders = FolderColumns::new(added, &settings.options)?;
            let is_empty = types.names().next().is_none();
            types.merge(&folders.types()?);
            Ok(Self { source, types, is_empty, settings, body, folders, notes })
        };
        survey().map_err(|error| source.blame(error))
    }

    /// Whether the file lists its columns. In JSON, any key may be left out.
    pub fn has_header(&self) -> bool {
        !matches!(self.body, Body::Text(Text::JsonLines | Text::JsonItems, _))
    }

    /// What the user may not expect of reading the file as `types`.
    pub fn notes(&self, types: &Types) -> Vec<Message> {
        let mut notes = Vec::from_iter(self.notes.iter().map(|note| message!("{}", note)));
        if let Body::Text(_, survey) = &self.body {
            notes.extend(survey.notes(types));
            if self.body.layout().is_some_and(|layout| layout.is_doubtful) {
                let names = Vec::from_iter(self.types.names().map(shown)).join(", ");
                notes.push(message!(
                    "its single spaces could be within values or between them; the columns are \
                     read as {}. If that is wrong, save it with tabs or commas",
                    names
                ));
            }
            // Spreadsheets separate by semicolons where the comma marks decimals.
            if self.body.layout().is_some_and(|layout| layout.separator == Separator::Byte(b';')) {
                notes.extend(survey.notes_on_points(types));
            }
        }
        notes
    }

    /// Fails, after the last batch, if the file is no longer the one that was digested.
    pub fn read(
        &self,
        types: &Types,
        rejects: &mut Rejects,
        mut sink: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let Self { source, settings, .. } = *self;
        let Settings { options, progress, .. } = settings;
        let (mut header, mut values) = (String::new(), self.folders.as_members());
        if let Some(layout) = self.body.layout() {
            (header, values) = self.folders.as_cells(layout.separator);
            header += &layout.header;
        }
        let reject = |cause: Error, row: &str| {
            let row = match row.strip_prefix('{') {
                _ if !header.is_empty() => format!("{values}{row}"),
                Some(members) => format!("{{{values}{members}"),
                None => row.to_owned(),
            };
            rejects.add(&header, cause.context(source.name()), &row)
        };
        let read = || {
            let constants = self.folders.row(types)?;
            let mut sink = |batch| match &constants {
                Some(constants) => sink(with_constants(&batch, constants)?),
                None => sink(batch),
            };
            match &self.body {
                Body::Text(text, survey) => {
                    let mut batcher = survey.batcher(types, sink)?;
                    text.read(source, settings, &mut batcher, reject)?;
                    batcher.finish()
                }
                Body::Columnar(format) => {
                    let start = progress.position();
                    let batches = batches(*format, source, options, true)?;
                    batches.read(options, types, reject, |batch, share_read| {
                        progress.set_position(start + (share_read * source.bytes() as f64) as u64);
                        sink(batch)
                    })
                }
            }
        };
        read().and_then(|()| source.check_unchanged()).map_err(|error| source.blame(error))
    }
}
