//! Which groups each row of a level reads.
//!
//! Without periods, a row is a group. With them, a group is (period, keys) and a row is (bucket,
//! keys), which reads one group for each frame.

use quadrat_core::key::{self, KeySet};
use quadrat_core::{DataType, Error, Result};
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::Estimate;
use quadrat_sql::plan::{Calendar, Level, SetComparison};

use super::Scope;
use super::keys::{KEY_OVERHEAD_BYTES, Keys};
use crate::query::aggregates::{Partials, sets};

const STEPS_PER_CHECK: usize = 1 << 12;

pub struct RowMap {
    /// By row. With a calendar, each key starts with the position of its bucket.
    keys: Keys,
    /// With a calendar: for each row, its group in each frame.
    groups: Vec<u32>,
    /// 0 without a calendar.
    frames: usize,
}

impl RowMap {
    pub fn new(scope: Scope, groups: Keys) -> Result<Self> {
        let Scope { plan, of_totals, job, memory, .. } = scope;
        let Some(calendar) = &plan.calendar else {
            return Ok(Self { keys: groups, groups: Vec::new(), frames: 0 });
        };
        let level = plan.level(of_totals);
        let mut rows = Assembly {
            keys: KeySet::default(),
            groups: Vec::new(),
            frames: plan.frames.len(),
            empty_group: groups.count() as u32,
            row_key: Vec::new(),
            steps: 0,
            job,
            memory,
        };
        if level.scan.keys.is_empty()
            && (of_totals || calendar.fills_gaps || calendar.key.is_none())
        {
            rows.add_every_bucket(calendar, &[])?;
        }
        rows.add_groups(calendar, level, &groups)?;
        let mut keys = Keys::default();
        (0..rows.keys.len() as u32).for_each(|row| keys.push(rows.keys.key(row)));
        Ok(Self { keys, groups: rows.groups, frames: rows.frames })
    }

    pub fn count(&self) -> u32 {
        self.keys.count() as u32
    }

    #[inline]
    pub fn group(&self, row: u32, frame: usize) -> usize {
        match self.frames {
            0 => row as usize,
            frames => self.groups[row as usize * frames + frame] as usize,
        }
    }

    /// Each row's count for a set operation.
    pub fn compare(
        &self,
        comparison: &SetComparison,
        sides: &[Partials; 2],
    ) -> Result<Vec<Estimate>> {
        let groups_of = |row| comparison.frames.map(|frame| self.group(row, frame));
        sets::compare(comparison, sides, self.count() as usize, groups_of)
    }

    /// The position of a row's bucket in the calendar, if there is one, and the keys of its scan.
    #[inline]
    pub fn split(&self, row: u32) -> (usize, &[u8]) {
        let key = self.keys.key(row);
        let split = key.split_first_chunk().filter(|_| self.frames > 0);
        split.map_or((0, key), |(bucket, rest)| (usize::from_ne_bytes(*bucket), rest))
    }
}

struct Assembly<'a> {
    keys: KeySet,
    groups: Vec<u32>,
    frames: usize,
    empty_group: u32,
    row_key: Vec<u8>,
    steps: usize,
    job: &'a Job,
    memory: &'a Reservation,
}

impl Assembly<'_> {
    /// Gives each group to every row that reads its period.
    fn add_groups(&mut self, calendar: &Calendar, level: &Level, groups: &Keys) -> Result<()> {
        let mut readers = vec![Vec::new(); level.scan.periods.as_ref().map_or(0, Vec::len)];
        for (bucket, entry) in calendar.buckets.iter().enumerate() {
            for (frame, period) in entry.periods.iter().enumerate() {
                if let Some(scanned) = period.scanned {
                    readers[scanned].push((bucket, frame));
                }
            }
        }
        for group in 0..self.empty_group {
            let mut rest = groups.key(group);
            let period = key::decode(DataType::Integer, &mut rest)?.as_i64();
            let readers = period.and_then(|period| readers.get(period as usize));
            let readers = readers.ok_or_else(|| {
                Error::Internal("a shard sent a period that it wasn't asked for".into())
            })?;
            for (bucket, frame) in readers {
                let before = self.keys.len();
                let row = self.row(*bucket, rest)?;
                self.groups[row * self.frames + frame] = group;
                if calendar.fills_gaps && row == before {
                    self.add_every_bucket(calendar, rest)?;
                }
            }
        }
        Ok(())
    }

    fn add_every_bucket(&mut self, calendar: &Calendar, rest: &[u8]) -> Result<()> {
        (0..calendar.buckets.len()).try_for_each(|bucket| self.row(bucket, rest).map(drop))
    }

    /// The number of a row, which starts with the empty group in every frame.
    fn row(&mut self, bucket: usize, rest: &[u8]) -> Result<usize> {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_PER_CHECK) {
            self.job.check()?;
        }
        self.row_key.clear();
        self.row_key.extend_from_slice(&bucket.to_ne_bytes());
        self.row_key.extend_from_slice(rest);
        let row = self.keys.intern(&self.row_key);
        if row as usize * self.frames == self.groups.len() {
            if row == u32::MAX - 1 {
                return Err(Error::Exhausted(format!("the query has more than {row} rows")));
            }
            let bytes = KEY_OVERHEAD_BYTES + 4 * self.row_key.len() + 8 * (self.frames + 2);
            self.memory.grow(bytes)?;
            self.groups.resize(self.groups.len() + self.frames, self.empty_group);
        }
        Ok(row as usize)
    }
}
