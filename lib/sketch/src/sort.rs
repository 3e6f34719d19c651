//! Sorts by hash in linear time. Hashes are spread evenly, so each one's value says about where it
//! belongs.

/// So few items are put in order one at a time.
const FEW_ITEMS: usize = 48;
/// More items than this don't fit the CPU's cache, and are first dealt into a few large piles.
const CACHED_ITEMS: usize = 1 << 15;
const LARGE_PILE_BITS: u32 = 8;

/// Sorts `items`, and keeps the order of those with equal hashes. `spare` is at least as long.
pub fn sort_by_hash<T: Copy>(items: &mut [T], spare: &mut [T], hash: impl Fn(&T) -> u64 + Copy) {
    if items.len() > FEW_ITEMS && !deal(items, &mut spare[..items.len()], hash) {
        return;
    }
    for next in 1..items.len() {
        let (item, mut place) = (items[next], next);
        while place > 0 && hash(&items[place - 1]) > hash(&item) {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = item;
    }
}

/// Deals the items into piles by hash, and sorts each pile of more than a few. False if that has
/// left nothing to do.
fn deal<T: Copy>(items: &mut [T], spare: &mut [T], hash: impl Fn(&T) -> u64 + Copy) -> bool {
    let widen = |(least, greatest): (u64, u64), hash: u64| (least.min(hash), greatest.max(hash));
    let (least, greatest) = items.iter().map(hash).fold((u64::MAX, 0), widen);
    let Some(top_bit) = (greatest - least).checked_ilog2() else { return false };
    let is_large = items.len() > CACHED_ITEMS;
    let bits = if is_large { LARGE_PILE_BITS } else { items.len().ilog2() + 2 };
    let shift = (top_bit + 1).saturating_sub(bits);
    let pile_of = |item: &T| ((hash(item) - least) >> shift) as usize;

    let mut ends = vec![0_u32; ((greatest - least) >> shift) as usize + 1];
    items.iter().for_each(|item| ends[pile_of(item)] += 1);
    let has_long_piles = ends.iter().fold(0, |most, size| most.max(*size)) as usize > FEW_ITEMS;
    ends.iter_mut().fold(0, |before, size| before + std::mem::replace(size, before));
    for item in &*items {
        let end = &mut ends[pile_of(item)];
        spare[*end as usize] = *item;
        *end += 1;
    }
    items.copy_from_slice(spare);
    if has_long_piles {
        let mut start = 0;
        for end in ends {
            let pile = &mut items[std::mem::replace(&mut start, end) as usize..end as usize];
            if is_large || pile.len() > FEW_ITEMS {
                sort_by_hash(pile, spare, hash);
            }
        }
    }
    !is_large
}
