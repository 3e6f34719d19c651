//! The first rows of groups that come a part at a time. Only their keys and their order are kept.

use std::cmp::Ordering;

use quadrat_core::{Result, Value};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sql::plan::Plan;

use super::compute::compute;
use super::{BLOCK_ROWS, Finisher, MergedRows, Screening};
use crate::query::merge::Groups;

pub struct FirstRows {
    wanted: usize,
    is_partial: bool,
    /// In order. Each is its value of every sort key, and then its keys.
    rows: Vec<Vec<Value>>,
    sort_keys: usize,
    pub screening: Screening,
    memory: Reservation,
}

impl FirstRows {
    pub fn new(wanted: usize, is_partial: bool, memory: &Reservation) -> Self {
        let (screening, memory) = (Screening::default(), memory.sibling());
        Self { wanted, is_partial, rows: Vec::new(), sort_keys: 0, screening, memory }
    }

    /// Takes in the first of some more groups.
    pub fn add(&mut self, plan: &Plan, groups: &Groups, job: &Job) -> Result<()> {
        let memory = self.memory.sibling();
        let more = MergedRows::new(plan, groups, None, self.is_partial, job, &memory)?;
        let mut finisher = Finisher::new(more, self.screening);
        let passed = finisher.having()?;
        let passed_count = passed.len();
        let chosen = finisher.first(passed, passed_count.min(self.wanted))?;
        for block in chosen.chunks(BLOCK_ROWS) {
            let mut rows = vec![Vec::new(); block.len()];
            let mut add =
                |values: Vec<Value>| rows.iter_mut().zip(values).for_each(|(row, it)| row.push(it));
            for (position, key) in plan.order.iter().enumerate() {
                let computed = compute(&key.expr, &finisher.rows, block)?;
                finisher.screening.ordered_on_estimates |= position == 0 && computed.read_estimates;
                add(computed.cells.values);
            }
            for key in 0..plan.key_types.len() {
                add(finisher.rows.read(key, block)?.values);
            }
            self.rows.extend(rows);
            let bytes = |value: &Value| 2 * size_of::<Value>() + value.text_bytes();
            self.memory.grow_to(self.rows.iter().flatten().map(bytes).sum())?;
        }
        self.rows.sort_by(|left, right| {
            let mut each = plan
                .order
                .iter()
                .zip(left.iter().zip(right))
                .map(|(key, (a, b))| key.compare(a, b));
            each.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        self.rows.truncate(self.wanted);
        (self.sort_keys, self.screening) = (plan.order.len(), finisher.screening);
        Ok(())
    }

    pub fn keys(&self) -> impl Iterator<Item = &[Value]> + Clone {
        self.rows.iter().map(|row| &row[self.sort_keys..])
    }

    /// The first sort key of the last row, once there are as many as are wanted.
    pub fn bar(&self) -> Option<&Value> {
        self.rows.get(self.wanted - 1)?.first()
    }
}
