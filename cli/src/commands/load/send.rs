//! Streams files to the merge server, reading the next batch while the last is on its way.

use std::sync::Arc;

use quadrat_core::{Error, Result, invalid, ipc};
use quadrat_input::{RejectFiles, Rejects};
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
}

/// Loads nothing if the future is dropped before all is sent: it alone asks for the commit.
pub async fn send(job: Arc<Job>, connection: &Connection) -> Result<(v1::LoadResponse, Sent)> {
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
        Result::<_>::Ok(connection.tables().load(requests).await.map_err(from_status)?.into_inner())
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
    send(Step::Start(v1::LoadStart {
        table: job.name.clone(),
        actor,
        time: options.time.clone().unwrap_or_default(),
        replace: flags.replace,
        held: ids.filter(|id| job.held.contains(&id.load_id)).collect(),
    }))?;
    let (mut files, on_read) = (set.files.iter(), job.begin("loading"));
    let (mut sent, mut rejects) = (Sent::default(), Rejects::new(flag));
    for group in job.fresh() {
        send(Step::Source(group.id.clone()))?;
        for file in files.by_ref().take(group.files.len()) {
            file.read(&set.types, &mut rejects, &on_read, |batch| {
                sent.rows += batch.num_rows() as u64;
                send(Step::ArrowIpc(ipc::encode(&batch)?.into()))
            })?;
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

fn hung_up() -> Error {
    Error::Cancelled("the load was cut off; nothing is loaded".to_owned())
}
