//! Window functions.

use std::cell::RefCell;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::relation::{Frame, Funnel, Window, WindowFunction};
use quadrat_core::scan::KeyOrder;
use quadrat_core::{DataType, Result};

use crate::column::{NO_ROW, VALUE_BYTES};
use crate::frames::Frames;
use crate::selection::{flag, ranges};
use crate::{Batch, Column, Context, Runs, Selection, funnel, range_of_each_row, reduce, sort};

pub(crate) fn run(window: &Window, mut batch: Batch, context: &Context) -> Result<Batch> {
    sort::sort(&mut batch, &window.whole_order(), context)?;
    if let ([_actor], Some(first @ KeyOrder { descending: false, .. })) =
        (&window.partition[..], window.order.first())
    {
        context.note_ascending(&batch.columns[first.key]);
    }
    let sorted = Sorted {
        window,
        partitions: Runs::of(&batch, &window.partition, context)?,
        batch: &batch,
        context,
        funnels: RefCell::default(),
    };
    let columns: Vec<_> =
        window.functions.iter().map(|it| sorted.compute(it)).collect::<Result<_>>()?;
    batch.columns.extend(columns);
    Ok(batch)
}

/// A batch in a window's order.
struct Sorted<'a> {
    window: &'a Window,
    batch: &'a Batch,
    partitions: Runs,
    context: &'a Context<'a>,
    /// One pass gives both `funnel` and `funnel_time`. These are the passes so far, by their flags.
    funnels: RefCell<Vec<(usize, Funnel, [Column; 2])>>,
}

impl Sorted<'_> {
    fn compute(&self, function: &WindowFunction) -> Result<Column> {
        let Self { window, batch, partitions, context, .. } = self;
        context.allow(batch.rows(), 2 * VALUE_BYTES)?;
        let values = |at: usize| batch.values(&batch.columns[at], context);
        let times = || values(window.order[0].key);
        let frames = |frame: &Frame| Frames::new(*frame, window, batch, partitions, context);
        match function {
            WindowFunction::RowNumber => {
                Ok(self.numbered(&partitions.flags(), |_, number, _| number))
            }
            WindowFunction::Rank | WindowFunction::DenseRank => {
                let peers = Frames::peers(window, batch, context)?;
                let is_dense = *function == WindowFunction::DenseRank;
                Ok(self.numbered(&peers.flags(), |last, number, starts_peers| match starts_peers {
                    true if is_dense && number > 1 => last + 1,
                    true => number,
                    false => last,
                }))
            }
            WindowFunction::Ntile(count) => {
                let tiles =
                    ranges(&partitions.bounds).flat_map(|rows| tiles(rows.len() as u64, *count));
                Ok(Column::of_integers(DataType::Integer, tiles.collect()))
            }
            WindowFunction::PercentRank => {
                self.shares(|before, _, rows| before / (rows - 1.0).max(1.0))
            }
            WindowFunction::CumeDist => self.shares(|before, peers, rows| (before + peers) / rows),
            WindowFunction::Shift { value, by, default, among } => {
                self.shifted(*value, *by, *default, self.rows_where(*among)?)
            }
            WindowFunction::Pick { value, place, frame, among } => {
                self.picked(*value, &frames(frame)?.pick(*place, self.rows_where(*among)?.as_ref()))
            }
            WindowFunction::Reduce(reducer, Frame::WHOLE) => {
                let reduced = reduce::reduce(reducer, batch, &partitions.bounds, context)?;
                reduced.take(&range_of_each_row(&partitions.bounds), context)
            }
            WindowFunction::Reduce(reducer, frame) => {
                frames(frame)?.reduce(reducer, batch, context)
            }
            WindowFunction::Funnel(flags, funnel) | WindowFunction::FunnelTime(flags, funnel) => {
                let mut passes = self.funnels.borrow_mut();
                let done = passes.iter().find(|it| (it.0, &it.1) == (*flags, funnel));
                let [depths, finishes] = match done {
                    Some((.., columns)) => columns.clone(),
                    None => {
                        let inputs = [&*times()?, &*values(*flags)?];
                        let columns = funnel::attempts(funnel, inputs, partitions, context)?;
                        passes.push((*flags, funnel.clone(), columns.clone()));
                        columns
                    }
                };
                Ok(if matches!(function, WindowFunction::Funnel(..)) { depths } else { finishes })
            }
            WindowFunction::SessionStart(gap) => {
                let starts = funnel::session_starts(*gap, &*times()?, partitions, context)?;
                if context.ascends(&batch.columns[window.order[0].key]) {
                    context.note_ascending(&starts);
                }
                Ok(starts)
            }
        }
    }

    /// `next` gets the last row's value, this row's number in its partition, and its flag.
    fn numbered(&self, flags: &[u8], next: impl Fn(i64, i64, bool) -> i64) -> Column {
        let (mut last, mut number) = (0, 0);
        let firsts = self.partitions.flags();
        let values = firsts.iter().zip(flags).map(|(is_first, flag)| {
            number = std::hint::select_unpredictable(*is_first != 0, 1, number + 1);
            last = next(last, number, *flag != 0);
            last
        });
        Column::of_integers(DataType::Integer, values.collect())
    }

    /// `share` gets how many rows come before a row's peers, how many those are, and the partition's size.
    fn shares(&self, share: impl Fn(f64, f64, f64) -> f64) -> Result<Column> {
        let peers = Frames::peers(self.window, self.batch, self.context)?;
        let mut peers = ranges(&peers.bounds).peekable();
        let mut shares = Vec::with_capacity(self.batch.rows());
        for rows in ranges(&self.partitions.bounds) {
            while let Some(run) = peers.next_if(|run| run.end <= rows.end) {
                let before = run.start - rows.start;
                shares.resize(run.end, share(before as f64, run.len() as f64, rows.len() as f64));
            }
        }
        let states = vec![State::Valid; shares.len()];
        Ok(Vector::new(DataType::Float, Data::Floats(shares), states).into())
    }

    fn rows_where(&self, condition: Option<usize>) -> Result<Option<Selection>> {
        let Self { batch, context, .. } = *self;
        let Some(condition) = condition else { return Ok(None) };
        context.allow(batch.rows(), 1 + 3 * size_of::<u32>())?;
        let truths = batch.values(&batch.columns[condition], context)?;
        truths.check()?;
        let flags = Vec::from_iter((0..batch.rows()).map(|row| flag(truths.is_true(row))));
        Ok(Some(Selection::of_flags(&flags)))
    }

    /// For each row, the one that is `by` later among `only`. `by` is not 0.
    fn shifted_among(&self, by: i64, only: &Selection) -> Vec<u32> {
        let (mut shifted, bounds) =
            (Vec::with_capacity(self.batch.rows()), &self.partitions.bounds);
        for (rows, own) in ranges(bounds).zip(ranges(&only.bounds_among(bounds))) {
            let (own, mut before) = (&only.rows[own], 0);
            for row in rows {
                let through = before + usize::from(own.get(before) == Some(&(row as u32)));
                let place = if by < 0 { before as i64 + by } else { through as i64 + by - 1 };
                let found = usize::try_from(place).ok().and_then(|place| own.get(place));
                shifted.push(found.copied().unwrap_or(NO_ROW));
                before = through;
            }
        }
        shifted
    }

    fn shifted(
        &self,
        value: usize,
        by: i64,
        default: Option<usize>,
        only: Option<Selection>,
    ) -> Result<Column> {
        let Self { batch, context, .. } = *self;
        let count = batch.rows() as u32;
        let by = by.clamp(-i64::from(count), count.into());
        let outside = || {
            ranges(&self.partitions.bounds).flat_map(move |rows| {
                match (by.unsigned_abs() as usize).min(rows.len()) {
                    count if by < 0 => rows.start..rows.start + count,
                    count => rows.end - count..rows.end,
                }
            })
        };
        let only = only.filter(|_| by != 0);
        if default.is_none()
            && only.is_none()
            && let Some(shifted) = batch.columns[value].shifted(by as isize, outside())
        {
            return Ok(shifted);
        }
        let mut rows = only.map_or_else(
            || {
                let mut rows = Vec::from_iter((0..count).map(|row| row.wrapping_add(by as u32)));
                outside().for_each(|row| rows[row] = NO_ROW);
                rows
            },
            |only| self.shifted_among(by, &only),
        );
        let Some(default) = default else { return self.picked(value, &rows) };
        let mut both = Vector::clone(&*batch.values(&batch.columns[value], context)?);
        both.append(Vector::clone(&*batch.values(&batch.columns[default], context)?));
        context.host.take_memory(both.memory_bytes())?;
        (count..)
            .zip(&mut rows)
            .filter(|(_, row)| **row == NO_ROW)
            .for_each(|(own, row)| *row = own);
        Column::from(both).take(&rows, context)
    }

    fn picked(&self, value: usize, rows: &[u32]) -> Result<Column> {
        match &self.batch.columns[value] {
            Column::Actor => Column::Plain(self.batch.values(&Column::Actor, self.context)?)
                .take_or_null(rows, self.context),
            column => column.take_or_null(rows, self.context),
        }
    }
}

/// The first tiles have one row more than the others.
fn tiles(rows: u64, count: u64) -> impl Iterator<Item = i64> {
    let (size, larger) = (rows / count, rows % count);
    (0..rows).map(move |row| match row.checked_sub(larger * (size + 1)) {
        None => 1 + (row / (size + 1)) as i64,
        Some(past) => 1 + (larger + past / size) as i64,
    })
}
