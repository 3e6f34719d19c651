//! Splitting batches among the shards, by the slot of each row's actor.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow_schema::{ArrowError, Field, Schema};
use arrow_select::take::take_arrays;
use bytes::Bytes;
use quadrat_core::placement::slots;
use quadrat_core::{Error, Result, invalid, ipc, same_name};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::internal::WriteBatch;
use quadrat_sketch::shard_of;
use quadrat_store::Columns;
use tokio::sync::mpsc;

/// Larger batches are halved before they are routed.
const MAX_ROUTED_BYTES: usize = 8 << 20;
/// Leaves room for the rest of a message to a shard.
const MAX_ROW_BYTES: usize = MAX_MESSAGE_BYTES - (1 << 20);

/// Some rows for one shard.
pub struct Routed {
    pub shard: usize,
    pub rows: u64,
    pub batch: WriteBatch,
}

/// It runs on a blocking thread, and waits whenever a shard is behind.
pub struct Router {
    pub columns: Columns,
    /// The positions of the table's columns that the load has brought so far. Every batch goes out
    /// with all of them, in this order: a shard starts a new file when the columns change, so inputs
    /// that differ only in their order or their gaps must not change them.
    pub sent_columns: BTreeSet<usize>,
    pub shards: usize,
    /// The tag of the load whose rows are being routed.
    pub load_tag: u64,
    pub sender: mpsc::Sender<Routed>,
}

impl Router {
    /// Takes a batch in Quadrat's types. One without rows still declares its columns.
    pub fn route(&mut self, batch: &RecordBatch) -> Result<()> {
        let positions = self.columns.admit(batch)?;
        self.sent_columns.extend(&positions);
        self.split_among_shards(batch, &positions)
    }

    fn split_among_shards(&self, batch: &RecordBatch, positions: &[usize]) -> Result<()> {
        let rows = batch.num_rows();
        let gap_bytes = rows * size_of::<i64>() * (self.sent_columns.len() - positions.len());
        if rows > 1 && ipc::unpacked_bytes(batch) + gap_bytes > MAX_ROUTED_BYTES {
            self.split_among_shards(&batch.slice(0, rows / 2), positions)?;
            return self.split_among_shards(&batch.slice(rows / 2, rows - rows / 2), positions);
        }
        let (schema, arrays) = self.with_sent_columns(batch, positions);
        let key = |name: &str| {
            let position =
                schema.fields().iter().position(|field| same_name(field.name(), name))?;
            Some(&*arrays[position])
        };
        let slots = slots(key(self.columns.actor()), self.columns.time().and_then(key), rows);
        let mut chosen = vec![Vec::new(); self.shards];
        for (row, slot) in slots.into_iter().enumerate() {
            chosen[shard_of(slot, self.shards as u32) as usize].push(row as u32);
        }
        for (shard, chosen) in chosen.into_iter().enumerate().filter(|(_, c)| !c.is_empty()) {
            let options = RecordBatchOptions::new().with_row_count(Some(chosen.len()));
            let arrays = if chosen.len() == rows {
                arrays.clone()
            } else {
                take_arrays(&arrays, &UInt32Array::from(chosen), None).map_err(fault)?
            };
            let batch = RecordBatch::try_new_with_options(schema.clone(), arrays, &options);
            self.send(shard, &batch.map_err(fault)?)?;
        }
        Ok(())
    }

    /// The batch with all the columns that are sent, under the table's names.
    fn with_sent_columns(
        &self,
        batch: &RecordBatch,
        positions: &[usize],
    ) -> (Arc<Schema>, Vec<ArrayRef>) {
        let given: HashMap<_, _> = positions.iter().zip(batch.columns()).collect();
        let column_at = |position: &usize| {
            let column = self.columns.column(*position);
            let array = match given.get(position) {
                Some(&array) if array.null_count() < array.len() => array.clone(),
                _ => new_null_array(&column.data_type.to_arrow(), batch.num_rows()),
            };
            (Field::new(&column.name, array.data_type().clone(), true), array)
        };
        let (fields, arrays): (Vec<_>, _) = self.sent_columns.iter().map(column_at).unzip();
        (Arc::new(Schema::new(fields)), arrays)
    }

    fn send(&self, shard: usize, batch: &RecordBatch) -> Result<()> {
        let arrow_ipc = Bytes::from(ipc::encode(batch)?);
        if arrow_ipc.len() > MAX_ROW_BYTES {
            return Err(invalid!(
                "a row takes more than {} MiB; shorten its text",
                MAX_ROW_BYTES >> 20
            ));
        }
        let rows = batch.num_rows() as u64;
        let routed =
            Routed { shard, rows, batch: WriteBatch { arrow_ipc, load_tag: self.load_tag } };
        let cancelled = |_| Error::Cancelled("the load was cancelled".into());
        self.sender.blocking_send(routed).map_err(cancelled)
    }
}

fn fault(error: ArrowError) -> Error {
    Error::Internal(format!("can't route a batch: {error}"))
}
