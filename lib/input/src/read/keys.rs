//! Whether rows are a table's events at all, and how many of them lack its actor or its time.

use arrow_array::RecordBatch;
use indexmap::IndexSet;
use itertools::Itertools;
use quadrat_core::{
    MAX_COLUMNS, Message, Result, did_you_mean, invalid, message, same_name, shown,
};

use super::file_set::listed;

/// Counts over the inputs of one load, whose batches are in the six types.
#[derive(Clone, Default)]
pub struct KeyTally {
    /// The actor and the time column, each with its role and the number of rows that lack it.
    keys: Vec<(&'static str, String, u64)>,
    rows: u64,
    /// Of the current input.
    has_rows: bool,
    has_key: bool,
    other_names: IndexSet<String>,
}

impl KeyTally {
    pub fn new(actor: &str, time: Option<&str>) -> Self {
        let keys = [("actor", Some(actor)), ("time", time)].into_iter();
        let keys = keys.filter_map(|(role, name)| Some((role, name?.to_owned(), 0))).collect();
        Self { keys, ..Self::default() }
    }

    pub fn add(&mut self, batch: &RecordBatch) {
        let (names, rows) =
            (batch.schema_ref().fields().iter().map(|it| it.name()), batch.num_rows());
        for (_, key, lacking) in &mut self.keys {
            let position = names.clone().position(|name| same_name(name, key));
            *lacking += position.map_or(rows, |at| batch.column(at).null_count()) as u64;
            self.has_key |= position.is_some();
        }
        if !self.has_key && self.other_names.len() < MAX_COLUMNS {
            self.other_names.extend(names.cloned());
        }
        self.rows += rows as u64;
        self.has_rows |= rows > 0;
    }

    /// Fails if the input has rows, and none of them has the key of the actor or of the time.
    pub fn end_input(&mut self) -> Result<()> {
        let (is_foreign, names) =
            (self.has_rows && !self.has_key, std::mem::take(&mut self.other_names));
        (self.has_rows, self.has_key) = (false, false);
        let Some((_, actor, _)) = self.keys.first().filter(|_| is_foreign) else { return Ok(()) };
        let wanted = self.keys.iter().map(|(role, key, _)| format!("the {role} {}", shown(key)));
        let (wanted, names) = (wanted.format(" or "), names.iter().map(String::as_str));
        let mut way_out = did_you_mean(actor, names.clone()).replace(char::is_control, "?");
        if way_out.is_empty() {
            way_out = "; give each event as a row of its own, with the table's keys".into();
        }
        let found = if names.len() == 0 { "none".into() } else { listed(names) };
        Err(invalid!("no row has a key for {wanted}, and their keys are {found}{way_out}"))
    }

    pub fn notes(&self) -> Vec<Message> {
        let note = |(role, key, lacking): &(&str, String, u64)| {
            message!(
                "the {} {} is missing or NULL in {} of {} rows",
                role,
                shown(key),
                lacking,
                self.rows
            )
        };
        self.keys.iter().filter(|(.., lacking)| *lacking > 0).map(note).collect()
    }
}
