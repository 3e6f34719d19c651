//! The runs of an actor's neighbouring rows that have the same keys.

use quadrat_core::Result;
use quadrat_core::expr::{Data, State};
use quadrat_simd::vectorised;

use crate::selection::{SET, flag};
use crate::{Batch, Column, Context, Selection};

/// None is empty.
pub struct Runs {
    pub bounds: Vec<u32>,
    /// The bounds of the actors among the runs.
    pub of_actors: Vec<u32>,
}

impl Runs {
    pub fn of(batch: &Batch, keys: &[usize], context: &Context) -> Result<Self> {
        let (rows, columns) = (batch.rows(), keys.iter().map(|key| &batch.columns[*key]));
        if rows == 0 || columns.clone().all(|column| matches!(column, Column::Actor)) {
            return Ok(Self::of_whole_actors(&batch.bounds));
        }
        context.allow(rows, 1 + 2 * size_of::<u32>())?;
        let mut flags = vec![0; rows + 1];
        for column in columns {
            if let Column::Plain(values) = column
                && let Data::Texts(all) = &values.data
            {
                values.check()?;
                let text = |row: usize| (values.states[row] == State::Valid).then(|| all.get(row));
                (1..rows).for_each(|row| flags[row] |= flag(text(row) != text(row - 1)));
            } else if let Some(key) = column.ranks(false, false, context)? {
                let each = flags[1..].iter_mut().zip(key[1..].iter().zip(&key[..]));
                vectorised!(each.for_each(|(out, (rank, before))| *out |= flag(rank != before)));
            }
        }
        batch.bounds.iter().for_each(|bound| flags[*bound as usize] = SET);
        // The end is flagged too, and so becomes the last bound.
        let starts = Selection::of_flags(&flags);
        Ok(Self { of_actors: starts.bounds_among(&batch.bounds), bounds: starts.rows })
    }

    fn of_whole_actors(actors: &[u32]) -> Self {
        let (mut bounds, mut of_actors, mut count) =
            (vec![0; actors.len()], vec![0; actors.len()], 0);
        for (pair, before) in actors.windows(2).zip(&mut of_actors[1..]) {
            count += usize::from(pair[0] < pair[1]);
            (bounds[count], *before) = (pair[1], count as u32);
        }
        bounds.truncate(count + 1);
        Self { bounds, of_actors }
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn first_rows(&self) -> &[u32] {
        &self.bounds[..self.count()]
    }

    /// By row: whether it starts a run.
    pub(crate) fn flags(&self) -> Vec<u8> {
        let mut flags = vec![0; self.bounds[self.count()] as usize];
        self.first_rows().iter().for_each(|row| flags[*row as usize] = SET);
        flags
    }
}

impl Batch {
    /// Drops the rows that repeat the one before them, if there are enough for that to pay.
    pub fn without_repeats(self, context: &Context) -> Result<Self> {
        if self.columns.iter().any(|column| column.check().is_err()) {
            return Ok(self);
        }
        let runs = Runs::of(&self, &Vec::from_iter(0..self.columns.len()), context)?;
        if 2 * runs.count() > self.rows() {
            return Ok(self);
        }
        let columns = self.columns.iter().map(|column| column.take(runs.first_rows(), context));
        Ok(Self { columns: columns.collect::<Result<_>>()?, bounds: runs.of_actors })
    }
}
