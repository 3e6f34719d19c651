//! The aggregates, and the passes that compute them.

mod actors;
mod code_sets;
mod count;
mod counter;
pub mod derived;
mod deviations;
mod extreme;
mod frequencies;
mod moments;
pub mod pages;
mod pilot;
mod quantiles;
mod samples;
mod sightings;
mod spread;
mod sum;
mod tally;
mod totals;
mod values;
mod whole_sets;

use std::cmp::Ordering::{Greater, Less};

use quadrat_core::scan::{Aggregate, AggregateKind};
use quadrat_core::{DataType, Result};

use self::count::Count;
use self::deviations::GroupDeviations;
use self::extreme::Extreme;
use self::frequencies::Frequencies;
use self::pages::GroupStates;
use self::quantiles::Distributions;
pub use self::spread::Spread;
use self::sum::Sum;
use self::totals::{Start, Total};
pub use self::values::whole_sets;
pub use self::whole_sets::WholeSets;
use super::blocks::{Prepared, ScanContext};

pub type AggregateStates = Vec<Box<dyn GroupStates>>;

/// Hands each aggregate to its pass. Gives their outputs, and the most rows that any pass read.
/// With no aggregates, it only finds the groups.
pub fn run<'a>(
    context: &'a ScanContext<'a>,
    segments: &[Prepared<'a>],
    aggregates: &[&'a Aggregate],
    spread: &mut Option<Spread>,
) -> Result<(AggregateStates, usize)> {
    let (mut totals, mut actors) = (Vec::new(), Vec::new());
    let (mut outputs, mut rows_scanned) = (Vec::new(), 0);
    let mut keep = |places: Vec<usize>, (finished, rows): (AggregateStates, usize)| {
        outputs.extend(places.into_iter().zip(finished));
        rows_scanned = rows.max(rows_scanned);
    };
    for (place, aggregate) in aggregates.iter().copied().enumerate() {
        match &aggregate.kind {
            AggregateKind::UniqueActors(sampling) => {
                let conditions = &aggregate.conditions[..];
                actors.push((place, actors::ActorRequest { conditions, sampling: *sampling }));
            }
            AggregateKind::UniqueValues(value, sampling) => {
                let conditions = &aggregate.conditions[..];
                let (samples, rows) =
                    values::samples(context, segments, conditions, value, *sampling, spread)?;
                keep(vec![place], (vec![Box::new(samples)], rows));
            }
            _ => totals.extend(total_of(aggregate).map(|total| (place, total))),
        }
    }
    if !actors.is_empty() {
        let (places, requests): (_, Vec<_>) = actors.into_iter().unzip();
        keep(places, actors::run(context, segments, &requests, spread)?);
    }
    if !totals.is_empty() || aggregates.is_empty() {
        let (places, requests): (_, Vec<_>) = totals.into_iter().unzip();
        keep(places, totals::run(context, segments, &requests, spread)?);
    }
    outputs.sort_by_key(|(place, _)| *place);
    Ok((outputs.into_iter().map(|(_, output)| output).collect(), rows_scanned))
}

/// `None` for a count of distinct values.
fn total_of(aggregate: &Aggregate) -> Option<Total<'_>> {
    let start: Start = match &aggregate.kind {
        AggregateKind::Count => || Box::new(Count::default()),
        AggregateKind::Sum(value) if value.data_type == DataType::Float => {
            || Box::new(Sum::<f64>::default())
        }
        AggregateKind::Sum(_) => || Box::new(Sum::<i128>::default()),
        AggregateKind::Min(_) => || Box::new(Extreme::new(Less)),
        AggregateKind::Max(_) => || Box::new(Extreme::new(Greater)),
        AggregateKind::Quantiles(_) => || Box::new(Distributions::default()),
        AggregateKind::Frequencies(value) if value.data_type == DataType::Text => {
            || Box::new(Frequencies::<Box<[u8]>>::default())
        }
        AggregateKind::Frequencies(_) => || Box::new(Frequencies::<[u8; 8]>::default()),
        AggregateKind::Deviations(_) => || Box::new(GroupDeviations::default()),
        AggregateKind::UniqueActors(_) | AggregateKind::UniqueValues(..) => return None,
    };
    Some(Total { aggregate, start })
}
