//! Parquet files: what is written comes back, and damage is noticed.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{RecordBatchOptions, TimestampMicrosecondArray};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use quadrat_core::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::{DataFile, FileLoad, LOAD_TAG_COLUMN};

/// The file's batches, as a shard would get them.
pub async fn read(store: &Store, table: &str, file: &DataFile) -> Result<Vec<RecordBatch>> {
    let copy = tempfile::NamedTempFile::new()?;
    store.download(table, file, copy.path()).await?;
    let reader = ParquetRecordBatchReaderBuilder::try_new(copy.reopen()?).unwrap();
    Ok(reader.build().unwrap().map(Result::unwrap).collect())
}

pub fn integers(batches: &[RecordBatch], name: &str) -> Vec<Option<i64>> {
    let columns = batches.iter().map(|batch| batch[name].as_primitive::<Int64Type>());
    columns.flatten().collect()
}

async fn in_folder() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().to_str().unwrap()).await.unwrap();
    (folder, store)
}

#[tokio::test]
async fn a_file_of_several_parts_comes_back_whole() {
    const ROWS: i64 = 600_000;
    let (_folder, store) = in_folder().await;
    let noise = |seed: i64| (0..ROWS).map(move |row| xxh3_64(&(row + seed).to_le_bytes()) as i64);
    let times = (0..ROWS).map(|row| (row > 0).then_some(1000 - row));
    let rows = batch([
        ("user", array(Int64Array::from_iter_values(noise(0)))),
        ("noise", array(Int64Array::from_iter_values(noise(ROWS)))),
        ("TS", array(TimestampMicrosecondArray::from_iter(times).with_timezone("+00:00"))),
    ]);
    let draft = store.begin_load("events", Some("user"), Some("ts")).await.unwrap();
    let mut writer = store.file_writer(draft.new_file(3..9), rows.schema()).unwrap();
    writer.write(&rows.slice(0, 550_000), 7).await.unwrap();
    writer.write(&rows.slice(550_000, 50_000), 8).await.unwrap();
    let file = writer.finish().await.unwrap();

    assert!(file.name.starts_with("00000000000000000000-"));
    assert!(file.bytes > 9_000_000);
    assert_eq!((file.rows, file.slots.clone()), (ROWS as u64, 3..9));
    assert_eq!(file.time_range, Some(1001 - ROWS..=999));
    assert_eq!(file.loads, [FileLoad { tag: 7, rows: 550_000 }, FileLoad { tag: 8, rows: 50_000 }]);
    let batches = read(&store, "events", &file).await.unwrap();
    assert!(integers(&batches, "user").into_iter().eq(noise(0).map(Some)));
    let tags = (0..ROWS).map(|row| Some(if row < 550_000 { 7 } else { 8 }));
    assert!(integers(&batches, LOAD_TAG_COLUMN).into_iter().eq(tags));
}

#[tokio::test]
async fn a_file_is_full_at_two_to_the_24_rows() {
    let store = server(&Arc::default()).await;
    let schema = Arc::new(arrow_schema::Schema::empty());
    let options = RecordBatchOptions::new().with_row_count(Some(1 << 20));
    let rows = RecordBatch::try_new_with_options(schema.clone(), vec![], &options).unwrap();
    let draft = store.begin_load("events", Some("user"), None).await.unwrap();
    let mut writer = store.file_writer(draft.new_file(0..1), schema).unwrap();
    for _ in 0..16 {
        assert!(!writer.is_full());
        writer.write(&rows, 1).await.unwrap();
    }
    assert!(writer.is_full());
}

#[tokio::test]
async fn a_damaged_or_missing_file_is_named() {
    let (folder, store) = in_folder().await;
    load(&store, "a", &users(100)).await.unwrap();
    let file = store.table("events").await.unwrap().files[0].clone();
    let path = folder.path().join("tables/events/data").join(&file.name);
    let named = |cause: &str| format!("{}`: it {cause}", path.display());

    let mut bytes = std::fs::read(&path).unwrap();
    bytes[10] ^= 1;
    std::fs::write(&path, &bytes).unwrap();
    assert_fails!(read(&store, "events", &file).await, Damaged, &named("fails its checksum"));
    std::fs::write(&path, &bytes[..10]).unwrap();
    assert_fails!(read(&store, "events", &file).await, Damaged, &named("has 10 bytes"));
    std::fs::remove_file(&path).unwrap();
    assert_fails!(read(&store, "events", &file).await, Damaged, &named("is missing"));
}

#[tokio::test]
async fn large_rows_are_read_a_few_at_a_time() {
    const LARGE_BYTES: usize = 200_000;
    let store = server(&Arc::default()).await;
    // The dictionary makes the file tiny, and the small rows make the average small.
    let note = |row: i64| match row {
        3000..3100 => Some("é".repeat(LARGE_BYTES / 2)),
        _ => (row % 3 > 0).then(|| row.to_string()),
    };
    let notes = array(arrow_array::StringArray::from_iter((0..5000).map(note)));
    let rows = batch([("user", users(5000)["user"].clone()), ("note", notes)]);
    load(&store, "a", &rows).await.unwrap();

    let table = store.table("events").await.unwrap();
    let fetched = store.fetch("events", &table.files[0], &std::env::temp_dir()).await.unwrap();
    let (mut reader, mut read) = (fetched.read(&table.schema.columns).unwrap(), 0);
    while let Some(part) = futures::TryStreamExt::try_next(&mut reader).await.unwrap() {
        assert!(part.rows["note"].as_string::<i32>().values().len() <= (2 << 20) + LARGE_BYTES);
        assert!(part.rows.columns() == rows.slice(read, part.rows.num_rows()).columns());
        read += part.rows.num_rows();
    }
    assert_eq!(read, 5000);
}
