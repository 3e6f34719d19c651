//! A table's own rows, without a LIMIT.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_core::expr::{Expr, Node, Vector};
use quadrat_core::result::SubResult;
use quadrat_core::scan::{Listing, Scan};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sql::Reader;
use quadrat_sql::plan::{Plan, Shape};

use super::execute::Execution;
use super::finish::check_size;
use super::level::total_count;
use crate::cluster::{ShardSet, Terms};

fn lists_whole(plan: &Plan) -> bool {
    plan.shape == Shape::Listing && plan.limit.is_none() && plan.main.scan.derived.is_none()
}

impl Execution<'_> {
    /// Counting a table's rows is quick, and fetching too many of them is not.
    pub async fn check_listed_rows(&mut self, shard_set: &ShardSet, plan: &Plan) -> Result<()> {
        if !lists_whole(plan) || check_size(plan, plan.table_rows as usize).is_ok() {
            return Ok(());
        }
        let counted =
            self.scan(shard_set, &Scan { keys: Vec::new(), ..plan.main.scan.clone() }).await?;
        check_size(plan, (total_count(&counted) as usize).saturating_sub(plan.offset))
    }

    /// A lookup's rows need no merge and no order, so they go straight into vectors. `None` if the plan
    /// asks for more than that. `memory` keeps what they take.
    pub async fn fetch(
        &mut self,
        plan: &Arc<Plan>,
        memory: &Arc<Reservation>,
    ) -> Result<Option<SubResult>> {
        let key_of =
            |output: &Expr| if let Node::Column(key) = output.node { Some(key) } else { None };
        let is_plain = plan.reader == Reader::Search
            && plan.offset == 0
            && !plan.doubts.of_rows
            && !self.query.settings.allow_partial;
        let outputs = plan.outputs.iter().map(key_of).collect::<Option<Vec<_>>>();
        let Some(outputs) = outputs.filter(|_| is_plain && lists_whole(plan)) else {
            return Ok(None);
        };
        let attempt = |shard_set: ShardSet| {
            let (mut execution, listing) =
                (self.clone(), Some(Listing { order: Vec::new(), rows: u64::MAX }));
            async move {
                execution.check_listed_rows(&shard_set, plan).await?;
                let replies =
                    execution.scan(&shard_set, &Scan { listing, ..plan.main.scan.clone() }).await?;
                Ok((replies, execution.stats))
            }
        };
        let replies;
        (replies, self.stats) =
            self.backend.cluster.on_shard_set(Terms::whole_by(self.deadline), attempt).await?;
        let (plan, memory) = (plan.clone(), memory.clone());
        let decoding = move |job: &Job| {
            let mut keys =
                Vec::from_iter(plan.key_types.iter().map(|it| Vector::from_values(*it, [])));
            for page in replies.iter().flat_map(|reply| &reply.pages) {
                job.check()?;
                // The lists double as they grow.
                memory.grow(2 * (page.keys.len() + 16 * keys.len() * page.key_lengths.len()))?;
                let mut bytes = &page.keys[..];
                for _ in &page.key_lengths {
                    keys.iter_mut().try_for_each(|key| key.push_encoded(&mut bytes))?;
                }
            }
            let keys = Vec::from_iter(keys.into_iter().map(Arc::new));
            let columns = outputs.iter().map(|key| (keys[*key].clone(), None)).collect();
            Ok(Some(SubResult { rows: keys[0].len(), columns, ..SubResult::default() }))
        };
        self.on_pool("building its rows", decoding).await
    }
}
