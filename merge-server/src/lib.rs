//! The merge server: plans a query, fans it out to the shards, merges their replies, and routes
//! loads. It has no state of its own, so any number can serve one store.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod admin;
pub mod api;
pub mod capacity;
pub mod cluster;
pub mod ingest;
pub mod query;
pub mod statistics;

use std::sync::Arc;

use quadrat_service::resources::Resources;
use quadrat_sql::Limits;
use quadrat_store::Store;

use crate::capacity::Capacity;
use crate::cluster::Cluster;

/// What every request works with.
pub struct Backend {
    pub store: Store,
    pub cluster: Arc<Cluster>,
    pub resources: Resources,
    pub limits: Limits,
    pub statistics: Arc<statistics::Cache>,
    pub capacity: Capacity,
}

impl Backend {
    pub fn new(store: Store, cluster: Cluster, resources: Resources, limits: Limits) -> Self {
        let cluster = Arc::new(cluster);
        let statistics = Arc::new(statistics::Cache::new(cluster.clone(), resources.clone()));
        let capacity = Capacity::new(&resources);
        Self { store, cluster, resources, limits, statistics, capacity }
    }
}
