//! What a shard sends for a scan, or for one slice of it.

use quadrat_core::Result;
use quadrat_core::key::KeySet;
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::{Crowd, ScanSummary};

use super::aggregate::derived::Findings;
use super::aggregate::pages::{GroupStates, Pages};
use super::aggregate::{self, Spread};
use super::blocks::{Prepared, ScanContext};
use super::derived::DerivedRows;

pub struct Reply {
    pages: Pages,
    pub(super) summary: ScanSummary,
}

impl Reply {
    /// The pages count against the budget until the last has gone.
    pub fn into_parts(self) -> impl Iterator<Item = Part> + Send {
        let Pages { pages, memory } = self.pages;
        let send = move |page: quadrat_proto::internal::Page| {
            memory.shrink(page.allocated_bytes());
            Part::Page(page)
        };
        pages.into_iter().map(send).chain([Part::Summary(self.summary)])
    }

    pub(super) fn of_every_aggregate<'a>(
        context: &'a ScanContext<'a>,
        segments: &mut [Prepared<'a>],
    ) -> Result<Self> {
        let outcome = Prepared::number_groups(context, segments).and_then(|()| {
            let (aggregates, mut spread) =
                (Vec::from_iter(&context.scan.aggregates), Spread::new(context)?);
            let (outputs, rows) = aggregate::run(context, segments, &aggregates, &mut spread)?;
            Self::of_groups(context, segments, &mut spread, &outputs, rows, false)
        });
        Self::unless_crowded(outcome, context, segments)
    }

    pub(super) fn of_derived_rows<'a>(rows: &'a DerivedRows<'a>) -> Result<Self> {
        let mut spread = Spread::new(rows.context)?;
        let (outputs, findings) = aggregate::derived::run(rows, &mut spread)?;
        Ok(Self::of_groups(rows.context, &[], &mut spread, &outputs, 0, false)?.with(findings))
    }

    pub(super) fn with(mut self, Findings { rows_scanned, has_open_attempts }: Findings) -> Self {
        (self.summary.rows_scanned, self.summary.has_open_attempts) =
            (rows_scanned as u64, has_open_attempts);
        self
    }

    /// The groups that the context has numbered. With `skips_empty`, only those that have a value.
    pub(super) fn of_groups(
        context: &ScanContext,
        segments: &[Prepared],
        spread: &mut Option<Spread>,
        outputs: &[Box<dyn GroupStates>],
        rows_scanned: usize,
        skips_empty: bool,
    ) -> Result<Self> {
        let write = |count, key: &dyn Fn(usize, &mut Vec<u8>)| {
            Pages::write(context.job, &context.memory, count, key, outputs, skips_empty)
        };
        let pages = if let Some(spread) = spread {
            if !skips_empty {
                spread.number_all()?;
            }
            write(spread.group_count(), &|group, key| spread.write_key(group, key))
        } else if let Some(origins) = context.origins.get() {
            let value = &context.scan.keys[0];
            let dictionaries =
                Vec::from_iter(segments.iter().filter_map(|it| it.view.dictionary(value)));
            write(context.group_count(), &|group, key| {
                let (segment, code) = origins.get(group).copied().unwrap_or((0, group as u32));
                dictionaries[segment as usize].encode(code, value.data_type, key);
            })
        } else {
            let keys = context.keys.read();
            write(keys.len(), &|group, key| key.extend_from_slice(keys.key(group as u32)))
        };
        Ok(Self::new(pages?, rows_scanned))
    }

    /// Groups that have one count each.
    pub(super) fn of_counts(
        context: &ScanContext,
        keys: &KeySet,
        counts: Vec<u64>,
        rows_scanned: usize,
    ) -> Result<Self> {
        let key = |group: usize, key: &mut Vec<u8>| key.extend_from_slice(keys.key(group as u32));
        let pages = Pages::write(
            context.job,
            &context.memory,
            keys.len(),
            &key,
            &[Box::new(counts)],
            false,
        );
        Ok(Self::new(pages?, rows_scanned))
    }

    /// Turns the failure of a scan that has too many groups into a reply that says so.
    pub(super) fn unless_crowded(
        outcome: Result<Self>,
        context: &ScanContext,
        segments: &[Prepared],
    ) -> Result<Self> {
        if !context.is_crowded() {
            return outcome;
        }
        let mut reply = Self::new(Pages { pages: Vec::new(), memory: context.memory.sibling() }, 0);
        reply.summary.crowd = Some(Crowd {
            groups: segments.iter().map(|segment| segment.most_groups() as u64).sum(),
            rows: segments.iter().map(|segment| segment.view.rows as u64).sum(),
        });
        Ok(reply)
    }

    pub(super) fn new(pages: Pages, rows_scanned: usize) -> Self {
        Self {
            pages,
            summary: ScanSummary { rows_scanned: rows_scanned as u64, ..ScanSummary::default() },
        }
    }
}
