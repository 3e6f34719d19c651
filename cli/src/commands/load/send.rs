//! Streams files to the merge server, reading the next batch while the last is on its way.

use quadrat_core::input::Types;
use quadrat_core::{Error, Result, ipc};
use quadrat_proto::v1::load_request::Step;
use quadrat_proto::{from_status, v1};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Unit, columns, on_own_thread};
use crate::client::Connection;
use crate::output::note;
use crate::read::{Input, Settings, Source};

/// How far reading may run ahead of sending.
const QUEUED_MESSAGES: usize = 4;

pub(super) struct Load {
    pub name: String,
    pub table: Option<v1::Table>,
    /// What the table doesn't hold yet.
    pub fresh: Vec<Unit>,
    /// No file of the command was left out.
    pub is_whole: bool,
    pub settings: Settings,
}

impl Load {
    /// Loads nothing if the future is dropped before all is sent: it alone asks for the commit.
    pub async fn send(self, connection: &Connection) -> Result<v1::LoadResponse> {
        let (steps, mut queued) = mpsc::channel(QUEUED_MESSAGES);
        let read = async move {
            let rows = steps.clone();
            on_own_thread(move || self.read(&rows)).await?;
            let commit = request(Step::Commit(v1::LoadCommit {}));
            steps.send(commit).await.map_err(|_| hung_up())
        };
        let call = async move {
            // A survey may be long, so the call begins only with the first message.
            let start = queued.recv().await.ok_or_else(hung_up)?;
            let requests = tokio_stream::StreamExt::chain(
                tokio_stream::once(start),
                ReceiverStream::new(queued),
            );
            let response = connection.tables().load(requests).await.map_err(from_status)?;
            Ok(response.into_inner())
        };
        tokio::pin!(read, call);
        // Either side's failure makes the other fail too. The first is the cause.
        tokio::select! {
            biased;
            outcome = &mut read => match outcome {
                Ok(()) | Err(Error::Cancelled(_)) => call.await,
                Err(error) => Err(error),
            },
            response = &mut call => response,
        }
    }

    fn read(&self, steps: &mpsc::Sender<v1::LoadRequest>) -> Result<()> {
        let Settings { options, progress, .. } = &self.settings;
        let sources = || self.fresh.iter().flat_map(|unit| &unit.sources);
        let begin = |pass: &'static str| {
            progress.reset();
            progress.set_length(sources().map(Source::bytes).sum());
            progress.set_message(pass);
        };

        begin("finding types");
        let inputs = sources().map(|source| Input::survey(source, &self.settings));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut types = Types::default();
        inputs.iter().for_each(|input| types.merge(&input.types));
        columns::check(options, &inputs, &types, self.table.as_ref(), self.is_whole)?;
        for remark in inputs.iter().flat_map(|input| input.notes(&types)) {
            progress.suspend(|| note(format!("note: {remark}")));
        }

        begin("loading");
        let send = |step| steps.blocking_send(request(step)).map_err(|_| hung_up());
        send(Step::Start(v1::LoadStart {
            table: self.name.clone(),
            actor: options.actor.clone().unwrap_or_default(),
            time: options.time.clone().unwrap_or_default(),
        }))?;
        let mut inputs = inputs.iter();
        for unit in &self.fresh {
            send(Step::Source(unit.id.clone()))?;
            for input in inputs.by_ref().take(unit.sources.len()) {
                input.read(&types, |batch| send(Step::ArrowIpc(ipc::encode(&batch)?.into())))?;
            }
        }
        Ok(())
    }
}

fn request(step: Step) -> v1::LoadRequest {
    v1::LoadRequest { step: Some(step) }
}

fn hung_up() -> Error {
    Error::Cancelled("the load was cut off; nothing is loaded".to_owned())
}
