//! The life of the process: its threads, its signals and its throw-away folder.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_merge_server::capacity::MAX_ROUTING_THREADS;
use quadrat_service::resources::STACK_BYTES;
use tempfile::TempDir;
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{ctrl_c, ctrl_shutdown};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::output;

/// How long to wait for work that is blocked, and so can't notice that it should stop.
const BLOCKED_TIMEOUT: Duration = Duration::from_millis(500);
/// Work on the CPU pool may add a last file to the folder while it is being removed.
const REMOVAL_ATTEMPTS: usize = 10;

/// Threads for files, index builds and name look-ups, beside one for each core that reads loads.
const SPARE_THREADS: usize = 24;

/// What Ctrl-C and SIGTERM do to a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Stopping {
    /// It is dropped where it stands.
    AtOnce,
    /// The same, but Ctrl-C is left to the command. At a prompt, it cancels a statement.
    OnlyOnTerminate,
    /// It watches [`Process::stop`], and has this long to end by itself.
    Within(Duration),
}

/// What the process gives to its command.
#[derive(Clone, Default)]
pub struct Process {
    /// Cancelled by Ctrl-C or SIGTERM.
    pub stop: CancellationToken,
    /// Cancelled before `stop`, if the signal was Ctrl-C.
    pub hurry: CancellationToken,
    /// How long SIGTERM gives servers that have started.
    pub drain_time: Arc<OnceLock<Duration>>,
    folders: Arc<Mutex<Vec<TempDir>>>,
}

pub fn interrupted() -> Error {
    Error::Cancelled("interrupted".into())
}

impl Process {
    /// Drops `work`, and fails, if the process is told to stop first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stop.run_until_cancelled(work).await.ok_or_else(interrupted)?
    }

    /// A new folder, which is removed when the process ends.
    pub fn throw_away_folder(&self) -> Result<PathBuf> {
        let folder = TempDir::with_prefix("quadrat-")
            .map_err(|error| Error::from(error).context("can't make a temporary folder"))?;
        let path = folder.path().to_owned();
        self.folders.lock().push(folder);
        Ok(path)
    }

    fn remove_folders(&self) {
        for folder in self.folders.lock().drain(..) {
            if !(0..REMOVAL_ATTEMPTS).any(|_| std::fs::remove_dir_all(&folder).is_ok()) {
                output::note(format!("warning: can't remove {}", folder.path().display()));
            }
        }
    }
}

/// Runs `command` to its end, or until a signal.
pub fn run(
    stopping: Stopping,
    command: impl AsyncFnOnce(&Process) -> Result<()> + Send + 'static,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(
            MAX_ROUTING_THREADS
                + SPARE_THREADS
                + std::thread::available_parallelism().map_or(1, usize::from),
        )
        .build()?;
    let process = Process::default();
    let outcome = runtime.block_on(supervise(stopping, command, process.clone()));
    runtime.shutdown_timeout(BLOCKED_TIMEOUT);
    process.remove_folders();
    outcome
}

async fn supervise(
    stopping: Stopping,
    command: impl AsyncFnOnce(&Process) -> Result<()> + Send + 'static,
    process: Process,
) -> Result<()> {
    #[cfg(unix)]
    let signals = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    #[cfg(windows)]
    let signals = (ctrl_c()?, ctrl_shutdown()?);
    let (mut interrupt, mut terminate) = signals;
    let stop_timeout = if let Stopping::Within(timeout) = stopping { Some(timeout) } else { None };
    let Process { stop, hurry, drain_time, .. } = process.clone();

    let (sender, mut outcome) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let run = command(&process);
        _ = sender.send(match stop_timeout {
            Some(_) => runtime.block_on(run),
            None => runtime.block_on(process.unless_stopped(run)),
        });
    })?;

    let mut next_signal = async || {
        tokio::select! {
            _ = interrupt.recv(), if stopping != Stopping::OnlyOnTerminate => hurry.cancel(),
            _ = terminate.recv() => {}
        }
    };
    let give_up = async {
        next_signal().await;
        let drain_time = drain_time.get().copied().filter(|_| !hurry.is_cancelled());
        let patience = stop_timeout.max(drain_time).unwrap_or_default() + BLOCKED_TIMEOUT;
        stop.cancel();
        // A second signal cuts the wait short.
        _ = tokio::time::timeout(patience, next_signal()).await;
    };
    tokio::select! {
        outcome = &mut outcome => {
            outcome.unwrap_or_else(|_| Err(Error::Internal("the command met a fault".into())))
        }
        () = give_up => Err(interrupted()),
    }
}
