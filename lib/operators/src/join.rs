//! Joins of an actor's rows with more of the same actor's.

use std::ops::Range;

use quadrat_core::expr::{Data, Expr, State, Vector};
use quadrat_core::relation::{Join, JoinKind};
use quadrat_core::{DataType, Error, Result};

use crate::batch::renumbered;
use crate::column::NO_ROW;
use crate::selection::{flag, ranges};
use crate::sort::{self, partition_point};
use crate::{Batch, Column, Context, Host, Selection, range_of_each_row};

/// More would take over several seconds to test.
const MAX_PAIRS_PER_ACTOR: u64 = 1 << 28;
const PAIRS_AT_ONCE: usize = 1 << 14;

pub(crate) fn run(join: &Join, mut left: Batch, right: Batch, context: &Context) -> Result<Batch> {
    let is_on_right =
        |actor: &u32| right.bounds[*actor as usize] < right.bounds[*actor as usize + 1];
    context.allow(left.rows(), 16)?;
    match join.kind {
        JoinKind::Semi => {
            let flags =
                range_of_each_row(&left.bounds).into_iter().map(|actor| flag(is_on_right(&actor)));
            left.select(&Selection::of_flags(&Vec::from_iter(flags)), context)
        }
        JoinKind::Mark(set) => {
            let truths = Vec::from_iter(
                range_of_each_row(&left.bounds).iter().map(|it| i64::from(is_on_right(it))),
            );
            let absent = if context.sets[set].holds_null { State::Null } else { State::Valid };
            let states = truths
                .iter()
                .map(|truth| if *truth == 1 { State::Valid } else { absent })
                .collect();
            left.columns
                .push(Vector::new(DataType::Boolean, Data::Integers(truths), states).into());
            Ok(left)
        }
        JoinKind::Inner | JoinKind::Left | JoinKind::Full => pair_up(join, &left, right, context),
    }
}

fn pair_up(join: &Join, left: &Batch, mut right: Batch, context: &Context) -> Result<Batch> {
    let right_keys = Vec::from_iter(join.equal.iter().map(|[_, right]| *right));
    sort::sort(&mut right, &sort::ascending(&right_keys), context)?;
    let candidates = candidates(join, left, &right, context)?;
    let mut pairs =
        Pairs { join, sides: [left, &right], context, rows: Default::default(), tested: 0 };
    let mut matched = Vec::new();
    for (row, others) in (0..).zip(&candidates) {
        for others in others
            .clone()
            .step_by(PAIRS_AT_ONCE)
            .map(|from| from..others.end.min(from + PAIRS_AT_ONCE as u32))
        {
            pairs.rows[1].extend(others);
            pairs.rows[0].resize(pairs.rows[1].len(), row);
            if pairs.rows[0].len() >= pairs.tested + PAIRS_AT_ONCE {
                pairs.test()?;
            }
        }
    }
    pairs.test()?;
    let [mut lefts, mut rights] = pairs.rows;
    if join.kind != JoinKind::Inner {
        context.allow(lefts.len() + left.rows(), 4 * size_of::<u32>())?;
        let mut each = lefts.iter().copied().zip(rights).peekable();
        for row in 0..left.rows() as u32 {
            matched.push(each.next_if(|pair| pair.0 == row).unwrap_or((row, NO_ROW)));
            matched.extend(std::iter::from_fn(|| each.next_if(|pair| pair.0 == row)));
        }
        (lefts, rights) = matched.into_iter().unzip();
    }
    let mut bounds = bounds_of(&lefts, left);
    if join.kind == JoinKind::Full {
        context.allow(right.rows(), 5 * size_of::<u32>())?;
        let mut is_matched = vec![false; right.rows()];
        rights
            .iter()
            .filter(|row| **row != NO_ROW)
            .for_each(|row| is_matched[*row as usize] = true);
        rights.extend((0..).zip(is_matched).filter(|it| !it.1).map(|(row, _)| row));
        lefts.resize(rights.len(), NO_ROW);
        bounds.last_mut().into_iter().for_each(|end| *end = rights.len() as u32);
    }
    let of_left = left.columns.iter().map(|column| match join.kind {
        JoinKind::Full => column.take_or_null(&lefts, context),
        _ => column.take(&lefts, context),
    });
    let of_right = right.columns.iter().map(|column| column.take_or_null(&rights, context));
    Ok(Batch { columns: of_left.chain(of_right).collect::<Result<_>>()?, bounds })
}

/// For each row on the left, the rows on the right that have its actor and its other keys.
fn candidates(
    join: &Join,
    left: &Batch,
    right: &Batch,
    context: &Context,
) -> Result<Vec<Range<u32>>> {
    // Ranks compare only within one column, so each key's two sides become one.
    let mut both = Vec::new();
    for [ours, theirs] in &join.equal[1..] {
        let mut values = Vector::clone(&*left.values(&left.columns[*ours], context)?);
        values.append(Vector::clone(&*right.values(&right.columns[*theirs], context)?));
        context.host.take_memory(values.memory_bytes())?;
        both.push(Column::from(values));
    }
    let both = Batch { bounds: Vec::new(), columns: both };
    let keys =
        sort::ranks_of(&both, &sort::ascending(&Vec::from_iter(0..both.columns.len())), context)?;
    let has_null = |row: usize| {
        both.columns
            .iter()
            .any(|it| matches!(it, Column::Plain(key) if key.states[row] == State::Null))
    };
    let mut all = Vec::with_capacity(left.rows());
    for (ours, theirs) in ranges(&left.bounds).zip(ranges(&right.bounds)) {
        let mut pairs = 0;
        for row in ours.clone() {
            let order =
                |other: usize| sort::compare(&keys, (left.rows() + other) as u32, row as u32);
            let others = match keys.is_empty() {
                true => theirs.clone(),
                false if has_null(row) => 0..0,
                false => {
                    partition_point(theirs.clone(), |it| order(it).is_lt())
                        ..partition_point(theirs.clone(), |it| order(it).is_le())
                }
            };
            pairs += others.len() as u64;
            all.push(others.start as u32..others.end as u32);
        }
        if pairs > MAX_PAIRS_PER_ACTOR {
            return Err(Error::Exhausted(format!(
                "a join pairs {} rows with {}, of one actor or of two results, which gives {pairs} pairs, and the limit is \
                 {MAX_PAIRS_PER_ACTOR}; group or filter one side first, or use a window or funnel(...)",
                ours.len(),
                theirs.len()
            )));
        }
    }
    Ok(all)
}

/// The actors' bounds among some ascending rows of `left`.
fn bounds_of(rows: &[u32], left: &Batch) -> Vec<u32> {
    let mut before = 0;
    let among = |bound: &u32| {
        before += rows[before..].iter().take_while(|row| *row < bound).count();
        before as u32
    };
    left.bounds.iter().map(among).collect()
}

/// Pairs of rows. The first `tested` have met the join's conditions.
struct Pairs<'a> {
    join: &'a Join,
    sides: [&'a Batch; 2],
    context: &'a Context<'a>,
    rows: [Vec<u32>; 2],
    tested: usize,
}

impl Pairs<'_> {
    fn test(&mut self) -> Result<()> {
        let Self { join, sides: [left, right], context, tested, .. } = *self;
        context.host.check()?;
        let mut read = Vec::from_iter(join.conditions.iter().flat_map(Expr::columns));
        read.sort_unstable();
        read.dedup();
        // What testing takes is small and goes at once, so it must not add up in the budget.
        let passing = Passing(context);
        let passing = Context::new(&passing, context.zone, context.sets, context.is_actorless);
        let column = |at: &usize| match at.checked_sub(left.columns.len()) {
            None => left.columns[*at].take(&self.rows[0][tested..], &passing),
            Some(at) => right.columns[at].take(&self.rows[1][tested..], &passing),
        };
        let columns = read.iter().map(column).collect::<Result<_>>()?;
        let batch = Batch { bounds: bounds_of(&self.rows[0][tested..], left), columns };
        let conditions = Vec::from_iter(join.conditions.iter().map(|it| renumbered(it, &read)));
        if let Some(only) = batch.passing(&conditions, &passing)? {
            for rows in &mut self.rows {
                (tested..)
                    .zip(&only.rows)
                    .for_each(|(to, from)| rows[to] = rows[tested + *from as usize]);
                rows.truncate(tested + only.rows.len());
            }
        }
        self.tested = self.rows[0].len();
        if self.tested >= NO_ROW as usize / 2 {
            return Err(Error::Exhausted(
                "a join gives over 2 billion rows for a few actors; filter it".into(),
            ));
        }
        // Two lists, which double as they grow.
        context.host.take_memory(4 * size_of::<u32>() * (self.tested - tested))
    }
}

/// A host whose memory is charged only where it is large.
struct Passing<'a>(&'a Context<'a>);

impl Host for Passing<'_> {
    fn check(&self) -> Result<()> {
        self.0.host.check()
    }

    fn take_memory(&self, bytes: usize) -> Result<()> {
        if bytes > 512 * PAIRS_AT_ONCE { self.0.host.take_memory(bytes) } else { Ok(()) }
    }

    fn actors(&self) -> Vector {
        self.0.actors().clone()
    }
}
