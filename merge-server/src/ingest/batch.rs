//! A batch: a load of one source that is small, and comes quickly enough to be held in memory.
//! Batches [share](super::share) their files and commits.

use std::time::Duration;

use arrow_array::RecordBatch;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use quadrat_core::{Column, Error, Result, ipc};
use quadrat_input::Options;
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::v1::{LoadRequest, LoadResponse, LoadSource, LoadStart};
use quadrat_store::{Columns, Draft, Load};
use tokio::time::{Instant, timeout_at};

use super::load::{blame, check_source, load_id};
use super::spool::Encoding;

const MAX_SENT_BYTES: usize = 2 << 20;
/// NULLs and dictionaries can make rows far larger than they were sent.
const MAX_UNPACKED_BYTES: usize = 4 << 20;
const MAX_STEPS: usize = 4096;
/// A slower client's rows flow on to the shards, rather than wait here.
const MAX_ARRIVAL: Duration = Duration::from_secs(1);

/// Takes steps until they end a load, or are too much for a batch.
pub async fn gather(
    requests: &mut (impl Stream<Item = Result<LoadRequest>> + Unpin),
) -> Result<Vec<LoadRequest>> {
    let deadline = Instant::now() + MAX_ARRIVAL;
    let (mut steps, mut bytes) = (Vec::new(), 0);
    while let Ok(Some(request)) = timeout_at(deadline, requests.next()).await {
        let request = request?;
        let may_go_on = match (&request.step, steps.len()) {
            (Some(Step::Start(_)), 0) | (Some(Step::Source(_)), 1) => true,
            (Some(Step::ArrowIpc(data) | Step::JsonLines(data)), 2..MAX_STEPS) => {
                bytes += data.len();
                bytes <= MAX_SENT_BYTES
            }
            _ => false,
        };
        steps.push(request);
        if !may_go_on {
            break;
        }
    }
    Ok(steps)
}

pub struct Batch {
    pub table: String,
    pub actor: Option<String>,
    pub time: Option<String>,
    /// Complete once the batch is [read](Self::read).
    pub load: Load,
    pub rows: Vec<RecordBatch>,
    encoding: Encoding,
    reading: Options,
    data: Vec<Bytes>,
    /// The table's columns with values, and its time column, when `rows` were read.
    guide: Option<(Vec<Column>, Option<String>)>,
}

impl Batch {
    /// `None` unless the steps that were [gathered](gather) are a whole, well-formed batch.
    pub fn of(requests: &[LoadRequest], reading: &Options) -> Option<Self> {
        let steps = requests.iter().map(|request| request.step.as_ref());
        let steps = steps.collect::<Option<Vec<_>>>()?;
        let [Step::Start(start), Step::Source(source), middle @ .., Step::Commit(_)] = &steps[..]
        else {
            return None;
        };
        let LoadStart { table, actor, time, replace, held } = start;
        if *replace || !held.is_empty() {
            return None;
        }
        check_source(source).ok()?;
        let (mut encoding, mut data) = (None, Vec::new());
        for step in middle {
            let (kind, bytes) = match step {
                Step::ArrowIpc(bytes) => (Encoding::ArrowIpc, bytes),
                Step::JsonLines(bytes) => (Encoding::JsonLines, bytes),
                _ => return None,
            };
            if *encoding.get_or_insert(kind) != kind {
                return None;
            }
            data.push(bytes.clone());
        }
        let encoding = encoding.unwrap_or(Encoding::JsonLines);
        let mut source = LoadSource::clone(source);
        if source.digest.is_empty() {
            let mut digest = encoding.digest();
            data.iter().for_each(|bytes| digest.update(bytes));
            source.digest = digest.finish();
        }
        let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
        Some(Self {
            table: table.clone(),
            actor: given(actor),
            time: given(time),
            load: Load::new(load_id(&source).to_owned(), source.digest, source.name),
            rows: Vec::new(),
            encoding,
            reading: reading.clone(),
            data,
            guide: None,
        })
    }

    /// The reply, if the table holds the batch already.
    pub fn find_in(&self, draft: &Draft) -> Result<Option<LoadResponse>> {
        let Load { id, digest, tag, .. } = &self.load;
        match &draft.table {
            Some(table) if table.holds(id, digest)? => {
                // A commit that seemed to fail may have landed.
                let is_ours = table.loads.get(id).is_some_and(|held| held.tag == *tag);
                Ok(Some(self.response(table.version, is_ours)))
            }
            _ => Ok(None),
        }
    }

    pub fn response(&self, version: u64, is_new: bool) -> LoadResponse {
        let ids = vec![self.load.id.clone()];
        LoadResponse {
            rows: if is_new { self.load.rows } else { 0 },
            already_loaded: !is_new,
            version,
            skipped_load_ids: if is_new { Vec::new() } else { ids.clone() },
            load_ids: ids,
        }
    }

    /// Reads the rows for the first time. False if they prove too large for a batch.
    pub fn read_if_small(&mut self, columns: Columns) -> Result<bool> {
        let mut bytes = 0;
        let outcome = self.read(columns, |rows| {
            bytes += ipc::unpacked_bytes(rows);
            bytes <= MAX_UNPACKED_BYTES
        });
        if bytes > MAX_UNPACKED_BYTES { Ok(false) } else { outcome.map(|_| true) }
    }

    /// What `columns` become with this batch. If they have changed since it was read, it is read
    /// again, so that it means what it would have meant after waiting its turn.
    pub fn fit(&mut self, columns: &Columns) -> Result<Columns> {
        columns.check_keys(self.actor.as_deref(), self.time.as_deref())?;
        let mut columns = columns.clone();
        if self.guide != Some(guide(&columns)) {
            return self.read(columns, |_| true);
        }
        for rows in &self.rows {
            columns.admit(rows).map_err(|error| blame(&self.load, error))?;
        }
        Ok(columns)
    }

    fn read(
        &mut self,
        mut columns: Columns,
        mut has_room: impl FnMut(&RecordBatch) -> bool,
    ) -> Result<Columns> {
        let (existing, time) = guide(&columns);
        let mut rows = Vec::new();
        let mut take = |given: RecordBatch| {
            if !has_room(&given) {
                return Err(Error::Exhausted("the batch is too large".into()));
            }
            let typed = quadrat_input::normalize(&given, &columns.filled())?;
            columns.admit(&typed)?;
            rows.push(typed);
            Ok(())
        };
        let outcome = match self.encoding {
            Encoding::JsonLines => {
                let text = self.data.concat();
                let (existing, time) = (existing.clone(), time.clone());
                let options = Options { existing, time, ..self.reading.clone() };
                quadrat_input::json_rows(|| Ok(&text[..]), &options, take)
            }
            Encoding::ArrowIpc => self.data.iter().try_for_each(|message| {
                ipc::decode(message.clone())?.into_iter().try_for_each(&mut take)
            }),
        };
        outcome.map_err(|error| blame(&self.load, error))?;
        self.load.rows = rows.iter().map(|rows| rows.num_rows() as u64).sum();
        (self.rows, self.guide) = (rows, Some((existing, time)));
        Ok(columns)
    }
}

fn guide(columns: &Columns) -> (Vec<Column>, Option<String>) {
    (columns.filled(), columns.time().map(str::to_owned))
}
