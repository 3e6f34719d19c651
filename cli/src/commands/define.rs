//! `define` and `undefine`.

use clap::Args;
use quadrat_core::Result;
use quadrat_proto::v1::{DefineExpressionRequest, UndefineExpressionRequest};
use quadrat_service::from_status;
use serde_json::json;

use crate::client::ClientArgs;
use crate::output::print_outcome;

#[derive(Args)]
pub struct DefineArgs {
    /// The table's name
    table: String,
    /// What queries will call it. An expression that has this name already is replaced
    name: String,
    /// A row expression or a measure, such as 'COUNT(DISTINCT user_id)'
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[command(flatten)]
    pub client: ClientArgs,
}

#[derive(Args)]
pub struct UndefineArgs {
    /// The table's name
    table: String,
    /// The expression's name
    name: String,
    #[command(flatten)]
    pub client: ClientArgs,
}

pub async fn define(DefineArgs { table, name, expression, client }: DefineArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let request = DefineExpressionRequest { table: table.clone(), name: name.clone(), expression };
    let reply = connection.tables().define_expression(request).await.map_err(from_status)?;
    let (version, replaced) = (reply.get_ref().version, reply.get_ref().replaced);
    let verb = if replaced { "redefined" } else { "defined" };
    let report = json!({"table": table, "name": name, "replaced": replaced, "version": version});
    print_outcome(client.format, &format!("{verb} `{name}` in `{table}`"), &report)
}

pub async fn undefine(UndefineArgs { table, name, client }: UndefineArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let request = UndefineExpressionRequest { table: table.clone(), name: name.clone() };
    let reply = connection.tables().undefine_expression(request).await.map_err(from_status)?;
    let report = json!({"table": table, "name": name, "version": reply.get_ref().version});
    print_outcome(client.format, &format!("removed `{name}` from `{table}`"), &report)
}
