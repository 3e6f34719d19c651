//! How far the rows of one instant take an attempt at a funnel.
//!
//! They may be used in any order, each for one step. Where a row meets several steps, that is a
//! matching of steps to rows, which is found by augmenting paths.

use quadrat_core::relation::MAX_FUNNEL_STEPS;

/// With this many rows to choose from, a step finds one whatever the other steps take.
const ENOUGH_ROWS: usize = MAX_FUNNEL_STEPS + 1;

#[derive(Default)]
pub(crate) struct Instant {
    /// The steps that some row meets.
    met: u64,
    /// For each step, some of the rows that meet it. Empty if no row meets two steps.
    rows_of: Vec<Vec<usize>>,
    /// The row that each step has taken, from the first step that is being matched.
    taken: Vec<usize>,
}

impl Instant {
    /// Takes each row's flags.
    pub fn set(&mut self, rows: &[i64], steps: usize) {
        self.met = rows.iter().fold(0, |met, flags| met | *flags as u64);
        self.rows_of.clear();
        if rows.iter().any(|flags| flags & (flags - 1) != 0) {
            let meeting = |step: usize| {
                (0..rows.len())
                    .filter(|row| rows[*row] >> step & 1 == 1)
                    .take(ENOUGH_ROWS)
                    .collect()
            };
            self.rows_of.extend((0..steps).map(meeting));
        }
    }

    /// How many steps an attempt has after this instant, if it had `from` before, and may not use the
    /// row `without`.
    pub fn reach(&mut self, from: usize, without: Option<usize>) -> usize {
        let most = from + (self.met >> from).trailing_ones() as usize;
        self.taken.clear();
        if self.rows_of.is_empty() {
            return most;
        }
        while from + self.taken.len() < most {
            let step = self.taken.len();
            self.taken.push(usize::MAX);
            if !self.find_row(step, from, without, &mut 0) {
                self.taken.pop();
                break;
            }
        }
        from + self.taken.len()
    }

    /// The rows that the last [`Self::reach`] depended on. Without any other, it is the same.
    pub fn rows_taken(&self) -> &[usize] {
        &self.taken
    }

    /// Gives a step a free row, or one whose step can take another. `tried` has those steps.
    fn find_row(
        &mut self,
        step: usize,
        from: usize,
        without: Option<usize>,
        tried: &mut u64,
    ) -> bool {
        *tried |= 1 << step;
        let rows = &self.rows_of[from + step];
        if let Some(free) =
            rows.iter().find(|row| Some(**row) != without && !self.taken.contains(row))
        {
            self.taken[step] = *free;
            return true;
        }
        for place in 0..rows.len() {
            let row = self.rows_of[from + step][place];
            if let Some(holder) = self.taken.iter().position(|taken| *taken == row)
                && *tried >> holder & 1 == 0
                && self.find_row(holder, from, without, tried)
            {
                self.taken[step] = row;
                return true;
            }
        }
        false
    }
}
