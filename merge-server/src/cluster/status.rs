//! How the cluster stands, for people and for metrics.

use super::Cluster;
use super::choice::{self, ShardChoice};
use super::report::{ServerReport, ShardId};

/// What a cluster has had to do so far, and how it stands.
#[derive(Clone, Default)]
pub struct ClusterCounters {
    /// Calls made again on another replica, after a failure.
    pub retries: u64,
    /// Calls made on a second replica, because the first was slow.
    pub hedges: u64,
    pub partial_answers: u64,
    /// How many ready servers each shard has, in the shard set that answers or comes nearest.
    pub replicas: Vec<u32>,
}

pub struct ClusterStatus {
    /// Why queries can't be answered now, if they can't.
    pub problem: Option<String>,
    /// Why loads are refused although queries are answered, if they are.
    pub no_room: Option<String>,
    /// The shard count that answers.
    pub shards: Option<u32>,
    /// The rows of the fullest shard over the mean.
    pub skew: Option<f64>,
    pub servers: Vec<ServerReport>,
}

impl Cluster {
    pub fn counts(&self) -> ClusterCounters {
        let reports = self.0.members.reports();
        let last_heard = || reports.iter().filter_map(|it| Some(it.shard_id?.shards)).max();
        let shards = choice::choose(&reports, true).map(|it| it.shards).ok().or_else(last_heard);
        let mut counters = self.0.counters.lock();
        // Once every server has gone from DNS, the last shard count that was heard of stays.
        counters.replicas = vec![0; shards.map_or(counters.replicas.len(), |it| it as usize)];
        let ready = reports.iter().filter(|report| report.problem().is_none());
        for shard_id in ready.filter_map(|it| it.shard_id).filter(|it| Some(it.shards) == shards) {
            counters.replicas[shard_id.shard as usize] += 1;
        }
        counters.clone()
    }

    pub fn is_store_full(&self) -> bool {
        let reports = self.0.members.reports();
        self.0.caller.store.is_full()
            || reports.iter().any(|it| it.is_usable() && it.finds_store_full)
    }

    /// What every server says now, and whether that is enough to answer queries.
    pub async fn status(&self) -> ClusterStatus {
        self.0.members.refresh(None, |new| choice::served(new, false).is_some()).await;
        let reports = self.0.members.reports();
        let choice = choice::choose(&reports, false);
        let shards = choice.as_ref().ok().map(|choice| choice.shards);
        let problem = match (self.0.caller.store.ping().await, &choice) {
            (Err(error), _) => Some(error.to_string()),
            (_, Err(error)) => Some(error.to_string()),
            (Ok(_), Ok(choice)) => {
                best_of_each(choice, &reports).find(|it| !it.serves()).map(ServerReport::explain)
            }
        };
        let skew = choice.ok().filter(|_| problem.is_none()).and_then(|it| skew(&it, &reports));
        let no_room = self.is_store_full().then(|| self.0.caller.store.no_room().to_string());
        ClusterStatus { problem, no_room, shards, skew, servers: reports }
    }
}

/// For each shard, the server that is furthest along.
fn best_of_each<'a>(
    choice: &ShardChoice,
    reports: &'a [ServerReport],
) -> impl Iterator<Item = &'a ServerReport> {
    let shards = choice.shards;
    (0..shards).filter_map(move |shard| {
        let replicas = reports.iter().filter(|it| it.shard_id == Some(ShardId { shard, shards }));
        replicas.rev().max_by_key(|report| (report.serves(), report.rows))
    })
}

fn skew(choice: &ShardChoice, reports: &[ServerReport]) -> Option<f64> {
    let rows: Vec<_> = best_of_each(choice, reports).map(|report| report.rows).collect();
    let most = rows.iter().copied().max().filter(|most| *most > 0)?;
    Some(most as f64 * rows.len() as f64 / rows.iter().sum::<u64>() as f64)
}
