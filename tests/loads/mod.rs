//! Loads are whole or absent, and happen once.

mod failover;
mod faults;
mod formats;
mod protocol;
mod retries;
mod twice;
mod warnings;

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use quadrat_core::ipc;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadResponse, LoadSource, LoadStart};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status};

use crate::harness::{Cluster, wait_for};

const COMMIT: Step = Step::Commit(LoadCommit {});

fn start(table: &str) -> Step {
    Step::Start(LoadStart { table: table.into(), actor: "user".into(), ..Default::default() })
}

fn source(load_id: &str, digest: &str) -> Step {
    Step::Source(LoadSource {
        load_id: load_id.into(),
        digest: digest.into(),
        name: "input".into(),
        ..LoadSource::default()
    })
}

fn arrow<const N: usize>(columns: [(&str, ArrayRef); N]) -> Step {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    Step::ArrowIpc(ipc::encode(&batch).unwrap().into())
}

fn users(ids: std::ops::Range<i64>) -> Step {
    arrow([("user", Arc::new(Int64Array::from_iter_values(ids)))])
}

fn lines(text: &str) -> Step {
    Step::JsonLines(text.to_owned().into())
}

/// A `Load` call, whose steps the test sends when it likes.
struct Call {
    steps: mpsc::UnboundedSender<LoadRequest>,
    reply: JoinHandle<Result<LoadResponse, Status>>,
}

impl Call {
    async fn open(cluster: &Cluster, steps: impl IntoIterator<Item = Step>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut tables = cluster.tables().await;
        let requests = UnboundedReceiverStream::new(receiver);
        let reply = tokio::spawn(async move { Ok(tables.load(requests).await?.into_inner()) });
        let call = Self { steps: sender, reply };
        call.send(steps);
        call
    }

    fn send(&self, steps: impl IntoIterator<Item = Step>) {
        for step in steps {
            // If the server has refused the load already, the reply says so.
            _ = self.steps.send(LoadRequest { step: Some(step) });
        }
    }

    async fn end(self, steps: impl IntoIterator<Item = Step>) -> Result<LoadResponse, Status> {
        self.send(steps);
        drop(self.steps);
        self.reply.await.unwrap()
    }

    /// Opens a load of `events`, and returns once its rows have reached a shard and none has
    /// been committed.
    async fn under_way(cluster: &Cluster, load_id: &str) -> Self {
        let store = cluster.store();
        let files = move || HashSet::<String>::from_iter(store.list("tables/events/data"));
        let before = files();
        // A shard stores its open file when the columns change.
        let wider = arrow([
            ("user", Arc::new(Int64Array::from_iter_values(500..1000))),
            (load_id, Arc::new(Int64Array::from_value(1, 500))),
        ]);
        let steps = [start("events"), source(load_id, load_id), users(0..500), wider];
        let call = Self::open(cluster, steps).await;
        let stored = move || {
            wait_for("a shard to store a file", || (!files().is_subset(&before)).then_some(()))
        };
        tokio::task::spawn_blocking(stored).await.unwrap();
        call
    }
}

async fn load(
    cluster: &Cluster,
    steps: impl IntoIterator<Item = Step>,
) -> Result<LoadResponse, Status> {
    Call::open(cluster, steps).await.end([]).await
}

#[track_caller]
fn assert_refused(outcome: Result<LoadResponse, Status>, code: Code, words: &str) {
    let status = outcome.unwrap_err();
    assert!(status.code() == code && status.message().contains(words), "{status:?}");
}

/// `COUNT(*)`, or `None` if there is no such table.
#[track_caller]
fn count(cluster: &Cluster, table: &str) -> Option<u64> {
    match cluster.try_query(&format!("SELECT COUNT(*) FROM {table}")) {
        Ok(result) => result["rows"][0][0].as_u64(),
        Err(error) if error["code"] == "not_found" => None,
        Err(error) => panic!("{error}"),
    }
}
