//! `quadrat load`: files into a table, in one commit.
//!
//! The files are digested, so that those already loaded need no parsing. The rest are surveyed
//! for their types, and then converted on one thread while another sends.

mod columns;
mod digest;
mod dry_run;
mod follow;
mod notes;
mod options;
mod send;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, Args};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quadrat_core::{Error, Result, shown};
use quadrat_input::read::{Source, files_in};
use quadrat_proto::v1;
use quadrat_service::from_status;
use quadrat_service::resources::STACK_BYTES;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::client::{ClientArgs, Connection};
use crate::output::{Format, counted, note, print, print_report};
pub use follow::STOP_TIMEOUT;
pub use options::ReadOptions;
use options::flag;
use send::Rejected;

#[derive(Args)]
pub struct LoadArgs {
    /// The table. The first load makes it
    table: String,
    /// CSV, JSON, Parquet or Arrow, plain or under gzip or zstd, or a folder of them. `-` is
    /// standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Read the files, show their columns, types and first rows, and load nothing
    #[arg(long)]
    dry_run: bool,
    /// Swap all of the table's rows for these, in one commit
    #[arg(long)]
    replace: bool,
    /// Commit JSON Lines or CSV from standard input as it flows, until it ends or Ctrl-C
    #[arg(long, conflicts_with_all = ["dry_run", "load_id", "replace"])]
    pub follow: bool,
    /// How long --follow lets rows gather
    #[arg(long, value_name = "SPAN", default_value = "1s", requires = "follow")]
    #[arg(value_parser = crate::flags::span)]
    commit_every: Duration,
    #[command(flatten, next_help_heading = "Reading files")]
    options: ReadOptions,
    #[command(flatten, next_help_heading = None)]
    pub client: ClientArgs,
}

pub struct Outcome {
    pub rows: u64,
    pub version: u64,
    pub already_loaded: bool,
    /// Of the files that were skipped too.
    pub load_ids: Vec<String>,
    /// The names of the files that were skipped.
    pub skipped: Vec<String>,
    pub rejected: Rejected,
}

/// A command's files, set against what the table holds.
struct Plan {
    load: send::Load,
    /// Each file's load id and name.
    names: Vec<(String, String)>,
    load_ids: Vec<String>,
    /// The load ids that the table has.
    held: HashSet<String>,
    /// The names of the files that repeat an earlier one.
    repeats: Vec<String>,
}

/// Files that share a load id, and so are loaded or skipped together.
struct Unit {
    id: v1::LoadSource,
    sources: Vec<Source>,
}

impl LoadArgs {
    pub fn check(&self, given: &ArgMatches) -> Result<(), String> {
        if self.follow && self.files != [PathBuf::from("-")] {
            return Err("--follow reads only standard input; give `-` as the one file".into());
        }
        self.client.check(given, false)
    }
}

pub async fn run(args: LoadArgs, stop: &CancellationToken) -> Result<()> {
    if args.follow {
        return follow::run(&args, stop).await.map_err(with_flags);
    }
    let LoadArgs { table, files, dry_run, replace, client, options, .. } = args;
    let options = ReadOptions { replace, ..options };
    if dry_run {
        return dry_run::run(&client, &table, &files, &options).await.map_err(with_flags);
    }
    let connection = client.connect().await?;
    let Outcome { rows, version, already_loaded, load_ids, skipped, rejected } =
        load_files(&connection, &table, &files, &options, progress_bar()).await?;
    if client.format == Format::Table {
        return print(&match already_loaded {
            true => format!("nothing new for `{table}`, which is at version {version}\n"),
            false => {
                format!("loaded {} into `{table}`, as version {version}\n", counted(rows, "row"))
            }
        });
    }
    let report = json!({
        "table": table,
        "rows": rows,
        "rejected": rejected.rows,
        "already_loaded": already_loaded,
        "version": version,
        "load_ids": load_ids,
        "skipped_files": skipped,
        "reject_files": rejected.files,
    });
    let fields = ["table", "rows", "rejected", "already_loaded", "version"];
    print_report(client.format, &report, &fields, std::slice::from_ref(&report))
}

pub async fn load_files(
    connection: &Connection,
    table: &str,
    paths: &[PathBuf],
    flags: &ReadOptions,
    progress: ProgressBar,
) -> Result<Outcome> {
    let Plan { load, names, load_ids, mut held, repeats: mut skipped } =
        plan(Some(connection), table, paths, flags, &progress).await.map_err(with_flags)?;
    let (response, rejected) = if load.fresh.is_empty() {
        let version = load.table.map_or(0, |table| table.version);
        let response = v1::LoadResponse { already_loaded: true, version, ..Default::default() };
        (response, Rejected::default())
    } else {
        load.send(connection).await.map_err(with_flags)?
    };
    progress.finish_and_clear();

    // Another client may have loaded some of them meanwhile.
    held.extend(response.skipped_load_ids);
    skipped.extend(note_held(names, &held));
    let v1::LoadResponse { rows, version, already_loaded, .. } = response;
    Ok(Outcome { rows, version, already_loaded, load_ids, skipped, rejected })
}

/// Without a connection, the table counts as new.
async fn plan(
    connection: Option<&Connection>,
    table: &str,
    paths: &[PathBuf],
    flags: &ReadOptions,
    progress: &ProgressBar,
) -> Result<Plan> {
    let mut options = flags.for_reading();
    options.check()?;
    let (units, repeats) = on_own_thread({
        let (paths, flags, progress) = (paths.to_vec(), flags.clone(), progress.clone());
        move || identify(&paths, &flags, &progress)
    })
    .await?;

    let sources: Vec<_> = units.iter().map(|unit| unit.id.clone()).collect();
    let load_ids = sources.iter().map(|source| source.load_id.clone()).collect();
    // Rows that are to be replaced neither hold a load id nor fix a type.
    let sources = if flags.replace { Vec::new() } else { sources };
    let request = v1::FindLoadsRequest { table: table.to_owned(), sources };
    let found = match connection {
        Some(to) => to.tables().find_loads(request).await.map_err(from_status)?.into_inner(),
        None => v1::FindLoadsResponse::default(),
    };
    if let Some(table) = &found.table {
        columns::adopt(&mut options, table)?;
        options.existing.retain(|_| !flags.replace);
        options.check()?;
    }
    let names: Vec<_> = (units.iter())
        .flat_map(|unit| {
            unit.sources.iter().map(|s| (unit.id.load_id.clone(), s.name().to_owned()))
        })
        .collect();
    let held: HashSet<_> = found.load_ids.into_iter().collect();
    let (skipped, fresh): (Vec<_>, _) =
        units.into_iter().partition(|unit| held.contains(&unit.id.load_id));
    let load = send::Load {
        name: table.to_owned(),
        table: found.table,
        fresh,
        held: skipped.into_iter().map(|unit| unit.id).collect(),
        is_whole: held.is_empty(),
        settings: flags.settings(options, progress.clone()),
        told: notes::Told::default(),
        reject_files: flags.rejects.clone(),
        replace: flags.replace,
    };
    Ok(Plan { load, names, load_ids, held, repeats })
}

/// Tells of the files that the table already has, and returns their names.
fn note_held(names: Vec<(String, String)>, held: &HashSet<String>) -> Vec<String> {
    let tell = |(load_id, name): (String, String)| {
        note(format!("{name}: already loaded, as {}; skipped", shown(&load_id)));
        name
    };
    names.into_iter().filter(|(load_id, _)| held.contains(load_id)).map(tell).collect()
}

/// Gives the files their load ids. Also returns the names of those that repeat an earlier one.
fn identify(
    paths: &[PathBuf],
    flags: &ReadOptions,
    progress: &ProgressBar,
) -> Result<(Vec<Unit>, Vec<String>)> {
    if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Error::Invalid("standard input can be read only once; give `-` once".into()));
    }
    let (mut files, mut repeats, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in files_in(paths, |remark| progress.suspend(|| note(format!("note: {remark}"))))? {
        let source = Source::open(&path, progress)?;
        let digest = flags.digest_of(&source);
        if seen.insert(digest) {
            files.push((digest, source));
        } else {
            let name = source.name();
            progress.suspend(|| note(format!("{name}: has the bytes of an earlier file; skipped")));
            repeats.push(name.to_owned());
        }
    }
    let unit = |digest: blake3::Hash, sources: Vec<Source>| {
        let name = match &sources[..] {
            [first, rest @ ..] if !rest.is_empty() => {
                format!("{} and {} more", first.name(), rest.len())
            }
            _ => sources.iter().map(Source::name).collect(),
        };
        let load_id = flags.load_id.clone().unwrap_or_else(|| digest.to_string());
        Unit { id: v1::LoadSource { load_id, digest: digest.to_string(), name }, sources }
    };
    let units = if flags.load_id.is_some() {
        let (digests, sources): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        vec![unit(digest::of_files(digests), sources)]
    } else {
        files.into_iter().map(|(digest, source)| unit(digest, vec![source])).collect()
    };
    Ok((units, repeats))
}

fn with_flags(error: Error) -> Error {
    error.spelled(flag)
}

/// Draws only when standard error is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg:13} {wide_bar} {bytes} of {total_bytes}, {eta} left");
    let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear).with_message("digesting");
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// Not on tokio's blocking pool, which would keep an interrupted process alive until `work` ends.
async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || done.send(work()).is_ok())?;
    outcome
        .await
        .map_err(|_| Error::Internal("the reader stopped; nothing is loaded".to_owned()))?
}
