//! Folders named `key=value`, in which Hive and its kin keep a column that the files leave out.

use std::path::{Component, Path};

use arrow_array::RecordBatch;
use percent_encoding::percent_decode_str;
use quadrat_core::Result;

use crate::formats::csv::records::Separator;
use crate::{Cell, Names, Options, Place, Rows, Survey, Types};

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct Partition {
    /// The folder's name.
    pub name: String,
    pub key: String,
    value: Option<String>,
}

/// Those that the path of a file names.
pub fn partitions_of(file: &Path) -> Vec<Partition> {
    let mut folders = Vec::new();
    for component in file.parent().into_iter().flat_map(Path::components) {
        match component {
            Component::Normal(name) => folders.push(name),
            Component::ParentDir => _ = folders.pop(),
            _ => {}
        }
    }
    // What doesn't decode stays as it is written.
    let decoded = |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
    let partitions = folders.into_iter().filter_map(|name| {
        let name = name.to_str()?;
        let (key, value) = name.split_once('=').filter(|(key, _)| !key.is_empty())?;
        let value = (value != HIVE_NULL).then(|| decoded(value));
        Some(Partition { name: name.to_owned(), key: decoded(key), value })
    });
    partitions.collect()
}

/// The columns that a file gets from its folders. Their values are read as one row of text.
pub struct FolderColumns<'a> {
    partitions: Vec<&'a Partition>,
    survey: Survey<'a>,
}

impl<'a> FolderColumns<'a> {
    pub fn new(partitions: Vec<&'a Partition>, options: &'a Options) -> Result<Self> {
        let mut survey = Survey::of_json(options);
        read(&partitions, &mut survey)?;
        Ok(Self { partitions, survey })
    }

    pub fn types(&self) -> Result<Types> {
        self.survey.types()
    }

    /// Their one row, unless there are none.
    pub fn row(&self, types: &Types) -> Result<Option<RecordBatch>> {
        let mut row = None;
        let mut batcher = self.survey.batcher(types, |batch| {
            row = Some(batch);
            Ok(())
        })?;
        read(&self.partitions, &mut batcher)?;
        batcher.finish()?;
        Ok(row.filter(|row| row.num_columns() > 0))
    }

    /// A rejected row leaves its folder, so it takes the values along. These go before the header
    /// and before each row of CSV.
    pub fn as_cells(&self, separator: Separator) -> (String, String) {
        let cell = |text: &str| format!("\"{}\"{}", text.replace('"', "\"\""), separator.written());
        let cells =
            |it: &&Partition| (cell(&it.key), cell(it.value.as_deref().unwrap_or_default()));
        self.partitions.iter().map(cells).unzip()
    }

    /// The same, to go after the opening brace of a JSON object.
    pub fn as_members(&self) -> String {
        let string = |text: &str| serde_json::Value::from(text);
        let given = self.partitions.iter().filter_map(|it| Some((&it.key, it.value.as_ref()?)));
        given.map(|(key, value)| format!("{}:{},", string(key), string(value))).collect()
    }
}

fn read(partitions: &[&Partition], rows: &mut impl Rows) -> Result<()> {
    let mut names = Names::default();
    for Partition { key, value, .. } in partitions {
        let column = names.add(key)?;
        rows.column(key)?;
        match value.as_deref() {
            None => {}
            Some("") => rows.cell(column, Cell::String(""), Place::Folder)?,
            Some(value) => rows.cell(column, Cell::Bare(value), Place::Folder)?,
        }
    }
    rows.end_row()
}
