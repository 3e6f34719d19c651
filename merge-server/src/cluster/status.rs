//! How the cluster stands, for people and for metrics.

use std::sync::atomic::Ordering::Relaxed;

use quadrat_proto::v1::{GetStatusResponse, ShardServerStatus};

use super::Cluster;
use super::choice::{self, Choice};
use super::report::Report;

/// What a cluster has had to do so far, and how it stands.
pub struct Counts {
    /// Calls made again on another replica, after a failure.
    pub retries: u64,
    /// Calls made on a second replica, because the first was slow.
    pub hedges: u64,
    pub partial_answers: u64,
    /// For each shard of the count that answers, or is nearest to it, its ready servers.
    pub replicas: Vec<u32>,
}

impl Cluster {
    pub fn counts(&self) -> Counts {
        let reports = self.0.members.reports();
        let last_heard = || reports.iter().filter_map(|it| Some(it.place?.shards)).max();
        let shards = choice::choose(&reports, true).map(|it| it.shards).ok().or_else(last_heard);
        let count = shards.unwrap_or_else(|| self.0.last_count.load(Relaxed));
        self.0.last_count.store(count, Relaxed);
        let mut replicas = vec![0; count as usize];
        let ready = reports.iter().filter(|report| report.problem().is_none());
        for place in ready.filter_map(|it| it.place).filter(|it| Some(it.shards) == shards) {
            replicas[place.shard as usize] += 1;
        }
        Counts {
            retries: self.0.retries.load(Relaxed),
            hedges: self.0.hedges.load(Relaxed),
            partial_answers: self.0.partial_answers.load(Relaxed),
            replicas,
        }
    }

    /// What every server says now, and whether that is enough to answer queries.
    pub async fn status(&self) -> GetStatusResponse {
        self.0.members.refresh(None, |new| choice::served(new, false).is_some()).await;
        let reports = self.0.members.reports();
        let choice = choice::choose(&reports, false);
        let shards = choice.as_ref().ok().map(|choice| choice.shards);
        let problem = match (self.0.store.table_names().await, &choice) {
            (Err(error), _) => Some(error.to_string()),
            (_, Err(error)) => Some(error.to_string()),
            (Ok(_), Ok(choice)) => {
                best_of_each(choice, &reports).find(|it| !it.serves()).map(Report::explain)
            }
        };
        let describe = |report: &Report| {
            let is_alone = reports.iter().filter(|other| other.name == report.name).count() == 1;
            ShardServerStatus {
                address: if is_alone { &report.name } else { &report.address }.to_string(),
                name: report.name.to_string(),
                shard: report.place.map(|place| place.shard),
                shards: report.place.map(|place| place.shards),
                ready: report.problem().is_none(),
                in_use: report.is_usable() && report.place.map(|place| place.shards) == shards,
                problem: report.problem().unwrap_or_default().to_owned(),
                rows: report.rows,
                index_bytes: report.index_bytes,
                lag_files: report.lag_files,
            }
        };
        let mut shard_servers: Vec<_> = reports.iter().map(describe).collect();
        shard_servers.sort_by_key(|server| (server.shards.is_none(), server.shards, server.shard));
        GetStatusResponse {
            ready: problem.is_none(),
            skew: choice.ok().filter(|_| problem.is_none()).and_then(|it| skew(&it, &reports)),
            problem: problem.unwrap_or_default(),
            shards,
            shard_servers,
        }
    }
}

/// For each shard, the server that is furthest along.
fn best_of_each<'a>(choice: &Choice, reports: &'a [Report]) -> impl Iterator<Item = &'a Report> {
    let mut best: Vec<Option<&Report>> = vec![None; choice.shards as usize];
    for report in reports {
        if let Some(place) = report.place.filter(|place| place.shards == choice.shards) {
            let best = &mut best[place.shard as usize];
            if best.is_none_or(|best| (best.serves(), best.rows) < (report.serves(), report.rows)) {
                *best = Some(report);
            }
        }
    }
    best.into_iter().flatten()
}

/// The rows of the fullest shard over the mean, if there are any.
fn skew(choice: &Choice, reports: &[Report]) -> Option<f64> {
    let rows: Vec<_> = best_of_each(choice, reports).map(|report| report.rows).collect();
    let most = rows.iter().copied().max().filter(|most| *most > 0)?;
    Some(most as f64 * rows.len() as f64 / rows.iter().sum::<u64>() as f64)
}
