//! ORDER BY and LIMIT.
//!
//! Both go one sort key at a time, and read the next key only for rows that tie on those before.
//! So the top ten of a million groups take one pass over one measure, and decode a few keys.

use std::cmp::Ordering;

use quadrat_core::{Result, Value};
use quadrat_sql::plan::SortKey;

use super::compute::compute;
use super::{BLOCK_ROWS, Finisher};

const COMPARISONS_PER_PAUSE: u64 = 1 << 15;

/// A row, and its value of the sort key at hand.
type KeyedRow = (Value, u32);

impl Finisher<'_> {
    /// The `count` rows that come first, in no order.
    pub fn first(&mut self, mut tied: Vec<u32>, count: usize) -> Result<Vec<u32>> {
        let mut chosen = Vec::new();
        for key in &self.rows.plan.order {
            let wanted = count - chosen.len();
            if wanted == 0 || tied.len() <= wanted {
                break;
            }
            let mut best = Best { key, wanted, ahead: Vec::new(), bar: None, tied: Vec::new() };
            let mut memory = self.rows.memory.sibling();
            for block in tied.chunks(BLOCK_ROWS) {
                let kept = best.ahead.len();
                self.entries(key, block)?.for_each(|entry| best.offer(entry));
                memory.grow(bytes_of(&best.ahead[kept..]))?;
                if best.ahead.len() >= wanted.saturating_mul(2) {
                    best.raise_bar();
                    memory = self.rows.memory.sibling();
                    memory.grow(bytes_of(&best.ahead))?;
                }
            }
            best.raise_bar();
            chosen.extend(best.ahead.iter().map(|(_, row)| row));
            tied = best.tied;
        }
        tied.truncate(count - chosen.len());
        chosen.extend(tied);
        Ok(chosen)
    }

    pub fn sort(&mut self, rows: &mut [u32]) -> Result<()> {
        let mut ties = Vec::from_iter((rows.len() > 1).then_some(0..rows.len()));
        for key in &self.rows.plan.order {
            // All the ties are read together: there may be a great many, of two rows each.
            let tied: Vec<u32> = ties.iter().flat_map(|tie| &rows[tie.clone()]).copied().collect();
            let (mut entries, memory) = (Vec::new(), self.rows.memory.sibling());
            memory.make_room(&mut entries, tied.len())?;
            for block in tied.chunks(BLOCK_ROWS) {
                let kept = entries.len();
                entries.extend(self.entries(key, block)?);
                memory.grow(entries[kept..].iter().map(|entry| entry.0.text_bytes()).sum())?;
            }
            let (mut rest, mut compared) = (&mut entries[..], 0);
            for tie in std::mem::take(&mut ties) {
                let run;
                (run, rest) = rest.split_at_mut(tie.len());
                run.sort_unstable_by(|left, right| {
                    compared += 1;
                    if compared % COMPARISONS_PER_PAUSE == 0 {
                        self.rows.job.give_way();
                    }
                    key.compare(&left.0, &right.0)
                });
                let mut start = tie.start;
                for equal in run.chunk_by(|left, right| left.0 == right.0) {
                    ties.extend((equal.len() > 1).then_some(start..start + equal.len()));
                    start += equal.len();
                }
                rows[tie].iter_mut().zip(run).for_each(|(row, entry)| *row = entry.1);
            }
        }
        Ok(())
    }

    fn entries<'b>(
        &mut self,
        key: &SortKey,
        block: &'b [u32],
    ) -> Result<impl Iterator<Item = KeyedRow> + use<'b>> {
        let computed = compute(&key.expr, &self.rows, block)?;
        match std::ptr::eq(key, &self.rows.plan.order[0]) {
            true => self.screening.ordered_on_estimates |= computed.read_estimates,
            false => self.broke_ties_on_estimates |= computed.read_estimates,
        }
        Ok(computed.cells.values.into_iter().zip(block.iter().copied()))
    }
}

/// What entries take in a list that may double.
fn bytes_of(entries: &[KeyedRow]) -> usize {
    2 * size_of_val(entries) + entries.iter().map(|entry| entry.0.text_bytes()).sum::<usize>()
}

/// The rows that can still be among the first `wanted` by one key.
struct Best<'a> {
    key: &'a SortKey,
    wanted: usize,
    /// The rows that come before the bar.
    ahead: Vec<KeyedRow>,
    /// At least `wanted` rows sort at or before this value, so no later row can be among them.
    bar: Option<Value>,
    /// The rows that tie with the bar.
    tied: Vec<u32>,
}

impl Best<'_> {
    #[inline]
    fn offer(&mut self, entry: KeyedRow) {
        match self.bar.as_ref().map_or(Ordering::Less, |bar| self.key.compare(&entry.0, bar)) {
            Ordering::Less => self.ahead.push(entry),
            Ordering::Equal => self.tied.push(entry.1),
            Ordering::Greater => {}
        }
    }

    /// Leaves fewer than `wanted` rows ahead.
    fn raise_bar(&mut self) {
        if self.ahead.len() < self.wanted {
            return;
        }
        let mut entries = std::mem::take(&mut self.ahead);
        let (_, last, _) = entries.select_nth_unstable_by(self.wanted - 1, |left, right| {
            self.key.compare(&left.0, &right.0)
        });
        self.bar = Some(last.0.clone());
        self.tied.clear();
        entries.into_iter().for_each(|entry| self.offer(entry));
    }
}
