//! A scan, prepared for one segment: it turns spans of rows into blocks of grouped rows.

use std::ops::Range;
use std::sync::OnceLock;

use quadrat_core::Result;

use super::computed::{Computed, View};
use super::filter::Filter;
use super::groups::Grouping;
use super::periods::PieceFinder;
use super::select::Selection;
use super::{BLOCK_ROWS, ScanContext};
use crate::index::{RowIds, RowOrder, Segment};

/// The unit in which workers share a pass.
const TASK_ROWS: usize = 1 << 16;

pub struct Prepared<'a> {
    pub view: View<'a>,
    pub order: RowOrder<'a>,
    /// The rows to read: those with an actor, and those without.
    pub spans: [Range<usize>; 2],
    filter: Filter<'a>,
    /// `None` in a scan without periods.
    finder: Option<PieceFinder<'a>>,
    grouping: Grouping<'a>,
    possible_indexes: OnceLock<Option<Vec<u32>>>,
}

/// Rows that passed the scan's conditions, and the group of each.
#[derive(Clone)]
pub struct Block {
    pub selection: Selection,
    pub groups: Vec<u32>,
}

impl<'a> Prepared<'a> {
    /// `None` if no row of the segment can pass.
    pub fn new(context: &'a ScanContext<'a>, segment: &'a Segment) -> Result<Option<Self>> {
        let view = View { context, segment };
        let finder = context.pieces.as_ref().map(|pieces| PieceFinder::new(view, pieces));
        let finder = finder.transpose()?;
        if segment.rows() == 0 || matches!(finder, Some(None)) {
            return Ok(None);
        }
        let mut filter = Filter::new(view, &context.scan.conditions)?;
        if filter.is_never {
            return Ok(None);
        }
        filter.order_by(&context.scan.kept_shares);
        let order = segment.order(&context.schema.columns[context.schema.actor].name);
        let mut spans = order.spans(&(0..context.sampled_below()));
        if let Some(codes) = filter.take_range(context.schema.actor) {
            spans = spans.map(|span| common(&span, &order.span_of_codes(&codes)));
        }
        let (finder, grouping) = (finder.flatten(), Grouping::new(view)?);
        let possible_indexes = OnceLock::new();
        Ok(Some(Self { view, order, spans, filter, finder, grouping, possible_indexes }))
    }

    /// The rows to read that have these hashes: those with an actor, and those without.
    pub fn spans_of(&self, hashes: &Range<u64>) -> [Range<usize>; 2] {
        let spans = self.order.spans(hashes);
        [0, 1].map(|at| common(&spans[at], &self.spans[at]))
    }

    pub fn keys(&self) -> &[Computed<'a>] {
        &self.grouping.keys
    }

    /// The group of every row, if all pass and share one. The dictionaries then describe that
    /// group.
    pub fn sole_group(&self) -> Result<Option<u32>> {
        let rows: usize = self.spans.iter().map(Range::len).sum();
        let all_pass = rows == self.view.segment.rows() && self.filter.is_always();
        if self.finder.is_some() || !all_pass || !self.grouping.is_single() {
            return Ok(None);
        }
        Ok(self.grouping.assign(RowIds::Span { start: 0, end: 1 }, None)?.pop())
    }

    /// Every group that rows of the segment could be in, once a row has been seen for each. Until
    /// then, or if a row might fail, no row may be skipped.
    pub fn all_groups(&self) -> Option<impl Iterator<Item = Option<u32>>> {
        Some(self.possible_indexes()?.iter().map(|index| self.grouping.group_at(*index)))
    }

    /// The same as pieces of time, each with a group that has its keys. That group may be another
    /// piece's, since periods that overlap can leave a short piece between their ends with no row.
    pub fn all_pieces(&self) -> Option<Vec<(u32, u32)>> {
        self.possible_indexes()?.iter().map(|index| self.grouping.piece_and_alike(*index)).collect()
    }

    fn possible_indexes(&self) -> Option<&[u32]> {
        let indexes = self.possible_indexes.get_or_init(|| {
            let pieces = self.finder.as_ref().map_or(vec![0], |finder| finder.possible.clone());
            let infallible = !self.filter.may_fail() && !self.grouping.may_fail();
            infallible.then(|| self.grouping.possible_indexes(&self.filter, pieces)).flatten()
        });
        indexes.as_deref()
    }

    /// Visits the rows of `span` that pass both `narrow` and the scan's conditions, in order. No
    /// block is empty.
    pub fn for_each_block(
        &self,
        span: Range<usize>,
        narrow: impl Fn(Selection) -> Selection,
        mut visit: impl FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        for all in cut(span, BLOCK_ROWS).map(Selection::Span) {
            self.view.context.job.check()?;
            let (selection, pieces) = match &self.finder {
                None => (self.filter.apply(narrow(all))?, None),
                Some(finder) => {
                    let infallible = self.filter.apply_infallible(narrow(all))?;
                    let (selection, groups) = finder.find(finder.narrow(infallible));
                    let by_piece = Block { selection, groups };
                    let passed = by_piece.narrowed(|rows| self.filter.apply_fallible(rows))?;
                    (passed.selection, Some(passed.groups))
                }
            };
            if !selection.rows().is_empty() {
                let groups = self.grouping.assign(selection.rows(), pieces)?;
                visit(Block { selection, groups })?;
            }
        }
        Ok(())
    }

    /// The rows of `span` that pass the scan's conditions, a block at a time and without groups.
    pub fn selections(&self, span: Range<usize>) -> impl Iterator<Item = Result<Selection>> {
        cut(span, BLOCK_ROWS).map(|all| {
            self.view.context.job.check()?;
            self.filter.apply(Selection::Span(all))
        })
    }
}

/// Cuts `span` into spans of at most so many `rows`.
fn cut(span: Range<usize>, rows: usize) -> impl Iterator<Item = Range<usize>> {
    span.clone().step_by(rows).map(move |start| start..span.end.min(start + rows))
}

/// A span of rows, by the position of its segment.
pub type Task = (usize, Range<usize>);

pub fn tasks_of((position, segment): (usize, &Prepared)) -> impl Iterator<Item = Task> + use<> {
    let spans = segment.spans.clone().into_iter().flat_map(|span| cut(span, TASK_ROWS));
    spans.map(move |span| (position, span))
}

/// The rows that are in both spans.
pub fn common(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    let start = left.start.max(right.start);
    start..left.end.min(right.end).max(start)
}

impl Block {
    pub fn rows(&self) -> RowIds<'_> {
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
