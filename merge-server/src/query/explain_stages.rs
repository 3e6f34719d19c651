//! `EXPLAIN` for a statement's stages: its subqueries in the order in which they run, and then itself.

use quadrat_core::result::{Cell, ResultBatch};
use quadrat_core::{Result, Schema, Value};
use quadrat_sql::plan::{Place, Stage, Subquery};
use quadrat_sql::steps;

use super::finish::Finished;
use super::stages::{StageQuery, Stages};

impl Stages<'_> {
    pub async fn explain(&self, query: StageQuery, stage: Stage) -> Result<Finished> {
        let subqueries = self.plan_subqueries(&query, &stage).await?;
        let order = Vec::from_iter(subqueries.iter().map(|(subquery, ..)| subquery.clone()));
        let mut all = Finished::default();
        for (subquery, query, stage) in subqueries {
            let reads = if subquery.is_searched { "is looked up in" } else { "is read by" };
            let detail = format!("runs first, and its result {reads} the query around it");
            all.batches.push(line("stage", name_of(&subquery, &order), &detail));
            self.explain_stage(query, stage, &order, &mut all).await?;
        }
        all.batches
            .extend((!order.is_empty()).then(|| line("stage", "the answer".into(), "runs last")));
        self.explain_stage(query, stage, &order, &mut all).await.map(|()| all)
    }

    async fn explain_stage(
        &self,
        query: StageQuery,
        stage: Stage,
        order: &[Subquery],
        all: &mut Finished,
    ) -> Result<()> {
        let names = |parts: &[Subquery]| {
            Vec::from_iter(parts.iter().map(|it| name_of(it, order))).join(" and ")
        };
        match stage.place {
            Place::Shards { plan: Some(plan), .. } => {
                let Finished { batches, warnings, .. } =
                    self.execution(query).explain(plan).await?;
                all.batches.extend(batches);
                all.warnings.extend(warnings);
            }
            // The rest of its plan depends on what the subqueries give.
            Place::Shards { .. } => {
                let subject =
                    format!("scan {}, with {}", query.tables[0].name, names(&stage.needs));
                all.batches.push(line(
                    "block",
                    subject,
                    "in the scan on each shard, and then merged",
                ));
            }
            Place::MergeServer(above) => {
                let inputs = Vec::from_iter(above.inputs.iter().map(|input| {
                    let name = match &input.written {
                        Some(_) => "the rows that the query lists".into(),
                        None if input.parts.is_empty() => "one row".into(),
                        None => names(&input.parts),
                    };
                    (name, input.schema())
                }));
                let describing = move |_: &_| {
                    let inputs = Vec::from_iter(
                        inputs
                            .iter()
                            .map(|(name, schema): &(String, Schema)| (name.as_str(), schema)),
                    );
                    Ok(steps::describe(&above.relation, &inputs, &query.settings.zone))
                };
                let steps = self.on_pool("being planned", describing).await?;
                all.batches.extend(
                    steps.into_iter().map(|step| line("block", step, "on the merge server")),
                );
            }
        }
        Ok(())
    }
}

fn name_of(subquery: &Subquery, order: &[Subquery]) -> String {
    format!("subquery {}", 1 + order.iter().take_while(|it| *it != subquery).count())
}

fn line(step: &str, subject: String, detail: &str) -> ResultBatch {
    let cells = [step.into(), subject, detail.into()].map(Value::Text).map(Cell::exact);
    ResultBatch::from_rows(cells.len(), vec![cells])
}
