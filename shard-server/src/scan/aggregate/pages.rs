//! Cuts a scan's groups into pages for the wire.

use std::mem::take;

use quadrat_core::Result;
use quadrat_proto::internal::Page;
pub use quadrat_proto::internal::Partial;
use quadrat_service::resources::{Job, Reservation};

/// A page ends with the group that takes it past this.
const PAGE_BYTES: usize = 256 << 10;

/// One aggregate's finished states.
pub trait GroupStates: Send {
    /// How many chunks a group is sent in: more than one if it is too large for a page, and none if
    /// it is a set without values.
    fn chunks(&self, _group: usize) -> usize {
        1
    }

    /// Writes one of a group's chunks. For a group that it never saw, that is an empty state.
    fn write(&self, group: usize, chunk: usize, out: &mut Partial);
}

/// A count for each group.
impl GroupStates for Vec<u64> {
    fn write(&self, group: usize, _: usize, out: &mut Partial) {
        out.counts.push(self.get(group).copied().unwrap_or(0));
    }
}

/// The pages of one reply, which count against the budget until they are sent.
pub struct Pages {
    pub pages: Vec<Page>,
    pub memory: Reservation,
}

impl Pages {
    /// `key` appends a group's key. With `skips_empty`, groups without a chunk are left out.
    pub fn write(
        job: &Job,
        memory: &Reservation,
        groups: usize,
        key: &dyn Fn(usize, &mut Vec<u8>),
        outputs: &[Box<dyn GroupStates>],
        skips_empty: bool,
    ) -> Result<Self> {
        let mut all = Self { pages: Vec::new(), memory: memory.sibling() };
        all.append(job, groups, key, outputs, skips_empty).map(|()| all)
    }

    /// The same, after the pages that it has.
    pub fn append(
        &mut self,
        job: &Job,
        groups: usize,
        key: &dyn Fn(usize, &mut Vec<u8>),
        outputs: &[Box<dyn GroupStates>],
        skips_empty: bool,
    ) -> Result<()> {
        const NO_SUCH_GROUP: usize = usize::MAX;
        let empty = Page { partials: vec![Partial::default(); outputs.len()], ..Page::default() };
        let mut page = empty.clone();
        for group in 0..groups {
            let chunks = outputs.iter().map(|output| output.chunks(group)).max().unwrap_or(0);
            for chunk in 0..chunks.max(usize::from(!skips_empty)) {
                let start = page.keys.len();
                key(group, &mut page.keys);
                page.key_lengths.push((page.keys.len() - start) as u32);
                for (output, partial) in outputs.iter().zip(&mut page.partials) {
                    let has_chunk = chunk == 0 || chunk < output.chunks(group);
                    output.write(if has_chunk { group } else { NO_SUCH_GROUP }, chunk, partial);
                }
                if page.used_bytes() >= PAGE_BYTES {
                    job.check()?;
                    self.push(std::mem::replace(&mut page, empty.clone()))?;
                }
            }
        }
        if !page.key_lengths.is_empty() {
            self.push(take(&mut page))?;
        }
        Ok(())
    }

    fn push(&mut self, page: Page) -> Result<()> {
        self.memory.grow(page.allocated_bytes())?;
        self.pages.push(page);
        Ok(())
    }
}
