//! `tables`, `describe` and `drop`.

use clap::Args;
use quadrat_core::Result;
use quadrat_merge_server::api::render::json;
use quadrat_proto::v1::{DescribeTableRequest, DropTableRequest, ListTablesRequest};
use quadrat_service::from_status;
use serde_json::json;

use crate::client::ClientArgs;
use crate::output::{Format, counted, or_null, print, print_outcome, print_report, records};

#[derive(Args)]
pub struct TableArgs {
    /// The table's name
    pub table: String,
    #[command(flatten)]
    pub client: ClientArgs,
}

pub async fn list(client: ClientArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let reply = connection.tables().list_tables(ListTablesRequest {}).await.map_err(from_status)?;
    let report = json::tables(reply.get_ref());
    let fields = ["name", "rows", "actor", "time", "first_time", "last_time", "stored_bytes"];
    print_report(client.format, &report, &fields, records(&report["tables"]))
}

pub async fn describe(TableArgs { table, client }: TableArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let reply = connection.tables().describe_table(DescribeTableRequest { table }).await;
    let described = reply.map_err(from_status)?.into_inner();
    let report = json::description(&described);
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
    Ok(())
}

pub async fn drop(TableArgs { table, client }: TableArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let reply = connection.tables().drop_table(DropTableRequest { table: table.clone() }).await;
    let dropped = reply.map_err(from_status)?.into_inner();
    let sentence = format!("dropped `{table}` and its {}", counted(dropped.rows, "row"));
    let report = json!({"table": table, "rows": dropped.rows, "version": dropped.version});
    print_outcome(client.format, &sentence, &report)
}
