//! The aggregates, and the passes that compute them.

mod actors;
mod count;
mod counter;
mod extreme;
mod moments;
pub mod pages;
mod quantiles;
mod samples;
mod slices;
mod spread;
mod sum;
mod tally;
mod totals;
mod values;

use std::cmp::Ordering::{Greater, Less};

use quadrat_core::scan::AggregateKind;
use quadrat_core::{DataType, Result};

pub use self::count::Count;
use self::extreme::Extreme;
use self::pages::GroupStates;
use self::quantiles::Distributions;
pub use self::spread::Spread;
use self::sum::Sum;
use self::totals::Total;
use super::blocks::{Prepared, ScanContext};

type AggregateStates = Vec<Box<dyn GroupStates>>;

/// Hands each aggregate to its pass. Gives their outputs, and the most rows that any pass read.
pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, u64)> {
    let (mut totals, mut actors) = (Vec::new(), Vec::new());
    let (mut outputs, mut rows_scanned) = (Vec::new(), 0);
    for (place, aggregate) in context.scan.aggregates.iter().enumerate() {
        let conditions = &aggregate.conditions[..];
        let total = match &aggregate.kind {
            AggregateKind::Count => Total::new(conditions, None, Count::default),
            AggregateKind::Sum(value) if value.data_type == DataType::Float => {
                Total::new(conditions, Some(value), Sum::<f64>::default)
            }
            AggregateKind::Sum(value) => Total::new(conditions, Some(value), Sum::<i128>::default),
            AggregateKind::Min(value) => Total::new(conditions, Some(value), || Extreme::new(Less)),
            AggregateKind::Max(value) => {
                Total::new(conditions, Some(value), || Extreme::new(Greater))
            }
            AggregateKind::Quantiles(value) => {
                Total::new(conditions, Some(value), Distributions::default)
            }
            AggregateKind::UniqueActors(sampling) => {
                actors.push((place, actors::ActorRequest { conditions, sampling: *sampling }));
                continue;
            }
            AggregateKind::UniqueValues(value, sampling) => {
                let (output, rows) =
                    values::run(context, segments, conditions, value, *sampling, spread)?;
                outputs.push((place, output));
                rows_scanned = rows_scanned.max(rows);
                continue;
            }
        };
        totals.push((place, total));
    }
    if !actors.is_empty() {
        let (places, requests): (Vec<_>, Vec<_>) = actors.into_iter().unzip();
        let (finished, rows) = actors::run(context, segments, &requests, spread)?;
        outputs.extend(places.into_iter().zip(finished));
        rows_scanned = rows_scanned.max(rows);
    }
    // A scan without aggregates still has its groups to find.
    if !totals.is_empty() || context.scan.aggregates.is_empty() {
        let (places, requests): (Vec<_>, Vec<_>) = totals.into_iter().unzip();
        let (finished, rows) = totals::run(context, segments, &requests, spread)?;
        outputs.extend(places.into_iter().zip(finished));
        rows_scanned = rows_scanned.max(rows);
    }
    outputs.sort_by_key(|(place, _)| *place);
    Ok((outputs.into_iter().map(|(_, output)| output).collect(), rows_scanned))
}
