//! Levels: what the shards compute for the measures, and where each measure is read afterwards.
//!
//! A level is one scan. The main one groups by all the keys. `total` drops some of them, and a
//! sample of actors travels as a size that can't be regrouped, so its measures get a second level.

use quadrat_core::expr::Expr;
use quadrat_core::scan::{Aggregate, AggregateKind, Scan};
use quadrat_sketch::SetOperation;

use super::frames::Frame;
use super::measures::{Asked, Request};
use super::position_or_push;
use super::sampling::HashCodes;
use crate::aggregates::{AggregateFunction, Arguments, Context};

pub struct Level {
    pub scan: Scan,
    pub merges: Vec<Merge>,
    pub comparisons: Vec<SetComparison>,
}

/// One reading of one of the scan's aggregates: `SUM(x)` and `AVG(x)` are two of the same.
#[derive(PartialEq)]
pub struct Merge {
    pub function: AggregateFunction,
    pub aggregate: usize,
    pub share: Option<f64>,
    pub separator: Option<String>,
}

/// A set operation. Each side is one of the scan's aggregates, in one of the plan's frames.
#[derive(PartialEq)]
pub struct SetComparison {
    pub operation: SetOperation,
    pub aggregates: [usize; 2],
    pub frames: [usize; 2],
    pub of_actors: bool,
}

/// The level of the measures inside `total`.
pub struct TotalsLevel {
    pub level: Level,
    /// The positions of its keys among the main scan's.
    pub keys: Vec<usize>,
}

pub struct Measure {
    pub request: Request,
    /// Positions in the plan's frames. It is NULL if either period is before the first event.
    pub frames: [usize; 2],
    /// Whether it is read at the level of the totals.
    pub in_totals: bool,
    pub reads: Reads,
    /// The merges whose counts an estimate can't exceed.
    pub ceilings: Vec<usize>,
    /// Whether it is a unique count or a set operation of anything but the actor.
    pub counts_other_values: bool,
    /// Whether `hash_code` may pick the values that it counts, so that it keeps them all.
    pub counts_picked_values: bool,
}

/// A position in the lists of a measure's level.
#[derive(Clone, Copy)]
pub enum Reads {
    /// The measure is TRUE.
    Nothing,
    Merge(usize),
    Comparison(usize),
}

impl Level {
    pub fn new(scan: Scan) -> Self {
        Self { scan, merges: Vec::new(), comparisons: Vec::new() }
    }

    /// Whether the shards cut some sample to a limit.
    pub fn has_limit(&self) -> bool {
        self.scan.aggregates.iter().any(|aggregate| match &aggregate.kind {
            AggregateKind::UniqueActors(sampling) | AggregateKind::UniqueValues(_, sampling) => {
                sampling.limit.is_some()
            }
            _ => false,
        })
    }

    /// The most groups that one row can count in.
    pub fn deepest_overlap(&self) -> usize {
        let Some(periods) = &self.scan.periods else { return 1 };
        let mut ends: Vec<_> = periods.iter().flat_map(|p| [(p.start, 1), (p.end, -1)]).collect();
        ends.sort_unstable();
        let depths = ends.iter().scan(0_isize, |depth, (_, step)| {
            *depth += step;
            Some(*depth)
        });
        depths.max().unwrap_or(0) as usize
    }

    fn add(&mut self, asked: &Asked, frames: [usize; 2], context: &Context) -> Reads {
        let mut scanned = |aggregate| position_or_push(&mut self.scan.aggregates, aggregate);
        match asked {
            // A funnel has become a step by now.
            Asked::Coverage | Asked::Funnel(..) => Reads::Nothing,
            Asked::Aggregate(signature, arguments) => {
                let kind = (signature.asks)(arguments.argument.clone(), context);
                let aggregate = scanned(arguments.aggregate(kind));
                let merge = Merge {
                    function: signature.function,
                    aggregate,
                    share: arguments.share,
                    separator: arguments.separator.clone(),
                };
                Reads::Merge(position_or_push(&mut self.merges, merge))
            }
            Asked::Sets { operation, sides, .. } => {
                let hashes = |side: &Arguments| {
                    scanned(side.aggregate(context.hashes(side.argument.clone(), context.exact)))
                };
                let comparison = SetComparison {
                    operation: *operation,
                    aggregates: sides.each_ref().map(hashes),
                    frames,
                    of_actors: context.is_actor(&sides[0].argument),
                };
                Reads::Comparison(position_or_push(&mut self.comparisons, comparison))
            }
        }
    }
}

/// The distinct frames of `requests`, and how many of the first have events read. Of the others,
/// only the coverage is asked. Without any request, rows still have their own period.
pub fn frames_of(requests: &[Request]) -> (Vec<Frame>, usize) {
    let mut frames = Vec::from_iter(requests.is_empty().then_some(Frame::OWN));
    let reading = requests.iter().filter(|request| !matches!(request.asked, Asked::Coverage));
    reading.flat_map(Request::frames).for_each(|frame| _ = position_or_push(&mut frames, frame));
    let read = frames.len();
    requests.iter().for_each(|request| _ = position_or_push(&mut frames, request.frame));
    (frames, read)
}

/// Gives each request's aggregates to its level.
pub fn place_measures(
    requests: Vec<Request>,
    frames: &mut Vec<Frame>,
    main: &mut Level,
    mut totals: Option<&mut Level>,
    context: &Context,
) -> Vec<Measure> {
    let mut measures = Vec::new();
    for request in requests {
        let frames = request.frames().map(|frame| position_or_push(frames, frame));
        let in_totals = request.is_total && totals.is_some();
        let counts_picked_values = request
            .counted()
            .is_some_and(|value| HashCodes::of(&request, &main.scan).may_pick(value));
        let context = &Context { exact: context.exact || counts_picked_values, ..*context };
        let level = totals.as_deref_mut().filter(|_| in_totals).unwrap_or(&mut *main);
        let reads = level.add(&request.asked, frames, context);
        let counts_other_values = request.counted().is_some_and(|value| !context.is_actor(value));
        measures.push(Measure {
            request,
            frames,
            in_totals,
            reads,
            ceilings: Vec::new(),
            counts_other_values,
            counts_picked_values,
        });
    }
    for position in 0..measures.len() {
        let level = totals.as_deref().filter(|_| measures[position].in_totals).unwrap_or(main);
        measures[position].ceilings = ceilings(&measures[position], &measures, level);
    }
    measures
}

/// A unique count is at most `COUNT(*)` and `COUNT(x)` of the same rows, if the query has those.
fn ceilings(measure: &Measure, all: &[Measure], level: &Level) -> Vec<usize> {
    let arguments = match &measure.request.asked {
        Asked::Aggregate(signature, arguments)
            if signature.function == AggregateFunction::CountDistinct =>
        {
            arguments
        }
        _ => return Vec::new(),
    };
    let bounds = [&arguments.conditions, &arguments.aggregate(AggregateKind::Count).conditions];
    let ceiling = |other: &Measure| {
        let Reads::Merge(merge) = other.reads else { return None };
        if (other.frames, other.in_totals) != (measure.frames, measure.in_totals) {
            return None;
        }
        let Aggregate { kind, conditions } = &level.scan.aggregates[level.merges[merge].aggregate];
        let is_bound = bounds.iter().any(|bound| is_same(bound, conditions));
        (*kind == AggregateKind::Count && is_bound).then_some(merge)
    };
    all.iter().filter_map(ceiling).collect()
}

/// Whether two lists of conditions differ in their order at most.
fn is_same(left: &[Expr], right: &[Expr]) -> bool {
    left.iter().all(|it| right.contains(it)) && right.iter().all(|it| left.contains(it))
}
