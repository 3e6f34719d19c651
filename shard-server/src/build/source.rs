//! Where a build gets a file's columns, one at a time: from memory, or else from its Parquet.

use std::fs::File;

use arrow_array::BooleanArray;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use quadrat_core::{DataType, Error, Result, same_name};
use quadrat_service::resources::Reservation;
use quadrat_store::{LOAD_TAG_COLUMN, bytes_to_index};
use tokio_util::sync::CancellationToken;

use super::gathering::Gathering;
use super::in_hand::InHand;

const BATCH_ROWS: usize = 1 << 14;

pub struct ColumnSource {
    names: Vec<(String, DataType)>,
    rows: usize,
    in_hand: Vec<Option<(Gathering, Reservation)>>,
    /// `None` if every column is in hand.
    parquet: Option<(File, ArrowReaderMetadata)>,
    keep: Option<BooleanArray>,
    stopped: CancellationToken,
}

impl ColumnSource {
    pub fn new(
        parquet: Option<File>,
        in_hand: Option<InHand>,
        stopped: CancellationToken,
    ) -> Result<Self> {
        let with_metadata =
            |file| ArrowReaderMetadata::load(&file, Default::default()).map(|it| (file, it));
        let parquet = parquet.map(with_metadata).transpose().map_err(unreadable)?;
        let (names, rows, in_hand) = match (in_hand, &parquet) {
            (Some(InHand { names, rows, columns, .. }), _) => (names, rows, columns),
            (None, Some((_, metadata))) => {
                let rows = metadata.metadata().file_metadata().num_rows() as usize;
                (names_in(metadata)?, rows, Vec::new())
            }
            (None, None) => return Err(Error::Internal("a build was given no rows".into())),
        };
        Ok(Self { names, rows, in_hand, parquet, keep: None, stopped })
    }

    pub fn names(&self) -> &[(String, DataType)] {
        &self.names
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|(other, _)| same_name(other, name))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The memory that a build takes, beside the columns that are still in hand.
    pub fn bytes_to_index(&self) -> usize {
        let in_hand = |at: usize| Some(self.in_hand.get(at)?.as_ref()?.0.memory_bytes());
        let groups = self.parquet.iter().flat_map(|(_, it)| it.metadata().row_groups());
        let stored = |at| groups.clone().map(|it| it.column(at).uncompressed_size() as usize).sum();
        let columns = (0..self.names.len()).map(|at| in_hand(at).unwrap_or_else(|| stored(at)));
        bytes_to_index(self.rows, columns.max().unwrap_or(0))
    }

    /// From now on, every column is read from the Parquet, without the other rows.
    pub fn keep_only(&mut self, rows: Vec<bool>) {
        self.in_hand.clear();
        self.rows = self.keep.insert(rows.into()).true_count();
    }

    /// A column that is in hand can be taken only once.
    pub fn take(&mut self, position: usize) -> Result<Gathering> {
        self.check_running()?;
        if let Some((column, _)) = self.in_hand.get_mut(position).and_then(Option::take) {
            return Ok(column);
        }
        let taken_twice = || Error::Internal("a build took a column twice".into());
        let (file, metadata) = self.parquet.as_ref().ok_or_else(taken_twice)?;
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata.clone())
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [position]))
                .with_batch_size(BATCH_ROWS)
                .build();
        let (mut column, mut first_row) = (Gathering::new(self.names[position].1), 0);
        for batch in batches.map_err(unreadable)? {
            self.check_running()?;
            let batch = batch.map_err(unreadable)?;
            let array = batch.column(0);
            match &self.keep {
                None => column.push(array),
                Some(keep) => {
                    let keep = keep.slice(first_row, array.len());
                    column.push(&arrow_select::filter::filter(array, &keep).map_err(unreadable)?);
                }
            }
            first_row += array.len();
        }
        Ok(column)
    }

    fn check_running(&self) -> Result<()> {
        match self.stopped.is_cancelled() {
            true => Err(Error::Unavailable("the server is stopping".into())),
            false => Ok(()),
        }
    }
}

fn names_in(metadata: &ArrowReaderMetadata) -> Result<Vec<(String, DataType)>> {
    let fields = metadata.schema().fields().iter();
    fields
        .take_while(|field| field.name() != LOAD_TAG_COLUMN)
        .map(|field| match DataType::from_arrow(field.data_type()) {
            Some(data_type) => Ok((field.name().clone(), data_type)),
            None => Err(unreadable(format!("`{}` is {}", field.name(), field.data_type()))),
        })
        .collect()
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("its Parquet can't be read: {cause}"))
}
