//! Reads a stored Parquet file one column at a time.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, BooleanArray};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use quadrat_core::key::canonical;
use quadrat_core::{DataType, Error, Result, same_name};
use quadrat_sketch::Hashed;
use quadrat_store::LOAD_TAG_COLUMN;
use tokio_util::sync::CancellationToken;

const BATCH_ROWS: usize = 1 << 14;

pub struct StoredColumns {
    file: File,
    metadata: ArrowReaderMetadata,
    columns: Vec<(String, DataType)>,
    keep: Option<BooleanArray>,
    stopped: CancellationToken,
}

impl StoredColumns {
    pub fn open(file: File, stopped: CancellationToken) -> Result<Self> {
        let metadata = ArrowReaderMetadata::load(&file, Default::default()).map_err(unreadable)?;
        let fields = metadata.schema().fields().iter();
        let columns = fields
            .take_while(|field| field.name() != LOAD_TAG_COLUMN)
            .map(|field| match DataType::from_arrow(field.data_type()) {
                Some(data_type) => Ok((field.name().clone(), data_type)),
                None => Err(unreadable(format!("`{}` is {}", field.name(), field.data_type()))),
            })
            .collect::<Result<_>>()?;
        Ok(Self { file, metadata, columns, keep: None, stopped })
    }

    pub(super) fn columns(&self) -> &[(String, DataType)] {
        &self.columns
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(other, _)| same_name(other, name))
    }

    pub(super) fn rows(&self) -> usize {
        let stored = self.metadata.metadata().file_metadata().num_rows() as usize;
        self.keep.as_ref().map_or(stored, BooleanArray::true_count)
    }

    /// From now on, reads pass over the other rows.
    pub(super) fn keep_only(&mut self, rows: Vec<bool>) {
        self.keep = Some(rows.into());
    }

    pub(super) fn for_each_text(
        &self,
        position: usize,
        mut visit: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        self.for_each_array(position, |array| {
            array.as_string::<i32>().iter().for_each(|text| visit(text.map(str::as_bytes)));
        })
    }

    fn for_each_word(&self, position: usize, mut visit: impl FnMut(Option<i64>)) -> Result<()> {
        let bits = |number: f64| canonical(number).to_bits() as i64;
        self.for_each_array(position, |array| match self.columns[position].1 {
            DataType::Float => {
                array.as_primitive::<Float64Type>().iter().for_each(|x| visit(x.map(bits)));
            }
            DataType::Boolean => array.as_boolean().iter().for_each(|x| visit(x.map(i64::from))),
            DataType::Date => {
                array.as_primitive::<Date32Type>().iter().for_each(|x| visit(x.map(i64::from)));
            }
            DataType::Timestamp => {
                array.as_primitive::<TimestampMicrosecondType>().iter().for_each(&mut visit);
            }
            DataType::Integer | DataType::Text => {
                array.as_primitive::<Int64Type>().iter().for_each(&mut visit);
            }
        })
    }

    pub(super) fn for_each_hash(
        &self,
        position: usize,
        mut visit: impl FnMut(Option<Hashed>),
    ) -> Result<()> {
        match self.columns[position].1 {
            DataType::Text => self.for_each_text(position, |text| visit(text.map(Hashed::bytes))),
            other => self.for_each_word(position, |word| visit(word.map(|w| hash_word(w, other)))),
        }
    }

    fn for_each_array(&self, position: usize, mut visit: impl FnMut(&dyn Array)) -> Result<()> {
        let file = self.file.try_clone()?;
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [position]))
                .with_batch_size(BATCH_ROWS)
                .build();
        let mut first_row = 0;
        for batch in batches.map_err(unreadable)? {
            if self.stopped.is_cancelled() {
                return Err(Error::Unavailable("the server is stopping".into()));
            }
            let batch = batch.map_err(unreadable)?;
            let array = batch.column(0);
            match &self.keep {
                None => visit(array),
                Some(keep) => {
                    let keep = keep.slice(first_row, array.len());
                    visit(&arrow_select::filter::filter(array, &keep).map_err(unreadable)?);
                }
            }
            first_row += array.len();
        }
        Ok(())
    }
}

/// A whole column of anything but text.
pub(super) struct Words {
    pub data_type: DataType,
    /// 0 for NULL.
    pub words: Vec<i64>,
    pub nulls: Vec<bool>,
}

impl Words {
    pub fn read(file: &StoredColumns, position: usize) -> Result<Self> {
        let (mut words, mut nulls) =
            (Vec::with_capacity(file.rows()), Vec::with_capacity(file.rows()));
        file.for_each_word(position, |word| {
            words.push(word.unwrap_or(0));
            nulls.push(word.is_none());
        })?;
        Ok(Self { data_type: file.columns[position].1, words, nulls })
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<i64>> + Clone {
        self.words.iter().zip(&self.nulls).map(|(word, null)| (!null).then_some(*word))
    }
}

pub(super) fn hash_word(word: i64, data_type: DataType) -> Hashed {
    match data_type {
        DataType::Float => Hashed::float(f64::from_bits(word as u64)),
        _ => Hashed::integer(word),
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("its Parquet can't be read: {cause}"))
}
