//! Each group's smallest codes in one segment's dictionary.
//!
//! Codes are in the order of their hashes, so a group's bound is a *cutoff* on codes, and a row costs
//! one comparison. Hashes are read only for the codes that are left when the segment ends.

use quadrat_core::Result;
use quadrat_service::resources::Reservation;

use crate::index::Dictionary;
use crate::scan::blocks::{BLOCK_ROWS, Picker, flag};
use quadrat_simd::{OVERRUN, vectorised, write_set_bits, zip_unrolled};

/// Bitmaps of more than this, over all groups, would miss the CPU's cache at every row.
const MAX_BITMAP_WORDS: usize = 1 << 18;
const FIRST_LIST_CODES: usize = 4;

/// One worker's sets. It takes one segment after another.
pub struct CodeSets {
    /// How many codes a group keeps of the segment at hand.
    keep: usize,
    null_code: u32,
    /// For each group, the first code that is too great to be in its sample.
    cutoffs: Vec<u32>,
    /// By group, in no order and with repeats.
    lists: Vec<Vec<u32>>,
    /// The groups whose lists aren't empty.
    touched: Vec<u32>,
    /// While there are at most `bitmap_groups`, each group has a bit for each code instead.
    bitmaps: Vec<u64>,
    bitmap_groups: usize,
    /// A bit for each code, all clear between uses.
    marks: Vec<u64>,
    /// Room for a number for each row of a block.
    spare: Vec<u32>,
    /// Where marks are read back.
    sorted: Vec<u32>,
    list_bytes: usize,
    list_memory: Reservation,
    memory: Reservation,
}

impl CodeSets {
    pub fn new(memory: &Reservation) -> Self {
        let (cutoffs, lists, touched, bitmaps, marks, sorted) = Default::default();
        Self {
            keep: 0,
            null_code: 0,
            cutoffs,
            lists,
            touched,
            bitmaps,
            bitmap_groups: 0,
            marks,
            spare: vec![0; BLOCK_ROWS],
            sorted,
            list_bytes: 0,
            list_memory: memory.sibling(),
            memory: memory.sibling(),
        }
    }

    /// Starts on a segment of which up to `rows` rows are read. Groups keep `keep` distinct hashes.
    pub fn enter(&mut self, dictionary: &Dictionary, rows: usize, keep: usize) -> Result<()> {
        (self.keep, self.null_code) = (keep + dictionary.collisions, dictionary.null_code());
        // Bitmaps have no cutoffs, so they suit sets that are kept whole, or nearly.
        let is_kept_whole = keep >= self.null_code as usize / 4;
        self.bitmap_groups =
            if is_kept_whole { MAX_BITMAP_WORDS.min(rows) / self.words() } else { 0 };
        let words = self.words();
        self.memory.lengthen(&mut self.marks, words, 0)
    }

    /// `u32::MAX` if the group has none.
    pub fn cutoff(&self, group: u32) -> u32 {
        self.cutoffs.get(group as usize).copied().unwrap_or(u32::MAX)
    }

    /// Whether a row with this code may still add to the group.
    pub fn lacks(&self, group: u32, code: u32) -> bool {
        code < self.cutoff(group)
            && !self.lists.get(group as usize).is_some_and(|it| it.contains(&code))
    }

    pub fn set_cutoff(&mut self, group: u32, cutoff: u32) -> Result<()> {
        self.memory.lengthen(&mut self.cutoffs, group as usize + 1, u32::MAX)?;
        self.cutoffs[group as usize] = cutoff;
        Ok(())
    }

    /// Takes rows by their code and their group, which is below `group_count`.
    pub fn add(
        &mut self,
        codes: &[u32],
        groups: &[u32],
        group_count: usize,
        picker: &mut Picker,
    ) -> Result<()> {
        if group_count <= self.bitmap_groups {
            let words = self.words();
            self.memory.lengthen(&mut self.bitmaps, group_count * words, 0)?;
            let (bitmaps, bits) = (&mut self.bitmaps[..], &mut self.spare[..codes.len()]);
            vectorised!({
                let (each, width) =
                    (bits.iter_mut().zip(codes.iter().zip(groups)), 64 * words as u32);
                each.for_each(move |(bit, (code, group))| *bit = group * width + code);
                set_all(bits, bitmaps);
            });
            return Ok(());
        }
        self.memory.lengthen(&mut self.cutoffs, group_count, u32::MAX)?;
        self.memory.lengthen(&mut self.lists, group_count, Vec::new())?;
        let (cutoffs, spare) = (&self.cutoffs[..], &mut self.spare[..codes.len()]);
        let (flags, null_code) = (picker.flags(codes.len()), self.null_code);
        vectorised!({
            zip_unrolled(groups, spare, move |group, bar| *bar = cutoffs[group as usize]);
            let each = flags.iter_mut().zip(codes.iter().zip(&*spare));
            each.for_each(move |(out, (code, bar))| *out = flag(*code < null_code.min(*bar)));
        });
        for place in picker.pick(codes.len(), 0) {
            let group = groups[*place as usize];
            let mut list = &mut self.lists[group as usize];
            if list.len() == list.capacity() {
                self.make_room(group)?;
                list = &mut self.lists[group as usize];
            }
            list.push(codes[*place as usize]);
        }
        Ok(())
    }

    /// Hands over each group's codes, ascending and distinct. A group may come twice.
    pub fn leave(&mut self, mut take: impl FnMut(u32, &[u32]) -> Result<()>) -> Result<()> {
        let words = self.words();
        for (group, marks) in (0..).zip(self.bitmaps.chunks_mut(words)) {
            marks[words - 1] &= !(1 << (self.null_code % 64));
            let count = marks.iter().map(|word| word.count_ones() as usize).sum();
            take(group, read_back(marks, count, self.keep, &mut self.sorted, &self.memory)?)?;
        }
        self.bitmaps.clear();
        while let Some(group) = self.touched.pop() {
            let mut list = std::mem::take(&mut self.lists[group as usize]);
            self.keep_smallest(&mut list)?;
            take(group, &list)?;
            self.cutoffs[group as usize] = u32::MAX;
        }
        (self.list_bytes, self.list_memory) = (0, self.memory.sibling());
        Ok(())
    }

    /// The length of a bitmap, in which NULL's code has a bit too.
    fn words(&self) -> usize {
        self.null_code as usize / 64 + 1
    }

    /// Cuts a group's list down if it is long enough for that to pay, and otherwise grows it.
    #[cold]
    fn make_room(&mut self, group: u32) -> Result<()> {
        let mut list = std::mem::take(&mut self.lists[group as usize]);
        let (cutoff, capacity) =
            (self.cutoffs[group as usize].min(self.null_code) as usize, list.capacity());
        let long = (self.keep + (self.keep / 2).max(cutoff / 64))
            .min(2 * cutoff)
            .max(2 * FIRST_LIST_CODES);
        if capacity == 0 {
            self.memory.make_room(&mut self.touched, 1)?;
            self.touched.push(group);
        } else if capacity >= long {
            self.keep_smallest(&mut list)?;
            if let Some(last) = list.get(self.keep - 1) {
                self.cutoffs[group as usize] = *last.min(&(cutoff as u32));
            }
        }
        if list.len() == capacity {
            let longer = (2 * capacity).min(long).max(capacity + FIRST_LIST_CODES);
            self.list_memory.grow_to(self.list_bytes + size_of::<u32>() * longer)?;
            self.list_bytes += size_of::<u32>() * (longer - capacity);
            list.reserve_exact(longer - capacity);
        }
        self.lists[group as usize] = list;
        Ok(())
    }

    /// Codes that are dense enough sort faster by setting their bits and reading them back.
    fn keep_smallest(&mut self, list: &mut Vec<u32>) -> Result<()> {
        let words = vectorised!(list.iter().fold(0, |greatest, code| greatest.max(*code))) as usize
            / 64
            + 1;
        if words > 8 * list.len() {
            list.sort_unstable();
            list.dedup();
            list.truncate(self.keep);
            return Ok(());
        }
        let marks = &mut self.marks[..words];
        vectorised!(set_all(list, marks));
        let sorted = read_back(marks, list.len(), self.keep, &mut self.sorted, &self.memory)?;
        sorted.clone_into(list);
        Ok(())
    }
}

#[inline(always)]
fn set_all(bits: &[u32], bitmap: &mut [u64]) {
    let (eights, rest) = bits.as_chunks::<8>();
    for eight in eights {
        for bit in eight {
            bitmap[*bit as usize / 64] |= 1 << (bit % 64);
        }
    }
    rest.iter().for_each(|bit| bitmap[*bit as usize / 64] |= 1 << (bit % 64));
}

/// The first `keep` of the bits that are set in `marks`, of which there are at most `most`. It clears
/// them all.
fn read_back<'s>(
    marks: &mut [u64],
    most: usize,
    keep: usize,
    sorted: &'s mut Vec<u32>,
    memory: &Reservation,
) -> Result<&'s [u32]> {
    memory.lengthen(sorted, most.min(keep) + OVERRUN, 0)?;
    let (_, count) = write_set_bits(marks, 0, sorted, keep);
    marks.fill(0);
    Ok(&sorted[..count.min(keep)])
}
