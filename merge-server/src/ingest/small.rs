//! A small load: one source that came quickly and fits in memory. The manual calls it a batch.
//! Small loads [share](super::share) their files and commits.

use std::slice::from_ref;

use arrow_array::RecordBatch;
use quadrat_core::{Error, Message, Result, ipc};
use quadrat_input::{Options, RejectedRow};
use quadrat_service::resources::Portion;
use quadrat_store::{Columns, Load, Loaded, Table};

use super::remarks::Remarks;
use super::source::{KeptSource, blame, guided_by, numbers_of};
use super::{LoadReceipt, LoadSettings};

/// NULLs and dictionaries can make rows far larger than they were sent.
const MAX_UNPACKED_BYTES: usize = 4 << 20;
/// About what one takes, with its cause.
const REJECTED_ROW_BYTES: usize = 1 << 10;

pub struct SmallLoad {
    pub settings: LoadSettings,
    pub source: KeptSource,
    pub rows: Vec<RecordBatch>,
    /// What its data and its rows hold.
    pub memory: Portion,
    notes: Vec<Message>,
    rejected: Vec<RejectedRow>,
    /// The options that `rows` were read with, which include the table's columns at the time.
    read_with: Options,
}

impl SmallLoad {
    pub fn new(settings: LoadSettings, mut source: KeptSource, memory: Portion) -> Box<Self> {
        source.end();
        source.entry.set_batch(settings.is_batch || source.entry.files.is_empty());
        let (rows, notes, rejected, read_with) = Default::default();
        Box::new(Self { settings, source, rows, memory, notes, rejected, read_with })
    }

    /// The receipt, if the table holds this load already. Holding its rows otherwise is an error.
    pub fn find_in(&self, table: Option<&Table>, columns: &Columns) -> Result<Option<LoadReceipt>> {
        let Load { id, digest, tag, .. } = &self.source.entry;
        match table {
            Some(table) if table.holds(id, digest)? => {
                // The rows are this load's own if a commit that seemed to fail has landed.
                let is_new = table.loads.get(id).is_some_and(|held| held.tag == *tag);
                let rejected =
                    self.source.rejected_before(table, columns, &self.settings.reading)?;
                Ok(Some(LoadReceipt {
                    rejected,
                    ..self.receipt(Loaded { version: table.version, is_new })
                }))
            }
            Some(table) => table.check_not_overtaken(from_ref(&self.source.entry)).map(|()| None),
            None => Ok(None),
        }
    }

    pub fn receipt(&self, loaded: Loaded) -> LoadReceipt {
        let Load { id, rows, .. } = &self.source.entry;
        let receipt = LoadReceipt::new(loaded, *rows, vec![id.clone()], Vec::new());
        let receipt = LoadReceipt { rejected: self.rejected.clone(), ..receipt };
        receipt.with_notes(self.notes.clone(), |_| self.source.is_anonymous)
    }

    /// Reads the rows for the first time. False if they prove too large for a small load, or find no room.
    pub fn read_if_small(&mut self, columns: Columns) -> Result<bool> {
        let mut bytes = 0;
        let outcome = self.read(columns, |rows| {
            bytes += ipc::unpacked_bytes(rows);
            bytes <= MAX_UNPACKED_BYTES
        });
        if bytes > MAX_UNPACKED_BYTES {
            self.source.entry.set_batch(self.settings.is_batch);
            return Ok(false);
        }
        outcome?;
        let held =
            2 * self.source.spool.bytes as usize + bytes + REJECTED_ROW_BYTES * self.rejected.len();
        // Loads that waited here, with their data, could wait for each other.
        Ok(self.memory.try_grow_to(held))
    }

    /// What `columns` become with this load. If they have changed since it was read, it is read
    /// again, so that it means what it would have meant after waiting its turn.
    pub fn fit(&mut self, columns: &Columns) -> Result<Columns> {
        columns.check_keys(self.settings.actor.as_deref(), self.settings.time.as_deref())?;
        let mut columns = columns.clone();
        let Options { existing, time, .. } = &self.read_with;
        if *existing != columns.filled() || time.as_deref() != columns.time() {
            return self.read(columns, |_| true);
        }
        for rows in &self.rows {
            columns.admit(rows).map_err(|error| blame(&self.source.entry, error))?;
        }
        Ok(columns)
    }

    fn read(
        &mut self,
        mut columns: Columns,
        mut has_room: impl FnMut(&RecordBatch) -> bool,
    ) -> Result<Columns> {
        let (reading, mut rows) = (guided_by(&columns, &self.settings.reading), Vec::new());
        let mut remarks = Remarks::new(&columns);
        let take = |given: RecordBatch| {
            if !has_room(&given) {
                return Err(Error::Exhausted("the load is too large to share a commit".into()));
            }
            let typed = remarks.typed(&given, &columns)?;
            columns.admit(&typed)?;
            rows.push(typed);
            Ok(())
        };
        let outcome = self.source.read(&reading, &|| false, take);
        let (notes, rejected) = outcome.map_err(|error| blame(&self.source.entry, error))?;
        remarks.extend(notes);
        remarks.end_source(&self.source.entry)?;
        self.source.entry.rows = rows.iter().map(|rows| rows.num_rows() as u64).sum();
        (self.source.entry.rejected, self.rejected) = (numbers_of(&rejected), rejected);
        (self.rows, self.notes, self.read_with) = (rows, remarks.notes(), reading);
        Ok(columns)
    }
}
