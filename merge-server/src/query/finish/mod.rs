//! Finish: merged groups to the result's rows, through HAVING, ORDER BY, LIMIT and the SELECT list.
//!
//! Rows are only numbers until the last step, which builds cells for those that are left.

mod accuracy;
mod compute;
mod order;
mod rows;

use quadrat_core::resources::{Job, Reservation};
use quadrat_core::result::Cell;
use quadrat_core::{Error, Result, Value};

use super::merge::Groups;
use super::plan::Plan;
use compute::compute;
use rows::Rows;

const MAX_RESULT_ROWS: usize = 2_000_000;
const BLOCK_ROWS: usize = 1024;

const HAVING_WARNING: &str = "HAVING tested estimates, so groups near its bounds may be wrongly kept or dropped; SETTINGS exact = true avoids that";
const LIMIT_WARNING: &str = "ORDER BY ranked estimates, so groups near the cut of LIMIT or OFFSET may be wrongly kept or \
     dropped; SETTINGS exact = true avoids that";
const COVERAGE_WARNING: &str = "a period of time_offset starts before the table's first event, so its measures cover only part of it";

pub struct Finished {
    pub rows: Vec<Vec<Cell>>,
    pub warnings: Vec<String>,
}

struct Finisher<'a> {
    rows: Rows<'a>,
    job: &'a Job,
    memory: &'a Reservation,
    filtered_on_estimates: bool,
    ordered_on_estimates: bool,
}

pub fn finish(plan: &Plan, groups: Groups, job: &Job, memory: &Reservation) -> Result<Finished> {
    let rows = Rows::new(plan, groups, job, memory)?;
    let mut finisher =
        Finisher { rows, job, memory, filtered_on_estimates: false, ordered_on_estimates: false };
    let passed = finisher.having()?;
    let passed_count = passed.len();
    let end = plan
        .limit
        .map_or(passed_count, |limit| passed_count.min(plan.offset.saturating_add(limit)));
    let start = plan.offset.min(end);
    if end - start > MAX_RESULT_ROWS {
        return Err(Error::Exhausted(format!(
            "the result has {} rows, and the limit is {MAX_RESULT_ROWS}; add a LIMIT, or group more coarsely",
            end - start
        )));
    }
    let mut chosen = finisher.first(passed, end)?;
    finisher.sort(&mut chosen)?;
    let chosen = &chosen[start..];
    let warnings = [
        (finisher.filtered_on_estimates, HAVING_WARNING),
        (finisher.ordered_on_estimates && chosen.len() < passed_count, LIMIT_WARNING),
        (chosen.iter().any(|row| finisher.rows.is_partly_covered(*row)), COVERAGE_WARNING),
    ];
    let warnings =
        warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into());
    Ok(Finished { rows: finisher.project(chosen)?, warnings: warnings.collect() })
}

impl Finisher<'_> {
    /// The rows that HAVING keeps.
    fn having(&mut self) -> Result<Vec<u32>> {
        // For the lists of row numbers, here and in ordering.
        self.memory.grow(4 * size_of::<u32>() * self.rows.count() as usize)?;
        let all: Vec<u32> = (0..self.rows.count()).collect();
        let Some(condition) = &self.rows.plan.having else { return Ok(all) };
        let mut passed = Vec::new();
        for block in all.chunks(BLOCK_ROWS) {
            self.job.check()?;
            let computed = compute(condition, &self.rows, block, self.memory)?;
            self.filtered_on_estimates |= computed.read_estimates;
            let truths =
                computed.cells.iter().map(|cell| matches!(cell.value, Value::Boolean(true)));
            passed.extend(block.iter().zip(truths).filter(|(_, truth)| *truth).map(|(row, _)| row));
        }
        Ok(passed)
    }

    fn project(&self, chosen: &[u32]) -> Result<Vec<Vec<Cell>>> {
        let outputs = &self.rows.plan.outputs;
        self.memory
            .grow(chosen.len() * (size_of::<Vec<Cell>>() + outputs.len() * size_of::<Cell>()))?;
        let mut result: Vec<_> = chosen.iter().map(|_| Vec::with_capacity(outputs.len())).collect();
        for (block, result) in chosen.chunks(BLOCK_ROWS).zip(result.chunks_mut(BLOCK_ROWS)) {
            for output in outputs {
                self.job.check()?;
                let cells = compute(output, &self.rows, block, self.memory)?.cells;
                self.memory.grow(cells.iter().map(|cell| text_bytes(&cell.value)).sum())?;
                result.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            }
        }
        Ok(result)
    }
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        _ => 0,
    }
}
