//! Which loads a table's columns accept.

use arrow_array::{Date32Array, Float64Array, StringArray, new_null_array};
use quadrat_core::DataType::{self, Date, Float, Integer, Text, Timestamp};
use quadrat_core::MAX_COLUMNS;

use super::*;

fn integer(value: i64) -> ArrayRef {
    array(Int64Array::from(vec![value]))
}

fn float(value: f64) -> ArrayRef {
    array(Float64Array::from(vec![value]))
}

fn text() -> ArrayRef {
    array(StringArray::from(vec!["x"]))
}

fn null(data_type: DataType) -> ArrayRef {
    new_null_array(&data_type.to_arrow(), 1)
}

fn with_user(name: &str, values: ArrayRef) -> RecordBatch {
    batch([("user", integer(1)), (name, values)])
}

async fn columns(store: &Store) -> Vec<(String, DataType)> {
    let columns = store.table("events").await.unwrap().schema.columns.clone();
    columns.into_iter().map(|column| (column.name, column.data_type)).collect()
}

/// The type of `v` after both loads. Both begin before either commits if `is_race`, so that only
/// the commit can see a conflict.
async fn type_after(first: &ArrayRef, second: &ArrayRef, is_race: bool) -> Result<DataType> {
    let store = server(&Arc::default()).await;
    let second = with_user("V", second.clone());
    let early = draft(&store, "b", &second).await?;
    load(&store, "a", &with_user("v", first.clone())).await?;
    let late = if is_race { early } else { draft(&store, "b", &second).await? };
    store.commit_load(late).await?;
    let [_, (name, data_type)] = &columns(&store).await[..] else {
        panic!("`v` and `V` became two columns");
    };
    assert_eq!(name, "v");
    Ok(*data_type)
}

#[tokio::test]
async fn a_type_changes_only_if_no_value_does() {
    const EXACT: i64 = 1 << 53;
    let cases = [
        (integer(4), float(4.4), Some(Float)),
        (integer(EXACT), float(0.5), Some(Float)),
        (integer(EXACT + 2), float(0.5), Some(Float)),
        (integer(i64::MIN), float(0.5), Some(Float)),
        (integer(EXACT + 1), float(0.5), None),
        (integer(-EXACT - 1), float(0.5), None),
        (integer(i64::MAX), float(0.5), None),
        (integer(i64::MAX), integer(1), Some(Integer)),
        (integer(i64::MAX), null(Float), Some(Integer)),
        (null(Text), integer(1), Some(Integer)),
        (null(Integer), text(), Some(Text)),
        (integer(1), text(), None),
    ];
    for (one, other, expected) in &cases {
        for (first, second) in [(one, other), (other, one)] {
            for is_race in [false, true] {
                let outcome = type_after(first, second, is_race).await;
                match expected {
                    Some(expected) => assert_eq!(outcome.unwrap(), *expected),
                    None => assert_fails!(outcome, Conflict, "column `V` has type"),
                }
            }
        }
    }
}

#[tokio::test]
async fn columns_are_appended_and_files_keep_their_own_types() {
    let store = server(&Arc::default()).await;
    load(&store, "a", &with_user("v", integer(4))).await.unwrap();
    let second = batch([("w", null(Text)), ("v", float(4.4))]);
    load(&store, "b", &second).await.unwrap();
    let expected = [("user", Integer), ("v", Float), ("w", Text)].map(|(n, t)| (n.to_owned(), t));
    assert_eq!(columns(&store).await, expected);

    let table = store.table("events").await.unwrap();
    let held = |file: usize| -> Vec<_> {
        table.files[file].columns.iter().map(|c| (&*c.name, c.data_type)).collect()
    };
    assert_eq!(held(0), [("user", Integer), ("v", Integer)]);
    assert_eq!(held(1), [("v", Float)]);
    assert!(!table.has_values(&table.schema.columns[2]));
}

#[tokio::test]
async fn the_first_load_fixes_the_keys() {
    let store = server(&Arc::default()).await;
    assert_fails!(store.begin_load("events", None, None).await, Invalid, "must name its actor");
    let misspelled = batch([("users", integer(1))]);
    assert_fails!(load(&store, "a", &misspelled).await, Invalid, "did you mean `users`?");
    let mut timed = store.begin_load("events", Some("user"), Some("ts")).await.unwrap();
    assert_fails!(
        timed.columns.admit(&with_user("ts", integer(20260117))),
        Invalid,
        "time column `ts`"
    );

    load(&store, "a", &users(1)).await.unwrap();
    let widening = batch([("user", float(0.5))]);
    assert_fails!(load(&store, "b", &widening).await, Conflict, "a float would merge ids");
    assert_fails!(store.begin_load("events", Some("v"), None).await, Conflict, "actor is `user`");
    assert_fails!(
        store.begin_load("events", None, Some("ts")).await,
        Conflict,
        "time column is none"
    );
    assert!(store.begin_load("EVENTS", Some("USER"), None).await.is_ok());
}

#[tokio::test]
async fn a_load_of_nothing_makes_a_table_whose_types_are_still_open() {
    let store = server(&Arc::default()).await;
    let empty = store.begin_load("events", Some("user"), Some("day")).await;
    assert!(store.commit_load(empty.unwrap()).await.unwrap().is_new);
    assert_eq!(columns(&store).await, [("user".into(), Text), ("day".into(), Timestamp)]);
    assert_eq!(rows(&store).await, 0);

    load(&store, "a", &with_user("day", array(Date32Array::from(vec![-3])))).await.unwrap();
    assert_eq!(columns(&store).await, [("user".into(), Integer), ("day".into(), Date)]);
    assert_eq!(store.table("events").await.unwrap().time_range(), Some(-3..=-3));
}

#[tokio::test]
async fn impossible_columns_are_refused() {
    let store = server(&Arc::default()).await;
    let long = "x".repeat(1025);
    let cases = [
        ("USER", "two columns"),
        ("_Quadrat_Load", "reserved"),
        ("", "1 to 1024"),
        (&long, "1 to 1024"),
    ];
    for (name, words) in cases {
        assert_fails!(load(&store, "a", &with_user(name, text())).await, Invalid, words);
    }
    let wide = (0..=MAX_COLUMNS).map(|number| (format!("c{number}"), text()));
    let wide = RecordBatch::try_from_iter(wide).unwrap();
    assert_fails!(load(&store, "a", &wide).await, Invalid, "`c2000` is one too many");
}
