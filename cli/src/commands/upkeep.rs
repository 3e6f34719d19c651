//! `compact` and `clean-up`: what servers do in the background, done now.

use quadrat_core::Result;
use quadrat_proto::v1;
use quadrat_service::from_status;
use serde_json::json;

use super::tables::TableArgs;
use crate::client::ClientArgs;
use crate::output::{counted, print_outcome};

pub async fn compact(TableArgs { table, client }: TableArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let request = v1::CompactTableRequest { table: table.clone() };
    let reply = connection.tables().compact_table(request).await;
    let v1::CompactTableResponse { files_before, files, version } =
        reply.map_err(from_status)?.into_inner();
    let sentence = format!("`{table}` had {}, and has {files}", counted(files_before, "file"));
    let report =
        json!({"table": table, "files_before": files_before, "files": files, "version": version});
    print_outcome(client.format, &sentence, &report)
}

pub async fn clean_up(client: ClientArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let reply = connection.tables().clean_up(v1::CleanUpRequest {}).await;
    let v1::CleanUpResponse { files, bytes, waiting_files } =
        reply.map_err(from_status)?.into_inner();
    let mut sentence = format!("deleted {}", counted(files, "unused file"));
    if waiting_files > 0 {
        sentence += &format!("; kept {waiting_files} that work in progress may need");
    }
    let report = json!({"files": files, "bytes": bytes, "waiting_files": waiting_files});
    print_outcome(client.format, &sentence, &report)
}
