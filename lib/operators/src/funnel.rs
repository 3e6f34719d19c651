//! Funnels and sessions. Each takes one pass over rows that are in the order of their times.
//!
//! An attempt does best by taking every step as early as it can. So all that matters of it is how
//! many steps it has, and its *deadline*.

use std::ops::Range;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::relation::{Funnel, MAX_FUNNEL_STEPS};
use quadrat_core::time::{DAY_MICROS, Interval, Zone};
use quadrat_core::{DataType, Result};

use crate::column::VALUE_BYTES;
use crate::instant::Instant;
use crate::reduce::null_where_empty;
use crate::selection::ranges;
use crate::{Batch, Column, Context, Runs, sort};

const NEVER: i64 = i64::MAX;
const NO_ATTEMPT: i64 = i64::MIN;
/// Instants with several rows, between checks of the time. Each may take a matching.
const INSTANTS_PER_CHECK: u32 = 1 << 10;

/// Adds a span to times.
#[derive(Clone, Copy)]
struct Clock<'a> {
    span: Interval,
    /// The span in the times' own unit, if it is the same from every time.
    fixed: Option<i64>,
    has_dates: bool,
    zone: &'a Zone,
}

impl<'a> Clock<'a> {
    fn new(span: Interval, data_type: DataType, zone: &'a Zone) -> Self {
        let has_dates = data_type == DataType::Date;
        let fixed = match has_dates {
            true => (span.months == 0).then(|| span.nominal_micros() / DAY_MICROS),
            false => span.fixed_micros(zone),
        };
        Self { span, fixed, has_dates, zone }
    }

    #[inline(always)]
    fn after(&self, time: i64) -> i64 {
        match self.fixed {
            Some(span) => time + span,
            None => self.by_the_calendar(time),
        }
    }

    fn by_the_calendar(&self, time: i64) -> i64 {
        let moved = match self.has_dates {
            true => self.span.add_to_date(time as i32).map(i64::from),
            false => self.span.add_to(time, self.zone),
        };
        moved.unwrap_or(NEVER - 1)
    }
}

/// What a pass over the rows has, whichever way it goes.
struct Pass<'a> {
    funnel: &'a Funnel,
    times: &'a [i64],
    flags: &'a [i64],
    clock: Clock<'a>,
    instant: Instant,
    instants: u32,
    context: &'a Context<'a>,
}

impl<'a> Pass<'a> {
    fn new(
        funnel: &'a Funnel,
        times: &'a Vector,
        flags: &'a Vector,
        context: &'a Context<'a>,
    ) -> Self {
        let clock = Clock::new(funnel.span, times.data_type, context.zone);
        let (times, flags) = (times.integers(), flags.integers());
        Self { funnel, times, flags, clock, instant: Instant::default(), instants: 0, context }
    }

    fn enter(&mut self, instant: Range<usize>) -> Result<()> {
        self.instant.set(&self.flags[instant], self.funnel.steps);
        self.instants = self.instants.wrapping_add(1);
        if self.instants.is_multiple_of(INSTANTS_PER_CHECK) {
            self.context.host.check()
        } else {
            Ok(())
        }
    }

    /// The most steps that any attempt in these rows reaches, and the latest deadline of all.
    #[inline]
    fn deepest(&mut self, rows: Range<usize>) -> Result<(usize, i64)> {
        // By the number of steps: the latest deadline of the attempts that have so many. The entries
        // past the last step take the rows that meet none.
        let mut latest = [NO_ATTEMPT; MAX_FUNNEL_STEPS + 2];
        let (times, flags, clock) = (&self.times[..rows.end], &self.flags[..rows.end], self.clock);
        let mut row = rows.start;
        while row < times.len() {
            let (time, met) = (times[row], flags[row]);
            latest[0] = clock.after(time);
            row += 1;
            if times.get(row) != Some(&time) && met & (met - 1) == 0 {
                let step = (met as u32).trailing_zeros() as usize;
                let deadline =
                    std::hint::select_unpredictable(latest[step] >= time, latest[step], NO_ATTEMPT);
                latest[step + 1] = latest[step + 1].max(deadline);
                continue;
            }
            let first = row - 1;
            row += times[row..].iter().take_while(|other| **other == time).count();
            self.enter(first..row)?;
            for from in (0..self.funnel.steps).rev() {
                let deadline = latest[from];
                if deadline >= time {
                    let reached = &mut latest[from + 1..self.instant.reach(from, None) + 1];
                    reached.iter_mut().for_each(|it| *it = deadline.max(*it));
                }
            }
        }
        Ok((
            latest[1..=self.funnel.steps].iter().filter(|it| **it != NO_ATTEMPT).count(),
            latest[1],
        ))
    }

    /// Calls `attempt` with each row that starts one, its steps, and when it takes the last of all.
    ///
    /// It goes backwards. `earliest` has a line for each number of steps: when an attempt that comes
    /// with so many would take each later one.
    fn each_attempt(
        &mut self,
        rows: Range<usize>,
        earliest: &mut [i64],
        mut attempt: impl FnMut(usize, usize, i64),
    ) -> Result<()> {
        let (steps, times, flags) = (self.funnel.steps, self.times, self.flags);
        earliest.fill(NEVER);
        let mut end = rows.end;
        while end > rows.start {
            let time = times[end - 1];
            let start =
                end - times[rows.start..end].iter().rev().take_while(|it| **it == time).count();
            let instant = start..std::mem::replace(&mut end, start);
            let is_alone = instant.len() == 1;
            if is_alone && flags[start] == 0 {
                continue;
            } else if !is_alone {
                self.enter(instant.clone())?;
            }
            let usual = if is_alone { 1 } else { self.instant.reach(1, None) };
            let taken = if is_alone { Vec::new() } else { self.instant.rows_taken().to_vec() };
            for row in instant.filter(|row| flags[*row] & 1 == 1) {
                let had = match taken.contains(&(row - start)) {
                    true => self.instant.reach(1, Some(row - start)),
                    false => usual,
                };
                let (deadline, later) =
                    (self.clock.after(time), &earliest[had * steps..][had..steps]);
                let depth = had + later.iter().filter(|it| **it <= deadline).count();
                let is_open = (depth < steps) & (deadline > self.funnel.data_end);
                if is_open && self.funnel.entries.contains(&time) {
                    self.context.found_open_attempt.set(true);
                }
                attempt(row, depth, later.last().copied().unwrap_or(time));
            }
            for from in 1..steps {
                let to = match is_alone {
                    true => from + (flags[start] >> from & 1) as usize,
                    false => self.instant.reach(from, None),
                };
                if to > from {
                    let (line, rest) = earliest[from * steps..].split_at_mut(steps);
                    let later = &rest[(to - from - 1) * steps..][..steps];
                    for (step, (out, later)) in line.iter_mut().zip(later).enumerate() {
                        *out = if step < to { time } else { *later };
                    }
                }
            }
        }
        Ok(())
    }
}

/// The aggregate. `seen` has the times, of which none is NULL, and the flags.
pub(crate) fn deepest(funnel: &Funnel, mut seen: Batch, context: &Context) -> Result<Column> {
    if context.is_actorless {
        return Ok(Column::nulls(DataType::Integer, seen.bounds.len() - 1));
    }
    sort::sort(&mut seen, &sort::ascending(&[0]), context)?;
    let (times, flags) =
        (seen.values(&seen.columns[0], context)?, seen.values(&seen.columns[1], context)?);
    let (mut pass, mut depths) = (Pass::new(funnel, &times, &flags, context), Vec::new());
    for rows in ranges(&seen.bounds) {
        let (depth, deadline) = pass.deepest(rows)?;
        if (deadline > funnel.data_end) & (depth < funnel.steps) {
            context.found_open_attempt.set(true);
        }
        depths.push(depth as i64);
    }
    Ok(Vector::new(DataType::Integer, Data::Integers(depths), null_where_empty(&seen.bounds))
        .into())
}

/// The window functions: each row's steps, or else when it takes the last. NULL times come last.
pub(crate) fn attempts(
    funnel: &Funnel,
    [times, flags]: [&Vector; 2],
    partitions: &Runs,
    wants_time: bool,
    context: &Context,
) -> Result<Column> {
    let data_type = if wants_time { times.data_type } else { DataType::Integer };
    if context.is_actorless {
        return Ok(Column::nulls(data_type, times.len()));
    }
    flags.check()?;
    context.allow(times.len(), VALUE_BYTES)?;
    let mut values = vec![0; times.len()];
    let mut states = if wants_time { vec![State::Null; times.len()] } else { times.states.clone() };
    let mut pass = Pass::new(funnel, times, flags, context);
    let mut earliest = vec![NEVER; (funnel.steps + 1) * funnel.steps];
    for rows in ranges(&partitions.bounds) {
        let untimed =
            times.states[rows.clone()].iter().rev().take_while(|it| **it == State::Null).count();
        pass.each_attempt(rows.start..rows.end - untimed, &mut earliest, |row, depth, time| {
            if !wants_time {
                values[row] = depth as i64;
            } else if depth == funnel.steps {
                (values[row], states[row]) = (time, State::Valid);
            }
        })?;
    }
    Ok(Vector::new(data_type, Data::Integers(values), states).into())
}

pub(crate) fn session_starts(
    gap: Interval,
    times: &Vector,
    partitions: &Runs,
    context: &Context,
) -> Result<Column> {
    if context.is_actorless {
        return Ok(Column::nulls(times.data_type, times.len()));
    }
    context.allow(times.len(), VALUE_BYTES)?;
    let (clock, mut start, mut deadline) = (Clock::new(gap, times.data_type, context.zone), 0, 0);
    let starts = times.integers().iter().zip(&partitions.flags).map(|(time, is_first)| {
        start =
            std::hint::select_unpredictable((*is_first != 0) | (*time > deadline), *time, start);
        deadline = clock.after(*time);
        start
    });
    Ok(Vector::new(times.data_type, Data::Integers(starts.collect()), times.states.clone()).into())
}
