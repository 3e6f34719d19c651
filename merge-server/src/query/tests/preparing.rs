use std::net::TcpListener;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use quadrat_service::Dialer;
use quadrat_store::{Load, Store};

use super::*;
use crate::Backend;
use crate::cluster::Cluster;
use crate::query::{Parameters, QueryInput, execute, parse, prepare};

/// Creates the table `t`, whose one column is `user_id`.
async fn create_table(store: &Store) -> Result<()> {
    let users: ArrayRef = Arc::new(Int64Array::from(vec![7]));
    let rows = RecordBatch::try_from_iter([("user_id", users)]).unwrap();
    let mut draft = store.begin_load("t", Some("user_id"), None).await?;
    let mut load = Load::new("one".into(), "one".into(), "one.csv".into());
    load.rows = 1;
    draft.columns.admit(&rows)?;
    let mut writer = store.file_writer(draft.new_file(0..1 << 16), rows.schema())?;
    writer.write(&rows, load.tag).await?;
    draft.files.push(writer.finish().await?);
    draft.loads.push(load);
    store.commit_load(draft).await.map(drop)
}

#[tokio::test]
async fn types_are_found_without_values_or_a_shard() -> Result<()> {
    let (folder, silent_shard) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
    let store = Store::open(folder.path().to_str().unwrap()).await?;
    create_table(&store).await?;
    let address = format!("http://{}", silent_shard.local_addr()?);
    let cluster = Cluster::new(store.clone(), &[address], Dialer::default(), 1)?;
    let backend = Backend::new(store, cluster, Resources::new(1, 1 << 20), Limits::default());

    let sql = "SELECT avg(user_id) AS mean FROM t WHERE user_id > $1 SETTINGS timeout = $2";
    let prepared = async |parameters| {
        prepare(&backend, parse(&backend, QueryInput::Sql(sql.into()), parameters, None).await?)
            .await
    };
    let with_values = prepared(Parameters::Values(vec![Value::Integer(3), text("5s")])).await?;
    let without = prepared(Parameters::Types(Vec::new())).await?;
    for query in [&with_values, &without] {
        assert_eq!(query.columns, [Column { name: "mean".into(), data_type: DataType::Float }]);
        assert_eq!(query.parameter_types, [DataType::Integer, DataType::Text]);
    }
    let error = execute(without).await.unwrap_err();
    assert!(error.to_string().contains("without its parameters' values"), "{error}");
    Ok(())
}
