//! Loads the same rows in each way that takes their format, into a table whose actor is `u`.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{Array, ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use quadrat_core::ipc;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadCommit, LoadRequest, LoadSource, LoadStart};

use crate::harness::{Cluster, Output};

#[derive(Clone, Debug)]
pub enum Rows {
    Csv(String),
    Json(String),
    Arrow(RecordBatch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    File,
    Pipe,
    Follow,
    Http,
    Grpc,
}

/// The notes and warnings of a load, or its error.
pub type Outcome = Result<String, String>;

pub fn csv(text: &str) -> Rows {
    Rows::Csv(text.to_owned())
}

/// A row for each value, under `key`. Rows under another key than the actor's have the actor 1.
pub fn json_lines(key: &str, values: &[&str]) -> Rows {
    let actor = if key == "u" { "" } else { r#""u":1,"# };
    Rows::Json(values.iter().map(|value| format!("{{{actor}\"{key}\":{value}}}\n")).collect())
}

pub fn arrow(key: &str, values: impl Array + 'static) -> Rows {
    let actors: ArrayRef = Arc::new(arrow_array::Int64Array::from_value(1, values.len()));
    let columns = [(key, Arc::new(values) as ArrayRef)].into_iter();
    Rows::Arrow(
        RecordBatch::try_from_iter(columns.chain((key != "u").then_some(("u", actors)))).unwrap(),
    )
}

pub fn new_table() -> String {
    static TABLES: AtomicUsize = AtomicUsize::new(0);
    format!("t{}", TABLES.fetch_add(1, Ordering::Relaxed))
}

impl Rows {
    pub fn ways(&self) -> &'static [Way] {
        match self {
            Self::Csv(_) => &[Way::File, Way::Pipe, Way::Follow],
            Self::Json(_) => &[Way::File, Way::Follow, Way::Http, Way::Grpc],
            Self::Arrow(_) => &[Way::File, Way::Pipe, Way::Grpc],
        }
    }

    /// A batch is Parquet in a file, and otherwise an Arrow stream.
    fn bytes(&self, way: Way) -> Vec<u8> {
        match self {
            Self::Csv(text) | Self::Json(text) => text.clone().into_bytes(),
            Self::Arrow(batch) if way == Way::File => {
                let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
                writer.write(batch).unwrap();
                writer.into_inner().unwrap()
            }
            Self::Arrow(batch) => ipc::encode(batch).unwrap(),
        }
    }

    /// Only the command line takes `flags`.
    pub fn load(&self, cluster: &Cluster, table: &str, way: Way, flags: &[&str]) -> Outcome {
        let path = cluster.write("rows", self.bytes(way));
        let input: &[&str] = match way {
            Way::File => &[&path],
            Way::Pipe => &["-"],
            Way::Follow => &["-", "--follow"],
            Way::Http => return self.post(cluster, table),
            Way::Grpc => {
                return tokio::runtime::Runtime::new().unwrap().block_on(self.call(cluster, table));
            }
        };
        let mut command = cluster.command(&[&["load", table, "--actor=u"], input, flags].concat());
        let Output { code, stderr, .. } =
            command.stdin(File::open(&path).unwrap()).output().unwrap().into();
        if code == Some(0) { Ok(stderr) } else { Err(stderr) }
    }

    fn post(&self, cluster: &Cluster, table: &str) -> Outcome {
        let body = String::from_utf8(self.bytes(Way::Http)).unwrap();
        let path = format!("/v1/tables/{table}/events?actor=u");
        let response = cluster.merge.request("POST", &path, &[], &body);
        let reply = response.json();
        if response.status != 200 {
            return Err(reply["error"]["message"].as_str().unwrap().to_owned());
        }
        let warnings = reply["warnings"].as_array().into_iter().flatten();
        Ok(warnings.map(|warning| warning.as_str().unwrap()).collect())
    }

    async fn call(&self, cluster: &Cluster, table: &str) -> Outcome {
        let bytes = self.bytes(Way::Grpc).into();
        let steps = [
            Step::Start(LoadStart { table: table.into(), actor: "u".into(), ..Default::default() }),
            Step::Source(LoadSource::default()),
            if matches!(self, Self::Json(_)) {
                Step::JsonLines(bytes)
            } else {
                Step::ArrowIpc(bytes)
            },
            Step::Commit(LoadCommit {}),
        ];
        let requests = tokio_stream::iter(steps.map(|step| LoadRequest { step: Some(step) }));
        match cluster.tables().await.load(requests).await {
            Ok(reply) => Ok(reply.into_inner().warnings.concat()),
            Err(status) => Err(status.message().to_owned()),
        }
    }
}
