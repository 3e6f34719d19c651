//! A scan, prepared for one segment: it turns spans of rows into blocks of grouped rows.

use std::ops::Range;
use std::sync::OnceLock;

use quadrat_core::Result;

use super::computed::View;
use super::filter::Filter;
use super::groups::Grouping;
use super::periods::PeriodFinder;
use super::select::Selection;
use super::{BLOCK_ROWS, Query};
use crate::index::{Rows, Segment};

pub struct Prepared<'a> {
    pub view: View<'a>,
    filter: Filter<'a>,
    /// One for each layer that may hold rows; `None` in a scan without periods.
    finders: Option<Vec<PeriodFinder<'a>>>,
    grouping: Grouping<'a>,
    possible_seats: OnceLock<Option<Vec<u32>>>,
}

/// Rows that passed the scan's conditions, and the group of each.
#[derive(Clone)]
pub struct Block {
    pub selection: Selection,
    pub groups: Vec<u32>,
}

impl<'a> Prepared<'a> {
    /// `None` if no row of the segment can pass.
    pub fn new(query: &'a Query<'a>, segment: &'a Segment) -> Result<Option<Self>> {
        let view = View { query, segment };
        let mut finders = Vec::new();
        for layer in &query.layers {
            finders.extend(PeriodFinder::new(view, layer)?);
        }
        let finders = query.scan.periods.is_some().then_some(finders);
        if segment.rows() == 0 || finders.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let filter = Filter::new(view, &query.scan.conditions)?;
        if filter.is_never {
            return Ok(None);
        }
        let grouping = Grouping::new(view)?;
        Ok(Some(Self { view, filter, finders, grouping, possible_seats: OnceLock::new() }))
    }

    pub fn rows(&self) -> usize {
        self.view.segment.rows()
    }

    /// The group of every row, if all pass and share one. The dictionaries then describe that group.
    pub fn sole_group(&self) -> Result<Option<u32>> {
        if self.finders.is_some() || !self.filter.is_always() || !self.grouping.is_single() {
            return Ok(None);
        }
        Ok(self.grouping.assign(Rows::Span { start: 0, end: 1 }, None)?.pop())
    }

    /// Every group that rows of the segment could be in, once a row has been seen for each. Until
    /// then, or if a row might fail, no row may be skipped.
    pub fn all_groups(&self) -> Option<impl Iterator<Item = Option<u32>>> {
        let seats = self.possible_seats.get_or_init(|| {
            let periods = match &self.finders {
                Some(finders) => {
                    finders.iter().flat_map(|finder| &finder.possible).copied().collect()
                }
                None => vec![0],
            };
            let sure = !self.filter.may_fail() && !self.grouping.may_fail();
            sure.then(|| self.grouping.possible_seats(&self.filter, periods)).flatten()
        });
        Some(seats.as_ref()?.iter().map(|seat| self.grouping.occupant(*seat)))
    }

    /// Visits the rows of `span` that pass both `narrow` and the scan's conditions, in order
    /// within each group. No block is empty.
    pub fn for_each_block(
        &self,
        span: Range<usize>,
        narrow: impl Fn(Selection) -> Selection,
        mut visit: impl FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        for start in span.clone().step_by(BLOCK_ROWS) {
            self.view.query.job.check()?;
            let selection = narrow(Selection::Span(start..span.end.min(start + BLOCK_ROWS)));
            let mut group = |selection: Selection, periods| match selection.rows().is_empty() {
                true => Ok(()),
                false => visit(Block {
                    groups: self.grouping.assign(selection.rows(), periods)?,
                    selection,
                }),
            };
            let Some(finders) = &self.finders else {
                group(self.filter.apply(selection)?, None)?;
                continue;
            };
            let selection = self.filter.apply_sure(selection)?;
            for finder in finders {
                let (selection, groups) = finder.find(finder.narrow(selection.clone()));
                let by_period = Block { selection, groups };
                let passed = by_period.narrowed(|rows| self.filter.apply_fallible(rows))?;
                group(passed.selection, Some(passed.groups))?;
            }
        }
        Ok(())
    }
}

impl Block {
    pub fn rows(&self) -> Rows<'_> {
        self.selection.rows()
    }

    /// The rows that `narrow` keeps, with their groups.
    pub fn narrowed(self, narrow: impl FnOnce(Selection) -> Result<Selection>) -> Result<Self> {
        let selection = narrow(self.selection.clone())?;
        let (before, after) = (self.rows(), selection.rows());
        if after.len() == before.len() {
            return Ok(self);
        }
        let first = before.get(0);
        let mut by_row = vec![0; (before.get(before.len() - 1) - first) as usize + 1];
        for (place, group) in self.groups.iter().enumerate() {
            by_row[(before.get(place) - first) as usize] = *group;
        }
        let groups =
            (0..after.len()).map(|place| by_row[(after.get(place) - first) as usize]).collect();
        Ok(Self { selection, groups })
    }

    /// Calls `visit` with the rows that pass an aggregate's own conditions, if there are any.
    pub fn filtered(&self, filter: &Filter, visit: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        if filter.is_always() {
            return visit(self);
        }
        let passed = self.clone().narrowed(|selection| filter.apply(selection))?;
        if passed.groups.is_empty() { Ok(()) } else { visit(&passed) }
    }
}
