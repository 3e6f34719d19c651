//! The actors of one slice, and where each one's rows are in the segments.

use std::ops::Range;

use quadrat_core::expr::Vector;
use quadrat_core::{DataType, Result};
use quadrat_operators::Host;
use quadrat_sketch::sort_by_hash;

use crate::index::{Dictionary, RowIds, RowOrder};

/// The rows of one segment that one read takes from a slice. A *run* is one actor's among them.
pub struct Part<'a> {
    span: Range<usize>,
    /// `None` for all the rows of the span.
    picked: Option<Vec<u32>>,
    dictionary: Option<Dictionary<'a>>,
    /// Each run's code in the dictionary.
    codes: Vec<u32>,
    /// Where each run starts among the rows, and then where the last ends.
    bounds: Vec<u32>,
}

impl<'a> Part<'a> {
    pub fn new(order: RowOrder<'a>, span: Range<usize>, picked: Option<Vec<u32>>) -> Self {
        let mut part =
            Self { span, picked, dictionary: order.actors, codes: Vec::new(), bounds: Vec::new() };
        (part.codes, part.bounds) = order.runs(part.rows());
        part.bounds.push(part.rows().len() as u32);
        part
    }

    /// Keeps each actor's first row, and `with_last` its last too.
    pub fn keep_ends(&mut self, with_last: bool) {
        let rows = self.rows();
        let ends = self
            .bounds
            .windows(2)
            .map(|run| [run[0], run[1] - 1].map(|place| rows.get(place as usize)));
        self.picked = Some(if with_last {
            ends.flatten().collect()
        } else {
            ends.map(|[first, _]| first).collect()
        });
        (0..).zip(&mut self.bounds).for_each(|(run, bound)| *bound = run << u32::from(with_last));
    }

    pub fn rows(&self) -> RowIds<'_> {
        self.picked.as_deref().map_or(self.span.clone().into(), RowIds::Picked)
    }

    #[inline]
    fn value(&self, run: u32) -> &[u8] {
        self.dictionary.as_ref().map_or(&[], |it| it.bytes_of(self.codes[run as usize]))
    }
}

#[derive(Clone, Copy, Default)]
struct Run {
    hash: u64,
    part: u32,
    /// Its position in that part.
    number: u32,
}

pub struct Actors<'a> {
    parts: &'a [Part<'a>],
    /// By actor, and then by part.
    runs: Vec<Run>,
    /// Where each actor's runs start, and then where the last one's end.
    bounds: Vec<u32>,
    pub hashes: Vec<u64>,
}

impl<'a> Actors<'a> {
    pub fn of(parts: &'a [Part<'a>]) -> Self {
        let mut runs = Vec::with_capacity(parts.iter().map(|part| part.codes.len()).sum());
        for (position, part) in (0..).zip(parts) {
            let hashes = part.dictionary.map_or(&[][..], |it| it.hashes);
            let run = |(number, code): (u32, &u32)| Run {
                hash: hashes[*code as usize],
                part: position,
                number,
            };
            runs.extend((0..).zip(&part.codes).map(run));
        }
        let mut bounds = Vec::from_iter(0..=runs.len() as u32);
        if parts.iter().filter(|part| !part.codes.is_empty()).count() > 1 {
            let mut spare = vec![Run::default(); runs.len()];
            sort_by_hash(&mut runs, &mut spare, |run| run.hash);
            let count = find_actors(&mut runs, parts, &mut bounds);
            bounds.truncate(count + 1);
        }
        let hashes =
            bounds[..bounds.len() - 1].iter().map(|first| runs[*first as usize].hash).collect();
        Self { parts, runs, bounds, hashes }
    }

    /// For the rows of some parts, taken one part after another: the actors' bounds once each one's
    /// rows lie together, and the order that brings them together, unless they do already.
    pub fn place(
        &self,
        parts: Range<usize>,
        host: &dyn Host,
    ) -> Result<(Vec<u32>, Option<Vec<u32>>)> {
        if let Some(all) =
            self.parts[parts.clone()].iter().find(|part| part.codes.len() == self.runs.len())
        {
            return Ok((all.bounds.clone(), None));
        }
        let (mut firsts, mut rows) = (vec![None; self.parts.len()], 0);
        for at in parts.clone() {
            firsts[at] = Some(rows);
            rows += self.parts[at].rows().len() as u32;
        }
        let is_spread = self.parts[parts].iter().filter(|part| !part.codes.is_empty()).count() > 1;
        host.take_memory(if is_spread { size_of::<u32>() * rows as usize } else { 0 })?;
        // The order goes up by one, apart from a jump at the start of each run. Those are noted
        // first and then added up, so that no branch depends on a run's length.
        let mut order = vec![1_u32; if is_spread { rows as usize + 1 } else { 1 }];
        let (mut places, mut last) = (Vec::with_capacity(self.runs.len() + 1), 0_u32);
        let mut place = 0;
        for Run { part, number, .. } in &self.runs {
            places.push(place);
            let Some(first) = firsts[*part as usize] else { continue };
            let bounds = &self.parts[*part as usize].bounds[*number as usize..][..2];
            if let Some(jump) = order.get_mut(place as usize) {
                *jump = (first + bounds[0]).wrapping_sub(last);
            }
            (place, last) = (place + bounds[1] - bounds[0], first + bounds[1] - 1);
        }
        places.push(place);
        order.pop();
        let mut row = 0_u32;
        for step in &mut order {
            row = row.wrapping_add(*step);
            *step = row;
        }
        Ok((
            self.bounds.iter().map(|run| places[*run as usize]).collect(),
            is_spread.then_some(order),
        ))
    }

    pub fn values(&self, data_type: DataType) -> Vector {
        let firsts = Vec::from_iter(
            self.bounds[..self.hashes.len()].iter().map(|run| self.runs[*run as usize]),
        );
        let (mut all, mut order) = (Vector::from_values(data_type, []), vec![0; firsts.len()]);
        for (position, part) in (0..).zip(self.parts) {
            let mut codes = Vec::new();
            for (place, run) in
                order.iter_mut().zip(&firsts).filter(|(_, run)| run.part == position)
            {
                *place = (all.len() + codes.len()) as u32;
                codes.push(part.codes[run.number as usize]);
            }
            part.dictionary.into_iter().for_each(|it| all.append(it.values(&codes, data_type)));
        }
        all.take(&order)
    }

    /// Of any one actor, in all the parts.
    pub fn most_rows(&self) -> u32 {
        let rows = |run: &Run| {
            let bounds = &self.parts[run.part as usize].bounds[run.number as usize..];
            bounds[1] - bounds[0]
        };
        let actors =
            self.bounds.windows(2).map(|pair| &self.runs[pair[0] as usize..pair[1] as usize]);
        actors.map(|runs| runs.iter().map(rows).sum()).max().unwrap_or(0)
    }
}

/// Writes the actors' bounds among runs that ascend by hash, and says how many actors there are.
fn find_actors(runs: &mut [Run], parts: &[Part], bounds: &mut [u32]) -> usize {
    let value = |run: &Run| parts[run.part as usize].value(run.number);
    let (mut count, mut repeats, mut repeated) = (1, vec![0; runs.len()], 0);
    for next in 1..runs.len() {
        let is_new = runs[next].hash != runs[next - 1].hash;
        (bounds[count], repeats[repeated]) = (next as u32, next);
        (count, repeated) = (count + usize::from(is_new), repeated + usize::from(!is_new));
    }
    // Two actors seldom share a hash, but they can.
    if repeats[..repeated].iter().any(|next| value(&runs[*next]) != value(&runs[next - 1])) {
        runs.sort_by(|left, right| (left.hash, value(left)).cmp(&(right.hash, value(right))));
        count = 1;
        for next in (1..runs.len()).filter(|next| value(&runs[*next]) != value(&runs[next - 1])) {
            bounds[count] = next as u32;
            count += 1;
        }
    }
    bounds[count] = runs.len() as u32;
    count
}
