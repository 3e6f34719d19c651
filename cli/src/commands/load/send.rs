//! Streams files to the merge server, reading the next batch while the last is on its way.

use std::sync::Arc;

use arrow_array::{RecordBatch, new_empty_array};
use quadrat_core::{DataType, Error, Result, invalid, ipc};
use quadrat_input::{KeyTally, RejectFiles};
use quadrat_proto::v1;
use quadrat_proto::v1::load_request::Step;
use quadrat_service::from_status;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

use super::job::{Job, on_own_thread};
use super::options::flag;
use crate::client::Connection;
use crate::output::counted;

/// How far reading may run ahead of sending.
const QUEUED_MESSAGES: usize = 4;

#[derive(Default)]
pub struct Sent {
    pub rows: u64,
    /// How many rows `--rejects` kept out, and the names of the files that hold them.
    pub rejected_rows: u64,
    pub reject_files: Vec<String>,
    pub keys: KeyTally,
}

/// Sends the job's new rows, and gives the user the warnings on them.
pub async fn send(job: Arc<Job>, connection: &Connection) -> Result<(v1::LoadResponse, Sent)> {
    let (response, sent) = stream(job.clone(), connection).await?;
    // The server counts the rows without keys too, but not over all the portions of a pipe.
    let counts = sent.keys.notes().into_iter().map(|note| note.spelled(flag));
    response.warnings.iter().cloned().chain(counts).for_each(|text| job.tell("warning", text));
    Ok((response, sent))
}

/// Loads nothing if the future is dropped before all is sent: it alone asks for the commit.
async fn stream(job: Arc<Job>, connection: &Connection) -> Result<(v1::LoadResponse, Sent)> {
    let (steps, mut queued) = mpsc::channel(QUEUED_MESSAGES);
    let read = async move {
        let rows = steps.clone();
        let sent = on_own_thread(move || read(&job, &rows)).await?;
        // If the call has ended, it says why.
        _ = steps.send(Step::Commit(v1::LoadCommit {})).await;
        Ok(sent)
    };
    let call = async move {
        // A survey may be long, so the call begins only with the first message.
        let start = queued.recv().await.ok_or_else(hung_up)?;
        let steps = tokio_stream::once(start).chain(ReceiverStream::new(queued));
        let requests = steps.map(|step| v1::LoadRequest { step: Some(step) });
        Result::<_>::Ok(connection.loads().load(requests).await.map_err(from_status)?.into_inner())
    };
    tokio::pin!(read, call);
    // Either side's failure makes the other fail too. The first is the cause.
    tokio::select! {
        biased;
        outcome = &mut read => match outcome {
            Ok(sent) => Ok((call.await?, sent)),
            Err(Error::Cancelled(_)) => Ok((call.await?, Sent::default())),
            Err(error) => Err(error),
        },
        response = &mut call => Ok((response?, Sent::default())),
    }
}

fn read(job: &Job, steps: &mpsc::Sender<Step>) -> Result<Sent> {
    let Job { options, flags, .. } = job;
    flags.rejects.iter().try_for_each(RejectFiles::check)?;
    let set = job.survey()?;
    let actor = options.actor.clone().ok_or_else(|| Error::Misread(set.ask_for_actor()))?;

    let send = |step| steps.blocking_send(step).map_err(|_| hung_up());
    let ids = job.groups.iter().map(|group| group.id.clone());
    let held = ids.filter(|id| job.held.contains(&id.load_id)).chain(job.continued.clone());
    send(Step::Start(v1::LoadStart {
        table: job.name.clone(),
        actor: actor.clone(),
        time: options.time.clone().unwrap_or_default(),
        replace: flags.replace,
        held: held.collect(),
        batch: options.is_batch,
    }))?;
    let (mut files, on_read) = (set.files.iter(), job.begin("loading"));
    let (mut sent, mut rejects) = (Sent { keys: job.keys(), ..Sent::default() }, job.rejects());
    for group in job.fresh() {
        send(Step::Source(group.id.clone()))?;
        for file in files.by_ref().take(group.files.len()) {
            let mut send_rows = |batch: RecordBatch| {
                sent.rows += batch.num_rows() as u64;
                sent.keys.add(&batch);
                send(Step::ArrowIpc(ipc::encode(&batch)?.into()))
            };
            // A pipe is one input. Once it has had events, a stray row alone in a portion loads
            // as it would among them.
            if job.earlier_keys.is_some() {
                send_rows(only_column(&actor)?)?;
            }
            file.read(&set.types, &mut rejects, &on_read, send_rows)?;
            sent.keys.end_input().map_err(|error| file.file.blame(error))?;
        }
    }
    // Bad rows are saved before the commit, after which the files are not read again.
    if let (Some(files), Some(cause)) = (&flags.rejects, rejects.first_cause.take()) {
        sent.reject_files = files.save(&mut rejects, options.encoding.is_some())?;
        let (rows, names) = (counted(rejects.rows, "row"), sent.reject_files.join(", "));
        job.say(format!("warning: {rows} rejected, and kept in {names}; the first is {cause}"));
        if flags.replace && sent.rows == 0 {
            return Err(invalid!("every row was rejected, so nothing was replaced"));
        }
    }
    Ok(Sent { rejected_rows: rejects.rows, ..sent })
}

/// A batch without rows, which gives its column no type.
fn only_column(name: &str) -> Result<RecordBatch> {
    let batch = RecordBatch::try_from_iter([(name, new_empty_array(&DataType::Text.to_arrow()))]);
    batch.map_err(|error| Error::Internal(error.to_string()))
}

fn hung_up() -> Error {
    Error::Cancelled("the load was cut off; nothing is loaded".to_owned())
}
