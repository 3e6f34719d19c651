//! From what the servers say of themselves to the shards that answer, or to why there are none.

use std::collections::{BTreeMap, BTreeSet};

use quadrat_core::{Error, Result};

use super::report::{ServerReport, ServerState};

/// How many shards, and how many servers, one message lists.
const MAX_LISTED: usize = 8;

/// Shards of one count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShardChoice {
    pub shards: u32,
    /// All of them, unless the answer is partial.
    pub present: BTreeSet<u32>,
}

impl ShardChoice {
    pub fn is_whole(&self) -> bool {
        self.present.len() == self.shards as usize
    }

    /// Whether each of its shards has a server that would answer without delay.
    pub fn is_served(&self, reports: &[ServerReport]) -> bool {
        let mut served = choices(reports, &ServerState::Draining);
        served.any(|it| it.shards == self.shards && it.present.is_superset(&self.present))
    }

    /// Such as `shard 1, shard 2 of 4`.
    pub fn missing(&self) -> String {
        let missing = (0..self.shards).filter(|shard| !self.present.contains(shard));
        let missing = listed(missing.map(|shard| format!("shard {shard}")), ", ");
        format!("{missing} of {}", self.shards)
    }
}

/// For each shard count, ascending, the shards that have a server in the state `least` or better.
fn choices(
    reports: &[ServerReport],
    least: &ServerState,
) -> impl Iterator<Item = ShardChoice> + use<> {
    let mut by_count = BTreeMap::<_, BTreeSet<_>>::new();
    for shard_id in reports.iter().filter(|it| it.state >= *least).filter_map(|it| it.shard_id) {
        by_count.entry(shard_id.shards).or_default().insert(shard_id.shard);
    }
    by_count.into_iter().map(|(shards, present)| ShardChoice { shards, present })
}

/// The largest shard count that has all its shards, so that all merge servers agree.
fn whole(reports: &[ServerReport], least: &ServerState) -> Option<ShardChoice> {
    choices(reports, least).filter(ShardChoice::is_whole).last()
}

/// The best choice that would answer without delay. A partial one has the most slots.
pub fn served(reports: &[ServerReport], allow_partial: bool) -> Option<ShardChoice> {
    let share = |choice: &ShardChoice| choice.present.len() as f64 / f64::from(choice.shards);
    whole(reports, &ServerState::Ready).or_else(|| {
        choices(reports, &ServerState::Draining)
            .filter(|choice| allow_partial || choice.is_whole())
            .max_by(|a, b| share(a).total_cmp(&share(b)))
    })
}

/// As [`served`], or else one that is still indexing, or else an error that names the missing
/// shards and the servers at fault.
pub fn choose(reports: &[ServerReport], allow_partial: bool) -> Result<ShardChoice> {
    served(reports, allow_partial)
        .or_else(|| whole(reports, &ServerState::Indexing))
        .ok_or_else(|| Error::Unavailable(explain_gap(reports)))
}

fn explain_gap(reports: &[ServerReport]) -> String {
    let nearest = choices(reports, &ServerState::Indexing)
        .min_by_key(|choice| choice.shards as usize - choice.present.len());
    let gap = nearest.as_ref().map_or_else(
        || "no shard has a server".to_owned(),
        |choice| format!("no server for {}", choice.missing()),
    );
    let causes = reports.iter().filter_map(|report| {
        let count = report.shard_id.map(|shard_id| shard_id.shards);
        if !report.is_usable() {
            Some(report.explain())
        } else if count != nearest.as_ref().map(|choice| choice.shards) {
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
    use super::ServerState::{Draining, Indexing, Ready, Unusable};
    use super::*;
    use crate::cluster::report::ShardId;

    fn reports<const N: usize>(servers: [(u32, u32, ServerState); N]) -> Vec<ServerReport> {
        let report = |(at, (shard, shards, state))| {
            let address = || format!("host{at}:1").into();
            let shard_id = Some(ShardId { shard, shards });
            ServerReport {
                shard_id,
                state,
                name: address(),
                address: address(),
                ..ServerReport::default()
            }
        };
        servers.into_iter().enumerate().map(report).collect()
    }

    fn count(reports: &[ServerReport]) -> u32 {
        let choice = choose(reports, false).unwrap();
        assert!(choice.is_whole());
        choice.shards
    }

    fn gap(reports: &[ServerReport]) -> String {
        choose(reports, false).unwrap_err().to_string()
    }

    #[test]
    fn servers_come_in_any_order() {
        assert_eq!(count(&reports([(2, 3, Ready), (0, 3, Indexing), (1, 3, Ready)])), 3);
    }

    #[test]
    fn shard_counts_are_never_mixed() {
        // Together these cover every slot once.
        let servers = reports([(0, 2, Ready), (2, 4, Ready), (3, 4, Ready)]);
        let message = gap(&servers);
        assert!(message.starts_with("no server for shard 1 of 2: "), "{message}");
        assert!(message.contains("host1:1 has another shard count"), "{message}");
        assert_eq!(choose(&servers, true), Ok(ShardChoice { shards: 4, present: [2, 3].into() }));
    }

    #[test]
    fn a_larger_shard_count_answers_only_while_it_is_ready() {
        let with = |state| reports([(0, 1, Ready), (0, 2, Ready), (1, 2, state)]);
        assert_eq!([Indexing, Ready, Draining].map(|state| count(&with(state))), [1, 2, 1]);
    }

    #[test]
    fn a_count_that_is_stopping_beats_one_that_is_indexing() {
        assert_eq!(count(&reports([(0, 1, Draining), (0, 2, Ready), (1, 2, Indexing)])), 1);
    }

    #[test]
    fn a_partial_choice_is_the_last_resort_and_has_the_most_slots() {
        let with = |state| reports([(0, 2, Ready), (1, 2, state), (0, 3, Ready)]);
        assert_eq!(
            choose(&with(Draining), true),
            Ok(ShardChoice { shards: 2, present: [0, 1].into() })
        );
        assert_eq!(
            choose(&with(Indexing), true),
            Ok(ShardChoice { shards: 2, present: [0].into() })
        );
        assert!(choose(&reports([(0, 1, Unusable("is asleep".into()))]), true).is_err());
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
