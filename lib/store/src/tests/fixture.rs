//! A store that the first release wrote, which every later one must read. Never regenerate it.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, TimestampMicrosecondType};
use quadrat_core::DataType::{Boolean, Date, Float, Integer, Text, Timestamp};

use super::files::{integers, read};
use super::*;
use crate::LOAD_TAG_COLUMN;
use crate::format::{Checkpoint, unseal};
use crate::table::Snapshot;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1");
/// 2026-01-17T00:00Z.
const START_MICROS: i64 = 1_768_608_000_000_000;
const DAY_MICROS: i64 = 86_400_000_000;

#[tokio::test]
async fn format_1_opens_whole() {
    let store = Store::open(FORMAT_1).await.unwrap();
    assert_eq!(store.table_names().await.unwrap(), ["Events"]);
    assert_eq!(store.at("gone", 1).await.unwrap().rows(), 0);

    let table = store.table("events").await.unwrap();
    let columns: Vec<_> = table.schema.columns.iter().map(|c| (&*c.name, c.data_type)).collect();
    let expected = [
        ("user", Integer),
        ("ts", Timestamp),
        ("amount", Float),
        ("page", Text),
        ("paid", Boolean),
        ("born", Date),
    ];
    assert_eq!(columns, expected);
    assert_eq!((table.schema.actor, table.schema.time), (0, Some(1)));
    assert_eq!((table.version, table.rows()), (6, 5));
    assert_eq!(table.time_range(), Some(START_MICROS..=START_MICROS + 2 * DAY_MICROS));
    assert_eq!(table.definitions, [("users".into(), "COUNT(DISTINCT user)".into())].into());
    assert_eq!(table.expiry.as_deref(), Some("1000 years"));
    assert_eq!(store.snapshot("events").await.unwrap().fence, 5);
    assert!(table.holds("first", "first").unwrap() && !table.holds("third", "third").unwrap());

    let [first, second] = &table.files[..] else {
        panic!("the third file was removed");
    };
    let first = read(&store, "events", first).await.unwrap();
    assert_eq!(integers(&first, "user"), [Some(1), Some(i64::MAX), None]);
    assert_eq!(integers(&first, "amount"), [Some(4), None, Some(-2)]);
    assert_eq!(
        integers(&first, LOAD_TAG_COLUMN),
        [Some(table.loads.get("first").unwrap().tag as i64); 3]
    );
    assert_eq!(Vec::from_iter(first[0]["page"].as_string::<i32>()), [Some("é"), Some(""), None]);
    assert_eq!(first[0]["ts"].as_primitive::<TimestampMicrosecondType>().value(0), START_MICROS);
    let second = &read(&store, "events", second).await.unwrap()[0];
    assert_eq!(second["AMOUNT"].as_primitive::<Float64Type>().values(), &[0.25, 4.0]);
    assert_eq!(Vec::from_iter(second["paid"].as_boolean()), [Some(true), Some(false)]);
    assert_eq!(second["born"].as_primitive::<Date32Type>().values(), &[-1, 11_016]);
}

#[tokio::test]
async fn the_checkpoint_of_format_1_equals_its_log() {
    let stored = |path: String| std::fs::read(format!("{FORMAT_1}/tables/events/{path}")).unwrap();
    let mut replayed = Snapshot::default();
    for version in 1..=5 {
        let commit = unseal(&stored(format!("log/{version:020}.json")), "entry").unwrap();
        replayed.advance(commit).unwrap();
    }
    let checkpoint = stored(format!("checkpoints/{:020}.json", 5));
    let checkpoint: Checkpoint = unseal(&checkpoint, "checkpoint").unwrap();
    assert_eq!(Snapshot::from_checkpoint(checkpoint).unwrap(), replayed);
}
