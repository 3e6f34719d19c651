//! How many groups some keys make. The sample of rows shows which keys go together, and the
//! columns' distinct counts correct what it can't see.

use std::collections::{BTreeMap, BTreeSet};

use quadrat_core::expr::{Expr, Node, State};
use quadrat_core::time::Zone;
use quadrat_sketch::Hashed;

use super::correlated::Kept;
use super::predicate::Predicate;
use super::sample::SampledRows;
use super::{Statistics, correlated};

pub fn count(statistics: &Statistics, keys: &[Expr], predicate: &Predicate, zone: &Zone) -> f64 {
    // Of a column, the values that the predicate allows.
    let values = |position: usize| {
        let column = &statistics.columns[&position];
        let (values, allows_null) = match predicate.allowed(position) {
            Some(set) => (column.summary.values_in(&set), set.has_null),
            None => (statistics.distinct(position), true),
        };
        values + f64::from(allows_null && column.nulls() > 0)
    };
    match (keys, predicate) {
        ([], _) => return 1.0,
        ([Expr { node: Node::Column(position), .. }], Predicate::Always(true)) => {
            return values(*position);
        }
        _ => {}
    }
    let sample = SampledRows::new(statistics, predicate, keys, zone);
    let kept = correlated::kept(&sample, predicate);
    let rows = kept.share * statistics.rows as f64;
    let read: BTreeSet<_> = keys.iter().flat_map(Expr::columns).collect();
    let values: BTreeMap<_, _> = read.into_iter().map(|at| (at, values(at))).collect();
    let most = values.values().product::<f64>().min(rows);

    let mut groups = vec![0_u64; sample.rows.len()];
    // How far the sample misjudges the unseen values of the key that has the most.
    let (mut most_values, mut correction, mut fewest) = (0.0, 1.0, 0.0);
    for key in keys {
        let hashes = hashes(&sample, key);
        for (group, hash) in groups.iter_mut().zip(&hashes) {
            *group = group.rotate_left(17).wrapping_mul(31) ^ hash;
        }
        if let Node::Column(position) = key.node
            && values[&position] > most_values
        {
            most_values = values[&position];
            let allowed = predicate.allowed(position);
            let allowed =
                allowed.map_or(Predicate::Always(true), |set| Predicate::Values(position, set));
            let allowed = correlated::kept(&sample, &allowed);
            let (seen, unseen) = seen_and_unseen(hashes, &allowed, statistics);
            correction = if unseen > 0.0 { (most_values - seen).max(0.0) / unseen } else { 1.0 };
            // Tests of other columns keep at least their share of the values.
            fewest = match predicate.asks_more_of(position) {
                true => 0.0,
                false => most_values * kept.share / allowed.share.max(f64::MIN_POSITIVE),
            };
        }
    }
    let (seen, unseen) = seen_and_unseen(groups, &kept, statistics);
    if seen == 0.0 {
        return most;
    }
    // The correction is for rare values, which matter less once most rows are groups of their own.
    let corrected =
        unseen * correction / (1.0 + unseen * (correction - 1.0).max(0.0) / rows.max(1.0));
    (seen + corrected).max(fewest).min(most).max(seen)
}

fn hashes(sample: &SampledRows, key: &Expr) -> Vec<u64> {
    let columns = key.columns();
    // Where text was cut, rows that differ are taken to give keys that differ.
    let of_inputs = |row: usize| {
        let inputs = columns.iter().filter_map(|at| sample.statistics.columns[at].sample.get(row));
        inputs.fold(0_u64, |hash, input| hash.rotate_left(17) ^ Hashed::bytes(input).hash)
    };
    let mut hashes = Vec::with_capacity(sample.rows.len());
    for block in sample.evaluate(key) {
        let rows = &sample.rows[hashes.len()..];
        hashes.extend((0..block.len()).map(|at| match block.states[at] {
            State::Valid => block.hashed(at).hash,
            State::Null => u64::MAX,
            State::Failed => of_inputs(rows[at]),
        }));
    }
    hashes
}

/// The distinct hashes of the sample's kept rows, and how many more the table's may have, by Haas
/// and Stokes' first-order jackknife.
fn seen_and_unseen(hashes: Vec<u64>, kept: &Kept, statistics: &Statistics) -> (f64, f64) {
    let rows = kept.share * statistics.rows as f64;
    let hits = hashes.into_iter().zip(&kept.hits).filter_map(|(hash, hit)| hit.then_some(hash));
    let mut sampled: Vec<_> = hits.collect();
    sampled.sort_unstable();
    let runs = || sampled.chunk_by(u64::eq);
    let (seen, once) = (runs().count() as f64, runs().filter(|run| run.len() == 1).count() as f64);
    let size = sampled.len() as f64;
    if size == 0.0 || size >= rows {
        return (seen, 0.0);
    }
    (seen, size * seen / (size - once + once * size / rows) - seen)
}
