//! Filters, groups and sorts.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::measure::Scope;
use super::measuring::{Group, Groups, Reads};
use super::periods::{Period, Periods};
use super::refusal::refusal;
use super::unique::placement;
use super::{
    Calendar, Cell, Expr, Function, Grouping, Kind, Measure, Order, Query, Row, Table, TopValues,
    Type, Value, Window,
};

/// The rows that a cluster of `shards` shards should give.
pub fn answer(table: &Table, shards: usize, query: &Query) -> Vec<Vec<Cell>> {
    let leaders = query.top.iter().map(|top| leaders(table, shards, query, top)).collect();
    let context = Context {
        table,
        shards,
        query,
        calendar: calendar(query),
        leaders,
        heaviest: OnceCell::new(),
    };
    let mut rows = match query.grouping {
        Grouping::Rows | Grouping::Star => context.listed_rows(),
        _ => context.grouped_rows(),
    };
    // Both sorts are stable, so ties stay in the order of their keys.
    rows.sort_by_cached_key(|row| {
        row[..query.keys.len()].iter().map(|cell| cell.value.clone()).collect::<Vec<_>>()
    });
    rows.sort_by(|left, right| {
        let by =
            |order: &Order| compare(&left[order.column].value, &right[order.column].value, order);
        query.order.iter().map(by).fold(Ordering::Equal, Ordering::then)
    });
    let (limit, offset) = query.page.unwrap_or((usize::MAX, 0));
    rows.into_iter().skip(offset).take(limit).collect()
}

/// If the query has no answer, words of each error that it may be refused with.
pub fn refusals(table: &Table, query: &Query) -> Vec<&'static str> {
    let leaves = query.leaves().into_iter();
    let own = leaves.filter_map(|(leaf, scope)| refusal(table, query, leaf, &scope));
    let ranked = query.top.iter().flat_map(|top| refusals(table, &ranking(table, query, top)));
    own.chain(ranked)
        .chain(compares_overlapping_periods(table, query).then_some("overlap"))
        .collect()
}

fn compares_overlapping_periods(table: &Table, query: &Query) -> bool {
    let calendar = calendar(query);
    query.leaves().into_iter().any(|(leaf, scope)| {
        let Measure::Change(_, _, span) = leaf else { return false };
        let periods = Periods::new(table, query, &calendar);
        let earlier = scope.earlier(*span);
        periods.current().iter().any(|(_, own)| {
            periods.follow(own, &earlier.moves).end > periods.follow(own, &scope.moves).start
        })
    })
}

fn calendar(query: &Query) -> Calendar {
    Calendar::new(query.time_zone.unwrap_or("UTC"), query.weeks_start_on_sunday)
}

/// The values that `top_values` keeps apart.
fn leaders(table: &Table, shards: usize, query: &Query, top: &TopValues) -> BTreeSet<Value> {
    let rows = answer(table, shards, &ranking(table, query, top));
    rows.into_iter().map(|row| row[0].value.clone()).collect()
}

fn ranking(table: &Table, query: &Query, top: &TopValues) -> Query {
    let mut range = query.range.clone();
    if let Some(time) = table.time.filter(|_| query.has_periods()) {
        range.push(
            Function::IsNull { negated: true }.of([Expr::Column(time, table.columns[time].0)]),
        );
    }
    Query {
        range,
        keys: vec![query.keys[top.key].clone()],
        top: Vec::new(),
        outputs: vec![top.by.clone().unwrap_or(Measure::of(Kind::Count, None))],
        having: None,
        order: vec![Order { column: 1, descending: true, nulls_first: Some(false) }],
        page: Some((top.count, 0)),
        fill_gaps: false,
        ..query.clone()
    }
}

fn compare(left: &Value, right: &Value, order: &Order) -> Ordering {
    let reversed = match (left, right) {
        (Value::AllOthers, _) | (_, Value::AllOthers) => false,
        (Value::Null, _) | (_, Value::Null) => order.nulls_first.unwrap_or(order.descending),
        _ => order.descending,
    };
    if reversed { right.cmp(left) } else { left.cmp(right) }
}

pub struct Context<'a> {
    pub table: &'a Table,
    pub shards: usize,
    pub query: &'a Query,
    pub calendar: Calendar,
    /// For each of the query's `top`.
    leaders: Vec<BTreeSet<Value>>,
    heaviest: OnceCell<[f64; 2]>,
}

/// By the value of the bucket, which is `None` if no key is one.
type Buckets<'a> = BTreeMap<Option<Value>, Reads<'a>>;

impl<'a> Context<'a> {
    pub fn passes<'e>(&self, row: &Row, conditions: impl IntoIterator<Item = &'e Expr>) -> bool {
        conditions.into_iter().all(|condition| condition.evaluate(row, &self.calendar).is_true())
    }

    /// Whether statistics may know of unread rows that are unlike those of a group with so many
    /// `actors`, of which the `busiest` has so many rows. No rule fixes what they know.
    pub fn may_hide_a_mean(&self, actors: usize, busiest: usize) -> bool {
        let Table { rows, actor, time, .. } = self.table;
        let [of_an_actor, of_a_lump] = *self.heaviest.get_or_init(|| {
            let most_alike = |values: Vec<Option<&Value>>| {
                let mut counts = BTreeMap::<_, usize>::new();
                values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
                counts.into_values().max().unwrap_or(0) as f64
            };
            let actors = rows.iter().map(|row| &row[*actor]).filter(|it| !it.is_null());
            let actors: Vec<_> = actors.map(Some).collect();
            let without_actor = 1.0 - actors.len() as f64 / rows.len() as f64;
            let times = rows.iter().map(|row| time.map(|time| &row[time])).collect();
            [most_alike(actors), without_actor * most_alike(times)]
        });
        of_an_actor > 10.0 * busiest as f64 || 30.0 * of_a_lump.powi(2) > actors as f64 - 1.0
    }

    /// The rows of the population sample that pass the filter and `range`.
    fn rows(&self, range: &[Expr]) -> Vec<&'a Row> {
        let query = self.query;
        let is_read =
            |row| !query.is_sampled() || placement(self.table, row).0 >> 48 < query.hash_codes();
        let rows = self.table.rows.iter().filter(|row| is_read(row));
        rows.filter(|row| self.passes(row, range.iter().chain(&query.filter))).collect()
    }

    fn key(&self, row: &Row) -> Vec<Value> {
        let mut key: Vec<_> =
            self.query.keys.iter().map(|key| key.evaluate(row, &self.calendar)).collect();
        for (top, leaders) in self.query.top.iter().zip(&self.leaders) {
            key[top.key] = match &key[top.key] {
                value if !leaders.contains(value) => Value::AllOthers,
                text @ Value::Text(_) => text.clone(),
                value => {
                    Function::Cast(Type::Text).apply(std::slice::from_ref(value), &self.calendar)
                }
            };
        }
        key
    }

    /// A row's bucket, and its other keys.
    fn split_key(&self, row: &Row) -> (Option<Value>, Vec<Value>) {
        let mut key = self.key(row);
        (self.query.bucket(self.table).map(|(position, _)| key.remove(position)), key)
    }

    fn listed_rows(&self) -> Vec<Vec<Cell>> {
        let cells = |row| self.key(row).into_iter().map(Cell::exact).collect();
        self.rows(&self.query.range).into_iter().map(cells).collect()
    }

    fn plain_buckets(&self) -> Buckets<'a> {
        let mut buckets = BTreeMap::<_, Groups>::new();
        if self.query.keys.is_empty() {
            buckets.insert(None, Groups::new());
        }
        for row in self.rows(&self.query.range) {
            let (bucket, key) = self.split_key(row);
            buckets.entry(bucket).or_default().entry(key).or_default().push(row);
        }
        let reads = |groups| Reads::of(vec![(Vec::new(), Some(groups))]);
        buckets.into_iter().map(|(bucket, groups)| (bucket, reads(groups))).collect()
    }

    fn buckets_of_periods(&self) -> Buckets<'a> {
        let periods = Periods::new(self.table, self.query, &self.calendar);
        let time = self.table.time.unwrap();
        let mut events = self.rows(&[]);
        events.sort_by(|left, right| left[time].cmp(&right[time]));
        let groups_in = |period: &Period| {
            let from_start = &events[events.partition_point(|row| row[time] < period.start)..];
            let mut groups = Groups::new();
            for &row in from_start.iter().take_while(|row| row[time] < period.end) {
                groups.entry(self.split_key(row).1).or_default().push(row);
            }
            groups
        };
        let reads = |own: &Period| {
            let mut reads = Vec::new();
            for moves in self.query.moves() {
                if reads.iter().all(|(earlier, _)| *earlier != moves) {
                    let period = periods.follow(own, &moves);
                    let is_known = matches!(moves[..], [] | [Window::Cumulative])
                        || periods.reaches_the_table(&period);
                    reads.push((moves, is_known.then(|| groups_in(&period))));
                }
            }
            Reads::of(reads)
        };
        periods.current().into_iter().map(|(bucket, own)| (bucket, reads(&own))).collect()
    }

    fn grouped_rows(&self) -> Vec<Vec<Cell>> {
        let query = self.query;
        let buckets = match query.has_periods() {
            true => self.buckets_of_periods(),
            false => self.plain_buckets(),
        };
        let keys_in = |reads: &Reads| -> BTreeSet<Vec<Value>> {
            reads
                .periods
                .iter()
                .flat_map(|(_, groups)| groups)
                .flat_map(Groups::keys)
                .cloned()
                .collect()
        };
        // These have a row in every bucket, even without events.
        let always: BTreeSet<_> = match (query.keys.len(), query.fill_gaps) {
            (0, _) | (1, true) => [Vec::new()].into(),
            (_, true) => buckets.values().flat_map(keys_in).collect(),
            _ => BTreeSet::new(),
        };
        let mut rows = Vec::new();
        for (bucket, reads) in &buckets {
            let keys = &keys_in(reads) | &always;
            rows.extend(
                keys.iter().filter_map(|key| {
                    self.result_row(bucket, &Group { context: self, reads, key })
                }),
            );
        }
        rows
    }

    /// `None` if HAVING drops it.
    fn result_row(&self, bucket: &Option<Value>, group: &Group) -> Option<Vec<Cell>> {
        let measure = |measure| group.measure(measure, &Scope::default());
        if let Some((tested, comparison, bound)) = &self.query.having {
            let sides = [measure(tested).value, Value::Integer(*bound)];
            if !Function::Compare(*comparison).apply(&sides, &self.calendar).is_true() {
                return None;
            }
        }
        let mut key = group.key.to_vec();
        if let Some(((position, _), bucket)) = self.query.bucket(self.table).zip(bucket.clone()) {
            key.insert(position, bucket);
        }
        Some(
            key.into_iter()
                .map(Cell::exact)
                .chain(self.query.outputs.iter().map(measure))
                .collect(),
        )
    }
}
