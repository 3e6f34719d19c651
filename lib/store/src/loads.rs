//! A table's loads, by id.
//!
//! A stream's table has very many loads, and every commit copies its table. So the loads are spread
//! over many small sets, and a copy shares all but those that it changes.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::Load;

const SETS: usize = 512;

#[derive(Clone, Debug)]
pub struct HeldLoads {
    sets: Vec<Arc<HashSet<Held>>>,
    added: u64,
}

/// It is found by its load's id.
#[derive(Clone, Debug)]
struct Held {
    load: Arc<Load>,
    /// How many loads were added before it. Dates can't say, since clocks jump.
    order: u64,
}

impl Borrow<str> for Held {
    fn borrow(&self) -> &str {
        &self.load.id
    }
}

impl Hash for Held {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.load.id.hash(state);
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.load.id == other.load.id
    }
}

impl Eq for Held {}

impl Default for HeldLoads {
    fn default() -> Self {
        let empty = Arc::default();
        Self { sets: vec![empty; SETS], added: 0 }
    }
}

/// The first release's checkpoints list their loads in no order, so order makes no difference.
impl PartialEq for HeldLoads {
    fn eq(&self, other: &Self) -> bool {
        self.count() == other.count() && self.iter().all(|load| other.get(&load.id) == Some(load))
    }
}

impl HeldLoads {
    pub fn get(&self, id: &str) -> Option<&Arc<Load>> {
        self.sets[set_of(id)].get(id).map(|held| &held.load)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Load>> {
        self.sets.iter().flat_map(|set| set.iter()).map(|held| &held.load)
    }

    pub(crate) fn in_order(&self) -> Vec<&Arc<Load>> {
        let all = self.sets.iter().flat_map(|set| set.iter());
        let mut all = Vec::from_iter(all.map(|held| (held.order, &held.load)));
        all.sort_unstable_by_key(|(order, _)| *order);
        all.into_iter().map(|(_, load)| load).collect()
    }

    pub fn count(&self) -> usize {
        self.sets.iter().map(|set| set.len()).sum()
    }

    /// It rises with each load that is added, whatever is removed.
    pub fn added(&self) -> u64 {
        self.added
    }

    /// False if another load has its id.
    pub(crate) fn insert(&mut self, load: Arc<Load>) -> bool {
        self.added += 1;
        Arc::make_mut(&mut self.sets[set_of(&load.id)]).insert(Held { load, order: self.added })
    }

    pub(crate) fn remove(&mut self, id: &str) -> bool {
        Arc::make_mut(&mut self.sets[set_of(id)]).remove(id)
    }
}

fn set_of(id: &str) -> usize {
    xxh3_64(id.as_bytes()) as usize % SETS
}
