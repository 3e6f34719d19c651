//! Runs a [`Relation`] on the rows of some whole actors: groups, windows, joins and sorts, each a few
//! short loops over columns. It does no I/O, so the shards and the merge server share it.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod batch;
mod column;
mod context;
mod distribution;
mod encoding;
mod frames;
mod funnel;
mod instant;
mod join;
mod ordered;
mod reduce;
mod runs;
mod selection;
mod sort;
mod window;

use quadrat_core::relation::{Group, Relation, Step};
use quadrat_core::{Error, Result};

pub use batch::Batch;
pub use column::{Column, pick};
pub use context::{Context, Host};
pub use runs::Runs;
pub use selection::{Selection, range_of_each_row};
pub use sort::{first_rows, ordered_rows};

/// `reads` has the rows of each of [`Relation::reads`], with its conditions and columns applied.
pub fn run(
    relation: &Relation,
    reads: &mut dyn Iterator<Item = Batch>,
    context: &Context,
) -> Result<Batch> {
    if let Step::Read(_) = relation.step {
        return reads.next().ok_or_else(|| Error::Internal("a table was not read".into()));
    }
    let inputs = relation.inputs().iter().map(|input| run(input, reads, context));
    let batch = run_step(&relation.step, inputs.collect::<Result<_>>()?, context)?;
    let passing = batch.passing(&relation.conditions, context)?;
    batch.project(passing.as_ref(), &relation.columns, context)
}

/// One step, on the rows of each of its inputs.
pub fn run_step(step: &Step, inputs: Vec<Batch>, context: &Context) -> Result<Batch> {
    let mut inputs = inputs.into_iter();
    match (step, inputs.next(), inputs.next()) {
        (Step::Group(step), Some(input), None) => group(step, input, context),
        (Step::Window(step), Some(input), None) => window::run(step, input, context),
        (Step::Join(step), Some(left), Some(right)) => join::run(step, left, right, context),
        _ => Err(Error::Internal("a step got the wrong inputs".into())),
    }
}

fn group(step: &Group, mut batch: Batch, context: &Context) -> Result<Batch> {
    sort::sort(&mut batch, &sort::ascending(&step.keys), context)?;
    let groups = Runs::of(&batch, &step.keys, context)?;

    let keys = step.keys.iter().map(|key| batch.columns[*key].take(groups.first_rows(), context));
    let reduced =
        step.reducers.iter().map(|it| reduce::reduce(it, &batch, &groups.bounds, context));
    let columns = keys.chain(reduced).collect::<Result<_>>()?;
    Ok(Batch { bounds: groups.of_actors, columns })
}
