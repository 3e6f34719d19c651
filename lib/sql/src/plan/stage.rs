//! Where a statement's outermost `SELECT` runs, and which subqueries must run before it.

use std::sync::Arc;

use quadrat_core::{Column, Result};

use super::bind::Binder;
use super::{Above, Plan, Question, Subquery, plan_clauses, position_or_push};

pub struct Stage {
    pub columns: Vec<Column>,
    /// Unless this is empty, `place` is only for describing.
    pub needs: Vec<Subquery>,
    pub place: Place,
    /// Whether a NULL in a subquery makes some `NOT IN` true of no row.
    pub has_emptied_not_in: bool,
}

pub enum Place {
    /// A scan of one of the question's tables. It has a plan once that one is the first, and nothing
    /// is needed.
    Shards {
        table: usize,
        plan: Option<Arc<Plan>>,
    },
    MergeServer(Box<Above>),
}

pub fn stage(question: Question) -> Result<Stage> {
    question.with_binder(&[], stage_of)
}

fn stage_of(mut binder: Binder) -> Result<Stage> {
    let (question, tally) = (binder.around.question, binder.around.tally);
    let (columns, mut needs, place);
    if binder.source.is_merged {
        let above;
        (above, columns) = binder.above()?;
        needs = tally.needs.take();
        for part in above.relation.reads().flat_map(|(input, _)| &above.inputs[input].parts) {
            if question.results.iter().all(|(done, _)| done != part) {
                position_or_push(&mut needs, part.clone());
            }
        }
        place = Place::MergeServer(above.into());
    } else {
        let (table, clauses) = (binder.source.table, binder.clauses()?);
        (columns, needs) = (clauses.columns.clone(), tally.needs.take());
        let mut plan = None;
        if needs.is_empty() && table == 0 {
            let whole = plan_clauses(binder, clauses, false)?;
            needs.clone_from(&whole.needs);
            plan = needs.is_empty().then(|| whole.into());
        }
        place = Place::Shards { table, plan };
    }
    let has_emptied_not_in = tally.negated_null_sets.borrow().contains(&true);
    Ok(Stage { columns, needs, place, has_emptied_not_in })
}
