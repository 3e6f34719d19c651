//! A top-N by a count, from the groups that have the most rows.
//!
//! No count exceeds its group's rows. So each shard names its *leaders*, with a bound on the rows of
//! each and one for all its other groups. The likeliest are counted, and the last of the top N sets
//! a bar. Any other leader whose bound reaches the bar is then counted too. If even a group that no
//! shard named could reach it, this way is given up.
//!
//! An estimate can exceed its group's rows. So every group that may have one is counted.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use quadrat_core::expr::{Expr, Node};
use quadrat_core::scan::{Aggregate, AggregateKind, Scan};
use quadrat_core::{DataType, Result, Value, key};
use quadrat_service::resources::Job;
use quadrat_sql::aggregates::AggregateFunction;
use quadrat_sql::plan::{Plan, Reads};

use super::aggregates::malformed;
use super::execute::Execution;
use super::finish::{FirstRows, Screening};
use super::level::{MERGING, PlanRun};
use super::merge::Groups;
use super::top::of_groups;
use crate::cluster::ShardReply;

/// How many leaders a shard names: some for each wanted row, within limits. A large dictionary lists
/// one more than the most.
const LEADERS_PER_ROW: usize = 4;
const LEADERS: (usize, usize) = (1023, 4095);
/// So many groups are counted first, for each wanted row.
const FIRST_COUNTED_PER_ROW: usize = 2;
const UNBOUNDED: u64 = u64::MAX;

/// The most that groups' counts can be.
struct Bounds {
    /// Greatest first.
    leaders: Vec<(u64, [Value; 1])>,
    others: u64,
}

impl Execution<'_> {
    /// Groups that are sure to hold the first `wanted` rows, unless row counts can't tell which.
    pub async fn leading_groups(
        &mut self,
        run: &Arc<PlanRun>,
        wanted: usize,
    ) -> Result<Option<(Groups, Screening)>> {
        let (scan, named) = (run.scan(false), (LEADERS_PER_ROW * wanted).max(LEADERS.0));
        let Some(ranked) = ranked_count(&run.plan).filter(|_| named <= LEADERS.1) else {
            return Ok(None);
        };
        let mut asking =
            Scan { aggregates: Vec::new(), leaders: Some(named as u32), ..scan.clone() };
        // A row that fails a condition must fail the query, whichever group it is in.
        if !scan.conditions.iter().any(Expr::can_fail) {
            asking.conditions.extend(ranked.conditions.iter().cloned());
        }
        let replies = self.scan(&run.shard_set, &asking).await?;
        let limit = match ranked.kind {
            AggregateKind::UniqueActors(sampling) | AggregateKind::UniqueValues(_, sampling) => {
                sampling.limit
            }
            _ => None,
        };
        let (key, actor) = (&scan.keys[0], Node::Column(self.query.table.schema.actor));
        let (data_type, is_on_one_shard) = (key.data_type, key.node == actor);
        let bounding = move |_: &Job| Bounds::of(&replies, data_type, limit, is_on_one_shard);
        let Bounds { leaders, others } = self.on_pool(MERGING, bounding).await?;

        let reaching = |bar: u64| leaders.partition_point(|(bound, _)| *bound >= bar);
        if others == UNBOUNDED || reaching(others + 1) < wanted {
            return Ok(None);
        }
        let mut counted =
            reaching(UNBOUNDED).max(FIRST_COUNTED_PER_ROW * wanted).min(leaders.len());
        loop {
            let keys = leaders[..counted].iter().map(|(_, key)| &key[..]);
            let (groups, shared) =
                (self.level(run, false, of_groups(scan.clone(), keys)).await?, run.clone());
            let judging = move |job: &Job| {
                let mut first = FirstRows::new(wanted, false, &shared.memory);
                first.add(&shared.plan, &groups, job).map(|()| (first, groups))
            };
            let (first, groups) = self.on_pool(MERGING, judging).await?;
            let bar = first.bar().and_then(Value::as_i64).unwrap_or(0) as u64;
            // The bar can only rise as more are counted.
            if reaching(bar) <= counted && bar > others {
                return Ok(Some((groups, Screening { left_rows_out: true, ..first.screening })));
            } else if reaching(bar.max(others + 1)) <= counted {
                return Ok(None);
            }
            counted = reaching(bar.max(others + 1));
        }
    }
}

/// The count that a plan's rows descend by, if groups may be left unread without hiding an error.
fn ranked_count(plan: &Plan) -> Option<&Aggregate> {
    let (scan, first) = (&plan.main.scan, plan.order.first()?);
    let [Expr { node: Node::Column(_), .. }] = scan.keys[..] else { return None };
    let Node::Column(column) = first.expr.node else { return None };
    let Reads::Merge(merge) = plan.measures.get(column.checked_sub(1)?)?.reads else { return None };
    let merge = &plan.main.merges[merge];
    let is_count =
        matches!(merge.function, AggregateFunction::Count | AggregateFunction::CountDistinct);
    let mut computed =
        scan.aggregates.iter().flat_map(|it| it.conditions.iter().chain(it.arguments()));
    let suits =
        is_count && first.descending && plan.having.is_none() && !computed.any(Expr::can_fail);
    suits.then(|| &scan.aggregates[merge.aggregate])
}

impl Bounds {
    /// A group may have an estimate if it has more rows than `limit` on some shard.
    fn of(
        replies: &[ShardReply],
        key_type: DataType,
        limit: Option<u32>,
        is_on_one_shard: bool,
    ) -> Result<Self> {
        let bound =
            |rows: u64| if rows > limit.map_or(UNBOUNDED, u64::from) { UNBOUNDED } else { rows };
        let of_others = replies.iter().map(|reply| bound(reply.summary.most_other_rows));
        let on_every_shard = of_others.clone().fold(0, u64::saturating_add);
        let mut by_key = BTreeMap::new();
        for (shard, reply) in replies.iter().enumerate() {
            for page in &reply.pages {
                let [counts] = &page.partials[..] else { return Err(malformed(shard)) };
                let mut keys = &page.keys[..];
                for rows in &counts.counts {
                    let key = key::decode(key_type, &mut keys)?;
                    let lead = bound(*rows).saturating_sub(reply.summary.most_other_rows);
                    if is_on_one_shard && !key.is_null() {
                        by_key.insert(key, bound(*rows));
                    } else {
                        let total = by_key.entry(key).or_insert(on_every_shard);
                        *total = if bound(*rows) == UNBOUNDED {
                            UNBOUNDED
                        } else {
                            total.saturating_add(lead)
                        };
                    }
                }
            }
        }
        let mut others = on_every_shard;
        if is_on_one_shard {
            // Rows without an actor are on every shard.
            by_key.entry(Value::Null).or_insert(on_every_shard);
            others = of_others.max().unwrap_or(0);
        }
        let mut leaders = Vec::from_iter(by_key.into_iter().map(|(key, bound)| (bound, [key])));
        leaders.sort_by_key(|(bound, _)| Reverse(*bound));
        Ok(Self { leaders, others })
    }
}
