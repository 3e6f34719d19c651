//! Folders named `key=value`, in which Hive and its kin keep a column that the files leave out.

use arrow_array::{RecordBatch, UInt8Array};
use itertools::Itertools;
use quadrat_core::{Error, Result};

use crate::bytes::file::InputFile;
use crate::bytes::folder::Partition;
use crate::columns::batch::batch_of;
use crate::columns::names::Names;
use crate::columns::row_sink::{RawCell, RowSink};
use crate::columns::survey::{ColumnTypes, Survey};
use crate::formats::csv::dialect::{CsvDialect, logged_fields};
use crate::values::options::{Options, Quotes};
use crate::values::syntax::RowPlace;

/// The columns that a file gets from its folders. Their values are read as one row of text.
pub struct FolderColumns<'a> {
    partitions: Vec<&'a Partition>,
    pub survey: Survey<'a>,
    may_quote: bool,
}

impl<'a> FolderColumns<'a> {
    pub fn new(partitions: Vec<&'a Partition>, options: &'a Options) -> Result<Self> {
        let mut survey = Survey::new(options, None);
        read(&partitions, &mut survey)?;
        Ok(Self { partitions, survey, may_quote: options.quotes != Some(Quotes::None) })
    }

    /// Their one row, unless there are none.
    pub fn row(&self, types: &ColumnTypes) -> Result<Option<RecordBatch>> {
        let mut row = None;
        let mut batcher = self.survey.batcher(types, |batch| {
            row = Some(batch);
            Ok(())
        })?;
        read(&self.partitions, &mut batcher)?;
        batcher.finish()?;
        Ok(row.filter(|row| row.num_columns() > 0))
    }

    /// Adds the values of their one `row` to each row of `batch`.
    pub fn append(batch: RecordBatch, row: &Option<RecordBatch>) -> Result<RecordBatch> {
        let Some(row) = row else { return Ok(batch) };
        let firsts = UInt8Array::from(vec![0; batch.num_rows()]);
        let repeated = arrow_select::take::take_record_batch(row, &firsts)
            .map_err(|error| Error::Internal(format!("can't repeat a row: {error}")))?;
        let columns = [&batch, &repeated].into_iter().flat_map(|part| {
            let names = part.schema_ref().fields().iter().map(|field| field.name().clone());
            names.zip(part.columns().iter().cloned())
        });
        batch_of(columns.collect(), batch.num_rows())
    }

    /// A rejected row leaves its folder, so it takes the values along. Gives the header, which is
    /// empty for JSON, and the row.
    pub fn added_to(&self, dialect: Option<&CsvDialect>, row: &str) -> (String, String) {
        let values = self.partitions.iter().map(|it| (&*it.key, it.value.as_deref()));
        if let Some(CsvDialect { separator, header, is_log, .. }) = dialect {
            let cell = |text: &str| match self.may_quote {
                true => format!("\"{}\"{}", text.replace('"', "\"\""), separator.written()),
                false => format!("{text}{}", separator.written()),
            };
            let cells = values.map(|(key, value)| (cell(key), cell(value.unwrap_or_default())));
            let (keys, values): (String, String) = cells.unzip();
            let header = match logged_fields(header).filter(|_| *is_log) {
                Some(names) => {
                    let keys = self.partitions.iter().map(|it| &it.key);
                    format!("#Fields: {}", keys.chain(&names).join(" "))
                }
                None => keys + header,
            };
            return (header, values + row);
        }
        let string = serde_json::Value::from;
        let member =
            |(key, value): (_, Option<_>)| Some(format!("{}:{},", string(key), string(value?)));
        let members = String::from_iter(values.filter_map(member));
        (
            String::new(),
            row.strip_prefix('{').map_or(row.into(), |rest| format!("{{{members}{rest}")),
        )
    }
}

impl InputFile {
    /// The names of the folders that give it columns, sorted and joined.
    pub fn folder_names(&self) -> String {
        self.partitions.iter().map(|it| &it.name).sorted().dedup().join("/")
    }

    /// Whether its folders give it the columns and values that those of `other` give.
    pub fn has_folders_of(&self, other: &Self) -> bool {
        self.partitions.iter().map(|it| &it.name).eq(other.partitions.iter().map(|it| &it.name))
    }
}

fn read(partitions: &[&Partition], rows: &mut impl RowSink) -> Result<()> {
    let (mut names, mut cells) = (Names::default(), Vec::new());
    for Partition { key, value, .. } in partitions {
        let column = names.add(key)?;
        rows.column(key)?;
        let cell = |text| RawCell { column, text, is_string: text.is_empty() };
        cells.extend(value.as_deref().map(cell));
    }
    // The value belongs to every row of the file, so setting rows aside would not help.
    rows.row(cells.into_iter(), RowPlace::Folder)?.map_or(Ok(()), Err)
}
