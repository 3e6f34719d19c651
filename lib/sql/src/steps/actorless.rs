//! The steps for the rows that have no actor. NULL equals nothing, so no join is left among them.

use quadrat_core::expr::Expr;
use quadrat_core::relation::{JoinKind, Relation, SetFacts, Step};
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Value};

use super::{improve, replace_step};

/// `None` if they give no rows. Otherwise it reads one table, whose rows with an actor it must not get.
pub fn without_actor(relation: &Relation, sets: &[SetFacts], zone: &Zone) -> Option<Relation> {
    let mut relation = without_joins(relation, sets)?;
    improve(&mut relation, zone);
    Some(relation)
}

fn without_joins(relation: &Relation, sets: &[SetFacts]) -> Option<Relation> {
    let mut relation = relation.clone();
    match &mut relation.step {
        Step::Read(_) => {}
        Step::Group(group) => group.input = without_joins(&group.input, sets)?,
        Step::Window(window) => window.input = without_joins(&window.input, sets)?,
        Step::Join(join) => {
            let added = match join.kind {
                JoinKind::Inner | JoinKind::Semi => return None,
                JoinKind::Left | JoinKind::Full => join.sides[1]
                    .columns
                    .iter()
                    .map(|it| Expr::literal(Value::Null, it.data_type))
                    .collect(),
                JoinKind::Mark(set) => {
                    let value =
                        if sets[set].is_empty { Value::Boolean(false) } else { Value::Null };
                    vec![Expr::literal(value, DataType::Boolean)]
                }
            };
            let left = without_joins(&join.sides[0], sets)?;
            let columns = [left.columns.clone(), added].concat();
            replace_step(&mut relation, left, &columns);
        }
    }
    Some(relation)
}
