//! Reads users' files into batches, in bounded memory.
//!
//! A [`Source`] is a file's bytes, which can be read again and again. [`Input::survey`] finds its
//! format, columns and types; [`Input::read`] then converts it, to types that all files share.

mod delimited;
mod layout;
mod parquet;
mod records;
mod source;
#[cfg(test)]
mod tests;

use arrow_array::RecordBatch;
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use quadrat_core::Result;
use quadrat_core::input::{Options, Rows, Survey, Types, json};

use layout::Layout;
use source::Format;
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
    /// Absent for Parquet, which needs no survey.
    text: Option<(Text, Survey<'a>)>,
    notes: Vec<String>,
}

enum Text {
    JsonLines,
    Delimited(Layout),
}

impl Text {
    /// Returns what the user should know about the rows.
    fn read(
        &self,
        source: &Source,
        settings: &Settings,
        rows: &mut impl Rows,
    ) -> Result<Vec<String>> {
        let lines = source.lines(settings.encoding, &settings.progress)?;
        match self {
            Self::JsonLines => json::read(lines, rows).map(|()| Vec::new()),
            Self::Delimited(layout) => delimited::read(lines, layout, rows),
        }
    }
}

impl<'a> Input<'a> {
    pub fn survey(source: &'a Source, settings: &'a Settings) -> Result<Self> {
        let survey = || {
            let options = &settings.options;
            let (text, mut survey) = match source.format(settings.encoding)? {
                Format::Parquet => {
                    let types = parquet::types(source, options)?;
                    settings.progress.inc(source.bytes());
                    return Ok(Self { source, types, settings, text: None, notes: Vec::new() });
                }
                Format::JsonLines => (Text::JsonLines, Survey::of_json(options)),
                Format::Delimited => {
                    let lines = source.lines(settings.encoding, &ProgressBar::hidden())?;
                    let layout = Layout::find(lines, options.actor.as_deref())?;
                    (Text::Delimited(layout), Survey::of_delimited(options))
                }
            };
            let notes = text.read(source, settings, &mut survey)?;
            Ok(Self { source, types: survey.types()?, settings, text: Some((text, survey)), notes })
        };
        survey().map_err(|error| source.blame(error))
    }

    /// Whether the file lists its columns. In JSON, any key may be left out.
    pub fn has_header(&self) -> bool {
        !matches!(self.text, Some((Text::JsonLines, _)))
    }

    /// What the user may not expect of reading the file as `types`.
    pub fn notes(&self, types: &Types) -> Vec<String> {
        let of_columns = self.text.iter().flat_map(|(_, survey)| survey.notes(types));
        let notes = self.notes.iter().cloned().chain(of_columns);
        notes.map(|note| format!("{}: {note}", self.source.name())).collect()
    }

    /// Fails, after the last batch, if the file is no longer the one that was digested.
    pub fn read(&self, types: &Types, sink: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let read = || match &self.text {
            None => parquet::read(self.source, self.settings, types, sink),
            Some((text, survey)) => {
                let mut batcher = survey.batcher(types, sink)?;
                text.read(self.source, self.settings, &mut batcher)?;
                batcher.finish()
            }
        };
        read()
            .and_then(|()| self.source.check_unchanged())
            .map_err(|error| self.source.blame(error))
    }
}
