//! A table's loads, by id.
//!
//! A stream adds loads without end, and every commit copies its table. So the loads are spread
//! over many small maps, and a copy shares all but those that it changes.

use std::collections::HashMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::Load;

const MAPS: usize = 512;

type LoadMap = HashMap<Arc<str>, Arc<Load>>;

#[derive(Clone, Debug, PartialEq)]
pub struct HeldLoads(Vec<Arc<LoadMap>>);

impl Default for HeldLoads {
    fn default() -> Self {
        let empty = Arc::default();
        Self(vec![empty; MAPS])
    }
}

impl HeldLoads {
    pub fn get(&self, id: &str) -> Option<&Arc<Load>> {
        self.0[map_of(id)].get(id)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Load>> {
        self.0.iter().flat_map(|map| map.values())
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|map| map.len()).sum()
    }

    /// Gives the load that had its id.
    pub(crate) fn insert(&mut self, load: Arc<Load>) -> Option<Arc<Load>> {
        Arc::make_mut(&mut self.0[map_of(&load.id)]).insert(load.id.as_str().into(), load)
    }

    pub(crate) fn remove(&mut self, id: &str) -> Option<Arc<Load>> {
        Arc::make_mut(&mut self.0[map_of(id)]).remove(id)
    }
}

fn map_of(id: &str) -> usize {
    xxh3_64(id.as_bytes()) as usize % MAPS
}
