//! What a load has to tell its client beyond its outcome.

use arrow_array::RecordBatch;
use quadrat_core::{Message, Result, message, shown};
use quadrat_input::KeyTally;
use quadrat_store::{Columns, Load};

use super::source::{blame, normalize};

const MAX_NOTES: usize = 20;

/// The notes on a load's sources, and the count of its rows that lack an actor or a time.
#[derive(Default)]
pub struct Remarks {
    keys: KeyTally,
    /// Each note once, with the name of the first source that it is true of, once that has ended.
    notes: Vec<(Message, Option<String>)>,
    has_more: bool,
}

impl Remarks {
    pub fn new(columns: &Columns) -> Self {
        Self { keys: KeyTally::new(columns.actor(), columns.time()), ..Self::default() }
    }

    /// Gives a batch of the current source in Quadrat's types.
    pub fn typed(&mut self, batch: &RecordBatch, columns: &Columns) -> Result<RecordBatch> {
        let (typed, notes) = normalize(batch, columns)?;
        self.keys.add(&typed);
        self.extend(notes);
        Ok(typed)
    }

    pub fn extend(&mut self, notes: impl IntoIterator<Item = Message>) {
        for note in notes {
            if self.notes.iter().all(|(known, _)| *known != note) {
                self.has_more = self.notes.len() == MAX_NOTES;
                self.notes.extend((!self.has_more).then_some((note, None)));
            }
        }
    }

    /// Fails if the source's rows are not events of this table.
    pub fn end_source(&mut self, source: &Load) -> Result<()> {
        self.notes.iter_mut().for_each(|(_, name)| _ = name.get_or_insert(source.name.clone()));
        self.keys.end_input().map_err(|error| blame(source, error))
    }

    pub fn notes(&self) -> Vec<Message> {
        let placed = self.notes.iter().map(|(note, name)| match name.as_deref() {
            None | Some("") => note.clone(),
            Some(name) => message!("{}: {}", shown(name), *note),
        });
        let more = self.has_more.then(|| message!("only the first {} notes are given", MAX_NOTES));
        self.keys.notes().into_iter().chain(placed).chain(more).collect()
    }
}
