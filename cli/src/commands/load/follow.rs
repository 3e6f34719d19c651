//! `quadrat load TABLE - --follow`: a pipe into a table, a portion at a time.
//!
//! Each portion has its own load id, and is sent until it is acknowledged. A pipe can't be read
//! twice, so whatever was read and not committed is kept in a file when the command ends.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use quadrat_core::{Error, Result, invalid};
use quadrat_input::{KeyTally, Pipe, Portion, decompressed};
use quadrat_proto::v1;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::job::{FileGroup, Job};
use super::notes::Notes;
use super::send::{Sent, send};
use super::{LoadArgs, ReadOptions};
use crate::client::Connection;
use crate::output::{Format, counted, note, print_outcome};

/// How long the command may need after a signal.
pub const STOP_TIMEOUT: Duration = Duration::from_secs(20);
/// After a signal, the time that the last portions have to be acknowledged.
const LAST_COMMITS_TIMEOUT: Duration = Duration::from_secs(10);
/// Ctrl-C reaches the writer of the pipe too, which may take a moment to flush and end.
const LAST_READS_TIMEOUT: Duration = Duration::from_secs(1);
/// The end of the pipe may be seen just before the signal that caused it.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);
/// So many bytes commit without waiting for `--commit-every`.
const PORTION_BYTES: usize = 8 << 20;
const BLOCK_BYTES: usize = 64 << 10;
const BLOCKS_AHEAD: usize = 32;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(2);

pub async fn run(args: &LoadArgs, stop: &CancellationToken) -> Result<()> {
    if io::stdin().is_terminal() {
        return Err(invalid!("standard input is a terminal; pipe rows in"));
    }
    let connection = args.client.connect().await?;
    let mut loader = Loader {
        connection: &connection,
        table: &args.table,
        flags: &args.options,
        run_id: Uuid::new_v4(),
        commits: 0,
        rows: 0,
        rejected: 0,
        version: 0,
        in_doubt: None,
        notes: Notes::for_a_pipe(),
        keys: None,
    };
    // Before anything is taken from the pipe.
    let Job { table, options, .. } = loader.look_up().await?;
    if options.actor.is_none() {
        return Err(invalid!("a new table needs --actor, the column that says who acted"));
    }
    loader.version = table.map_or(0, |table| table.version);

    let mut input = Inflow::start(Pipe::new(options))?;
    let out_of_time = async {
        stop.cancelled().await;
        sleep(LAST_COMMITS_TIMEOUT).await;
    };
    let outcome = tokio::select! {
        outcome = follow(&mut input, &mut loader, args.commit_every, stop) => outcome,
        () = out_of_time => Err(Error::Cancelled("interrupted, and the server doesn't answer".into())),
    };
    if let Err(error) = outcome {
        _ = input.read_last().await;
        keep(&loader, &mut input);
        return Err(error);
    }

    let Loader { table, rows, rejected, commits, version, notes, .. } = loader;
    let mut report = json!({
        "table": table,
        "rows": rows,
        "rejected": rejected,
        "already_loaded": commits == 0,
        "version": version,
        "commits": commits,
    });
    if args.client.format == Format::Json {
        report["warnings"] = notes.texts().into();
    }
    let (rows, commits) = (counted(rows, "row"), counted(commits, "commit"));
    print_outcome(
        args.client.format,
        &format!("loaded {rows} into `{table}`, in {commits}"),
        &report,
    )
}

async fn follow(
    input: &mut Inflow,
    loader: &mut Loader<'_>,
    commit_every: Duration,
    stop: &CancellationToken,
) -> Result<()> {
    while !input.has_ended && !stop.is_cancelled() {
        let read = stop.run_until_cancelled(input.read_portion(commit_every)).await;
        loader.commit(input.pipe.take_whole()).await?;
        read.transpose()?;
    }
    input.read_last().await?;
    input.pipe.whole_bytes()?;
    loader.commit(input.pipe.take_whole()).await?;
    if !input.has_ended {
        note(format!("stopped after line {} of standard input", input.pipe.lines_taken()));
    }

    let Some(last) = input.pipe.take_rest() else { return Ok(()) };
    // A JSON object shows whether it is whole. A CSV row doesn't.
    if !last.is_json && stop.run_until_cancelled(sleep(SIGNAL_DELAY)).await.is_none() {
        loader.in_doubt = Some(last);
        return Err(Error::Cancelled("interrupted within a row, which was not loaded".into()));
    }
    loader.commit(Some(last)).await
}

/// Standard input, read on a thread that waits while commits are behind.
struct Inflow {
    blocks: mpsc::Receiver<io::Result<Vec<u8>>>,
    pipe: Pipe,
    has_ended: bool,
}

impl Inflow {
    fn start(pipe: Pipe) -> Result<Self> {
        let (sender, blocks) = mpsc::channel(BLOCKS_AHEAD);
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = Self::pump(&sender) {
                _ = sender.blocking_send(Err(error));
            }
        })?;
        Ok(Self { blocks, pipe, has_ended: false })
    }

    /// The last block is empty.
    fn pump(blocks: &mpsc::Sender<io::Result<Vec<u8>>>) -> io::Result<()> {
        let (mut input, mut buffer) = (decompressed(io::stdin().lock())?, vec![0; BLOCK_BYTES]);
        loop {
            let bytes = match input.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read?,
            };
            if blocks.blocking_send(Ok(buffer[..bytes].to_vec())).is_err() || bytes == 0 {
                return Ok(());
            }
        }
    }

    /// Reads until a row has waited for `patience`, a portion is full, or the input ends.
    async fn read_portion(&mut self, patience: Duration) -> Result<()> {
        let mut due = None;
        loop {
            match self.pipe.whole_bytes().map_err(|error| error.context("standard input"))? {
                PORTION_BYTES.. => return Ok(()),
                0 => {}
                _ => due = due.or_else(|| Instant::now().checked_add(patience)),
            }
            tokio::select! {
                biased;
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return Ok(()),
                block = self.blocks.recv() => if self.take(block)? == 0 {
                    return Ok(());
                },
            }
        }
    }

    /// Takes what is still on its way, and reads no more.
    async fn read_last(&mut self) -> Result<()> {
        let (deadline, mut bytes) = (Instant::now() + LAST_READS_TIMEOUT, 0);
        while bytes < PORTION_BYTES
            && let Ok(block @ Some(_)) = timeout_at(deadline, self.blocks.recv()).await
        {
            bytes += self.take(block)?;
        }
        self.blocks.close();
        while let Ok(block) = self.blocks.try_recv() {
            self.take(Some(block))?;
        }
        Ok(())
    }

    /// Gives the block's size.
    fn take(&mut self, block: Option<io::Result<Vec<u8>>>) -> Result<usize> {
        let block = block.transpose().map_err(|error| invalid!("standard input: {error}"))?;
        let block = block.unwrap_or_default();
        self.has_ended |= block.is_empty();
        self.pipe.push(&block);
        Ok(block.len())
    }
}

struct Loader<'a> {
    connection: &'a Connection,
    table: &'a str,
    flags: &'a ReadOptions,
    run_id: Uuid,
    commits: u64,
    rows: u64,
    rejected: u64,
    version: u64,
    /// The portion that has not been acknowledged.
    in_doubt: Option<Portion>,
    notes: Notes,
    /// Absent until a portion with rows has been committed.
    keys: Option<KeyTally>,
}

impl Loader<'_> {
    /// The id of the portion in hand, or of one so many `later`.
    fn load_id(&self, later: u64) -> String {
        format!("follow-{}-{}", self.run_id.simple(), self.commits + 1 + later)
    }

    async fn look_up(&self) -> Result<Job> {
        Job::new(Some(self.connection), self.table, Vec::new(), self.flags).await
    }

    /// Tries for as long as the fault is one that may pass.
    async fn commit(&mut self, portion: Option<Portion>) -> Result<()> {
        self.in_doubt = portion;
        let (mut pause, mut told) = (FIRST_PAUSE, None);
        while let Some(portion) = &self.in_doubt {
            match self.send(portion).await {
                Ok((response, sent)) => {
                    self.rows += sent.rows;
                    self.rejected += sent.rejected_rows;
                    self.keys = (self.rows > 0).then_some(sent.keys);
                    (self.version, self.in_doubt) = (response.version, None);
                    self.commits += 1;
                }
                Err(
                    error @ (Error::Unavailable(_)
                    | Error::Exhausted(_)
                    | Error::Timeout(_)
                    | Error::Cancelled(_)),
                ) => {
                    if told.replace(error.clone()).as_ref() != Some(&error) {
                        note(format!("warning: {error}; retrying"));
                    }
                    sleep(pause).await;
                    pause = MAX_PAUSE.min(pause * 2);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn send(&self, portion: &Portion) -> Result<(v1::LoadResponse, Sent)> {
        let mut job = self.look_up().await?;
        job.groups =
            vec![FileGroup::new(vec![portion.to_file()?], Some(self.load_id(0)), &job.options)];
        job.options.is_batch = true;
        job.flags.rejects = job.flags.rejects.map(|files| files.once_for(self.load_id(0)));
        // A column that --type names may come in a later portion.
        (job.is_whole, job.notes, job.earlier_keys) =
            (false, self.notes.clone(), self.keys.clone());
        send(Arc::new(job), self.connection).await
    }
}

/// Says where the load stopped, and saves what was read beyond that.
fn keep(loader: &Loader<'_>, input: &mut Inflow) {
    note(format!("{} committed to `{}`", counted(loader.rows, "row"), loader.table));
    let rest = input.pipe.take_rest();
    for (later, portion) in (0..).zip([&loader.in_doubt, &rest]) {
        let Some(portion) = portion else { continue };
        let advice =
            format!("; load it with the same flags and --load-id {}", loader.load_id(later));
        let (what, folder) = ("input that was read but not committed", std::env::temp_dir());
        note(match save(portion) {
            Ok(path) => format!("{what} is in {}{advice}", path.display()),
            Err(error) => format!("{what} is lost: can't write in {}: {error}", folder.display()),
        });
    }
    if !input.has_ended {
        note(format!("standard input was read up to line {}", input.pipe.lines_taken()));
    }
}

fn save(portion: &Portion) -> io::Result<std::path::PathBuf> {
    let suffix = if portion.is_json { ".jsonl" } else { ".csv" };
    let mut file =
        tempfile::Builder::new().prefix("quadrat-unloaded-").suffix(suffix).tempfile()?;
    file.write_all(&portion.text)?;
    file.as_file().sync_data()?;
    Ok(file.keep()?.1)
}
