//! Expiry and clean-up under a clock that jumps.

use std::fs::File;
use std::time::{Duration, SystemTime};

use arrow_array::TimestampMicrosecondArray;
use quadrat_core::DataType;
use quadrat_core::time::HOUR_MICROS;

use super::upkeep::remove;
use super::*;
use crate::log::now_micros;
use crate::table::Snapshot;
use crate::{Expiry, Removal, Table};

const DAY: i64 = 24;

/// A table that keeps rows for `span`, and has one that is `age_hours` old.
async fn expiring(span: &str, age_hours: i64) -> (Store, Table) {
    let store = server(&Arc::default()).await;
    let times = TimestampMicrosecondArray::from(vec![now_micros() - age_hours * HOUR_MICROS]);
    let times = times.with_data_type(DataType::Timestamp.to_arrow());
    let rows = batch([("user", array(Int64Array::from(vec![1]))), ("ts", array(times))]);
    let mut draft = store.begin_load("events", Some("user"), Some("ts")).await.unwrap();
    add(&store, &mut draft, "first", &rows).await.unwrap();
    store.commit_load(draft).await.unwrap();
    let expiry = Removal::SetExpiry(Some(span.parse().unwrap()));
    remove(&store, store.table("events").await.unwrap(), expiry).await.unwrap();
    let table = Table::clone(&*store.table("events").await.unwrap());
    (store, table)
}

fn in_hours(hours: i64) -> i64 {
    now_micros() + hours * HOUR_MICROS
}

fn verdict(table: &Table, hours: i64) -> &'static str {
    match table.expiry_at(in_hours(hours)) {
        Expiry::Nothing => "nothing",
        Expiry::Due(_) => "due",
        Expiry::OnHold(_) => "on hold",
    }
}

#[tokio::test]
async fn expiry_follows_a_weekend_but_not_a_longer_gap() {
    for (span, age_hours, gap_hours, expected) in [
        ("30 days", 29 * DAY, 1, "nothing"),
        ("30 days", 29 * DAY, 4 * DAY, "due"),
        ("30 days", 29 * DAY, 6 * DAY, "on hold"),
        ("30 days", 0, 365 * DAY, "on hold"),
        // Nothing is overdue, so there is no alarm. Nor is the time accepted.
        ("30 days", 0, 20 * DAY, "nothing"),
        ("30 days", 29 * DAY, -365 * DAY, "nothing"),
        ("1 day", 23, 20, "due"),
        ("1 day", 0, 2 * DAY, "on hold"),
    ] {
        let (_, table) = expiring(span, age_hours).await;
        assert_eq!(verdict(&table, gap_hours), expected, "{span}, after {gap_hours} hours");
    }
}

#[tokio::test]
async fn loads_bridge_a_gap_only_if_they_came_all_through_it() {
    let (_, accepted) = expiring("30 days", 0).await;
    // As format 1 has it.
    let mut never_accepted = accepted.clone();
    never_accepted.accepted_micros = None;
    for (days, expected) in [(1..60, "due"), (50..61, "on hold"), (1..50, "on hold")] {
        for mut table in [accepted.clone(), never_accepted.clone()] {
            for day in days.clone() {
                let load = Load::new(day.to_string(), String::new(), String::new());
                table.loads.insert(Load { committed_micros: in_hours(day * DAY), ..load }.into());
            }
            assert_eq!(verdict(&table, 60 * DAY), expected, "loads on days {days:?}");
        }
    }
}

#[tokio::test]
async fn a_table_of_format_1_records_a_time_only_once_its_loads_pause() {
    let (_, mut table) = expiring("30 days", 0).await;
    table.accepted_micros = None;
    assert_eq!((verdict(&table, 23), verdict(&table, 25)), ("nothing", "due"));
}

#[tokio::test]
async fn a_quiet_table_expires_on_time_while_a_server_runs() {
    let (store, _) = expiring("30 days", 0).await;
    for day in 1..=40 {
        let table = store.table("events").await.unwrap();
        if let Expiry::Due(removal) = table.expiry_at(in_hours(day * DAY + 1)) {
            remove(&store, table, removal).await.unwrap();
        }
        assert_eq!(rows(&store).await, u64::from(day < 30), "on day {day}");
    }
    let snapshot = store.snapshot("events").await.unwrap();
    assert_eq!(Snapshot::from_checkpoint(snapshot.to_checkpoint()).unwrap(), *snapshot);
}

#[tokio::test]
async fn a_lease_that_only_looks_old_keeps_its_load_alive() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().to_str().unwrap()).await.unwrap();
    load(&store, "a", &users(1)).await.unwrap();
    let slow = draft(&store, "slow", &users(2)).await.unwrap();
    while store.leases_on("events").await.unwrap().writing.is_empty() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let (leases, year) = (folder.path().join("tables/events/leases"), Duration::from_secs(1 << 25));
    for lease in leases.read_dir().unwrap() {
        File::open(lease.unwrap().path()).unwrap().set_modified(SystemTime::now() - year).unwrap();
    }
    // That of a dead server, whose clock was ahead.
    let dead = leases.join(format!("{:020}-dead.reading", 1));
    File::create(&dead).unwrap().set_modified(SystemTime::now() + year).unwrap();

    for _ in 0..2 {
        assert_eq!(store.clean_up("events", Duration::ZERO).await.unwrap().files, 0);
    }
    store.commit_load(slow).await.unwrap();
    assert_eq!((rows(&store).await, dead.exists()), (3, false));
}
