//! Fast mode: ever larger population samples, until one is precise enough.

use quadrat_core::Result;
use quadrat_sketch::HASH_CODES;

use super::aggregates::Nature;
use super::execute::Execution;
use super::finish::Finished;
use super::plan::{Measure, Plan, Shape};

const SAMPLES: [u32; 2] = [HASH_CODES / 256, HASH_CODES / 16];

impl Execution<'_> {
    /// `whole` is the plan that reads every actor.
    pub async fn answer_fast(&mut self, whole: Plan) -> Result<Finished> {
        for hash_codes in samples_to_try(&whole) {
            let plan = self.plan(hash_codes, Vec::new()).await?;
            let finished = self.answer(plan).await?;
            if finished.is_precise {
                return Ok(finished);
            }
        }
        self.answer(whole).await
    }
}

/// In hash codes.
pub fn samples_to_try(whole: &Plan) -> Vec<u32> {
    if obstacle(whole).is_some() { Vec::new() } else { SAMPLES.into() }
}

/// Why no sample can answer a plan, if none can.
pub fn obstacle(plan: &Plan) -> Option<&'static str> {
    let has = |nature| plan.measures.iter().any(|measure| measure.request.nature() == nature);
    let counts_values = |measure: &Measure| measure.counts_other_values;
    if plan.shape == Shape::Listing {
        Some("it lists rows")
    } else if has(Nature::Sketch) {
        Some("a theta sketch must be of all the rows")
    } else if plan.measures.iter().any(counts_values) {
        Some("a sample of the actors can't be scaled to a count of other values")
    } else if !(has(Nature::Count) || has(Nature::Sum) || has(Nature::Mean)) {
        Some("it has no count, sum or average to judge a sample by")
    } else {
        plan.rankings.iter().find_map(obstacle)
    }
}
