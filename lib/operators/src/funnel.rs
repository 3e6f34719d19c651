//! Funnels and sessions. Each takes one pass over rows that are in the order of their times.
//!
//! An attempt does best by taking every step as early as it can. So all that matters of it is how
//! many steps it has, and its *deadline*.

use std::hint::select_unpredictable;
use std::ops::Range;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::relation::{Funnel, MAX_FUNNEL_STEPS};
use quadrat_core::time::{DAY_MICROS, Interval, Zone};
use quadrat_core::{DataType, Result};
use quadrat_simd::vectorised;

use crate::column::VALUE_BYTES;
use crate::instant::Instant;
use crate::reduce::null_where_empty;
use crate::selection::ranges;
use crate::{Batch, Column, Context, Runs, sort};

const NEVER: i64 = i64::MAX;
const NO_ATTEMPT: i64 = i64::MIN;
/// Up to so many steps, trying each at every row costs less than a branch would.
const FEW_STEPS: usize = 6;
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

    /// At least the most that it adds.
    fn longest(&self) -> i64 {
        self.span.longest_micros(self.zone) / if self.has_dates { DAY_MICROS } else { 1 }
    }

    #[inline(never)]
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

    fn enter(&mut self, flags: &[i64]) -> Result<()> {
        self.instant.set(flags, self.funnel.steps);
        self.instants = self.instants.wrapping_add(1);
        if self.instants.is_multiple_of(INSTANTS_PER_CHECK) {
            self.context.host.check()
        } else {
            Ok(())
        }
    }

    /// The most steps that any attempt in each range reaches.
    fn deepest<const MOST: usize>(&mut self, bounds: &[u32]) -> Result<Vec<i64>> {
        let (funnel, clock, mut depths) =
            (self.funnel, self.clock, Vec::with_capacity(bounds.len()));
        for rows in ranges(bounds) {
            // For each step, the latest deadline of the attempts that have taken it.
            let mut latest = [NO_ATTEMPT; MOST];
            let (times, flags, mut row) =
                (&self.times[..rows.end], &self.flags[..rows.end], rows.start);
            while row < times.len() {
                let (time, met) = (times[row], flags[row]);
                if times.get(row + 1) == Some(&time) {
                    let end = row + times[row..].iter().take_while(|other| **other == time).count();
                    (latest, row) = (self.advance(latest, row..end)?, end);
                    continue;
                }
                for step in (1..MOST).rev() {
                    let before = select_unpredictable(
                        latest[step - 1] >= time,
                        latest[step - 1],
                        latest[step],
                    );
                    latest[step] = select_unpredictable(met >> step & 1 == 1, before, latest[step]);
                }
                latest[0] =
                    select_unpredictable(met & 1 == 1, clock.after(time).max(latest[0]), latest[0]);
                row += 1;
            }
            let depth = latest.iter().filter(|it| **it != NO_ATTEMPT).count();
            if (latest[0] > funnel.data_end) & (depth < funnel.steps) {
                self.context.found_open_attempt.set(true);
            }
            depths.push(depth as i64);
        }
        Ok(depths)
    }

    /// The same for an instant of several rows.
    #[inline(never)]
    fn advance<const MOST: usize>(
        &mut self,
        mut latest: [i64; MOST],
        instant: Range<usize>,
    ) -> Result<[i64; MOST]> {
        let time = self.times[instant.start];
        self.enter(&self.flags[instant])?;
        for from in (0..self.funnel.steps).rev() {
            let deadline = if from == 0 { self.clock.after(time) } else { latest[from - 1] };
            if deadline >= time {
                let taken = &mut latest[from..self.instant.reach(from, None)];
                taken.iter_mut().for_each(|it| *it = deadline.max(*it));
            }
        }
        Ok(latest)
    }

    /// For each row, the steps of its attempt, and when that takes the last of all if it does.
    ///
    /// It goes backwards, and keeps a line for each number of steps: when an attempt that comes with
    /// so many would take each later one.
    // With constant indices and a function of its own, the lines stay in registers.
    #[allow(clippy::needless_range_loop)]
    #[inline(never)]
    fn attempts<const MOST: usize>(
        &mut self,
        partitions: impl Iterator<Item = Range<usize>>,
        out: &mut Attempts,
    ) -> Result<()> {
        let (clock, last) = (self.clock, self.funnel.steps - 1);
        for rows in partitions {
            let (times, flags) = (&self.times[rows.clone()], &self.flags[rows.clone()]);
            let (depths, finishes) = (&mut out.depths[rows.clone()], &mut out.finishes[rows]);
            let (mut earliest, mut end) = ([[NEVER; MOST]; MOST], times.len());
            while let Some(row) = end.checked_sub(1) {
                let (time, met) = (times[row], flags[row]);
                if row > 0 && times[row - 1] == time {
                    let start =
                        end - times[..end].iter().rev().take_while(|it| **it == time).count();
                    let outs = [&mut depths[start..end], &mut finishes[start..end]];
                    let mut moved = earliest;
                    self.go_back(&mut moved, time, &flags[start..end], outs)?;
                    (earliest, end) = (moved, start);
                    continue;
                }
                let (deadline, mut depth, mut finish) = (clock.after(time), 1, time);
                for step in 1..MOST {
                    depth += i64::from(earliest[1][step] <= deadline);
                    finish = select_unpredictable(step == last, earliest[1][step], finish);
                }
                (depths[row], finishes[row]) = (depth * (met & 1), finish);
                for from in 1..MOST {
                    let is_met = met >> from & 1 == 1;
                    if MOST > FEW_STEPS && !is_met {
                        continue;
                    }
                    for step in 1..MOST {
                        if step >= from {
                            let taken = if step == from { time } else { earliest[from + 1][step] };
                            earliest[from][step] =
                                select_unpredictable(is_met, taken, earliest[from][step]);
                        }
                    }
                }
                end = row;
            }
        }
        Ok(())
    }

    /// The same for an instant of several rows.
    #[inline(never)]
    fn go_back<const MOST: usize>(
        &mut self,
        earliest: &mut [[i64; MOST]; MOST],
        time: i64,
        flags: &[i64],
        [depths, finishes]: [&mut [i64]; 2],
    ) -> Result<()> {
        let steps = self.funnel.steps;
        self.enter(flags)?;
        let (usual, taken) = (self.instant.reach(1, None), self.instant.rows_taken().to_vec());
        for row in (0..flags.len()).filter(|row| flags[*row] & 1 == 1) {
            let had = if taken.contains(&row) { self.instant.reach(1, Some(row)) } else { usual };
            let (deadline, later) = (
                self.clock.after(time),
                earliest.get(had).map_or(&[][..], |line| &line[had..steps]),
            );
            depths[row] = (had + later.iter().filter(|it| **it <= deadline).count()) as i64;
            finishes[row] = later.last().copied().unwrap_or(time);
        }
        for from in 1..steps {
            let to = self.instant.reach(from, None);
            for step in (from..steps).filter(|_| to > from) {
                earliest[from][step] = if step < to { time } else { earliest[to][step] };
            }
        }
        Ok(())
    }
}

/// By row.
struct Attempts {
    depths: Vec<i64>,
    finishes: Vec<i64>,
}

/// Calls a method of a pass with room for its steps. A few then stay in the CPU's registers.
macro_rules! with_room_for_steps {
    ($pass:ident.$method:ident($($argument:expr),*)) => {
        match $pass.funnel.steps {
            ..=3 => $pass.$method::<3>($($argument),*),
            4 => $pass.$method::<4>($($argument),*),
            5..=FEW_STEPS => $pass.$method::<FEW_STEPS>($($argument),*),
            7..=12 => $pass.$method::<12>($($argument),*),
            _ => $pass.$method::<MAX_FUNNEL_STEPS>($($argument),*),
        }
    };
}

/// The aggregate. `seen` has the times, of which none is NULL, and the flags.
pub(crate) fn deepest(funnel: &Funnel, mut seen: Batch, context: &Context) -> Result<Column> {
    if context.is_actorless {
        return Ok(Column::nulls(DataType::Integer, seen.bounds.len() - 1));
    }
    sort::sort(&mut seen, &sort::ascending(&[0]), context)?;
    let (times, flags) =
        (seen.values(&seen.columns[0], context)?, seen.values(&seen.columns[1], context)?);
    let mut pass = Pass::new(funnel, &times, &flags, context);
    let depths = with_room_for_steps!(pass.deepest(&seen.bounds))?;
    Ok(Vector::new(DataType::Integer, Data::Integers(depths), null_where_empty(&seen.bounds))
        .into())
}

/// The window functions: each row's steps, and when it takes the last. NULL times come last.
pub(crate) fn attempts(
    funnel: &Funnel,
    [times, flags]: [&Vector; 2],
    partitions: &Runs,
    context: &Context,
) -> Result<[Column; 2]> {
    if context.is_actorless {
        return Ok([DataType::Integer, times.data_type].map(|it| Column::nulls(it, times.len())));
    }
    flags.check()?;
    context.allow(times.len(), 2 * VALUE_BYTES)?;
    let mut out = Attempts { depths: vec![0; times.len()], finishes: vec![0; times.len()] };
    let timed = ranges(&partitions.bounds).map(|rows| {
        let untimed = times.states[rows.clone()].iter().rev().take_while(|it| **it == State::Null);
        rows.start..rows.end - untimed.count()
    });
    let mut pass = Pass::new(funnel, times, flags, context);
    with_room_for_steps!(pass.attempts(timed, &mut out))?;

    let (Attempts { depths, mut finishes }, steps) = (out, funnel.steps as i64);
    // Only the last few attempts can be open, so most rows are ruled out without the calendar.
    let (first, end) = (
        funnel.entries.start.max(funnel.data_end.saturating_sub(pass.clock.longest())),
        funnel.entries.end,
    );
    let may_be_open = move |(time, depth): (&i64, &i64)| {
        (first <= *time) & (*time < end) & (0 < *depth) & (*depth < steps)
    };
    let each = || times.integers().iter().zip(&depths);
    if vectorised!(each().fold(false, |any, row| any | may_be_open(row)))
        && each().any(|row| may_be_open(row) && pass.clock.after(*row.0) > funnel.data_end)
    {
        context.found_open_attempt.set(true);
    }
    let mut states = vec![State::Null; depths.len()];
    let each = finishes.iter_mut().zip(&mut states).zip(&depths);
    vectorised!(each.for_each(move |((time, state), depth)| {
        *time *= i64::from(*depth == steps);
        *state = if *depth == steps { State::Valid } else { State::Null };
    }));
    Ok([
        Vector::new(DataType::Integer, Data::Integers(depths), times.states.clone()).into(),
        Vector::new(times.data_type, Data::Integers(finishes), states).into(),
    ])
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
    let firsts = partitions.flags();
    let starts = times.integers().iter().zip(&firsts).map(|(time, is_first)| {
        start = select_unpredictable((*is_first != 0) | (*time > deadline), *time, start);
        deadline = clock.after(*time);
        start
    });
    Ok(Vector::new(times.data_type, Data::Integers(starts.collect()), times.states.clone()).into())
}
