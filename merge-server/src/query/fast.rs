//! Fast mode: ever larger population samples, until one is precise enough.

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_sketch::{FEWEST_ACTORS, HASH_CODES, limit_for};
use quadrat_sql::aggregates::Nature;
use quadrat_sql::plan::{Measure, Plan, Shape};

use super::execute::Execution;
use super::finish::Finished;
use super::forecast::Forecaster;
use crate::cluster::ShardSet;

const SAMPLES: [u32; 2] = [HASH_CODES / 256, HASH_CODES / 16];
/// Statistics are trusted to be right within this factor.
const MARGIN: f64 = 2.0;

impl Execution<'_> {
    /// `whole` is the plan that reads every actor.
    pub async fn answer_fast(
        &mut self,
        shard_set: &ShardSet,
        whole: Arc<Plan>,
    ) -> Result<Finished> {
        // A partial answer has no intervals to judge a sample by.
        if obstacle(&whole).is_some() || shard_set.is_partial() {
            return self.answer_on(shard_set, whole).await;
        }
        let (statistics, max_error) =
            (self.current_statistics(&whole).await?, self.query.settings.max_error);
        let choosing = move |it: &Forecaster| (samples_to_try(&whole, max_error, it), whole);
        let (samples, whole) = self.with_forecaster(statistics, choosing).await?;
        for hash_codes in samples {
            let plan = self.plan(hash_codes, Vec::new()).await?;
            let finished = self.answer_on(shard_set, plan).await?;
            if finished.is_precise {
                return Ok(finished);
            }
        }
        self.answer_on(shard_set, whole).await
    }
}

/// The sizes, in hash codes, of the samples that may hold enough actors.
pub fn samples_to_try(whole: &Plan, max_error: f64, forecaster: &Forecaster) -> Vec<u32> {
    if obstacle(whole).is_some() {
        return Vec::new();
    }
    // A total is most precise when all actors add the same, and it is then a count of actors. A
    // mean of like values is precise from the start.
    let has_total = has(whole, Nature::Count) || has(whole, Nature::Sum);
    let needed = if has_total { limit_for(max_error) } else { FEWEST_ACTORS };
    let actors_per_code = forecaster.actors(whole) / f64::from(HASH_CODES);
    let may_do = |codes: &u32| MARGIN * actors_per_code * f64::from(*codes) >= needed as f64;
    SAMPLES.into_iter().filter(may_do).collect()
}

fn has(plan: &Plan, nature: Nature) -> bool {
    plan.measures.iter().any(|measure| measure.request.nature() == nature)
}

/// Why no sample can answer a plan, if none can.
pub fn obstacle(plan: &Plan) -> Option<&'static str> {
    let counts_values = |measure: &Measure| measure.counts_other_values;
    if plan.shape == Shape::Listing {
        Some("it lists rows")
    } else if let Some(obstacle) = plan.obstacle {
        Some(obstacle.cause())
    } else if has(plan, Nature::Sketch) {
        Some("a theta sketch must be of all the rows")
    } else if plan.measures.iter().any(counts_values) {
        Some("a sample of the actors can't be scaled to a count of other values")
    } else if !plan.measures.iter().any(|measure| measure.request.nature().has_interval()) {
        Some("it has no count, sum or average to judge a sample by")
    } else {
        plan.rankings.iter().find_map(|ranking| obstacle(ranking))
    }
}
