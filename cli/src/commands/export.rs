//! `export`: a table into a folder of Parquet files, which get their names only once all are whole.
//! Like any temporary file, each is for this user alone.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use quadrat_core::{Error, Result};
use quadrat_proto::v1;
use quadrat_service::from_status;
use quadrat_store::create_private_folder;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::client::{ClientArgs, cut_off, reply};
use crate::output::{counted, print_outcome};

#[derive(Args)]
pub struct ExportArgs {
    /// The table's name
    table: String,
    /// The folder for the files, which must be empty or new
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(ExportArgs { table, folder, client }: ExportArgs) -> Result<()> {
    let unwritable = |error: io::Error| {
        Error::from(error).context(format_args!("can't write to `{}`", folder.display()))
    };
    if !is_empty(&folder).map_err(unwritable)? {
        let folder = folder.display();
        return Err(Error::Conflict(format!(
            "`{folder}` is not empty; give an empty or new folder"
        )));
    }
    let connection = client.connect_existing().await?;
    let request = v1::ExportTableRequest { table: table.clone() };
    let mut messages = reply(connection.tables().export_table(request).await)?;
    create_private_folder(&folder).map_err(unwritable)?;

    // Each message has some bytes of one file, and the last has the summary.
    let mut files = Vec::new();
    let v1::ExportSummary { rows, version } = loop {
        let message = messages.message().await.map_err(from_status)?.ok_or_else(cut_off)?;
        if let Some(summary) = message.summary {
            break summary;
        }
        if message.file as usize == files.len() {
            files.push(NamedTempFile::with_prefix_in(".unfinished-", &folder).map_err(unwritable)?);
        }
        let file = files.get_mut(message.file as usize).ok_or_else(cut_off)?;
        file.write_all(&message.parquet).map_err(unwritable)?;
    };
    files.iter().try_for_each(|file| file.as_file().sync_all()).map_err(unwritable)?;
    let count = files.len() as u64;
    for (number, file) in files.into_iter().enumerate() {
        let path = folder.join(format!("part-{number:05}.parquet"));
        file.persist_noclobber(path).map_err(|failure| unwritable(failure.error))?;
    }
    let sentence = format!(
        "exported {} of `{table}` to {} in `{}`",
        counted(rows, "row"),
        counted(count, "file"),
        folder.display()
    );
    let report = json!({"table": table, "rows": rows, "files": count, "version": version});
    print_outcome(client.format, &sentence, &report)
}

fn is_empty(folder: &Path) -> io::Result<bool> {
    match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        entries => Ok(entries?.next().is_none()),
    }
}
