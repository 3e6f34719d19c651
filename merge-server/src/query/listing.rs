//! A table's own rows. They have no aggregate to merge and no mark, so they go straight into vectors.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_core::expr::Vector;
use quadrat_core::scan::{Listing, Scan};
use quadrat_core::sub_result::SubResult;
use quadrat_operators::{Batch, Column, Context, Host, ordered_rows, pick};
use quadrat_service::resources::Job;
use quadrat_sketch::HASH_CODES;
use quadrat_sql::Reader;
use quadrat_sql::plan::{Shape, key_orders};

use super::above::{ResultHost, to_batches};
use super::execute::Execution;
use super::finish::{Finished, check_size};
use super::level::{PlanRun, total_count};
use crate::cluster::ShardReply;

impl Execution<'_> {
    /// `None` unless the plan lists rows of which nothing is in doubt. Other listings are merged as groups.
    pub async fn list(&mut self, run: &Arc<PlanRun>) -> Result<Option<Finished>> {
        let (plan, mut scan) = (&run.plan, run.scan(false));
        if plan.shape != Shape::Listing || scan.derived.is_some() {
            return Ok(None);
        }
        // Counting rows is quick, and fetching too many of them is not.
        if scan.listing.is_none() && check_size(plan, plan.table_rows as usize).is_err() {
            let counted =
                self.scan(&run.shard_set, &Scan { keys: Vec::new(), ..scan.clone() }).await?;
            check_size(plan, (total_count(&counted) as usize).saturating_sub(plan.offset))?;
        }
        let is_marked = plan.doubts.of_rows || plan.outputs.iter().any(|it| it.is_marked());
        if is_marked || scan.hash_codes < HASH_CODES || run.shard_set.is_partial() {
            return Ok(None);
        }
        if scan.listing.as_ref().is_none_or(|it| it.rows >= plan.table_rows) {
            scan.listing = Some(Listing { order: Vec::new(), rows: u64::MAX });
        }
        let (replies, run) = (self.scan(&run.shard_set, &scan).await?, run.clone());
        let finishing = move |job: &Job| {
            let rows = rows_of(replies, &run, job)?;
            match run.plan.reader {
                Reader::User => to_batches(&rows, job, &run.memory),
                _ => Ok(Finished { vectors: Some(rows), ..Finished::default() }),
            }
        };
        self.on_pool("building its rows", finishing).await.map(Some)
    }
}

fn rows_of(replies: Vec<ShardReply>, run: &PlanRun, job: &Job) -> Result<SubResult> {
    let (plan, host) = (&run.plan, &ResultHost { job, memory: run.memory.sibling() });
    let context = &Context::new(host, &plan.main.scan.zone, &[], false);
    let mut keys = Vec::from_iter(plan.key_types.iter().map(|it| Vector::from_values(*it, [])));
    // Present if the shards sent each distinct row once.
    let mut counts = Vec::new();
    for page in replies.iter().flat_map(|reply| &reply.pages) {
        host.check()?;
        // The lists double as they grow.
        host.take_memory(2 * (page.keys.len() + 16 * keys.len() * page.key_lengths.len()))?;
        let mut bytes = &page.keys[..];
        for _ in &page.key_lengths {
            keys.iter_mut().try_for_each(|key| key.push_encoded(&mut bytes))?;
        }
        counts.extend(page.partials.iter().flat_map(|partial| partial.counts.iter().copied()));
    }
    drop(replies);
    let bounds = vec![0, keys.first().map_or(0, Vector::len) as u32];
    let mut batch = Batch { bounds, columns: keys.into_iter().map(Column::from).collect() };
    if !plan.order.is_empty() {
        let mut rows = ordered_rows(&batch, &key_orders(&plan.order), context)?;
        let end = plan.limit.map_or(usize::MAX, |limit| limit.saturating_add(plan.offset));
        if !counts.is_empty() {
            let repeated = pick(&counts, &rows).into_iter().zip(rows);
            rows = repeated
                .flat_map(|(count, row)| std::iter::repeat_n(row, count as usize))
                .take(end)
                .collect();
        }
        let rows = &rows[plan.offset.min(rows.len())..end.min(rows.len())];
        let columns = batch.columns.iter().map(|column| column.take(rows, context));
        batch =
            Batch { bounds: vec![0, rows.len() as u32], columns: columns.collect::<Result<_>>()? };
    }
    let batch = batch.project(None, &plan.outputs, context)?;
    let column =
        |column| batch.values(column, context).and_then(|it| it.check().map(|()| (it, None)));
    let columns = batch.columns.iter().map(column).collect::<Result<_>>()?;
    Ok(SubResult { rows: batch.rows(), columns, ..SubResult::default() })
}
