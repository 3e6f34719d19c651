//! Reads one file in two passes, in bounded memory.
//!
//! [`SurveyedFile::new`] finds its format, columns and types. [`SurveyedFile::read`] then converts
//! it, to types that all the files of the load share.

use arrow_array::RecordBatch;
use quadrat_core::{Error, Message, Result, message, shown};

use super::part::{EarlierRows, LaterRows, count_rows};
use super::partition::FolderColumns;
use super::rejects::Rejects;
use crate::bytes::file::{InputFile, OnRead};
use crate::columns::arrow::Converter;
use crate::columns::survey::{ColumnTypes, Survey};
use crate::formats::{FileFormat, TextFormat};
use crate::values::options::Options;

pub struct SurveyedFile<'a> {
    pub file: &'a InputFile,
    /// What this file asks for on its own.
    pub types: ColumnTypes,
    /// It has not even a header, whatever columns its folders give it.
    pub is_empty: bool,
    pub(super) format: FileFormat,
    options: &'a Options,
    /// A columnar format has types of its own, and uses this only for notes.
    survey: Survey<'a>,
    folders: FolderColumns<'a>,
    notes: Vec<Message>,
}

impl<'a> SurveyedFile<'a> {
    pub(super) fn new(file: &'a InputFile, options: &'a Options, on_read: OnRead) -> Result<Self> {
        let format = FileFormat::of_file(file, options)?;
        let mut survey = Survey::new(options, format.dialect().map(|dialect| dialect.separator));
        let (mut notes, mut types) = match &format {
            FileFormat::Text(text) => {
                // The second pass meets the same bad rows, and keeps them.
                let skip = &mut |cause, _: &str| options.has_rejects.then_some(()).ok_or(cause);
                let lines = file.lines(options.text_encoding(), on_read)?;
                (text.read(lines, options, &mut survey, skip)?, survey.types()?)
            }
            FileFormat::Columnar(open) => {
                // The first rows settle the types, but for an actor of floats or the like.
                let (alone, mut batches) = (ColumnTypes::default(), open(file, options, &|_| {})?);
                let mut converter = Converter::new(options, &alone);
                if let Some(first) = batches.next_batch()? {
                    converter.convert(&first, &mut |_, _| Ok(()))?;
                }
                while converter.is_open()
                    && let Some(batch) = batches.next_batch()?
                {
                    converter.look_further(&batch)?;
                }
                on_read(file.bytes);
                let (types, notes) = (converter.types(), converter.notes());
                survey = converter.into_samples();
                (notes, types)
            }
        };

        let partitions = file.partitions.iter();
        let (shadowed, added): (Vec<_>, _) = partitions.partition(|it| types.contains(&it.key));
        notes.extend(shadowed.iter().map(|it| {
            message!("column {} is read from the file, not its folder's name", shown(&it.key))
        }));
        let (folders, is_empty) = (FolderColumns::new(added, options)?, types.is_empty());
        types.merge(&folders.survey.types()?);
        Ok(Self { file, types, is_empty, format, options, survey, folders, notes })
    }

    /// Whether the file lists its columns. In JSON, any key may be left out.
    pub(super) fn has_header(&self) -> bool {
        !matches!(self.format, FileFormat::Text(TextFormat::Json(_)))
    }

    /// What the user may not expect of reading the file as `types`.
    pub(super) fn notes(&self, types: &ColumnTypes) -> Vec<Message> {
        [self.notes.clone(), self.survey.notes(types), self.folders.survey.notes(types)].concat()
    }

    /// How many rows are before the part that is to be loaded.
    fn earlier_rows(&self) -> Result<u64> {
        match (&self.format, self.file.part.start) {
            (FileFormat::Text(text), start @ 1..) => {
                count_rows(&self.file.up_to(start), text, self.options)
            }
            _ => Ok(0),
        }
    }

    /// Fails, after the last batch, if the file is no longer the one that was digested.
    pub fn read(
        &self,
        types: &ColumnTypes,
        rejects: &mut Rejects,
        on_read: OnRead,
        mut sink: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let Self { file, options, .. } = *self;
        let earlier = EarlierRows(self.earlier_rows().map_err(|error| file.blame(error))?.into());
        let reject = &mut |cause: Error, row: &str| {
            if earlier.pass() {
                return Ok(());
            } else if !options.has_rejects || rejects.are_fatal {
                return Err(cause);
            }
            let (header, row) = self.folders.added_to(self.format.dialect(), row);
            rejects.add(&header, cause.context(&file.name), &row)
        };
        let read = self.folders.row(types).and_then(|constants| {
            let mut sink = |batch| sink(FolderColumns::append(batch, &constants)?);
            match &self.format {
                FileFormat::Text(text) => {
                    let mut rows = LaterRows(&earlier, self.survey.batcher(types, sink)?);
                    let lines = file.lines(options.text_encoding(), on_read)?;
                    text.read(lines, options, &mut rows, reject)?;
                    rows.1.finish()
                }
                FileFormat::Columnar(open) => {
                    let mut converter = Converter::new(options, types);
                    let mut batches = open(file, options, on_read)?;
                    while let Some(batch) = batches.next_batch()? {
                        sink(converter.convert(&batch, reject)?)?;
                    }
                    Ok(())
                }
            }
        });
        read.and_then(|()| file.check_unchanged()).map_err(|error| file.blame(error))
    }
}
