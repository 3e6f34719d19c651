//! Traces a scan's keys back to the first table. A shard can stop early only if it knows every group
//! that is still to come, and for keys that are the table's own, the table can tell it.

use quadrat_core::expr::Node;
use quadrat_core::relation::{Origin, Relation, Step};
use quadrat_core::scan::Scan;

use super::restated;

/// `relation` gives its step's columns as they are.
pub fn of(relation: &Relation, scan: &Scan, time: Option<usize>) -> Option<Origin> {
    // A row that would fail must not go unread. Whether any fails a key, the shard can tell.
    let of_aggregates = scan.aggregates.iter().flat_map(|it| &it.conditions);
    let mut fallible = relation.exprs().chain(of_aggregates).filter(|it| it.can_fail()).count();
    let time = time.filter(|_| scan.periods.is_some()).map(|time| relation.columns[time].clone());
    let (mut relation, mut traced) =
        (relation, Vec::from_iter(scan.keys.iter().cloned().chain(time)));
    let mut conditions = relation.conditions.clone();
    while let Some(input) = relation.inputs().first() {
        let columns = match &relation.step {
            Step::Group(group) => {
                group.keys.iter().map(|key| input.columns[*key].clone()).collect()
            }
            _ => input.columns.clone(),
        };
        traced = traced.iter().map(|it| restated(it, &columns)).collect::<Option<_>>()?;
        fallible -= input.columns.iter().filter(|it| it.can_fail() && traced.contains(it)).count();
        conditions = conditions.iter().filter_map(|it| restated(it, &columns)).collect();
        conditions.extend(input.conditions.iter().cloned());
        relation = input;
    }
    let is_by_time =
        traced.drain(scan.keys.len()..).all(|time| matches!(time.node, Node::Column(_)));
    (is_by_time && fallible == 0).then_some(Origin { conditions, keys: traced })
}
