//! The shortcuts that only a large table takes. Each is checked against a plain loop over its rows.

mod ranges;
mod sets;
mod shares;
mod top;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use parquet::arrow::ArrowWriter;
use rand::prelude::*;
use serde_json::{Value, json};

use crate::harness::Cluster;

/// 2026-01-01.
const FIRST_SECOND: i64 = 1_767_225_600;
const DAY: i64 = 86_400;
const DAYS: i64 = 100;

struct Event {
    /// Since the table's start. Many tie.
    second: i64,
    user: Option<i64>,
    kind: i64,
    /// A few are very common, and most are rare.
    page: Option<String>,
    /// Unique.
    id: i64,
    amount: i64,
}

/// In no order.
fn events(rows: i64) -> Vec<Event> {
    let mut random = StdRng::seed_from_u64(14);
    let event = |id: i64| {
        let mut skewed =
            |values: i64, power| (random.random::<f64>().powi(power) * values as f64) as i64;
        Event {
            second: skewed(DAYS * DAY / 20, 1) * 20,
            user: Some(skewed(rows / 4, 2)).filter(|_| id % 97 != 0),
            kind: skewed(5, 2),
            page: Some(format!(
                "/p/{}",
                if id % 3 == 0 { skewed(300, 3) } else { skewed(5 * rows, 1) }
            ))
            .filter(|_| id % 41 != 0),
            id: id * 7919 % rows,
            amount: skewed(1000, 1),
        }
    };
    (0..rows).map(event).collect()
}

fn load<'e>(cluster: &Cluster, table: &str, events: impl IntoIterator<Item = &'e Event>) {
    let events = Vec::from_iter(events);
    let integers = |of: fn(&Event) -> Option<i64>| {
        Arc::new(Int64Array::from_iter(events.iter().map(|it| of(it)))) as ArrayRef
    };
    let micros = events.iter().map(|it| (FIRST_SECOND + it.second) * 1_000_000);
    let batch = RecordBatch::try_from_iter([
        (
            "ts",
            Arc::new(TimestampMicrosecondArray::from_iter_values(micros).with_timezone_utc())
                as ArrayRef,
        ),
        ("who", integers(|it| it.user)),
        ("kind", integers(|it| Some(it.kind))),
        ("page", Arc::new(StringArray::from_iter(events.iter().map(|it| it.page.as_ref())))),
        ("id", integers(|it| Some(it.id))),
        ("amount", integers(|it| Some(it.amount))),
    ])
    .unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    cluster.load(
        table,
        "rows.parquet",
        writer.into_inner().unwrap(),
        &["--actor=who", "--time=ts"],
    );
}

fn grouped<'e, K: Ord>(
    events: impl IntoIterator<Item = &'e Event>,
    key: impl Fn(&'e Event) -> K,
) -> BTreeMap<K, Vec<&'e Event>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    events.into_iter().for_each(|event| groups.entry(key(event)).or_default().push(event));
    groups
}

fn users(events: &[&Event]) -> usize {
    BTreeSet::from_iter(events.iter().filter_map(|event| event.user)).len()
}

fn pages(events: &[&Event]) -> usize {
    BTreeSet::from_iter(events.iter().filter_map(|event| event.page.as_ref())).len()
}

fn amount(events: &[&Event]) -> i64 {
    events.iter().map(|event| event.amount).sum()
}

fn rows_scanned(result: &Value) -> usize {
    result["stats"]["rows_scanned"].as_u64().unwrap() as usize
}

fn exactly(cluster: &Cluster, sql: &str) -> Value {
    cluster.query(&format!("{sql} SETTINGS exact = true, timeout = '5 minutes'"))
}
