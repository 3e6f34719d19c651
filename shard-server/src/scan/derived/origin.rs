//! The groups that a scan of derived rows could have, as the table's own rows show them.

use quadrat_core::Result;
use quadrat_core::key::KeySet;
use quadrat_core::relation::Origin;
use quadrat_core::scan::Scan;

use super::DerivedRows;
use crate::scan::blocks::{Block, Prepared, ScanContext, Skip, common, tasks_of};

/// With more possible groups than this, some are sure to be rare, and no scan will stop early.
const MAX_GROUPS: u32 = 1 << 14;

impl DerivedRows<'_> {
    /// Their keys, unless they can't be known or are too many. It may read every row's keys.
    pub fn possible_groups(&self) -> Result<Option<KeySet>> {
        let Some(Origin { conditions, keys }) = self.derived.origin.clone() else {
            return Ok(None);
        };
        let ScanContext { scan, job, memory, .. } = self.context;
        let scan = Scan {
            conditions,
            keys,
            periods: scan.periods.clone(),
            hash_codes: scan.hash_codes,
            max_groups: Some(MAX_GROUPS),
            ..Scan::of_all_rows(scan.zone.clone())
        };
        let context = ScanContext::new(&scan, self.first_table.schema, job, memory.sibling());
        let read = || -> Result<bool> {
            let (mut segments, mut block) =
                (Prepared::all(&context, self.first_table.segments)?, Block::new());
            // A row that would fail must not go unread.
            let mut keys = segments.iter().flat_map(Prepared::keys);
            if keys.any(|key| key.may_fail && key.expr().can_fail()) {
                return Ok(false);
            }
            Prepared::number_by_keys(&context, &mut segments)?;
            for segment in &segments {
                for (_, span) in tasks_of((0, segment)) {
                    if segment.all_groups().is_some_and(|mut all| all.all(|group| group.is_some()))
                    {
                        break;
                    }
                    segment.for_each_block(
                        common(&span, &segment.spans[0]),
                        &mut block,
                        &Skip::Nothing,
                        |_| Ok(()),
                    )?;
                }
            }
            Ok(true)
        };
        match read() {
            _ if context.is_crowded() => Ok(None),
            outcome => Ok(outcome?.then(|| std::mem::take(&mut *context.keys.write()))),
        }
    }
}
