//! A table's rows, estimated by counting those of a range of hash codes.

use std::time::Instant;

use quadrat_core::result::{Accuracy, Cell, ResultBatch};
use quadrat_core::{Result, invalid};
use quadrat_sketch::HASH_CODES;
use quadrat_sql::hash_codes_for;
use quadrat_sql::parse::{Call, Output, Statement, Syntax};

use super::execute::{Execution, NewQuery};
use crate::Backend;

/// Without a percentage, the range widens until it holds this many.
const ENOUGH_ACTORS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowEstimate {
    pub estimate: u64,
    /// A 95% interval. With too few actors for one, it is from the rows read to the table's rows.
    pub low: u64,
    pub high: u64,
    /// How many hash codes were read.
    pub hash_codes: u32,
    pub rows_scanned: u64,
    pub version: u64,
}

pub async fn estimate_rows(
    backend: &Backend,
    table: &str,
    percent: Option<f64>,
    caller_deadline: Option<Instant>,
) -> Result<RowEstimate> {
    let asked = percent.map(|percent| {
        hash_codes_for(percent / 100.0)
            .ok_or_else(|| invalid!("the percent must be above 0 and at most 100, not {percent}"))
    });
    let asked = asked.transpose()?;
    let count = |call| Output::unnamed(Syntax::Call(Call { name: "count".into(), ..call }));
    let mut outputs = vec![count(Call { star: true, ..Call::default() })];
    if asked.is_none() {
        let arguments = vec![Syntax::ActorColumn];
        outputs.push(count(Call { arguments, distinct: true, ..Call::default() }));
    }
    let statement = Statement { outputs, ..Statement::on(table) };
    let query = NewQuery::new(backend, statement, Vec::new(), Instant::now(), caller_deadline)?;
    let mut execution = Execution::open(backend, query).await?;

    // It counts the range that was asked for, or else ever wider ones.
    let mut hash_codes = asked.unwrap_or(1);
    let rows = loop {
        let plan = execution.plan(hash_codes, Vec::new()).await?;
        let batches = execution.answer(plan).await?.batches.into_iter();
        let mut counts: Vec<_> = batches.flat_map(ResultBatch::into_rows).flatten().collect();
        let actors = counts.get(1).map_or(ENOUGH_ACTORS, |actors| unscaled(actors, hash_codes));
        if actors >= ENOUGH_ACTORS || hash_codes == HASH_CODES {
            break counts.swap_remove(0);
        }
        // Aim a tenth too high, so that the next range seldom falls just short. A few actors say
        // little about the rest, so the range grows at most 32 times in one step.
        let factor = (1.1 * ENOUGH_ACTORS as f64 / actors as f64).min(32.0);
        hash_codes = ((f64::from(hash_codes) * factor).ceil() as u32).min(HASH_CODES);
    };

    let estimate = number(&rows);
    let (low, high) = match rows.accuracy {
        Accuracy::Exact => (estimate, estimate),
        Accuracy::Estimate { low, high } => (low as u64, high as u64),
        _ => (unscaled(&rows, hash_codes), execution.query.table.rows().max(estimate)),
    };
    let (rows_scanned, version) = (execution.stats.rows_scanned, execution.stats.version);
    Ok(RowEstimate { estimate, low, high, hash_codes, rows_scanned, version })
}

fn number(count: &Cell) -> u64 {
    count.value.as_i64().unwrap_or(0) as u64
}

/// What a scaled count was in the sample.
fn unscaled(count: &Cell, hash_codes: u32) -> u64 {
    (number(count) as f64 * f64::from(hash_codes) / f64::from(HASH_CODES)).round() as u64
}
