//! Each row's frame, and aggregates over frames that move.

use std::ops::Range;

use quadrat_core::deviations::Deviations;
use quadrat_core::expr::{State, Vector};
use quadrat_core::relation::{Bound, Frame, Reducer, ReducerKind, Window};
use quadrat_core::scan::KeyOrder;
use quadrat_core::{Error, Result};

use crate::column::{NO_ROW, value_ranks};
use crate::distribution::{deviations_by_row, read_deviations};
use crate::reduce::{Total, ranks_of, seen_by};
use crate::selection::ranges;
use crate::sort::partition_point;
use crate::{Batch, Column, Context, Runs, Selection};

/// By row. A frame that is empty may end before it starts.
pub(crate) struct Frames {
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl Frames {
    pub fn peers(window: &Window, batch: &Batch, context: &Context) -> Result<Runs> {
        let keys = window.partition.iter().copied().chain(window.order.iter().map(|it| it.key));
        Runs::of(batch, &Vec::from_iter(keys), context)
    }

    pub fn new(
        Frame(start, end): Frame,
        window: &Window,
        batch: &Batch,
        partitions: &Runs,
        context: &Context,
    ) -> Result<Self> {
        let side = |bound: Bound, is_end: bool| {
            let end_of =
                |runs: &Runs| by_row(runs, |rows, _| if is_end { rows.end } else { rows.start });
            Ok::<_, Error>(match bound {
                Bound::Unbounded => end_of(partitions),
                Bound::Peers => end_of(&Self::peers(window, batch, context)?),
                Bound::Rows(later) => by_row(partitions, |rows, row| {
                    let place = later.saturating_add(row as i64).saturating_add(is_end.into());
                    place.clamp(rows.start as i64, rows.end as i64) as usize
                }),
                Bound::Value(column) => {
                    let [keys, values] = [window.order[0].key, column]
                        .map(|at| batch.values(&batch.columns[at], context));
                    let (keys, values) = (keys?, values?);
                    values.check()?;
                    let (key, value) = (
                        places(&keys, window.order[0], context)?,
                        places(&values, window.order[0], context)?,
                    );
                    by_row(partitions, |rows, row| {
                        partition_point(rows, |at| {
                            key(at) < value(row) || (is_end && key(at) == value(row))
                        })
                    })
                }
            })
        };
        Ok(Self { starts: side(start, false)?, ends: side(end, true)? })
    }

    /// The same frames, once only some rows are left.
    fn among(self, only: Option<&Selection>) -> Self {
        let Some(only) = only else { return self };
        Self { starts: only.bounds_among(&self.starts), ends: only.bounds_among(&self.ends) }
    }

    /// The row at `place` in each frame, or else its last, or [`NO_ROW`] if it has no such row.
    pub fn pick(self, place: Option<u64>, only: Option<&Selection>) -> Vec<u32> {
        let row_of = |mut rows: Range<u32>| {
            let row = match place {
                Some(place) => rows.nth(place as usize),
                None => rows.next_back(),
            };
            row.map_or(NO_ROW, |row| only.map_or(row, |only| only.rows[row as usize]))
        };
        self.among(only).all().map(row_of).collect()
    }

    fn all(&self) -> impl Iterator<Item = Range<u32>> {
        self.starts.iter().zip(&self.ends).map(|(start, end)| *start..*end)
    }

    pub fn reduce(mut self, reducer: &Reducer, batch: &Batch, context: &Context) -> Result<Column> {
        let (seen, only) = seen_by(reducer, batch, &batch.bounds, context)?;
        self = self.among(only.as_ref());
        match reducer.kind {
            ReducerKind::Count => Ok(Column::of_integers(
                reducer.data_type,
                self.all().map(|rows| rows.len() as i64).collect(),
            )),
            ReducerKind::Sum | ReducerKind::Avg => {
                let values = seen.values(&seen.columns[0], context)?;
                let totals = self.fold(
                    seen.rows(),
                    Total::default(),
                    |row| Total::of(&values, row),
                    Total::plus,
                    context,
                )?;
                Total::finish(totals.into_iter(), reducer, values.data_type)
            }
            ReducerKind::Min | ReducerKind::Max => {
                let ranks = ranks_of(&seen, 0, reducer.kind == ReducerKind::Max, context)?;
                let least = self.fold(
                    seen.rows(),
                    (i64::MAX, NO_ROW),
                    |row| (ranks[row], row as u32),
                    Ord::min,
                    context,
                )?;
                seen.columns[0]
                    .take_or_null(&Vec::from_iter(least.iter().map(|(_, row)| *row)), context)
            }
            ReducerKind::Deviations(formula) => {
                let (none, of_row) = (Deviations::default(), deviations_by_row(&seen)?);
                let states = self.fold(seen.rows(), none, of_row, Deviations::plus, context)?;
                read_deviations(states.into_iter(), formula)
            }
            _ => Err(Error::Internal("this aggregate was planned over a moving frame".into())),
        }
    }

    /// Merges each frame's rows, from a tree of their merges. A frame that only adds rows to the one
    /// before it starts from that one's result.
    fn fold<T: Copy>(
        &self,
        rows: usize,
        none: T,
        of_row: impl Fn(usize) -> T,
        merge: impl Fn(T, T) -> T,
        context: &Context,
    ) -> Result<Vec<T>> {
        context.allow(2 * rows + self.starts.len(), size_of::<T>())?;
        let mut tree = vec![none; rows];
        tree.extend((0..rows).map(of_row));
        (1..rows).rev().for_each(|node| tree[node] = merge(tree[2 * node], tree[2 * node + 1]));
        let (mut last, mut merged) = (0..0, none);
        let result = |frame: Range<u32>| {
            if frame.start != last.start || frame.end < last.end || last.is_empty() {
                (last, merged) = (frame.start..frame.start, none);
            }
            let (mut from, mut to) = (rows + last.end as usize, rows + frame.end as usize);
            while from < to {
                if from % 2 == 1 {
                    merged = merge(merged, tree[from]);
                }
                if to % 2 == 1 {
                    merged = merge(merged, tree[to - 1]);
                }
                (from, to) = (from.div_ceil(2), to / 2);
            }
            last = frame;
            merged
        };
        Ok(self.all().map(result).collect())
    }
}

fn by_row(runs: &Runs, place: impl Fn(Range<usize>, usize) -> usize) -> Vec<u32> {
    let mut places = Vec::new();
    for rows in ranges(&runs.bounds) {
        places.extend(rows.clone().map(|row| place(rows.clone(), row) as u32));
    }
    places
}

/// Gives each row's place in an order, in terms that hold across vectors of numbers or times.
fn places<'v>(
    values: &'v Vector,
    order: KeyOrder,
    context: &Context,
) -> Result<impl Fn(usize) -> (i8, i64) + use<'v>> {
    let ranks = value_ranks(values, context)?;
    Ok(move |row: usize| match values.states[row] {
        State::Null => (if order.nulls_first { -1 } else { 1 }, 0),
        _ => (0, ranks[row] ^ -i64::from(order.descending)),
    })
}
