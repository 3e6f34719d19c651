//! `verify`. It reads the store itself, so it needs no server, and can check a backup.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use quadrat_core::{Error, Result};
use quadrat_store::{Damage, Table};
use serde_json::{Value as Json, json};

use crate::output::{Format, counted, note, print_report};
use crate::servers::{CredentialArgs, LocalCluster};

#[derive(Args)]
pub struct VerifyArgs {
    /// The store: a folder, or s3://BUCKET/PREFIX
    #[arg(long, env = "QUADRAT_STORE", value_name = "URL", required_unless_present = "data")]
    store: Option<String>,
    /// Instead, the store in this folder of `quadrat up`
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    credentials: CredentialArgs,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl VerifyArgs {
    pub fn check(&self, given: &ArgMatches) -> Result<(), String> {
        match self.data.is_some() && given.value_source("store") == Some(ValueSource::CommandLine) {
            true => Err("--store can't go with --data, which has a store of its own".into()),
            false => Ok(()),
        }
    }
}

pub async fn run(args: VerifyArgs) -> Result<()> {
    let url = match &args.data {
        Some(folder) => LocalCluster::store_url(folder)?,
        None => args.store.unwrap_or_default(),
    };
    let credentials = args.credentials.allowed();
    let found = quadrat_store::verify(&url, credentials, &std::env::temp_dir()).await?;
    let tables: Vec<_> = found.tables.iter().map(|table| table_json(table)).collect();
    let damage: Vec<_> = found.damage.iter().map(damage_json).collect();
    let report = json!({
        "ok": damage.is_empty(),
        "tables": tables,
        "damage": damage,
        "warnings": found.warnings,
    });
    print_report(args.format, &report, &["table", "version", "files", "rows", "bytes"], &tables)?;
    if args.format != Format::Json {
        found.warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
        found.damage.iter().for_each(|damage| note(&damage.message));
    }
    if !damage.is_empty() {
        let places = counted(damage.len() as u64, "place");
        return Err(Error::Damaged(format!("`{url}` is damaged in {places}")));
    }
    if args.format == Format::Table {
        note("no damage found");
    }
    Ok(())
}

fn table_json(table: &Table) -> Json {
    let (files, rows, bytes) = (table.files.len(), table.rows(), table.stored_bytes());
    json!({"table": table.name, "version": table.version, "files": files, "rows": rows, "bytes": bytes})
}

fn damage_json(Damage { path, message }: &Damage) -> Json {
    json!({"path": path, "message": message})
}
