//! Variances, standard deviations and `corr`, which are readings of one state.

use quadrat_core::Result;
use quadrat_core::deviations::{Deviations, Formula};

use super::{Merged, MergedValue, Partials};

pub fn merge(partials: &Partials, formula: Formula) -> Result<Merged> {
    let add = |all: &mut Deviations, words| *all = all.plus(Deviations::from_words(words));
    let states = partials.fold(|it| it.deviations.as_chunks().0, add)?;
    let accuracy = partials.exact_unless_sampled();
    Ok(Box::new(move |group| Ok(MergedValue::new(states[group].value(formula)?, accuracy))))
}
