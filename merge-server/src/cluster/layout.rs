//! From what the servers say of themselves to one server for each shard, or to why there is none.

use std::collections::BTreeMap;

use quadrat_core::{Error, Result};
use quadrat_proto::v1::ShardServerStatus;

/// How many shards, and how many servers, one error lists.
const MAX_LISTED: usize = 8;

/// Shard number `shard` of `shards`.
#[derive(Clone, Copy)]
pub struct Place {
    pub shard: u32,
    pub shards: u32,
}

pub enum State {
    Ready,
    /// It answers, but a scan may have to wait for its index.
    Indexing,
    /// Why not, as the rest of a sentence about the server.
    Unusable(String),
}

/// What is known of one server.
pub struct Report {
    pub address: String,
    /// Its place when it last answered.
    pub place: Option<Place>,
    pub state: State,
    pub rows: u64,
    pub index_bytes: u64,
}

impl Report {
    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready)
    }

    fn is_usable(&self) -> bool {
        !matches!(self.state, State::Unusable(_))
    }

    pub fn label(&self) -> String {
        match self.place {
            Some(Place { shard, shards }) => {
                format!("shard {shard} of {shards} at {}", self.address)
            }
            None => format!("the server at {}", self.address),
        }
    }

    fn problem(&self) -> &str {
        match &self.state {
            State::Ready => "",
            State::Indexing => "is still indexing",
            State::Unusable(why) => why,
        }
    }

    /// A sentence about a server that isn't ready.
    pub fn explain(&self) -> String {
        format!("{} {}", self.label(), self.problem())
    }

    pub fn to_status(&self) -> ShardServerStatus {
        ShardServerStatus {
            address: self.address.clone(),
            shard: self.place.map(|place| place.shard),
            shards: self.place.map(|place| place.shards),
            ready: self.is_ready(),
            problem: self.problem().to_owned(),
            rows: self.rows,
            index_bytes: self.index_bytes,
        }
    }
}

/// For each shard count, the position in `reports` of each shard's best server: the first that is
/// ready, or else the first that is usable.
fn candidates(reports: &[Report]) -> BTreeMap<u32, BTreeMap<u32, usize>> {
    let mut by_count = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (at, report) in reports.iter().enumerate() {
        if let Some(place) = report.place.filter(|_| report.is_usable()) {
            let best = by_count.entry(place.shards).or_default().entry(place.shard).or_insert(at);
            if report.is_ready() && !reports[*best].is_ready() {
                *best = at;
            }
        }
    }
    by_count
}

/// The position in `reports` of each shard's server, if some shard count has them all. Of several
/// such counts it takes the largest that is ready, so that all merge servers agree.
pub fn complete(reports: &[Report]) -> Option<Vec<usize>> {
    candidates(reports)
        .into_iter()
        .filter(|(shards, servers)| servers.len() == *shards as usize)
        .map(|(_, servers)| servers.into_values().collect::<Vec<_>>())
        .max_by_key(|chosen| (chosen.iter().all(|&at| reports[at].is_ready()), chosen.len()))
}

/// As [`complete`], with an error that names the missing shards and the servers at fault.
pub fn choose(reports: &[Report]) -> Result<Vec<usize>> {
    complete(reports).ok_or_else(|| Error::Unavailable(explain_gap(reports)))
}

fn explain_gap(reports: &[Report]) -> String {
    let by_count = candidates(reports);
    let nearest = by_count.iter().min_by_key(|(shards, found)| **shards as usize - found.len());
    let gap = nearest.map_or_else(
        || "no shard has a server".to_owned(),
        |(&shards, found)| {
            let missing = (0..shards).filter(|shard| !found.contains_key(shard));
            let missing = listed(missing.map(|shard| format!("shard {shard}")), ", ");
            format!("no server for {missing} of {shards}")
        },
    );
    let causes = reports.iter().filter_map(|report| {
        let count = report.place.map(|place| place.shards);
        if !report.is_usable() {
            Some(report.explain())
        } else if count != nearest.map(|(shards, _)| *shards) {
            Some(format!("{} has another shard count; check its --shards", report.label()))
        } else {
            None
        }
    });
    match listed(causes, "; ") {
        none if none.is_empty() => format!("{gap}: start one, and add it to --shard-servers"),
        causes => format!("{gap}: {causes}"),
    }
}

/// The first few items, joined.
pub fn listed(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut first: Vec<_> = items.by_ref().take(MAX_LISTED).collect();
    first.extend(items.next().map(|_| "and more".to_owned()));
    first.join(separator)
}

#[cfg(test)]
mod tests {
    use super::State::{Indexing, Ready, Unusable};
    use super::*;

    fn reports<const N: usize>(servers: [(u32, u32, State); N]) -> Vec<Report> {
        let report = |(at, (shard, shards, state))| Report {
            address: format!("host{at}:1"),
            place: Some(Place { shard, shards }),
            state,
            rows: 0,
            index_bytes: 0,
        };
        servers.into_iter().enumerate().map(report).collect()
    }

    fn gap(reports: &[Report]) -> String {
        choose(reports).unwrap_err().to_string()
    }

    #[test]
    fn servers_come_in_any_order() {
        let servers = reports([(2, 3, Ready), (0, 3, Indexing), (1, 3, Ready)]);
        assert_eq!(choose(&servers), Ok(vec![1, 2, 0]));
    }

    #[test]
    fn of_two_servers_for_a_shard_the_ready_one_is_taken() {
        let servers = reports([(0, 2, Indexing), (0, 2, Ready), (1, 2, Ready), (1, 2, Ready)]);
        assert_eq!(choose(&servers), Ok(vec![1, 2]));
    }

    #[test]
    fn shard_counts_are_never_mixed() {
        // Together these cover every slot once.
        let servers = reports([(0, 2, Ready), (2, 4, Ready), (3, 4, Ready)]);
        let message = gap(&servers);
        assert!(message.starts_with("no server for shard 1 of 2: "), "{message}");
        assert!(message.contains("host1:1 has another shard count"), "{message}");
    }

    #[test]
    fn a_larger_shard_count_takes_over_once_it_is_ready() {
        let with = |state| reports([(0, 1, Ready), (0, 2, Ready), (1, 2, state)]);
        assert_eq!(choose(&with(Indexing)), Ok(vec![0]));
        assert_eq!(choose(&with(Ready)), Ok(vec![1, 2]));
    }

    #[test]
    fn a_gap_names_the_shard_the_address_and_the_cause() {
        let servers = reports([(0, 2, Ready), (1, 2, Unusable("is asleep".into()))]);
        assert_eq!(gap(&servers), "no server for shard 1 of 2: shard 1 of 2 at host1:1 is asleep");
    }

    #[test]
    fn a_huge_gap_gets_a_short_message() {
        assert!(gap(&reports([(0, u32::MAX, Ready)])).len() < 300);
    }
}
