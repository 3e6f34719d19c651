//! The first few rows of very many groups, without holding them all.
//!
//! Such a scan is first sent with a limit on its groups. If a shard has more, the groups that matter
//! are found another way, and a last scan reads only those. So the rows are always the ones that a
//! scan of every group would give. There are two ways to find them:
//!
//! - If the order is by a count, [the groups with the most rows](super::leaders) are tried.
//! - Otherwise the groups come a slice at a time, and only the best so far are kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use quadrat_core::expr::{Expr, Function};
use quadrat_core::scan::{Aggregate, AggregateKind, GROUP_SLICE_STEP, Scan};
use quadrat_core::{DataType, Result, Value, key};
use quadrat_proto::internal::{Crowd, Page};
use quadrat_service::resources::Job;
use quadrat_sketch::{HASH_CODES, Hashed};
use quadrat_sql::plan::{Plan, Shape};

use super::execute::Execution;
use super::finish::{FirstRows, Screening};
use super::forecast::{BIN_BYTES, FREQUENCY_BYTES, QUANTILE_BINS};
use super::level::PlanRun;
use super::merge::{Groups, Slices, merge};
use crate::cluster::ShardReply;

/// The last scan lists the keys of so many groups at most.
const MAX_TOP_ROWS: usize = 10_000;
/// One shard's whole reply, or a slice from all, has a group for so many bytes of the budget, within limits.
const BUDGET_BYTES_PER_GROUP: usize = 4096;
const GROUPS_AT_ONCE: (usize, usize) = (1 << 14, 1 << 17);
/// About what a group takes on a shard and here, for its key and for each aggregate.
const STATE_BYTES: u64 = 100;
/// A long key or a sketch is held by its shard, in a page, and here.
const COPIES: u64 = 3;
/// All the groups are merged at once if they fit this share of the budget.
pub const TOP_BUDGET_SHARE: usize = 4;
/// Groups of fewer rows than this merge faster in slices, which fit the CPU's cache.
const ROWS_PER_SMALL_GROUP: u64 = 4;

/// How many of its first rows a plan needs, if it is a top-N.
pub fn top_rows(plan: &Plan) -> Option<usize> {
    let scan = &plan.main.scan;
    let is_plain = plan.shape == Shape::Groups
        && plan.calendar.is_none()
        && plan.totals.is_none()
        && scan.derived.is_none();
    // A later sort key is otherwise computed only for the rows that tie on those before it.
    let may_fail = plan.order.iter().skip(1).any(|key| key.expr.can_fail());
    let suits = is_plain && !may_fail && !scan.keys.is_empty() && scan.hash_codes == HASH_CODES;
    Some(plan.limit?.saturating_add(plan.offset))
        .filter(|rows| suits && (1..=MAX_TOP_ROWS).contains(rows))
}

/// How many groups a shard may send of a top-N before it is crowded.
pub fn groups_at_once(budget_bytes: usize) -> usize {
    (budget_bytes / BUDGET_BYTES_PER_GROUP).clamp(GROUPS_AT_ONCE.0, GROUPS_AT_ONCE.1)
}

impl Execution<'_> {
    /// The groups of the main level that the result needs, and what is known of the others.
    pub async fn main_groups(&mut self, run: &Arc<PlanRun>) -> Result<(Groups, Screening)> {
        let (scan, budget_bytes) = (run.scan(false), self.resources.budget_bytes());
        if let Some(wanted) = top_rows(&run.plan) {
            let at_once = groups_at_once(budget_bytes);
            let limited = Scan { max_groups: Some(at_once as u32), ..scan.clone() };
            let crowd = match self.level_unless_crowded(run, false, limited).await? {
                Ok(groups) => return Ok((groups, Screening::default())),
                Err(crowd) => crowd,
            };
            if let Some(found) = self.leading_groups(run, wanted).await? {
                return Ok(found);
            }
            let bytes = most_bytes(&scan, crowd);
            let fits = bytes <= (budget_bytes / TOP_BUDGET_SHARE) as f64;
            // One group's exact count may itself need slices.
            let has_whole_sets = scan.aggregates.iter().any(Aggregate::keeps_every_hash);
            if !has_whole_sets && (!fits || crowd.rows < ROWS_PER_SMALL_GROUP * crowd.groups) {
                let slices =
                    Slices::new(bytes, (2 * at_once as u64 * STATE_BYTES) as f64, GROUP_SLICE_STEP);
                // One more, so that the last scan sees a tie at the cut as a scan of all would.
                let first = self.first_rows_by_slices(run, slices, wanted + 1).await?;
                let groups = self.level(run, false, of_groups(scan, first.keys())).await?;
                return Ok((groups, first.screening));
            }
        }
        Ok((self.level(run, false, scan).await?, Screening::default()))
    }

    async fn first_rows_by_slices(
        &mut self,
        run: &Arc<PlanRun>,
        slices: Slices,
        wanted: usize,
    ) -> Result<FirstRows> {
        let (mut calls, shared) = (self.sliced_scan(run, &run.scan(false), true)?, run.clone());
        let add = move |first: &mut FirstRows, job: &Job, pages: &[&[Page]]| {
            let all = Vec::from_iter(0..shared.plan.main.scan.aggregates.len());
            first.add(&shared.plan, &merge(shared.scope(false, job), &all, pages)?, job)
        };
        let first = FirstRows::new(wanted, run.shard_set.is_partial(), &run.memory);
        self.fold_slices(&mut calls, slices, bytes_of, first, add).await
    }
}

/// About the most that a crowd takes, on the shards and here.
fn most_bytes(scan: &Scan, Crowd { groups, rows }: Crowd) -> f64 {
    let (groups, rows) = (groups as f64, rows as f64);
    let sketch_bytes = scan.aggregates.iter().map(|aggregate| match aggregate.kind {
        AggregateKind::UniqueValues(_, sampling) => {
            8.0 * rows.min(groups * sampling.limit.map_or(f64::MAX, f64::from))
        }
        AggregateKind::Quantiles(_) => BIN_BYTES * rows.min(groups * QUANTILE_BINS),
        AggregateKind::Frequencies(_) => FREQUENCY_BYTES * rows,
        _ => 0.0,
    });
    let states = (STATE_BYTES * (1 + scan.aggregates.len() as u64)) as f64;
    groups * states + COPIES as f64 * sketch_bytes.sum::<f64>()
}

/// The same for a slice that has come.
fn bytes_of(replies: &[ShardReply]) -> u64 {
    let of_page = |page: &Page| {
        let states = STATE_BYTES * (page.key_lengths.len() * (1 + page.partials.len())) as u64;
        states.max(COPIES * page.used_bytes() as u64)
    };
    replies.iter().flat_map(|reply| &reply.pages).map(of_page).sum()
}

/// A scan of the groups that have these keys.
pub fn of_groups<'v>(mut scan: Scan, groups: impl Iterator<Item = &'v [Value]> + Clone) -> Scan {
    let test = |function, key: &Expr| Expr::call(function, vec![key.clone()], DataType::Boolean);
    // Each key is tested apart, which a shard can do by codes.
    for (position, key) in scan.keys.iter().enumerate() {
        let mut values = BTreeSet::from_iter(groups.clone().map(|keys| keys[position].clone()));
        let is_null = values.remove(&Value::Null).then(|| test(Function::IsNull, key));
        let tests =
            [test(Function::In(values.into_iter().collect()), key)].into_iter().chain(is_null);
        scan.conditions.push(Expr::call(Function::Or, tests.collect(), DataType::Boolean));
    }
    // That leaves their other combinations. One that has the same hash only adds a whole group.
    if scan.keys.len() > 1 {
        let hash = |keys: &[Value]| {
            let mut bytes = Vec::new();
            keys.iter().for_each(|value| key::encode(value, &mut bytes));
            Value::Integer(Hashed::bytes(&bytes).hash as i64)
        };
        let tuple = Expr::call(Function::Tuple, scan.keys.clone(), DataType::Integer);
        scan.conditions.push(test(Function::In(groups.map(hash).collect()), &tuple));
    }
    scan
}
