//! The merge server: plans a query, fans it out to the shards, merges their replies, and routes
//! loads. It has no state of its own, so any number can serve one store.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod admin;
pub mod api;
pub mod cluster;
pub mod ingest;
pub mod query;
pub mod statistics;

use std::sync::Arc;

use quadrat_service::resources::Resources;
use quadrat_store::Store;

use crate::cluster::Cluster;

/// What every request works with.
pub struct Backend {
    pub store: Store,
    pub cluster: Arc<Cluster>,
    pub resources: Resources,
    pub limits: quadrat_sql::Limits,
    pub statistics: Arc<statistics::Cache>,
}
