//! `tables`, `describe`, `compact` and `clean-up`.

use clap::Args;
use quadrat_core::Result;
use quadrat_proto::v1;
use serde_json::json;

use crate::client::ClientArgs;
use crate::output::{Format, counted, note, or_null, print, print_outcome, print_report, records};

#[derive(Args)]
pub struct TableArgs {
    /// The table's name
    pub table: String,
    #[command(flatten)]
    pub client: ClientArgs,
}

pub async fn list(client: ClientArgs) -> Result<()> {
    let reply =
        client.call_tables(async |it| it.list_tables(v1::ListTablesRequest {}).await).await?;
    let report = json!(reply);
    let fields = ["name", "rows", "actor", "time", "first_time", "last_time", "stored_bytes"];
    print_report(client.format, &report, &fields, records(&report["tables"]))?;
    reply.warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
    Ok(())
}

pub async fn describe(TableArgs { table, client }: TableArgs) -> Result<()> {
    let request = v1::DescribeTableRequest { table };
    let described = client.call_tables(async |it| it.describe_table(request).await).await?;
    let report = json!(described);
    let table = described.table.unwrap_or_default();
    if client.format == Format::Table {
        let span = match table.first_time.is_empty() {
            true => String::new(),
            false => format!(", from {} to {}", table.first_time, table.last_time),
        };
        let rows = counted(table.rows, "row");
        let kept = or_null(&table.expire_after).map(|span| format!("; rows are kept for {span}"));
        let kept = kept.unwrap_or_default();
        print(&format!("{}: {rows} at version {}{span}{kept}\n", table.name, table.version))?;
    }
    let roles = [(&table.actor, "actor"), (&table.time, "time")].into_iter();
    let roles = roles.chain(table.empty_columns.iter().map(|name| (name, "all NULL")));
    let columns = table.columns.iter().map(|column| {
        let role = roles.clone().find(|(name, _)| **name == column.name);
        let note = role.map_or("", |(_, role)| role);
        json!({"column": column.name, "type": column.type_name(), "note": note})
    });
    let columns: Vec<_> = columns.collect();
    let definitions = records(&report["definitions"]);
    print_report(client.format, &report, &["column", "type", "note"], &columns)?;
    if client.format == Format::Table && !definitions.is_empty() {
        print_report(client.format, &report, &["name", "expression"], definitions)?;
    }
    or_null(&table.expiry_hold).inspect(|why| note(format!("warning: {why}")));
    Ok(())
}

pub async fn compact(TableArgs { table, client }: TableArgs) -> Result<()> {
    let request = v1::CompactTableRequest { table: table.clone() };
    let v1::CompactTableResponse { files_before, files, version } =
        client.call_tables(async |it| it.compact_table(request).await).await?;
    let sentence = format!("`{table}` had {}, and has {files}", counted(files_before, "file"));
    let report =
        json!({"table": table, "files_before": files_before, "files": files, "version": version});
    print_outcome(client.format, &sentence, &report)
}

pub async fn clean_up(client: ClientArgs) -> Result<()> {
    let v1::CleanUpResponse { files, bytes, waiting_files, warnings } =
        client.call_tables(async |it| it.clean_up(v1::CleanUpRequest {}).await).await?;
    warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
    let mut sentence = format!("deleted {}", counted(files, "unused file"));
    if waiting_files > 0 {
        sentence += &format!("; kept {waiting_files} that work in progress may need");
    }
    let report = json!({"files": files, "bytes": bytes, "waiting_files": waiting_files});
    print_outcome(client.format, &sentence, &report)
}
