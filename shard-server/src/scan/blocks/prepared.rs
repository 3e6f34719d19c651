//! A scan, prepared for one segment: it turns spans of rows into blocks of grouped rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use quadrat_core::Result;
use quadrat_core::expr::{Expr, Node};

use super::computed::Computed;
use super::filter::Filter;
use super::groups::Grouping;
use super::narrowing::{Narrowed, common};
use super::periods::PieceFinder;
use super::source::{RowSource, cut};
use super::view::{Coded, View};
use super::{Block, ScanContext, by_code};
use crate::index::{CHUNK_ROWS, Codes, Dictionary, RowLists, RowOrder, Segment};

const BLOCKS_PER_CHECK: usize = 4;

/// Rows that a pass needn't see, though they may pass the scan's conditions.
pub enum Skip<'s> {
    Nothing,
    /// Those whose code is outside a range.
    OtherCodes(Codes<'s>, Range<u32>),
    /// Those that this doesn't list. It takes the place of the segment's own source.
    Unlisted(RowSource<'s>),
}

pub struct Prepared<'a> {
    pub view: View<'a>,
    pub order: RowOrder<'a>,
    /// The rows to read: those with an actor, and those without.
    pub spans: [Range<usize>; 2],
    source: RowSource<'a>,
    filter: Filter<'a>,
    /// `None` in a scan without periods.
    finder: Option<PieceFinder<'a>>,
    grouping: Grouping<'a>,
    possible_indexes: OnceLock<Option<Vec<u32>>>,
}

impl<'a> Prepared<'a> {
    /// The segments in which some row may pass. [`Self::number_groups`] comes next.
    pub fn all(context: &'a ScanContext<'a>, segments: &'a [Arc<Segment>]) -> Result<Vec<Self>> {
        let each = context
            .job
            .map(segments, |segment| Self::new(View::of(context, segment), RowSource::All))?;
        Ok(each.into_iter().flatten().collect())
    }

    /// Reads only the rows in some bins of `lists`.
    pub fn listed(
        context: &'a ScanContext<'a>,
        segment: &'a Segment,
        lists: RowLists<'a>,
        bins: Range<usize>,
    ) -> Result<Option<Self>> {
        Self::new(View::of(context, segment), RowSource::of_bins(lists, bins))
    }

    /// Chooses how the rows of all these segments find their groups.
    pub fn number_groups(context: &ScanContext, segments: &mut [Self]) -> Result<()> {
        let dictionaries: Option<Vec<_>> = segments.iter().map(Self::whole_key).collect();
        let Some(dictionaries) = dictionaries.filter(|all| !all.is_empty()) else {
            return Self::number_by_keys(context, segments);
        };
        let groups = by_code::number(context, &dictionaries, context.scan.keys[0].data_type)?;
        for ((segment, dictionary), groups) in segments.iter_mut().zip(dictionaries).zip(groups) {
            segment.grouping.go_by_code(dictionary, groups);
        }
        Ok(())
    }

    /// The same, in a way that leaves every group's key in the context.
    pub fn number_by_keys(context: &ScanContext, segments: &mut [Self]) -> Result<()> {
        context.job.map(segments, |segment| segment.grouping.try_dense_table()).map(drop)
    }

    /// `None` if no row of the segment can pass.
    fn new(view: View<'a>, source: RowSource<'a>) -> Result<Option<Self>> {
        let Some(Narrowed { mut view, source, mut filter }) = Narrowed::new(view, source)? else {
            return Ok(None);
        };
        let context = view.context;
        let order = view.segment.order(&context.schema.columns[context.schema.actor].name);
        let mut spans = order.spans(&(0..context.sampled_below()));
        if let Some(codes) = filter.take_range(context.schema.actor) {
            spans = spans.map(|span| common(&span, &order.span_of_codes(&codes)));
        }
        view.rows = source.most_rows().unwrap_or(view.rows).min(spans.iter().map(Range::len).sum());
        let finder = context.pieces.as_ref().map(|pieces| PieceFinder::new(view, pieces));
        let finder = finder.transpose()?;
        if view.rows == 0 || matches!(finder, Some(None)) {
            return Ok(None);
        }
        let (finder, grouping) = (finder.flatten(), Grouping::new(view)?);
        let possible_indexes = OnceLock::new();
        Ok(Some(Self { view, order, spans, source, filter, finder, grouping, possible_indexes }))
    }

    /// The rows to read that have these hashes: those with an actor, and those without.
    pub fn spans_of(&self, hashes: &Range<u64>) -> [Range<usize>; 2] {
        let spans = self.order.spans(hashes);
        [0, 1].map(|at| common(&spans[at], &self.spans[at]))
    }

    pub fn keys(&self) -> &[Computed<'a>] {
        &self.grouping.keys
    }

    /// The most groups that its rows could be in.
    pub fn most_groups(&self) -> usize {
        self.grouping.combinations().min(self.view.rows)
    }

    /// Whether every row of its spans passes.
    pub fn passes_spans(&self) -> bool {
        matches!(self.source, RowSource::All) && self.filter.is_always() && self.finder.is_none()
    }

    /// Whether every row of the segment passes.
    pub fn is_whole(&self) -> bool {
        self.passes_spans() && self.view.rows == self.view.segment.rows()
    }

    /// The dictionary of the one key, if that is a bare column and every row passes.
    fn whole_key(&self) -> Option<Dictionary<'a>> {
        let [key] = &self.view.context.scan.keys[..] else { return None };
        self.view.dictionary(key).filter(|_| self.is_whole())
    }

    /// Where the key is a bare column of one-byte codes and every row passes: those codes, and the
    /// group of each.
    pub fn byte_key(&self) -> Option<(&'a [u8], Vec<u32>)> {
        let dictionary = self.whole_key().filter(|_| self.view.context.origins.get().is_some())?;
        let Codes::U8(codes) = dictionary.codes else { return None };
        Some((
            codes,
            (0..dictionary.code_count())
                .map(|code| self.grouping.group_at(code))
                .collect::<Option<_>>()?,
        ))
    }

    pub fn has_sole_group(&self) -> bool {
        self.is_whole() && self.grouping.is_single()
    }

    /// The group of every row, if all pass and share one. The dictionaries then describe that
    /// group.
    pub fn sole_group(&self) -> Result<Option<u32>> {
        if !self.has_sole_group() {
            return Ok(None);
        }
        let mut group = [0];
        self.grouping.assign((0..1).into(), &mut group, &mut [0])?;
        Ok(Some(group[0]))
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

    /// Skips the rows whose code of a column is outside `codes`, and where that costs nothing, those
    /// with one of the ascending `also`.
    pub fn skip_other_codes(&self, coded: &Coded<'a>, codes: Range<u32>, also: &[u32]) -> Skip<'a> {
        let gaps = also.iter().copied().filter(|code| codes.contains(code));
        let starts = [codes.start].into_iter().chain(gaps.clone().map(|code| code + 1));
        let ranges = starts.zip(gaps.chain([codes.end])).map(|(start, end)| start..end);
        let listed = match self.source {
            RowSource::All => RowSource::of_ranges(coded, &Vec::from_iter(ranges)),
            RowSource::Listed(..) => None,
        };
        listed.map_or(Skip::OtherCodes(coded.codes(), codes), Skip::Unlisted)
    }

    /// Skips the rows of groups that are done, where those are listed by their key.
    pub fn skip_groups(&self, is_done: impl Fn(u32) -> bool) -> Skip<'a> {
        let [key @ Expr { node: Node::Column(column), .. }] = &self.view.context.scan.keys[..]
        else {
            return Skip::Nothing;
        };
        let is_unwanted = |code| self.grouping.group_at(code).is_some_and(&is_done);
        let may_skip =
            self.finder.is_none() && !self.filter.may_fail() && self.view.dictionary(key).is_some();
        let source = may_skip.then(|| self.source.without(*column, is_unwanted)).flatten();
        source.map_or(Skip::Nothing, Skip::Unlisted)
    }

    /// Visits the rows of `span` that pass the scan's conditions, in order and with
    /// their groups. No block is empty. Gives the number of rows that it looked at.
    pub fn for_each_block(
        &self,
        span: Range<usize>,
        block: &mut Block,
        skip: &Skip,
        mut visit: impl FnMut(&Block) -> Result<()>,
    ) -> Result<usize> {
        self.for_each_selection(span, block, skip, |block| {
            let (rows, groups, spare) = block.for_grouping();
            self.grouping.assign(rows, groups, spare)?;
            visit(block)
        })
    }

    /// The same without groups.
    pub fn for_each_selection(
        &self,
        span: Range<usize>,
        block: &mut Block,
        skip: &Skip,
        mut visit: impl FnMut(&mut Block) -> Result<()>,
    ) -> Result<usize> {
        let mut blocks = 0;
        let source = if let Skip::Unlisted(source) = skip { source } else { &self.source };
        source.for_each_block(span, block, |block| {
            blocks += 1;
            if blocks % BLOCKS_PER_CHECK == 0 {
                self.view.context.job.check()?;
            }
            if let Skip::OtherCodes(codes, wanted) = skip {
                block.keep_in_range(*codes, wanted, false);
            }
            self.filter.apply_infallible(block)?;
            if let Some(finder) = &self.finder {
                finder.find(block);
            }
            self.filter.apply_fallible(block)?;
            if block.is_empty() { Ok(()) } else { visit(block) }
        })
    }
}

/// The unit in which workers share a pass: a span of rows, by the position of its segment.
pub type Task = (usize, Range<usize>);

/// Each has about a chunk's worth of rows to read.
pub fn tasks_of((position, segment): (usize, &Prepared)) -> impl Iterator<Item = Task> + use<> {
    let listed = segment.source.most_rows().unwrap_or(usize::MAX).max(1);
    let rows = CHUNK_ROWS * (segment.view.segment.rows() / listed / 4).max(1);
    let spans = segment.spans.clone().into_iter().flat_map(move |span| cut(span, rows));
    spans.map(move |span| (position, span))
}
