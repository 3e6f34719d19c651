//! The columns of a file that this server is writing, kept so that indexing needn't read them back.
//!
//! They count against the memory budget, and leave most of it to queries. A column that finds no
//! room is let go, and is read from the file after all.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use quadrat_core::DataType;
use quadrat_service::resources::{Reservation, Resources};

use super::gathering::Gathering;

/// A column is let go once so many eighths of the budget are in use. Numbers go first, since they
/// are far cheaper to read back than text.
const EIGHTHS_FOR_NUMBERS: usize = 1;
const EIGHTHS_FOR_TEXT: usize = 3;

pub struct InHand {
    pub(super) names: Vec<(String, DataType)>,
    pub(super) columns: Vec<Option<(Gathering, Reservation)>>,
    pub(super) rows: usize,
    resources: Resources,
}

impl InHand {
    /// `None` if some column isn't of Quadrat's types.
    pub fn new(schema: &Schema, resources: &Resources) -> Option<Self> {
        let fields = schema.fields().iter();
        let names =
            fields.map(|it| Some((it.name().clone(), DataType::from_arrow(it.data_type())?)));
        let names: Vec<_> = names.collect::<Option<_>>()?;
        let start =
            |(_, data_type): &(_, _)| Some((Gathering::new(*data_type), resources.reserve()));
        let columns = names.iter().map(start).collect();
        Some(Self { names, columns, rows: 0, resources: resources.clone() })
    }

    pub fn push(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows();
        for ((kept, (_, data_type)), array) in
            self.columns.iter_mut().zip(&self.names).zip(batch.columns())
        {
            let Some((column, memory)) = kept else { continue };
            column.push(array);
            let is_text = *data_type == DataType::Text;
            let eighths = if is_text { EIGHTHS_FOR_TEXT } else { EIGHTHS_FOR_NUMBERS };
            let most_bytes = self.resources.budget_bytes() / 8 * eighths;
            let lacking = column.memory_bytes().saturating_sub(memory.bytes());
            if self.resources.reserved_bytes() + lacking > most_bytes
                || memory.grow(lacking).is_err()
            {
                *kept = None;
            }
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.columns.iter().all(Option::is_some)
    }
}
