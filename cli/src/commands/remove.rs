//! `loads`, `unload`, `delete` and `expire`.

use clap::Args;
use quadrat_core::Result;
use quadrat_proto::v1;
use quadrat_service::from_status;
use serde_json::json;

use super::tables::TableArgs;
use crate::client::{ClientArgs, reply};
use crate::output::{counted, or_null, print_outcome, print_report};

#[derive(Args)]
pub struct UnloadArgs {
    /// The table's name
    table: String,
    /// As `quadrat loads` lists them
    #[arg(value_name = "LOAD_ID", required = true)]
    load_ids: Vec<String>,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
pub struct DeleteArgs {
    /// The table's name
    table: String,
    /// The actors whose rows are to go
    #[arg(long = "actor", value_name = "VALUE", required = true, num_args = 1..)]
    #[arg(allow_negative_numbers = true)]
    actors: Vec<String>,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
pub struct ExpireArgs {
    /// The table's name
    table: String,
    /// How long rows are kept, by their time column, such as '90 days'; or `never`
    #[arg(long, value_name = "SPAN")]
    after: String,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn loads(TableArgs { table, client }: TableArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let mut pages = reply(connection.tables().list_loads(v1::ListLoadsRequest { table }).await)?;
    let mut loads = Vec::new();
    while let Some(page) = pages.message().await.map_err(from_status)? {
        loads.extend(page.loads.into_iter().map(|load| {
            json!({
                "load_id": load.load_id,
                "name": or_null(&load.name),
                "loaded_at": load.loaded_at,
                "loaded_rows": load.loaded_rows,
                "rows": load.rows,
            })
        }));
    }
    let fields = ["load_id", "name", "loaded_at", "loaded_rows", "rows"];
    print_report(client.format, &json!({"loads": loads}), &fields, &loads)
}

pub async fn unload(UnloadArgs { table, load_ids, client }: UnloadArgs) -> Result<()> {
    let request = v1::UnloadRequest { table: table.clone(), load_ids };
    let reply = client.call_tables(async |it| it.unload(request).await).await?;
    print_removed(&client, &table, reply.rows, reply.version)
}

pub async fn delete(DeleteArgs { table, actors, client }: DeleteArgs) -> Result<()> {
    let request = v1::DeleteActorsRequest { table: table.clone(), actors };
    let reply = client.call_tables(async |it| it.delete_actors(request).await).await?;
    print_removed(&client, &table, reply.rows, reply.version)
}

pub async fn expire(ExpireArgs { table, after, client }: ExpireArgs) -> Result<()> {
    let request = v1::SetExpiryRequest { table: table.clone(), after };
    let reply = client.call_tables(async |it| it.set_expiry(request).await).await?;
    let (span, rows, version) = (or_null(&reply.expire_after), reply.rows, reply.version);
    let sentence = match span {
        Some(span) => format!("`{table}` keeps rows for {span}; removed {}", counted(rows, "row")),
        None => format!("`{table}` keeps rows for ever"),
    };
    let report = json!({"table": table, "expire_after": span, "rows": rows, "version": version});
    print_outcome(client.format, &sentence, &report)
}

fn print_removed(client: &ClientArgs, table: &str, rows: u64, version: u64) -> Result<()> {
    let sentence = format!("removed {} from `{table}`", counted(rows, "row"));
    let report = json!({"table": table, "rows": rows, "version": version});
    print_outcome(client.format, &sentence, &report)
}
