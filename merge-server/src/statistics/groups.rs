//! How many groups some keys make. The sample of rows shows which keys go together, and the
//! columns' distinct counts correct what it can't see.

use std::collections::BTreeSet;

use quadrat_core::expr::{Expr, Node, State};
use quadrat_core::time::Zone;

use super::predicate::Predicate;
use super::sample::Sample;
use super::{Statistics, correlated};

pub fn count(statistics: &Statistics, keys: &[Expr], predicate: &Predicate, zone: &Zone) -> f64 {
    let values = |position: usize| {
        statistics.distinct(position) + f64::from(statistics.columns[&position].nulls() > 0)
    };
    match (keys, predicate) {
        ([], _) => return 1.0,
        ([Expr { node: Node::Column(position), .. }], Predicate::Always(true)) => {
            return values(*position);
        }
        _ => {}
    }
    let sample = Sample::new(statistics, predicate, keys, zone);
    let kept = correlated::kept(&sample, predicate);
    let (table_rows, rows) = (statistics.rows as f64, kept.share * statistics.rows as f64);
    let read: BTreeSet<_> = keys.iter().flat_map(Expr::columns).collect();
    let most = read.into_iter().map(values).product::<f64>().min(rows);

    let mut groups = vec![0_u64; sample.rows.len()];
    // How far the sample misjudges the unseen values of the key that has the most.
    let (mut most_values, mut correction) = (0.0, 1.0);
    for key in keys {
        let hashes = hashes(&sample, key);
        for (group, hash) in groups.iter_mut().zip(&hashes) {
            *group = group.rotate_left(17).wrapping_mul(31) ^ hash;
        }
        if let Node::Column(position) = key.node
            && values(position) > most_values
        {
            most_values = values(position);
            let (seen, unseen) = seen_and_unseen(hashes, table_rows);
            correction = if unseen > 0.0 { (most_values - seen).max(0.0) / unseen } else { 1.0 };
        }
    }
    let groups = groups.into_iter().zip(kept.hits).filter_map(|(group, hit)| hit.then_some(group));
    let (seen, unseen) = seen_and_unseen(groups.collect(), rows);
    if seen == 0.0 {
        return most;
    }
    // The correction is for rare values, which matter less once most rows are groups of their own.
    let corrected =
        unseen * correction / (1.0 + unseen * (correction - 1.0).max(0.0) / rows.max(1.0));
    (seen + corrected).max(most_values * kept.share).min(most).max(seen)
}

fn hashes(sample: &Sample, key: &Expr) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(sample.rows.len());
    for block in sample.evaluate(key) {
        hashes.extend((0..block.len()).map(|row| match block.states[row] {
            State::Valid => block.hashed(row).hash,
            State::Null | State::Failed => u64::MAX,
        }));
    }
    hashes
}

/// The distinct values in a sample of `rows` rows, and how many more those rows may have, by Haas
/// and Stokes' first-order jackknife.
fn seen_and_unseen(mut sampled: Vec<u64>, rows: f64) -> (f64, f64) {
    sampled.sort_unstable();
    let runs = || sampled.chunk_by(u64::eq);
    let (seen, once) = (runs().count() as f64, runs().filter(|run| run.len() == 1).count() as f64);
    let size = sampled.len() as f64;
    if size == 0.0 || size >= rows {
        return (seen, 0.0);
    }
    (seen, size * seen / (size - once + once * size / rows) - seen)
}
