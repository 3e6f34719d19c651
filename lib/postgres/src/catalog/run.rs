//! Runs a query of the catalog: its unions, groups, order and limits.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quadrat_core::Value;

use super::objects::Catalog;
use super::plan::{Body, Combination, Direction, Expr, Query, Select, Window};
use crate::{Datum, Field, Result, refusal};

/// A chain of `WITH` is deeper when it runs than where it is written.
const MAX_DEPTH: usize = 600;

/// An empty one is all NULL.
pub type Row = Rc<[Datum]>;
pub type Tuple = Vec<Row>;

/// What a select's expressions read.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub tuple: &'a [Row],
    pub group: &'a [Tuple],
    /// One for each window.
    pub row_numbers: &'a [i64],
    pub outer: Option<&'a Frame<'a>>,
}

impl<'a> Frame<'a> {
    pub fn of(tuple: &'a [Row], outer: Option<&'a Frame<'a>>) -> Self {
        Self { tuple, group: &[], row_numbers: &[], outer }
    }
}

pub struct Run<'a> {
    pub catalog: &'a Catalog,
    pub parameters: &'a [Datum],
    meter: &'a dyn Fn(usize) -> quadrat_core::Result<()>,
    /// The bytes of the rows in hand, and of what is kept in the three maps.
    pub held_bytes: Cell<usize>,
    kept_bytes: Cell<usize>,
    depth: Cell<usize>,
    /// By the table's number.
    pub tables: RefCell<BTreeMap<u32, Rc<[Row]>>>,
    /// By an expression's number and its arguments.
    pub values: RefCell<BTreeMap<(usize, Vec<Datum>), Datum>>,
    /// By a recursive query's number.
    pub working: RefCell<BTreeMap<usize, Vec<Vec<Datum>>>>,
}

pub fn bytes_of(row: &[Datum]) -> usize {
    size_of::<Vec<Datum>>() + row.iter().map(Datum::memory_bytes).sum::<usize>()
}

impl<'a> Run<'a> {
    pub fn new(
        catalog: &'a Catalog,
        parameters: &'a [Datum],
        meter: &'a dyn Fn(usize) -> quadrat_core::Result<()>,
    ) -> Self {
        let (held_bytes, kept_bytes, depth, tables, values, working) = Default::default();
        Self { catalog, parameters, meter, held_bytes, kept_bytes, depth, tables, values, working }
    }

    pub fn hold(&self, bytes: usize) -> Result<()> {
        self.held_bytes.update(|held| held + bytes);
        Ok((self.meter)(self.held_bytes.get() + self.kept_bytes.get())?)
    }

    /// For what stays until the query ends.
    pub fn keep(&self, bytes: usize) -> Result<()> {
        self.kept_bytes.update(|kept| kept + bytes);
        self.hold(0)
    }

    pub fn nested<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.depth.get() == MAX_DEPTH {
            return Err(refusal!(
                OVER_LIMIT,
                "the query is nested more than {MAX_DEPTH} levels deep"
            ));
        }
        self.depth.update(|depth| depth + 1);
        let outcome = run();
        self.depth.update(|depth| depth - 1);
        outcome
    }

    pub fn query(&self, query: &Query, outer: Option<&Frame>) -> Result<Vec<Vec<Datum>>> {
        let held = self.held_bytes.get();
        let mut rows = self.nested(|| self.body(query, outer))?;
        rows.sort_by(|left, right| {
            first_difference(query.order.iter().map(|(at, way)| way.order(&left[*at], &right[*at])))
        });
        let count = |expr: &Option<Expr>| match expr
            .as_ref()
            .map(|it| self.value(it, outer))
            .transpose()?
        {
            Some(Datum::One(Value::Integer(..0))) => {
                Err(refusal!(BAD_VALUE, "LIMIT and OFFSET can't be negative"))
            }
            count => Ok(count.and_then(|it| it.integer()).map(|it| it as usize)),
        };
        rows.drain(..count(&query.offset)?.unwrap_or(0).min(rows.len()));
        rows.truncate(count(&query.limit)?.unwrap_or(usize::MAX));
        rows.iter_mut().for_each(|row| row.truncate(query.fields.len()));
        self.held_bytes.set(held);
        self.hold(rows.iter().map(|row| bytes_of(row)).sum())?;
        Ok(rows)
    }

    pub fn converted(
        &self,
        rows: Vec<Vec<Datum>>,
        from: &[Field],
        to: &[Field],
    ) -> Result<Vec<Vec<Datum>>> {
        let convert = |row: Vec<Datum>| {
            let cells = row.into_iter().zip(from.iter().zip(to));
            self.hold(0)?;
            cells.map(|(cell, (from, to))| self.catalog.cast(cell, from.of, to.of)).collect()
        };
        rows.into_iter().map(convert).collect()
    }

    fn body(&self, query: &Query, outer: Option<&Frame>) -> Result<Vec<Vec<Datum>>> {
        let rows_of =
            |part: &Query| self.converted(self.query(part, outer)?, &part.fields, &query.fields);
        let mut rows = Vec::new();
        match &query.body {
            Body::Select(select) => return self.select(select, outer),
            Body::Values(all) => return all.iter().map(|row| self.row(row, outer)).collect(),
            Body::Combined(parts) => {
                for (how, part) in parts {
                    let more = rows_of(part)?;
                    if let Combination::Union | Combination::UnionAll = how {
                        rows.extend(more);
                    } else {
                        let others = BTreeSet::from_iter(more);
                        rows.retain(|row| others.contains(row) == (*how == Combination::Intersect));
                    }
                    if *how != Combination::UnionAll {
                        drop_repeats(&mut rows);
                    }
                }
            }
            Body::Recursive { number, first, step, is_distinct } => {
                let (mut added, mut seen) = (rows_of(first)?, BTreeSet::new());
                loop {
                    added.retain(|row| !is_distinct || seen.insert(row.clone()));
                    if added.is_empty() {
                        break;
                    }
                    self.hold(added.iter().map(|row| bytes_of(row)).sum())?;
                    rows.extend(added.iter().cloned());
                    self.working.borrow_mut().insert(*number, added);
                    added = rows_of(step)?;
                }
            }
        }
        Ok(rows)
    }

    fn select(&self, select: &Select, outer: Option<&Frame>) -> Result<Vec<Vec<Datum>>> {
        let blank = vec![Row::default(); select.from.slots.end];
        let tuples = self.tuples(&select.from, &blank, outer)?;
        let mut groups = BTreeMap::<_, Vec<Tuple>>::new();
        let mut frames = match &select.groups {
            None => Vec::from_iter(tuples.iter().map(|tuple| Frame::of(tuple, outer))),
            Some(keys) => {
                groups.extend(keys.is_empty().then(Default::default));
                for tuple in &tuples {
                    groups
                        .entry(self.row(keys, Some(&Frame::of(tuple, outer)))?)
                        .or_default()
                        .push(tuple.clone());
                }
                let frame = |group| Frame {
                    group,
                    ..Frame::of(<[Tuple]>::first(group).unwrap_or(&blank), outer)
                };
                groups.values().map(|group| frame(group)).collect()
            }
        };
        self.hold(frames.len() * (size_of::<Frame>() + select.windows.len() * size_of::<i64>()))?;
        if let Some(having) = &select.having {
            let passing = |frame| {
                self.all_hold([having], &frame).map(|holds| holds.then_some(frame)).transpose()
            };
            frames = frames.into_iter().filter_map(passing).collect::<Result<_>>()?;
        }
        let numbers = select.windows.iter().map(|window| self.row_numbers(window, &frames));
        let numbers: Vec<_> = numbers.collect::<Result<_>>()?;
        let mut rows = Vec::new();
        for (position, frame) in frames.into_iter().enumerate() {
            let row_numbers = &Vec::from_iter(numbers.iter().map(|all| all[position]));
            let row = self.row(&select.outputs, Some(&Frame { row_numbers, ..frame }))?;
            self.spread(row, &select.outputs, &mut rows)?;
        }
        if select.is_distinct {
            drop_repeats(&mut rows);
        }
        Ok(rows)
    }

    /// Adds the row once for each item of its longest set, or once if it has no set.
    fn spread(
        &self,
        mut row: Vec<Datum>,
        outputs: &[Expr],
        rows: &mut Vec<Vec<Datum>>,
    ) -> Result<()> {
        let mut sets = Vec::new();
        for (column, _) in outputs.iter().enumerate().filter(|(_, output)| output.is_set()) {
            sets.push((column, items_of(std::mem::replace(&mut row[column], Datum::NULL))));
        }
        let Some(longest) = sets.iter().map(|(_, items)| items.len()).max() else {
            rows.push(row);
            return Ok(());
        };
        for position in 0..longest {
            let mut row = row.clone();
            sets.iter()
                .for_each(|(column, items)| row[*column] = items.get(position).cloned().into());
            self.hold(bytes_of(&row))?;
            rows.push(row);
        }
        Ok(())
    }

    fn row_numbers(&self, window: &Window, frames: &[Frame]) -> Result<Vec<i64>> {
        let (mut numbers, mut counts) = (vec![0; frames.len()], BTreeMap::new());
        for position in self.sorted(frames, &window.order)? {
            let count =
                counts.entry(self.row(&window.partition, Some(&frames[position]))?).or_default();
            *count += 1;
            numbers[position] = *count;
        }
        Ok(numbers)
    }

    /// The frames' positions, in this order.
    pub fn sorted(&self, frames: &[Frame], order: &[(Expr, Direction)]) -> Result<Vec<usize>> {
        let key = |frame| self.row(order.iter().map(|(expr, _)| expr), Some(frame));
        let keys: Vec<_> = frames.iter().map(key).collect::<Result<_>>()?;
        let mut positions = Vec::from_iter(0..frames.len());
        positions.sort_by(|left, right| {
            first_difference(
                order
                    .iter()
                    .enumerate()
                    .map(|(at, (_, way))| way.order(&keys[*left][at], &keys[*right][at])),
            )
        });
        Ok(positions)
    }
}

pub fn items_of(set: Datum) -> Vec<Value> {
    if let Datum::Array(items) = set { items } else { Vec::new() }
}

pub fn drop_repeats(rows: &mut Vec<Vec<Datum>>) {
    let mut seen = BTreeSet::new();
    let is_first = Vec::from_iter(rows.iter().map(|row| seen.insert(row)));
    let mut is_first = is_first.into_iter();
    rows.retain(|_| is_first.next() == Some(true));
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
