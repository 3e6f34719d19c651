//! `loads`, `unload`, `delete`, `expire` and `drop`.

use clap::Args;
use quadrat_core::{Error, Result, shown};
use quadrat_proto::v1;
use quadrat_service::from_status;
use serde_json::json;

use super::tables::TableArgs;
use crate::client::{ClientArgs, reply};
use crate::output::{Format, counted, note, or_null, print_outcome, print_report};

/// How many values that matched nothing a warning names.
const NAMED_VALUES: usize = 20;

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
    let connection = client.connect_existing().await?;
    let request = v1::UnloadRequest { table: table.clone(), load_ids };
    let v1::UnloadResponse { rows, version, erased_within_seconds } =
        reply(connection.tables().unload(request).await)?;
    let report = json!({"table": table, "rows": rows, "version": version});
    let printed = print_outcome(client.format, &removed(rows, &table), &report);
    connection.erase(&table, Some(erased_within_seconds).filter(|_| rows > 0)).await.and(printed)
}

pub async fn delete(DeleteArgs { table, actors, client }: DeleteArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let request = v1::DeleteActorsRequest { table: table.clone(), actors };
    let v1::DeleteActorsResponse {
        rows,
        version,
        erased_within_seconds,
        unmatched,
        unmatched_count,
    } = reply(connection.tables().delete_actors(request).await)?;
    let mut report = json!({"table": table, "rows": rows, "version": version});
    if client.format == Format::Json {
        (report["unmatched"], report["unmatched_count"]) =
            (json!(unmatched), json!(unmatched_count));
    }
    let printed = print_outcome(client.format, &removed(rows, &table), &report);
    if unmatched_count > 0 {
        let named = Vec::from_iter(unmatched.iter().take(NAMED_VALUES).map(|value| shown(value)));
        let others = match unmatched_count - named.len() as u64 {
            0 => String::new(),
            others => format!(", and {others} more"),
        };
        note(format!("warning: no row of `{table}` matched {}{others}", named.join(", ")));
    }
    connection.erase(&table, Some(erased_within_seconds).filter(|_| rows > 0)).await.and(printed)
}

pub async fn expire(ExpireArgs { table, after, client }: ExpireArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let request = v1::SetExpiryRequest { table: table.clone(), after };
    let v1::SetExpiryResponse { rows, version, expire_after, erased_within_seconds } =
        match reply(connection.tables().set_expiry(request).await) {
            // A full store has lost what rows it could, and erasing those makes room for the rest.
            Err(full @ Error::Exhausted(_)) => {
                return connection.erase(&table, None).await.and(Err(full));
            }
            outcome => outcome?,
        };
    let span = or_null(&expire_after);
    let sentence = match span {
        Some(span) => format!("`{table}` keeps rows for {span}; removed {}", counted(rows, "row")),
        None => format!("`{table}` keeps rows for ever"),
    };
    let report = json!({"table": table, "expire_after": span, "rows": rows, "version": version});
    let printed = print_outcome(client.format, &sentence, &report);
    connection.erase(&table, Some(erased_within_seconds).filter(|_| rows > 0)).await.and(printed)
}

pub async fn drop(TableArgs { table, client }: TableArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let request = v1::DropTableRequest { table: table.clone() };
    let v1::DropTableResponse { rows, version, erased_within_seconds } =
        reply(connection.tables().drop_table(request).await)?;
    let sentence = format!("dropped `{table}` and its {}", counted(rows, "row"));
    let report = json!({"table": table, "rows": rows, "version": version});
    let printed = print_outcome(client.format, &sentence, &report);
    connection.erase(&table, Some(erased_within_seconds).filter(|_| rows > 0)).await.and(printed)
}

fn removed(rows: u64, table: &str) -> String {
    format!("removed {} from `{table}`", counted(rows, "row"))
}
