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
use self::totals::{Start, Total};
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
    let mut keep = |places: Vec<usize>, (finished, rows): (AggregateStates, u64)| {
        outputs.extend(places.into_iter().zip(finished));
        rows_scanned = rows.max(rows_scanned);
    };
    for (place, aggregate) in context.scan.aggregates.iter().enumerate() {
        let conditions = &aggregate.conditions[..];
        let scales = matches!(aggregate.kind, AggregateKind::Count | AggregateKind::Sum(_));
        let mut total = |value, start: Start| {
            totals.push((place, Total { conditions, value, start, scales }));
        };
        match &aggregate.kind {
            AggregateKind::Count => total(None, || Box::new(Count::default())),
            AggregateKind::Sum(value) if value.data_type == DataType::Float => {
                total(Some(value), || Box::new(Sum::<f64>::default()));
            }
            AggregateKind::Sum(value) => total(Some(value), || Box::new(Sum::<i128>::default())),
            AggregateKind::Min(value) => total(Some(value), || Box::new(Extreme::new(Less))),
            AggregateKind::Max(value) => total(Some(value), || Box::new(Extreme::new(Greater))),
            AggregateKind::Quantiles(value) => {
                total(Some(value), || Box::new(Distributions::default()))
            }
            AggregateKind::UniqueActors(sampling) => {
                actors.push((place, actors::ActorRequest { conditions, sampling: *sampling }));
            }
            AggregateKind::UniqueValues(value, sampling) => {
                let done = values::run(context, segments, conditions, value, *sampling, spread)?;
                keep(vec![place], done);
            }
        }
    }
    if !actors.is_empty() {
        let (places, requests): (_, Vec<_>) = actors.into_iter().unzip();
        keep(places, actors::run(context, segments, &requests, spread)?);
    }
    // A scan without aggregates still has its groups to find.
    if !totals.is_empty() || context.scan.aggregates.is_empty() {
        let (places, requests): (_, Vec<_>) = totals.into_iter().unzip();
        keep(places, totals::run(context, segments, &requests, spread)?);
    }
    outputs.sort_by_key(|(place, _)| *place);
    Ok((outputs.into_iter().map(|(_, output)| output).collect(), rows_scanned))
}
