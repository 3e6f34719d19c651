//! The shard servers, as a merge server sees them.
//!
//! They are given as bare addresses, and each says who and how it is, twice a second. From their
//! answers comes a *shard set*: the shards of one shard count, each with its replicas. What is known
//! may be a moment old. That is safe because every request carries the identity that it expects,
//! and a server that has restarted as something else refuses it.

mod choice;
mod hedge;
mod members;
mod replica;
mod reply;
mod report;
mod shard;
mod shard_set;
mod sliced_scan;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_proto::internal::TableVersion;
use quadrat_service::Dialer;
use quadrat_store::{Store, Table};

use self::choice::ShardChoice;
use self::hedge::HedgeBudget;
use self::members::Members;
use self::replica::{Caller, Replica};
pub use self::reply::ShardReply;
pub use self::report::ServerReport;
use self::shard::ShardClient;
pub use self::shard::{Shard, Target};
pub use self::shard_set::ShardSet;
pub use self::sliced_scan::SlicedScan;
pub use self::status::{ClusterCounters, ClusterStatus};

/// How often one job may start, while the cluster keeps changing under it.
const MAX_STARTS: u32 = 4;
/// How often running work looks for a shard set that would serve it when its own doesn't.
const SHARD_SET_TICK: Duration = Duration::from_millis(250);

pub struct Cluster(Arc<ClusterInner>);

struct ClusterInner {
    caller: Caller,
    members: Members,
    hedge_budget: HedgeBudget,
    counters: Mutex<ClusterCounters>,
}

/// What a job asks of its shard set.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub deadline: Option<Instant>,
    pub allow_partial: bool,
}

impl Terms {
    pub fn whole_by(deadline: Instant) -> Self {
        Self { deadline: Some(deadline), allow_partial: false }
    }
}

impl Cluster {
    /// Waits for nothing, so the servers may start later.
    pub fn new(store: Store, addresses: &[String], dialer: Dialer, protocol: u32) -> Result<Self> {
        let caller = Caller { store, dialer, protocol };
        Ok(Self(Arc::new(ClusterInner {
            members: Members::new(addresses, &caller)?,
            caller,
            hedge_budget: HedgeBudget::default(),
            counters: Mutex::default(),
        })))
    }

    /// How many shards a query would be likely to have.
    pub fn shard_count(&self) -> usize {
        choice::choose(&self.0.members.reports(), true).map_or(1, |it| it.shards as usize)
    }

    /// Does work that may be begun again on one shard set. If that fails it, the servers may have
    /// changed, so it starts over on what they are now.
    pub async fn on_shard_set<T, F: Future<Output = Result<T>>>(
        &self,
        terms: Terms,
        mut work: impl FnMut(ShardSet) -> F,
    ) -> Result<T> {
        let mut shard_set = match self.known_shard_set(terms) {
            Some(shard_set) => shard_set,
            None => self.fresh_shard_set(terms).await?,
        };
        let mut starts = 0;
        loop {
            starts += 1;
            let outcome = tokio::select! {
                biased;
                outcome = work(shard_set.clone()) => outcome,
                better = self.replacement(&shard_set, terms), if starts < MAX_STARTS => {
                    shard_set = better;
                    continue;
                }
            };
            match outcome {
                Err(error @ (Error::Unavailable(_) | Error::Conflict(_)))
                    if starts < MAX_STARTS =>
                {
                    let fresh = self.fresh_shard_set(terms).await?;
                    if starts > 1 && fresh.choice == shard_set.choice {
                        return Err(error);
                    }
                    shard_set = fresh;
                }
                Ok(answer) if shard_set.is_partial() => {
                    self.0.counters.lock().partial_answers += 1;
                    return Ok(answer);
                }
                outcome => return outcome,
            }
        }
    }

    /// Every shard, in order, for work that can't be begun again.
    pub async fn shards(&self) -> Result<Arc<[Shard]>> {
        Ok(self.fresh_shard_set(Terms::default()).await?.shards)
    }

    /// Has every server, in the shard set or not, drop from its cache what the store no longer has.
    pub async fn sweep(&self) -> Result<()> {
        let (replicas, _) = self.0.members.all();
        join_all(replicas.iter().map(|replica| replica.sweep())).await.into_iter().collect()
    }

    /// The shard set that would answer without delay, going by the last checks.
    fn known_shard_set(&self, terms: Terms) -> Option<ShardSet> {
        let (replicas, reports) = self.0.members.all();
        let allow_partial = terms.allow_partial && reports.iter().all(|it| it.asked.is_some());
        choice::served(&reports, allow_partial).map(|it| self.shard_set_of(it, replicas, &reports))
    }

    async fn fresh_shard_set(&self, Terms { deadline, allow_partial }: Terms) -> Result<ShardSet> {
        let is_enough = |new: &[ServerReport]| choice::choose(new, allow_partial).is_ok();
        self.0.members.refresh(deadline, is_enough).await;
        let (replicas, reports) = self.0.members.all();
        choice::choose(&reports, allow_partial).map(|it| self.shard_set_of(it, replicas, &reports))
    }

    /// Ends once a shard of `shard_set` has no server that would answer, and another shard set would.
    async fn replacement(&self, shard_set: &ShardSet, terms: Terms) -> ShardSet {
        loop {
            tokio::time::sleep(SHARD_SET_TICK).await;
            if !shard_set.choice.is_served(&self.0.members.reports())
                && let Some(other) = self.known_shard_set(terms)
                && other.choice != shard_set.choice
            {
                return other;
            }
        }
    }

    fn shard_set_of(
        &self,
        choice: ShardChoice,
        replicas: Vec<Arc<Replica>>,
        reports: &[ServerReport],
    ) -> ShardSet {
        let mut shards = BTreeMap::new();
        for (replica, report) in replicas.into_iter().zip(reports) {
            if let Some(shard_id) = report.shard_id
                && shard_id.shards == choice.shards
                && choice.present.contains(&shard_id.shard)
            {
                let new = || Shard { shard_id, replicas: Vec::new(), cluster: self.0.clone() };
                shards.entry(shard_id.shard).or_insert_with(new).replicas.push(replica);
            }
        }
        ShardSet { choice: Arc::new(choice), shards: shards.into_values().collect() }
    }
}

pub(crate) fn version_of(table: &Table) -> TableVersion {
    TableVersion {
        name: table.name.clone(),
        uuid: table.uuid.to_string(),
        version: table.version,
        commit: table.commit.to_string(),
    }
}
