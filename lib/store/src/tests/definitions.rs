//! Named expressions, and what races with them.

use super::*;
use crate::Redefinition;

async fn two_servers() -> (Store, Store) {
    let objects = Arc::default();
    let (first, second) = (server(&objects).await, server(&objects).await);
    load(&first, "first", &users(1)).await.unwrap();
    (first, second)
}

async fn define(store: &Store, name: &str, expression: &str) -> Result<Redefinition> {
    Redefinition::define(store.table("events").await?, name, expression)
}

fn with_column(name: &str) -> RecordBatch {
    let ones = || array(Int64Array::from(vec![1]));
    batch([("user", ones()), (name, ones())])
}

#[tokio::test]
async fn a_name_matches_in_any_case_and_repeating_it_commits_nothing() {
    let (store, other) = two_servers().await;
    for (name, expression, version) in [("n", "1", 2), ("N", "2", 3), ("N", "2", 3)] {
        let change = define(&store, name, expression).await.unwrap();
        assert_eq!(store.redefine(&change).await, Ok(Some(version)));
    }
    let table = other.table("events").await.unwrap();
    assert_eq!(table.definitions, [("N".into(), "2".into())].into());
    assert_eq!(other.redefine(&Redefinition::undefine(table, "n").unwrap()).await, Ok(Some(4)));
    assert_fails!(
        Redefinition::undefine(store.table("events").await.unwrap(), "n"),
        NotFound,
        "`n`"
    );
}

#[tokio::test]
async fn a_change_outlasts_new_rows_but_not_new_columns_names_or_tables() {
    let (store, other) = two_servers().await;
    let change = define(&store, "a", "1").await.unwrap();
    load(&other, "rows", &users(2)).await.unwrap();
    assert_eq!(store.redefine(&change).await, Ok(Some(3)));

    let change = define(&store, "b", "1").await.unwrap();
    load(&other, "column", &with_column("B")).await.unwrap();
    assert_eq!(store.redefine(&change).await, Ok(None));
    assert_fails!(define(&store, "b", "1").await, Conflict, "is a column");

    let change = define(&store, "c", "a + 1").await.unwrap();
    let removal = Redefinition::undefine(change.table.clone(), "a").unwrap();
    other.redefine(&removal).await.unwrap().unwrap();
    assert_eq!(store.redefine(&change).await, Ok(None));

    let change = define(&store, "d", "1").await.unwrap();
    other.drop_table("events").await.unwrap();
    load(&other, "again", &with_column("B")).await.unwrap();
    assert_eq!(store.redefine(&change).await, Ok(None));
}

#[tokio::test]
async fn a_new_column_may_not_take_a_name_defined_before_or_during_its_load() {
    let (store, other) = two_servers().await;
    let begun = draft(&store, "begun", &with_column("Paid")).await.unwrap();
    other.redefine(&define(&other, "paid", "1").await.unwrap()).await.unwrap();
    assert_fails!(store.commit_load(begun).await, Conflict, "named expression");
    assert_fails!(draft(&store, "later", &with_column("PAID")).await, Conflict, "undefine");
    assert_eq!(rows(&store).await, 1);
}

#[tokio::test]
async fn sizes_are_limited() {
    let (store, _) = two_servers().await;
    assert_fails!(define(&store, "", "1").await, Invalid, "1 to 1024 bytes");
    assert_fails!(define(&store, "a", &"1".repeat(65_537)).await, Invalid, "64 KiB");
    let long = "1".repeat(65_536);
    for number in 0..15 {
        store.redefine(&define(&store, &format!("a{number}"), &long).await.unwrap()).await.unwrap();
    }
    assert_fails!(define(&store, "last", &long).await, Conflict, "no room");
}
