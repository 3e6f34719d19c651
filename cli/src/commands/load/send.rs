//! Streams files to the merge server, reading the next batch while the last is on its way.

use quadrat_core::{Error, Result, invalid, ipc};
use quadrat_input::Types;
use quadrat_input::read::{Input, RejectFiles, Rejects, Settings, Source};
use quadrat_proto::v1;
use quadrat_proto::v1::load_request::Step;
use quadrat_service::from_status;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::notes::{self, Told};
use super::{Unit, columns, flag, on_own_thread};
use crate::client::Connection;
use crate::output::{counted, note};

/// How far reading may run ahead of sending.
const QUEUED_MESSAGES: usize = 4;

pub(super) struct Load {
    pub name: String,
    pub table: Option<v1::Table>,
    /// What the table doesn't hold yet.
    pub fresh: Vec<Unit>,
    /// What it does, and must still hold at the commit.
    pub held: Vec<v1::LoadSource>,
    /// No file of the command was left out.
    pub is_whole: bool,
    pub replace: bool,
    pub settings: Settings,
    pub reject_files: Option<RejectFiles>,
    pub told: Told,
}

/// The rows that `--rejects` kept out of a load.
#[derive(Default)]
pub struct Rejected {
    pub rows: u64,
    /// The names of the files that hold them.
    pub files: Vec<String>,
    /// How many rows were sent.
    pub others: u64,
}

impl Load {
    /// Loads nothing if the future is dropped before all is sent: it alone asks for the commit.
    pub async fn send(self, connection: &Connection) -> Result<(v1::LoadResponse, Rejected)> {
        let (steps, mut queued) = mpsc::channel(QUEUED_MESSAGES);
        let read = async move {
            let rows = steps.clone();
            let rejected = on_own_thread(move || self.read(&rows)).await?;
            let commit = request(Step::Commit(v1::LoadCommit {}));
            // If the call has ended, it says why.
            _ = steps.send(commit).await;
            Ok(rejected)
        };
        let call = async move {
            // A survey may be long, so the call begins only with the first message.
            let start = queued.recv().await.ok_or_else(hung_up)?;
            let requests = tokio_stream::StreamExt::chain(
                tokio_stream::once(start),
                ReceiverStream::new(queued),
            );
            let response = connection.tables().load(requests).await.map_err(from_status)?;
            Result::<_>::Ok(response.into_inner())
        };
        tokio::pin!(read, call);
        // Either side's failure makes the other fail too. The first is the cause.
        tokio::select! {
            biased;
            outcome = &mut read => match outcome {
                Ok(rejected) => Ok((call.await?, rejected)),
                Err(Error::Cancelled(_)) => Ok((call.await?, Rejected::default())),
                Err(error) => Err(error),
            },
            response = &mut call => Ok((response?, Rejected::default())),
        }
    }

    /// Finds the files' types, and says what the user may not expect of them.
    pub fn survey(&self) -> Result<(Vec<Input<'_>>, Types)> {
        let Settings { options, progress, .. } = &self.settings;
        self.begin("finding types");
        let inputs = self.sources().map(|source| Input::survey(source, &self.settings));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut types = Types::default();
        inputs.iter().for_each(|input| types.merge(&input.types));
        // A pipe whose writer failed looks like this.
        if self.replace && inputs.iter().all(|input| input.is_empty) {
            return Err(invalid!("the input is empty, so nothing was replaced"));
        }
        // It may be why a column is missing.
        progress.suspend(|| notes::on_folders(&inputs).map(note));
        columns::check(options, &inputs, &types, self.table.as_ref(), self.is_whole)?;
        let remarks = notes::on_inputs(options, &inputs, &types, self.table.as_ref());
        progress.suspend(|| self.told.tell(remarks));
        Ok((inputs, types))
    }

    /// Starts the progress bar on a pass over the files.
    pub fn begin(&self, pass: &'static str) {
        let progress = &self.settings.progress;
        progress.reset();
        progress.set_length(self.sources().map(Source::bytes).sum());
        progress.set_message(pass);
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.fresh.iter().flat_map(|unit| &unit.sources)
    }

    fn read(&self, steps: &mpsc::Sender<v1::LoadRequest>) -> Result<Rejected> {
        let options = &self.settings.options;
        self.reject_files.iter().try_for_each(RejectFiles::check)?;
        let (inputs, types) = self.survey()?;
        if options.actor.is_none() {
            return Err(columns::no_actor(&types));
        }

        self.begin("loading");
        let send = |step| steps.blocking_send(request(step)).map_err(|_| hung_up());
        send(Step::Start(v1::LoadStart {
            table: self.name.clone(),
            actor: options.actor.clone().unwrap_or_default(),
            time: options.time.clone().unwrap_or_default(),
            replace: self.replace,
            held: self.held.clone(),
        }))?;
        let (mut inputs, mut rejects) = (inputs.iter(), Rejects::new(flag));
        let mut others = 0;
        for unit in &self.fresh {
            send(Step::Source(unit.id.clone()))?;
            for input in inputs.by_ref().take(unit.sources.len()) {
                input.read(&types, &mut rejects, |batch| {
                    others += batch.num_rows() as u64;
                    send(Step::ArrowIpc(ipc::encode(&batch)?.into()))
                })?;
            }
        }
        let rejected = self.keep(rejects)?;
        if self.replace && others == 0 && rejected.rows > 0 {
            return Err(invalid!("every row was rejected, so nothing was replaced"));
        }
        Ok(Rejected { others, ..rejected })
    }

    /// Comes before the commit, after which the files count as loaded and are not read again.
    fn keep(&self, mut rejects: Rejects) -> Result<Rejected> {
        let (Some(files), Some(cause)) = (&self.reject_files, rejects.first_cause.take()) else {
            return Ok(Rejected::default());
        };
        let files = files.save(&mut rejects, self.settings.encoding.is_some())?;
        let (rows, names) = (counted(rejects.rows, "row"), files.join(", "));
        let warning =
            format!("warning: {rows} rejected, and kept in {names}; the first is {cause}");
        self.settings.progress.suspend(|| note(warning));
        Ok(Rejected { rows: rejects.rows, files, others: 0 })
    }
}

fn request(step: Step) -> v1::LoadRequest {
    v1::LoadRequest { step: Some(step) }
}

fn hung_up() -> Error {
    Error::Cancelled("the load was cut off; nothing is loaded".to_owned())
}
