//! Runs a `SELECT` above the results of subqueries.
//!
//! The operators take all the rows as one actor's, and know nothing of marks. So they run a step at a
//! time, and the marks are worked out beside them.

mod aggregates;
mod marked;
mod results;
mod steps;

use std::cell::Cell;
use std::sync::Arc;

use quadrat_core::expr::Vector;
use quadrat_core::relation::{Relation, Step};
use quadrat_core::sub_result::SubResult;
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Result, Value};
use quadrat_operators::{Context, Host};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sql::plan::{Above, Subquery};

use super::finish::LIMIT_WARNING;
use marked::MarkedBatch;
pub use results::{from_batches, to_batches};

const CHOICE_WARNING: &str = "estimates were compared, to choose, join, group or order a subquery's rows, so some may be wrongly kept, dropped or placed; SETTINGS exact = true avoids that for counts";

struct Runner<'a> {
    above: &'a Above,
    results: &'a [(Subquery, Arc<SubResult>)],
    zone: &'a Zone,
    host: &'a ResultHost<'a>,
    context: &'a Context<'a>,
    compared_estimates: Cell<bool>,
}

/// Gives the rows and their warnings. `memory` keeps what the rows take.
pub fn run(
    above: &Above,
    results: &[(Subquery, Arc<SubResult>)],
    zone: &Zone,
    job: &Job,
    memory: &Reservation,
) -> Result<(SubResult, Vec<String>)> {
    let host = &ResultHost { job, memory: memory.sibling() };
    let context = &Context::new(host, zone, &[], false);
    let runner = Runner { above, results, zone, host, context, compared_estimates: false.into() };
    let all = runner.relation(&above.relation)?;
    all.batch.columns.iter().try_for_each(|column| column.check())?;

    let mut rows = quadrat_operators::ordered_rows(&all.batch, &above.order, context)?;
    let is_order_in_doubt = all.may_be_misordered(&above.order, &rows, context)?;
    rows.drain(..above.offset.min(rows.len()));
    rows.truncate(above.limit.unwrap_or(usize::MAX));
    let is_cut = rows.len() < all.batch.rows();
    let mut result = all.into_result(above.outputs, &rows, context)?;
    memory.grow(results::bytes_of(&result))?;
    result.are_rows_in_doubt |= is_cut && is_order_in_doubt;
    result.is_order_in_doubt = is_order_in_doubt;
    let warnings = [
        (runner.compared_estimates.get(), CHOICE_WARNING),
        (is_cut && is_order_in_doubt, LIMIT_WARNING),
    ];
    Ok((result, warnings.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect()))
}

impl Runner<'_> {
    fn relation(&self, relation: &Relation) -> Result<MarkedBatch> {
        let mut conditions = Vec::new();
        let rows = match &relation.step {
            Step::Read(input) => self.read(&self.above.inputs[*input])?,
            Step::Group(group) => self.group(group, self.relation(&group.input)?)?,
            Step::Window(window) => self.window(window, self.relation(&window.input)?)?,
            Step::Join(join) => {
                let sides = [self.relation(&join.sides[0])?, self.relation(&join.sides[1])?];
                self.join(join, sides, &mut conditions)?
            }
        };
        conditions.extend(relation.conditions.iter().cloned());
        self.project(&self.filter(rows, &conditions)?, &relation.columns)
    }
}

/// For operators that take all the rows as one actor's.
pub struct ResultHost<'a> {
    pub job: &'a Job,
    pub memory: Reservation,
}

impl Host for ResultHost<'_> {
    fn check(&self) -> Result<()> {
        self.job.check()
    }

    fn take_memory(&self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)
    }

    fn actors(&self) -> Vector {
        Vector::repeat(DataType::Integer, &Value::Integer(0), 1)
    }
}
