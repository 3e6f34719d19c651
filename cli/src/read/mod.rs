//! Reads users' files into batches, in bounded memory.
//!
//! A [`Source`] is a file's bytes, which can be read again and again. [`Input::survey`] finds its
//! format, columns and types; [`Input::read`] then converts it, to types that all files share.

mod arrow;
mod columnar;
mod delimited;
mod folder;
mod format;
mod layout;
mod parquet;
mod pipe;
mod records;
mod rejects;
mod source;
#[cfg(test)]
mod tests;

use arrow_array::RecordBatch;
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use quadrat_core::input::{Judge, Options, Rows, Sieve, Survey, Types, json};
use quadrat_core::{Error, Result};

use columnar::Batches;
pub use folder::files_in;
use format::Format;
use layout::Layout;
pub use pipe::{Piece, Pipe};
pub use rejects::{RejectFiles, Rejects};
pub use source::Source;

/// What applies to every file of a load.
pub struct Settings {
    pub options: Options,
    pub encoding: Option<&'static Encoding>,
    /// Advances by a file's size for each pass over it.
    pub progress: ProgressBar,
}

/// A file whose columns are known.
pub struct Input<'a> {
    pub source: &'a Source,
    /// What this file asks for on its own.
    pub types: Types,
    settings: &'a Settings,
    body: Body<'a>,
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
            Self::Delimited(layout) => delimited::read(lines, layout, rows),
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

impl<'a> Input<'a> {
    pub fn survey(source: &'a Source, settings: &'a Settings) -> Result<Self> {
        let survey = || {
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
                    let body = Body::Columnar(format);
                    return Ok(Self { source, types, settings, body, notes: Vec::new() });
                }
            };
            // The second pass meets the same bad rows, and keeps them.
            let notes = text.read(source, settings, &mut survey, |_, _| Ok(()))?;
            let types = survey.types()?;
            Ok(Self { source, types, settings, body: Body::Text(text, survey), notes })
        };
        survey().map_err(|error| source.blame(error))
    }

    /// Whether the file lists its columns. In JSON, any key may be left out.
    pub fn has_header(&self) -> bool {
        !matches!(self.body, Body::Text(Text::JsonLines | Text::JsonItems, _))
    }

    /// What the user may not expect of reading the file as `types`.
    pub fn notes(&self, types: &Types) -> Vec<String> {
        let mut notes = self.notes.clone();
        if let Body::Text(_, survey) = &self.body {
            notes.extend(survey.notes(types));
        }
        notes.iter().map(|note| format!("{}: {note}", self.source.name())).collect()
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
        let header = match &self.body {
            Body::Text(Text::Delimited(layout), _) => &layout.header,
            _ => "",
        };
        let reject =
            |cause: Error, row: &str| rejects.add(header, &cause.context(source.name()), row);
        let read = || match &self.body {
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
        };
        read().and_then(|()| source.check_unchanged()).map_err(|error| source.blame(error))
    }
}
