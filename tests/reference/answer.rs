//! Filters, groups, measures and sorts.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::expr::arithmetic;
use super::periods::{Period, Periods};
use super::unique::{count_unique, shard_of};
use super::{
    Aggregate, Calendar, Expr, Function, Measure, Order, Output, Query, Row, Table, Value,
};

#[derive(Clone, Debug)]
pub struct Cell {
    pub value: Value,
    pub exact: bool,
}

fn exact(value: Value) -> Cell {
    Cell { value, exact: true }
}

/// The rows that a cluster of `shards` shards should give.
pub fn answer(table: &Table, shards: usize, query: &Query) -> Vec<Vec<Cell>> {
    let calendar = Calendar::new(query.time_zone.unwrap_or("UTC"), query.weeks_start_on_sunday);
    let context = Context { table, shards, query, calendar };
    let groups =
        if query.has_offset() { context.groups_by_period() } else { context.plain_groups() };
    let mut rows: Vec<Vec<Cell>> =
        groups.iter().filter_map(|group| context.result_row(group)).collect();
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

fn compare(left: &Value, right: &Value, order: &Order) -> Ordering {
    let has_null = left.is_null() || right.is_null();
    let reversed =
        if has_null { order.nulls_first.unwrap_or(order.descending) } else { order.descending };
    if reversed { right.cmp(left) } else { left.cmp(right) }
}

struct Context<'a> {
    table: &'a Table,
    shards: usize,
    query: &'a Query,
    calendar: Calendar,
}

/// One row of the result: its key, and the rows that it reads under each offset of the query.
/// `None` stands for a period before the table's first event.
struct Group<'a> {
    key: Vec<Value>,
    rows: Vec<(Option<super::Span>, Option<Vec<&'a Row>>)>,
}

impl<'a> Context<'a> {
    fn passes<'e>(&self, row: &Row, conditions: impl IntoIterator<Item = &'e Expr>) -> bool {
        conditions.into_iter().all(|condition| condition.evaluate(row, &self.calendar).is_true())
    }

    fn key(&self, row: &Row) -> Vec<Value> {
        self.query.keys.iter().map(|key| key.evaluate(row, &self.calendar)).collect()
    }

    /// Without keys there is one group, even of no rows.
    fn group(
        &self,
        rows: impl IntoIterator<Item = &'a Row>,
        key: impl Fn(&Row) -> Vec<Value>,
    ) -> BTreeMap<Vec<Value>, Vec<&'a Row>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        if self.query.keys.is_empty() {
            groups.insert(Vec::new(), Vec::new());
        }
        for row in rows {
            groups.entry(key(row)).or_default().push(row);
        }
        groups
    }

    fn plain_groups(&self) -> Vec<Group<'a>> {
        let Query { range, filter, .. } = self.query;
        let rows =
            self.table.rows.iter().filter(|row| self.passes(row, range.iter().chain(filter)));
        let groups = self.group(rows, |row| self.key(row));
        groups
            .into_iter()
            .map(|(key, rows)| Group { key, rows: vec![(None, Some(rows))] })
            .collect()
    }

    fn groups_by_period(&self) -> Vec<Group<'a>> {
        let periods = Periods::new(self.table, self.query, &self.calendar);
        let time = self.table.time.unwrap();
        let mut events: Vec<&Row> =
            self.table.rows.iter().filter(|row| self.passes(row, &self.query.filter)).collect();
        events.sort_by(|left, right| left[time].cmp(&right[time]));
        let events_in = |period: &Period| {
            let from_start = &events[events.partition_point(|row| row[time] < period.start)..];
            from_start.iter().copied().take_while(|row| row[time] < period.end).collect::<Vec<_>>()
        };

        let mut groups = Vec::new();
        for (bucket, period) in periods.current() {
            // An event of an earlier period is counted under this period's bucket.
            let key = |row: &Row| {
                let mut key = self.key(row);
                if let Some((position, start)) = &bucket {
                    key[*position] = start.clone();
                }
                key
            };
            let mut by_offset = Vec::new();
            for measure in self.query.measures() {
                let read = measure
                    .offset
                    .map_or(Some(period.clone()), |span| periods.moved_back(&period, span));
                by_offset.push((
                    measure.offset,
                    read.is_some(),
                    self.group(read.iter().flat_map(events_in), key),
                ));
            }
            let keys: BTreeSet<&Vec<Value>> =
                by_offset.iter().flat_map(|(.., groups)| groups.keys()).collect();
            for key in keys {
                let rows = by_offset.iter().map(|(offset, is_known, groups)| {
                    (*offset, is_known.then(|| groups.get(key).cloned().unwrap_or_default()))
                });
                groups.push(Group { key: key.clone(), rows: rows.collect() });
            }
        }
        groups
    }

    /// `None` if HAVING drops it.
    fn result_row(&self, group: &Group) -> Option<Vec<Cell>> {
        if let Some((measure, comparison, bound)) = &self.query.having {
            let sides = [self.measure(measure, group).value, Value::Integer(*bound)];
            if !Function::Compare(*comparison).apply(&sides, &self.calendar).is_true() {
                return None;
            }
        }
        let outputs = self.query.outputs.iter().map(|output| match output {
            Output::Measure(measure) => self.measure(measure, group),
            Output::Arithmetic(left, operator, right) => {
                let (left, right) = (self.measure(left, group), self.measure(right, group));
                Cell {
                    value: arithmetic(*operator, &left.value, &right.value),
                    exact: left.exact && right.exact,
                }
            }
        });
        Some(group.key.iter().cloned().map(exact).chain(outputs).collect())
    }

    fn measure(&self, measure: &Measure, group: &Group) -> Cell {
        let Some(rows) =
            &group.rows.iter().find(|(offset, _)| *offset == measure.offset).unwrap().1
        else {
            return exact(Value::Null);
        };
        let argument = |row: &Row| match &measure.argument {
            Some(argument) => argument.evaluate(row, &self.calendar),
            None => Value::Integer(1),
        };
        let rows = rows.iter().filter(|row| self.passes(row, &measure.filter));
        let (rows, values): (Vec<&Row>, Vec<Value>) =
            rows.map(|row| (*row, argument(row))).filter(|(_, value)| !value.is_null()).unzip();

        let count = Value::Integer(values.len() as i64);
        let sum = || {
            values
                .iter()
                .cloned()
                .reduce(|sum, value| arithmetic('+', &sum, &value))
                .unwrap_or(Value::Null)
        };
        exact(match measure.aggregate {
            Aggregate::Count => count,
            Aggregate::Sum => sum(),
            Aggregate::Avg => arithmetic('/', &sum(), &count),
            Aggregate::Min => values.into_iter().min().unwrap_or(Value::Null),
            Aggregate::Max => values.into_iter().max().unwrap_or(Value::Null),
            Aggregate::CountUnique => {
                let mut shards = vec![Vec::new(); self.shards];
                for (row, value) in rows.into_iter().zip(values) {
                    shards[shard_of(self.table, row, self.shards)].push(value);
                }
                let is_actor = matches!(measure.argument, Some(Expr::Column(position, _)) if position == self.table.actor);
                let Cell { value, exact } = count_unique(&shards, is_actor, self.query);
                return Cell { value: value.min(self.cap(measure, group)), exact };
            }
        })
    }

    /// The least of the table's rows, and of the query's counts of the rows that `unique` reads.
    fn cap(&self, unique: &Measure, group: &Group) -> Value {
        let counts_the_same_rows = |count: &&Measure| {
            count.aggregate == Aggregate::Count
                && (count.argument.is_none() || count.argument == unique.argument)
                && (&count.filter, count.offset) == (&unique.filter, unique.offset)
        };
        let counts = self.query.measures().into_iter().filter(counts_the_same_rows);
        counts
            .map(|count| self.measure(count, group).value)
            .fold(Value::Integer(self.table.rows.len() as i64), Value::min)
    }
}
