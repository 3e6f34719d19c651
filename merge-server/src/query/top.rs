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
use quadrat_core::scan::{Aggregate, GROUP_SLICE_STEP, Scan};
use quadrat_core::{DataType, Result, Value};
use quadrat_proto::internal::{Crowd, Page};
use quadrat_service::resources::Job;
use quadrat_sketch::HASH_CODES;
use quadrat_sql::plan::{Plan, Shape};

use super::execute::Execution;
use super::finish::{FirstRows, MergedRows, Screening};
use super::level::PlanRun;
use super::merge::{Groups, Slices, merge};
use crate::cluster::{ShardReply, SlicedScan};

/// The last scan lists the keys of so many groups at most.
const MAX_TOP_ROWS: usize = 10_000;
/// A slice, or one shard's whole reply, has a group for so many bytes of the budget, within limits.
const BUDGET_BYTES_PER_GROUP: usize = 4096;
const GROUPS_AT_ONCE: (usize, usize) = (1 << 14, 1 << 17);
/// About what a group takes on a shard and here, for its key and for each aggregate.
const GROUP_BYTES: u64 = 100;
/// All the groups are merged at once if they fit this share of the budget.
pub const TOP_BUDGET_SHARE: usize = 4;
/// Groups of fewer rows than this merge faster in slices, which fit the CPU's cache.
const ROWS_PER_SMALL_GROUP: u64 = 4;

/// How many of its first rows a plan needs, if it is a top-N.
pub fn top_rows(plan: &Plan) -> Option<usize> {
    let scan = &plan.main.scan;
    let is_plain = plan.shape == Shape::Groups && plan.calendar.is_none() && plan.totals.is_none();
    // A later sort key is otherwise computed only for the rows that tie on those before it.
    let may_fail = plan.order.iter().skip(1).any(|key| key.expr.can_fail());
    let suits = is_plain && !may_fail && !scan.keys.is_empty() && scan.hash_codes == HASH_CODES;
    Some(plan.limit?.saturating_add(plan.offset))
        .filter(|rows| suits && (1..=MAX_TOP_ROWS).contains(rows))
}

impl Execution<'_> {
    /// The groups of the main level that the result needs, and what is known of the others.
    pub async fn main_groups(&mut self, run: &Arc<PlanRun>) -> Result<(Groups, Screening)> {
        let (scan, budget_bytes) = (run.scan(false), self.resources.budget_bytes());
        let at_once =
            (budget_bytes / BUDGET_BYTES_PER_GROUP).clamp(GROUPS_AT_ONCE.0, GROUPS_AT_ONCE.1);
        if let Some(wanted) = top_rows(&run.plan) {
            let limited = Scan { max_groups: Some(at_once as u32), ..scan.clone() };
            let Crowd { groups, rows } =
                match self.level_unless_crowded(run, false, limited).await? {
                    Ok(groups) => return Ok((groups, Screening::default())),
                    Err(crowd) => crowd,
                };
            if let Some(groups) = self.leading_groups(run, wanted).await? {
                return Ok((groups, Screening { left_rows_out: true, ..Screening::default() }));
            }
            let bytes = groups * GROUP_BYTES * (1 + scan.aggregates.len() as u64);
            let fits = bytes <= (budget_bytes / TOP_BUDGET_SHARE) as u64;
            // One group's exact count may itself need slices.
            let has_whole_sets = scan.aggregates.iter().any(Aggregate::keeps_every_hash);
            if !has_whole_sets && (!fits || rows < ROWS_PER_SMALL_GROUP * groups) {
                let slices = Slices::new(groups as f64, at_once as f64, GROUP_SLICE_STEP);
                let first = self.first_rows_by_slices(run, slices, wanted).await?;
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
        let (resources, shared) = (self.resources.clone(), run.clone());
        let mut calls = SlicedScan::new(
            &run.shard_set,
            (&self.query.table, &run.scan(false)),
            true,
            self.deadline,
            &resources,
        )?;
        let add = move |first: &mut FirstRows, job: &Job, pages: &[&[Page]]| {
            let all = Vec::from_iter(0..shared.plan.main.scan.aggregates.len());
            let (groups, memory) =
                (merge(shared.scope(false, job), &all, pages)?, shared.memory.sibling());
            first.add(MergedRows::new(
                &shared.plan,
                &groups,
                None,
                shared.shard_set.is_partial(),
                job,
                &memory,
            )?)
        };
        let entries = |replies: &[ShardReply]| {
            replies
                .iter()
                .flat_map(|reply| &reply.pages)
                .map(|page| page.key_lengths.len() as u64)
                .sum()
        };
        self.fold_slices(&mut calls, slices, entries, FirstRows::new(wanted, &run.memory), add)
            .await
    }
}

/// A scan of the groups that have these keys. With several keys it reads their other combinations
/// too, which are whole groups as well.
pub fn of_groups<'v>(mut scan: Scan, groups: impl Iterator<Item = &'v [Value]> + Clone) -> Scan {
    let test = |function, key: &Expr| Expr::call(function, vec![key.clone()], DataType::Boolean);
    for (position, key) in scan.keys.iter().enumerate() {
        let mut values = BTreeSet::from_iter(groups.clone().map(|keys| keys[position].clone()));
        let is_null = values.remove(&Value::Null).then(|| test(Function::IsNull, key));
        let tests =
            [test(Function::In(values.into_iter().collect()), key)].into_iter().chain(is_null);
        scan.conditions.push(Expr::call(Function::Or, tests.collect(), DataType::Boolean));
    }
    scan
}
