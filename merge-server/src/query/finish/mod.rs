//! Finish: merged groups to the result's rows, through HAVING, ORDER BY, LIMIT and the SELECT list.
//!
//! Rows are only numbers until the last step, which builds batches of those that are left.

mod accuracy;
mod compute;
mod first_rows;
mod order;
mod rows;

use quadrat_core::expr::Node;
use quadrat_core::key::{self, KeySet};
use quadrat_core::result::{Accuracy, Cell, ResultBatch, budget_bytes};
use quadrat_core::sub_result::SubResult;
use quadrat_core::{Error, Result, Value};
use quadrat_sketch::HASH_CODES;
use quadrat_sql::Reader;
use quadrat_sql::plan::{MAX_FETCHED_ROWS, MAX_RESULT_ROWS, Plan, Shape};

use super::merge::KEY_OVERHEAD_BYTES;
pub use accuracy::evaluate;
pub use compute::Inputs;
use compute::compute;
pub use first_rows::FirstRows;
pub use rows::MergedRows;

pub const BLOCK_ROWS: usize = 1024;

const HAVING_WARNING: &str = "HAVING tested estimates, so groups near its bounds may be wrongly kept or dropped; SETTINGS exact = true avoids that for counts";
pub const LIMIT_WARNING: &str = "ORDER BY ranked estimates, so groups near the cut of LIMIT or OFFSET may be wrongly kept or \
     dropped; SETTINGS exact = true avoids that for counts";
const DISTINCT_WARNING: &str = "SELECT DISTINCT compared estimates, so rows may be wrongly kept or dropped; SETTINGS exact = true avoids that for counts";
const SUBQUERY_WARNING: &str = "a subquery's estimates chose rows, so some may be wrongly kept, dropped or grouped; SETTINGS exact = true avoids that for counts";
const COVERAGE_WARNING: &str = "an earlier period or a rolling window starts before the table's first event, so it has fewer events than a whole one would; start the range later";
const RANGE_WARNING: &str = "some conditions on the time column remove events but not buckets; to narrow the range, compare the column, its date or its bucket with constants";
const GROUPS_WARNING: &str = "only a sample of the actors was read, so groups may be missing";
const ROWS_WARNING: &str = "only a sample of the actors was read, so rows may be missing";

#[derive(Default)]
pub struct Finished {
    pub batches: Vec<ResultBatch>,
    /// In place of the batches, for a subquery that lists rows.
    pub vectors: Option<SubResult>,
    pub warnings: Vec<String>,
    /// Whether some shards went unread.
    pub is_partial: bool,
    /// Whether estimates decided which rows LIMIT keeps.
    pub cut_on_estimates: bool,
    /// Whether the rows meet the plan's goal.
    pub is_precise: bool,
    /// What a query around it must know: see [`quadrat_core::result::SubResult`].
    pub are_rows_in_doubt: bool,
    pub is_order_in_doubt: bool,
    /// The outputs that are counts.
    pub counts: Vec<usize>,
}

/// How the rows were chosen, as far as warnings need to know.
#[derive(Clone, Copy, Default)]
pub struct Screening {
    /// Whether groups that would pass HAVING were left out before these were merged.
    pub left_rows_out: bool,
    pub filtered_on_estimates: bool,
    /// By the first sort key.
    pub ordered_on_estimates: bool,
}

struct Finisher<'a> {
    rows: MergedRows<'a>,
    screening: Screening,
    broke_ties_on_estimates: bool,
    told_estimates_apart: bool,
}

pub fn finish(rows: MergedRows, screening: Screening) -> Result<Finished> {
    let (plan, mut finisher) = (rows.plan, Finisher::new(rows, screening));
    let mut passed = finisher.having()?;
    if plan.shape == Shape::DistinctGroups {
        passed = finisher.distinct(passed)?;
    }
    let passed_count = passed.len();
    let end = plan.limit.map_or(usize::MAX, |limit| plan.offset.saturating_add(limit));
    let wanted = passed_count.min(end).saturating_sub(plan.offset);
    check_size(plan, wanted)?;
    let mut chosen = finisher.first(passed, passed_count.min(end))?;
    finisher.sort(&mut chosen)?;
    if plan.shape == Shape::Listing {
        chosen = finisher.repeated(&chosen, end)?;
    }
    let chosen = &chosen[plan.offset.min(chosen.len())..];

    let is_order_in_doubt =
        finisher.screening.ordered_on_estimates || finisher.broke_ties_on_estimates;
    let cut_on_estimates =
        is_order_in_doubt && (screening.left_rows_out || chosen.len() < passed_count);
    let may_lack_rows = plan.main.scan.hash_codes < HASH_CODES && !plan.key_types.is_empty();
    let choices = [
        (may_lack_rows, if plan.shape == Shape::Listing { ROWS_WARNING } else { GROUPS_WARNING }),
        (finisher.screening.filtered_on_estimates, HAVING_WARNING),
        (finisher.told_estimates_apart, DISTINCT_WARNING),
        (cut_on_estimates, LIMIT_WARNING),
        (plan.doubts.of_rows, SUBQUERY_WARNING),
    ];
    let are_rows_in_doubt = finisher.rows.is_partial || choices.iter().any(|(applies, _)| *applies);
    let warnings = [
        (chosen.iter().any(|row| finisher.rows.is_partly_covered(*row)), COVERAGE_WARNING),
        (plan.calendar.as_ref().is_some_and(|calendar| calendar.outruns_filter), RANGE_WARNING),
    ];
    let warnings = choices
        .into_iter()
        .chain(warnings)
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| text.into());
    let of_strays = plan.calendar.iter().flat_map(|calendar| calendar.warnings.clone());
    let warnings = of_strays.chain(warnings).collect();
    let is_precise = plan.goal.map_or(Ok(true), |goal| finisher.is_within(goal, chosen))?;
    let (batches, is_partial) = (finisher.project(chosen)?, finisher.rows.is_partial);
    let is_count = |at: &usize| matches!(plan.outputs[*at].node, Node::Column(it) if finisher.rows.is_count(it));
    let counts = (0..plan.outputs.len()).filter(is_count).collect();
    Ok(Finished {
        batches,
        vectors: None,
        warnings,
        is_partial,
        cut_on_estimates,
        is_precise,
        are_rows_in_doubt,
        is_order_in_doubt,
        counts,
    })
}

/// A subquery's groups are limited by the memory budget alone.
pub fn check_size(plan: &Plan, rows: usize) -> Result<()> {
    match plan.reader {
        Reader::User => check_result_rows(rows),
        _ if plan.shape == Shape::Listing && rows > MAX_FETCHED_ROWS => {
            Err(Error::Exhausted(format!(
                "a join, a union or a window across actors would fetch {rows} rows of a table, and the limit is \
             {MAX_FETCHED_ROWS}; group or filter them in a subquery first"
            )))
        }
        _ => Ok(()),
    }
}

pub fn check_result_rows(rows: usize) -> Result<()> {
    if rows > MAX_RESULT_ROWS {
        return Err(Error::Exhausted(format!(
            "the result has {rows} rows, and the limit is {MAX_RESULT_ROWS}; add a LIMIT, or group more coarsely"
        )));
    }
    Ok(())
}

impl<'a> Finisher<'a> {
    fn new(rows: MergedRows<'a>, screening: Screening) -> Self {
        Self { rows, screening, broke_ties_on_estimates: false, told_estimates_apart: false }
    }

    /// The rows that HAVING keeps.
    fn having(&mut self) -> Result<Vec<u32>> {
        // For the lists of row numbers, here and in ordering.
        self.rows.memory.grow(4 * size_of::<u32>() * self.rows.count() as usize)?;
        let all: Vec<u32> = (0..self.rows.count()).collect();
        let Some(condition) = &self.rows.plan.having else { return Ok(all) };
        let mut passed = Vec::new();
        for block in all.chunks(BLOCK_ROWS) {
            let computed = compute(condition, &self.rows, block)?;
            self.screening.filtered_on_estimates |= computed.read_estimates;
            let truths = computed.cells.values.iter().map(|it| matches!(it, Value::Boolean(true)));
            passed.extend(block.iter().zip(truths).filter(|(_, truth)| *truth).map(|(row, _)| row));
        }
        Ok(passed)
    }

    /// Of the rows that have the same outputs, the one that sorts first.
    fn distinct(&mut self, mut rows: Vec<u32>) -> Result<Vec<u32>> {
        self.sort(&mut rows)?;
        let (mut seen, mut kept) = (KeySet::default(), Vec::new());
        for block in rows.chunks(BLOCK_ROWS) {
            let mut keys = vec![Vec::new(); block.len()];
            for output in &self.rows.plan.outputs {
                let computed = compute(output, &self.rows, block)?;
                self.told_estimates_apart |= computed.read_estimates;
                self.rows.memory.grow(9 * block.len() + computed.cells.text_bytes())?;
                keys.iter_mut()
                    .zip(&computed.cells.values)
                    .for_each(|(key, it)| key::encode(it, key));
            }
            self.rows.memory.grow(KEY_OVERHEAD_BYTES * block.len())?;
            for (row, key) in block.iter().zip(keys) {
                if seen.intern(&key) as usize == kept.len() {
                    kept.push(*row);
                }
            }
        }
        Ok(kept)
    }

    /// The first `count` rows of a listing, in which each of `rows` is as often as in the table.
    fn repeated(&self, rows: &[u32], count: usize) -> Result<Vec<u32>> {
        let total = rows.iter().map(|row| self.rows.repeats(*row)).sum::<Result<usize>>()?;
        check_size(self.rows.plan, total.min(count).saturating_sub(self.rows.plan.offset))?;
        let mut all = Vec::new();
        for row in rows {
            let repeats = self.rows.repeats(*row)?.min(count - all.len());
            self.rows.memory.grow(2 * size_of::<u32>() * repeats)?;
            all.resize(all.len() + repeats, *row);
        }
        Ok(all)
    }

    /// Whether there are rows, and no count, sum or mean of theirs may be off by more than `share`.
    fn is_within(&self, share: f64, rows: &[u32]) -> Result<bool> {
        for measure in
            self.rows.plan.measures.iter().filter(|it| it.request.nature().has_interval())
        {
            self.rows.job.check()?;
            for row in rows {
                let Cell { value, accuracy } = self.rows.measure(measure, *row)?;
                let is_within = match (accuracy::number(&value), accuracy) {
                    (_, Accuracy::Exact) => true,
                    (Some(value), Accuracy::Estimate { low, high }) => {
                        (value - low).max(high - value) <= share * value.abs()
                    }
                    _ => false,
                };
                if !is_within {
                    return Ok(false);
                }
            }
        }
        Ok(!rows.is_empty())
    }

    /// The SELECT list, with a batch for each block of rows.
    fn project(&self, chosen: &[u32]) -> Result<Vec<ResultBatch>> {
        let outputs = &self.rows.plan.outputs;
        self.rows.memory.grow(budget_bytes(chosen.len(), outputs.len()))?;
        let batch = |block: &[u32]| {
            let columns = outputs.iter().map(|output| {
                let cells = compute(output, &self.rows, block)?.cells;
                self.rows.memory.grow(cells.text_bytes()).map(|()| cells)
            });
            Ok(ResultBatch { rows: block.len(), columns: columns.collect::<Result<_>>()? })
        };
        chosen.chunks(BLOCK_ROWS).map(batch).collect()
    }
}
