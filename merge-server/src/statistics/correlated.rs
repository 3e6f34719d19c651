//! `auto` on a whole predicate. Each column's summary says how many rows its own condition keeps,
//! which it knows far better than a sample could. The sample of rows says how they overlap.

use quadrat_core::expr::{Expr, Vector, evaluate};
use quadrat_core::time::Zone;
use quadrat_sketch::statistics::{SAMPLE_ROWS, ValueSet};

use super::predicate::{CutText, Predicate};
use super::sample::{SampledRows, giving};
use super::{Statistics, keys};

/// The odds, before looking at the sample, that two conditions overlap as expected.
const ODDS_AS_EXPECTED: f64 = 4.0;
/// A count in the sample stands for any rate that would give it to within this many rows.
const SLACK_ROWS: f64 = 0.3;
/// A surprise this great halves the slack: the stronger a tie, the likelier that it is absolute.
const HALVING_SURPRISE: f64 = 10.0;
/// With fewer sampled rows than this, a value is judged also by how its column's others behave.
const FEW_HITS: f64 = 16.0;

/// The rows that a predicate keeps.
pub struct Kept {
    /// Of the table.
    pub share: f64,
    /// For each row of the sample.
    pub hits: Vec<bool>,
    /// The column, if the predicate is that it equals one value.
    equality: Option<usize>,
}

pub fn share(statistics: &Statistics, predicate: &Predicate, zone: &Zone) -> f64 {
    match predicate {
        Predicate::Always(truth) => f64::from(*truth),
        Predicate::Values(column, set) if statistics.rows > statistics.sample_rows as u64 => {
            share_in(statistics, *column, set)
        }
        _ => kept(&SampledRows::new(statistics, predicate, &[], zone), predicate).share,
    }
}

pub fn kept(sample: &SampledRows, predicate: &Predicate) -> Kept {
    let (share, hits, equality) = match predicate {
        Predicate::Always(truth) => (f64::from(*truth), vec![*truth; sample.rows.len()], None),
        Predicate::Values(position, set) => {
            let column = &sample.statistics.columns[position];
            let hits = column.sample.matches(set, sample.rows.iter().copied());
            (share_in(sample.statistics, *position, set), hits, set.is_point().then_some(*position))
        }
        Predicate::Opaque(expr, truth, doubt) => {
            let if_failed = *doubt == CutText::Kept && sample.statistics.reads_cut_text(expr);
            let judge = |values: Vector| giving(&values, *truth, if_failed);
            let hits: Vec<_> = sample.evaluate(expr).flat_map(judge).collect();
            // The expressions share one floor, or an OR of many would add up rows that none has.
            let floor = SLACK_ROWS / sample.expressions as f64;
            let sampled = || count(&hits).max(floor) / hits.len().max(1) as f64;
            (share_of_listed(sample, expr, judge).unwrap_or_else(sampled), hits, None)
        }
        Predicate::All(parts) | Predicate::Any(parts) => {
            let is_all = matches!(predicate, Predicate::All(_));
            let mut parts: Vec<_> = parts.iter().map(|part| kept(sample, part)).collect();
            parts.sort_by(|a, b| a.share.total_cmp(&b.share));
            let joined = parts.into_iter().reduce(|a, b| join(sample, a, b, is_all));
            return joined.unwrap_or_else(|| kept(sample, &Predicate::Always(is_all)));
        }
    };
    let share = match sample.is_whole_table() {
        true => count(&hits) / hits.len().max(1) as f64,
        false => share,
    };
    Kept { share, hits, equality }
}

fn count(hits: &[bool]) -> f64 {
    hits.iter().filter(|hit| **hit).count() as f64
}

fn share_in(statistics: &Statistics, position: usize, set: &ValueSet) -> f64 {
    let column = &statistics.columns[&position];
    let stride = column.rows as f64 / column.sample.len() as f64;
    let has_sample = statistics.sample_rows == SAMPLE_ROWS && !column.sample.is_empty();
    let values = column.summary.rows_in(set, has_sample.then_some((&column.sample, stride)));
    column.share_of(values + if set.has_null { column.nulls() as f64 } else { 0.0 })
}

/// Tries an expression on every value of its one column, if they are all known and few enough.
fn share_of_listed(
    sample: &SampledRows,
    expr: &Expr,
    judge: impl Fn(Vector) -> Vec<bool>,
) -> Option<f64> {
    let [position] = *expr.columns() else { return None };
    let column = &sample.statistics.columns[&position];
    let listed = column.summary.frequencies().filter(|all| all.len() <= sample.rows.len())?;
    let all: Vec<_> =
        listed.map(|(key, rows)| (Some(key), rows)).chain([(None, column.nulls())]).collect();
    let input = |_| keys::vector(all.iter().map(|(key, _)| *key), column.data_type);
    let hits = judge(evaluate(expr, &input, all.len(), sample.zone));
    let rows: u64 = all.iter().zip(hits).filter(|(_, hit)| *hit).map(|((_, rows), _)| rows).sum();
    Some(column.share_of(rows as f64))
}

/// The rows in both, or in either.
fn join(sample: &SampledRows, a: Kept, b: Kept, is_all: bool) -> Kept {
    let (narrow, wide) = if a.share <= b.share { (a, b) } else { (b, a) };
    let pairs = || narrow.hits.iter().zip(&wide.hits);
    let in_both: Vec<_> = pairs().map(|(a, b)| a & b).collect();
    let (trials, successes) = (count(&narrow.hits), count(&in_both));

    let Statistics { columns, rows, sample_rows, .. } = sample.statistics;
    let tie = match narrow.equality.zip(wide.equality) {
        Some((a, b)) if successes < FEW_HITS && *sample_rows == SAMPLE_ROWS => {
            columns[&a].sample.determines(&columns[&b].sample)
        }
        _ => 0.0,
    };
    // Where one column settles another, two values go together always or never. Without a sign
    // of which, it is the first: people ask for what they have seen.
    let always = if trials == 0.0 { 1.0 } else { successes / trials };
    let rate = rate(successes, trials, tie * always + (1.0 - tie) * wide.share);
    let rows = (*rows).max(1) as f64;
    let both = (successes + (narrow.share * rows - trials).max(0.0) * rate) / rows;
    let both = both.max(narrow.share + wide.share - 1.0).min(narrow.share);
    let (share, hits) = match is_all {
        true => (both, in_both),
        false => (narrow.share + wide.share - both, pairs().map(|(a, b)| a | b).collect()),
    };
    Kept { share, hits, equality: None }
}

/// A rate between the one expected and the one seen: the nearer to that, the more it surprises.
fn rate(successes: f64, trials: f64, expected: f64) -> f64 {
    if trials == 0.0 {
        return expected;
    }
    let expected = expected.clamp(1e-12, 1.0 - 1e-12);
    let term = |seen: f64, rate: f64| seen * (seen.max(1.0) / (trials * rate)).ln();
    // The logarithm of the likelihood ratio.
    let surprise = (term(successes, expected) + term(trials - successes, 1.0 - expected)).max(0.0);
    let slack = SLACK_ROWS / (1.0 + surprise / HALVING_SURPRISE);
    let seen = expected.clamp((successes - slack) / trials, (successes + slack) / trials);
    let trust = 1.0 / (1.0 + ODDS_AS_EXPECTED * (-surprise).exp());
    seen.powf(trust) * expected.powf(1.0 - trust)
}
