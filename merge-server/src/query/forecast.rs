//! What the table's statistics say of a plan before it runs: its rows, its groups and its memory.
//!
//! A forecast orders filters, holds a query until there is room for it, and spares fast mode a
//! hopeless sample. So a wrong one costs time, and never changes an unsampled answer.

use std::collections::{BTreeMap, BTreeSet};

use quadrat_core::deviations::Deviations;
use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::result::budget_bytes;
use quadrat_core::scan::{AggregateKind, Scan};
use quadrat_core::{DataType, Schema, Value};
use quadrat_sketch::{HASH_CODES, Moments};
use quadrat_sql::plan::{Level, Plan};

use super::merge::{KEY_OVERHEAD_BYTES, SLICE_HASHES};
use crate::statistics::Statistics;

/// A key's value, in a page or in the list of groups. Text is taken to be short.
const KEY_BYTES: f64 = 24.0;
/// One aggregate's entry in a page, or its merged state.
const STATE_BYTES: f64 = 24.0;
/// A sketch of quantiles has a bin for each value, up to about this many.
pub const QUANTILE_BINS: f64 = 1000.0;
pub const BIN_BYTES: f64 = 64.0;
/// A distinct value of an exact percentile, in a page and in the list that it is picked from.
pub const FREQUENCY_BYTES: f64 = 32.0;

pub struct Forecaster<'a> {
    pub statistics: &'a Statistics,
    pub schema: &'a Schema,
    pub shards: usize,
}

/// If a plan reads a sample, these figures are for the sample.
pub struct Forecast {
    /// The rows that pass the filters.
    pub rows: f64,
    /// The result's rows, before HAVING and LIMIT.
    pub groups: f64,
    /// On the merge server.
    pub memory_bytes: f64,
}

/// A scan's conditions in the order to test them, and its [`Scan::kept_shares`].
#[derive(Clone)]
pub struct FilterOrder {
    pub conditions: Vec<Expr>,
    pub kept_shares: Vec<(usize, f32)>,
}

/// The columns whose statistics a forecast of `plan` needs.
pub fn columns_of(plan: &Plan, schema: &Schema) -> Vec<usize> {
    if plan.main.scan.derived.is_some() {
        return Vec::new();
    }
    let mut columns = BTreeSet::from_iter(schema.time.filter(|_| plan.calendar.is_some()));
    for Level { scan, .. } in plan.levels() {
        let listed = scan.aggregates.iter().filter_map(|aggregate| match &aggregate.kind {
            AggregateKind::UniqueValues(value, _) | AggregateKind::Frequencies(value) => {
                Some(value)
            }
            _ => None,
        });
        columns
            .extend(scan.conditions.iter().chain(&scan.keys).chain(listed).flat_map(Expr::columns));
    }
    columns.extend(plan.rankings.iter().flat_map(|ranking| columns_of(ranking, schema)));
    columns.into_iter().collect()
}

impl Forecaster<'_> {
    /// Puts the conditions that keep the fewest rows first, and says how many they keep.
    pub fn order_filters(&self, scan: &Scan) -> FilterOrder {
        if scan.conditions.len() < 2 {
            return FilterOrder { conditions: scan.conditions.clone(), kept_shares: Vec::new() };
        }
        let share = |condition: &Expr| self.statistics.selectivity(condition, &scan.zone);
        // Conditions on one column go together, since the two ends of a range are one test.
        let mut by_columns = BTreeMap::<_, Vec<_>>::new();
        for condition in &scan.conditions {
            by_columns.entry(condition.columns()).or_default().push(condition.clone());
        }
        let weigh = |(columns, conditions): (Vec<usize>, Vec<Expr>)| {
            let share = share(&Expr::call(Function::And, conditions.clone(), DataType::Boolean));
            (columns, share, conditions)
        };
        let mut tests = Vec::from_iter(by_columns.into_iter().map(weigh));
        // A test of several columns runs on each row's values, which takes far longer than codes.
        tests.sort_by(|a, b| (a.0.len() > 1).cmp(&(b.0.len() > 1)).then(a.1.total_cmp(&b.1)));

        let single = tests.iter().filter(|(columns, ..)| columns.len() == 1);
        let kept = Vec::from_iter(single.map(|(columns, share, _)| (columns[0], *share as f32)));
        let conditions = Vec::from_iter(tests.into_iter().flat_map(|(.., conditions)| conditions));
        FilterOrder { conditions, kept_shares: kept }
    }

    /// `conditions` are the plan's, in the order that they will be tested.
    pub fn forecast(&self, plan: &Plan, conditions: &[Expr]) -> Forecast {
        let scan = &plan.main.scan;
        let conditions = self.with_periods(conditions, scan);
        let share = f64::from(scan.hash_codes) / f64::from(HASH_CODES);
        let rows = self.statistics.rows(&conditions, &scan.zone) * share;
        let combinations = |scan: &Scan| {
            let all = self.statistics.groups(&scan.keys, &conditions, &scan.zone);
            // A sample keeps its share of the actors, and so of the groups that have one each.
            let is_actor = |key: &Expr| key.node == Node::Column(self.schema.actor);
            let sampled = if scan.keys.iter().any(is_actor) { all * share } else { all };
            if scan.keys.is_empty() { 1.0 } else { sampled.min(rows) }
        };
        // Until it has run, a ranking's key is the same in every row.
        let ranked = plan.rankings.iter().map(|ranking| {
            self.forecast(ranking, &ranking.main.scan.conditions)
                .groups
                .clamp(1.0, ranking.limit.unwrap_or(0) as f64 + 1.0)
        });
        let of_main = combinations(scan) * ranked.product::<f64>();
        let buckets = plan.calendar.as_ref().map_or(1, |calendar| calendar.buckets.len());
        let mut groups = of_main * buckets as f64;
        if plan.calendar.as_ref().is_some_and(|it| it.key.is_some() && !it.fills_gaps) {
            groups = groups.min(rows * (plan.frames.len() * plan.main.deepest_overlap()) as f64);
        }
        let totals = plan.totals.iter().map(|it| (&it.level, combinations(&it.level.scan)));
        let levels = totals.chain([(&plan.main, of_main)]);
        let merged: f64 = levels.map(|(level, keys)| self.bytes_of(level, rows, keys)).sum();
        let returned = plan.limit.map_or(groups, |limit| groups.min(limit as f64));
        let row_bytes = budget_bytes(1, plan.outputs.len());
        Forecast { rows, groups, memory_bytes: merged + returned * row_bytes as f64 }
    }

    /// How many actors have a row that passes the filters, at the most.
    pub fn actors(&self, plan: &Plan) -> f64 {
        let scan = &plan.main.scan;
        // Statistics know nothing of derived rows.
        let conditions = if scan.derived.is_some() {
            Vec::new()
        } else {
            self.with_periods(&scan.conditions, scan)
        };
        let rows = self.statistics.rows(&conditions, &scan.zone);
        // A sample draws each row without an actor by itself.
        let actor =
            Expr::column(self.schema.actor, self.schema.columns[self.schema.actor].data_type);
        let is_null = Expr::call(Function::IsNull, vec![actor], DataType::Boolean);
        let unowned = self.statistics.rows(&[is_null], &scan.zone);
        rows.min(self.statistics.distinct(self.schema.actor) + unowned)
    }

    /// The conditions, and the span of the scan's periods as two more.
    fn with_periods(&self, conditions: &[Expr], scan: &Scan) -> Vec<Expr> {
        let mut conditions = conditions.to_vec();
        if let Some((periods, time)) = scan.periods.as_ref().zip(self.schema.time) {
            let data_type = self.schema.columns[time].data_type;
            let start = periods.iter().map(|period| period.start).min();
            let end = periods.iter().map(|period| period.end).max();
            for (comparison, end) in [(Comparison::GreaterOrEqual, start), (Comparison::Less, end)]
            {
                let end = Expr::literal(Value::from_i64(data_type, end.unwrap_or(0)), data_type);
                let operands = vec![Expr::column(time, data_type), end];
                let compare = Function::Compare(comparison);
                conditions.push(Expr::call(compare, operands, DataType::Boolean));
            }
        }
        conditions
    }

    /// What the shards send for a level with so many `combinations` of keys, and its merged form.
    fn bytes_of(&self, level: &Level, rows: f64, combinations: f64) -> f64 {
        let scan = &level.scan;
        let row_uses = rows * level.deepest_overlap() as f64;
        let groups =
            (combinations * scan.periods.as_ref().map_or(1, Vec::len) as f64).min(row_uses);
        let listed =
            scan.listing.as_ref().map_or(groups, |listing| groups.min(listing.rows as f64));
        // A group is on every shard, unless it has too few rows for that.
        let entries = (listed * self.shards as f64).min(row_uses);

        let keys = scan.keys.len() + usize::from(scan.periods.is_some());
        let moments = if scan.hash_codes < HASH_CODES { size_of::<Moments>() } else { 0 };
        let entry_bytes =
            KEY_BYTES * keys as f64 + (STATE_BYTES + moments as f64) * scan.aggregates.len() as f64;
        let (mut sampled, mut sliced) = (0.0, 0.0);
        let distinct = |value: &Expr| -> f64 {
            value.columns().into_iter().map(|at| self.statistics.distinct(at)).product()
        };
        for aggregate in &scan.aggregates {
            match &aggregate.kind {
                AggregateKind::UniqueValues(value, sampling) => {
                    let each = distinct(value).min(sampling.limit.map_or(f64::MAX, f64::from));
                    let bytes = 8.0 * (entries * each).min(row_uses);
                    *if sampling.limit.is_some() { &mut sampled } else { &mut sliced } += bytes;
                }
                AggregateKind::Quantiles(_) => {
                    sampled += BIN_BYTES * (entries * QUANTILE_BINS).min(row_uses);
                }
                AggregateKind::Frequencies(value) => {
                    sampled += FREQUENCY_BYTES * (entries * distinct(value)).min(row_uses);
                }
                AggregateKind::Deviations(_) => {
                    sampled += (entries + groups.min(entries)) * size_of::<Deviations>() as f64;
                }
                _ => {}
            }
        }
        let slice = f64::min(sliced, 8.0 * SLICE_HASHES);
        entries * entry_bytes
            + groups.min(entries) * (entry_bytes + KEY_OVERHEAD_BYTES as f64)
            + sampled
            + slice
    }
}
